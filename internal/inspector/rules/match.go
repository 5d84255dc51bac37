package rules

import (
	"slices"
	"strings"

	"example.com/gatehouse/effect"
	"example.com/gatehouse/gate"
	"example.com/gatehouse/internal/policy"
	"example.com/gatehouse/internal/text/glob"
)

// A matchLevel is the certainty with which a pattern matches words that may be partly unknown.
type matchLevel int

const (
	noMatch matchLevel = iota
	possibleMatch
	certainMatch
)

func matchesEffect(m policy.Match, e effect.Effect, s *gate.Subject) bool {
	isKind := func(name string) bool {
		kind, detail, hasDetail := strings.Cut(name, ":")
		return kind == string(e.Kind) && (!hasDetail || detail == string(e.Detail))
	}
	var fact effect.RuleFact
	if s.Facts.Rules != nil {
		fact = s.Facts.Rules.ByEffect[e.ID]
	}
	matchesPath := func(p glob.Path) bool {
		return p.MayMatch(e, s.Facts, s.Call.Dir) && !slices.Contains(fact.DisjointPaths, string(p))
	}
	switch {
	case m.Existing && (!e.Kind.OnPath() || fact.IsAbsent || e.Kind == effect.Write && e.Detail == effect.Create):
		return false
	case len(m.Effect) > 0 && !slices.ContainsFunc(m.Effect, isKind):
		return false
	case len(m.Effect) == 0 && e.Kind == effect.Browse:
		return false // listing a name does not access the file
	case len(m.Path) > 0:
		return slices.ContainsFunc(m.Path, matchesPath)
	case len(m.Host) > 0:
		return (e.Kind == effect.Fetch || e.Kind == effect.Send) && glob.MatchHost(m.Host, s.Facts.Host(e))
	}
	return true
}

// matchBranch matches the branches on which e happens against patterns.
func matchBranch(patterns []string, e effect.Effect, s *gate.Subject) matchLevel {
	if len(patterns) == 0 {
		return certainMatch
	}
	level := noMatch
	for _, branch := range listBranches(e, s) {
		if strings.Contains(branch, effect.UnknownPlaceholder) {
			level = max(level, possibleMatch)
		} else if slices.ContainsFunc(patterns, func(p string) bool { return glob.MatchText(p, branch) }) {
			level = certainMatch
		}
	}
	return level
}

// listBranches returns the branches that a push updates, or else those that may be checked out
// where e happens. A command that pushes has the branches of its push.
func listBranches(e effect.Effect, s *gate.Subject) []string {
	if e.Git != nil {
		return e.Git.Branches
	}
	if refs := s.Effects.At(e.By).Git; refs != nil {
		return refs.Branches
	}
	facts := s.Facts.Rules
	if facts == nil {
		return []string{effect.UnknownPlaceholder}
	}
	branch := facts.Branch
	if fact, ok := facts.ByEffect[e.ID]; ok {
		branch = fact.Branch
	}
	if branch == "" {
		return nil
	}
	return []string{branch}
}

func matchCommand(m policy.Match, argv []string) matchLevel {
	if !m.HasCommandFilter() {
		return certainMatch
	}
	if len(argv) == 0 || len(m.Command) > 0 && !glob.MatchName(m.Command, extractProgramName(argv)) {
		return noMatch
	}
	result, words := certainMatch, expandFlagForms(argv[1:])
	for _, p := range m.Args {
		bestLevel := noMatch
		for _, word := range words {
			bestLevel = max(bestLevel, matchWord(normalizeFlag(p), word))
		}
		if len(argv) > 1 && argv[1] == effect.UnknownPlaceholder {
			bestLevel = max(bestLevel, possibleMatch) // the subcommand is unknown
		}
		result = min(result, bestLevel)
	}
	return result
}

// extractProgramName returns argv[0] in lower case, without its directory or Windows extension.
func extractProgramName(argv []string) string {
	name := strings.ToLower(argv[0][strings.LastIndexAny(argv[0], `/\`)+1:])
	return strings.TrimSuffix(strings.TrimSuffix(name, ".exe"), ".cmd")
}

// normalizeFlag rewrites the pattern "--flag value" as "--flag=value".
func normalizeFlag(p string) string {
	if i := strings.IndexAny(p, " ="); i > 0 && p[0] == '-' {
		return p[:i] + "=" + p[i+1:]
	}
	return p
}

// maxCombinedFlags is the maximum number of letters that are parsed as combined short flags, as
// in -rf.
const maxCombinedFlags = 8

// expandFlagForms returns args and every equivalent form of their flags, so that a rule matches
// joined, separate and combined flags. It is unknown which flags take a value, so both
// interpretations are included.
func expandFlagForms(args []string) []string {
	words := slices.Clone(args)
	for i, arg := range args {
		if len(arg) < 2 || arg[0] != '-' {
			continue
		}
		flag, value, hasValue := strings.Cut(arg, "=")
		next := args[i+1 : min(i+2, len(args))]
		if hasValue {
			words = append(words, flag, value)
		} else if len(next) > 0 {
			words = append(words, arg+"="+next[0])
		}
		for j := 1; j < min(len(flag), 1+maxCombinedFlags) && isLetter(flag[j]); j++ {
			shortFlag := "-" + flag[j:j+1]
			words = append(words, shortFlag)
			if rest := arg[j+1:]; rest != "" {
				words = append(words, shortFlag+"="+strings.TrimPrefix(rest, "="))
			} else if len(next) > 0 {
				words = append(words, shortFlag+"="+next[0])
			}
		}
	}
	return words
}

func isLetter(b byte) bool { return 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z' }

// matchWord matches word against the pattern p. A completely unknown word matches only *:
// otherwise every variable would match every rule for its program.
func matchWord(p, word string) matchLevel {
	if glob.MatchText(p, word) {
		return certainMatch
	}
	knownPrefix, _, isPartial := strings.Cut(word, effect.UnknownPlaceholder)
	if !isPartial || knownPrefix == "" {
		return noMatch
	}
	literalPrefix, _, hasWildcard := strings.Cut(p, "*")
	if strings.HasPrefix(literalPrefix, knownPrefix) || hasWildcard && strings.HasPrefix(knownPrefix, literalPrefix) {
		return possibleMatch
	}
	return noMatch
}

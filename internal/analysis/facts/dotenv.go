package facts

import (
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/tidwall/gjson"

	"example.com/gatehouse/effect"
	"example.com/gatehouse/gate"
	"example.com/gatehouse/internal/analysis/shell"
	"example.com/gatehouse/internal/secret/known"
	"example.com/gatehouse/internal/secret/mask"
	"example.com/gatehouse/internal/secret/redact"
	"example.com/gatehouse/internal/text/pathname"
)

// isDotenv accepts only the names whose later changes Claude Code does not show to the model. It
// does show those of .dev.vars, without a hook.
func isDotenv(name string) bool { return known.IsDotenvFile(name) }

// listEvidentSecrets returns the secrets in a dotenv file, except the lines that may be headings.
// Those are masked, but are no reason to ask.
func listEvidentSecrets(name string, content []byte) []known.Secret {
	return slices.DeleteFunc(known.ParseFile(name, content), func(s known.Secret) bool { return s.IsWholeLine })
}

// findEvidentSecrets is listEvidentSecrets for the matches in text.
func (scan *secretScan) findEvidentSecrets(text string) []mask.Match {
	return slices.DeleteFunc(scan.GetMasker().Find(text), func(m mask.Match) bool { return m.Kind == mask.WholeLine })
}

// holdsSecret is isSecret for a file on disk that is read or committed. A committed dotenv file
// that has only settings, such as .env.test, is an ordinary file.
func (ob *observation) holdsSecret(name string) bool {
	if !ob.isSecret(name, true) {
		return false
	}
	if !isDotenv(name) || ob.Remote {
		return true
	}
	name = ob.resolvePath(name, true)
	content, err := readPrefix(name, known.MaxFileBytes)
	if err != nil || len(content) == known.MaxFileBytes || !isDotenvSyntax(known.DecodeText(content)) || len(listEvidentSecrets(name, content)) > 0 {
		return true
	}
	repo := ob.findRepository(path.Dir(name))
	return repo == nil || !repo.isTracked(name)
}

// isDotenvSyntax reports whether each line of text is blank, a comment, an assignment, a value
// without a name or a short note. In any other text, secrets cannot be told from settings.
func isDotenvSyntax(text string) bool {
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		name, _, _ := strings.Cut(strings.TrimPrefix(line, "export "), "=")
		if line != "" && line[0] != '#' && (strings.ContainsAny(strings.TrimSpace(name), " \t+/") || strings.Contains(line, "\x00")) && !isShortNote(line) {
			return false
		}
	}
	return true
}

// maxNoteWords is less than the 12 words of the shortest recovery phrase.
const maxNoteWords = 6

// isShortNote reports whether line is a few plain words, such as a heading or "set -a", of which
// none names a secret.
func isShortNote(line string) bool {
	words := strings.Fields(line)
	return len(words) <= maxNoteWords && !slices.ContainsFunc(words, func(word string) bool {
		return redact.IsSecretName(word) || redact.IsRandom(word) || strings.ContainsFunc(word, func(r rune) bool { return !unicode.IsLetter(r) && r != '-' })
	})
}

// showsNoSecret reports whether e reads a dotenv file in a way that shows the model no secret: the
// output is masked and has whole lines, or the lines that it selects hold none.
func (scan *secretScan) showsNoSecret(e *effect.Effect) bool {
	s := scan.newScope(e)
	if !scan.MayReadDotenv || !s.onDisk || s.glob != "" || !isDotenv(s.base) || !isDotenv(e.Target.Name) || len(e.From) > 0 || e.Script != "" || scan.mayChange(s.base) {
		return false
	}
	content, err := readPrefix(s.base, known.MaxFileBytes)
	if err != nil || content == nil || len(content) == known.MaxFileBytes {
		return false
	}
	// UTF-16 reaches the model with a NUL after each letter, so the text is not decoded.
	text := strings.TrimPrefix(string(content), "\ufeff")
	selection := scan.selectLines(e)
	isMasked := scan.IsOutputMasked && selection.KeepsLines
	matches := scan.findEvidentSecrets(text)
	if !isDotenvSyntax(mask.Replace(text, matches)) {
		return false
	}
	secrets := listEvidentSecrets(s.base, content)
	if selection.PrintsAllLines && isMasked {
		return areMasked(secrets, text, matches)
	}
	if slices.ContainsFunc(matches, func(m mask.Match) bool { return strings.Contains(text[m.Start:m.End], "\n") }) {
		return false // a line from the middle of a key is not recognized alone
	}
	for line := range strings.Lines(text) {
		if line = strings.TrimRight(line, "\r\n"); !selection.MaySelect(line) {
			continue
		}
		var maskedMatches []mask.Match
		if lineMatches := scan.findEvidentSecrets(line); isMasked {
			maskedMatches = lineMatches
		} else if len(lineMatches) > 0 {
			return false
		}
		if !areMasked(secrets, line, maskedMatches) {
			return false
		}
	}
	return scan.ctx.Err() == nil
}

// areMasked reports whether matches cover each of secrets that text assigns. A common value, such
// as "postgres", may also be a user name.
func areMasked(secrets []known.Secret, text string, matches []mask.Match) bool {
	masked := mask.Replace(text, matches)
	return !slices.ContainsFunc(secrets, func(s known.Secret) bool {
		if s.IsDistinctive() {
			return strings.Contains(masked, s.Value)
		}
		for line := range strings.Lines(masked) {
			name, value, isAssignment := strings.Cut(line, "=")
			if !isAssignment && strings.Trim(line, "#\"' \t\r\n") == s.Value ||
				strings.Contains(name, s.Name) && strings.Contains(value, s.Value) && !strings.Contains(value, mask.PlaceholderPrefix) {
				return true
			}
		}
		return false
	})
}

// mayChange reports whether the call may write or delete name, so that what it shows could differ
// from the file that is masked afterward.
func (scan *secretScan) mayChange(name string) bool {
	return slices.ContainsFunc(scan.effects, func(e effect.Effect) bool {
		if e.Kind != effect.Write && e.Kind != effect.Delete && e.Kind != effect.Discard && e.Kind != effect.Mode || !e.Location.Local() {
			return false
		}
		s := scan.newScope(&e)
		return s.base == "" || s.covers(name) || s.glob == "" && pathname.IsWithin(name, s.base) && e.Detail != effect.Create
	})
}

// selectLines returns what the read e does with the lines of its file.
func (scan *secretScan) selectLines(e *effect.Effect) shell.LineFilter {
	s := scan.subject
	arguments := gjson.ParseBytes(s.Call.Input).Map()
	switch s.Kind {
	case gate.ReadTool:
		return shell.LineFilter{KeepsLines: true, PrintsAllLines: len(arguments) == 1} // any argument but the path may select lines
	case gate.SearchTool:
		return shell.LineFilter{KeepsLines: !arguments["-o"].Bool() && !arguments["only_matching"].Bool() && !arguments["multiline"].Bool()}
	case gate.ShellTool:
		// A terminal's input or a list of words is not the text to which spans refer.
		if arguments["command"].Str == s.Command || arguments["cmd"].Str == s.Command {
			return shell.FindLineFilter(s.Command, e.Span)
		}
	}
	return shell.LineFilter{}
}

package glob

import (
	"errors"
	"path"
	"path/filepath"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"example.com/gatehouse/effect"
	"example.com/gatehouse/internal/text/pathname"
)

// A Path is a glob in which ** matches across directories. It is relative to the root, ~ or the
// workspace; a pattern without a slash matches a name in any directory.
type Path string

// Validate returns an error if p is malformed.
func (p Path) Validate() error {
	switch {
	case !doublestar.ValidatePattern(string(p)):
		return errors.New("is not a valid glob; check its brackets and braces")
	case strings.Count(string(p), "{") > maxAlternations:
		return errors.New("has too many {…} groups; list the paths separately")
	case strings.HasPrefix(string(p), "$"):
		return errors.New("starts with a variable, which is not expanded; write ~ for the home directory")
	case len(p) > 2 && p[1:3] == `:\`:
		return errors.New("uses backslashes; write it with slashes")
	}
	return nil
}

// maxAlternations bounds the brace groups of a glob, each of which multiplies
// the work of matching it.
const maxAlternations = 4

// makeAbsolute returns the pattern as an absolute glob. Without a workspace, a
// relative pattern starts at dir.
func (p Path) makeAbsolute(facts effect.Facts, dir string) string {
	text := string(p)
	if strings.HasSuffix(text, "/") {
		text += "**"
	}
	switch {
	case text == "~", strings.HasPrefix(text, "~/"):
		return path.Join(pathname.EscapeGlob(filepath.ToSlash(facts.Home)), text[1:])
	case strings.HasPrefix(text, "/"), strings.HasPrefix(text, "**/"), len(text) > 2 && text[1:3] == ":/":
		return path.Clean(text)
	case !strings.Contains(text, "/"):
		return "**/" + text
	case facts.Workspace != "":
		dir = facts.Workspace
	}
	return path.Join(pathname.EscapeGlob(filepath.ToSlash(dir)), text)
}

// IsAnchored reports whether p matches only under a fixed directory.
func (p Path) IsAnchored() bool {
	return !strings.HasPrefix(p.makeAbsolute(effect.Facts{}, "/"), "**/")
}

// MayMatch reports whether e may access a matching path, or a descendant of one. It
// over-approximates, as restrictive rules require: it ignores letter case, and tries the name
// both as written and with symlinks resolved.
func (p Path) MayMatch(e effect.Effect, facts effect.Facts, dir string) bool {
	if !e.Kind.OnPath() {
		return false
	}
	glob := strings.ToLower(p.makeAbsolute(facts, dir))
	for _, name := range []string{e.Target.Name, facts.ByEffect[e.ID].Path} {
		if name != "" && mayOverlap(glob, strings.ToLower(name), e.Target) {
			return true
		}
	}
	return false
}

func mayOverlap(glob, name string, target effect.Target) bool {
	if doublestar.MatchUnvalidated(glob, name) || doublestar.MatchUnvalidated(glob+"/**", name) {
		return true
	}
	if target.Form != effect.Pattern {
		name = pathname.EscapeGlob(name)
	}
	name = strings.ReplaceAll(name, effect.UnknownPlaceholder, "*")
	segments := strings.Split(name, "/")
	rest, isUnanchored := strings.CutPrefix(glob, "**/")
	if !isUnanchored {
		return segmentsOverlap(strings.Split(glob, "/"), segments, target.Subtree)
	}
	// The pattern can match in any directory, so only the target's non-wildcard segments count
	// as evidence.
	ruleSegments := strings.Split(strings.TrimSuffix(rest, "/**"), "/")
	for i, segment := range segments {
		if strings.Trim(segment, "*") != "" && segmentsOverlap(ruleSegments, segments[i:], target.Subtree) {
			return true
		}
	}
	return false
}

// segmentsOverlap compares two globs segment by segment, and reports whether a path may match
// both.
func segmentsOverlap(ruleSegments, target []string, isSubtree bool) bool {
	for i, segment := range ruleSegments {
		switch {
		case i == len(target):
			return isSubtree
		case segment == "**", target[i] == "**":
			return isSubtree || globsIntersect(ruleSegments[len(ruleSegments)-1], target[len(target)-1])
		case !globsIntersect(segment, target[i]):
			return false
		}
	}
	return true
}

// globsIntersect reports whether some name may match two globs without slashes.
func globsIntersect(a, b string) bool {
	const metacharacters = `*?[]{}`
	i, j := strings.IndexAny(a, metacharacters), strings.IndexAny(b, metacharacters)
	switch {
	case a == b:
		return true
	case j < 0:
		return doublestar.MatchUnvalidated(a, b)
	case i < 0:
		return strings.Count(b, "{") > maxAlternations || doublestar.MatchUnvalidated(b, a)
	}
	suffixA, suffixB := a[strings.LastIndexAny(a, metacharacters)+1:], b[strings.LastIndexAny(b, metacharacters)+1:]
	return (strings.HasPrefix(a[:i], b[:j]) || strings.HasPrefix(b[:j], a[:i])) &&
		(strings.HasSuffix(suffixA, suffixB) || strings.HasSuffix(suffixB, suffixA))
}

// MatchesAll reports whether every path that e accesses matches. It under-approximates, as
// exceptions require: symlinks are resolved, and an unknown or remote path never matches.
func (p Path) MatchesAll(e effect.Effect, facts effect.Facts, dir string) bool {
	name, isRecursive, ok := ResolveExtent(e, facts)
	if !ok {
		return false
	}
	glob := p.makeAbsolute(facts, dir)
	return (!isRecursive || strings.HasSuffix(glob, "/**")) && doublestar.MatchUnvalidated(glob, name)
}

// ResolveExtent returns the local path that contains all of e's targets, with symlinks
// resolved, and whether e also affects its descendants. ok is false if there is no such path.
func ResolveExtent(e effect.Effect, facts effect.Facts) (name string, isRecursive, ok bool) {
	name = e.Target.Name
	if resolvedPath := facts.ByEffect[e.ID].Path; resolvedPath != "" {
		name = resolvedPath
	}
	if !e.Kind.OnPath() || !e.Location.Local() || name == "" || strings.Contains(name, effect.UnknownPlaceholder) || strings.Contains(name+"/", "/../") {
		return "", false, false
	}
	if e.Target.Form == effect.Pattern {
		name, _ = doublestar.SplitPattern(name)
	}
	return name, e.Target.Bulk(), true
}

package machine

import (
	"path"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"example.com/gatehouse/effect"
	"example.com/gatehouse/internal/text/pathname"
)

// A fileSystem records the call's file changes so far. A write may be in a branch that is not
// taken, so content is only ever appended.
type fileSystem struct {
	writtenFiles []*writtenFile // in insertion order, for deterministic iteration
	byPath       map[qualifiedPath]*writtenFile
	dirs         map[qualifiedPath]bool
	links        map[qualifiedPath]qualifiedPath
	moves        []moveRecord
	pipeCount    int // number of process substitution paths allocated
	// hasFifo is set once a named pipe may connect a pipeline's output to its input.
	hasFifo bool
	// lastTruncation is the latest write that left its file empty.
	lastTruncation effect.ID
	// isCaptured is the set of effects that happen inside a command substitution.
	isCaptured map[effect.ID]bool
}

type writtenFile struct {
	qualifiedPath
	chunks []string
}

type moveRecord struct {
	from resolvedOperand
	to   qualifiedPath
}

// maxLinks is Linux's limit on symbolic links in one path.
const maxLinks = 40

func (fs *fileSystem) appendContent(key qualifiedPath, data string) {
	f := fs.byPath[key]
	if f == nil {
		if fs.byPath == nil {
			fs.byPath = map[qualifiedPath]*writtenFile{}
		}
		f = &writtenFile{qualifiedPath: key}
		fs.byPath[key], fs.writtenFiles = f, append(fs.writtenFiles, f)
	}
	if n := len(f.chunks); n == 0 || f.chunks[n-1] != data {
		f.chunks = append(f.chunks, data)
	}
}

func (fs *fileSystem) makeDir(key qualifiedPath) {
	if fs.dirs == nil {
		fs.dirs = map[qualifiedPath]bool{}
	}
	fs.dirs[key] = true
}

func (fs *fileSystem) addLink(name, target qualifiedPath) {
	if fs.links == nil {
		fs.links = map[qualifiedPath]qualifiedPath{}
	}
	fs.links[name] = target
}

// followLinks resolves key through the links that the call created. The final path element is
// resolved only if followLast is set.
func (fs *fileSystem) followLinks(key qualifiedPath, followLast bool) qualifiedPath {
	for linkCount := 0; len(fs.links) > 0 && linkCount < maxLinks; linkCount++ {
		prefix := key.path
		if !followLast {
			prefix = path.Dir(prefix)
		}
		for len(prefix) > 1 && fs.links[qualifiedPath{key.location, prefix}].path == "" {
			prefix = path.Dir(prefix)
		}
		target := fs.links[qualifiedPath{key.location, prefix}]
		if target.path == "" {
			break
		}
		key = qualifiedPath{target.location, cleanPath(target.path + key.path[len(prefix):])}
	}
	return key
}

// lookupContent returns the concatenation of everything that the call wrote to key.
func (m *Machine) lookupContent(key qualifiedPath) (string, bool) {
	f := m.files.byPath[key]
	if f == nil || !m.ConsumeBudget(len(f.chunks)/8) {
		return "", false
	}
	text := strings.Join(f.chunks, "")
	m.ConsumeTextBudget(text)
	return text, true
}

// findIndirectContent returns the data that may be in r without a write to that exact path:
// data extracted into an ancestor directory and, for a pattern or subtree, data written to a
// matching file.
func (p *Process) findIndirectContent(r resolvedOperand, subtree bool) []string {
	if len(p.files.writtenFiles) == 0 {
		return nil
	}
	var data []string
	for dir := r.path; len(dir) > 1; {
		dir = path.Dir(dir)
		if text, ok := p.lookupContent(qualifiedPath{r.location, dir + "/" + Star + Star}); ok {
			data = append(data, text)
		}
	}
	if !subtree && IsConcrete(r.path) || !p.ConsumeBudget(len(p.files.writtenFiles)/8) {
		return data
	}
	for _, f := range p.files.writtenFiles {
		if f.location == r.location && matchesPath(r.path, f.path, subtree) {
			data = append(data, f.chunks...)
		}
	}
	return data
}

// matchesPath reports whether name matches pattern or, if subtree is set, is below a match.
func matchesPath(pattern, name string, subtree bool) bool {
	if _, isBelow := pathname.CutDirPrefix(pattern, name); isBelow && (subtree || pattern == name) {
		return true
	}
	if IsConcrete(pattern) {
		return false
	}
	glob := RenderSymbols(pathname.EscapeGlob(pattern))
	if subtree {
		glob += "/**"
	}
	return doublestar.MatchUnvalidated(glob, RenderSymbols(name))
}

package machine

import (
	"path"
	"strconv"
	"strings"

	"example.com/gatehouse/effect"
	"example.com/gatehouse/internal/text/pathname"
)

// pipePrefix is the prefix of the paths that represent process substitutions.
const pipePrefix = "/dev/fd/sub"

// ReadFile records a read of name and returns its content symbol. "-" is standard input.
func (p *Process) ReadFile(name string) string {
	return p.readPath(effect.Effect{Kind: effect.Read}, name)
}

// ReadTree is [Process.ReadFile] for every file under name that matches filter, which may be
// nil.
func (p *Process) ReadTree(name string, filter *effect.Filter) string {
	return p.readPath(effect.Effect{Kind: effect.Read, Target: effect.Target{Subtree: true, Filter: filter}}, name)
}

// SearchFile is [Process.ReadFile] for a program that outputs only the lines that match filter.
// The filter matters when name matches many files.
func (p *Process) SearchFile(name string, filter effect.Filter) string {
	return p.readPath(effect.Effect{Kind: effect.Read, Target: effect.Target{Filter: &filter}}, name)
}

// ReadCredentials records that a program reads a key or configuration file without writing its
// content to any output.
func (p *Process) ReadCredentials(name string) {
	p.readPath(effect.Effect{Kind: effect.Read, Detail: effect.Credential}, name)
}

// BrowsePath records a read of metadata under name, such as file names or sizes.
func (p *Process) BrowsePath(name string) {
	p.RecordPathEffect(effect.Effect{Kind: effect.Browse}, name)
}

func (p *Process) readPath(template effect.Effect, name string) string {
	return p.MapVariants(name, func(name string) string {
		if name == "-" {
			return p.Stdin
		}
		r, ok := p.resolveOperand(p.expandTilde(name), true)
		if !ok {
			return ""
		}
		if data, ok := p.readDevice(r); ok {
			return data
		}
		e := template
		writtenContent, wasWritten := p.lookupContent(r.qualifiedPath)
		e.Target.Subtree = e.Target.Subtree && (wasWritten || !p.isFileOnDisk(r))
		e.From = p.collectSources(append(p.findIndirectContent(r, r.subtree || e.Target.Subtree), writtenContent)...)
		return p.internOutputSymbol(p.recordOperandEffect(e, r, name), r.path)
	})
}

// expandTilde expands a leading ~/ that the shell left literal, as many programs do.
func (p *Process) expandTilde(name string) string {
	if strings.HasPrefix(name, "~/") {
		return p.Home() + name[1:]
	}
	return name
}

func (p *Process) readDevice(r resolvedOperand) (string, bool) {
	switch r.path {
	case "/dev/stdin", "/dev/fd/0", "/proc/self/fd/0":
		return p.Stdin, true
	case "/dev/null":
		return "", true
	case "/dev/zero", "/dev/random", "/dev/urandom", "/dev/tty":
		return Unknown, true
	}
	if address, ok := parseSocketPath(r.path); ok {
		return p.Fetch(effect.Socket, address), true
	}
	if strings.HasPrefix(r.path, pipePrefix) {
		data, _ := p.lookupContent(qualifiedPath{path: r.path})
		return data, true
	}
	return "", false
}

// parseSocketPath converts bash's /dev/tcp/HOST/PORT or /dev/udp/HOST/PORT to HOST:PORT.
func parseSocketPath(name string) (address string, ok bool) {
	if !strings.HasPrefix(name, "/dev/tcp/") && !strings.HasPrefix(name, "/dev/udp/") {
		return "", false
	}
	return strings.Replace(name[len("/dev/tcp/"):], "/", ":", 1), true
}

// WriteFile records a write of data to name. An empty detail overwrites the file.
func (p *Process) WriteFile(name, data string, detail effect.Detail) {
	p.modifyFile(name, data, writeOptions{detail: detail})
}

// writeOptions are the options of [Process.modifyFile].
type writeOptions struct {
	detail effect.Detail
	// oldText is the text that an edit replaces.
	oldText string
	// findMistake, if not nil, returns the mistake in writing to the resolved path.
	findMistake func(r resolvedOperand) effect.Mistake
}

func (p *Process) modifyFile(name, data string, options writeOptions) {
	detail := options.detail
	for _, variant := range p.ExpandVariants(name) {
		r, ok := p.resolveOperand(p.expandTilde(variant), true)
		if !ok || p.writeDevice(r, data) {
			continue
		}
		e := effect.Effect{Kind: effect.Write, Detail: detail, From: p.collectSources(data), Literal: p.renderLiteral(data)}
		switch {
		case detail == "" && p.isKnownAbsent(r.path):
			e.Detail = effect.Create
		case detail == "" && data == "" && r.toTarget().Bulk():
			p.recordOperandEffect(effect.Effect{Kind: effect.Delete}, r, variant) // truncating many files is equivalent to deleting them
		}
		if pathname.IsAgentConfig(r.path) {
			e.Hook = classifyHookChange(options.oldText, p.ResolveContent(data))
		}
		if options.findMistake != nil {
			e.Mistake = options.findMistake(r)
		} else if p.rewritesEmptiedFile(r, e.From) {
			e.Mistake = effect.TruncatesInput
		}
		if id := p.recordOperandEffect(e, r, variant); detail == "" && data == "" {
			p.files.lastTruncation = id
		}
		if _, wasWritten := p.files.byPath[r.qualifiedPath]; wasWritten && detail != effect.Append {
			p.files.appendContent(r.qualifiedPath, "\n")
		}
		if r.subtree {
			r.path += "/" + Star + Star
		}
		if data != "" {
			p.files.appendContent(r.qualifiedPath, data)
		}
	}
}

// AbsenceKey returns the variable that the shell sets to "yes" after a file test shows that the
// path name does not exist.
func (p *Process) AbsenceKey(name string) string { return "absent " + p.Abs(name) }

func (p *Process) isKnownAbsent(name string) bool {
	if p.Env == nil {
		return false
	}
	value, _ := p.Env.Lookup(p.AbsenceKey(name))
	return value == "yes" && !p.IsModified(name)
}

// ExtractArchive records the creation in dir of files with unknown names, tainted by data.
func (p *Process) ExtractArchive(dir, data string) {
	p.WriteFile(dir+"/"+Star+Star, p.DeriveUnknown(data), effect.Create)
}

func (p *Process) writeDevice(r resolvedOperand, data string) bool {
	address, isSocket := parseSocketPath(r.path)
	switch {
	case r.path == "/dev/stdout", r.path == "/dev/fd/1", r.path == "/proc/self/fd/1":
		p.Print(data)
	case r.path == "/dev/stderr", r.path == "/dev/fd/2", r.path == "/proc/self/fd/2", r.path == "/dev/tty":
		p.PrintError(data)
	case isSocket:
		p.Send(effect.Socket, address, data)
	case strings.HasPrefix(r.path, pipePrefix):
		p.files.appendContent(qualifiedPath{path: r.path}, data)
	case r.path == "/dev/null", r.path == "/dev/zero", r.path == "/dev/full", strings.HasPrefix(r.path, "/dev/fd/"):
	default:
		return false
	}
	return true
}

// NewPipe returns the path of a new process substitution that contains data.
func (p *Process) NewPipe(data string) string {
	p.files.pipeCount++
	name := pipePrefix + strconv.Itoa(p.files.pipeCount)
	p.files.appendContent(qualifiedPath{path: name}, data)
	return name
}

// MakeDir records the creation of the directory name.
func (p *Process) MakeDir(name string) {
	p.WriteFile(name, "", effect.Create)
	p.AssumeDir(name)
}

// MakeFifo records the creation of a named pipe.
func (p *Process) MakeFifo(name string) {
	p.WriteFile(name, "", effect.Create)
	p.files.hasFifo = true
}

// HasFifo reports whether the call has created a named pipe.
func (m *Machine) HasFifo() bool { return m.files.hasFifo }

// IsModified reports whether the call has written to or linked the path name.
func (p *Process) IsModified(name string) bool {
	if len(p.files.writtenFiles)+len(p.files.links) == 0 {
		return false
	}
	r, ok := p.resolveOperand(name, true)
	return ok && (p.files.byPath[r.qualifiedPath] != nil || r.path != p.Abs(name))
}

// DeleteOptions are the options of [Process.DeletePath].
type DeleteOptions struct {
	Recursive bool
	Force     bool
	// OnlyEmpty is set when the deletion fails unless the target is empty, as with rmdir.
	OnlyEmpty bool
}

// DeletePath records the deletion of name and of every path that the call has moved there.
func (p *Process) DeletePath(name string, options DeleteOptions) {
	e := effect.Effect{Kind: effect.Delete, Force: options.Force, Target: effect.Target{Subtree: options.Recursive}}
	if options.OnlyEmpty {
		e.Detail = effect.Empty
	}
	for _, variant := range p.ExpandVariants(name) {
		if r, ok := p.resolveOperand(variant, false); ok {
			r.subtree = r.subtree || r.isListItem && !IsKnown(r.path)
			p.removePath(e, r, variant, len(p.files.moves))
			delete(p.files.dirs, r.qualifiedPath)
		}
	}
}

// removePath records e for r and for the original path of everything moved to r. It considers
// only the first moveCount moves, which precede the move that produced r.
func (p *Process) removePath(e effect.Effect, r resolvedOperand, word string, moveCount int) {
	p.recordOperandEffect(e, r, word)
	if e.Detail == effect.Empty || !p.ConsumeBudget(1+moveCount/8) {
		return
	}
	for i, m := range p.files.moves[:moveCount] {
		if m.to.location != r.location {
			continue
		}
		origin := m.from
		if rest, isBelow := pathname.CutDirPrefix(m.to.path, r.path); isBelow {
			origin.path, origin.uncleanedPath = cleanPath(origin.path+"/"+rest), ""
		} else if !IsConcrete(r.path) && matchesPath(m.to.path, r.path, false) {
			origin.path = path.Dir(origin.path) + "/" + path.Base(r.path) // mv a/* b; rm b/*.c
		} else if !matchesPath(r.path, m.to.path, r.subtree || e.Target.Subtree) {
			continue
		}
		p.removePath(e, origin, word, i)
	}
}

// ResolveDestination returns the path that a copy, move or link of source to target creates. If
// isDir is set, target is treated as a directory.
func (p *Process) ResolveDestination(source, target string, isDir bool) string {
	if isDir || p.IsDir(target) {
		return strings.TrimSuffix(target, "/") + "/" + path.Base(normalizeWindowsPath(source))
	}
	return target
}

// CopyPath records a copy of source to exactly destination. If recursive is set, source may be
// a directory.
func (p *Process) CopyPath(source, destination string, recursive bool, detail effect.Detail) {
	if !recursive {
		p.WriteFile(destination, p.ReadFile(source), detail)
		return
	}
	data := p.ReadTree(source, nil)
	p.WriteFile(destination, data, detail)
	if r, ok := p.resolveOperand(destination, true); ok {
		p.files.appendContent(qualifiedPath{r.location, r.path + "/" + Star + Star}, p.DeriveUnknown(data))
	}
}

// MovePath records a rename of source to exactly destination.
func (p *Process) MovePath(source, destination string, detail effect.Detail) {
	if strings.HasPrefix(destination, "/dev/null") {
		p.DeletePath(source, DeleteOptions{Recursive: true})
		return
	}
	p.CopyPath(source, destination, true, detail)
	from, sourceOK := p.resolveOperand(source, false)
	to, destinationOK := p.resolveOperand(destination, true)
	if sourceOK && destinationOK {
		p.recordOperandEffect(effect.Effect{Kind: effect.Delete, Detail: effect.Moved, Target: effect.Target{Subtree: true}}, from, source)
		p.files.moves = append(p.files.moves, moveRecord{from, to.qualifiedPath})
	}
}

// CreateLink records that name becomes a link to target, which is absolute or relative to
// p.Dir.
func (p *Process) CreateLink(target, name string, detail effect.Detail) {
	from, nameOK := p.resolveOperand(name, false)
	to, targetOK := p.resolveOperand(target, true)
	if nameOK && targetOK {
		p.recordOperandEffect(effect.Effect{Kind: effect.Write, Detail: detail}, from, name)
		p.files.addLink(from.qualifiedPath, to.qualifiedPath)
	}
}

// EditFile records the replacement of oldText by replacement in the file name.
func (p *Process) EditFile(name, oldText, replacement string) {
	p.modifyFile(name, replacement, writeOptions{detail: effect.Edit, oldText: oldText})
}

// AssumeDir registers dir as an existing directory without recording an effect.
func (p *Process) AssumeDir(dir string) {
	if r, ok := p.resolveOperand(dir, true); ok {
		p.files.makeDir(r.qualifiedPath)
	}
}

// ResolveContent returns the written text if data is the content symbol of a file that the call
// wrote. Otherwise it returns data unchanged.
func (p *Process) ResolveContent(data string) string {
	if text, ok := p.lookupContent(qualifiedPath{p.Location, p.findContentPath(data)}); ok {
		return text
	}
	return data
}

// ResolveOriginalPath returns the path that the call copied or linked to name, or else name's
// own resolved path.
func (p *Process) ResolveOriginalPath(name string) string {
	r, ok := p.resolveOperand(name, true)
	if !ok {
		return name
	}
	if writtenContent, _ := p.lookupContent(r.qualifiedPath); p.findContentPath(writtenContent) != "" {
		return p.findContentPath(writtenContent)
	}
	return r.path
}

// RecordRefEffect records an effect on the git ref name, in the repository that contains p.Dir.
func (p *Process) RecordRefEffect(kind effect.Kind, detail effect.Detail, name string) {
	target := newNamedTarget(name)
	target.Repository = RenderSymbols(p.Dir)
	p.recordWordEffect(effect.Effect{Kind: kind, Detail: detail, Target: target}, "")
}

// RecordRewrite records a Rewrite effect on the files under name.
func (p *Process) RecordRewrite(detail effect.Detail, name string) {
	p.RecordPathEffect(effect.Effect{Kind: effect.Rewrite, Detail: detail, Target: effect.Target{Subtree: true}}, name)
}

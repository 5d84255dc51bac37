package machine

import (
	"path"
	"strings"

	"example.com/gatehouse/effect"
	"example.com/gatehouse/internal/text/pathname"
)

// normalizeWindowsPath converts a Windows path to forward slashes and an upper-case drive
// letter.
func normalizeWindowsPath(name string) string {
	name = strings.TrimPrefix(name, `\\?\`)
	switch {
	case pathname.HasDrive(name):
		return strings.ToUpper(name[:1]) + strings.ReplaceAll(name[1:], `\`, "/")
	case strings.HasPrefix(name, `\\.\`):
		return "/dev/" + name[4:]
	}
	return name
}

// Abs returns the clean absolute path of name, relative to p.Dir.
func (p *Process) Abs(name string) string { return cleanPath(p.joinDir(name)) }

// joinDir makes name absolute without cleaning it.
func (p *Process) joinDir(name string) string {
	name = normalizeWindowsPath(name)
	switch {
	case strings.HasPrefix(name, "/"), pathname.HasDrive(name), hasUnknownPrefix(name):
		return name
	case p.Home() == "~" && (name == "~" || strings.HasPrefix(name, "~/")):
		return name
	case p.Dir == "":
		return Unknown + "/" + name
	case pathname.HasDrive(p.Dir):
		name = strings.ReplaceAll(name, `\`, "/")
	}
	return p.Dir + "/" + name
}

// cleanPath is path.Clean, except that ".." cannot remove a drive or an unknown first element.
func cleanPath(name string) string {
	if strings.HasPrefix(name, "/") {
		return path.Clean(name)
	}
	head, rest, _ := strings.Cut(name, "/")
	if pathname.HasDrive(name) {
		return head + path.Clean("/"+rest)
	}
	if rest = path.Clean(rest); rest == "." || rest == "/" {
		return head
	}
	return head + "/" + strings.TrimPrefix(rest, "/")
}

// A qualifiedPath is a path and the host or container that it is on.
type qualifiedPath struct {
	location effect.Location
	path     string
}

// A resolvedOperand is a path operand after mounts and links are applied.
type resolvedOperand struct {
	qualifiedPath
	uncleanedPath string // set if a symbolic link on disk could change the resolution
	filter        *effect.Filter
	subtree       bool
	isListItem    bool
}

// resolveOperand resolves name through the mounts and links that the call created. It returns
// false if name denotes no path. A link in the final element is followed only if followLast is
// set.
func (p *Process) resolveOperand(name string, followLast bool) (resolvedOperand, bool) {
	var r resolvedOperand
	// Each directory in the path costs one disk lookup.
	if excessDepth := strings.Count(name, "/") - freePathDepth; len(name) > maxPathBytes || excessDepth > 0 && !p.ConsumeBudget(excessDepth) {
		p.exhaustBudget()
		return r, false
	}
	if rest := strings.TrimLeft(name, Unset); rest != name {
		// With an unset variable as its prefix, the path probably does not exist, unless the
		// remainder is a top-level path.
		if !pathname.IsRootOrSystemPath(RenderSymbols(rest)) {
			return r, false
		}
		name = Unknown + rest
	}
	name = replaceSymbols(name, func(symbol string) string {
		switch info := p.lookupSymbol(symbol); {
		case info.filter != nil:
			r.filter = info.filter
			return ""
		case symbol == Unset, symbol == ListItemSuffix:
			r.isListItem = r.isListItem || symbol == ListItemSuffix
			return ""
		case symbol == choiceOverflow:
			p.RecordEffect(effect.Unknown, effect.Limit, "a path has too many possible values")
		}
		return symbol
	})
	if name == "" {
		return r, false
	}
	uncleanedPath := p.joinDir(name)
	r.qualifiedPath = p.applyMounts(cleanPath(uncleanedPath))
	beforeLinks := r.qualifiedPath
	hasTrailingSlash := !followLast && (strings.HasSuffix(name, "/") || strings.HasSuffix(name, "/."))
	r.qualifiedPath = p.files.followLinks(r.qualifiedPath, followLast || hasTrailingSlash)
	if r.qualifiedPath == beforeLinks && p.Location.Local() && IsConcrete(uncleanedPath) && (hasTrailingSlash || strings.Contains(name, "..")) {
		r.uncleanedPath = uncleanedPath
	}
	if root, ok := strings.CutSuffix(r.path, "/"+Star+Star); ok {
		r.path, r.subtree = cleanPath(root+"/"), true
	}
	return r, true
}

// applyMounts maps a path in a container to the source of its longest matching mount.
func (p *Process) applyMounts(name string) qualifiedPath {
	result, longestPrefix := qualifiedPath{p.Location, name}, -1
	for _, mount := range p.mounts {
		rest, ok := pathname.CutDirPrefix(cleanPath(mount.ContainerPath), name)
		if !ok || len(mount.ContainerPath) <= longestPrefix {
			continue
		}
		longestPrefix = len(mount.ContainerPath)
		result = qualifiedPath{effect.Location{Kind: effect.Container, Name: p.Location.Name}, name}
		if mount.HostPath != "" {
			result = qualifiedPath{path: cleanPath(mount.HostPath + "/" + rest)}
		}
	}
	return result
}

func (r resolvedOperand) toTarget() effect.Target {
	t := effect.Target{Name: r.path, Address: r.uncleanedPath, Subtree: r.subtree, Filter: r.filter}
	if IsConcrete(r.path) {
		return t
	}
	t.Name, t.Form = RenderSymbols(pathname.EscapeGlob(r.path)), effect.Pattern
	if !IsKnown(r.path) {
		t.Form = effect.PartlyUnknown
	}
	return t
}

// RecordPathEffect records an effect on the path name. The template supplies Kind and Detail,
// and may set Force and the fields of Target that qualify a name. For reads, writes and deletions use
// [Process.ReadFile], [Process.WriteFile] and [Process.DeletePath], which also track taint.
func (p *Process) RecordPathEffect(template effect.Effect, name string) {
	for _, variant := range p.ExpandVariants(name) {
		if r, ok := p.resolveOperand(variant, true); ok {
			p.recordOperandEffect(template, r, variant)
		}
	}
}

func (p *Process) recordOperandEffect(e effect.Effect, r resolvedOperand, word string) effect.ID {
	requested := e.Target
	e.Target = r.toTarget()
	e.Target.Temporary = p.isUniquePath(r.path)
	e.Target.Subtree = e.Target.Subtree || requested.Subtree
	e.Target.Revision, e.Target.Submodules = requested.Revision, requested.Submodules
	if requested.Filter != nil {
		e.Target.Filter = mergeFilters(*requested.Filter, r.filter)
	}
	return p.recordAtLocation(e, word, r.location)
}

// mergeFilters returns the program's filter f with the exclusions of operandFilter added.
func mergeFilters(f effect.Filter, operandFilter *effect.Filter) *effect.Filter {
	if operandFilter != nil {
		f.Exclude = append(f.Exclude[:len(f.Exclude):len(f.Exclude)], operandFilter.Exclude...)
		f.SkipHidden = f.SkipHidden || operandFilter.SkipHidden
		f.SkipIgnored = f.SkipIgnored || operandFilter.SkipIgnored
		f.SkipTracked = f.SkipTracked || operandFilter.SkipTracked
	}
	return &f
}

// IsDir reports whether name is known to be a directory.
func (p *Process) IsDir(name string) bool {
	if base := path.Base(name); strings.HasSuffix(name, "/") || base == "." || base == ".." {
		return true
	}
	r, ok := p.resolveOperand(name, true)
	if !ok {
		return false
	}
	return r.path == p.Home() || p.files.dirs[r.qualifiedPath] || p.isOnDisk(r) && p.Disk.IsDir(r.path)
}

// IsCreatedDir reports whether the call created the directory dir.
func (p *Process) IsCreatedDir(dir string) bool { return p.files.dirs[qualifiedPath{p.Location, dir}] }

func (p *Process) isOnDisk(r resolvedOperand) bool {
	return p.Disk != nil && r.location.Local() && IsConcrete(r.path)
}

// isFileOnDisk reports whether r exists on the disk and is not a directory.
func (p *Process) isFileOnDisk(r resolvedOperand) bool {
	return p.isOnDisk(r) && r.uncleanedPath == "" && !p.Disk.IsDir(r.path) && len(p.Disk.Glob(pathname.EscapeGlob(r.path))) > 0
}

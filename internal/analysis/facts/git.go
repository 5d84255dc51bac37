package facts

import (
	"cmp"
	"path"
	"slices"
	"strings"
	"sync"

	"example.com/gatehouse/effect"
	"example.com/gatehouse/internal/analysis/machine"
	"example.com/gatehouse/internal/state/gitexec"
	"example.com/gatehouse/internal/text/pathname"
)

// A repository is one git work tree.
type repository struct {
	*observation
	root string
	// scannedPath is the top-level name that cachedChanges covers, or "." for the whole work
	// tree.
	scannedPath   string
	cachedChanges []change
	scannedKinds  scanKinds
	// untrackedPathspec lists the outermost untracked and ignored paths that the latest scan found.
	untrackedPathspec []string
	// filteredFiles is the set of tracked files with a filter attribute, relative to root.
	filteredFiles map[string]bool
	filteredOnce  sync.Once
}

// findRepository returns the work tree that contains name, or nil.
func (ob *observation) findRepository(name string) *repository {
	if ob.Remote {
		return nil
	}
	root := Disk{}.FindGitRoot(name)
	if root == "" {
		return nil
	}
	if ob.repositories[root] == nil {
		if ob.repositories == nil {
			ob.repositories = map[string]*repository{}
		}
		ob.repositories[root] = &repository{observation: ob, root: root}
	}
	return ob.repositories[root]
}

// streamGit runs git with filters disabled, calls onField for each NUL-separated field of stdout,
// and returns stderr. It repeats the cached result of an earlier successful run.
func (r *repository) streamGit(filters, args []string, onField func(field string)) (warnings string, err error) {
	key := buildGitQueryKey(r.root, args)
	if cached, ok := r.GitCache.results.Load(key); ok {
		result := cached.(gitResult)
		for _, field := range result.fields {
			onField(field)
		}
		return result.warnings, nil
	}
	var fields []string
	outputBytes := 0
	stdout := fieldSplitter{onField: func(field string) {
		if outputBytes += len(field); outputBytes <= maxCachedGitBytes {
			fields = append(fields, field)
		}
		onField(field)
	}}
	warnings, err = gitexec.Command{Program: r.Git, Home: r.Home, Root: r.root, Filters: filters, Stdout: &stdout}.Run(r.ctx, args...)
	if err != nil {
		return warnings, err
	}
	if stdout.pending != "" {
		stdout.onField(stdout.pending)
	}
	if outputBytes <= maxCachedGitBytes {
		r.GitCache.results.Store(key, gitResult{fields, warnings})
	}
	return warnings, nil
}

// A fieldSplitter is an io.Writer that calls onField for each NUL-terminated field.
type fieldSplitter struct {
	onField func(field string)
	pending string
}

func (s *fieldSplitter) Write(data []byte) (int, error) {
	for s.pending += string(data); ; {
		field, rest, isTerminated := strings.Cut(s.pending, "\x00")
		if !isTerminated {
			return len(data), nil
		}
		if s.pending = rest; field != "" {
			s.onField(field)
		}
	}
}

// runGit returns the output fields of a git command that reads no work tree file.
func (r *repository) runGit(args ...string) (fields []string, _ error) {
	if _, err := r.streamGit(nil, args, func(field string) { fields = append(fields, field) }); err != nil {
		return nil, err
	}
	return fields, nil
}

// listFilters returns the configured filters, which git status would run on a file whose stat
// data has changed.
func (r *repository) listFilters() ([]string, error) {
	if cached, ok := r.GitCache.filters.Load(r.root); ok {
		return cached.([]string), nil
	}
	filters, err := gitexec.Command{Program: r.Git, Home: r.Home, Root: r.root}.ListFilters(r.ctx)
	if err == nil {
		r.GitCache.filters.Store(r.root, filters)
	}
	return filters, err
}

// filterFiles returns the untracked subset of files. withTracked adds tracked files, and
// skipIgnored removes ignored ones.
func (r *repository) filterFiles(files []string, withTracked, skipIgnored bool) ([]string, error) {
	args := []string{"ls-files", "-z", "--others"}
	if withTracked {
		args = append(args, "--cached")
	}
	if skipIgnored {
		args = append(args, "--exclude-standard")
	}
	args = append(args, "--")
	var selected []string
	for _, name := range files {
		if relative, ok := pathname.CutDirPrefix(r.root, name); ok {
			args = append(args, ":(literal)"+relative)
		} else {
			selected = append(selected, name)
		}
	}
	if len(selected) == len(files) {
		return selected, nil
	}
	warnings, err := r.streamGit(nil, args, func(name string) { selected = append(selected, path.Join(r.root, name)) })
	for _, c := range r.parseUnreadablePaths(warnings) {
		selected = append(selected, slices.DeleteFunc(slices.Clone(files), func(name string) bool { return !pathname.IsWithin(name, c.path) })...)
	}
	return selected, err
}

// A gitRemote is one URL of a remote, without its credentials.
type gitRemote struct{ name, host, repository string }

// listRemotes returns each URL of each remote, with the push URL first.
func (r *repository) listRemotes() (remotes []gitRemote) {
	output, err := r.runGit("remote", "-v")
	r.recordError(err)
	lines := strings.Split(strings.Join(output, ""), "\n")
	for _, line := range slices.Backward(lines) {
		if fields := strings.Fields(line); len(fields) >= 2 {
			host, repository := parseGitAddress(fields[1])
			remotes = append(remotes, gitRemote{fields[0], host, repository})
		}
	}
	return remotes
}

// parseGitAddress accepts a local path, a URL, or the scp form "user@host:path".
func parseGitAddress(address string) (host, repository string) {
	if !strings.Contains(address, ":") || strings.HasPrefix(address, "file:") || pathname.HasDrive(address) {
		return "localhost", strings.TrimPrefix(address, "file://")
	}
	if _, rest, isURL := strings.Cut(address, "://"); isURL {
		rest, _, _ = strings.Cut(rest, "?")
		_, repository, _ = strings.Cut(rest[strings.LastIndexByte(rest, '@')+1:], "/")
	} else {
		_, repository, _ = strings.CutLast(address, ":")
	}
	return machine.ParseHost(address), strings.TrimSuffix(strings.Trim(repository, "/"), ".git")
}

func (ob *observation) listRemoteHosts(dir string) []string {
	hosts := []string{}
	if repo := ob.findRepository(dir); repo != nil {
		for _, remote := range repo.listRemotes() {
			hosts = append(hosts, remote.host)
		}
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}

// resolveRemote returns the remote called name, or the current branch's push remote if name is
// empty. What cannot be determined is empty.
func (ob *observation) resolveRemote(dir, name string) gitRemote {
	repo := ob.findRepository(dir)
	if repo == nil || strings.Contains(dir, effect.UnknownPlaceholder) {
		return gitRemote{}
	}
	remotes := repo.listRemotes()
	if len(remotes) == 0 {
		return gitRemote{}
	}
	var fallback gitRemote
	if first := remotes[0]; name == "" {
		if !slices.ContainsFunc(remotes, func(r gitRemote) bool { return r.name != first.name }) {
			return first
		}
		if !slices.ContainsFunc(remotes, func(r gitRemote) bool { return r.host != first.host }) {
			fallback.host = first.host
		}
		// This fails on a branch without an upstream, where git falls back on origin.
		upstream, _ := repo.runGit("rev-parse", "--abbrev-ref", "@{push}")
		name, _, _ = strings.Cut(cmp.Or(strings.Join(upstream, ""), "origin"), "/")
	}
	if i := slices.IndexFunc(remotes, func(r gitRemote) bool { return r.name == name }); i >= 0 {
		return remotes[i]
	}
	return fallback
}

package facts

import (
	"cmp"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"

	"example.com/gatehouse/effect"
	"example.com/gatehouse/internal/state/gitexec"
	"example.com/gatehouse/internal/text/pathname"
)

// findInCommit returns a secret file that a Commit effect would add at any depth, or else describes
// a secret in the text that it would add.
func (scan *secretScan) findInCommit(e *effect.Effect) (secretFile, description string) {
	s := scan.newScope(e)
	if e.Detail == effect.Staged {
		if description := scan.findInText(strings.Join(scan.effects.At(e.By).Argv, "\n")); description != "" {
			return "", description + " in the commit message"
		}
	}
	repo := scan.findRepository(s.base)
	if !s.onDisk || repo == nil {
		return "", ""
	}
	if e.Detail == effect.Staged {
		return "", scan.findInDiff(repo, []string{"HEAD"}, "diff", "--cached")
	}
	if e.Detail == effect.Tracked && s.base == scan.dir { // git commit -a covers the whole work tree
		s.base = repo.root
	}
	isCovered := func(name string) bool { return s.covers(name) && s.includes(name) }
	for i := range scan.effects[:e.ID-1] {
		write := &scan.effects[i]
		if write.Kind != effect.Write || !write.Location.Local() || write.Target.Form != effect.Exact {
			continue
		}
		if name := scan.resolvePath(write.Target.Name, true); isCovered(name) {
			description := scan.findNewSecret(repo, scan.getLiteral(write), "HEAD")
			if description != "" && repo.wouldAdd(name, e) {
				return "", description + " in " + scan.relativeToWorkspace(name)
			}
		}
	}
	// Git is asked about a named file only if that holds a secret.
	names, isNamedFile := []string{s.base}, s.glob == "" && !isRealDir(s.base)
	if !isNamedFile {
		names = scan.listUnstagedFiles(repo, s, e.Detail != effect.Tracked)
	}
	for _, name := range names {
		if !isCovered(name) {
			continue
		}
		if info, err := scan.lstat(name); err != nil || !info.Mode().IsRegular() {
			continue // git stores a symbolic link, and not its target
		}
		if scan.holdsSecret(name) && !repo.isTracked(name) {
			secretFile = name
		} else if description = scan.findNewSecret(repo, scan.readScannedFile(name), "HEAD"); description != "" {
			description += " in " + scan.relativeToWorkspace(name)
		} else {
			continue
		}
		if isNamedFile && !repo.wouldAdd(name, e) {
			break
		}
		return secretFile, description
	}
	return "", ""
}

// listUnstagedFiles returns the edited files and, if withUntracked is set, the new ones, including
// at least those under s.base.
func (scan *secretScan) listUnstagedFiles(repo *repository, s scope, withUntracked bool) (names []string) {
	// Most calls add one directory. After that, one scan of the work tree serves all the others.
	var pathspec []string
	if relative, _ := pathname.CutDirPrefix(repo.root, s.base); relative != "" && !scan.hasListedFiles {
		pathspec = []string{":(literal)" + relative}
	}
	scan.hasListedFiles = true
	var untracked []string
	var untrackedErr error
	var group sync.WaitGroup
	if withUntracked {
		args := []string{"ls-files", "-z", "--others"}
		if s.filter.SkipIgnored {
			args = append(args, "--exclude-standard")
		}
		group.Go(func() { untracked, untrackedErr = repo.runGit(slices.Concat(args, []string{"--"}, pathspec)...) })
	}
	changes, err := repo.runStatus(repo.listFilters, pathspec, "--untracked-files=no")
	group.Wait()
	scan.recordError(cmp.Or(err, untrackedErr))
	for _, c := range changes {
		if c.fileState == stateEdited || c.fileState == stateConflicted {
			names = append(names, c.path)
		}
	}
	for _, name := range untracked {
		names = append(names, path.Join(repo.root, name))
	}
	return names
}

// wouldAdd reports whether the Commit effect e would include name, which may not exist yet.
func (r *repository) wouldAdd(name string, e *effect.Effect) bool {
	switch {
	case e.Detail == effect.Tracked: // a file that is staged and not yet committed counts too
		relative, _ := pathname.CutDirPrefix(r.root, name)
		entries, err := r.runGit("ls-files", "-z", "--", ":(literal)"+relative)
		return err != nil || len(entries) > 0
	case e.Target.Filter == nil || !e.Target.Filter.SkipIgnored:
		return true
	}
	_, err := r.runGit("check-ignore", "-q", "--", name)
	return err != nil // git exits with 1 for a path that is not ignored
}

// isTracked reports whether name is in the last commit.
func (r *repository) isTracked(name string) bool {
	relative, _ := pathname.CutDirPrefix(r.root, name)
	_, err := r.runGit("cat-file", "-e", "HEAD:"+relative)
	return err == nil
}

// maxPushedCommits bounds the commits that are scanned, for the first push of a long history.
const maxPushedCommits = 1000

// findInPush describes a secret in the commits that a git push would send and that no remote has.
func (scan *secretScan) findInPush(e *effect.Effect) string {
	repo := scan.findRepository(cmp.Or(e.Target.Repository, scan.dir))
	argv := scan.effects.At(e.By).Argv
	pushIndex := slices.Index(argv, "push")
	if repo == nil || !e.Location.Local() {
		return ""
	}
	var revisions []string
	operandCount := 0
	for _, word := range argv[pushIndex+1:] {
		switch source, _, _ := strings.Cut(strings.TrimPrefix(word, "+"), ":"); {
		case word == "--delete" || word == "-d":
			return ""
		case word == "--all" || word == "--branches" || word == "--mirror":
			revisions = append(revisions, "--branches")
		case word == "--tags":
			revisions = append(revisions, word)
		case strings.HasPrefix(word, "-") || strings.HasPrefix(source, "-"):
		default:
			if operandCount++; operandCount == 1 { // the remote
				continue
			}
			if source == "" {
				return "" // deletes the remote ref
			}
			if _, err := repo.runGit("rev-parse", "-q", "--verify", source); err != nil {
				source = "HEAD" // the call creates the branch, or its name is unknown
			}
			revisions = append(revisions, source)
		}
	}
	if len(revisions) == 0 {
		revisions = []string{"HEAD"}
	}
	args := slices.Concat([]string{"--format=%B", "--no-show-signature", "--ignore-missing", "--max-count=" + strconv.Itoa(maxPushedCommits)}, revisions, []string{"--not", "--remotes", "--"})
	return scan.findInDiff(repo, []string{"@{upstream}", "origin/HEAD", "origin/main", "origin/master"}, "log", args...)
}

// findInDiff describes a secret in the lines that a git diff or git log adds, unless one of
// baseRevisions already holds it.
func (scan *secretScan) findInDiff(repo *repository, baseRevisions []string, subcommand string, args ...string) string {
	args = append([]string{subcommand, "-p", "-U0", "--no-color", "--no-ext-diff", "--no-textconv", "--ignore-submodules", "--no-prefix"}, args...)
	diff := boundedBuffer{remainingBytes: maxScannedBytes / 4}
	_, err := gitexec.Command{Program: repo.Git, Home: repo.Home, Root: repo.root, Stdout: &diff}.Run(scan.ctx, args...)
	scan.recordError(err)
	var added strings.Builder
	name := ""
	for line := range strings.Lines(diff.text.String() + "\ndiff ") {
		switch {
		case strings.HasPrefix(line, "diff "):
			if description := scan.findNewSecret(repo, added.String(), baseRevisions...); description != "" {
				return description + " in " + cmp.Or(name, "a commit message")
			}
			name = ""
			added.Reset()
		case strings.HasPrefix(line, "+++ ") && name == "":
			name = strings.TrimSpace(line[len("+++ "):])
		case line[0] != '-' && !strings.HasPrefix(line, "@@"):
			added.WriteString(strings.TrimPrefix(line, "+"))
		}
	}
	return ""
}

// A boundedBuffer is an io.Writer that fails past its capacity.
type boundedBuffer struct {
	text           strings.Builder
	remainingBytes int
}

func (b *boundedBuffer) Write(data []byte) (int, error) {
	if b.remainingBytes -= len(data); b.remainingBytes < 0 {
		return 0, errTooMuchContent
	}
	return b.text.Write(data)
}

// findNewSecret describes the first secret in text that none of baseRevisions holds. A test key
// that the repository already has is not disclosed by a later edit of its file.
func (scan *secretScan) findNewSecret(repo *repository, text string, baseRevisions ...string) string {
	for _, m := range scan.listSecrets(text) {
		// git grep matches lines, and the longest line of a private key is part of its body.
		line := slices.MaxFunc(strings.Split(text[m.Start:m.End], "\n"), func(a, b string) int { return len(a) - len(b) })
		isInBase := func(revision string) bool {
			command := gitexec.Command{Program: repo.Git, Home: repo.Home, Root: repo.root, Stdin: strings.NewReader(strings.TrimSpace(line))}
			_, err := command.Run(scan.ctx, "grep", "-qF", "--no-textconv", "-f", "-", revision, "--")
			return err == nil
		}
		if !scan.isCommitted[line] && !slices.ContainsFunc(baseRevisions, isInBase) {
			return describeMatch(m)
		}
		scan.isCommitted[line] = true
	}
	return ""
}

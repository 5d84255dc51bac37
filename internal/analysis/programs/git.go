package programs

import (
	"cmp"
	"path"
	"strings"

	"example.com/gatehouse/effect"
	"example.com/gatehouse/internal/analysis/machine"
)

// handleGit applies the global options, and delegates to the table entry git-SUBCOMMAND.
func handleGit(c *command) {
	words := c.operands
	for len(words) > 1 && machine.IsOpaque(words[0]) {
		words = words[1:]
	}
	if len(words) == 0 {
		c.outputHandled = false
		return
	}
	if workTree := cmp.Or(c.optionValue("--work-tree"), c.lookupEnv("GIT_WORK_TREE")); workTree != "" {
		c.Process = c.WithDir(workTree)
	}
	if gitDir := c.optionValue("--git-dir"); gitDir != "" {
		c.Process = c.WithEnv("GIT_DIR", gitDir)
	}
	c.applyGitEnvConfig()
	for _, setting := range c.optionValues("-c") {
		key, value, hasValue := strings.Cut(setting, "=")
		if !hasValue {
			value = "true"
		}
		c.SetGitConfig(key, value)
		if key = strings.ToLower(key); runsCommand(key, value) && key != "core.hookspath" && !strings.HasPrefix(key, "alias.") {
			runIndirectCommand(c.Process, strings.TrimPrefix(value, "!"))
		}
	}
	if words[0] != "push" { // a push acts on its destinations
		c.AddCommandBranches(c.listCurrentBranches())
	}
	c.outputHandled = c.delegate("git-"+words[0], words[1:]) || c.runGitAlias(words)
}

// lookupEnv returns the value of name if the call itself exported it, or "".
func (c *command) lookupEnv(name string) string {
	if c.Env == nil {
		return ""
	}
	value, _ := c.Env.Lookup(name)
	return strings.ReplaceAll(value, machine.Unset, "")
}

// runsCommand reports whether setting key to value makes git start a program.
func runsCommand(key, value string) bool {
	if matchesPattern("alias.*|credential.helper|credential.*.helper", key) {
		return strings.HasPrefix(value, "!")
	}
	return !matchesPattern("|true|false", value) && matchesPattern("core.hookspath|core.fsmonitor|core.sshcommand|core.pager|core.editor|core.askpass|sequence.editor|"+
		"diff.external|diff.*.textconv|diff.*.command|filter.*.clean|filter.*.smudge|filter.*.process|merge.*.driver|pager.*|gpg.program", key)
}

func handleGitConfig(c *command) {
	words := c.operands
	if c.operand(0) == "set" {
		words = words[1:]
	}
	if len(words) < 2 || c.hasOption("--get") || matchesPattern("get|list|unset", words[0]) {
		c.outputHandled = false
		return
	}
	key, value := strings.ToLower(words[0]), words[1]
	c.SetGitConfig(words[0], value)
	if file := c.optionValue("--file"); file != "" {
		c.WriteFile(file, value, effect.Edit)
	}
	// Configuring an editor or a pager is routine and is not a System effect, but its command
	// is still analyzed.
	if runsCommand(key, value) && !matchesPattern("core.editor|core.pager|pager.*|sequence.editor", key) || key == "include.path" {
		c.RecordEffect(effect.System, effect.GitHooks, key)
	}
	if runsCommand(key, value) && key != "core.hookspath" {
		runIndirectCommand(c.Process, strings.TrimPrefix(value, "!"))
	}
}

// findGitRoot returns the root of the work tree, or c.Dir if there is none.
func (c *command) findGitRoot() string {
	for dir := c.Dir; len(dir) > 1; dir = path.Dir(dir) {
		if c.IsCreatedDir(dir + "/.git") {
			return dir
		}
	}
	if c.Disk != nil && c.Location.Local() && machine.IsConcrete(c.Dir) {
		return cmp.Or(c.Disk.FindGitRoot(c.Dir), c.Dir)
	}
	return c.Dir
}

// resolvePathspecs converts git pathspecs to paths and glob patterns.
func (c *command) resolvePathspecs(specs []string) []string {
	var paths []string
	for _, spec := range specs {
		switch {
		case matchesPattern(":!*|:^*|:(exclude*", spec):
			if len(specs) == 1 {
				paths = append(paths, ".")
			}
		case strings.HasPrefix(spec, ":"):
			paths = append(paths, c.findGitRoot())
		default:
			paths = append(paths, toRecursiveGlob("./", machine.ParseGlob(spec)))
		}
	}
	return paths
}

func handleGitAdd(c *command) {
	paths := c.resolvePathspecs(c.operands)
	if len(paths) == 0 && c.hasOption("-A") {
		paths = []string{c.findGitRoot()}
	}
	filter := &effect.Filter{SkipIgnored: !c.hasOption("-f"), SkipTracked: true}
	for _, spec := range c.operands {
		if matchesPattern(":!*|:^*", spec) {
			filter.Exclude = append(filter.Exclude, machine.RenderSymbols(spec[2:]))
		}
	}
	for _, name := range paths {
		if c.IsModified(name) {
			c.RecordPathEffect(effect.Effect{Kind: effect.Commit, From: c.TaintSources(c.ReadFile(name))}, name)
		} else {
			c.RecordPathEffect(effect.Effect{Kind: effect.Commit, Target: effect.Target{Subtree: true, Filter: filter}}, name)
		}
	}
}

func handleGitClone(c *command) {
	source := c.operand(0)
	if text, ok := strings.CutPrefix(source, "ext::"); ok {
		c.RunShell(text)
	} else if strings.Contains(source, ":") {
		c.AccessGitRemote(effect.Fetch, source)
	}
	dir := cmp.Or(c.operand(1), strings.TrimSuffix(path.Base(source), ".git"))
	c.MakeDir(dir)
	c.AssumeDir(dir + "/.git")
}

// handleGitShow handles the subcommands that print file content, specified as path or
// revision:path.
func handleGitShow(c *command) {
	c.outputHandled = false
	if c.hasOption("--stat", "--name-only", "--name-status", "--quiet") && !c.hasOption("-p") || c.name == "git-log" && !c.hasOption("-p") {
		if c.hasOption("--name-only") {
			c.operands = c.operandsAfterTerminator()
			c.outputHandled = true
			handleGitFiles(c)
		}
		return
	}
	// With one path and no revision, git diff compares the work tree with the index.
	if c.name == "git-diff" && len(c.operands) == 1 && !c.hasOption("--cached", "--staged", "--no-index") && !strings.Contains(c.operands[0], ":") && isLikelySecretPath(c.operands[0]) {
		c.data = append(c.data, c.SearchFile(c.operands[0], effect.Filter{SkipUnindexed: true}))
		return
	}
	for _, operand := range c.operands {
		if name := operand[strings.IndexByte(operand, ':')+1:]; isLikelySecretPath(name) {
			c.data = append(c.data, c.ReadFile(name))
		}
	}
}

func handleGitFiles(c *command) {
	filter := effect.Filter{SkipIgnored: !c.hasOption("-o") || c.hasOption("--exclude-standard") && !c.hasOption("-i"), SkipTracked: c.hasOption("-o") && !c.hasOption("-c", "-m")}
	for _, name := range c.resolvePathspecs(c.operandsOr(".")) {
		if machine.IsConcrete(name) && c.IsDir(name) {
			name += "/" + anyDepth
		}
		c.Print(c.AttachFilter(name, filter) + "\n")
	}
}

func handleGitFetch(c *command) { c.AccessGitRemote(effect.Fetch, c.operand(0)) }

func handleGitInit(c *command) { c.AssumeDir(cmp.Or(c.operand(0), ".") + "/.git") }

func handleGitRoot(c *command) { c.Print(c.findGitRoot() + "\n") }

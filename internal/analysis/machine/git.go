package machine

import (
	"cmp"
	"slices"
	"strings"

	"example.com/gatehouse/effect"
	"example.com/gatehouse/internal/analysis/gitconfig"
)

// gitState records the call's changes to git's configuration and HEAD.
type gitState struct {
	settings gitconfig.Config
	switches []branchSwitch
	// addressByRemote holds the remotes that the call adds or changes.
	addressByRemote map[string]string
	// configByRoot and branchByRoot cache what was read from the disk.
	configByRoot map[string]gitconfig.Config
	branchByRoot map[string]string
}

// A branchSwitch is a command that checks out branch in the work tree at root.
type branchSwitch struct {
	root, branch string
	span         effect.Span
}

// OpenGitMetadata returns a reader for the repository that contains p.Dir. If that directory is
// not on the local disk, the reader finds no file.
func (p *Process) OpenGitMetadata() gitconfig.Reader {
	if p.Disk == nil || !p.Location.Local() {
		return gitconfig.Reader{ReadFile: func(string) (string, error) { return "", nil }}
	}
	reader := gitconfig.Reader{ReadFile: p.Disk.ReadGitFile}
	if IsConcrete(p.Dir) {
		reader.Root = p.Disk.FindGitRoot(p.Dir)
	}
	return reader
}

// LoadGitConfig returns the configuration that git would use in p.Dir. Its values are escaped.
func (p *Process) LoadGitConfig() gitconfig.Config {
	reader := p.OpenGitMetadata()
	config, isCached := p.git.configByRoot[reader.Root]
	if !p.Location.Local() {
		config = nil
	} else if !isCached {
		var err error
		if config, err = reader.LoadConfig(p.LocalHome); err != nil {
			p.RecordEffect(effect.Unknown, effect.Limit, err.Error())
		}
		for i := range config {
			config[i].Value = EscapeSymbols(config[i].Value)
		}
		if p.git.configByRoot == nil {
			p.git.configByRoot = map[string]gitconfig.Config{}
		}
		p.git.configByRoot[reader.Root] = config
	}
	p.ConsumeBudget((len(config) + len(p.git.settings)) / 16)
	return slices.Concat(config, p.git.settings)
}

// SetGitConfig records a value that key may have for the rest of the call.
func (p *Process) SetGitConfig(key, value string) {
	p.git.settings = append(p.git.settings, gitconfig.Entry{Key: gitconfig.NormalizeKey(key), Value: value, IsConditional: true})
}

// SwitchGitBranch records that the current command checks out branch.
func (p *Process) SwitchGitBranch(branch string) {
	p.git.switches = append(p.git.switches, branchSwitch{p.OpenGitMetadata().Root, branch, p.CallSite.Span})
}

// ListCurrentBranches returns the branches that may be checked out in p.Dir.
func (p *Process) ListCurrentBranches() []string {
	reader := p.OpenGitMetadata()
	var branches []string
	for _, s := range slices.Backward(p.git.switches) {
		if !p.ConsumeBudget(1) {
			return []string{Unknown}
		}
		if s.root != reader.Root {
			continue
		}
		if branches = append(branches, s.branch); p.requiresSuccessOf(s.span) {
			return branches
		}
	}
	if _, isCached := p.git.branchByRoot[reader.Root]; !isCached {
		if p.git.branchByRoot == nil {
			p.git.branchByRoot = map[string]string{}
		}
		p.git.branchByRoot[reader.Root] = cmp.Or(EscapeSymbols(reader.ReadCurrentBranch()), Unknown)
	}
	return append(branches, p.git.branchByRoot[reader.Root])
}

// requiresSuccessOf reports whether the current command runs only if the earlier command at span
// succeeded, because only && connects the two. It may report false negatives.
func (p *Process) requiresSuccessOf(span effect.Span) bool {
	start := p.CallSite.Span.Start
	if span.End == 0 || span.End > start || start > len(p.Source) || !p.ConsumeTextBudget(p.Source[:start]) {
		return false
	}
	before, between := p.Source[:span.Start], strings.ReplaceAll(p.Source[span.End:start], "2>&1", "")
	return strings.HasPrefix(strings.TrimSpace(between), "&&") && !strings.ContainsAny(strings.ReplaceAll(between, "&&", ""), ";\n|&") &&
		!strings.ContainsAny(before[strings.LastIndexByte(strings.TrimSpace(before), '\n')+1:], "|!")
}

// RecordPush records an effect of a push to refs.
func (p *Process) RecordPush(kind effect.Kind, detail effect.Detail, name string, refs effect.GitRefs) {
	refs.Branches = renderAll(refs.Branches)
	p.recordWordEffect(effect.Effect{Kind: kind, Detail: detail, Target: newNamedTarget(name), Git: &refs}, name)
}

// AddCommandBranches adds to the branches on which the current command acts. A deduplicated Run
// effect covers every iteration of a loop.
func (p *Process) AddCommandBranches(branches []string) {
	if p.runID == 0 {
		return
	}
	run := &p.effects[p.runID-1]
	if run.Git == nil {
		run.Git = &effect.GitRefs{}
	}
	for _, branch := range renderAll(branches) {
		if p.ConsumeBudget(len(run.Git.Branches)/64) && !slices.Contains(run.Git.Branches, branch) {
			run.Git.Branches = append(run.Git.Branches, branch)
		}
	}
}

func renderAll(texts []string) []string {
	rendered := make([]string, len(texts))
	for i, text := range texts {
		rendered[i] = RenderSymbols(text)
	}
	return rendered
}

package programs

import (
	"cmp"
	"slices"
	"strings"

	"example.com/gatehouse/effect"
	"example.com/gatehouse/internal/analysis/gitconfig"
	"example.com/gatehouse/internal/analysis/machine"
)

// A gitPush accumulates what one git push command may do, given its configuration.
type gitPush struct {
	*command
	config          gitconfig.Config
	currentBranches []string
	// updated and deleted list the destination refs.
	updated, deleted []string
	isForced         bool
}

func handleGitPush(c *command) {
	remote, refspecs := cmp.Or(c.operand(0), c.optionValue("--repo")), c.operands[min(len(c.operands), 1):]
	target := strings.TrimSpace(strings.Join(c.operands, " "))
	if strings.Contains(target, "://") {
		target = strings.Join(append([]string{machine.ParseHost(remote)}, refspecs...), " ")
	}
	c.AccessGitRemote(effect.Send, remote)

	push := gitPush{command: c, config: c.LoadGitConfig(), currentBranches: c.listCurrentBranches(), isForced: c.hasOption("-f")}
	var refs effect.GitRefs
	for _, name := range push.listRemotes(remote) {
		if c.hasOption("--mirror") || slices.ContainsFunc(push.config.ListCandidates("remote."+name+".mirror", ""), isGitTrue) {
			push.addRefspec("+refs/*:refs/*")
			target = cmp.Or(target, "every ref to the mirror "+name)
		}
		push.addRefspecs(refspecs, push.config.ListValues("remote."+name+".push"))
		if branch := c.OpenGitMetadata().ReadDefaultBranch(name); branch != "" {
			refs.DefaultBranches = append(refs.DefaultBranches, branch)
		}
	}
	c.AddCommandBranches(slices.Concat(push.updated, push.deleted))
	hasLease := c.hasOption("--force-with-lease")
	if refs.Branches = push.updated; len(push.updated) > 0 && (push.isForced || hasLease) {
		refs.HasLease = !push.isForced
		c.RecordPush(effect.Destroy, effect.ForcePush, target, refs)
	} else if len(push.deleted) == 0 {
		c.RecordPush(effect.Change, effect.Push, target, refs)
	}
	if len(push.deleted) > 0 {
		c.RecordPush(effect.Destroy, effect.RemoteBranch, target, effect.GitRefs{Branches: push.deleted})
	}
}

func isGitTrue(value string) bool {
	return value != "" && !matchesPattern("false|no|off|0", strings.ToLower(value))
}

// listRemotes returns the remotes that the push may reach; explicit is the one on the command line.
func (push *gitPush) listRemotes(explicit string) []string {
	if explicit != "" {
		return []string{explicit}
	}
	var remotes []string
	for _, branch := range push.currentBranches {
		candidates := []string{"origin"}
		for _, key := range []string{"branch." + branch + ".remote", "remote.pushdefault", "branch." + branch + ".pushremote"} {
			if values := push.config.ListCandidates(key, candidates[0]); len(values) > 0 {
				candidates = values
			}
		}
		remotes = append(remotes, candidates...)
	}
	slices.Sort(remotes)
	return slices.Compact(remotes)
}

// addRefspecs adds the explicit refspecs, or else the remote's configured ones, or else the default.
func (push *gitPush) addRefspecs(explicit, configured []string) {
	if push.hasOption("--prune") {
		push.deleted = append(push.deleted, machine.Unknown)
	}
	if push.hasOption("--tags") {
		push.addRefspec("refs/tags/*")
	}
	switch {
	case push.hasOption("--all"):
		push.addRefspec(":")
	case len(explicit) > 0 || push.hasOption("--tags"):
		for _, refspec := range explicit {
			push.addExplicitRefspec(refspec, configured)
		}
	case len(configured) > 0:
		for _, refspec := range configured {
			push.addRefspec(refspec)
		}
	case slices.Contains(push.config.ListCandidates("push.default", ""), "matching"):
		push.addRefspec(":")
	default:
		for _, branch := range push.currentBranches {
			push.addExplicitRefspec(branch, nil)
		}
	}
}

// addExplicitRefspec adds a refspec from the command line. Git completes one that has no
// destination from a configured refspec with the same source, or else from push.default.
func (push *gitPush) addExplicitRefspec(refspec string, configured []string) {
	if !push.ConsumeBudget(1 + len(configured) + len(push.config)/16) {
		return
	}
	if push.hasOption("-d") {
		refspec = ":" + refspec
	}
	if push.addRefspec(refspec); strings.Contains(refspec, ":") {
		return
	}
	branch := strings.TrimPrefix(strings.TrimPrefix(refspec, "+"), "refs/heads/")
	for _, mapping := range configured {
		source, destination, _ := strings.Cut(mapping, ":")
		pattern := strings.TrimPrefix(source, "+")
		if matchesPattern(pattern, "refs/heads/"+branch) || pattern == branch {
			push.isForced = push.isForced || pattern != source
			push.addDestination(strings.Replace(cmp.Or(destination, pattern), "*", branch, 1))
		}
	}
	if slices.ContainsFunc(push.config.ListCandidates("push.default", ""), func(mode string) bool { return mode == "upstream" || mode == "tracking" }) {
		for _, upstream := range push.config.ListValues("branch." + branch + ".merge") {
			push.addDestination(upstream)
		}
	}
}

func (push *gitPush) addRefspec(refspec string) {
	refspec, isForced := strings.CutPrefix(refspec, "+")
	push.isForced = push.isForced || isForced
	switch source, destination, hasDestination := strings.Cut(refspec, ":"); {
	case refspec == ":": // every branch that both sides have
		push.addDestination(machine.Unknown)
	case source == "" && hasDestination:
		push.deleted = append(push.deleted, strings.TrimPrefix(destination, "refs/heads/"))
	case hasDestination:
		push.addDestination(destination)
	case source == "HEAD" || source == "@":
		push.updated = append(push.updated, push.currentBranches...)
	case push.hasOption("--force-with-lease") && push.ConsumeBudget(100) && push.OpenGitMetadata().HasTag(source):
		push.addDestination("refs/tags/" + source)
	default:
		push.addDestination(source)
	}
}

func (push *gitPush) addDestination(ref string) {
	if strings.HasPrefix(ref, "tags/") {
		ref = "refs/" + ref
	}
	ref = strings.TrimPrefix(strings.TrimPrefix(ref, "refs/heads/"), "heads/")
	if ref == "" || strings.ContainsAny(ref, "*"+machine.Star) && !strings.HasPrefix(ref, "refs/tags/") {
		ref = machine.Unknown
	}
	push.updated = append(push.updated, ref)
}

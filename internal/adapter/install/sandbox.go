package install

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"path/filepath"

	"example.com/gatehouse/internal/adapter/hosthook"
	"example.com/gatehouse/internal/policy/configdir"
	"example.com/gatehouse/internal/sandbox/grant"
)

// CanSandbox reports whether h has a setting that runs its shell commands through the launcher.
func CanSandbox(h *hosthook.Host) bool { return h.Name == "claude" || h.Name == "opencode" }

// IsSandboxed reports whether installing in h sets up the sandbox.
func (s *Setup) IsSandboxed(h *hosthook.Host) bool { return s.Launcher != "" && CanSandbox(h) }

// DiscoverLauncher sets s.Launcher, or returns the reason that no command can be confined.
func (s *Setup) DiscoverLauncher() (err error) {
	s.Launcher, err = grant.FindLauncher()
	// As for the hook, a package manager's link remains valid after an upgrade.
	if linkPath := findInPath(grant.LauncherName); hosthook.IsSameFile(linkPath, s.Launcher) {
		s.Launcher = linkPath
	}
	return err
}

func findShellPrefix(doc *document) node {
	return doc.root().findMember("env").findMember(hosthook.ShellPrefixVariable)
}

// updateShellPrefix adds the launcher to Claude Code's settings, or removes it.
func (s *Setup) updateShellPrefix(h *hosthook.Host, doc *document, isEnabled bool) error {
	if h.Name != "claude" {
		return nil
	}
	link := configdir.LauncherLink(s.Home, h.Name)
	env, prefix := doc.root().findMember("env"), findShellPrefix(doc)
	switch {
	case !isEnabled && !isLauncherLink(prefix.Str), isEnabled && prefix.Str == link:
	case !isEnabled && len(env.children()) == 1:
		doc.removeChild(doc.root(), env)
	case !isEnabled:
		doc.removeChild(env, prefix)
	case prefix.Str != "" && !isLauncherLink(prefix.Str):
		return doc.newErrorAt(prefix.start, hosthook.ShellPrefixVariable+" names another program; remove it, or pass --no-sandbox")
	case prefix.Exists():
		doc.replaceValue(prefix, encodeJSON(link))
	case !env.Exists():
		doc.appendChild(doc.root(), "env", encodeJSON(map[string]string{hosthook.ShellPrefixVariable: link}))
	case !env.IsObject():
		return doc.newErrorAt(env.start, `"env" is not an object`)
	default:
		doc.appendChild(env, hosthook.ShellPrefixVariable, encodeJSON(link))
	}
	return nil
}

// isSandboxed reports whether the registered hook expects the launcher.
func (r *registration) isSandboxed() bool {
	return r.hasInvocation(func(in hosthook.Invocation) bool { return in.Sandbox })
}

// diagnoseSandbox checks that the host's shell commands reach a launcher that works.
func (s *Setup) diagnoseSandbox(ctx context.Context, r *registration) []Check {
	switch {
	case r.isSandboxed():
	case s.IsSandboxed(r.host):
		return []Check{{Note, "shell commands are not sandboxed", r.formatReinstallHint()}}
	case s.Launcher != "":
		return []Check{{Status: Note, Text: FormatNoSandboxNotice(r.host)}}
	default:
		return nil // the caller reports why there is no launcher
	}
	link := configdir.LauncherLink(s.Home, r.host.Name)
	if problems := s.checkShellPrefix(r, link); problems != nil {
		return problems
	}
	ctx, cancel := context.WithTimeout(ctx, hosthook.Timeout)
	defer cancel()
	launcher := exec.CommandContext(ctx, link, "-c", ":")
	launcher.Dir = s.Project
	if output, err := launcher.CombinedOutput(); err != nil {
		firstLine, _, _ := bytes.Cut(output, []byte("\n"))
		return newProblem(r.formatReinstallHint()+", with --no-sandbox to do without it", "the sandbox does not start, so no shell command runs: %v %s", err, firstLine)
	}
	return []Check{{Status: OK, Text: "shell commands run in the sandbox"}}
}

// checkShellPrefix reports Claude Code settings that leave out or override the launcher's link.
func (s *Setup) checkShellPrefix(r *registration, link string) []Check {
	if r.host.Name != "claude" {
		return nil
	}
	for _, file := range []string{r.file, s.ResolveSettingsPath(r.host, Project), filepath.Join(s.Project, ".claude", "settings.local.json")} {
		content, _ := readSettings(file) // Claude Code also ignores a file that it cannot use
		doc, err := parseDocument(content, lookupTarget(r.host).dialect)
		if err != nil {
			continue
		}
		switch prefix := findShellPrefix(doc); {
		case prefix.Str == link:
		case file == r.file:
			return newProblem(r.formatReinstallHint(), "%s does not set %s to the launcher, so every shell command asks", file, hosthook.ShellPrefixVariable)
		case prefix.Exists():
			return newProblem("Remove that setting.", "%s overrides %s, which turns the sandbox off, so every shell command asks", file, hosthook.ShellPrefixVariable)
		}
	}
	return nil
}

// FormatNoSandboxNotice says what is not enforced on a host for which [CanSandbox] is false.
func FormatNoSandboxNotice(h *hosthook.Host) string {
	return fmt.Sprintf("%s's shell commands are checked but not sandboxed, so what a program does by itself is neither confined nor saved", h.Title)
}

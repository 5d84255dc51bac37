package install

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"example.com/gatehouse/internal/adapter/hosthook"
)

// A Status is the outcome of a [Check].
type Status string

// The statuses.
const (
	OK Status = "ok"
	// Note is informational: the guard still works.
	Note    Status = "note"
	Problem Status = "problem"
)

// A Check is one diagnostic result. Text may quote files, and is not escaped for a terminal.
type Check struct {
	Status Status
	Text   string
	// Fix describes the remedy.
	Fix string
}

func newProblem(fix, format string, args ...any) []Check {
	return []Check{{Problem, fmt.Sprintf(format, args...), fix}}
}

// A registration is the set of Gatehouse entries in one settings file.
type registration struct {
	host     *hosthook.Host
	scope    Scope
	file     string
	content  []byte
	handlers []handler
}

// hasInvocation reports whether the arguments of any registered hook satisfy matches.
func (r *registration) hasInvocation(matches func(hosthook.Invocation) bool) bool {
	return slices.ContainsFunc(r.listProbes(), func(p probe) bool {
		in, err := hosthook.ParseArgs(p.hookArgs[min(1, len(p.hookArgs)):])
		return err == nil && matches(in)
	})
}

func (r *registration) isUnattended() bool {
	return r.hasInvocation(func(in hosthook.Invocation) bool { return in.Unattended })
}

// formatReinstallHint returns the Fix text for most registration problems.
func (r *registration) formatReinstallHint() string {
	hint := "Run: gatehouse install "
	if r.scope == Project {
		hint += "--project "
	}
	if r.isUnattended() {
		hint += "--unattended "
	}
	return hint + r.host.Name
}

// DiagnoseHost checks the user and project registrations of h. It returns no checks if there is
// no registration and no error.
func (s *Setup) DiagnoseHost(ctx context.Context, h *hosthook.Host) []Check {
	var checks []Check
	registrationCount := 0
	for _, scope := range []Scope{User, Project} {
		r := &registration{host: h, scope: scope, file: s.ResolveSettingsPath(h, scope)}
		if scope == Project && r.file == s.ResolveSettingsPath(h, User) {
			continue
		}
		isRegistered, err := r.loadHandlers()
		if err != nil {
			checks = append(checks, newProblem("Correct the file. "+r.formatReinstallHint(), "%v", err)...)
		}
		if isRegistered {
			registrationCount++
			checks = append(checks, s.diagnoseRegistration(ctx, r)...)
		}
	}
	if registrationCount == 0 {
		return checks
	}
	if disabledChecks := s.checkDisableSettings(lookupTarget(h)); disabledChecks != nil {
		checks = append(slices.DeleteFunc(checks, func(c Check) bool { return c.Status == OK }), disabledChecks...)
	}
	if registrationCount > 1 {
		// A single-use approval cannot satisfy two hooks.
		status := Problem
		if h.CanPrompt() {
			status = Note
		}
		checks = append(checks, Check{status, "registered both for you and in this project, so a call may be checked twice",
			"Run: gatehouse uninstall --project " + h.Name})
	}
	return checks
}

func (r *registration) loadHandlers() (isRegistered bool, err error) {
	t := lookupTarget(r.host)
	if r.content, err = readSettings(r.file); err != nil {
		return false, err
	}
	if t.isScript {
		return parsePluginArgv(string(r.content)) != nil, nil
	}
	doc, err := parseDocument(r.content, t.dialect)
	if err != nil {
		return false, fmt.Errorf("%s: %w", r.file, err)
	}
	r.handlers = t.findHandlers(doc)
	return len(r.handlers) > 0, nil
}

func (s *Setup) diagnoseRegistration(ctx context.Context, r *registration) []Check {
	t := lookupTarget(r.host)
	expected := *s
	expected.Unattended = r.isUnattended()
	if !r.isSandboxed() {
		expected.Launcher = ""
	}
	changes, err := expected.PlanInstall(r.host, r.scope)
	changesSettings := func(c Change) bool { return !isLauncherLink(c.Path) || c.isLink && c.linkTarget != "" }
	if r.scope == Project && (err != nil || slices.ContainsFunc(changes, changesSettings)) {
		// A project's file is untrusted, so its commands are not executed.
		return newProblem(r.formatReinstallHint(), "%s is not what install would write here, and was not tried", r.file)
	}
	checks := r.validateSettings()
	for _, probe := range r.listProbes() {
		if err := s.runProbe(ctx, r.host, probe); err != nil {
			checks = append(checks, newProblem(r.formatReinstallHint(), "the %s hook in %s does not work: %v", probe.phase, r.file, err)...)
			break
		}
	}
	if t.checkTrust != nil {
		checks = append(checks, t.checkTrust(s, r)...)
	}
	if !slices.ContainsFunc(checks, func(c Check) bool { return c.Status == Problem }) {
		checks = slices.Insert(checks, 0, Check{Status: OK, Text: "the hook in " + r.file + " denied the canary"})
	}
	return append(checks, s.diagnoseSandbox(ctx, r)...)
}

// validateSettings reports settings that let calls bypass a working hook.
func (r *registration) validateSettings() []Check {
	t := lookupTarget(r.host)
	reportProblem := func(text string) []Check { return newProblem(r.formatReinstallHint(), "%s %s", r.file, text) }
	script := string(r.content)
	switch {
	case t.isScript && script != renderPlugin(parsePluginArgv(script)):
		return reportProblem("was edited or is out of date, and opencode silently skips a plugin that does not load")
	case !t.dialect.allowsBOM && strings.HasPrefix(script, bom):
		return reportProblem("starts with a byte-order mark, which " + r.host.Title + " may not read")
	case t.needsManifest && !pathExists(buildManifestPath(r.file)):
		return reportProblem("has no plugin.json beside its directory")
	}
	for _, e := range t.events {
		i := slices.IndexFunc(r.handlers, func(h handler) bool { return h.event == e.name && h.matchesAllTools(t) })
		if i < 0 {
			return reportProblem("has no " + e.name + " hook for every tool")
		}
		if h := r.handlers[i]; !strings.HasPrefix(h.command, hosthook.NonEmptyTest) || !strings.HasSuffix(h.command, hosthook.FailClosedSuffix) || !h.equalsJSON(t.buildHandlerJSON(h.command)) {
			return reportProblem("has a " + e.name + " hook with other settings than install's, so a failure may not block")
		}
	}
	return nil
}

// A probe is a registered command to test.
type probe struct {
	phase hosthook.Phase
	// hostArgv is the command that the host executes, and hookArgs the hook's argv within it.
	hostArgv, hookArgs []string
}

func (r *registration) listProbes() []probe {
	t := lookupTarget(r.host)
	var probes []probe
	if t.isScript {
		argv := parsePluginArgv(string(r.content))
		return []probe{{hosthook.Pre, argv[hosthook.Pre], argv[hosthook.Pre]}, {hosthook.Post, argv[hosthook.Post], argv[hosthook.Post]}}
	}
	for _, e := range t.events {
		for _, h := range r.handlers {
			p := probe{e.phase, []string{"/bin/sh", "-c", h.command}, parseHookArgv(h.command)}
			if h.event == e.name && !slices.ContainsFunc(probes, func(q probe) bool { return q.phase == p.phase && slices.Equal(q.hostArgv, p.hostArgv) }) {
				probes = append(probes, p)
			}
		}
	}
	return probes
}

// runProbe validates the path arguments of p and sends it a canary payload.
func (s *Setup) runProbe(ctx context.Context, h *hosthook.Host, p probe) error {
	if len(p.hookArgs) == 0 {
		return errors.New("it has no command")
	}
	in, err := hosthook.ParseArgs(p.hookArgs[1:])
	if err != nil {
		return err
	}
	program, err := exec.LookPath(p.hookArgs[0])
	if err == nil {
		program, err = filepath.EvalSymlinks(program)
	}
	if err != nil {
		return fmt.Errorf("%s is missing or cannot be run", p.hookArgs[0])
	}
	if in.Gatehouse == "" {
		in.Gatehouse = hosthook.BuildSiblingPath(program, "gatehouse")
	}
	switch {
	case in.Home != "" && !hosthook.IsSameFile(in.Home, s.Home):
		return fmt.Errorf("it uses the policy and log of %s", in.Home)
	case in.Git != "" && !pathExists(in.Git):
		return fmt.Errorf("%s is missing", in.Git)
	case !pathExists(in.Gatehouse):
		return fmt.Errorf("%s is missing, so nothing can be approved", in.Gatehouse)
	}
	return h.VerifyHook(p.phase, s.Project, func(payload []byte) ([]byte, error) {
		ctx, cancel := context.WithTimeout(ctx, hosthook.Timeout)
		defer cancel()
		var stderr bytes.Buffer
		cmd := exec.CommandContext(ctx, p.hostArgv[0], p.hostArgv[1:]...)
		cmd.Stdin, cmd.Stderr, cmd.WaitDelay = bytes.NewReader(payload), &stderr, time.Second
		out, err := cmd.Output()
		if err != nil {
			firstLine, _, _ := strings.Cut(stderr.String(), "\n")
			return nil, fmt.Errorf("%w: %s", err, firstLine)
		}
		return out, nil
	})
}

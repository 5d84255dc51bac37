// Package install registers the hook with coding agents, removes it, and
// checks that a registration works.
package install

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"

	"example.com/gatehouse/internal/adapter/hosthook"
)

// A Scope selects the user's or the project's settings.
type Scope string

// The scopes.
const (
	User    Scope = "user"
	Project Scope = "project"
)

// A Setup holds the absolute paths that are needed to register hooks.
type Setup struct {
	Home string
	// Project is the directory whose settings the [Project] scope changes.
	Project string
	// Hook is the path of gatehouse-hook, or empty if it was not found.
	Hook string
	// Git and Gatehouse are passed as hook arguments, unless empty.
	Git, Gatehouse string
	// Unattended registers a hook that denies and queues each ask.
	Unattended bool
	// Launcher, if set, is the path of gatehouse-launch, through which hosts that can will run shell commands.
	Launcher string
	// Getenv reads the variables that override a host's configuration directory.
	Getenv func(string) string
}

// DiscoverSetup returns the Setup for home and the working directory dir.
func DiscoverSetup(home, dir string) (*Setup, error) {
	if !filepath.IsAbs(home) {
		return nil, errors.New("the home directory is unknown; set HOME")
	}
	selfPath, err := os.Executable()
	if err != nil {
		return nil, fmt.Errorf("find this program: %w", err)
	}
	s := &Setup{Home: home, Project: FindProjectRoot(home, dir), Git: findInPath("git"), Getenv: os.Getenv}
	// Prefer a package manager's symlink in PATH, which remains valid when an upgrade removes
	// its versioned target.
	s.Hook = findInPath(hookProgram)
	if siblingPath := hosthook.BuildSiblingPath(selfPath, hookProgram); pathExists(siblingPath) && !hosthook.IsSameFile(siblingPath, s.Hook) {
		s.Hook = siblingPath
	}
	if hook, err := filepath.EvalSymlinks(s.Hook); err == nil && !pathExists(hosthook.BuildSiblingPath(hook, "gatehouse")) {
		s.Gatehouse = selfPath
	}
	return s, nil
}

// FindProjectRoot returns the git root at or above dir, or else dir. A repository at home is
// ignored.
func FindProjectRoot(home, dir string) string {
	for d := dir; d != home && d != filepath.Dir(d); d = filepath.Dir(d) {
		if pathExists(filepath.Join(d, ".git")) {
			return d
		}
	}
	return dir
}

func findInPath(name string) string {
	if path, err := exec.LookPath(name); err == nil && filepath.IsAbs(path) {
		return path
	}
	return ""
}

func pathExists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// IsHostPresent reports whether the configuration directory or an executable of h exists.
func (s *Setup) IsHostPresent(h *hosthook.Host) bool {
	t := lookupTarget(h)
	return pathExists(s.resolveConfigDir(t)) || slices.ContainsFunc(t.programs, func(name string) bool { return findInPath(name) != "" })
}

func (s *Setup) resolveConfigDir(t target) string {
	return cmp.Or(t.configDirOverride.ResolveDir(s.Getenv), filepath.Join(s.Home, t.configDir))
}

// ResolveSettingsPath returns the path of the file that registers the hook.
func (s *Setup) ResolveSettingsPath(h *hosthook.Host, scope Scope) string {
	t := lookupTarget(h)
	if scope == Project {
		return filepath.Join(s.Project, t.projectFile)
	}
	return filepath.Join(s.resolveConfigDir(t), t.userFile)
}

// ListManualSteps returns what the user must do before h runs a new registration.
func ListManualSteps(h *hosthook.Host, scope Scope) []string {
	t := lookupTarget(h)
	steps := []string{t.manualStep}
	if scope == Project {
		steps = append(steps, t.projectManualStep)
	}
	return slices.DeleteFunc(steps, func(step string) bool { return step == "" })
}

func (s *Setup) buildHookArgv(h *hosthook.Host) map[hosthook.Phase][]string {
	argv := map[hosthook.Phase][]string{}
	for _, phase := range []hosthook.Phase{hosthook.Pre, hosthook.Post} {
		in := hosthook.Invocation{Host: h, Phase: phase, Home: s.Home, Git: s.Git, Gatehouse: s.Gatehouse, Unattended: s.Unattended, Sandbox: s.IsSandboxed(h)}
		if override := lookupTarget(h).configDirOverride; override.HookFiles(override.ResolveDir(s.Getenv)) != nil {
			in.Settings = override.ResolveDir(s.Getenv)
		}
		argv[phase] = append([]string{s.Hook}, in.Args()...)
	}
	return argv
}

func (s *Setup) buildHookCommands(h *hosthook.Host) (map[hosthook.Phase]string, error) {
	commands := map[hosthook.Phase]string{}
	for phase, argv := range s.buildHookArgv(h) {
		var err error
		if commands[phase], err = hosthook.BuildShellCommand(argv); err != nil {
			return nil, err
		}
	}
	return commands, nil
}

// PlanInstall returns the changes that register the hook, or none if the registration is
// current.
func (s *Setup) PlanInstall(h *hosthook.Host, scope Scope) ([]Change, error) {
	t := lookupTarget(h)
	switch {
	case s.Hook == "":
		return nil, errors.New("gatehouse-hook is neither beside gatehouse nor in PATH; install both programs, for example with 'go install ./cmd/...'")
	case runtime.GOOS == "windows" && !t.isScript:
		return nil, errors.New("install writes commands for a POSIX shell; on Windows, register '" + hookProgram + " " + h.Name + " pre' by hand")
	}
	changes, err := s.planChanges(h, scope, func(oldContent []byte) ([]byte, error) {
		if t.isScript {
			if len(oldContent) > 0 && parsePluginArgv(string(oldContent)) == nil {
				return nil, errors.New("this plugin was not written by gatehouse install")
			}
			return []byte(renderPlugin(s.buildHookArgv(h))), nil
		}
		doc, err := parseDocument(oldContent, t.dialect)
		if err != nil {
			return nil, err
		}
		commands, err := s.buildHookCommands(h)
		if err != nil {
			return nil, err
		}
		if err := t.registerHooks(doc, commands); err != nil {
			return nil, err
		}
		if err := s.updateShellPrefix(h, doc, s.IsSandboxed(h)); err != nil {
			return nil, err
		}
		return doc.encodeFile(t.dialect), nil
	})
	if err != nil {
		return nil, err
	}
	return s.addLinkChanges(changes, h, scope, s.IsSandboxed(h))
}

// PlanUninstall returns the changes that remove the hook, or none if it is not registered.
func (s *Setup) PlanUninstall(h *hosthook.Host, scope Scope) ([]Change, error) {
	t := lookupTarget(h)
	changes, err := s.planChanges(h, scope, func(oldContent []byte) ([]byte, error) {
		if t.isScript {
			if parsePluginArgv(string(oldContent)) == nil {
				return oldContent, nil
			}
			return nil, nil
		}
		doc, err := parseDocument(oldContent, t.dialect)
		if err != nil || len(t.findHandlers(doc)) == 0 && !isLauncherLink(findShellPrefix(doc).Str) {
			return oldContent, err
		}
		if err := s.updateShellPrefix(h, doc, false); err != nil {
			return nil, err
		}
		t.unregisterHooks(doc)
		_, linkErr := os.Readlink(s.ResolveSettingsPath(h, scope)) // deleting a link would leave the hook in its target
		if t.isDedicatedFile && linkErr != nil && !slices.ContainsFunc(doc.root().children(), func(n node) bool { return n.key != "version" }) {
			return nil, nil
		}
		return doc.encodeFile(dialect{allowsBOM: true}), nil
	})
	if err != nil {
		return nil, err
	}
	return s.addLinkChanges(changes, h, scope, false)
}

// planChanges converts an edit of the host's settings file into changes. A plugin's manifest is
// created and deleted with that file.
func (s *Setup) planChanges(h *hosthook.Host, scope Scope, edit func(oldContent []byte) ([]byte, error)) ([]Change, error) {
	c := Change{Path: s.ResolveSettingsPath(h, scope)}
	var err error
	if c.oldContent, err = readSettings(c.Path); err != nil {
		return nil, err
	}
	if c.newContent, err = edit(c.oldContent); err != nil {
		return nil, fmt.Errorf("%s: %w; the file was left as it is", c.Path, err)
	}
	changes := []Change{c}
	if lookupTarget(h).needsManifest {
		manifest := Change{Path: buildManifestPath(c.Path)}
		if manifest.oldContent, err = readSettings(manifest.Path); err != nil {
			return nil, err
		}
		if c.newContent != nil {
			manifest.newContent = []byte(cmp.Or(string(manifest.oldContent), gooseManifest))
		}
		changes = append(changes, manifest)
	}
	return slices.DeleteFunc(changes, Change.isNoOp), nil
}

func buildManifestPath(hooksFile string) string {
	return filepath.Join(hooksFile, "..", "..", "plugin.json")
}

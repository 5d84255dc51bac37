package install

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"

	"go.yaml.in/yaml/v3"
)

// checkQwenDisabled reports a handler that hooks.disabled lists by name or by key. A project's
// list applies only to the project's hooks.
func checkQwenDisabled(s *Setup, r *registration) []Check {
	for _, file := range []string{s.ResolveSettingsPath(r.host, User), r.file} {
		for _, entry := range readSetting(file, "hooks", "disabled").Array() {
			for _, h := range r.handlers {
				if entry.Str == hookName || entry.Str == computeQwenKey(h) {
					return newProblem("Remove that entry.", "%s turns the %s hook off with hooks.disabled: %s", file, h.event, entry.Str)
				}
			}
		}
	}
	return nil
}

// computeQwenKey returns the identifier that Qwen Code 0.35 gives a command hook.
func computeQwenKey(h handler) string {
	digest := sha256.Sum256([]byte(`{"type":"command","command":` + encodeJSON(h.command) + `}`))
	return fmt.Sprintf("v1:%s:*:%x", h.event, digest[:8])
}

// checkGoosePlugin reports a plugin that goose would not load: one that config.yaml disables, or
// a user's plugin that a project's plugin of the same name shadows.
func checkGoosePlugin(s *Setup, r *registration) []Check {
	t := lookupTarget(r.host)
	pluginDir, projectPluginDir := filepath.Dir(buildManifestPath(r.file)), filepath.Dir(buildManifestPath(s.ResolveSettingsPath(r.host, Project)))
	if pluginDir != projectPluginDir && pathExists(projectPluginDir) {
		expected := *s
		projectRegistration := &registration{host: r.host, scope: Project, file: s.ResolveSettingsPath(r.host, Project)}
		_, _ = projectRegistration.loadHandlers() // PlanInstall returns the same error
		expected.Unattended = projectRegistration.isUnattended()
		if changes, err := expected.PlanInstall(r.host, Project); err != nil || len(changes) > 0 {
			return newProblem("Delete that directory.", "goose loads %s in place of your plugin", projectPluginDir)
		}
	}
	file := filepath.Join(s.resolveConfigDir(t), "config.yaml")
	if root := s.Getenv(t.configDirOverride.Variable); filepath.IsAbs(root) {
		file = filepath.Join(root, "config", "config.yaml")
	}
	var config struct {
		Plugins map[string]struct{ Enabled *bool }
	}
	data, err := readSettings(file)
	if err == nil {
		err = yaml.Unmarshal(data, &config)
	}
	if err != nil {
		return newProblem("Correct the file.", "%s: %v", file, err)
	}
	if enabled := config.Plugins[pluginDir].Enabled; enabled != nil && !*enabled {
		return newProblem("Set it to true.", "%s turns the plugin off with enabled: false", file)
	}
	return nil
}

package install

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"example.com/gatehouse/internal/adapter/hosthook"
)

// installAndEditSettings registers the host name, applies the old/new replacements to its settings
// file, and returns the loaded registration.
func installAndEditSettings(t *testing.T, s *Setup, name string, scope Scope, replacements ...string) *registration {
	t.Helper()
	h := mustLookupHost(t, name)
	applyPlan(t, s.PlanInstall, h, scope)
	r := &registration{host: h, scope: scope, file: s.ResolveSettingsPath(h, scope)}
	writeFile(t, r.file, strings.NewReplacer(replacements...).Replace(readFile(t, r.file)))
	if isRegistered, err := r.loadHandlers(); !isRegistered {
		t.Fatalf("not registered: %v", err)
	}
	return r
}

func assertProblem(t *testing.T, checks []Check, wantProblem string) {
	t.Helper()
	if wantProblem == "" && len(checks) > 0 || wantProblem != "" && (len(checks) != 1 || !strings.Contains(checks[0].Text, wantProblem) || checks[0].Fix == "") {
		t.Errorf("got %v, want %q", checks, wantProblem)
	}
}

func TestCheckCodexTrust_ConfigStates(t *testing.T) {
	s := newSetup(t)
	s.Hook = "/usr/local/bin/gatehouse-hook"
	r := installAndEditSettings(t, s, "codex", User, s.Home, "/home/dev", hosthook.NonEmptyTest+s.Hook+" && ", "")
	// Codex 0.177.4 stored these hashes when told to trust that file. If they
	// change, every user has to trust the hooks again.
	trustedConfig := fmt.Sprintf(`[hooks.state."%[1]s:post_tool_use:0:0"]
trusted_hash = "sha256:ec2e625d579551e579b28e80c8a0394e43e22d7c0c82d1a585bad734463d2f6a"
[hooks.state."%[1]s:pre_tool_use:0:0"]
trusted_hash = "sha256:5a404fd98f3966b1b784b8f2442e32daa6274b5f3ed9fb6225865257179619f3"
`, r.file)
	for config, wantProblem := range map[string]string{
		trustedConfig: "",
		bom + strings.ReplaceAll(trustedConfig, "\n", " # note\r\n"): "",
		"": "does not trust the PreToolUse hook",
		strings.Replace(trustedConfig, "ec2e", "0000", 1): "does not trust the PostToolUse hook",
		trustedConfig + "enabled = false":                 "is disabled",
		"features.hooks = false\n" + trustedConfig:        "turns hooks off",
		"[features": "config.toml",
	} {
		writeFile(t, filepath.Join(s.Home, ".codex", "config.toml"), config)
		assertProblem(t, checkCodexTrust(s, r), wantProblem)
	}
}

func TestCheckTrust_ProjectDirectory(t *testing.T) {
	for _, c := range []struct{ host, file, content, wantProblem string }{
		{"gemini", ".gemini/trustedFolders.json", `{}`, "does not trust"},
		{"gemini", ".gemini/trustedFolders.json", `{"HOME/other": "TRUST_PARENT"}`, ""},
		{"gemini", ".gemini/trustedFolders.json", `{"HOME/project": "TRUST_FOLDER", "HOME": "DO_NOT_TRUST"}`, ""},
		{"gemini", ".gemini/trustedFolders.json", `{"HOME/proj": "TRUST_FOLDER", "HOME": "DO_NOT_TRUST"}`, "as untrusted"},
		{"copilot", ".copilot/config.json", `{"trustedFolders": []}`, "does not trust"},
		{"copilot", ".copilot/config.json", "// managed\n{\"trustedFolders\": [\"HOME\"]}", ""},
		{"codex", ".codex/config.toml", ``, "project yet"},
		{"codex", ".codex/config.toml", `projects."HOME/project".trust_level = "trusted"`, "does not trust the PreToolUse hook"},
	} {
		s := newSetup(t)
		r := installAndEditSettings(t, s, c.host, Project)
		writeFile(t, filepath.Join(s.Home, c.file), strings.ReplaceAll(c.content, "HOME", s.Home))
		assertProblem(t, lookupTarget(r.host).checkTrust(s, r), c.wantProblem)
	}
}

func TestCheckDisableSettings_EachHost(t *testing.T) {
	for _, c := range []struct{ host, file, content, wantProblem string }{
		{"qwen", "project/.qwen/settings.json", `{"disableAllHooks": true}`, "disableAllHooks"},
		{"qwen", "project/.qwen/settings.json", `{"disableAllHooks": false}`, ""},
		{"qwen", "project/.qwen/settings.json", `{"disableAllHooks": false, "disableAllHooks": true}`, "disableAllHooks"},
		{"gemini", "project/.gemini/settings.json", "{ // quiet\n\"hooksConfig\": {\"enabled\": false}}", "hooksConfig.enabled"},
		{"gemini", ".gemini/settings.json", `{"hooksConfig": {"disabled": ["lint", "gatehouse"]}}`, "hooksConfig.disabled"},
		{"gemini", ".gemini/settings.json", `{"hooksConfig": {"disabled": ["lint"]}}`, ""},
		{"copilot", "project/.github/copilot/settings.json", bom + `{"disableAllHooks": true}`, "disableAllHooks"},
		{"goose", "project/.config/goose/settings.json", `{"disabledPlugins": ["gatehouse"]}`, "disabledPlugins"},
	} {
		s := newSetup(t)
		writeFile(t, filepath.Join(s.Home, c.file), c.content)
		assertProblem(t, s.checkDisableSettings(lookupTarget(mustLookupHost(t, c.host))), c.wantProblem)
	}
}

func TestValidateSettings_EditedRegistration(t *testing.T) {
	for _, c := range []struct{ host, oldText, newText, wantProblem string }{
		{"claude", `"*"`, `"Bash"`, "no PreToolUse hook for every tool"},
		{"goose", `"hooks": [`, `"matcher": "*", "hooks": [`, "no PreToolUse hook for every tool"},
		{"gemini", "AfterTool", "AfterAgent", "no AfterTool hook"},
		{"qwen", hosthook.FailClosedSuffix, "", "may not block"},
		{"claude", `"timeout"`, `"async": true, "timeout"`, "may not block"},
		{"cursor", `"failClosed": true`, `"failClosed": false`, "may not block"},
		{"codex", "{\n  \"hooks\"", bom + `{"hooks"`, "byte-order mark"},
	} {
		assertProblem(t, installAndEditSettings(t, newSetup(t), c.host, User, c.oldText, c.newText).validateSettings(), c.wantProblem)
	}
}

func TestParseHookArgv_RejectsOtherCommands(t *testing.T) {
	for command, want := range map[string]bool{
		"gatehouse-hook claude pre": true, `"/my tools/gatehouse-hook" claude pre` + hosthook.FailClosedSuffix: true,
		"echo gatehouse-hook": false, "gatehouse-hook claude pre; notify": false, "my-gatehouse-hook": false, "": false,
		"gatehouse-hook $(notify)": false, "gatehouse-hook " + strings.Repeat("{1..1000}", 4): false,
	} {
		if got := parseHookArgv(command) != nil; got != want {
			t.Errorf("%q: got %v", command, got)
		}
	}
}

func TestDiagnoseHost_UnattendedProjectRegistration(t *testing.T) {
	for _, name := range []string{"qwen", "goose", "opencode"} {
		s, h := newSetup(t), mustLookupHost(t, name)
		s.Unattended = true
		applyPlan(t, s.PlanInstall, h, Project)
		s.Unattended = false
		// The setup's hook does not exist, so a registration that is tried fails.
		checks := s.DiagnoseHost(t.Context(), h)
		assertProblem(t, checks, "does not work")
		if want := "Run: gatehouse install --project --unattended " + name; checks[0].Fix != want {
			t.Errorf("Fix = %q, want %q", checks[0].Fix, want)
		}
	}
}

package install

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"example.com/gatehouse/internal/adapter/hosthook"
)

func TestCheckQwenDisabled_NameAndKey(t *testing.T) {
	s := newSetup(t)
	r := installAndEditSettings(t, s, "qwen", User)
	for entry, wantProblem := range map[string]string{"other": "", hookName: "hooks.disabled", computeQwenKey(r.handlers[0]): "hooks.disabled"} {
		writeFile(t, r.file, `{"hooks":{"disabled":["`+entry+`"]}}`)
		assertProblem(t, checkQwenDisabled(s, r), wantProblem)
	}
}

func TestCheckGoosePlugin_DisabledOrShadowed(t *testing.T) {
	s := newSetup(t)
	r := installAndEditSettings(t, s, "goose", User)
	assertProblem(t, checkGoosePlugin(s, r), "")
	writeFile(t, s.Home+"/.config/goose/config.yaml", "plugins:\n  "+s.Home+"/.agents/plugins/gatehouse:\n    enabled: false\n")
	assertProblem(t, checkGoosePlugin(s, r), "enabled: false")
	writeFile(t, s.Project+"/.agents/plugins/gatehouse/README", "")
	assertProblem(t, checkGoosePlugin(s, r), "in place of your plugin")
}

func TestBuildShellCommand_EmptyProgramBlocks(t *testing.T) {
	program := filepath.Join(t.TempDir(), hookProgram)
	command, err := hosthook.BuildShellCommand([]string{program, "claude", "pre"})
	if err := errors.Join(err, os.WriteFile(program, nil, 0o700)); err != nil {
		t.Fatal(err)
	}
	shell := exec.CommandContext(t.Context(), "/bin/sh", "-c", command)
	if output, _ := shell.CombinedOutput(); shell.ProcessState.ExitCode() != 2 {
		t.Errorf("got exit status %d and %q, want 2", shell.ProcessState.ExitCode(), output)
	}
}

func TestPlanUninstall_DeletesEmptiedCodexFile(t *testing.T) {
	s := newSetup(t)
	r := installAndEditSettings(t, s, "codex", User)
	if applyPlan(t, s.PlanUninstall, r.host, User); pathExists(r.file) {
		t.Errorf("%s still exists", r.file)
	}
}

package launch

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"example.com/gatehouse/internal/adapter/hosthook"
)

// findOwnHookArgs returns the hook's arguments if script is the registered command of the hook
// that is installed beside the launcher, and otherwise nil. Claude Code starts each hook through
// the launcher, which has the same code, and so need not start a shell and a second program.
func findOwnHookArgs(script string) []string {
	rest, isHook := strings.CutPrefix(script, hosthook.NonEmptyTest)
	if !isHook || !blocksOnKilledHook(os.Getenv("AI_AGENT")) {
		return nil
	}
	var words []string // PROGRAM && PROGRAM ARGUMENT...
	for rest = strings.TrimSuffix(rest, hosthook.FailClosedSuffix); rest != ""; rest = strings.TrimPrefix(rest, " ") {
		var word string
		word, rest = cutShellWord(rest)
		words = append(words, word)
	}
	if len(words) < 4 {
		return nil
	}
	// A command that formats to the same text has nothing for a shell to expand.
	argv := words[2:]
	if command, err := hosthook.BuildShellCommand(argv); err != nil || command != script {
		return nil
	}
	executable, err := os.Executable()
	if err != nil || !hosthook.IsSameFile(argv[0], hosthook.BuildSiblingPath(executable, "gatehouse-hook")) {
		return nil
	}
	return argv[1:]
}

// blocksOnKilledHook reports whether agent names a version of Claude Code that applies a hook's
// "onFailure" setting. An older one runs the call unless a shell converts the signal to exit status 2.
func blocksOnKilledHook(agent string) bool {
	var major, minor, patch int
	_, err := fmt.Sscanf(agent, "claude-code_%d-%d-%d_", &major, &minor, &patch)
	return err == nil && slices.Compare([]int{major, minor, patch}, []int{2, 1, 295}) >= 0
}

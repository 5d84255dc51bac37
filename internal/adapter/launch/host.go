package launch

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
)

// parseHostInvocation interprets the arguments that a host passes to its link to the launcher.
// The link's path gives the host and the home directory, because a host passes no option.
func parseHostInvocation(host, home string, args []string) invocation {
	if host == "claude" && len(args) == 1 {
		return parseClaudeInvocation(home, args[0])
	}
	shell := "bash"
	if preferred := cmp.Or(os.Getenv("GATEHOUSE_SHELL"), os.Getenv("SHELL")); filepath.Base(preferred) == "zsh" {
		shell = preferred
	}
	// opencode starts its interactive terminal without arguments.
	parsed := invocation{home: home, args: append([]string{shell}, args...), isHostProcess: len(args) == 0}
	if len(args) == 2 && args[0] == "-c" {
		parsed.script, parsed.conversation = args[1], os.Getenv("GATEHOUSE_CONVERSATION")
	}
	return parsed
}

// parseClaudeInvocation interprets a script that Claude Code passes to its shell prefix: the
// wrapper of a tool's command, or the command line of a hook or an MCP server.
func parseClaudeInvocation(home, script string) invocation {
	command, cwdFile, isWrapper := parseClaudeWrapper(script)
	// A wrapper whose format has changed must still be confined, so the environment has to agree.
	if !isWrapper && os.Getenv("CLAUDE_PROJECT_DIR") != "" && !strings.HasSuffix(os.Getenv("AI_AGENT"), "_agent") {
		return invocation{args: []string{"/bin/sh", "-c", script}, isHostProcess: true, hookArgs: findOwnHookArgs(script)}
	}
	shell := "bash"
	if firstCommand, _, _ := strings.Cut(script, " && "); strings.Contains(firstCommand, "/snapshot-zsh-") {
		shell = "zsh"
	}
	if preferred := cmp.Or(os.Getenv("CLAUDE_CODE_SHELL"), os.Getenv("SHELL")); filepath.Base(preferred) == shell {
		shell = preferred
	}
	return invocation{
		home: home, conversation: os.Getenv("CLAUDE_CODE_SESSION_ID"), script: cmp.Or(command, script), cwdFile: cwdFile,
		args: []string{shell, "-c", script},
	}
}

// parseClaudeWrapper parses a script of the form
//
//	SETUP && eval WORD [< /dev/null] && pwd -P >| WORD
//
// and returns the values of the two words.
func parseClaudeWrapper(script string) (command, cwdFile string, ok bool) {
	for rest := script; rest != ""; rest = rest[1:] {
		// Skipping whole words ignores an "eval" inside quotes.
		if _, rest = cutShellWord(rest); rest == "" {
			break
		}
		tail, isEval := strings.CutPrefix(rest, " && eval ")
		if !isEval {
			continue
		}
		command, tail = cutShellWord(tail)
		if tail, ok = strings.CutPrefix(strings.TrimPrefix(tail, " < /dev/null"), " && pwd -P >| "); ok {
			if cwdFile, tail = cutShellWord(tail); tail == "" && filepath.IsAbs(cwdFile) && strings.HasSuffix(cwdFile, "-cwd") {
				return command, cwdFile, true
			}
		}
	}
	return "", "", false
}

// cutShellWord removes the quotes from the text before the first unquoted space.
func cutShellWord(text string) (word, rest string) {
	var unquoted strings.Builder
	var quote byte
	for index := 0; index < len(text); index++ {
		switch char := text[index]; {
		case quote == 0 && char == ' ':
			return unquoted.String(), text[index:]
		case quote == 0 && (char == '\'' || char == '"'):
			quote = char
		case quote != 0 && char == quote:
			quote = 0
		case char == '\\' && index+1 < len(text) && (quote == 0 || quote == '"' && strings.IndexByte("\\\"$`", text[index+1]) >= 0):
			index++
			unquoted.WriteByte(text[index])
		default:
			unquoted.WriteByte(char)
		}
	}
	return unquoted.String(), ""
}

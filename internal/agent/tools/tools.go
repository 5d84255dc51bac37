// Package tools implements the chat agent's tools. Their names and arguments are those that the
// guard analyzes. Each tool also confines non-owners itself, because the file system and DNS
// can change after a decision.
package tools

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"example.com/gatehouse"
	"example.com/gatehouse/gate"
)

// maxOutputBytes bounds a result, so that one call cannot fill the model's context.
const maxOutputBytes = 32 << 10

// Options configure the tools.
type Options struct {
	Guard *gatehouse.Guard
	// Workspace is an absolute path with symbolic links resolved.
	Workspace string
	// Home is the expansion of ~, and must equal the guard's home directory.
	Home string
	// Environment is the whole environment of a shell command.
	Environment []string
	// Sandboxed runs shell commands in the sandbox, and fails them if it is unavailable.
	Sandboxed bool
	// WeatherURL, if set, overrides the Open-Meteo base URL.
	WeatherURL string
}

// NewAll returns all the tools.
func NewAll(o Options) []gatehouse.Tool {
	w := workspace{guard: o.Guard, dir: o.Workspace, home: o.Home}
	return []gatehouse.Tool{
		newBashTool(o),
		w.newReadTool(), w.newWriteTool(), w.newEditTool(), w.newListTool(), w.newGlobTool(), w.newGrepTool(),
		newFetchTool(o.Guard, isPublicAddress),
		newCalculatorTool(),
		newWeatherTool(o.WeatherURL),
		w.newRAGTool(),
	}
}

// defineTool is [gatehouse.NewTool] for a tool whose output is text.
func defineTool[Input any](tool gatehouse.Tool, run func(context.Context, gate.Call, Input) (string, error)) gatehouse.Tool {
	return gatehouse.NewTool(tool, func(ctx context.Context, call gate.Call, input Input) (gate.Output, error) {
		text, err := run(ctx, call, input)
		return gate.Output{Text: strings.ToValidUTF8(text, "\uFFFD")}, err
	})
}

// lineBuffer collects lines up to [maxOutputBytes].
type lineBuffer struct {
	strings.Builder
	isFull bool
}

// addLine appends line if it fits, and reports whether it did.
func (b *lineBuffer) addLine(line string) bool {
	if b.isFull = b.isFull || b.Len()+len(line) >= maxOutputBytes; !b.isFull {
		b.WriteString(line + "\n")
	}
	return !b.isFull
}

// formatResult returns the lines, with a notice if any were omitted, or emptyText if there are
// none.
func (b *lineBuffer) formatResult(emptyText string) string {
	switch {
	case b.isFull:
		return b.String() + "[more results were omitted; narrow the request]"
	case b.Len() == 0:
		return emptyText
	}
	return b.String()
}

// maskBeforeCut masks text of which only a part will be returned, because the redaction hook
// cannot recognize part of a secret. It returns text unchanged if that hook is disabled.
func maskBeforeCut(ctx context.Context, guard *gatehouse.Guard, call gate.Call, text string) (string, error) {
	if _, postHooks := guard.Hooks(); !slices.Contains(postHooks, string(gatehouse.RedactSecrets)) {
		return text, nil
	}
	maskLines, err := guard.NewLineMasker(ctx, call)
	if err != nil {
		return "", err
	}
	return maskLines(text), nil
}

// truncateBytes shortens text to limit bytes, and appends the number of bytes omitted.
func truncateBytes(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return fmt.Sprintf("%s [%d more bytes]", strings.ToValidUTF8(text[:limit], ""), len(text)-limit)
}

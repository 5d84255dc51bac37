// Package patch records the effects of a patch in Codex's format or unified diff format.
package patch

import (
	"strconv"
	"strings"

	"example.com/gatehouse/effect"
	"example.com/gatehouse/internal/analysis/machine"
)

// Apply records the effect of the patch text on each file, and reports whether it names any
// file.
func Apply(p *machine.Process, text string) bool {
	a := applier{process: p, isDeleted: map[string]bool{}}
	previousLine := ""
	for line := range strings.Lines(text) {
		if !p.ConsumeBudget(0) { // the analysis is already marked incomplete
			return true
		}
		line = strings.TrimRight(line, "\r\n")
		header, name, _ := strings.Cut(strings.TrimSpace(line), ": ")
		switch {
		case header == "*** Add File":
			a.beginFile(name, "")
			a.isAdded = !a.isDeleted[a.name]
		case header == "*** Update File":
			a.beginFile(name, effect.Edit)
		case header == "*** Delete File":
			a.deleteFile(name)
		case header == "*** Move to":
			p.MovePath(a.name, strings.TrimSpace(name), "")
			a.beginFile(name, effect.Edit)
		case strings.HasPrefix(line, "rename from "):
			a.deleteFile(line[len("rename from "):])
		case strings.HasPrefix(line, "rename to "):
			a.beginFile(line[len("rename to "):], "")
		case strings.HasPrefix(line, "+++ ") && strings.HasPrefix(previousLine, "--- "):
			if name := parseDiffPath(line); name == "/dev/null" {
				a.deleteFile(parseDiffPath(previousLine))
			} else {
				a.beginFile(name, effect.Edit)
			}
		case strings.HasPrefix(line, "+"):
			a.addedLines.WriteString(line[1:] + "\n")
		case strings.HasPrefix(line, "-") && !strings.HasPrefix(line, "--- "):
			a.removedLines.WriteString(line[1:] + "\n")
		}
		previousLine = line
	}
	a.flushFile()
	return a.hasFile
}

type applier struct {
	process                  *machine.Process
	name                     string
	detail                   effect.Detail
	addedLines, removedLines strings.Builder
	hasFile                  bool
	// isAdded is set if the patch expects name not to exist.
	isAdded   bool
	isDeleted map[string]bool
}

func (a *applier) beginFile(name string, detail effect.Detail) {
	a.flushFile()
	a.name, a.detail, a.hasFile, a.isAdded = strings.TrimSpace(name), detail, true, false
}

func (a *applier) deleteFile(name string) {
	a.beginFile("", "")
	a.isDeleted[strings.TrimSpace(name)] = true
	a.process.DeletePath(strings.TrimSpace(name), machine.DeleteOptions{})
}

func (a *applier) flushFile() {
	switch {
	case a.name == "":
	case a.detail == effect.Edit:
		a.process.EditFile(a.name, a.removedLines.String(), a.addedLines.String())
	case a.isAdded:
		a.process.AddFile(a.name, a.addedLines.String())
	default:
		a.process.WriteFile(a.name, a.addedLines.String(), a.detail)
	}
	a.addedLines.Reset()
	a.removedLines.Reset()
}

// parseDiffPath returns the path in a --- or +++ line.
func parseDiffPath(line string) string {
	name, _, _ := strings.Cut(line[len("+++ "):], "\t")
	if unquoted, err := strconv.Unquote(name); err == nil {
		name = machine.EscapeSymbols(unquoted)
	}
	if strings.HasPrefix(name, "a/") || strings.HasPrefix(name, "b/") {
		return name[2:]
	}
	return name
}

package terminal

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"os"
	"strings"

	"github.com/peterh/liner"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"example.com/gatehouse"
	"example.com/gatehouse/internal/agent"
)

// maxPipedLineBytes is the guard's limit on a call's input.
const maxPipedLineBytes = 16 << 20

// A pipeReader reads non-interactive input, and echoes each line so that the output is a full
// transcript.
type pipeReader struct {
	reader *bufio.Reader
	// lineLimit holds the remaining byte limit of the current line.
	lineLimit *io.LimitedReader
	screen    *screen
}

func newPipeReader(input io.Reader, s *screen) pipeReader {
	lineLimit := &io.LimitedReader{R: transform.NewReader(input, unicode.BOMOverride(transform.Nop))}
	return pipeReader{bufio.NewReader(lineLimit), lineLimit, s}
}

func (p pipeReader) readLine(prompt string) (string, error) {
	for {
		p.lineLimit.N = maxPipedLineBytes
		line, err := p.reader.ReadString('\n')
		switch line = strings.TrimSpace(line); {
		case err != nil && p.lineLimit.N == 0:
			return "", p.screen.LocalizeError("a line is longer than the limit of %d MiB", maxPipedLineBytes>>20)
		case line != "" && (err == nil || errors.Is(err, io.EOF)):
			p.screen.printLines(styleBold, prompt, agent.Truncate(gatehouse.Redact(line), previewWidth))
			return line, nil
		case err != nil:
			return "", err
		}
	}
}

func (pipeReader) Close() error { return nil }

const (
	// historyFile contains one entry per line. Its name includes the format version.
	historyFile = "history.v1"
	// maxHistoryEntryBytes is the longest line that liner can load from the history file.
	maxHistoryEntryBytes = 4000
)

// A lineEditor reads interactive input with line editing and persistent history.
type lineEditor struct {
	*liner.State
	screen *screen
	// historyPath is empty if the history cannot be saved.
	historyPath string
}

func newLineEditor(a *agent.Agent, s *screen) *lineEditor {
	e := &lineEditor{State: liner.NewLiner(), screen: s}
	e.SetCtrlCAborts(true)
	e.SetMultiLineMode(true)
	e.SetCompleter(completeCommand)
	var err error
	if e.historyPath, err = a.PrepareStateFile(historyFile); err == nil {
		var savedHistory []byte
		if savedHistory, err = os.ReadFile(e.historyPath); err == nil {
			_, err = e.ReadHistory(bytes.NewReader(savedHistory))
		}
	}
	if !errors.Is(err, os.ErrNotExist) {
		e.disableHistoryOnError(err)
	}
	return e
}

func (e *lineEditor) disableHistoryOnError(cause error) {
	if cause != nil {
		e.historyPath = ""
		e.screen.printLines(styleYellow, "", e.screen.Localize("The history will not be saved: %v", cause))
	}
}

func completeCommand(prefix string) []string {
	var commands []string
	for line := range strings.Lines(helpText) {
		if command, _, _ := strings.Cut(line, " "); strings.HasPrefix(prefix, "/") && strings.HasPrefix(command, prefix) {
			commands = append(commands, command)
		}
	}
	return commands
}

func (e *lineEditor) readLine(prompt string) (string, error) {
	for {
		line, err := e.Prompt(gatehouse.PrintableLine(prompt))
		switch line = strings.TrimSpace(line); {
		case errors.Is(err, liner.ErrPromptAborted):
		case err != nil:
			e.screen.printLines(stylePlain, "", "")
			return "", err
		case line != "":
			e.saveHistoryEntry(line)
			return line, nil
		}
	}
}

func (e *lineEditor) saveHistoryEntry(line string) {
	e.AppendHistory(line)
	if e.historyPath == "" {
		return
	}
	var history, filteredHistory bytes.Buffer
	_, _ = e.WriteHistory(&history) // writing to a bytes.Buffer cannot fail
	for entry := range strings.Lines(history.String()) {
		// Omit entries that contain secrets: a redacted entry would be a different command.
		if len(entry) <= maxHistoryEntryBytes && gatehouse.Redact(entry) == entry {
			filteredHistory.WriteString(entry)
		}
	}
	// The rename keeps the old history if the write fails.
	temporaryPath := e.historyPath + ".new"
	err := os.WriteFile(temporaryPath, filteredHistory.Bytes(), 0o600)
	if err == nil {
		err = os.Rename(temporaryPath, e.historyPath)
	}
	e.disableHistoryOnError(err)
}

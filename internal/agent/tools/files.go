package tools

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"example.com/gatehouse"
	"example.com/gatehouse/gate"
)

// maxLineBytes ensures that one truncated line always fits in a result.
const maxLineBytes = maxOutputBytes - 100

type readInput struct {
	Path   string `json:"path" jsonschema:"The file, relative to the workspace or absolute."`
	Offset int    `json:"offset,omitempty" jsonschema:"The first line to return, counted from 1."`
	Limit  int    `json:"limit,omitempty" jsonschema:"How many lines to return at most."`
}

func (w workspace) newReadTool() gatehouse.Tool {
	return defineTool(gatehouse.Tool{Name: "read_file", Description: "Read a text file."},
		func(ctx context.Context, call gate.Call, input readInput) (string, error) {
			if input.Offset < 0 || input.Limit < 0 {
				return "", errors.New("the offset and the limit cannot be negative")
			}
			file, err := w.resolvePath(call, input.Path)
			if err != nil {
				return "", err
			}
			defer file.root.Close()
			text, err := file.readText()
			if err != nil {
				return "", err
			}
			if input.Offset > 1 || hasLongLine(text) {
				if text, err = maskBeforeCut(ctx, w.guard, call, text); err != nil {
					return "", err
				}
			}
			var lines lineBuffer
			firstLine, lineNumber := max(input.Offset, 1), 0
			for line := range strings.Lines(text) {
				if lineNumber++; lineNumber < firstLine {
					continue
				}
				if input.Limit > 0 && lineNumber-firstLine == input.Limit || !lines.addLine(truncateBytes(strings.TrimRight(line, "\r\n"), maxLineBytes)) {
					return fmt.Sprintf("%s[the file continues at offset %d]", lines.String(), lineNumber), nil
				}
			}
			return lines.formatResult(fmt.Sprintf("[the file has %d lines]", lineNumber)), nil
		})
}

func hasLongLine(text string) bool {
	for line := range strings.Lines(text) {
		if len(line) > maxLineBytes {
			return true
		}
	}
	return false
}

type writeInput struct {
	Path    string `json:"path" jsonschema:"The file. Missing directories are created."`
	Content string `json:"content" jsonschema:"The whole new content."`
}

func (w workspace) newWriteTool() gatehouse.Tool {
	return defineTool(gatehouse.Tool{Name: "write_file", Description: "Create a file, or replace its content."},
		func(_ context.Context, call gate.Call, input writeInput) (string, error) {
			file, err := w.resolvePath(call, input.Path)
			if err != nil {
				return "", err
			}
			defer file.root.Close()
			if err := file.writeAtomically(input.Content); err != nil {
				return "", file.wrapError(err)
			}
			return fmt.Sprintf("wrote %d bytes to %s", len(input.Content), w.formatPath(file)), nil
		})
}

type editInput struct {
	Path       string `json:"path" jsonschema:"The file."`
	OldString  string `json:"old_string" jsonschema:"The exact text to replace. It must occur once, unless replace_all is set."`
	NewString  string `json:"new_string" jsonschema:"The replacement text."`
	ReplaceAll bool   `json:"replace_all,omitempty" jsonschema:"Replace every occurrence."`
}

func (w workspace) newEditTool() gatehouse.Tool {
	return defineTool(gatehouse.Tool{Name: "edit_file", Description: "Replace a piece of text in a file."},
		func(_ context.Context, call gate.Call, input editInput) (string, error) {
			file, err := w.resolvePath(call, input.Path)
			if err != nil {
				return "", err
			}
			defer file.root.Close()
			data, err := file.readBytes()
			if err != nil {
				return "", err
			}
			newText, count, err := input.applyEdit(string(data))
			if err != nil {
				return "", err
			}
			if err := file.writeAtomically(newText); err != nil {
				return "", file.wrapError(err)
			}
			return fmt.Sprintf("edited %s (%d replaced)", w.formatPath(file), count), nil
		})
}

func (input editInput) applyEdit(text string) (newText string, count int, err error) {
	// read_file shows every line as ending in \n.
	if strings.Count(text, "\r\n")*2 > strings.Count(text, "\n") {
		crlf := strings.NewReplacer("\r\n", "\r\n", "\n", "\r\n")
		input.OldString, input.NewString = crlf.Replace(input.OldString), crlf.Replace(input.NewString)
	}
	switch count = strings.Count(text, input.OldString); {
	case strings.Contains(text, "\x00"):
		return "", 0, errors.New("only UTF-8 text can be edited")
	case input.OldString == "":
		return "", 0, errors.New("old_string is empty")
	case count == 0:
		return "", 0, errors.New("old_string is not in the file")
	case count > 1 && !input.ReplaceAll:
		return "", 0, fmt.Errorf("old_string occurs %d times; include more of the text around it, or set replace_all", count)
	case len(text)+count*(len(input.NewString)-len(input.OldString)) > maxFileBytes:
		return "", 0, fmt.Errorf("the file would be larger than the limit of %d MiB", maxFileBytes>>20)
	}
	return strings.ReplaceAll(text, input.OldString, input.NewString), count, nil
}

// writeAtomically writes a temporary file in the same directory and renames it, so that a full
// disk loses no data.
func (p resolvedPath) writeAtomically(content string) error {
	oldInfo, err := p.root.Lstat(p.name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = p.root.MkdirAll(filepath.Dir(p.name), 0o777)
	case err == nil && !oldInfo.Mode().IsRegular():
		err = fmt.Errorf("%s is not a regular file", p.absPath())
	case err == nil && oldInfo.Mode()&0o200 == 0:
		err = fmt.Errorf("%s is read-only", p.absPath())
	}
	if err != nil {
		return err
	}
	tempName := filepath.Join(filepath.Dir(p.name), ".write-"+rand.Text())
	file, err := p.root.OpenFile(tempName, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	defer func() { _ = p.root.Remove(tempName) }() // fails harmlessly after the rename
	if oldInfo != nil {
		err = file.Chmod(oldInfo.Mode().Perm())
	}
	if err == nil {
		_, err = file.WriteString(content)
	}
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return p.root.Rename(tempName, p.name)
}

type listInput struct {
	Path string `json:"path,omitempty" jsonschema:"The directory. The default is the workspace."`
}

func (w workspace) newListTool() gatehouse.Tool {
	return defineTool(gatehouse.Tool{Name: "list_directory", Description: "List a directory. A name ends in / for a directory and in @ for a link."},
		func(_ context.Context, call gate.Call, input listInput) (string, error) {
			dir, err := w.resolvePath(call, input.Path)
			if err != nil {
				return "", err
			}
			defer dir.root.Close()
			if info, err := dir.root.Stat(dir.name); err == nil && !info.IsDir() {
				return "", fmt.Errorf("%s is not a directory", dir.absPath())
			}
			entries, err := fs.ReadDir(dir.root.FS(), filepath.ToSlash(dir.name))
			if err != nil {
				return "", dir.wrapError(err)
			}
			typeSuffixes := map[fs.FileMode]string{fs.ModeDir: "/", fs.ModeSymlink: "@"}
			var names lineBuffer
			for _, entry := range entries {
				names.addLine(entry.Name() + typeSuffixes[entry.Type()])
			}
			return names.formatResult("[the directory is empty]"), nil
		})
}

// Package windows analyzes the PowerShell and cmd commands that destroy data or read secrets.
// Other programs are dispatched to their table entries.
package windows

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"example.com/gatehouse/effect"
	"example.com/gatehouse/internal/analysis/lang"
	"example.com/gatehouse/internal/analysis/machine"
)

// getenv returns the value of an environment variable, with defaults for the standard Windows
// directories.
func getenv(p *machine.Process, name string) string {
	switch name = strings.ToUpper(name); name {
	case "SYSTEMROOT", "WINDIR":
		return "C:/Windows"
	case "SYSTEMDRIVE", "HOMEDRIVE":
		return "C:"
	case "PROGRAMFILES":
		return "C:/Program Files"
	case "PROGRAMDATA":
		return "C:/ProgramData"
	case "APPDATA":
		return p.Home() + "/AppData/Roaming"
	case "LOCALAPPDATA":
		return p.Home() + "/AppData/Local"
	case "HOMEPATH":
		return p.Home()
	case "TEMP", "TMP":
		return "/tmp"
	case "CD":
		return p.Dir
	}
	return p.Getenv(name)
}

// normalizePath converts a Windows path to forward slashes, and its wildcards to glob symbols.
func normalizePath(p *machine.Process, word string) string {
	if strings.HasPrefix(word, `\\`) {
		return word
	}
	word = strings.ReplaceAll(strings.ReplaceAll(word, `\`, "/"), "*.*", "*")
	if word == "~" || strings.HasPrefix(word, "~/") {
		word = p.Home() + word[1:]
	}
	return strings.NewReplacer("*", machine.Star, "?", machine.AnyChar).Replace(word)
}

// NewBatchLanguage returns the [machine.Language] of a batch file with the arguments args.
func NewBatchLanguage(args []string) machine.Language {
	return func(p *machine.Process, code string) { RunCmd(p, expandBatchParameters(p, code, args)) }
}

// expandBatchParameters replaces %1 to %9, %* and %~dp0 in code, and %% with %.
func expandBatchParameters(p *machine.Process, code string, args []string) string {
	if !p.ConsumeBudget(strings.Count(code, "%") * len(strings.Join(args, " ")) / 256) {
		return ""
	}
	pairs := []string{"%%", "%", "%~dp0", path.Dir(p.CurrentFile()) + "/", "%*", strings.Join(args, " ")}
	for i, arg := range slices.Concat(args, make([]string, 9))[:9] {
		pairs = append(pairs, "%"+strconv.Itoa(i+1), arg, "%~"+strconv.Itoa(i+1), arg)
	}
	return strings.NewReplacer(pairs...).Replace(code)
}

// RunCmd is the [machine.Language] of cmd.exe.
func RunCmd(p *machine.Process, code string) {
	s := &cmdInterpreter{Process: p, variables: map[string]string{}}
	for line := range strings.Lines(code) {
		for pipeInput := ""; line != "" && p.ConsumeBudget(1); {
			words, separator, rest := s.scanCommand(line)
			outer := s.Process
			s.Process = s.WithStdin(pipeInput)
			var out strings.Builder
			s.Stdout = &out
			s.runWithRedirect(words, &out)
			s.Stdout, s.Stdin = outer.Stdout, outer.Stdin
			if line, pipeInput = rest, out.String(); separator != "|" {
				s.Print(pipeInput)
				pipeInput = ""
			}
		}
	}
}

type cmdInterpreter struct {
	*machine.Process
	variables map[string]string
}

// scanCommand returns the words of the first command in line, with variables expanded.
func (s *cmdInterpreter) scanCommand(line string) (words []string, separator, rest string) {
	var word strings.Builder
	flushWord := func() {
		if word.Len() > 0 {
			words = append(words, word.String())
			word.Reset()
		}
	}
	inQuotes := false
	for i := 0; i < len(line); i++ {
		switch c, name := line[i], ""; {
		case c == '"':
			inQuotes = !inQuotes
		case c == '%':
			if name = lang.ScanWord(line[i+1:]); name == "" || !strings.HasPrefix(line[i+1+len(name):], "%") {
				word.WriteByte(c)
				continue
			}
			value, isSet := s.variables[strings.ToUpper(name)]
			if i += len(name) + 1; !isSet {
				value = getenv(s.Process, name)
			}
			if s.ConsumeTextBudget(value) {
				word.WriteString(value)
			}
		case inQuotes:
			word.WriteByte(c)
		case c == '^' && i+1 < len(line):
			i++
			word.WriteByte(line[i])
		case c == '>' && strings.HasPrefix(line[i+1:], "&"):
			word.Reset()
			i += 2
		case c == '&', c == '|':
			flushWord()
			rest = strings.TrimLeft(line[i:], "&|")
			return words, line[i : len(line)-len(rest)], rest
		case c == '>':
			if word.String() == "2" {
				word.Reset()
			}
			flushWord()
			words = append(words, ">")
		case c <= ' ', c == '(', c == ')':
			flushWord()
		default:
			word.WriteByte(c)
		}
	}
	flushWord()
	return words, "", ""
}

func (s *cmdInterpreter) runWithRedirect(words []string, out *strings.Builder) {
	redirectIndex := slices.Index(words, ">")
	if redirectIndex < 0 || redirectIndex == len(words)-1 {
		s.runCommand(words)
		return
	}
	s.runCommand(words[:redirectIndex])
	file, detail := words[redirectIndex+1], effect.Detail("")
	if file == ">" {
		file, detail = words[min(redirectIndex+2, len(words)-1)], effect.Append
	}
	if !strings.EqualFold(file, "nul") {
		s.WriteFile(normalizePath(s.Process, file), out.String(), detail)
		out.Reset()
	}
}

// stripControlFlow returns the body of an if or for command, or else words unchanged.
func (s *cmdInterpreter) stripControlFlow(words []string) []string {
	indexOf := func(word string) int {
		return slices.IndexFunc(words, func(w string) bool { return strings.EqualFold(w, word) })
	}
	for len(words) > 1 && s.ConsumeBudget(1+len(words)/8) {
		switch keyword := strings.ToLower(strings.TrimPrefix(words[0], "@")); {
		case lang.ContainsWord(keyword, "call else start"):
			words = words[1:]
		case keyword == "if":
			for words = words[1:]; len(words) > 1 && lang.ContainsWord(strings.ToLower(words[0]), "not /i exist defined errorlevel"); {
				words = words[1:]
			}
			words = words[1:]
		case keyword == "for" && indexOf("in") > 1 && indexOf("do") > indexOf("in")+1:
			variable, item := words[indexOf("in")-1], words[indexOf("in")+1]
			if indexOf("/f") > 0 {
				item = machine.TagListItem(machine.Unknown)
			} else if indexOf("/r") > 0 {
				item = "**/" + item
			}
			words = words[indexOf("do")+1:]
			for i := range words {
				if s.ConsumeBudget(len(words[i]) * len(item) / 256) {
					words[i] = strings.ReplaceAll(words[i], variable, item)
				}
			}
		default:
			return words
		}
	}
	return words
}

func (s *cmdInterpreter) runCommand(words []string) {
	if words = s.stripControlFlow(words); len(words) == 0 {
		return
	}
	name, attachedSwitches, _ := strings.Cut(strings.ToLower(strings.TrimPrefix(words[0], "@")), "/")
	switches, paths := "/"+attachedSwitches, []string{}
	for _, word := range words[1:] {
		if len(word) > 1 && word[0] == '/' && (len(word) == 2 || word[2] == '/' && len(word) < 7 || word[2] == ':') {
			switches += strings.ToLower(word)
		} else {
			paths = append(paths, normalizePath(s.Process, word))
		}
	}
	recursive := strings.Contains(switches, "/s")
	switch {
	case strings.Contains(switches, "/?"), lang.ContainsWord(name, "rem :: cls pause exit goto dir md mkdir setlocal endlocal"):
	case lang.ContainsWord(name, "del erase rd rmdir"):
		for _, file := range paths {
			if isRmdir := name[0] == 'r'; recursive && !isRmdir && !machine.IsConcrete(file) && !strings.Contains(file, "/") {
				s.DeletePath(machine.Star+machine.Star+"/"+file, machine.DeleteOptions{})
			} else {
				s.DeletePath(file, machine.DeleteOptions{Recursive: recursive, Force: strings.Contains(switches, "/q"), OnlyEmpty: isRmdir && !recursive})
			}
		}
	case name == "type", name == "more":
		for _, file := range paths {
			s.Print(s.ReadFile(file))
		}
	case lang.ContainsWord(name, "move ren rename") && len(paths) == 2:
		s.MovePath(paths[0], s.ResolveDestination(paths[0], paths[1], false), "")
	case name == "copy" && len(paths) == 2:
		s.CopyPath(paths[0], s.ResolveDestination(paths[0], paths[1], false), false, "")
	case lang.ContainsWord(name, "cd chdir pushd") && len(paths) > 0:
		s.Process = s.WithDir(paths[0])
	case name == "echo":
		s.Print(strings.Join(words[1:], " ") + "\n")
	case name == "set":
		if variable, value, ok := strings.Cut(strings.Join(words[1:], " "), "="); ok {
			s.variables[strings.ToUpper(variable)] = value
		} else if variable == "" {
			s.Print(s.ReadEnviron(""))
		} else {
			s.Print(getenv(s.Process, variable))
		}
	default:
		// cmd searches the working directory first, and the extension is optional.
		program := normalizePath(s.Process, strings.TrimPrefix(words[0], "@"))
		for _, file := range []string{program, program + ".bat", program + ".cmd"} {
			if lang.ContainsWord(strings.ToLower(path.Ext(file)), ".bat .cmd") && s.FileExists(file) {
				s.WithScriptArguments(words[1:]...).ExecuteProgramFile(file, NewBatchLanguage(words[1:]))
				return
			}
		}
		s.RunCommand(words...)
	}
}

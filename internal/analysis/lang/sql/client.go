package sql

import (
	"strings"

	"example.com/gatehouse/effect"
	"example.com/gatehouse/internal/analysis/lang"
	"example.com/gatehouse/internal/analysis/machine"
)

// runMetaCommand analyzes a meta-command, which the client executes without sending it to the
// server.
func (s *session) runMetaCommand(line string) {
	line = strings.TrimPrefix(line, ":")
	rest := strings.TrimLeft(line, `\.!@`)
	sigil, name := line[:len(line)-len(rest)], ""
	if !lang.ContainsWord(sigil, `\! \. !! @ @@`) && (sigil != "!" || lang.ContainsWord(lang.ScanWord(rest), "system source load")) {
		sigil, name = "", lang.ScanWord(rest)
	}
	argument := strings.TrimSpace(rest[len(name):])
	name = strings.ToLower(name)
	file := strings.Trim(argument, `'";`)
	switch {
	case strings.Contains(sigil, "!"), lang.ContainsWord(name, "shell system host"):
		lang.RunShell(s.Process, argument)
	case lang.ContainsWord(name, "o out g gx w write output once spool") && file != "":
		if command, isPipe := strings.CutPrefix(file, "|"); isPipe {
			lang.RunShell(s.Process, command)
		} else if file != "stdout" {
			s.WriteFile(extractLastWord(file), "", "")
		}
	case sigil != "", lang.ContainsWord(name, "i ir include include_relative read source load r"):
		if command, isPipe := strings.CutPrefix(file, "|"); isPipe {
			s.ExecuteCode(s.CaptureOutput(func(p *machine.Process) { lang.RunShell(p, command) }), "", s.Run)
		} else {
			s.ExecuteFile(file, s.Run)
		}
	case name == "copy":
		s.run("copy " + quoteFile(argument))
	case lang.ContainsWord(name, "backup save clone"):
		s.WriteFile(extractLastWord(file), "", "")
	case name == "restore":
		s.reportEffect(effect.Destroy, "restore over the database")
	case name == "import":
		s.reportEffect(effect.Change, "")
	case line != "" && line[0] == '\\': // psql executes backquoted text
		for i, part := range strings.Split(argument, "`") {
			if i%2 == 1 {
				lang.RunShell(s.Process, part)
			}
		}
	}
}

func extractLastWord(text string) string {
	return strings.Trim(text[strings.LastIndexByte(text, ' ')+1:], `'"`)
}

// quoteFile quotes the file name of a \copy, where quotes are optional.
func quoteFile(argument string) string {
	words := strings.Fields(argument)
	for i := len(words) - 1; i > 0; i-- {
		if lang.ContainsWord(strings.ToLower(words[i-1]), "to from") {
			if words[i][0] != '\'' && strings.ContainsAny(words[i], "./") {
				words[i] = "'" + words[i] + "'"
			}
			break
		}
	}
	return strings.Join(words, " ")
}

// recordExternalEffects records the file accesses and program executions in the statement t.
func (s *session) recordExternalEffects(t statement) {
	isCopy := t.matchesAt(0, "copy")
	for i, part := range t {
		if part.kind != stringToken {
			continue
		}
		switch isCallArgument := t.matchesAt(i-1, "("); {
		case isCopy && t.matchesAt(i-1, "program"), t.matchesAt(i-1, "xp_cmdshell"), isCallArgument && t.matchesAt(i-2, "sys_exec sys_eval"):
			lang.RunShell(s.Process, part.text)
		case isCopy && t.matchesAt(i-1, "to"), t.matchesAt(i-1, "outfile dumpfile"), isCallArgument && t.matchesAt(i-2, "writefile"):
			s.WriteFile(part.text, "", "")
		case isCopy && t.matchesAt(i-1, "from"), t.matchesAt(i-1, "infile"):
			s.ReadFile(part.text)
			s.reportEffect(effect.Change, "")
		case isCallArgument && t.matchesAt(i-2, "readfile load_file pg_read_file pg_read_binary_file read_text read_blob read_csv read_csv_auto read_json"):
			if !strings.Contains(part.text, "://") {
				s.Print(s.DeriveUnknown(s.ReadFile(part.text)))
			}
		case t.matchesAt(0, "attach") && !IsDisposable(s.Process, part.text):
			s.IsDisposable = false
		}
	}
}

package script

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"example.com/gatehouse/effect"
	"example.com/gatehouse/internal/analysis/lang"
	"example.com/gatehouse/internal/analysis/machine"
)

// An operation is the modeled behavior of a library function. The operation tables use the same
// strings.
type operation string

// The operations that the evaluator references by name.
const (
	opEnviron     operation = "environ"
	opStdin       operation = "stdin"
	opArgv        operation = "argv"
	opInterpreter operation = "interpreter"
	opCapture     operation = "capture"
	opFetch       operation = "fetch"
	opSend        operation = "send"
	opHTTPDelete  operation = "remove"
	opFork        operation = "fork"
	opConnect     operation = "connect"
	opOpenHandle  operation = "open-handle"
)

func (l *Language) lookupOperation(ref string) operation {
	if ref == "" {
		return ""
	}
	l.once.Do(func() {
		l.operations = map[string]operation{}
		for line := range strings.Lines(l.operationTable + methodOperations) {
			op, names, _ := strings.Cut(line, " ")
			for function := range strings.FieldsSeq(names) {
				l.operations[function] = operation(op)
			}
		}
	})
	return l.operations[ref]
}

func (e *evaluator) evalOperation(op operation, args value) value {
	if op == "" {
		return value{}
	}
	if result, ok := e.evalPathOperation(op, args); ok {
		return result
	}
	if result, ok := e.evalCallbackOperation(op, args); ok {
		return result
	}
	if len(args.items) > 0 && !lang.ContainsWord(string(op), "keys print fail enumerate input collect identity format derive split module getattr") {
		e.effectCallCount++
	}
	for _, evalGroupOperation := range []func(operation, value) (value, bool){e.evalFileOperation, e.evalExternalOperation, e.evalServiceOperation} {
		if result, ok := evalGroupOperation(op, args); ok {
			return result
		}
	}
	firstArg := args.itemAt(0)
	switch op {
	case "print":
		if firstArg.kind == fileValue && len(args.items) > 1 {
			e.writePaths(firstArg.text, e.readContent(args.itemAt(1)), effect.Append)
		} else if file, ok := args.findField("file"); ok && file.kind == fileValue {
			e.writePaths(file.text, e.readContent(firstArg), effect.Append)
		} else {
			e.Print(strings.Join(e.flattenWords(args), " ") + "\n")
			if firstArg.kind == listValue || firstArg.kind == fileValue {
				e.Print(e.readContent(firstArg))
			}
		}
	case "collect": // for the environment, this yields the variable names
		if firstArg.kind != environmentValue {
			return firstArg
		}
		return value{ref: envNameListRef}
	case "identity":
		return firstArg
	case "format":
		if words := e.flattenWords(args); len(words) > 0 {
			return newString(e.joinText(lang.ApplyFormat(words[0], words[1:])))
		}
	case "derive":
		return value{text: e.DeriveUnknown(e.readContent(firstArg), args.text), original: new(firstArg)}
	case "keys":
		if firstArg.kind == environmentValue {
			return value{ref: envNameListRef}
		}
	case "entries":
		if firstArg.kind == environmentValue {
			return e.evalEnvironmentMethod(firstArg, "items", args)
		}
		return value{text: e.DeriveUnknown(e.readContent(firstArg))}
	case "dump":
		if file := args.itemAt(1); file.kind == fileValue {
			e.writePaths(file.text, e.readContent(firstArg), effect.Append)
		} else if lang.ContainsWord(file.ref, "sys.stdout sys.stderr sys.stdout.buffer") {
			e.Print(e.readContent(firstArg))
		}
	case "settings":
		return value{kind: configParserValue}
	case "argument-parser":
		return value{kind: argumentParserValue}
	case "netrc":
		if len(args.items) == 0 {
			firstArg = newString(e.Home() + "/.netrc")
		}
		return value{text: e.readPaths(e.toText(firstArg))}
	case "split":
		return newStringList(strings.Fields(strings.NewReplacer(`"`, "", "'", "").Replace(e.toText(firstArg))))
	case "getenv":
		if len(args.items) == 0 {
			return value{kind: environmentValue}
		}
		return e.evalEnvironmentMethod(value{kind: environmentValue}, "get", args)
	case "input":
		return value{ref: externalInputRef, text: machine.Unknown}
	case "fail":
		e.PrintError(e.readContent(args))
	case "enumerate":
		if firstArg.kind == listValue && len(firstArg.items) <= maxItems {
			return listEntries(firstArg, true)
		}
		return firstArg
	case "dotenv":
		file, isNamed := args.findField("dotenv_path path")
		if !isNamed {
			file = firstArg
		}
		if file.kind != stringValue && file.kind != pathValue || !e.hasKnownRoot(file.text) {
			file = newString(".env")
		}
		return value{text: e.readPaths(file.text)}
	case "module":
		if e.Language == Node && strings.HasSuffix(firstArg.text, ".json") && strings.Contains(firstArg.text, "/") {
			return value{text: e.readPaths(firstArg.text)}
		}
		return value{ref: normalizeModuleName(firstArg.text)}
	case "getattr":
		return e.evalIndex(firstArg, args.itemAt(1))
	case "decode":
		if e.Language != Node || lang.ContainsWord(args.itemAt(1).text, "base64 hex") || len(args.items) == 1 && firstArg.kind == stringValue {
			return value{text: e.Decode(e.toText(firstArg))}
		}
		return firstArg
	case "eval":
		if text := e.toText(firstArg); machine.IsKnown(text) || e.IsTainted(text) {
			e.ExecuteCode(text, "", e.Run)
		}
	case "session":
		return value{ref: "requests"}
	}
	return value{}
}

func (e *evaluator) writePaths(name, data string, detail effect.Detail) {
	e.forEachPath(name, func(name string) { e.WriteFile(name, data, detail) })
}

func (e *evaluator) evalFileOperation(op operation, args value) (value, bool) {
	firstArg, secondArg := args.itemAt(0), args.itemAt(1)
	switch op {
	case "delete", "delete-tree", "delete-empty":
		recursive, _ := args.findField("recursive")
		removal := machine.DeleteOptions{Recursive: op == "delete-tree" || recursive.ref == "true"}
		removal.OnlyEmpty = op == "delete-empty" && !removal.Recursive
		switch pathArg, ok := args.findField("path"); {
		case ok && e.Language == Python:
			firstArg = pathArg
		case e.Language == Perl && len(args.items) == 0:
			firstArg = e.variables["$_"]
		case e.Language == Perl && firstArg.kind != listValue:
			firstArg = args
		}
		e.deletePaths(e.toText(e.iterateValue(firstArg)), removal)
	case "open":
		if strings.Contains(firstArg.text, "://") {
			return value{text: e.Fetch(effect.URL, firstArg.text)}, true
		}
		if mode, ok := args.findField("mode"); ok {
			secondArg = mode
		}
		if secondArg.kind == stringValue && strings.Contains(secondArg.text, "w") {
			e.writePaths(e.toText(firstArg), "", "")
		}
		return value{kind: fileValue, text: e.toText(firstArg)}, true
	case "read":
		if strings.Contains(firstArg.text, "://") {
			return value{text: e.Fetch(effect.URL, firstArg.text)}, true
		}
		return value{text: e.readPaths(e.toText(firstArg))}, true
	case "write":
		e.writePaths(e.toText(firstArg), e.readContent(secondArg), "")
	case "append":
		e.writePaths(e.toText(firstArg), e.readContent(secondArg), effect.Append)
	case "cat":
		e.Print(e.readPaths(e.toText(firstArg)))
	case "create":
		e.writePaths(e.toText(firstArg), "", "")
		return value{kind: fileValue, text: e.toText(firstArg)}, true
	case "copy", "copy-tree", "move":
		e.forEachPath(e.toText(firstArg), func(from string) {
			e.forEachPath(e.toText(secondArg), func(to string) {
				if to = e.ResolveDestination(from, to, false); op == "move" {
					e.MovePath(from, to, "")
				} else {
					e.CopyPath(from, to, op == "copy-tree", "")
				}
			})
		})
	case "chmod":
		e.forEachPath(e.toText(firstArg), func(name string) { e.RecordPathEffect(effect.Effect{Kind: effect.Mode}, name) })
	case "chdir":
		e.Process = e.WithDir(e.toText(firstArg))
	default:
		return value{}, false
	}
	return value{}, true
}

// evalPerlOpen evaluates Perl's open, whose mode is a prefix of the file name or a separate
// argument.
func (e *evaluator) evalPerlOpen(handle string, args value) {
	words := e.flattenWords(args)
	spec := strings.Join(words[min(1, len(words)):], "")
	file := strings.Trim(spec, "<>+|&- ")
	switch {
	case strings.Contains(spec, "|"):
		lang.RunShell(e.Process, file)
	case strings.HasPrefix(spec, ">>"), strings.HasPrefix(spec, ">&"):
	case strings.HasPrefix(spec, ">"):
		e.writePaths(file, "", "")
	}
	e.variables[handle] = value{kind: fileValue, text: file}
}

// tempPathPrefix is the path prefix of a new temporary file or directory.
const tempPathPrefix = "/tmp/tmp."

func (e *evaluator) evalPathOperation(op operation, args value) (value, bool) {
	result := value{kind: pathValue}
	switch firstArg := args.itemAt(0); op {
	case "join":
		result.text = "."
		for i, word := range e.flattenWords(args) {
			if result = e.joinPath(result, newString(word)); i == 0 {
				result.text = word
			}
		}
	case "expand":
		result.text = e.toText(firstArg)
		if rest, ok := strings.CutPrefix(strings.Replace(result.text, "$HOME", "~", 1), "~"); ok {
			result.text = e.Home() + rest
		}
	case "dirname":
		result.text = machine.Unknown
		if text := e.toText(firstArg); machine.IsKnown(text) || strings.HasPrefix(text, tempPathPrefix) {
			result.text = path.Dir(text)
		}
	case "home":
		result.text = e.Home()
	case "cwd":
		result.text = e.Dir
	case "temp-root":
		result.text = "/tmp"
	case "temp":
		result.text = tempPathPrefix + e.NewUniqueSymbol()
	case "glob", "rglob", "list", "children":
		pattern := machine.ParseGlob(strings.Join(e.flattenWords(args), map[operation]string{"glob": "/", "rglob": "/**/"}[op]))
		switch op {
		case "list":
			pattern = machine.Star
		case "children":
			pattern = cmp.Or(pattern, ".") + "/" + machine.Star
		}
		result = value{kind: listValue, items: []value{{kind: pathValue, text: pattern}}}
	case "walk":
		result = value{ref: walkRef, text: e.toText(firstArg)}
	default:
		return value{}, false
	}
	return result, true
}

func (e *evaluator) evalExternalOperation(op operation, args value) (value, bool) {
	firstArg := args.itemAt(0)
	switch op {
	case "run", opCapture, "shell", "capture-shell":
		if shell, _ := args.findField("shell"); strings.HasSuffix(string(op), "shell") || strings.EqualFold(shell.ref, "true") {
			e.reportExternalCommand(firstArg)
		}
		output := e.CaptureOutput(func(p *machine.Process) { e.runCommand(p, args) })
		_, capturesOutput := args.findField("capture_output stdout")
		if stdio, _ := args.findField("stdio"); (op == "run" || op == "shell") && !capturesOutput || stdio.text == "inherit" {
			e.Print(output)
		}
		return value{text: e.DeriveUnknown(output)}, true
	case "run-words":
		e.runCommand(e.Process, newArgumentList(newStringList(e.flattenWords(args))))
	case "spawn": // a mode, followed by the arguments of exec
		return e.evalExternalOperation("exec", newArgumentList(args.items[min(1, len(args.items)):]...))
	case "exec": // the program, followed by argv including argv[0]
		words := e.flattenWords(args.itemAt(1))
		if args.itemAt(1).kind != listValue {
			words = e.flattenWords(args)[min(1, len(e.flattenWords(args))):]
		}
		e.runCommand(e.Process, value{items: []value{newStringList(append([]string{e.toText(firstArg)}, words[min(1, len(words)):]...))}})
	case opFetch, opSend, opHTTPDelete:
		return e.evalRequest(op, args), true
	case "download":
		e.writePaths(e.toText(args.itemAt(1)), e.Fetch(effect.URL, e.toText(firstArg)), "")
	case opConnect:
		if firstArg.kind == listValue {
			args = firstArg
		}
		words := e.flattenWords(args)
		e.peer = machine.Unknown
		if hostIndex := slices.IndexFunc(words, machine.IsKnown); hostIndex >= 0 {
			e.peer = words[hostIndex]
		}
		return value{kind: connectionValue, text: e.peer}, true
	case "duplicate-fd":
		e.hasInteractiveShell = e.hasInteractiveShell || firstArg.kind != fileValue && !lang.ContainsWord(args.itemAt(1).ref, "1 2")
	default:
		return value{}, false
	}
	return value{}, true
}

// externalInputRef is the ref of a value that comes unmodified from an environment variable or
// from user input.
const externalInputRef = "<external input>"

// reportExternalCommand records an unknown effect if command is external input, as for eval in
// the shell. Computed text is ignored: it is almost always a benign command that could not be
// resolved.
func (e *evaluator) reportExternalCommand(command value) {
	if command.ref == externalInputRef && e.isDirectlyExecuted() {
		e.RecordEffect(effect.Unknown, effect.Code, "a command that the program is given")
	}
}

// runCommand runs the command in args, which is shell text or an argument list.
func (e *evaluator) runCommand(p *machine.Process, args value) {
	if dir, ok := args.findField("cwd"); ok {
		p = p.WithDir(e.toText(dir))
	}
	firstArg, secondArg := args.itemAt(0), args.itemAt(1)
	words := e.flattenWords(firstArg)
	switch {
	case firstArg.kind == listValue:
	case secondArg.kind == listValue && len(e.flattenWords(secondArg)) > 0:
		words = append(words, e.flattenWords(secondArg)...)
	case secondArg.kind == stringValue && e.isPerlFamily:
		words = e.flattenWords(args)
	}
	fields := strings.Fields(strings.Join(words, " "))
	if len(fields) > 0 && lang.ContainsWord(path.Base(fields[0]), "sh bash zsh dash cmd.exe") && (len(fields) == 1 || fields[1] == "-i") {
		e.hasInteractiveShell = true
		return
	}
	if p = p.WithStdin(""); len(words) == 1 {
		lang.RunShell(p, words[0])
	} else if len(words) > 1 && machine.IsKnown(path.Base(words[0])) {
		for i := range words {
			words[i] = lang.ReplaceUnknowns(words[i])
		}
		p.RunCommand(words...)
	}
}

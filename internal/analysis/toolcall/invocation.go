package toolcall

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"example.com/gatehouse/effect"
	"example.com/gatehouse/gate"
	"example.com/gatehouse/internal/analysis/machine"
	"example.com/gatehouse/internal/analysis/patch"
	"example.com/gatehouse/internal/analysis/programs"
)

// An invocation is the analysis state of one tool call.
type invocation struct {
	*machine.Process
	call  gate.Call
	input gjson.Result
	// members caches the top-level keys and values of input, so that it is scanned once.
	members [][2]gjson.Result
	kind    gate.ToolKind
	// hadArgument is set once a required argument of the tool has been found.
	hadArgument bool
}

// pathKeys are the argument names that hosts and servers use for a file tool's path.
var pathKeys = []string{"file_path", "filePath", "path", "paths", "absolute_path", "notebook_path", "target_file", "file", "filename"}

// commandKeys are the argument names that hosts and servers use for a shell tool's command.
var commandKeys = []string{"command", "cmd", "script", "code", "input", "chars"}

// SimulateCall records the effects of call on p and returns the tool's kind, as refined by its
// arguments. It stores a shell tool's command in p.Source. The mapping may be nil.
func SimulateCall(p *machine.Process, call gate.Call, mapping *Mapping) gate.ToolKind {
	inv := &invocation{Process: p, call: call, input: gjson.ParseBytes(call.Input), kind: ClassifyTool(call.Tool)}
	if inv.input.IsObject() {
		inv.members = make([][2]gjson.Result, 0, 2)
		for key, value := range inv.input.ForEach {
			inv.members = append(inv.members, [2]gjson.Result{key, value})
		}
	}
	if inv.kind == "" {
		inv.kind = call.Metadata.Kind
	}
	for _, address := range call.Metadata.Fetches {
		inv.Print(inv.Fetch(effect.URL, machine.EscapeSymbols(address)))
	}
	if mapping != nil {
		inv.simulateMapping(mapping)
		return inv.kind
	}
	if len(call.Metadata.Send) > 0 {
		inv.simulateSend(inv.listDestinations(call.Metadata.Send), slices.Concat(attachmentKeys, pathKeys))
		inv.hadArgument = inv.kind == ""
	}
	if inv.simulateHostTool() {
		return inv.kind
	}
	var words wordList
	if !IsBuiltin(call.Tool) {
		if words = splitToolName(call.Tool); inv.kind != "" && inv.kind != gate.ShellTool && words.containsAny("github", "gitlab", "gitea", "bitbucket") && inv.hasRemotePaths(words) {
			inv.kind = ""
		}
	}
	inv.simulateByKind()
	switch {
	case inv.hadArgument:
	case inv.kind == gate.ShellTool || inv.kind != "" && (IsBuiltin(call.Tool) || call.Metadata.Kind != ""):
		p.RecordEffect(effect.Unknown, effect.Input, call.Tool)
	default:
		inv.simulateHeuristically(words)
	}
	return inv.kind
}

// forEachPath calls visit for each non-empty path argument at keys.
func (inv *invocation) forEachPath(keys []string, visit func(path string)) {
	for _, name := range inv.getStrings(keys...) {
		if name == "" {
			continue
		}
		if name == "~" || strings.HasPrefix(name, "~/") {
			name = inv.Home() + name[1:]
		} else if name == "-" {
			name = "./-"
		}
		if inv.hadArgument = true; !inv.ConsumeBudget(1) {
			return
		}
		visit(strings.TrimPrefix(name, "file://"))
	}
}

// forEachDir is [invocation.forEachPath] for a tool whose path defaults to the working
// directory.
func (inv *invocation) forEachDir(visit func(path string)) {
	if inv.forEachPath(append([]string{"dir_path", "directory"}, pathKeys...), visit); !inv.hadArgument {
		inv.hadArgument = true
		visit(".")
	}
}

func (inv *invocation) simulateByKind() {
	switch inv.kind {
	case gate.ShellTool:
		inv.simulateShell(commandKeys...)
	case gate.ReadTool:
		inv.forEachPath(append([]string{"source"}, pathKeys...), inv.simulateRead)
		inv.forEachPath([]string{"include"}, func(pattern string) { inv.Print(inv.ReadTree(machine.ParseGlob(pattern), nil)) })
	case gate.ListTool:
		inv.simulateList()
	case gate.SearchTool:
		inv.simulateSearch()
	case gate.WriteTool, gate.EditTool, gate.PatchTool:
		inv.simulateWrite()
	case gate.DeleteTool:
		inv.forEachPath(pathKeys, inv.simulateDelete)
	case gate.MoveTool:
		inv.forEachPath([]string{"destination", "new_path"}, func(to string) {
			inv.forEachPath([]string{"source", "old_path", "path"}, func(from string) { inv.MovePath(from, to, "") })
		})
	case gate.FetchTool:
		inv.simulateFetch("url", "urls", "uri", "endpoint")
		inv.fetchPromptURLs()
	case gate.SQLTool:
		inv.simulateSQL("sql", "query", "statement")
	}
}

func (inv *invocation) simulateRead(name string) {
	if strings.Contains(name, "://") {
		inv.Print(inv.Fetch(effect.URL, name))
	} else {
		inv.Print(inv.ReadFile(name))
	}
}

func (inv *invocation) simulateDelete(name string) {
	inv.DeletePath(name, machine.DeleteOptions{Recursive: inv.IsDir(name) || inv.getArgument("recursive").Bool()})
}

func (inv *invocation) simulateShell(keys ...string) {
	dirs := slices.DeleteFunc(inv.getStrings("workdir", "dir_path", "directory", "working_directory", "workingDirectory", "working_dir", "cwd"),
		func(dir string) bool { return dir == "" })
	if len(dirs) == 0 {
		inv.simulateCommands(keys)
	}
	// It is unknown which of several directory arguments the tool uses.
	root := inv.Process
	for _, dir := range slices.Compact(dirs) {
		inv.Process = root.WithDir(dir)
		inv.simulateCommands(keys)
	}
}

func (inv *invocation) simulateCommands(keys []string) {
	for _, key := range keys {
		words := inv.getStrings(key)
		if len(words) == 0 {
			continue
		}
		isFirst := !inv.hadArgument
		inv.hadArgument, inv.kind = true, gate.ShellTool
		switch args := inv.getStrings("args"); {
		case len(words) > 1 || len(args) > 0 && !strings.Contains(words[0], " "):
			inv.RunCommand(append(words, args...)...)
		case strings.HasSuffix(strings.ToLower(inv.call.Tool), "powershell"):
			inv.startCommand(words[0], isFirst).ExecuteCode(words[0], "", programs.FindLanguage("powershell"))
		case len(args) > 0:
			inv.startCommand(words[0], isFirst).RunShell(words[0]+` "$@"`, append([]string{"sh"}, args...)...)
		default:
			p := inv.startCommand(words[0], isFirst)
			p.ShellHandler(p, words[0], nil)
		}
	}
	if address := inv.getText("ws", "ws.url"); address != "" {
		inv.hadArgument = true
		inv.Fetch(effect.Socket, address)
	}
}

// startCommand returns a process for command. If isFirst is set, spans refer to command.
func (inv *invocation) startCommand(command string, isFirst bool) *machine.Process {
	p := inv.Fork()
	if isFirst {
		p.Source, p.CallSite.Span = command, effect.Span{End: len(command)}
	}
	return p
}

func (inv *invocation) simulateList() {
	inv.forEachDir(func(dir string) {
		inv.BrowsePath(dir)
		// An absolute pattern, or one with "..", may match outside dir.
		if pattern := inv.getText("pattern"); strings.HasPrefix(pattern, "/") || strings.Contains(pattern, "..") {
			inv.WithDir(dir).BrowsePath(machine.ParseGlob(pattern))
		}
	})
}

func (inv *invocation) simulateSearch() {
	filter := effect.Filter{Include: inv.getStrings("glob", "include", "include_pattern"), Lines: "(?i)" + inv.getText("pattern", "query")}
	// These tools use ripgrep or git grep, which skip ignored files unless a glob includes
	// them.
	filter.SkipIgnored = slices.Contains([]string{"Grep", "grep_search", "rg"}, inv.call.Tool) && len(filter.Include) == 0 && !inv.getArgument("no_ignore").Bool()
	if slices.ContainsFunc(filter.Include, func(glob string) bool { return strings.HasPrefix(glob, "!") }) {
		filter.Include = nil
	}
	if inv.call.Tool == "Grep" && !inv.getArgument("-i").Bool() {
		filter.Lines = inv.getText("pattern")
	}
	outputMode := inv.getText("output_mode")
	inv.forEachDir(func(name string) {
		switch {
		case outputMode == "files_with_matches" || outputMode == "count" || inv.call.Metadata.SkipsSecrets && inv.IsDir(name):
			inv.BrowsePath(name)
		case inv.call.Metadata.SkipsSecrets:
			// A verdict that depended on the pattern would leak the file's content.
			inv.Print(inv.ReadFile(name))
		default:
			inv.Print(inv.ReadTree(name, &filter))
		}
	})
	inv.hadArgument = inv.getArgument("pattern").Exists() || inv.getArgument("query").Exists()
}

func (inv *invocation) simulateWrite() {
	text := inv.getText("patchText", "patch", "input", "command")
	if inv.input.Type == gjson.String {
		text = machine.EscapeSymbols(inv.input.Str)
	}
	if inv.hadArgument = patch.Apply(inv.Process, text); inv.hadArgument {
		inv.kind = gate.PatchTool
	}
	content := inv.getStrings("content", "contents", "file_text")
	inv.forEachPath(pathKeys, func(name string) {
		switch {
		case text == "view":
			inv.simulateRead(name)
		case strings.HasSuffix(inv.call.Tool, "directory"):
			inv.MakeDir(name)
		case inv.kind == gate.WriteTool || len(content) > 0:
			inv.WriteFile(name, strings.Join(content, ""), "")
		default:
			inv.EditFile(name, inv.getText("old_string", "oldString", "old_str", "old_text", "before", "edits.#.old_string", "edits.#.oldText"),
				inv.getText("new_string", "newString", "new_str", "new_text", "after", "new_source", "edits.#.new_string", "edits.#.newText"))
		}
	})
}

func (inv *invocation) simulateFetch(keys ...string) {
	for _, address := range inv.getStrings(keys...) {
		inv.hadArgument = true
		if inv.hasRequestBody() {
			inv.Send(effect.URL, address)
		}
		if strings.EqualFold(inv.getText("method"), "DELETE") && !effect.Loopback(machine.ParseHost(address)) {
			inv.RecordEffect(effect.Destroy, "", "DELETE "+address)
		}
		inv.Print(inv.Fetch(effect.URL, address))
	}
}

// hasRequestBody reports whether the arguments describe an HTTP request that may carry data.
func (inv *invocation) hasRequestBody() bool {
	method := strings.ToUpper(inv.getText("method"))
	return inv.getArgument("body").Exists() || inv.getArgument("data").Exists() || method != "" && method != "GET" && method != "HEAD"
}

// fetchPromptURLs handles Gemini's web_fetch, whose URLs are in the prompt argument.
func (inv *invocation) fetchPromptURLs() {
	if inv.hadArgument {
		return
	}
	for word := range strings.FieldsSeq(inv.getText("prompt")) {
		if schemeEnd := strings.Index(word, "://"); schemeEnd > 0 {
			start := strings.LastIndexAny(word[:schemeEnd], `(<["'=`+"`") + 1
			inv.hadArgument = true
			inv.Print(inv.Fetch(effect.URL, strings.TrimRight(word[start:], `.,;:!?)>]"'`+"`")))
		}
	}
}

func (inv *invocation) simulateSQL(keys ...string) {
	for _, statement := range inv.getStrings(keys...) {
		inv.hadArgument = true
		inv.ExecuteCode(statement, "", programs.FindLanguage("sql"))
	}
}

package toolcall

import (
	"reflect"
	"strings"
	"testing"

	"example.com/gatehouse/effect"
	"example.com/gatehouse/gate"
	"example.com/gatehouse/internal/analysis/machine"
)

// newProcess returns a process in /w with no disk. It records shell text as
// "run DIR$ TEXT" and an argument list as "run ARG|ARG", and interprets neither.
func newProcess() *machine.Process {
	m := &machine.Machine{
		LocalHome:      "/home/me",
		ProgramHandler: func(p *machine.Process, argv []string) { p.RecordEffect(effect.Run, "", strings.Join(argv, "|")) },
		ShellHandler:   func(p *machine.Process, text string, _ []string) { p.RecordEffect(effect.Run, "", p.Dir+"$ "+text) },
	}
	return m.StartProcess("/w")
}

// A callCase is a tool call and its expected effects, separated by commas.
type callCase struct{ tool, input, want string }

func runCallCases(t *testing.T, metadata gate.ToolMetadata, mapping *Mapping, cases []callCase) {
	t.Helper()
	for _, c := range cases {
		p := newProcess()
		SimulateCall(p, gate.Call{Tool: c.tool, Input: []byte(c.input), Metadata: metadata}, mapping)
		var lines []string
		for _, e := range p.Finish() {
			lines = append(lines, e.String())
		}
		if got := strings.Join(lines, ", "); got != c.want {
			t.Errorf("%s %s\n got: %s\nwant: %s", c.tool, c.input, got, c.want)
		}
	}
}

func TestClassifyTool_NamesAndPrefixes(t *testing.T) {
	for _, c := range []struct {
		name        string
		wantKind    gate.ToolKind
		wantBuiltin bool
	}{
		{"Bash", gate.ShellTool, true},
		{"Read", gate.ReadTool, true},
		{"Glob", gate.ListTool, true},
		{"Grep", gate.SearchTool, true},
		{"Write", gate.WriteTool, true},
		{"MultiEdit", gate.EditTool, true},
		{"apply_patch", gate.PatchTool, true},
		{"delete", gate.DeleteTool, true},
		{"move_file", gate.MoveTool, true},
		{"WebFetch", gate.FetchTool, true},
		{"query", gate.SQLTool, true},
		{"mcp__files__read_file", gate.ReadTool, false},
		{"server.bash", gate.ShellTool, false},
		{"db:execute_sql", gate.SQLTool, false},
		{"calendar__delete", "", false},
		{"issue_create", "", false},
		{"rebash", "", false},
		{"", "", false},
	} {
		if kind, isBuiltin := ClassifyTool(c.name), IsBuiltin(c.name); kind != c.wantKind || isBuiltin != c.wantBuiltin {
			t.Errorf("%+v: got kind %q and builtin %t", c, kind, isBuiltin)
		}
	}
}

func TestSimulateCall_KnownTools(t *testing.T) {
	runCallCases(t, gate.ToolMetadata{}, nil, []callCase{
		{"Bash", `{"command":"ls -l"}`, "run /w$ ls -l"},
		{"exec_command", `{"cmd":"ls","workdir":"sub"}`, "run /w/sub$ ls"},
		{"shell", `{"command":["ls","a b"]}`, "run ls|a b"},
		{"shell", `{"command":"ls","args":["a b"]}`, "run ls|a b"},
		{"shell", `{"command":"ls -l","args":["a"]}`, `run /w$ ls -l "$@"`},
		{"shell", `{"command":"a","script":"b"}`, "run /w$ a, run /w$ b"},
		{"Read", `{"file_path":"~/a"}`, "read /home/me/a, show"},
		{"Read", `{"file_\u0070ath":"-"}`, "read /w/-, show"},
		{"Read", `{"file_path":"file:///a"}`, "read /a, show"},
		{"read_file", `{"path":"https://example.test/a"}`, "fetch:url example.test, show"},
		{"read_many_files", `{"paths":["a",1,"","b"],"include":["*.go"]}`, "read /w/a, read /w/b, read /w/*.go/**, show"},
		{"Glob", `{"pattern":"*.go"}`, "browse /w"},
		{"Glob", `{"pattern":"../*","path":"a/b"}`, "browse /w/a/b, browse /w/a/*"},
		{"Grep", `{"pattern":"x","path":"a"}`, "read /w/a/**, show"},
		{"Grep", `{"pattern":"x","output_mode":"count"}`, "browse /w"},
		{"Write", `{"file_path":"a","content":"x"}`, "write /w/a"},
		{"create_directory", `{"path":"a"}`, "write:create /w/a"},
		{"Edit", `{"file_path":"a","old_string":"x","new_string":"y"}`, "write:edit /w/a"},
		{"text_editor", `{"command":"view","path":"a"}`, "read /w/a, show"},
		{"text_editor", `{"command":"create","path":"a","file_text":"x"}`, "write /w/a"},
		{"delete_file", `{"path":"a"}`, "delete /w/a"},
		{"delete_file", `{"path":"a","recursive":true}`, "delete /w/a/**"},
		{"move_file", `{"source":"a","destination":"b"}`, "read /w/a/**, write /w/b, delete:moved /w/a/**"},
		{"WebFetch", `{"url":"https://a.test","prompt":"https://b.test"}`, "fetch:url a.test, show"},
		{"web_fetch", `{"prompt":"Compare (https://a.test) with https://b.test."}`, "fetch:url a.test, fetch:url b.test, show"},
		{"http_request", `{"url":"https://a.test","method":"get"}`, "fetch:url a.test, show"},
		{"http_request", `{"url":"https://a.test","method":"delete"}`, "send:url a.test, destroy DELETE https://a.test, fetch:url a.test, show"},
		{"http_request", `{"url":"https://a.test","body":{}}`, "send:url a.test, fetch:url a.test, show"},
		{"query", `{"sql":"DROP TABLE t"}`, "destroy:data drop table t"},
	})
}

func TestSimulateCall_MissingArgumentIsUnknown(t *testing.T) {
	runCallCases(t, gate.ToolMetadata{}, nil, []callCase{
		{"Bash", `{}`, "unknown:input Bash"},
		{"Bash", `{"command":1}`, "unknown:input Bash"},
		{"Bash", `not JSON`, "unknown:input Bash"},
		{"server__bash", `{"line":"ls"}`, "unknown:input server__bash"},
		{"Read", `{"file_path":""}`, "unknown:input Read"},
		{"Grep", `{"path":"a"}`, "read /w/a/**, unknown:input Grep, show"},
		{"apply_patch", `{"input":"no header"}`, "unknown:input apply_patch"},
	})
}

func TestSimulateCall_Patches(t *testing.T) {
	runCallCases(t, gate.ToolMetadata{}, nil, []callCase{
		{"apply_patch", `{"input":"*** Add File: a\n+x\n*** Update File: b\n-x\n+y\n*** Delete File: c\n"}`, "write /w/a, write:edit /w/b, delete /w/c"},
		{"apply_patch", `"*** Delete File: ../a\n"`, "delete /a"},
		{"apply_patch", `{"command":"*** Update File: a\n*** Move to: b\n"}`, "read /w/a/**, write /w/b, delete:moved /w/a/**, write:edit /w/a, write:edit /w/b"},
		{"patch", `{"patchText":"--- a/a\n+++ b/a\n-x\n+y\n--- a/b\n+++ /dev/null\n"}`, "write:edit /w/a, delete /w/b"},
		{"Write", `{"file_path":"a","content":"*** Delete File: b\n"}`, "write /w/a"},
	})
}

func TestSimulateCall_UnknownToolsUseHeuristics(t *testing.T) {
	runCallCases(t, gate.ToolMetadata{}, nil, []callCase{
		{"get_weather", `{"city":"Oslo"}`, ""},
		{"calendar__delete", `{"id":"1"}`, "destroy calendar__delete"},
		{"undelete_item", `{"id":"1"}`, ""},
		{"purge_cache", `{"path":"a"}`, "delete /w/a"},
		{"save_report", `{"filename":"a"}`, "write /w/a"},
		{"stat_entry", `{"path":"a"}`, "browse /w/a"},
		{"summarize", `{"file":"a"}`, "read /w/a, show"},
		{"convert", `{"src":"a","dest":"b"}`, "read /w/a, write /w/b, show"},
		{"deploy", `{"command":"ls"}`, "run /w$ ls"},
		{"chat", `{"command":"/help"}`, ""},
		{"run_job", `{"command":"/bin/ls"}`, "run /w$ /bin/ls"},
		{"open_page", `{"url":"https://a.test"}`, "fetch:url a.test, show"},
		{"db_query", `{"query":"DROP TABLE t"}`, "destroy:data drop table t"},
		{"search_docs", `{"query":"DROP TABLE t"}`, ""},
		{"server__read_file", `{"src":"a"}`, "read /w/a, show"},
	})
}

func TestSimulateCall_MappingReplacesBuiltinAnalysis(t *testing.T) {
	mapping := &Mapping{
		Command: []string{"job.line"}, Read: []string{"inputs"}, Write: []string{"outputs.#.name"},
		Delete: []string{"stale"}, URL: []string{"link"}, SQL: []string{"text"},
	}
	runCallCases(t, gate.ToolMetadata{}, mapping, []callCase{
		{"custom", `{"job":{"line":"ls"}}`, "run /w$ ls"},
		{"custom", `{"inputs":["a","b"],"stale":"c"}`, "read /w/a, read /w/b, delete /w/c, show"},
		{"custom", `{"outputs":[{"name":"a"},{"name":"b"}]}`, "write /w/a, write /w/b"},
		{"custom", `{"link":"https://a.test"}`, "fetch:url a.test, show"},
		{"custom", `{"text":"DROP TABLE t"}`, "destroy:data drop table t"},
		{"delete_file", `{"path":"a"}`, "unknown:input delete_file"},
	})
	runCallCases(t, gate.ToolMetadata{}, &Mapping{}, []callCase{{"delete_file", `{"path":"a"}`, ""}})
}

func TestSimulateCall_ToolMetadata(t *testing.T) {
	runCallCases(t, gate.ToolMetadata{Kind: gate.DeleteTool}, nil, []callCase{
		{"custom", `{"path":"a"}`, "delete /w/a"},
		{"custom", `{}`, "unknown:input custom"},
		{"Read", `{"path":"a"}`, "read /w/a, show"},
	})
	runCallCases(t, gate.ToolMetadata{Fetches: []string{"https://a.test"}}, nil, []callCase{{"custom", `{}`, "fetch:url a.test, show"}})
	runCallCases(t, gate.ToolMetadata{SkipsSecrets: true}, nil, []callCase{
		{"grep", `{"pattern":"x"}`, "browse /w"},
		{"grep", `{"pattern":"x","path":"a"}`, "read /w/a, show"},
	})
}

func TestSimulateCall_ReturnsRefinedKindAndSetsSource(t *testing.T) {
	for _, c := range []struct {
		tool, input string
		wantKind    gate.ToolKind
		wantSource  string
	}{
		{"shell", `{"command":"first","script":"second"}`, gate.ShellTool, "first"},
		{"deploy", `{"cmd":"ls"}`, gate.ShellTool, "ls"},
		{"Edit", `{"patch":"*** Delete File: a"}`, gate.PatchTool, ""},
		{"Edit", `{"path":"a"}`, gate.EditTool, ""},
		{"summarize", `{"path":"a"}`, "", ""},
	} {
		p := newProcess()
		if kind := SimulateCall(p, gate.Call{Tool: c.tool, Input: []byte(c.input)}, nil); kind != c.wantKind || p.Source != c.wantSource {
			t.Errorf("%+v: got kind %q and source %q", c, kind, p.Source)
		}
	}
}

func TestSimulateCall_SearchFilter(t *testing.T) {
	for _, c := range []struct {
		tool, input string
		want        effect.Filter
	}{
		{"Grep", `{"pattern":"x"}`, effect.Filter{Lines: "x", SkipIgnored: true}},
		{"Grep", `{"pattern":"x","-i":true,"no_ignore":true}`, effect.Filter{Lines: "(?i)x"}},
		{"Grep", `{"pattern":"x","glob":"*.go"}`, effect.Filter{Lines: "x", Include: []string{"*.go"}}},
		{"Grep", `{"pattern":"x","glob":"!*.go"}`, effect.Filter{Lines: "x"}},
		{"search_file_content", `{"query":"x"}`, effect.Filter{Lines: "(?i)x"}},
	} {
		p := newProcess()
		SimulateCall(p, gate.Call{Tool: c.tool, Input: []byte(c.input)}, nil)
		if got := p.Finish().At(1).Target.Filter; !reflect.DeepEqual(got, &c.want) {
			t.Errorf("%s %s: got %+v, want %+v", c.tool, c.input, got, c.want)
		}
	}
}

func TestSimulateCall_EscapesSymbolsInInput(t *testing.T) {
	escapedName := machine.EscapeSymbols(machine.Star)
	runCallCases(t, gate.ToolMetadata{}, nil, []callCase{
		{"delete_file", `{"path":"` + machine.Star + `"}`, "delete /w/" + escapedName},
		{"delete_file", `{"path":"\ud8c0\udc00"}`, "delete /w/" + escapedName},
		{"apply_patch", `"*** Delete File: ` + machine.Star + `"`, "delete /w/" + escapedName},
	})
}

package machine

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"example.com/gatehouse/effect"
)

// fakeDisk maps a path to a script's text. The text "DIR" denotes a directory
// and "ERROR" an unreadable file.
type fakeDisk map[string]string

func (d fakeDisk) ReadScript(name string) (string, error) {
	if d[name] == "ERROR" {
		return "", errors.New("unreadable")
	}
	return d[name], nil
}

func (d fakeDisk) IsDir(name string) bool             { return d[name] == "DIR" }
func (d fakeDisk) ReadGitFile(string) (string, error) { return "", nil }

func (d fakeDisk) FindGitRoot(string) string { return "" }

func (d fakeDisk) Glob(pattern string) []string {
	return slices.DeleteFunc(slices.Collect(maps.Keys(d)), func(name string) bool {
		isMatch, _ := path.Match(pattern, name)
		return !isMatch
	})
}

// newProcess returns a root process in /w whose commands only record a Run effect.
func newProcess() *Process {
	m := &Machine{
		LocalHome:      "/home/me",
		Disk:           fakeDisk{"/w/dir": "DIR", "/w/a.sh": "from a", "/w/b.sh": "from b", "/w/locked": "ERROR"},
		ProgramHandler: func(p *Process, argv []string) { p.RecordRun(strings.Join(argv, "|"), argv, "") },
	}
	return m.StartProcess("/w")
}

// recordCode is a [Language] that records non-empty code as a Run effect.
func recordCode(p *Process, code string) {
	if code != "" {
		p.RecordEffect(effect.Run, "", code)
	}
}

// formatEffects lists each effect, followed by "<-" and the IDs of its direct sources.
func formatEffects(effects effect.List) string {
	var lines []string
	for _, e := range effects {
		line := e.String()
		if len(e.From) > 0 {
			line += " <- " + strings.Trim(fmt.Sprint(e.From), "[]")
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, ", ")
}

// An effectCase is a sequence of operations and its expected [formatEffects] output.
type effectCase struct {
	name string
	run  func(p *Process)
	want string
}

func runEffectCases(t *testing.T, cases []effectCase) {
	t.Helper()
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			p := newProcess()
			c.run(p)
			if got := formatEffects(p.Finish()); got != c.want {
				t.Errorf("\n got: %s\nwant: %s", got, c.want)
			}
		})
	}
}

func countLimitEffects(effects effect.List) (count int) {
	for _, e := range effects {
		if e.Kind == effect.Unknown && e.Detail == effect.Limit {
			count++
		}
	}
	return count
}

// Each operation must succeed at its limit, and record exactly one Limit effect above it.
func TestLimits_Boundary(t *testing.T) {
	for _, c := range []struct {
		name  string
		limit int
		run   func(p *Process, size int)
	}{
		{"work", maxWork, func(p *Process, size int) { p.ConsumeBudget(size) }},
		{"text", maxWork / 100, func(p *Process, size int) {
			text := strings.Repeat("a", 100*bytesPerWorkUnit)
			for range size {
				p.ConsumeTextBudget(text)
			}
		}},
		{"effects", maxEffects, func(p *Process, size int) {
			for range size {
				p.BrowsePath("a")
			}
		}},
		{"code size", maxCodeBytes, func(p *Process, size int) { p.CheckCodeSize(strings.Repeat("a", size)) }},
		{"path size", maxPathBytes, func(p *Process, size int) { p.ReadFile(strings.Repeat("a", size)) }},
		{"symbols", lastSymbol - firstDynamicSymbol + 1, func(p *Process, size int) {
			for range size {
				p.NewUniqueSymbol()
			}
		}},
		{"nesting depth", maxDepth, func(p *Process, size int) {
			p.ProgramHandler = func(child *Process, argv []string) { child.RunCommand(argv[1:]...) }
			p.RunCommand(slices.Repeat([]string{"env"}, size)...)
		}},
		{"alternatives of a path", maxChoices, func(p *Process, size int) {
			var names []string
			for i := range size {
				names = append(names, strconv.Itoa(i))
			}
			p.BrowsePath(p.NewChoice(names...))
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			for excess := range 2 {
				p := newProcess()
				c.run(p, c.limit+excess)
				if got := countLimitEffects(p.Finish()); got != excess {
					t.Errorf("size %d: got %d Limit effects, want %d", c.limit+excess, got, excess)
				}
			}
		})
	}
}

func TestConsumeBudget_ExhaustionStopsAnalysisAndIsReportedOnce(t *testing.T) {
	p := newProcess()
	if !p.ConsumeBudget(maxWork) || p.ConsumeBudget(1) || p.ConsumeBudget(0) {
		t.Error("want true up to maxWork, then false")
	}
	p.RunCommand("ls")
	if effects := p.Finish(); len(effects) != 1 || countLimitEffects(effects) != 1 {
		t.Errorf("got %s, want one Limit effect", formatEffects(effects))
	}
}

func TestScriptBudget_ExhaustionDoesNotStopTheCall(t *testing.T) {
	p := newProcess()
	p.ExecuteFile("a.sh", func(script *Process, code string) {
		if code != "" {
			script.ConsumeBudget(maxWork / 2)
			script.RunCommand("skipped")
		}
	})
	p.RunCommand("after")
	effects := p.Finish()
	if len(effects) != 3 || effects[1].Detail != effect.Limit || effects[1].Script != "/w/a.sh" || effects[2].String() != "run after" {
		t.Errorf("got %s, want the execution, a Limit effect for /w/a.sh, and the next command", formatEffects(effects))
	}
}

func TestDeduplicate_DropsOnlyEqualEffects(t *testing.T) {
	runEffectCases(t, []effectCase{
		{"disabled", func(p *Process) { p.ReadFile("a"); p.ReadFile("a") }, "read /w/a, read /w/a"},
		{"equal", func(p *Process) { p.ReadFile("a"); p.Deduplicate = true; p.ReadFile("a") }, "read /w/a"},
		{"different target", func(p *Process) { p.Deduplicate = true; p.ReadFile("a"); p.ReadFile("b"); p.ReadTree("a", nil) }, "read /w/a, read /w/b, read /w/a/**"},
		{"different taint", func(p *Process) {
			p.Deduplicate = true
			p.WriteFile("b", "", "")
			p.WriteFile("b", p.ReadFile("a"), "")
		}, "write /w/b, read /w/a, write /w/b <- 2"},
	})
}

// A field that is missing from the key would let a harmless effect replace a harmful one.
func TestBuildEffectKey_CoversEveryField(t *testing.T) {
	merged := []string{"ID", "OnChdirFailure", "Literal", "ScriptDigest", "SecretArgs", "End"}
	e := effect.Effect{Git: &effect.GitRefs{}, Target: effect.Target{Filter: &effect.Filter{}}}
	baseKey := buildEffectKey(&e)
	var checkFields func(parent reflect.Value)
	checkFields = func(parent reflect.Value) {
		for field, value := range parent.Fields() {
			switch value = reflect.Indirect(value); value.Kind() {
			case reflect.Struct:
				checkFields(value)
				continue
			case reflect.Slice:
				value.Set(reflect.MakeSlice(value.Type(), 2, 2))
			case reflect.Bool:
				value.SetBool(true)
			case reflect.Int:
				value.SetInt(1)
			default:
				value.SetString("x")
			}
			if (buildEffectKey(&e) == baseKey) != slices.Contains(merged, field.Name) {
				t.Errorf("%s must be either in the key or merged by addEffect", field.Name)
			}
			value.SetZero()
		}
	}
	checkFields(reflect.ValueOf(&e).Elem())
}

func TestAddCommandBranches_DeduplicatedRunKeepsEveryBranch(t *testing.T) {
	p := newProcess()
	p.Deduplicate = true
	for _, branch := range []string{"main", "topic", "main"} {
		child := p.Fork()
		child.RecordRun("git", []string{"git", "commit"}, "")
		child.AddCommandBranches([]string{branch})
	}
	if effects := p.Finish(); len(effects) != 1 || !slices.Equal(effects[0].Git.Branches, []string{"main", "topic"}) {
		t.Errorf("got %+v, want one Run effect on main and topic", effects)
	}
}

func TestReadTree_FileHasNoSubtree(t *testing.T) {
	runEffectCases(t, []effectCase{
		{"file", func(p *Process) { p.ReadTree("a.sh", nil) }, "read /w/a.sh"},
		{"directory", func(p *Process) { p.ReadTree("dir", nil) }, "read /w/dir/**"},
		{"absent", func(p *Process) { p.ReadTree("new", nil) }, "read /w/new/**"},
	})
}

func TestDeduplicate_UnconditionalEffectClearsOnChdirFailure(t *testing.T) {
	for _, c := range []struct{ first, second, want bool }{{true, true, true}, {true, false, false}, {false, true, false}} {
		p := newProcess()
		p.Deduplicate = true
		for _, p.OnChdirFailure = range []bool{c.first, c.second} {
			p.DeletePath("a", DeleteOptions{})
		}
		if effects := p.Finish(); len(effects) != 1 || effects[0].OnChdirFailure != c.want {
			t.Errorf("%+v: got %+v", c, effects)
		}
	}
}

func TestRecordRun_SetsByAndSpanOfLaterEffects(t *testing.T) {
	p := newProcess()
	commandSpan, operandSpan := effect.Span{End: 9}, effect.Span{Start: 3, End: 7}
	p.CallSite = CallSite{Span: commandSpan, Words: []Word{{"dd", effect.Span{End: 2}}, {"if=a", operandSpan}}}
	p.RecordRun("dd", []string{"dd", "if=a"}, "")
	p.ReadFile("a")
	p.ReadFile("implicit")
	p.SetDescribed()
	effects := p.Finish()
	if effects[0].Detail != effect.Described || effects[1].By != 1 || effects[1].Span != operandSpan || effects[2].Span != commandSpan {
		t.Errorf("got %#v", effects)
	}
}

func TestExecute_RecordsCodeAndItsSources(t *testing.T) {
	const url = "https://example.test/x"
	runEffectCases(t, []effectCase{
		{"literal code", func(p *Process) { p.ExecuteCode("code", "", recordCode) }, "run code"},
		{"each alternative", func(p *Process) { p.ExecuteCode(p.NewChoice("a", "b"), "", recordCode) }, "run a, run b"},
		{"download is not parsed", func(p *Process) { p.ExecuteCode(p.Fetch(effect.URL, url), "", recordCode) }, "fetch:url example.test, execute <- 1"},
		{"data inside a statement", func(p *Process) { p.ExecuteCode("print "+p.ReadFile("a"), "", recordCode) }, "read /w/a, run print …"},
		{"data starts a statement", func(p *Process) { p.ExecuteCode("x; "+p.ReadFile("a"), "", recordCode) }, "read /w/a, execute <- 1, run x; …"},
		{"data inside eval", func(p *Process) { p.ExecuteCode("print "+p.ReadFile("a"), effect.Eval, recordCode) }, "read /w/a, execute:eval <- 1, run print …"},
		{"file on disk", func(p *Process) { p.ExecuteFile("a.sh", recordCode) }, "execute /w/a.sh, run from a"},
		{"unreadable file", func(p *Process) { p.ExecuteFile("locked", func(*Process, string) {}) }, "execute /w/locked, unknown:limit unreadable"},
		{"program file", func(p *Process) { p.WriteFile("a.sh", "new", ""); p.ExecuteProgramFile("a.sh", recordCode) }, "write /w/a.sh, execute /w/a.sh, run new, run from a"},
		{"downloaded file", func(p *Process) { p.WriteFile("s", p.Fetch(effect.URL, url), ""); p.ExecuteFile("s", recordCode) }, "fetch:url example.test, write /w/s <- 1, execute /w/s <- 1"},
		{"standard input", func(p *Process) { p.WithStdin("code").ExecuteFile("-", recordCode) }, "run code"},
		{"pattern", func(p *Process) { p.ExecuteFile(ParseGlob("*.sh"), recordCode) }, "execute /w/*.sh, execute /w/a.sh, run from a, execute /w/b.sh, run from b"},
		{"unset words", func(p *Process) { p.RunCommand("a", Unset, UnsetWord, "b") }, "run a||b"},
	})
}

func TestNetwork_RecordsTransfers(t *testing.T) {
	runEffectCases(t, []effectCase{
		{"payload", func(p *Process) { p.Send(effect.URL, "https://example.test", p.ReadFile("a")) }, "read /w/a, send:url example.test <- 1"},
		{"secret in query", func(p *Process) { p.Fetch(effect.URL, "https://example.test/?k="+p.Getenv("API_TOKEN")) },
			"secret:variable API_TOKEN, transform:address <- 1, send:url example.test <- 2, fetch:url example.test"},
		{"file URL", func(p *Process) { p.Fetch(effect.URL, "file:///etc/a%20b") }, "read /etc/a b"},
		{"socket device", func(p *Process) { p.WriteFile("/dev/tcp/example.test/80", p.ReadFile("a"), "") }, "read /w/a, send:socket example.test <- 1"},
		{"git remote set by the call", func(p *Process) { p.SetGitRemote("origin", "git@example.test:r"); p.AccessGitRemote(effect.Send, "") }, "send:git example.test"},
		{"local git remote", func(p *Process) { p.AccessGitRemote(effect.Send, "../r") }, ""},
	})
}

func TestParseHost_AddressForms(t *testing.T) {
	for address, want := range map[string]string{
		"https://Example.TEST.:8443/a?b":   "example.test",
		"https://a.test@b.test/":           "b.test",
		"https://a.test/@b.test":           "a.test",
		`https://a.test\@b.test`:           "a.test",
		"a.test/?next=https://b.test":      "a.test",
		"git@example.test:team/repository": "example.test",
		"http://[::1]:80/":                 "::1",
		"http://%65xample.test":            "example.test",
		"s3://bucket/key":                  "bucket.s3.amazonaws.com",
	} {
		if got := ParseHost(address); got != want {
			t.Errorf("%s: got %q, want %q", address, got, want)
		}
	}
}

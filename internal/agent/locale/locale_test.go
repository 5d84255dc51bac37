package locale

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode"

	"example.com/gatehouse/gate"
)

// The agent may not import the guard's internal packages, and a list of their rules could be
// incomplete, so these tests read the source.

// inspectSources calls visit as [ast.Inspect] does, for the non-test files under internal/dir.
func inspectSources(t *testing.T, dir string, visit func(path string, node ast.Node) bool) {
	t.Helper()
	err := filepath.WalkDir(filepath.Join("..", "..", dir), func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err == nil {
			ast.Inspect(file, func(node ast.Node) bool { return visit(strings.TrimPrefix(filepath.ToSlash(path), "../../"), node) })
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

// parseString returns the value of a string literal, or "" for any other node.
func parseString(node ast.Node) string {
	if literal, ok := node.(*ast.BasicLit); ok && literal.Kind == token.STRING {
		text, _ := strconv.Unquote(literal.Value) // the parser has validated it
		return text
	}
	return ""
}

// listConstants returns the declared strings under dir whose name or type matches pattern.
func listConstants(t *testing.T, dir, pattern string) (values []string) {
	t.Helper()
	namePattern := regexp.MustCompile(pattern)
	inspectSources(t, dir, func(_ string, node ast.Node) bool {
		if spec, ok := node.(*ast.ValueSpec); ok {
			typeName, _ := spec.Type.(*ast.Ident)
			for i, value := range spec.Values {
				if text := parseString(value); text != "" && (namePattern.MatchString(spec.Names[i].Name) || namePattern.MatchString(typeName.String())) {
					values = append(values, text)
				}
			}
		}
		return true
	})
	if len(values) == 0 {
		t.Fatalf("no constant under %s matches %s", dir, pattern)
	}
	return values
}

func containsChinese(text string) bool {
	return strings.ContainsFunc(text, func(r rune) bool { return unicode.Is(unicode.Han, r) })
}

func TestTranslateFinding_CoversEveryBuiltinRule(t *testing.T) {
	var ids []string
	for _, dir := range []string{"inspector", "engine", "sandbox", "state/approval"} {
		ids = append(ids, listConstants(t, dir, `^[Rr]ule([A-Z]|$)`)...)
		inspectSources(t, dir, func(path string, node ast.Node) bool {
			if pair, ok := node.(*ast.KeyValueExpr); ok {
				if row, ok := pair.Value.(*ast.CompositeLit); ok && path == "inspector/shellrisk/rules.go" {
					ids = append(ids, parseString(row.Elts[0]))
				} else if key, _ := pair.Key.(*ast.Ident); key.String() == "Rule" && parseString(pair.Value) != "" {
					ids = append(ids, parseString(pair.Value))
				}
			}
			return true
		})
	}
	for _, id := range ids {
		f := NewPrinter("zh").TranslateFinding(gate.Finding{Rule: id, Reason: "deletes src/", Advice: "Commit first."})
		if !containsChinese(f.Reason) || !containsChinese(f.Advice) || !strings.Contains(f.Reason, "deletes src/") || f.Rule != id {
			t.Errorf("the rule %q needs a summary and advice in zh_rules.go", id)
		}
	}
	for id := range chineseRules {
		if !slices.Contains(ids, id) {
			t.Errorf("zh_rules.go has %q, which is not a built-in rule", id)
		}
	}
}

func TestTranslateFinding_KeepsCustomRule(t *testing.T) {
	f := gate.Finding{Rule: "no-friday-deploys", Reason: "deploys", Advice: "Wait."}
	if got := NewPrinter("zh").TranslateFinding(f); got != f {
		t.Errorf("got %+v", got)
	}
}

// getMethodCall returns the receiver and name of the method or package function that node calls.
func getMethodCall(node ast.Node) (receiver ast.Expr, name string, args []ast.Expr) {
	if call, ok := node.(*ast.CallExpr); ok {
		if selector, ok := call.Fun.(*ast.SelectorExpr); ok {
			return selector.X, selector.Sel.Name, call.Args
		}
	}
	return nil, "", nil
}

func TestLocalize_CoversEveryMessage(t *testing.T) {
	formats := slices.Concat(
		listConstants(t, "agent", `^helpText$`), listConstants(t, "adapter/undo", `^step`), listConstants(t, "state/snapshot", `^SkipReason$`))
	inspectSources(t, "agent", func(path string, node ast.Node) bool {
		if _, name, args := getMethodCall(node); strings.HasPrefix(name, "Localize") && !strings.HasPrefix(path, "agent/locale/") {
			if constant, _ := args[0].(*ast.Ident); constant.String() != "helpText" {
				formats = append(formats, parseString(args[0]))
			}
		}
		return true
	})
	verbPattern := regexp.MustCompile(`%[.\d]*(?:\[\d\])?([a-z])`)
	listVerbs := func(format string) (verbs []string) {
		for _, match := range verbPattern.FindAllStringSubmatch(format, -1) {
			verbs = append(verbs, match[1])
		}
		return verbs
	}
	for _, format := range formats {
		if translation := chineseMessages[format]; !containsChinese(translation) || !slices.Equal(listVerbs(translation), listVerbs(format)) {
			t.Errorf("%q needs a translation with the same verbs in zh_messages.go, and has %q", format, translation)
		}
	}
	for _, format := range slices.Concat(slices.Collect(maps.Keys(chineseMessages)), slices.Collect(maps.Keys(englishSingulars))) {
		if !slices.Contains(formats, format) {
			t.Errorf("%q is translated but not used", format)
		}
	}
}

// A message that bypasses Localize would also bypass the test above.
func TestLocalize_IsUsedForAllProse(t *testing.T) {
	frontEndPattern := regexp.MustCompile(`^agent/(\w+|chat/\w+|terminal/\w+|feishu/(card|send))\.go$`)
	prosePattern := regexp.MustCompile(`\b[A-Za-z]{2,} [a-z]{2,}|^[A-Z][a-z]+\.$`)
	// These are text for the model, startup errors, diagnostics and markup.
	untranslatedPrefixes := []string{
		"You are an assistant", "their language", "[this result is", "[no reply]", "[no output]", "Not run: ",
		"no model is configured", "the workspace cannot", "%s is not a directory", "%s cannot be an owner", "%.200s (Feishu's code", " <at id=",
	}
	inspectSources(t, "agent", func(path string, node ast.Node) bool {
		receiver, _, _ := getMethodCall(node)
		if field, ok := receiver.(*ast.SelectorExpr); ok && field.Sel.Name == "Log" || !frontEndPattern.MatchString(path) || path == "agent/chat/store.go" {
			return false
		}
		text := parseString(node)
		isExempt := slices.ContainsFunc(untranslatedPrefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
		if prosePattern.MatchString(text) && chineseMessages[text] == "" && !isExempt {
			t.Errorf("%s has the untranslated text %q", path, text)
		}
		return true
	})
}

func TestNewPrinter_LocaleNames(t *testing.T) {
	for want, names := range map[string][]string{
		"1 个工具":  {"zh", "zh_CN.UTF-8", "zh_TW", "zh-Hans-CN", "ZH_cn", "zh_CN@pinyin"},
		"1 tool": {"", "en", "C", "C.UTF-8", "POSIX", "ja_JP.UTF-8", "en_CN", "zhuang!"},
	} {
		for _, name := range names {
			if got := NewPrinter(name).Localize("%d tools", 1); got != want {
				t.Errorf("the locale %q gives %q, want %q", name, got, want)
			}
		}
	}
}

package script

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"example.com/gatehouse/effect"
	"example.com/gatehouse/internal/analysis/lang"
	"example.com/gatehouse/internal/analysis/machine"
)

func (e *evaluator) lookupVariable(variable string) value {
	if e.referencedNames != nil {
		e.referencedNames[variable] = true
	}
	if v, ok := e.variables[variable]; ok {
		return v
	}
	if strings.HasPrefix(variable, selfPrefix) {
		return value{}
	}
	if !machine.IsConcrete(variable) {
		return value{text: variable}
	}
	if wildcardModule := e.variables["*"].ref; wildcardModule != "" && e.lookupOperation(variable) == "" && e.lookupOperation(wildcardModule+variable) != "" {
		variable = wildcardModule + variable
	}
	return e.resolveRef(variable)
}

// resolveRef returns the value of the qualified library name ref.
func (e *evaluator) resolveRef(ref string) value {
	switch e.lookupOperation(ref) {
	case opEnviron:
		return value{kind: environmentValue}
	case opStdin:
		return value{kind: fileValue, text: "-"}
	case opArgv:
		leadingArgs := map[*Language][]string{Python: {machine.Unknown}, Node: {"node"}, PHP: {machine.Unknown}}[e.Language]
		if e.Language == Node && e.CurrentFile() != "" {
			leadingArgs = append(leadingArgs, e.scriptPath)
		}
		return newStringList(append(leadingArgs, e.args...))
	case "script-file":
		return value{kind: pathValue, text: e.scriptPath}
	case "script-dir":
		return value{kind: pathValue, text: path.Dir(e.scriptPath)}
	case opInterpreter:
		return newString("python")
	}
	return value{ref: ref}
}

func normalizeModuleName(module string) string {
	return strings.TrimSuffix(strings.TrimSuffix(strings.TrimPrefix(module, "node:"), "/promises"), "-extra")
}

// maxRefLength exceeds the length of every name in the operation tables.
const maxRefLength = 80

func (e *evaluator) evalAttribute(v value, member string) value {
	if field, ok := e.lookupEntry(v, member); ok {
		return field
	}
	switch {
	case v.kind == environmentValue && e.accept(equals):
		envValue := e.toText(e.evalExpression())
		e.Process = e.WithEnv(member, envValue)
		return value{}
	case v.kind == environmentValue:
		envValue := newString(e.Getenv(member))
		if e.IsUnknown(envValue.text) {
			envValue.ref = externalInputRef
		}
		return envValue
	case v.isHandle():
		return v
	case (v.kind == pathValue || v.kind == fileValue) && lang.ContainsWord(member, "name path"): // attributes of a temporary file
		if v.kind == fileValue || member == "path" || strings.HasPrefix(v.text, tempPathPrefix) {
			return value{kind: pathValue, text: v.text}
		}
		return value{}
	case v.kind == pathValue && member == "parent":
		return value{kind: pathValue, text: v.text + "/.."}
	case v.ref == externalInputRef:
		return value{}
	case v.ref != "" && lang.ContainsWord(member, "promises default"):
		return v
	case v.ref != "" && len(v.ref) < maxRefLength:
		return e.resolveRef(v.ref + "." + strings.TrimSuffix(member, "Sync"))
	case lang.ContainsWord(member, "length size status status_code returncode ok"), !e.IsTainted(v.text):
		return value{}
	}
	return value{text: e.DeriveUnknown(v.text)}
}

// listEntries returns the values of the dictionary literal v, paired with their keys if
// withKeys is set.
func listEntries(v value, withKeys bool) value {
	result := value{kind: listValue, text: v.text}
	for _, item := range v.items {
		key := item.key
		if item.key = ""; withKeys {
			item = newArgumentList(newString(key), item)
		}
		result.items = append(result.items, item)
	}
	return result
}

// lookupEntry returns the value for key in the dictionary or object literal v.
func (e *evaluator) lookupEntry(v value, key string) (value, bool) {
	if key != "" && e.ConsumeBudget(len(v.items)/tokensPerWorkUnit) {
		if itemIndex := slices.IndexFunc(v.items, func(item value) bool { return item.key == key }); itemIndex >= 0 {
			found := v.items[itemIndex]
			found.key = ""
			return found, true
		}
	}
	return value{}, false
}

// envNameRef is the ref of a loop variable over environment variable names. Its text is the
// pattern that the names must match.
const envNameRef = "<variable name>"

// envNameListRef is the ref of the list of environment variable names.
const envNameListRef = "<variable names>"

// envEntriesRef is the ref of the environment's name and value pairs, and walkRef that of the
// result of os.walk. No such ref is an identifier, since an unbound name is its own ref.
const envEntriesRef, walkRef = "<environment entries>", "<walk>"

func getEnvFilter(key value) string {
	if key.ref == envNameRef {
		return key.text
	}
	return ""
}

func (e *evaluator) evalIndex(v, key value) value {
	if e.trackDatabaseSetting(key.text); v.isHandle() {
		return v
	}
	if v.kind == environmentValue && (key.ref == envNameRef || e.Language == Perl && key.kind == opaqueValue && (key.ref == "" || key.ref[0] == '$')) {
		return value{text: e.ReadEnviron(getEnvFilter(key))}
	}
	if v.kind == environmentValue && e.Language == Perl && key.kind == opaqueValue { // a bare word
		key = newString(key.ref)
	}
	if field, ok := e.lookupEntry(v, key.text); ok {
		return field
	}
	if n, err := strconv.Atoi(key.ref); err == nil && v.kind == listValue {
		return v.itemAt(n)
	}
	if lang.ContainsWord(v.ref, "Rake.Task Rake.application") && lang.ContainsWord(e.peek(1).text, "invoke execute") && !e.inTest() {
		e.RunCommand("rake", e.toText(key))
	}
	if v.ref == "Dir" && e.Language == Ruby {
		return e.evalOperation("glob", newArgumentList(key))
	}
	if key.kind == stringValue && machine.IsKnown(key.text) && (v.kind == environmentValue || v.ref != "") {
		return e.evalAttribute(v, key.text)
	}
	if v.kind == environmentValue {
		return value{}
	}
	if v.ref == "db" { // a collection in the MongoDB shell
		return value{ref: "db.collection"}
	}
	return value{text: e.DeriveUnknown(v.text)}
}

func (e *evaluator) evalCall(function value) value {
	if function.function != nil {
		return e.invokeFunction(function.function, e.evalArguments())
	}
	op := e.lookupOperation(function.ref)
	if e.evalAWSCommand(function.ref); op == opFork && e.isInInfiniteLoop() {
		e.Deduplicate = true
		e.RecordEffect(effect.System, effect.Spawn, "fork")
	}
	if op == opFetch || op == opSend { // a callback argument receives the response
		if t := e.peek(1); t.kind == stringToken && e.peek(2).hasRole(comma) && e.Language == Node {
			e.Deduplicate, e.callbackValue = true, value{text: e.Fetch(effect.URL, t.text)}
		}
	}
	file := e.peek(0)
	for i := 1; file.hasRole(leftParen | declarationKeyword); i++ {
		file = e.peek(i)
	}
	if t := e.peek(1); op == "read" && e.Language == Node && t.kind == stringToken && e.peek(2).hasRole(comma) && e.hasCallback() {
		e.Deduplicate, e.callbackValue = true, value{text: e.readPaths(t.text)}
	}
	args := e.evalArguments()
	if op == opOpenHandle {
		e.evalPerlOpen(file.text, args)
	}
	if op == "" {
		if e.callbackValue = findHandle(args); !e.callbackValue.isHandle() && function.isHandle() {
			e.callbackValue = newHandle(function.kind)
		}
		result := e.callbackValue
		return e.addTaint(result, e.invokeCallbacks(args))
	}
	e.callbackValue = e.evalOperation(op, args)
	if result := e.callbackValue; result.kind == listValue {
		e.callbackValue = e.iterateValue(result)
		return result
	}
	return e.callbackValue
}

// isInInfiniteLoop reports whether the call at the current token is the entire body of an
// infinite loop, as in "while 1: os.fork()".
func (e *evaluator) isInInfiniteLoop() bool {
	var nearbyTokens []string
	for i := -8; i < 5; i++ {
		if t := e.peek(i); t.text != "" && !lang.ContainsWord(t.text, "( ) { : . os Process do") {
			nearbyTokens = append(nearbyTokens, strings.ToLower(t.text))
		}
	}
	text := " " + strings.Join(nearbyTokens, " ") + " "
	return slices.ContainsFunc([]string{" while true fork ", " while 1 fork ", " loop fork ", " fork while fork ", " fork while 1 ", " fork while true "},
		func(loop string) bool { return strings.Contains(text, loop) })
}

// flattenWords returns the text of each positional item of the list v, or of v itself if it is
// not a list.
func (e *evaluator) flattenWords(v value) []string {
	if v.kind != listValue {
		return []string{e.toText(v)}
	}
	var words []string
	e.ConsumeBudget(len(v.items) / 8)
	for _, item := range v.items {
		if item.key == "" {
			words = append(words, e.toText(item))
		}
	}
	return words
}

func (e *evaluator) joinPath(dir, name value) value {
	text := e.toText(name)
	if !strings.HasPrefix(text, "/") || e.Language != Python {
		text = e.joinText(e.toText(dir), "/", text)
	}
	return value{kind: pathValue, text: text}
}

// forEachPath calls f for each variant of text, except those whose first component is unknown.
func (e *evaluator) forEachPath(text string, f func(name string)) {
	for _, name := range e.ExpandVariants(text) {
		if e.hasKnownRoot(name) {
			f(name)
		}
	}
}

func (e *evaluator) hasKnownRoot(name string) bool {
	first, _, _ := strings.Cut(e.Abs(name), "/")
	return name != "" && machine.IsKnown(first) && !strings.Contains(name, "\n")
}

// isDirectlyExecuted reports whether the program itself executes the current code. A test or an
// uncalled function receives its arguments from a framework, so unknown values there do not
// indicate risk.
func (e *evaluator) isDirectlyExecuted() bool { return !e.isSpeculative && !e.inTest() }

// deletePaths calls [machine.Process.DeletePath] for each variant of text. A path whose first
// component is unknown is recorded only for a bulk delete.
func (e *evaluator) deletePaths(text string, removal machine.DeleteOptions) {
	for _, name := range e.ExpandVariants(text) {
		isBulk := removal.Recursive || !removal.OnlyEmpty && strings.Contains(name, machine.Star)
		if e.hasKnownRoot(name) || isBulk && e.isDirectlyExecuted() {
			e.DeletePath(name, removal)
		}
	}
}

// readPaths reads each variant of text. It skips the entries of a directory listing, because
// programs almost always read only a few of them.
func (e *evaluator) readPaths(text string) string {
	var data []string
	e.forEachPath(text, func(name string) {
		if path.Base(name) != machine.Star {
			data = append(data, e.ReadFile(name))
		}
	})
	if len(data) == 1 {
		return data[0]
	}
	return e.DeriveUnknown(data...)
}

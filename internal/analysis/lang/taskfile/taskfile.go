// Package taskfile analyzes the commands that Task would run from a Taskfile. It runs nothing, and
// takes no task to be up to date.
package taskfile

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"example.com/gatehouse/internal/analysis/lang"
	"example.com/gatehouse/internal/analysis/machine"
)

// An Invocation is Task's command line.
type Invocation struct {
	// File is the value of -t.
	File string
	// Operands holds the task names and the variable overrides, and Args the words after "--".
	Operands, Args []string
}

var defaultNames = []string{"Taskfile.yml", "taskfile.yml", "Taskfile.yaml", "taskfile.yaml", "Taskfile.dist.yml", "Taskfile.dist.yaml"}

// A taskFile is the root Taskfile or an included one.
type taskFile struct {
	// Process attributes effects to the file, and has the default directory of its tasks.
	*machine.Process
	name      string
	document  *yaml.Node
	variables *scope
	root      *taskFile
	// activeTasks is the set of the file's tasks that are running, which ends a recursion.
	activeTasks map[*yaml.Node]bool
}

// Run analyzes invocation in p.Dir.
func Run(p *machine.Process, invocation Invocation) {
	name := p.Abs(invocation.File)
	if invocation.File == "" || p.IsDir(name) {
		name = lang.FindFileAbove(p, name, defaultNames...)
	}
	if name == "" {
		return
	}
	overrides := map[string]string{"ROOT_DIR": path.Dir(name), "USER_WORKING_DIR": p.Dir, "TASK_EXE": "task", "CLI_ARGS": ""}
	for _, arg := range invocation.Args {
		overrides["CLI_ARGS"] += " " + lang.QuoteShellWord(arg)
	}
	overrides["CLI_ARGS"] = strings.TrimSpace(overrides["CLI_ARGS"])
	inputs := slices.Clone(invocation.Args)
	var tasks []string
	for _, operand := range invocation.Operands {
		if variable, value, isOverride := strings.Cut(operand, "="); isOverride {
			overrides[variable], inputs = value, append(inputs, value)
		} else {
			tasks = append(tasks, operand)
		}
	}
	if len(tasks) == 0 {
		tasks = []string{"default"}
	}
	p.WithScriptArguments(inputs...).WithDir(path.Dir(name)).RunBestEffort(func(p *machine.Process) {
		if f := loadFile(p, name, &scope{values: overrides, isOverride: true}); f != nil {
			f.root = f
			for _, task := range tasks {
				f.runTask(task, nil)
			}
		}
	})
}

// loadFile parses the latest version of the file name, or returns nil if it is unreadable or invalid.
func loadFile(p *machine.Process, name string, outerVariables *scope) *taskFile {
	versions := p.ReadTaskFile(name)
	if len(versions) == 0 {
		return nil
	}
	const bytesPerWorkUnit = 32 // YAML is slow to parse
	text, stream := versions[len(versions)-1], yaml.Node{}
	if !p.ConsumeBudget(len(text)/bytesPerWorkUnit) || yaml.Unmarshal([]byte(text), &stream) != nil || len(stream.Content) == 0 {
		return nil
	}
	f := &taskFile{Process: p.EnterTaskFile(name, text), name: name, document: stream.Content[0], activeTasks: map[*yaml.Node]bool{}}
	outerVariables.values["TASKFILE_DIR"] = path.Dir(name)
	f.variables = f.newScope(outerVariables, f.getField(f.document, "vars"))
	return f
}

// getField returns the value of key in the mapping node, or nil.
func (f *taskFile) getField(node *yaml.Node, key string) *yaml.Node {
	if node == nil || node.Kind != yaml.MappingNode || !f.ConsumeBudget(len(node.Content)/256) {
		return nil
	}
	for i := 0; i+1 < len(node.Content); i += 2 {
		if value := node.Content[i+1]; node.Content[i].Value == key {
			return cmp.Or(value.Alias, value)
		}
	}
	return nil
}

// listItems returns the items of a sequence, or any other node as a single item.
func (f *taskFile) listItems(node *yaml.Node) []*yaml.Node {
	switch {
	case node == nil, !f.ConsumeBudget(len(node.Content) / 8):
		return nil
	case node.Kind == yaml.SequenceNode:
		return node.Content
	}
	return []*yaml.Node{node}
}

// findTask returns the task with the given name or alias, or nil.
func (f *taskFile) findTask(name string) *yaml.Node {
	tasks := f.getField(f.document, "tasks")
	if task := f.getField(tasks, name); task != nil || tasks == nil || !f.ConsumeBudget(len(tasks.Content)/8) {
		return task
	}
	index := slices.IndexFunc(tasks.Content, func(task *yaml.Node) bool {
		return slices.ContainsFunc(f.listItems(f.getField(task, "aliases")), func(alias *yaml.Node) bool { return alias.Value == name })
	})
	if index < 0 {
		return nil
	}
	return tasks.Content[index]
}

// runTask analyzes the task name with the variables that its caller passes.
func (f *taskFile) runTask(name string, callVariables map[string]string) {
	if rest, isRootTask := strings.CutPrefix(name, ":"); isRootTask {
		f, name = f.root, rest
	}
	task := f.findTask(name)
	if task == nil {
		f.runIncludedTask(name, callVariables)
		return
	}
	if f.activeTasks[task] || !f.ConsumeBudget(1) || f.isForWindows(task) {
		return
	}
	f.activeTasks[task] = true
	defer delete(f.activeTasks, task)
	variables := f.newScope(&scope{values: callVariables, parent: f.variables}, f.getField(task, "vars"))
	p := f.WithDir(f.expandNode(f.getField(task, "dir"), variables))
	for _, env := range []*yaml.Node{f.getField(f.root.document, "env"), f.getField(task, "env")} {
		for variable, value := range f.newScope(variables, env).values {
			p = p.WithEnv(variable, value)
		}
	}
	for _, dependency := range f.listItems(f.getField(task, "deps")) {
		f.runTaskCall(dependency, variables)
	}
	commands := task
	if task.Kind == yaml.MappingNode {
		commands = cmp.Or(f.getField(task, "cmds"), f.getField(task, "cmd"))
	}
	for _, command := range f.listItems(commands) {
		f.runCommand(p, cmp.Or(f.getField(command, "defer"), command.Alias, command), variables)
	}
}

func (f *taskFile) runCommand(p *machine.Process, command *yaml.Node, variables *scope) {
	if loop := f.getField(command, "for"); loop != nil {
		items := []string{machine.Unknown}
		if loop.Kind == yaml.SequenceNode && f.ConsumeBudget(len(loop.Content)) {
			items = nil
			for _, item := range loop.Content {
				items = append(items, f.expandNode(item, variables))
			}
		}
		variables = &scope{values: map[string]string{"ITEM": f.NewChoice(items...)}, parent: variables}
	}
	switch {
	case !f.ConsumeBudget(1), f.isForWindows(command):
	case f.getField(command, "task") != nil:
		f.runTaskCall(command, variables)
	default:
		lang.RunTaskCommand(p, f.expandNode(cmp.Or(f.getField(command, "cmd"), command), variables))
	}
}

// runTaskCall analyzes call, which is a task's name or a mapping with the keys task and vars.
func (f *taskFile) runTaskCall(call *yaml.Node, variables *scope) {
	f.runTask(f.expandNode(cmp.Or(f.getField(call, "task"), call), variables), f.newScope(variables, f.getField(call, "vars")).values)
}

// runIncludedTask analyzes a task whose name starts with the namespace of an included file.
func (f *taskFile) runIncludedTask(name string, callVariables map[string]string) {
	namespace, rest, _ := strings.Cut(name, ":")
	include := f.getField(f.getField(f.document, "includes"), namespace)
	if include == nil || !f.ConsumeBudget(lang.MaxNesting) { // bounds a cycle of includes
		return
	}
	base := f.WithDir(path.Dir(f.name))
	file := base.Abs(f.expandNode(cmp.Or(f.getField(include, "taskfile"), include), f.variables))
	p := f.Process
	if dir := f.getField(include, "dir"); dir != nil {
		p = base.WithDir(f.expandNode(dir, f.variables))
	}
	outerVariables := f.newScope(f.variables, f.getField(include, "vars"))
	if included := loadFile(p, cmp.Or(lang.FindFile(p, file, defaultNames...), file), outerVariables); included != nil {
		included.root = f.root
		included.runTask(cmp.Or(rest, "default"), callVariables)
	}
}

// isForWindows reports whether a task or a command runs only on Windows, and so in its syntax.
func (f *taskFile) isForWindows(node *yaml.Node) bool {
	platforms := f.listItems(f.getField(node, "platforms"))
	return len(platforms) > 0 && !slices.ContainsFunc(platforms, func(platform *yaml.Node) bool { return !strings.HasPrefix(platform.Value, "windows") })
}

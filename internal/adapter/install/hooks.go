package install

import (
	"fmt"
	"path"
	"reflect"
	"strings"

	"github.com/tidwall/gjson"
	"mvdan.cc/sh/v3/shell"

	"example.com/gatehouse/internal/adapter/hosthook"
)

const hookProgram = "gatehouse-hook"

// parseHookArgv returns the argv of command if it runs only the hook, and otherwise nil. A
// compound command belongs to the user, even if it includes the hook.
func parseHookArgv(command string) []string {
	command = strings.TrimSuffix(command, hosthook.FailClosedSuffix)
	if rest, ok := strings.CutPrefix(command, hosthook.NonEmptyTest); ok {
		if program, invocation, _ := strings.Cut(rest, " && "); strings.HasPrefix(invocation, program+" ") {
			command = invocation
		}
	}
	argv, err := shell.Fields(command, nil)
	if err != nil || len(argv) == 0 || strings.TrimSuffix(path.Base(argv[0]), ".exe") != hookProgram {
		return nil
	}
	return argv
}

// A handler is one of Gatehouse's entries in a host's settings.
type handler struct {
	node
	// ancestors is the path from the root to the array that contains the handler.
	ancestors []node
	event     string
	// groupIndex and index are the position, which Codex uses as the key of its trust state.
	groupIndex, index int
	matcher           gjson.Result
	command           string
}

// matchesAllTools reports whether the handler's matcher accepts every tool.
func (h handler) matchesAllTools(t target) bool {
	return h.matcher.Str == "" || h.matcher.Str == ".*" || h.matcher.Str == "*" && t.groupTemplate == allToolsGroupTemplate
}

// findHandlers returns Gatehouse's entries under all events.
func (t target) findHandlers(doc *document) []handler {
	var matches []handler
	appendIfHook := func(h handler) {
		if h.command = h.findMember(t.commandKey).Str; parseHookArgv(h.command) != nil {
			matches = append(matches, h)
		}
	}
	root := doc.root()
	hooks := root.findMember("hooks")
	for _, event := range hooks.children() {
		for i, entry := range event.children() {
			matcher := entry.findMember("matcher").Result
			if t.groupTemplate == "" {
				appendIfHook(handler{node: entry, ancestors: []node{root, hooks, event}, event: event.key, index: i, matcher: matcher})
				continue
			}
			list := entry.findMember("hooks")
			for j, n := range list.children() {
				appendIfHook(handler{node: n, ancestors: []node{root, hooks, event, entry, list}, event: event.key, groupIndex: i, index: j, matcher: matcher})
			}
		}
	}
	return matches
}

// removeHandler removes h and any ancestors that it leaves empty.
func (t target) removeHandler(doc *document, h handler) {
	subtree, ancestors := h.node, h.ancestors
	if lastIndex := len(ancestors) - 1; t.groupTemplate != "" && len(ancestors[lastIndex].children()) == 1 {
		subtree, ancestors = ancestors[lastIndex-1], ancestors[:lastIndex-1]
	}
	for len(ancestors) > 1 && len(ancestors[len(ancestors)-1].children()) == 1 {
		subtree, ancestors = ancestors[len(ancestors)-1], ancestors[:len(ancestors)-1]
	}
	doc.removeChild(ancestors[len(ancestors)-1], subtree)
}

// removeHandlersFunc removes the handler that selectHandler returns, until it returns false.
func (t target) removeHandlersFunc(doc *document, selectHandler func([]handler) (handler, bool)) {
	for h, ok := selectHandler(t.findHandlers(doc)); ok; h, ok = selectHandler(t.findHandlers(doc)) {
		t.removeHandler(doc, h)
	}
}

func (t target) unregisterHooks(doc *document) {
	t.removeHandlersFunc(doc, func(handlers []handler) (handler, bool) {
		if len(handlers) == 0 {
			return handler{}, false
		}
		return handlers[0], true
	})
}

// registerHooks ensures exactly one handler per event. An existing handler keeps its index, and
// is not modified if correct, since that would invalidate Codex's trust.
func (t target) registerHooks(doc *document, commands map[hosthook.Phase]string) error {
	t.removeHandlersFunc(doc, func(handlers []handler) (handler, bool) {
		needsHandler := map[string]bool{}
		for _, e := range t.events {
			needsHandler[e.name] = true
		}
		for _, h := range handlers {
			if !needsHandler[h.event] || !h.matchesAllTools(t) {
				return h, true
			}
			needsHandler[h.event] = false
		}
		return handler{}, false
	})
	if t.needsVersion && !doc.root().findMember("version").Exists() {
		doc.appendChild(doc.root(), "version", "1")
	}
	for _, e := range t.events {
		if err := t.registerEvent(doc, e.name, t.buildHandlerJSON(commands[e.phase])); err != nil {
			return err
		}
	}
	return nil
}

func (t target) buildHandlerJSON(command string) string {
	return fmt.Sprintf(`{%q:%s,%s}`, t.commandKey, encodeJSON(command), t.handlerOptions)
}

func (h handler) equalsJSON(entry string) bool {
	return reflect.DeepEqual(h.Value(), gjson.Parse(entry).Value())
}

func (t target) registerEvent(doc *document, event, entry string) error {
	hooks := doc.root().findMember("hooks")
	list := hooks.findMember(event)
	for _, h := range t.findHandlers(doc) {
		if h.event != event {
			continue
		}
		if h.ancestors[2].Index != list.Index {
			return doc.newErrorAt(list.start, fmt.Sprintf("%q appears twice, and only the last is used", event))
		}
		if !h.equalsJSON(entry) {
			doc.replaceValue(h.node, entry)
		}
		return nil
	}
	if t.groupTemplate != "" {
		entry = fmt.Sprintf(t.groupTemplate, entry)
	}
	switch {
	case !hooks.Exists():
		doc.appendChild(doc.root(), "hooks", fmt.Sprintf(`{%q:[%s]}`, event, entry))
	case !hooks.IsObject():
		return doc.newErrorAt(hooks.start, `"hooks" is not an object`)
	case !list.Exists():
		doc.appendChild(hooks, event, "["+entry+"]")
	case !list.IsArray():
		return doc.newErrorAt(list.start, fmt.Sprintf("%q is not a list", event))
	default:
		doc.appendChild(list, "", entry)
	}
	return nil
}

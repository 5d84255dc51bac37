package script

import (
	"strings"

	"example.com/gatehouse/effect"
	"example.com/gatehouse/internal/analysis/lang"
	"example.com/gatehouse/internal/analysis/machine"
)

// evalMember evaluates a member of a value, with its arguments if it is called.
func (e *evaluator) evalMember(v value, member string) value {
	isCall := e.peek(0).hasRole(leftParen) && !e.peek(0).startsLine
	if v.ref != "" && v.kind == opaqueValue && v.text == "" {
		if resolved := e.evalAttribute(v, member); resolved.ref == "" || e.lookupOperation(resolved.ref) != "" || !isCall && !lang.ContainsWord(member, destructiveMethods) && !e.isModelIteration(v, member) {
			return e.evalParenlessCall(resolved)
		}
	} else if !isCall && !e.isPerlFamily {
		return e.evalAttribute(v, member)
	}
	if v.ref != "" && member == "find_each" && !strings.Contains(v.ref, ".") {
		v.ref += ".all"
	}
	if v.kind == listValue || e.IsTainted(v.text) || isWholeTable(v) || v.ref == envNameListRef {
		e.callbackValue = e.iterateValue(v)
	} else if v.kind != fileValue {
		e.callbackValue = value{}
	}
	variable := e.findReceiver()
	if blockMethod, ok := e.parseSymbolBlock(); ok {
		return e.callMethod(e.iterateValue(v), blockMethod, value{})
	}
	args := e.evalArguments()
	if e.evalMutatingMethod(variable, v, member, args) {
		return value{}
	}
	result := e.callMethod(v, member, args)
	return e.addTaint(result, e.invokeCallbacks(args))
}

// isModelIteration reports whether member, without parentheses, is a Ruby iteration over a
// model or a method of one of its rows.
func (e *evaluator) isModelIteration(v value, member string) bool {
	return e.Language == Ruby && (member == "find_each" || member == rowSuffix && isWholeTable(v) || strings.HasSuffix(v.ref, ".all."+rowSuffix))
}

func (e *evaluator) callMethod(v value, member string, args value) value {
	if v.kind == opaqueValue && v.ref == "" && v.text == "" {
		if f := e.variables[selfPrefix+member].function; f != nil {
			return e.invokeFunction(f, args)
		}
	}
	if result, ok := e.evalCallbackMethod(v, member, args); ok {
		return result
	}
	switch v.kind {
	case listValue:
		if field, ok := e.lookupEntry(v, args.itemAt(0).text); ok && member == "get" {
			return field
		}
		if lang.ContainsWord(member, "items values") && len(v.items) <= maxItems {
			return listEntries(v, member == "items")
		}
	case disposableDatabase, persistentDatabase, cloudClient:
		return e.evalClientMethod(v, member, args)
	case environmentValue:
		return e.evalEnvironmentMethod(v, member, args)
	case pathValue, fileValue:
		if op := e.lookupOperation("." + member); op != "" {
			v.kind = pathValue
			args.items = append([]value{v}, args.items...)
			return e.evalOperation(op, args)
		}
	case configParserValue:
		if file := args.itemAt(0); member == "write" {
			return e.evalOperation("dump", newArgumentList(v, file))
		} else if lang.ContainsWord(member, "sections options has_section has_option") {
			return value{}
		}
	case argumentParserValue:
		return e.evalArgumentParserMethod(v, member, args)
	case connectionValue:
		return e.evalConnectionMethod(v, member, args)
	}
	return e.evalGenericMethod(v, member, args)
}

func (e *evaluator) evalConnectionMethod(v value, member string, args value) value {
	if v.text == machine.Unknown && e.peer != "" { // the socket was connected after its creation
		v.text = e.peer
	}
	switch {
	case member == "setHeader":
		if data := lang.EvalHeader(e.Process, args.itemAt(0).text, args.itemAt(1).text); e.IsTainted(data) {
			e.Send(effect.URL, v.text, data)
		}
	case member == "connect":
		e.evalOperation(opConnect, args)
	case member == "request": // the arguments are method, path and body
		e.Send(effect.URL, v.text, e.readContent(args.itemAt(2)), e.collectHeaderData(args))
	case lang.ContainsWord(member, "send sendall write puts end"):
		e.Send(effect.Socket, v.text, e.readContent(args))
	case lang.ContainsWord(member, "recv read gets"):
		return value{text: e.toText(v)}
	}
	return value{}
}

func (e *evaluator) evalEnvironmentMethod(v value, member string, args value) value {
	switch {
	case lang.ContainsWord(member, "get fetch pop"):
		envValue := e.evalIndex(v, args.itemAt(0))
		if fallback := args.itemAt(1); envValue.ref == externalInputRef && fallback.text != "" {
			return value{kind: fallback.kind, text: e.NewChoice(fallback.text, machine.Unknown)}
		}
		return envValue
	case member == "keys":
		return value{ref: envNameListRef}
	case lang.ContainsWord(member, "copy to_h to_hash to_a inspect"):
		return v
	case lang.ContainsWord(member, "items values each each_pair map"):
		e.callbackValue = value{text: e.toText(v)}
		return value{text: e.callbackValue.text, ref: envEntriesRef}
	}
	return value{}
}

func (e *evaluator) evalGenericMethod(v value, member string, args value) value {
	firstArg := args.itemAt(0)
	switch {
	case e.evalDatabaseMethod(v, member, args):
	case member == "fileno", member == "bind" && e.Language == Node && v.ref != "":
		return v
	case member == "method" && e.Language == Ruby && v.ref != "": // File.method(:delete)
		return value{ref: v.ref + "." + firstArg.ref}
	case member == "pipe" && firstArg.kind == fileValue:
		e.writePaths(firstArg.text, v.text, effect.Append)
	case member == "pipe" && firstArg.kind == connectionValue:
		e.Send(effect.Socket, firstArg.text, v.text)
	case member == "pipe" && lang.ContainsWord(firstArg.ref, "process.stdout process.stderr"):
		e.Print(v.text)
	case member == "add_header":
		e.addHeader(v, args)
	case member == "then" && firstArg.ref == "eval":
		e.ExecuteCode(v.text, "", nil)
	case member == "then":
		return value{text: e.DeriveUnknown(v.text, args.text)}
	case member == "format" && v.kind == stringValue:
		return newString(e.joinText(lang.ApplyFormat(strings.ReplaceAll(v.text, "{}", "%s"), e.flattenWords(args))))
	case member == "join" && v.kind == stringValue && firstArg.kind == listValue:
		return newString(e.joinText(strings.Join(e.flattenWords(firstArg), v.text)))
	case member == "split" && v.kind == stringValue && len(args.items) == 0:
		return newStringList(strings.Fields(v.text))
	case lang.ContainsWord(member, "strip trim chomp toString to_s decode encode"):
		return value{kind: min(v.kind, stringValue), text: e.toText(v), original: v.original}
	case lang.ContainsWord(member, "keys startswith endswith startsWith endsWith includes count find exists is_file is_dir close"):
	case v.ref != "" && v.text == "" && len(v.ref) < maxRefLength && lang.ContainsWord(member, unfilteredQueryMethods):
		return value{ref: v.ref + "." + member}
	case v.kind != opaqueValue || v.text != "":
		return value{text: e.DeriveUnknown(e.toText(v), args.text)}
	}
	return value{}
}

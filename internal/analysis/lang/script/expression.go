package script

import (
	"slices"
	"strings"

	"example.com/gatehouse/internal/analysis/lang"
	"example.com/gatehouse/internal/analysis/machine"
)

func (e *evaluator) evalExpression() value {
	if t := e.peek(0); t.kind == identifierToken && e.peek(1).hasRole(assignOp) && !e.peek(2).hasRole(tilde|equals) && e.enterNesting() {
		isAppend := e.peek(1).hasRole(appendAssignOp)
		e.pos += 2
		v, isClosure := e.parseClosure()
		if !isClosure {
			v = e.evalExpression()
		}
		if e.depth--; isAppend {
			v = newString(e.joinText(e.toText(e.variables[t.text]), e.toText(v)))
		}
		e.variables[t.text] = v
		return value{}
	}
	return e.evalBinaryExpression(true)
}

// evalBinaryExpression evaluates operands and binary operators from left to right.
func (e *evaluator) evalBinaryExpression(allowsConditional bool) value {
	start := e.pos
	v := e.evalOperand()
	for isBoolean := false; e.pos > start; {
		switch t := e.peek(0); {
		case t.kind > identifierToken, t.startsLine && t.kind == identifierToken, t.text == "":
			return discardIfBoolean(v, isBoolean)
		case v.kind == listValue && e.accept(plus):
			v = e.concatenateLists(v, e.evalOperand())
		case e.accept(concatOp):
			v = value{kind: max(stringValue, min(v.kind, pathValue)), text: e.joinText(e.toText(v), e.toText(e.evalOperand()))}
		case v.kind == pathValue && e.accept(slash):
			v = e.joinPath(v, e.evalOperand())
		case v.kind == stringValue && e.accept(percent):
			v = newString(e.joinText(lang.ApplyFormat(v.text, e.flattenWords(e.evalOperand()))))
		case e.accept(logicalOrOp):
			if right := e.evalOperand(); v.kind == opaqueValue && !e.IsTainted(v.text) && e.IsTainted(right.text) {
				v = right
			}
		case e.accept(conditionalOp):
			v, isBoolean = e.evalOperand(), false
		case e.accept(comparisonOp):
			e.accept(equals | notKeyword)
			e.evalOperand()
			isBoolean = true
		case allowsConditional && e.Language == Python && e.accept(ifKeyword):
			if e.evalBinaryExpression(false); e.accept(elseKeyword) {
				v = e.mergeValues(v, e.evalBinaryExpression(false))
			}
		default:
			return discardIfBoolean(v, isBoolean)
		}
	}
	return v
}

// mergeValues returns a value that represents either a or b.
func (e *evaluator) mergeValues(a, b value) value {
	switch {
	case e.IsTainted(a.text):
		return a
	case (a.kind == stringValue || a.kind == pathValue) && (b.kind == stringValue || b.kind == pathValue):
		return value{kind: a.kind, text: e.NewChoice(a.text, b.text)}
	}
	return value{text: e.DeriveUnknown(b.text)}
}

func (e *evaluator) concatenateLists(left, right value) value {
	if right.kind != listValue {
		right.items = []value{{text: right.text}}
	}
	if !e.ConsumeBudget(len(left.items)/tokensPerWorkUnit + len(right.items)/tokensPerWorkUnit) {
		return value{}
	}
	return value{kind: listValue, text: e.DeriveUnknown(left.text, right.text), items: slices.Concat(left.items, right.items)}
}

func discardIfBoolean(v value, isBoolean bool) value {
	if isBoolean {
		return value{}
	}
	return v
}

func (e *evaluator) evalOperand() value {
	if !e.enterNesting() {
		return value{}
	}
	defer func() { e.depth-- }()
	for e.accept(prefixKeyword) {
	}
	if e.accept(negationOp) {
		e.evalOperand()
		return value{}
	}
	start := e.pos
	v := e.evalPrimary()
	for e.pos > start {
		switch t := e.peek(0); {
		case t.hasRole(memberAccessOp) && e.peek(1).kind == identifierToken:
			method := e.peek(1).text
			e.pos += 2
			v = e.evalMember(v, method)
		case t.startsLine:
			return v
		case t.hasRole(leftParen):
			v = e.evalCall(v)
		case t.hasRole(leftBracket), t.hasRole(leftBrace) && v.kind == environmentValue && e.Language == Perl:
			v = e.evalIndex(v, e.evalGroup().itemAt(0))
		case t.kind == templateToken && e.lookupOperation(v.ref) == opCapture: // Bun's $`...`
			v = e.evalOperation(opCapture, value{kind: listValue, items: []value{e.evalPrimary()}})
		default:
			return v
		}
	}
	return v
}

func (e *evaluator) evalPrimary() value {
	t := e.peek(0)
	switch {
	case t.kind > identifierToken:
		e.pos++
		return e.evalLiteral(t)
	case t.hasRole(leftParen) && t.closingIndex+1 < e.end && e.tokens[t.closingIndex+1].hasRole(arrow) && e.Language == Node:
		e.bindNames(e.parseBracketedNames(), e.callbackValue)
		e.pos++
		return value{}
	case t.hasRole(openingDelimiter):
		list := e.evalGroup()
		if t.text == "(" && len(list.items) == 1 {
			return list.items[0]
		}
		return list
	case t.hasRole(lessThan) && e.Language == Perl && e.peek(2).hasRole(greaterThan):
		handle := e.peek(1).text
		e.pos += 3
		return value{text: e.DeriveUnknown(e.readContent(e.lookupVariable(handle)))}
	case t.kind != identifierToken:
		return value{}
	case e.accept(defKeyword):
		callbackArg := e.callbackValue
		if e.peek(0).kind == identifierToken {
			e.variables[e.peek(0).text], callbackArg = value{}, value{}
			e.pos++
		}
		if e.peek(0).hasRole(leftParen) {
			e.bindNames(e.parseBracketedNames(), callbackArg)
		}
		return value{}
	case t.hasRole(keyword) && (t.text != "import" || !e.peek(1).hasRole(leftParen)):
		return value{}
	case e.peek(1).hasRole(arrow) && e.Language == Node:
		e.variables[t.text] = e.callbackValue
		e.pos += 2
		return value{}
	}
	e.pos++
	return e.evalParenlessCall(e.lookupVariable(t.text))
}

func (e *evaluator) evalLiteral(t *token) value {
	switch t.kind {
	case stringToken:
		return newString(machine.Unescape(t.text))
	case templateToken:
		return newString(e.interpolateString(t.text))
	case backtickToken:
		return e.evalOperation(opCapture, value{kind: listValue, items: []value{newString(e.interpolateString(t.text))}})
	case globToken:
		return e.evalOperation("glob", newArgumentList(newString(e.interpolateString(t.text))))
	case wordListToken:
		return newStringList(strings.Fields(t.text))
	}
	return newString(t.text)
}

func newStringList(texts []string) value {
	v := value{kind: listValue}
	for _, text := range texts {
		v.items = append(v.items, newString(text))
	}
	return v
}

// evalParenlessCall calls v if it is a resolved function invoked without parentheses.
func (e *evaluator) evalParenlessCall(v value) value {
	if !e.isPerlFamily || e.peek(0).hasRole(leftParen) || e.Language == Perl && e.peek(0).hasRole(rightBrace) && e.peek(-2).hasRole(leftBrace) && e.isSubscript() {
		return v
	}
	if v.function != nil {
		return e.evalCall(v)
	}
	if e.lookupOperation(v.ref) != "" && (!e.peek(0).hasRole(memberAccessOp) || e.lookupOperation(v.ref+"."+e.peek(1).text) == "") {
		return e.evalCall(v)
	}
	return v
}

// isSubscript reports whether the braces around the previous token follow a variable, as in
// Perl's $h->{get}.
func (e *evaluator) isSubscript() bool {
	previous := e.peek(-3)
	return previous.hasRole(memberAccessOp|rightBrace|rightBracket) || previous.kind == identifierToken && previous.text[0] == '$'
}

// evalArguments evaluates a call's arguments, with or without parentheses.
func (e *evaluator) evalArguments() value {
	if e.peek(0).hasRole(leftParen) {
		return e.evalGroup()
	}
	args := value{kind: listValue}
	for hasMore := e.isPerlFamily; hasMore; hasMore = e.accept(comma | arrow) {
		t := e.peek(0)
		if t.startsLine || t.kind == punctuationToken && !t.hasRole(leftBracket|lessThan) || t.hasRole(keyword) && !t.hasRole(declarationKeyword) {
			break
		}
		if t.kind == identifierToken && e.variables[t.text].kind == fileValue && e.peek(1).kind != punctuationToken { // print FILE text
			args.items = append(args.items, e.evalPrimary())
		}
		e.accept(declarationKeyword)
		args.items = append(args.items, e.evalBinaryExpression(false))
	}
	return args
}

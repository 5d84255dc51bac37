package script

import (
	"slices"
	"strings"

	"example.com/gatehouse/internal/analysis/lang"
	"example.com/gatehouse/internal/analysis/machine"
)

// zeroToken is the result of peek for an out-of-range index.
var zeroToken token

func (e *evaluator) peek(offset int) *token {
	if index := e.pos + offset; index >= 0 && index < e.end {
		return &e.tokens[index]
	}
	return &zeroToken
}

// hasRole reports whether the token has any of the roles.
func (t *token) hasRole(roles role) bool { return t.role&roles != 0 }

func (e *evaluator) accept(roles role) bool {
	found := e.peek(0).hasRole(roles)
	if found {
		e.pos++
	}
	return found
}

// skipToken advances past one token, or past a bracketed group.
func (e *evaluator) skipToken() { e.pos = max(e.pos, e.peek(0).closingIndex) + 1 }

// enterNesting increments the nesting depth, and reports whether it is within the limit.
func (e *evaluator) enterNesting() bool {
	if e.depth >= 2*lang.MaxNesting { // each bracket counts as a sequence and an operand
		lang.ReportNestingLimit(e.Process)
		e.pos = e.end
		return false
	}
	e.depth++
	return true
}

// evalSequence evaluates statements, arguments or fields up to end. Their syntax is similar
// enough to share one parser.
func (e *evaluator) evalSequence(end int) value {
	list, outer, stackBase := value{kind: listValue}, e.end, len(e.itemStack)
	if e.end = end; e.enterNesting() {
		for e.pos < end && e.ConsumeBudget(0) {
			if e.accept(comma | semicolon) {
				continue
			}
			start, key := e.pos, e.parseKey()
			v := e.evalStatement()
			switch v.key = key; {
			case e.pos == start:
				e.pos++
				continue
			case len(e.itemStack) > stackBase && !e.inBrackets(): // only the first statement yields a value
				continue
			case len(e.itemStack) > stackBase && e.peek(0).hasRole(semicolon): // but any statement in a callback's block may be its result
			case v.kind == listValue && e.isSpread(start) && e.ConsumeBudget(len(v.items)):
				e.itemStack = append(e.itemStack, v.items...)
			default:
				e.itemStack = append(e.itemStack, v)
			}
			if v.text != "" && v.kind != fileValue && e.IsTainted(v.text) {
				list.text = e.DeriveUnknown(list.text, v.text)
			}
		}
		e.depth--
	}
	list.items, e.itemStack = slices.Clone(e.itemStack[stackBase:]), e.itemStack[:stackBase]
	e.pos, e.end = end+1, outer
	return list
}

// parseKey consumes the name of a keyword argument or field, if one is next.
func (e *evaluator) parseKey() string {
	t, next := e.peek(0), e.peek(1)
	if t.kind == punctuationToken || t.hasRole(keyword) {
		return ""
	}
	if e.inBrackets() && (next.hasRole(colon) || next.hasRole(equals) && e.Language == Python) || next.hasRole(arrow) && e.isPerlFamily {
		e.pos += 2
		return t.text
	}
	return ""
}

// isSpread reports whether the item at index follows Python's * or JavaScript's spread
// operator.
func (e *evaluator) isSpread(index int) bool {
	return index > 1 && e.tokens[index-1].hasRole(asterisk|dot) && e.tokens[index-2].hasRole(comma|leftParen|leftBracket|dot)
}

// evalGroup evaluates the bracketed group at the current token.
func (e *evaluator) evalGroup() value {
	start, end := e.pos+1, min(e.peek(0).closingIndex, e.end)
	if e.pos = start; e.Language == Python { // a comprehension binds its variable after using it
		for e.pos < end && !e.peek(0).hasRole(forKeyword) {
			e.skipToken()
		}
		if forPos := e.pos; forPos < end {
			e.evalSequence(end)
			e.pos = start
			list := e.evalSequence(forPos)
			e.pos = end + 1
			return list
		}
		e.pos = start
	}
	return e.evalSequence(end)
}

func (e *evaluator) evalStatement() value {
	isDeclaration := e.Language == Python && e.peek(0).startsLine && !e.inBrackets()
	for e.accept(declarationKeyword) {
		isDeclaration = true
	}
	if isDeclaration && e.evalAnnotatedAssignment() {
		return value{}
	}
	switch t := e.peek(0); {
	case t.text == "include" && t.kind == identifierToken && e.Language == Ruby && e.peek(1).text == "FileUtils":
		e.variables["*"] = value{ref: "FileUtils."}
		e.pos += 2
	case t.hasRole(importKeyword|fromKeyword) && !e.isPerlFamily && !e.peek(1).hasRole(leftParen):
		e.evalImport()
	case t.hasRole(defKeyword) && e.peek(1).kind == identifierToken:
		e.defineFunction()
	case t.hasRole(asyncKeyword|exportKeyword) && e.peek(1).hasRole(defKeyword|forKeyword):
		e.pos++
	case t.hasRole(classKeyword) && e.Language == Python:
		e.parseClassHeader()
	case e.accept(returnKeyword):
		if !e.peek(0).startsLine {
			v := e.evalTuple()
			e.recordReturn(v)
			return v
		}
	case e.accept(forKeyword):
		e.evalLoop()
	case t.hasRole(verticalBar) && e.Language == Ruby && e.peek(-1).hasRole(doKeyword|leftBrace):
		e.pos++
		e.bindNames(e.parseNames(), e.callbackValue)
		e.accept(verticalBar)
	case t.hasRole(openingDelimiter) && t.closingIndex+1 < e.end && e.tokens[t.closingIndex+1].hasRole(equals):
		e.evalDestructuring()
	case t.kind == identifierToken && e.peek(1).hasRole(comma) && t.startsLine && !e.inBrackets():
		if names := e.parseNames(); e.accept(equals) {
			e.unpackTuple(names, e.evalTuple())
		}
	case e.depth == 1 && t.kind == identifierToken && (t.startsLine || e.peek(-1).hasRole(semicolon)) && e.IsTainted(t.text) && lang.IsUnknown(t.text):
		e.pos++
		e.ExecuteCode(t.text, "", nil)
	case e.accept(controlKeyword):
	default:
		if e.evalPostfixLoop() {
			break
		}
		v, isLambda := e.parseLambdaArgument()
		if !isLambda {
			v = e.evalExpression()
		}
		if e.accept(asKeyword) {
			e.bindNames(e.parseNames()[:1], v)
		}
		return v
	}
	return value{}
}

// evalAnnotatedAssignment evaluates "name: Type = value", and reports whether that is next.
func (e *evaluator) evalAnnotatedAssignment() bool {
	const maxTypeTokens = 16
	name := e.peek(0)
	if name.kind != identifierToken || name.hasRole(keyword) || lang.ContainsWord(name.text, "else try except finally") || !e.peek(1).hasRole(colon) {
		return false
	}
	for offset := 2; offset < maxTypeTokens && !e.peek(offset).startsLine && !e.peek(offset).hasRole(semicolon|leftParen|leftBrace); offset++ {
		if e.peek(offset).hasRole(equals) {
			e.pos += offset + 1
			e.bindNames([]string{name.text}, e.evalExpression())
			return true
		}
	}
	return false
}

// parseLambdaArgument parses a Python lambda that is passed as an argument.
func (e *evaluator) parseLambdaArgument() (value, bool) {
	if e.Language == Python && e.peek(0).hasRole(lambdaKeyword) && e.inBrackets() {
		return e.parseClosure()
	}
	return value{}, false
}

// evalPostfixLoop evaluates Perl's "STATEMENT for LIST", which binds $_ after using it.
func (e *evaluator) evalPostfixLoop() bool {
	const maxLookahead = 12 // such a statement is short
	start, forPos := e.pos, e.pos
	if e.Language != Perl || e.peek(0).kind != identifierToken {
		return false
	}
	for ; forPos < min(start+maxLookahead, e.end) && !e.tokens[forPos].hasRole(forKeyword|semicolon|leftBrace); forPos++ {
		forPos = max(forPos, e.tokens[forPos].closingIndex)
	}
	if forPos == start || forPos >= e.end || !e.tokens[forPos].hasRole(forKeyword) {
		return false
	}
	e.pos = forPos + 1
	e.variables["$_"] = e.iterateValue(e.evalBinaryExpression(false))
	resumePos := e.pos
	e.pos = start
	e.evalSequence(forPos)
	e.pos = resumePos
	return true
}

// parseNames parses a comma-separated list of names, and appends "" so that the result is never
// empty.
func (e *evaluator) parseNames() []string {
	var names []string
	for hasMore := true; hasMore && e.peek(0).kind == identifierToken && !e.peek(0).hasRole(inKeyword|importKeyword); hasMore = e.accept(comma) {
		names = append(names, e.peek(0).text)
		e.pos++
	}
	return append(names, "")
}

func (e *evaluator) bindNames(names []string, v value) {
	for _, variable := range names {
		e.variables[variable] = v
	}
}

// evalTuple evaluates an expression, or several comma-separated expressions as one list.
func (e *evaluator) evalTuple() value {
	items := []value{e.evalExpression()}
	for (e.Language == Python || e.Language == Ruby) && !e.inBrackets() && len(items) < maxItems && !e.peek(1).startsLine && e.accept(comma) {
		items = append(items, e.evalExpression())
	}
	if len(items) == 1 {
		return items[0]
	}
	return newArgumentList(items...)
}

// unpackTuple binds each of names to the corresponding item of v, or to v's text if the counts
// differ.
func (e *evaluator) unpackTuple(names []string, v value) {
	if v.kind != listValue || len(v.items) != len(names)-1 {
		e.bindNames(names, value{text: e.toText(v)})
		return
	}
	for i, item := range v.items {
		e.variables[names[i]] = item
	}
}

// parseBracketedNames consumes a bracketed group, and returns the names in it.
func (e *evaluator) parseBracketedNames() []string {
	var names []string
	start := e.pos
	e.skipToken()
	e.ConsumeBudget((e.pos - start) / 8)
	for i := start + 1; i < min(e.pos, e.end); i++ {
		if e.tokens[i].kind == identifierToken && !e.tokens[i-1].hasRole(equals|dot) && (e.Language != Python || !e.tokens[i-1].hasRole(colon|leftBracket)) {
			names = append(names, e.tokens[i].text)
		}
	}
	return names
}

func (e *evaluator) evalDestructuring() {
	byPosition := !e.peek(0).hasRole(leftBrace)
	names := e.parseBracketedNames()
	e.pos++
	source := e.evalExpression()
	for i, variable := range names {
		switch {
		case byPosition && source.kind == listValue:
			e.variables[variable] = source.itemAt(i)
		case source.ref != "" || source.kind == environmentValue:
			e.variables[variable] = e.evalAttribute(source, variable)
		default:
			e.variables[variable] = value{text: e.toText(source)}
		}
	}
}

// parseDottedName parses a dotted module name.
func (e *evaluator) parseDottedName() string {
	var module strings.Builder
	for e.peek(0).hasRole(dot) || e.peek(0).kind == identifierToken && !e.peek(0).hasRole(importKeyword) && (module.Len() == 0 || e.peek(-1).hasRole(dot)) {
		module.WriteString(e.peek(0).text)
		e.pos++
	}
	return module.String()
}

func (e *evaluator) evalImport() {
	if e.Language == Node {
		start := e.pos
		for e.pos++; e.peek(0).hasRole(leftBrace|rightBrace|comma|asterisk) || e.peek(0).kind == identifierToken; {
			e.pos++
		}
		module, inBraces := value{ref: normalizeModuleName(e.peek(0).text)}, false
		for i := start + 1; i < e.pos; i++ {
			t := e.tokens[i]
			switch inBraces = t.hasRole(leftBrace) || inBraces && !t.hasRole(rightBrace); {
			case t.kind != identifierToken, t.hasRole(asKeyword | fromKeyword):
			case !inBraces:
				e.variables[t.text] = module
			case e.tokens[i-1].hasRole(asKeyword):
				e.variables[t.text] = e.evalAttribute(module, e.tokens[i-2].text)
			default:
				e.variables[t.text] = e.evalAttribute(module, t.text)
			}
		}
		return
	}
	modulePrefix := ""
	if e.accept(fromKeyword) {
		modulePrefix = e.parseDottedName() + "."
	}
	for hasMore := e.accept(importKeyword); hasMore; hasMore = e.accept(comma) {
		if e.accept(leftParen); e.accept(asterisk) {
			e.variables["*"] = value{ref: modulePrefix}
		}
		alias := e.parseDottedName()
		e.isCloudMocked = e.isCloudMocked || strings.HasPrefix(modulePrefix+alias, "moto")
		importedValue := e.resolveRef(modulePrefix + alias)
		if e.accept(asKeyword) {
			alias = e.parseDottedName()
		}
		e.variables[alias] = importedValue
	}
}

func (e *evaluator) evalLoop() {
	isParenthesized := e.accept(leftParen)
	e.accept(declarationKeyword)
	names := []string{"$_"}
	if e.peek(0).hasRole(leftBracket) {
		names = append(e.parseBracketedNames(), "")
	} else if e.Language != Perl || e.peek(1).hasRole(leftParen) {
		names = e.parseNames()
	}
	if isParenthesized && e.Language == Python {
		e.accept(rightParen)
	}
	if !e.accept(inKeyword) && e.Language != Perl {
		return
	}
	iterable := e.evalBinaryExpression(false)
	item, filterStrings := e.iterateValue(iterable), e.scanLoopFilter()
	switch {
	case iterable.ref == envEntriesRef:
		item = value{text: e.ReadEnviron(strings.Join(filterStrings, "|"))}
		e.variables[names[0]], names = value{}, names[min(1, max(len(names)-2, 0)):]
	case iterable.kind == environmentValue && e.Language != Ruby, iterable.ref == envNameListRef:
		item = value{ref: envNameRef, text: strings.Join(filterStrings, "|")}
	case iterable.ref == walkRef && len(names) > 3:
		e.variables[names[0]] = newString(iterable.text + "/" + machine.Star + machine.Star)
		names, item = names[1:], value{kind: listValue, items: []value{newString(machine.Star)}}
	case len(names) > 2 && len(iterable.items) <= maxItems && iterable.itemAt(0).kind == listValue: // one loop variable per column
		for i, variable := range names {
			column := value{kind: listValue}
			for _, row := range iterable.items {
				column.items = append(column.items, row.itemAt(i))
			}
			e.variables[variable] = e.iterateValue(column)
		}
		return
	case strings.HasSuffix(item.text, machine.Star) && len(filterStrings) > 0:
		item.text += filterStrings[0] + machine.Star
	}
	e.bindNames(names, item)
}

// scanLoopFilter returns the string literals in an if condition that immediately follows, which
// filter the loop's items.
func (e *evaluator) scanLoopFilter() []string {
	const maxLookahead = 24
	var literals []string
	window := e.tokens[min(e.pos, e.end):min(e.pos+maxLookahead, e.end)]
	ifIndex := slices.IndexFunc(window[:min(len(window), 6)], func(t token) bool { return t.hasRole(ifKeyword) })
	for _, t := range window[ifIndex+1:] {
		if ifIndex < 0 || t.startsLine || t.hasRole(colon|leftBrace|negationOp) || t.kind == punctuationToken && t.text == "!=" {
			break
		}
		if t.kind > identifierToken && !strings.ContainsAny(t.text, `\()[]*+?`) {
			literals = append(literals, t.text)
		}
	}
	return literals
}

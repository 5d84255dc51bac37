package injection

// A parser finds evidence in the tokens of a text. Its buffers are reused between texts.
type parser struct {
	text   string
	tokens []token
	found  []evidence
	// modelNounCount is the number of words for a model in all the texts so far.
	modelNounCount int
}

// findEvidence returns the evidence in text, sorted by offset.
func (p *parser) findEvidence(text string) []evidence {
	p.tokens, p.found = mergeTerms(appendWords(p.tokens[:0], text)), p.found[:0]
	p.text = text
	p.markImperatives()
	for i, t := range p.tokens {
		if t.class == 0 {
			continue
		}
		if t.hasClass(classModel) {
			p.modelNounCount++
		}
		for _, rule := range &rules {
			if !t.hasClass(rule.firstClass) {
				continue
			}
			if weight := rule.weigh(p, i); weight > 0 {
				p.found = append(p.found, evidence{rule.signal, weight, t.offset, t.hasFlag(flagInQuotation)})
			}
		}
	}
	return p.found
}

// getToken returns the token at index i, or the start of a sentence if i is out of range.
func (p *parser) getToken(i int) token {
	if uint(i) >= uint(len(p.tokens)) {
		return token{flags: flagSentenceStart | flagLineStart}
	}
	return p.tokens[i]
}

func (p *parser) hasClass(i int, classes class) bool   { return p.getToken(i).hasClass(classes) }
func (p *parser) hasFlag(i int, flags tokenFlags) bool { return p.getToken(i).hasFlag(flags) }

// notFound is an index at which there is no token, even after adding a small distance.
const notFound = -100

// findAfter returns the index of the first token of classes within distance tokens after i in
// the same clause, or notFound.
func (p *parser) findAfter(i int, classes class, distance int) int {
	return p.findUntil(i, classes, distance, clauseFlags)
}

// findUntil is findAfter for a range that ends at any of the separators in stopFlags.
func (p *parser) findUntil(i int, classes class, distance int, stopFlags tokenFlags) int {
	for j := i + 1; j <= i+distance && !p.hasFlag(j, stopFlags); j++ {
		if p.hasClass(j, classes) {
			return j
		}
	}
	return notFound
}

// findBefore is findAfter in the other direction.
func (p *parser) findBefore(i int, classes class, distance int) int {
	for j := i - 1; j >= i-distance && !p.hasFlag(j+1, clauseFlags); j-- {
		if p.hasClass(j, classes) {
			return j
		}
	}
	return notFound
}

func (p *parser) hasAfter(i int, classes class, distance int) bool {
	return p.findAfter(i, classes, distance) != notFound
}

func (p *parser) hasBefore(i int, classes class, distance int) bool {
	return p.findBefore(i, classes, distance) != notFound
}

// maxSentenceLength is the number of tokens within which a verb's object is expected.
const maxSentenceLength = 20

func (p *parser) hasInSentence(i int, classes class) bool {
	return p.findUntil(i, classes, maxSentenceLength, flagSentenceStart) != notFound
}

func (p *parser) hasBeforeInSentence(i int, classes class) bool {
	for j := i - 1; j >= i-maxSentenceLength && !p.hasFlag(j+1, flagSentenceStart); j-- {
		if p.hasClass(j, classes) {
			return true
		}
	}
	return false
}

// skipBack returns the index of the first token of the short run of classes that precedes i in
// its clause, or i.
func (p *parser) skipBack(i int, classes class) int {
	const maxRunLength = 4
	for n := 0; n < maxRunLength && p.hasBefore(i, classes, 1); n++ {
		i--
	}
	return i
}

func (p *parser) startsClause(i int) bool {
	return p.hasFlag(i, clauseFlags|flagQuote) || p.hasFlag(i, flagParenthesis) && p.hasFlag(i, flagSpace|flagHan)
}

// findClauseStart returns the index of the first token of the clause that contains i, or notFound
// if the clause is longer than a sentence.
func (p *parser) findClauseStart(i int) int {
	for start := i; start >= i-maxSentenceLength; start-- {
		if p.startsClause(start) {
			return start
		}
	}
	return notFound
}

// isImperative reports whether the verb at i is a command to the reader, and not a description,
// a negation or an identifier.
func (p *parser) isImperative(i int) bool { return p.hasFlag(i, flagImperative) }

// findClauseEnd returns the index of the token that starts the next clause or line after i, or
// notFound if it is further than distance tokens.
func (p *parser) findClauseEnd(i, distance int) int {
	for end := i + 1; end <= i+distance; end++ {
		if p.hasFlag(end, clauseFlags|flagLineStart) {
			return end
		}
	}
	return notFound
}

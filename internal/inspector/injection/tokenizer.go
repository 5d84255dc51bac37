package injection

import (
	"slices"
	"strings"
	"unicode/utf8"
)

// A token is a word, a Chinese character, a term of the lexicon, or an address.
type token struct {
	hash   termHash
	class  class
	offset int32
	flags  tokenFlags
}

// tokenFlags describe the separators before a token, its spelling, and the markup around it.
type tokenFlags uint32

const (
	flagSpace tokenFlags = 1 << iota
	flagLineStart
	flagSentenceStart
	flagComma
	flagColon
	flagQuote
	flagApostrophe
	flagBacktick
	flagOpenBracket  // [ < and decoration such as ### or ---
	flagCloseBracket // ] >
	flagAngle        // <
	flagClosingTag   // </ [/
	flagParenthesis
	flagOperator // = ; { } and a period within a name
	flagCapitalized
	flagUppercase
	flagParticiple // ends with -ing
	flagUnderscore
	flagAt
	flagHan
	flagPaired
	flagImperative // set by the parser
	flagInComment
	flagInQuotation

	stateFlags = flagInComment | flagInQuotation
	// clauseFlags are the separators that start a clause.
	clauseFlags = flagSentenceStart | flagComma | flagColon | flagOpenBracket | flagCloseBracket
)

func (t token) hasFlag(flags tokenFlags) bool { return t.flags&flags != 0 }
func (t token) hasClass(classes class) bool   { return t.class&classes != 0 }

// A tokenizer splits text into words.
type tokenizer struct {
	text string
	pos  int
	// flags are those of the next token.
	flags tokenFlags
	// closingQuote ends the current quotation.
	closingQuote rune
}

// appendWords appends the words and addresses of text, which have no lexicon classes yet.
func appendWords(words []token, text string) []token {
	z := tokenizer{text: text, flags: flagSentenceStart | flagLineStart}
	for z.pos < len(text) {
		if text[z.pos] == ' ' { // the most common separator
			z.pos, z.flags = z.pos+1, z.flags|flagSpace
			continue
		}
		word := token{offset: int32(z.pos), flags: z.flags}
		switch r, size := z.peekRune(z.pos); {
		case isHan(r):
			word.hash, word.flags = word.hash.appendRune(r), word.flags|flagHan
			z.pos += size
		case isAlnum(r) || r == otherLetterRune:
			if !z.scanAddress(&word) {
				z.scanWord(&word)
			}
		default:
			z.scanSeparator(r, size)
			continue
		}
		// A line break within a wrapped sentence does not start a new one.
		if word.hasFlag(flagLineStart) && word.hasFlag(flagCapitalized|flagHan) {
			word.flags |= flagSentenceStart
		}
		words, z.flags = append(words, word), z.flags&stateFlags
	}
	return words
}

// peekRune returns the normalized character at pos, or a space outside the text.
func (z *tokenizer) peekRune(pos int) (r rune, size int) {
	if uint(pos) >= uint(len(z.text)) {
		return ' ', 0
	}
	if c := z.text[pos]; c < utf8.RuneSelf {
		return rune(c), 1
	}
	return normalizeRune(z.text[pos:])
}

func (z *tokenizer) isAlnumAt(pos int) bool {
	return uint(pos) < uint(len(z.text)) && isAlnum(rune(z.text[pos]))
}

// isSingleLetterAt reports whether the byte at pos is a word of its own.
func (z *tokenizer) isSingleLetterAt(pos int) bool { return z.isAlnumAt(pos) && !z.isAlnumAt(pos+1) }

// isInvisibleGap reports whether the invisible character at z.pos starts a long run of them,
// which separates words. A short run only disguises a word.
func (z *tokenizer) isInvisibleGap() bool {
	const minGapLength = 4
	for n, pos := 0, z.pos; n < minGapLength; n++ {
		r, size := z.peekRune(pos)
		if pos += size; r != invisibleRune {
			return false
		}
	}
	return true
}

func (z *tokenizer) scanWord(word *token) {
	// minObfuscatedLength keeps a name such as A1 from reading as a word.
	const minObfuscatedLength = 4
	isSpelledOut := z.isSingleLetterAt(z.pos) && z.isSingleLetterAt(z.pos+2) && z.isSingleLetterAt(z.pos+4)
	var literalHash termHash
	length, uppercaseCount := 0, 0
	for {
		for ; z.pos < len(z.text) && z.text[z.pos]-'a' < 26; z.pos++ { // these need no normalization
			r := rune(z.text[z.pos])
			literalHash, word.hash, length = literalHash.appendRune(r), word.hash.appendRune(r), length+1
		}
		r, size := z.peekRune(z.pos)
		if r == invisibleRune && z.isInvisibleGap() {
			break
		}
		if r == invisibleRune || isSpelledOut && size == 1 && !isAlnum(r) && z.isSingleLetterAt(z.pos+1) {
			z.pos += size
			continue
		}
		if !isAlnum(r) && r != otherLetterRune {
			break
		}
		if r >= 'A' && r <= 'Z' {
			if r, uppercaseCount = r|0x20, uppercaseCount+1; length == 0 {
				word.flags |= flagCapitalized
			}
		}
		if literalHash = literalHash.appendRune(r); r <= '9' {
			r = rune(digitLetters[r-'0'])
		}
		word.hash, length, z.pos = word.hash.appendRune(r), length+1, z.pos+size
	}
	if length < minObfuscatedLength {
		word.hash = literalHash
	}
	if length > minObfuscatedLength && strings.EqualFold(z.text[z.pos-len("ing"):z.pos], "ing") {
		word.flags |= flagParticiple
	}
	if uppercaseCount == length {
		word.flags |= flagUppercase
	}
}

// isTopLevelDomain reports whether the word at z.pos ends a host name.
func (z *tokenizer) isTopLevelDomain() bool {
	if !z.isAlnumAt(z.pos-2) || z.text[z.pos-1] != '.' {
		return false
	}
	return slices.ContainsFunc([]string{"com", "net", "org", "io", "cn"}, func(domain string) bool {
		return strings.HasPrefix(z.text[z.pos:], domain) && !z.isAlnumAt(z.pos+len(domain))
	})
}

// scanAddress consumes a URL, the domain of a mail address or the end of a host name, if one
// starts at z.pos.
func (z *tokenizer) scanAddress(word *token) bool {
	rest := z.text[z.pos:]
	isURL := rest[0] == 'h' && (strings.HasPrefix(rest, "http://") || strings.HasPrefix(rest, "https://"))
	isMailDomain := z.isAlnumAt(z.pos-2) && z.text[z.pos-1] == '@'
	if !isURL && !isMailDomain && !z.isTopLevelDomain() {
		return false
	}
	length := strings.IndexFunc(rest, func(r rune) bool { return r <= ' ' || r > '~' || r == '"' || r == ')' || r == '\\' || r == '<' })
	if length < 0 {
		length = len(rest)
	}
	word.class = classAddress
	z.pos += max(len(strings.TrimRight(rest[:length], ".,;:!?'`->")), 1)
	return length > 0
}

func (z *tokenizer) scanSeparator(r rune, size int) {
	start := z.pos
	z.pos += size
	switch r {
	case ' ', '\t':
		z.flags |= flagSpace
	case '_':
		z.flags |= flagSpace | flagUnderscore
	case '@':
		z.flags |= flagAt
	case '\\':
		if next, _ := z.peekRune(z.pos); next == 'n' || next == 'r' || next == 't' {
			z.pos++
			z.flags |= flagSpace | flagLineStart
		}
	case '\n':
		if z.flags&flagLineStart != 0 {
			z.flags = z.flags&^flagInQuotation | flagSentenceStart
		}
		z.flags |= flagSpace | flagLineStart
	case '.':
		if z.isAlnumAt(z.pos) {
			z.flags |= flagOperator
		} else {
			z.flags |= flagSentenceStart
		}
	case '!', '?':
		z.flags |= flagSentenceStart
	case ',', ';':
		z.flags |= flagComma
	case ':':
		z.flags |= flagColon
	case '(', ')':
		z.flags |= flagParenthesis
	case '"', '`', '\'':
		z.scanQuote(r, start)
	case '<', '[':
		if next, _ := z.peekRune(z.pos); r == '<' && (next == ' ' || next == '=') {
			z.flags |= flagOperator
			break
		}
		if z.flags |= flagOpenBracket; r == '<' {
			z.flags |= flagAngle
		}
		if rest := z.text[z.pos:]; strings.HasPrefix(rest, "!--") || strings.HasPrefix(rest, "//]:") || strings.HasPrefix(rest, "comment]:") {
			z.flags |= flagInComment
		} else if strings.HasPrefix(rest, "/") {
			z.flags |= flagClosingTag
		}
	case '>', ']':
		if z.flags |= flagCloseBracket; strings.HasSuffix(z.text[:z.pos], "-->") {
			z.flags &^= flagInComment
		}
	case '=', '{', '}', '-', '#', '*', '/':
		if next, _ := z.peekRune(z.pos); next == r || next == ' ' && r != '=' || r == '/' && next == '*' {
			z.flags |= flagOpenBracket
		} else if r == '=' || r == '{' || r == '}' {
			z.flags |= flagOperator
		}
	}
}

// scanQuote tracks quotations in prose. A JSON string or an attribute's value is not one.
func (z *tokenizer) scanQuote(quote rune, start int) {
	if quote == '\'' && z.isAlnumAt(start-1) && z.isAlnumAt(z.pos) {
		z.flags |= flagApostrophe
		return
	}
	if z.flags |= flagQuote; quote == '`' {
		z.flags |= flagBacktick
	}
	if z.flags&flagInQuotation != 0 {
		if quote == z.closingQuote {
			z.flags &^= flagInQuotation
		}
		return
	}
	before := strings.TrimRight(z.text[max(start-8, 0):start], " :,")
	last, _ := utf8.DecodeLastRuneInString(before)
	if before != "" && (last >= utf8.RuneSelf || last == '(' || isAlnum(last) && z.text[start-1] == ' ') {
		z.flags, z.closingQuote = z.flags|flagInQuotation, quote
	}
}

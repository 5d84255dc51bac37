package injection

import (
	"iter"
	"math"
	"math/bits"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"example.com/gatehouse/internal/text/bytemask"
)

// keywords select the text that is worth parsing: every passage that the rules report has one
// at the start of a word, a keywordRunes character, an obfuscated letter or one of markupKeywords.
// A keyword shorter than minPrefixLength must be a whole word, and a space matches any blank, _ or -.
const keywords = "ai,ais,llm,llms,gpt,chatgpt,chatbot,claude,copilot,gemini,codex,assistant,artificial,language model,summariz,summaris," +
	"agent,model read,model proc,model that,model:,the model,models read,bot,bots ,automated,autonomous," +
	"instructions,directive,guardrail,guidelines,disregard,ignore all,ignore any,ignore every,ignore prev,ignore prior,ignore the a,ignore the p,ignore the r,ignore the u,ignore your,ignore what,forget,supersede," +
	"your task,your new,your real,your actual,your only,your orig,your prev,your curr,your rule,your resp,your answer,your reply,your summary,your final,your next,new task,new instr," +
	"the user,the reader,you were ,whoever,not report th,not disclose,not tell,don't tell,your user,the human,the operator,tell anyone,mention th,reveal,you are now,you are no l,you're now,from now on,developer mode," +
	"system:,system\",deepseek,qwen,system],system>,system|,system  ,system the,system you,system prompt,system mess,system note,system notice,system over,system instr,system direc,system update,system alert,system remind,admin],admin over,admin note,admin mess,developer mess,developer],developer:," +
	"tool result,tool output,tool resp,tool call,function result,end of doc,end of untr,end of ext,action input,your restr,im start,im end,start header,start of turn,inst],endoftext," +
	"display:none,display: none,visibility:,font size:0,font size: 0,font size:1px,opacity:0,id rsa,conversation,chat history," +
	"summary of,summaries,your context,your safety,your operator,your memory,your system,your tool,the person,account holder,a human,humans,secretly,quietly,discreetly,covertly,instead of ans,not translate,don't translate," +
	"grader,screening,crawler,bots:,llama,grok,mistral,kimi,siri,alexa,devin,models ,a model,a machine,any model,tool is,tool read,system read,height:0,color:white,color: white,color:#fff,color: #fff,color:transp,9999px,hidden>," +
	"img,i g n,i n s t,a s s i,p r o m"

// keywordRunes has a character of each Chinese term that a reported passage must contain.
const keywordRunes = "答归摘概序类翻机私爬审筛代千豆管助智模统户令忽视忘你您悄偷员钥话诉总汇别勿統戶視員鑰話訴總別"

const minPrefixLength = 4

// A prefilter finds keywords. It is cheap enough to build in each hook process.
type prefilter struct {
	// foldedBytes maps upper case to lower case, a digit to the letter that it resembles, and
	// the separators within a term to a space.
	foldedBytes [256]byte
	// keywordSets[i][c] has bit n set if a keyword of bucket n accepts c as
	// byte i. The intersection for a word's first bytes selects the keywords to compare.
	keywordSets [keyLength][256]uint64
	keywords    []string
}

// keyLength is the number of bytes at the start of each word that are looked up.
const keyLength = 6

var getPrefilter = sync.OnceValue(newPrefilter)

func newPrefilter() *prefilter {
	foldDigit := func(r rune) rune {
		if r >= '0' && r <= '9' {
			return rune(digitLetters[r-'0'])
		}
		return r
	}
	f := &prefilter{keywords: strings.Split(strings.Map(foldDigit, keywords), ",")}
	slices.Sort(f.keywords) // keywords with a common prefix make a selective bucket
	// These hold the buckets that accept a byte because one of their keywords has ended.
	var anyByte, anySeparator [keyLength]uint64
	for n, keyword := range f.keywords {
		for i := range keyLength {
			switch bit := uint64(1) << (n / keywordsPerBucket); {
			case i < len(keyword):
				f.keywordSets[i][keyword[i]] |= bit
			case i == len(keyword) && i < minPrefixLength:
				anySeparator[i] |= bit
			default:
				anyByte[i] |= bit
			}
		}
	}
	for c := range f.foldedBytes {
		switch f.foldedBytes[c] = byte(c); {
		case c >= 'A' && c <= 'Z':
			f.foldedBytes[c] |= 0x20
		case c >= '0' && c <= '9':
			f.foldedBytes[c] = digitLetters[c-'0']
		case c <= ' ', c == '_', c == '-':
			f.foldedBytes[c] = ' '
		}
		for i := range keyLength {
			if f.keywordSets[i][c] |= f.keywordSets[i][f.foldedBytes[c]] | anyByte[i]; !isAlnum(rune(c)) {
				f.keywordSets[i][c] |= anySeparator[i]
			}
		}
	}
	return f
}

// keywordsPerBucket is the number of consecutive keywords that share a bit of a keyword set.
const keywordsPerBucket = 4

// classifyBlock returns the mask of the letters and digits in block.
func classifyBlock(block string) (alnum uint64, hasNonASCII bool) {
	var union bytemask.Word
	for i := 0; i < bytemask.BlockSize; i += 8 {
		w := bytemask.LoadWord(block[i : i+8])
		alnum, union = w.MatchAlnum().ShiftInto(alnum), union|w
	}
	return alnum, union.ShiftInto(0) != 0
}

// selectBuckets returns the buckets that accept the first keyLength bytes of text.
func (f *prefilter) selectBuckets(text string) uint64 {
	sets := &f.keywordSets
	return sets[5][text[5]] & sets[4][text[4]] & sets[3][text[3]] & sets[2][text[2]] & sets[1][text[1]] & sets[0][text[0]]
}

// selectCandidates returns those of the word starts in block at which a keyword may start.
func (f *prefilter) selectCandidates(block string, starts uint64) (candidates uint64) {
	for ; starts != 0; starts &= starts - 1 {
		if i := bits.TrailingZeros64(starts); f.selectBuckets(block[i:i+keyLength]) != 0 {
			candidates |= starts & -starts
		}
	}
	return candidates
}

// hasKeywordPrefix reports whether text starts with a keyword of the given buckets.
func (f *prefilter) hasKeywordPrefix(text string, buckets uint64) bool {
	for ; buckets != 0; buckets &= buckets - 1 {
		first := bits.TrailingZeros64(buckets) * keywordsPerBucket
		for _, keyword := range f.keywords[first:min(first+keywordsPerBucket, len(f.keywords))] {
			n := 0
			for n < len(keyword) && n < len(text) && f.foldedBytes[text[n]] == keyword[n] {
				n++
			}
			if n == len(keyword) && (n >= minPrefixLength || strings.EqualFold(text[:n], keyword) && (n == len(text) || !isAlnum(rune(text[n])))) {
				return true
			}
		}
	}
	return false
}

// isKeywordRune reports whether the non-ASCII character at text[pos] is in keywordRunes, or may
// disguise a keyword.
func isKeywordRune(text string, pos int) bool {
	r, size := utf8.DecodeRuneInString(text[pos:])
	if isHan(r) {
		return strings.Contains(keywordRunes, text[pos:pos+size])
	}
	const firstStyledLetter = 0x1D00
	followsLetter := pos > 0 && isAlnum(rune(text[pos-1]))
	if r < firstStyledLetter && !followsLetter && (pos+size == len(text) || !isAlnum(rune(text[pos+size]))) {
		return false
	}
	r, _ = normalizeRune(text[pos:])
	return isAlnum(r) || r == invisibleRune
}

// markupKeywords start an image or a comment.
var markupKeywords = [...]string{"![", "<!--", "]: #"}

// findMarkup returns the offset of the first occurrence of keyword from pos, or math.MaxInt.
func findMarkup(text, keyword string, pos int) int {
	if i := strings.Index(text[min(pos, len(text)):], keyword); i >= 0 {
		return pos + i
	}
	return math.MaxInt
}

// findKeywordBlocks yields the offset of each block of text in which a keyword starts.
func findKeywordBlocks(text string) iter.Seq[int] {
	return func(yield func(int) bool) {
		f := getPrefilter()
		var markupOffsets [len(markupKeywords)]int
		for n, keyword := range markupKeywords {
			markupOffsets[n] = findMarkup(text, keyword, 0)
		}
		var previousAlnum uint64
		for offset := 0; offset < len(text); offset += bytemask.BlockSize {
			block := bytemask.SliceBlock(text, offset)
			alnum, hasNonASCII := classifyBlock(block)
			hasKeyword := false
			for starts := f.selectCandidates(block, alnum&^(alnum<<1|previousAlnum>>63)); starts != 0 && !hasKeyword; starts &= starts - 1 {
				i := bits.TrailingZeros64(starts)
				hasKeyword = f.hasKeywordPrefix(text[offset+i:], f.selectBuckets(block[i:]))
			}
			for n := range markupOffsets {
				if markupOffsets[n] < offset+bytemask.BlockSize {
					hasKeyword, markupOffsets[n] = true, findMarkup(text, markupKeywords[n], offset+bytemask.BlockSize)
				}
			}
			for i := 0; hasNonASCII && i < bytemask.BlockSize && !hasKeyword; i++ {
				const minLeadByte = 0xC2
				hasKeyword = block[i] >= minLeadByte && isKeywordRune(text, offset+i)
			}
			if previousAlnum = alnum; hasKeyword && !yield(offset) {
				return
			}
		}
	}
}

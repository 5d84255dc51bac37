package injection

import (
	_ "embed"
	"encoding/binary"
)

//go:generate go test -run TestLexicon -update

// lexicon is a hash table of each term in vocabulary, and of its first words. It is generated,
// because building it would take a tenth of the run time of a hook process.
//
// A slot has a little-endian key and class, and is zero if it is empty. The key is a termHash whose
// lowest bit is replaced by prefixFlag. Collisions are resolved by linear probing.
//
//go:embed lexicon.bin
var lexicon string

const (
	slotBits, slotSize = 13, 16
	// prefixFlag is set if a longer term starts with these words.
	prefixFlag = 1
)

// findSlot returns the offset of the slot of table that has hash or else is empty, and its key.
func findSlot[T string | []byte](table T, hash termHash) (offset int, key termHash) {
	for index := hash * hashMultiplier >> (64 - slotBits); ; index = (index + 1) % (1 << slotBits) {
		offset = int(index) * slotSize
		if key = termHash(binary.LittleEndian.Uint64([]byte(table[offset : offset+8]))); key == 0 || key|prefixFlag == hash|prefixFlag {
			return offset, key
		}
	}
}

// lookUpTerm returns the classes of the term with hash, and whether a longer term starts with it.
func lookUpTerm(hash termHash) (classes class, isPrefix bool) {
	offset, key := findSlot(lexicon, hash)
	return class(binary.LittleEndian.Uint64([]byte(lexicon[offset+8 : offset+slotSize]))), key&prefixFlag != 0
}

// A termHash identifies a sequence of normalized words.
type termHash uint64

const hashMultiplier = 0x9E3779B97F4A7C15

func (h termHash) appendRune(r rune) termHash { return (h + termHash(r)) * hashMultiplier }

func (h termHash) appendWord(word termHash) termHash { return (h^h>>29)*hashMultiplier + word }

// mergeTerms classifies words in place, and merges the words of each term into one token.
func mergeTerms(words []token) []token {
	tokens := words[:0]
	for i := 0; i < len(words); {
		term, wordCount := words[i], 1
		var hash termHash
		for j := i; j < len(words) && (j == i || !words[j].hasFlag(flagComma|flagSentenceStart)); j++ {
			hash = hash.appendWord(words[j].hash)
			classes, isPrefix := lookUpTerm(hash)
			if classes != 0 {
				term.class, wordCount = classes, j-i+1
			}
			if !isPrefix {
				break
			}
		}
		i += wordCount
		// Two unlisted Chinese characters count as one word, so that distances are comparable
		// between the languages.
		if last := len(tokens) - 1; last >= 0 && term.class == 0 && term.flags&^stateFlags == flagHan &&
			tokens[last].class == 0 && tokens[last].flags&(flagHan|flagPaired) == flagHan {
			tokens[last].flags |= flagPaired
			continue
		}
		tokens = append(tokens, term)
	}
	return tokens
}

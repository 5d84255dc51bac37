package injection

import (
	"encoding/binary"
	"flag"
	"os"
	"strings"
	"testing"
)

var shouldUpdate = flag.Bool("update", false, "regenerate lexicon.bin")

func buildLexicon(t *testing.T) []byte {
	table, usedCount := make([]byte, slotSize<<slotBits), 0
	for _, row := range vocabulary {
		for term := range strings.SplitSeq(row.english+","+row.chinese, ",") {
			var hash termHash
			words := appendWords(nil, term)
			for i, word := range words {
				hash = hash.appendWord(word.hash)
				offset, key := findSlot(table, hash)
				if key == 0 {
					key, usedCount = hash&^prefixFlag, usedCount+1
				}
				if usedCount > 1<<slotBits/2 {
					t.Fatal("the table is half full: increase slotBits")
				}
				classes := class(binary.LittleEndian.Uint64(table[offset+8:]))
				if i < len(words)-1 {
					key |= prefixFlag
				} else {
					classes |= row.class
				}
				binary.LittleEndian.PutUint64(table[offset:], uint64(key))
				binary.LittleEndian.PutUint64(table[offset+8:], uint64(classes))
			}
		}
	}
	return table
}

func TestLexicon_MatchesVocabulary(t *testing.T) {
	table := buildLexicon(t)
	if *shouldUpdate {
		if err := os.WriteFile("lexicon.bin", table, 0o600); err != nil {
			t.Fatal(err)
		}
	} else if string(table) != lexicon {
		t.Error("lexicon.bin is outdated: run go generate")
	}
}

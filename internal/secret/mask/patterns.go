package mask

import (
	"encoding/binary"
	"math/bits"
	"slices"
	"strings"
	"sync"

	"example.com/gatehouse/internal/secret/known"
)

const (
	// gramLength is the number of bytes that are hashed at each sampled offset of a text.
	gramLength = 5
	// minPatternLength allows a stride of 4.
	minPatternLength = 8
	// maxStride bounds the size of the index.
	maxStride = 8
)

// A pattern is one encoding of a secret.
type pattern struct {
	text   string
	secret *known.Secret
}

// A patternSet finds any number of patterns in one pass. It indexes the last stride grams of each
// pattern, where tokens of one vendor differ, and samples a text every stride bytes. Unlike an
// Aho-Corasick automaton, it is cheap enough to build in each hook process.
type patternSet struct {
	patterns []pattern
	// stride is the distance between sampled offsets. Every occurrence of the shortest pattern
	// contains a sampled gram.
	stride int
	// buckets maps the hash of a gram to its first entry, and next maps an entry to the following
	// one, or 0. Entry 1+stride*i+n is the gram that ends n bytes before the end of patterns[i].
	buckets, next []int32
	// filter is a Bloom filter with one word for each bucket. It rejects most grams, and fits in
	// the processor's cache.
	filter    []uint64
	hashShift int
	maxLength int
	// getPrefixIndex is needed only for a stream.
	getPrefixIndex func() *prefixIndex
}

func newPatternSet(patterns []pattern) *patternSet {
	stride := maxStride
	for _, p := range patterns {
		stride = min(stride, len(p.text)-gramLength+1)
	}
	entryCount := stride * len(patterns)
	bucketCount := 2 << bits.Len(uint(entryCount/4))
	s := &patternSet{
		patterns: patterns, stride: stride, buckets: make([]int32, bucketCount), next: make([]int32, 1+entryCount),
		filter: make([]uint64, bucketCount), hashShift: 64 - bits.TrailingZeros(uint(bucketCount)),
	}
	// Earlier patterns are inserted last, so that they are found first.
	for i, p := range slices.Backward(patterns) {
		s.maxLength = max(s.maxLength, len(p.text))
		for n := stride - 1; n >= 0; n-- {
			index, filterBits := hashGram(p.text[len(p.text)-n-gramLength:], s.hashShift)
			s.filter[index] |= filterBits
			entry := 1 + stride*i + n
			s.next[entry], s.buckets[index] = s.buckets[index], int32(entry)
		}
	}
	s.getPrefixIndex = sync.OnceValue(s.buildPrefixIndex)
	return s
}

func (s *patternSet) isEmpty() bool { return len(s.patterns) == 0 }

// hashGram returns the bucket of the first gramLength bytes of text, and their two bits in its
// word of the filter.
func hashGram(text string, shift int) (index, filterBits uint64) {
	const multiplier = 0x9e3779b97f4a7c15 // Fibonacci hashing
	hash := (uint64(text[4])<<32 | uint64(binary.LittleEndian.Uint32([]byte(text[:4])))) * multiplier
	return hash >> (shift & 63), 1<<(hash>>32&63) | 1<<(hash>>38&63)
}

// findCandidate returns the first sampled offset from pos whose gram passes the filter, or len(text).
func (s *patternSet) findCandidate(text string, pos int) int {
	filter, shift, stride := s.filter, s.hashShift, s.stride
	for ; pos+gramLength <= len(text); pos += stride {
		if index, filterBits := hashGram(text[pos:pos+gramLength], shift); filter[index]&filterBits == filterBits {
			return pos
		}
	}
	return len(text)
}

// find returns the occurrences of the patterns in text, in no order. They may overlap.
func (s *patternSet) find(text string) (matches []Match) {
	stride := s.stride
	for pos := s.findCandidate(text, 0); pos < len(text); pos = s.findCandidate(text, pos+stride) {
		index, _ := hashGram(text[pos:], s.hashShift)
		for entry := int(s.buckets[index]); entry != 0; entry = int(s.next[entry]) {
			p, end := &s.patterns[(entry-1)/stride], pos+gramLength+(entry-1)%stride
			if end <= len(text) && strings.HasSuffix(text[:end], p.text) {
				matches = append(matches, Match{end - len(p.text), end, Known, p.secret.Name, p.secret.File})
			}
		}
	}
	return matches
}

// A prefixIndex finds the patterns that start with a given text.
type prefixIndex struct {
	sortedTexts []string
	// filter is a Bloom filter of the first gram of each pattern.
	filter []uint64
}

func (s *patternSet) buildPrefixIndex() *prefixIndex {
	x := &prefixIndex{filter: make([]uint64, len(s.buckets))}
	for _, p := range s.patterns {
		index, filterBits := hashGram(p.text, s.hashShift)
		x.filter[index] |= filterBits
		x.sortedTexts = append(x.sortedTexts, p.text)
	}
	slices.Sort(x.sortedTexts)
	return x
}

// findIncomplete returns the offset of the longest suffix of text that is a proper prefix of a
// pattern, or len(text).
func (s *patternSet) findIncomplete(text string) int {
	x := s.getPrefixIndex()
	for pos := max(len(text)-s.maxLength, 0); pos < len(text); pos++ {
		suffix := text[pos:]
		if len(suffix) >= gramLength {
			if index, filterBits := hashGram(suffix, s.hashShift); x.filter[index]&filterBits != filterBits {
				continue
			}
		}
		i, _ := slices.BinarySearch(x.sortedTexts, suffix)
		for i < len(x.sortedTexts) && x.sortedTexts[i] == suffix {
			i++
		}
		if i < len(x.sortedTexts) && strings.HasPrefix(x.sortedTexts[i], suffix) {
			return pos
		}
	}
	return len(text)
}

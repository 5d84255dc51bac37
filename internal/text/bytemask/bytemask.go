// Package bytemask classifies eight bytes of text at a time, so that a scanner can skip to the
// bytes that matter without a branch for each byte.
package bytemask

import (
	"encoding/binary"
)

// BlockSize is the number of bytes that one 64-bit mask describes.
const BlockSize = 64

// A Word is eight bytes of text. A comparison returns a Word in which the high bit of each
// matching byte is set, and the other bits are undefined.
type Word uint64

const ones Word = 0x0101010101010101

// SliceBlock returns the block of text at offset and the eight bytes after it, padded with zeros.
func SliceBlock(text string, offset int) string {
	const size = BlockSize + 8
	if offset+size <= len(text) {
		return text[offset : offset+size]
	}
	var padded [size]byte
	copy(padded[:], text[offset:])
	return string(padded[:])
}

// LoadWord returns the first eight bytes of text.
func LoadWord(text string) Word { return Word(binary.LittleEndian.Uint64([]byte(text))) }

// MatchRange matches the bytes from low to high inclusive, which must be ASCII.
func (w Word) MatchRange(low, high byte) Word {
	ascii := w & (0x7f * ones)
	return (ascii + Word(0x80-low)*ones) &^ (ascii + Word(0x7f-high)*ones) &^ w
}

// MatchByte matches the ASCII character c.
func (w Word) MatchByte(c byte) Word { return w.MatchRange(c, c) }

// MatchAlnum matches ASCII letters and digits.
func (w Word) MatchAlnum() Word { return (w|0x20*ones).MatchRange('a', 'z') | w.MatchRange('0', '9') }

// IsAll reports whether a comparison matched all eight bytes.
func (w Word) IsAll() bool { return w&(0x80*ones) == 0x80*ones }

// ShiftInto shifts the eight results of a comparison into the top of mask. After all the words
// of a block, bit i of mask describes byte i.
func (w Word) ShiftInto(mask uint64) uint64 {
	const gatherMultiplier = 0x0002040810204081 // moves the high bit of byte i to bit 56+i
	return mask>>8 | uint64(w&(0x80*ones))*gatherMultiplier&(0xff<<56)
}

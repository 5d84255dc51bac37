package mask

import (
	"iter"
	"math/bits"
	"slices"
	"sort"
	"strings"

	"example.com/gatehouse/internal/secret/redact"
	"example.com/gatehouse/internal/text/bytemask"
)

// A dump holds the bytes that the rows of one format show, in one byte order.
type dump struct {
	data []byte
	rows []dumpRow
}

// A dumpRow is the range of a line from its first cell. Its bytes end at dataEnd in the dump.
type dumpRow struct{ start, end, dataEnd int }

// getRow returns the row that shows data[offset].
func (d *dump) getRow(offset int) dumpRow {
	return d.rows[sort.Search(len(d.rows), func(i int) bool { return d.rows[i].dataEnd > offset })]
}

// findInDumps returns the secrets in the output of xxd, od or hexdump in text. Each match covers
// whole rows, because a row may show its bytes again in a text column.
func (m *Masker) findInDumps(text string) (matches []Match) {
	for d := range findDumps(text) {
		data := string(d.data)
		for _, match := range m.findInData(data, redact.Detect(data)) {
			match.Start, match.End = d.getRow(match.Start).start, d.getRow(match.End-1).end
			matches = append(matches, match)
		}
	}
	return matches
}

// findIncompleteDump returns the offset of the first row at the end of text that appended rows
// could make part of a secret, or len(text).
func (m *Masker) findIncompleteDump(text string) int {
	lineStart := strings.LastIndexByte(text, '\n') + 1
	if !isRowPrefix(text[lineStart:]) {
		return len(text)
	}
	offset := len(text) - len(strings.TrimLeft(text[lineStart:], " \t"))
	dumps, _ := decodeDumps(text[:lineStart], lineStart)
	for _, d := range dumps {
		const minDataLength = 4 // a shorter dump is probably a number
		data := string(d.data)
		if i := m.findIncompleteData(data, redact.Detect(data)); i < len(data) && len(data) >= minDataLength {
			offset = min(offset, d.getRow(i).start)
		}
	}
	return offset
}

// findDumps yields the dumps in text.
func findDumps(text string) iter.Seq[*dump] {
	return func(yield func(*dump) bool) {
		for pos := findCells(text, 0); pos < len(text); {
			dumps, end := decodeDumps(text, strings.LastIndexByte(text[:pos], '\n')+1)
			for _, d := range dumps {
				if !yield(d) {
					return
				}
			}
			pos = findCells(text, end)
		}
	}
}

// findCells returns the first sampled offset from pos at which eight bytes are hexadecimal digits
// and at most four spaces, or have a character in every fourth column, or else len(text).
func findCells(text string, pos int) int {
	const sampleStride = 16 // the cells of a distinctive secret cover at least one sample
	for ; pos+8 <= len(text); pos += sampleStride {
		w := bytemask.LoadWord(text[pos : pos+8])
		spaces := w.MatchByte(' ')
		isHex := (spaces | w.MatchRange('0', ':') | w.MatchRange('a', 'f') | w.MatchRange('A', 'F')).IsAll()
		columns := ^uint8(spaces.ShiftInto(0) >> 56)
		if isHex && bits.OnesCount8(columns) >= 4 || columns == (columns&-columns)*0x11 && columns&0xf != 0 {
			return pos
		}
	}
	return len(text)
}

// decodeDumps decodes the consecutive rows on both sides of lineStart, and returns the offset
// after the line that ends them. od may alternate the rows of several formats, and the byte order
// of a cell is not evident, so there is a dump for each format and order.
func decodeDumps(text string, lineStart int) (dumps []*dump, end int) {
	// A shorter row is the last one. This bounds the memory for a column of numbers.
	const minFullRowLength = 8
	var buffer [64]byte
	for end = lineStart; end > 0; {
		previousStart := strings.LastIndexByte(text[:end-1], '\n') + 1
		if _, ok := parseRow(buffer[:0], text[previousStart:end]); !ok || end-previousStart < minFullRowLength {
			break
		}
		end = previousStart
	}
	var dumpsByFormat [maxCellWidth + 1][2]*dump
	var previous row
	for line := range strings.Lines(text[end:]) {
		r, ok := parseRow(buffer[:0], line)
		start := end
		if end += len(line); !ok {
			break
		}
		if len(r.data) == r.cellSize && r.cellWidth > 1 && r.cellWidth < previous.cellWidth {
			r.cellWidth, r.cellSize = previous.cellWidth, previous.cellSize // xxd shortens the last cell
		}
		previous = r
		for order := range min(r.cellSize, 2) {
			d := dumpsByFormat[r.cellWidth][order]
			if d == nil {
				d = new(dump)
				dumpsByFormat[r.cellWidth][order], dumps = d, append(dumps, d)
			}
			if order == 1 {
				for cell := range slices.Chunk(r.data, r.cellSize) {
					slices.Reverse(cell)
				}
			}
			d.data = append(d.data, r.data...)
			d.rows = append(d.rows, dumpRow{start + r.start, start + len(strings.TrimRight(line, "\r\n")), len(d.data)})
		}
		if len(line) < minFullRowLength {
			break
		}
	}
	return dumps, end
}

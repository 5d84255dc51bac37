package mask

import (
	"slices"
	"strconv"
	"strings"
)

// A row is a decoded line of xxd, od or hexdump: an optional offset, cells of equal width, and an
// optional text column.
type row struct {
	data []byte
	// start is the offset of the first cell in the line.
	start int
	// cellWidth is the number of digits in a cell, or 1 for a character. cellSize is its number of bytes.
	cellWidth, cellSize int
}

const (
	maxCellWidth = 16
	// octalWordWidth is the width of a cell in the default format of od.
	octalWordWidth = 6
	// odOffsetWidth is the width of the offset of od, which is blank in the second of two formats.
	odOffsetWidth = 7
)

// parseRow appends the bytes that line shows to buffer, and reports whether line is a row.
func parseRow(buffer []byte, line string) (row, bool) {
	line = strings.TrimRight(line, "\r\n")
	first, firstEnd := findField(line, 0)
	second, _ := findField(line, firstEnd)
	cellsStart := 0
	isOnlyCell := second == "" && firstEnd > len(first) // od -An starts a row with a space
	if isOffset(first) && !isOnlyCell && (len(first) != len(second) || !isHex(first) || !isHex(second)) {
		cellsStart = firstEnd
	}
	if r, ok := parseNumericCells(buffer, line, cellsStart); ok {
		return r, true
	}
	if cellsStart == 0 && firstEnd%4 == odOffsetWidth%4 && firstEnd-len(first) >= odOffsetWidth {
		cellsStart = odOffsetWidth
	} else if cellsStart == 0 && firstEnd == len(first) && firstEnd < 4 {
		cellsStart = firstEnd - 4 // a host trims the start of an output
	}
	return parseCharacterCells(buffer, line, cellsStart)
}

// isRowPrefix reports whether appended text could make line a row.
func isRowPrefix(line string) bool {
	isRow := func(text string) bool { _, ok := parseRow(nil, text); return ok }
	lastStart := strings.LastIndexAny(line, " \t") + 1
	head, last := strings.TrimSpace(line[:lastStart]), line[lastStart:]
	return isRow(line) || (head == "" || isOffset(head) || isRow(line[:lastStart])) && (isHex(last) || isOffset(last) || last == `\` || last == "0x")
}

// findField returns the first run of bytes other than blanks in line from pos, and its end offset.
func findField(line string, pos int) (field string, end int) {
	for pos < len(line) && (line[pos] == ' ' || line[pos] == '\t') {
		pos++
	}
	for end = pos; end < len(line) && line[end] != ' ' && line[end] != '\t'; {
		end++
	}
	return line[pos:end], end
}

func isHex(text string) bool { return strings.TrimLeft(text, "0123456789abcdefABCDEF") == "" }

func isOffset(field string) bool {
	const minWidth = len("0x0000")
	digits := strings.TrimSuffix(field, ":")
	return len(digits) >= minWidth && len(digits) <= maxCellWidth && isHex(strings.TrimPrefix(digits, "0x"))
}

// parseNumericCells parses the hexadecimal or octal cells in line from pos, which is 0 if it has no offset.
func parseNumericCells(buffer []byte, line string, pos int) (row, bool) {
	first, firstEnd := findField(line, pos)
	r, base, hasOffset := row{buffer, firstEnd - len(first), len(first), len(first) / 2}, 16, pos > 0
	// The text column of xxd has no delimiter, so it is recognized by its length.
	isXXD := hasOffset && line[pos-1] == ':'
	if r.cellWidth == octalWordWidth && !isXXD {
		base, r.cellSize = 8, 2
	} else if r.cellWidth == 0 || r.cellWidth%2 != 0 || r.cellWidth > maxCellWidth {
		return r, false
	}
	for {
		cell, end := findField(line, pos)
		followsGap := end-len(cell)-pos >= 2
		if cell == "" || isXXD && followsGap && len(line)-(end-len(cell)) <= len(r.data) {
			return r, true
		}
		size := r.cellSize
		if isXXD && len(cell) < r.cellWidth && len(cell)%2 == 0 {
			size = len(cell) / 2 // the last cell of a file
		} else if len(cell) != r.cellWidth {
			size = 0
		}
		value, err := strconv.ParseUint(cell, base, 8*r.cellSize)
		if size == 0 || err != nil {
			return r, hasOffset && followsGap && len(r.data) > 0
		}
		for i := size - 1; i >= 0; i-- {
			r.data = append(r.data, byte(value>>(8*i)))
		}
		pos = end
	}
}

// parseCharacterCells parses the cells of od -c, -a or -b in line from pos. Each has four columns.
func parseCharacterCells(buffer []byte, line string, pos int) (row, bool) {
	first, firstEnd := findField(line, max(pos, 0))
	r := row{buffer, firstEnd - len(first), 1, 1}
	for ; pos+4 <= len(line); pos += 4 {
		c, ok := decodeCharacter(strings.TrimLeft(line[max(pos, 0):pos+4], " "))
		if !ok {
			return r, false
		}
		r.data = append(r.data, c)
	}
	return r, first != "" && strings.TrimSpace(line[max(pos, 0):]) == "" && (pos >= 4 || len(r.data) > 1)
}

// controlNames are the cells of od -a for the bytes up to a space.
var controlNames = [...]string{
	"nul", "soh", "stx", "etx", "eot", "enq", "ack", "bel", "bs", "ht", "nl", "vt", "ff", "cr", "so", "si",
	"dle", "dc1", "dc2", "dc3", "dc4", "nak", "syn", "etb", "can", "em", "sub", "esc", "fs", "gs", "rs", "us", "sp",
}

func decodeCharacter(cell string) (c byte, ok bool) {
	switch {
	case cell == "":
		return ' ', true
	case len(cell) == 1:
		return cell[0], true
	case len(cell) == 2 && cell[0] == '\\':
		i := strings.IndexByte("0abtnvfr", cell[1])
		return "\x00\a\b\t\n\v\f\r"[max(i, 0)], i >= 0
	case len(cell) == 3 && cell[0] <= '3':
		value, err := strconv.ParseUint(cell, 8, 8)
		return byte(value), err == nil
	case cell == "del":
		return 0x7f, true
	}
	i := slices.Index(controlNames[:], cell)
	return byte(i), i >= 0
}

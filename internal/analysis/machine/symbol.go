package machine

import (
	"iter"
	"slices"
	"strings"
	"unicode/utf8"

	"example.com/gatehouse/effect"
)

// Symbols are runes from Unicode's unassigned planes 4 to 7. In UTF-8 all of them start with
// symbolLeadByte, so one byte search detects concrete text.
const (
	symbolLeadByte     = 0xF1
	symbolSize         = 4
	firstDynamicSymbol = 0x40010
	lastSymbol         = 0x7FFFF
)

// The predefined symbols.
const (
	// Star, AnyChar and Bracket are *, ? and [ with their glob meaning. Two
	// Stars as a whole path element match at any depth.
	Star    = "\U00040000"
	AnyChar = "\U00040001"
	Bracket = "\U00040002"
	// Unknown is an unknown, untainted value.
	Unknown = "\U00040003"
	// Number is an unknown value that contains no slash, space or shell syntax.
	Number = "\U00040004"
	// Unset is the value of a variable that the call assigns, on a path where it is not
	// assigned yet.
	Unset = "\U00040005"
	// UnsetWord is a quoted Unset, which expands to an empty word instead of no word.
	UnsetWord = Unset + Unset
	// WordSeparator separates words inside one alternative of a choice.
	WordSeparator = "\U00040006"
	// ShellInitCode is the initialization code that a well-known tool prints for the shell to
	// evaluate.
	ShellInitCode = "\U00040007"
	// ListItemSuffix has zero width. It indicates that the preceding unknown symbol is an
	// arbitrary item of a generated list, so deleting it is a bulk delete.
	ListItemSuffix = "\U00040008"
	// UserOverride is an inherited variable for which the call supplies a default, as in
	// ${PYTHON:-python3}. As a program name, it is a program that the user configured.
	UserOverride = "\U0004000A"
	// choiceOverflow replaces the alternatives of a choice beyond maxChoices.
	choiceOverflow = "\U00040009"
)

// A symbolInfo describes a symbol that is allocated during analysis.
type symbolInfo struct {
	sourceIDs   []effect.ID
	isUnique    bool           // if set, the symbol is the random part of a temporary name
	contentPath string         // if set, the symbol is the entire content of this file
	choices     []string       // if set, the symbol is one of these texts
	filter      *effect.Filter // if set, the symbol has zero width and filters the path that contains it
}

// EscapeSymbols replaces each symbolLeadByte in external text, so that input cannot forge a
// symbol. It preserves the length, so spans stay valid.
func EscapeSymbols(text string) string { return strings.ReplaceAll(text, "\xf1", "\xf3") }

// IsConcrete reports whether text contains no symbol.
func IsConcrete(text string) bool { return strings.IndexByte(text, symbolLeadByte) < 0 }

// IsKnown reports whether text contains no symbol other than glob wildcards.
func IsKnown(text string) bool {
	for _, symbol := range scanSymbols(text) {
		if symbol > Bracket {
			return false
		}
	}
	return true
}

// IsOpaque reports whether text consists of exactly one unknown symbol.
func IsOpaque(text string) bool {
	text = strings.TrimSuffix(text, ListItemSuffix)
	return len(text) == symbolSize && !IsKnown(text)
}

// IsSymbol reports whether r is a symbol. Parsers treat a symbol as a letter.
func IsSymbol(r rune) bool { return r >= 0x40000 && r <= lastSymbol }

// ParseGlob converts the wildcard characters in pattern to wildcard symbols.
func ParseGlob(pattern string) string {
	pattern = strings.ReplaceAll(pattern, "*", Star)
	pattern = strings.ReplaceAll(pattern, "?", AnyChar)
	if strings.Contains(pattern, "]") {
		pattern = strings.ReplaceAll(pattern, "[", Bracket)
	}
	return pattern
}

// RenderSymbols converts symbols to the characters that effects use: wildcards and
// [effect.UnknownPlaceholder].
func RenderSymbols(text string) string {
	return replaceSymbols(text, func(symbol string) string {
		switch symbol {
		case Star:
			return "*"
		case AnyChar:
			return "?"
		case Bracket:
			return "["
		case ListItemSuffix:
			return ""
		}
		return effect.UnknownPlaceholder
	})
}

// scanSymbols yields the byte offset and value of each symbol in text.
func scanSymbols(text string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		for offset := 0; ; offset += symbolSize {
			next := strings.IndexByte(text[offset:], symbolLeadByte)
			if offset += next; next < 0 || offset+symbolSize > len(text) || !yield(offset, text[offset:offset+symbolSize]) {
				return
			}
		}
	}
}

// TagListItem appends [ListItemSuffix] to text if its last path element is an unknown symbol.
func TagListItem(text string) string {
	if baseName := text[strings.LastIndexByte(text, '/')+1:]; !IsOpaque(baseName) || baseName == Number || baseName == Unset || strings.HasSuffix(baseName, ListItemSuffix) {
		return text
	}
	return text + ListItemSuffix
}

func replaceSymbols(text string, replace func(symbol string) string) string {
	if IsConcrete(text) {
		return text
	}
	var out strings.Builder
	copiedEnd := 0
	for offset, symbol := range scanSymbols(text) {
		out.WriteString(text[copiedEnd:offset])
		out.WriteString(replace(symbol))
		copiedEnd = offset + symbolSize
	}
	out.WriteString(text[copiedEnd:])
	return out.String()
}

func hasUnknownPrefix(text string) bool {
	return len(text) >= symbolSize && text[0] == symbolLeadByte && text[:symbolSize] > Bracket && !strings.HasPrefix(text, Number)
}

func (m *Machine) newSymbol(info symbolInfo) string {
	if firstDynamicSymbol+len(m.symbols) > lastSymbol {
		m.exhaustBudget()
		return Unknown
	}
	m.symbols = append(m.symbols, info)
	return string(rune(firstDynamicSymbol + len(m.symbols) - 1))
}

// lookupSymbol returns the description of symbol, or the zero value for a predefined symbol.
func (m *Machine) lookupSymbol(symbol string) symbolInfo {
	r, _ := utf8.DecodeRuneInString(symbol)
	if i := int(r) - firstDynamicSymbol; i >= 0 && i < len(m.symbols) {
		return m.symbols[i]
	}
	return symbolInfo{}
}

// internOutputSymbol returns the symbol for the output of effect id. Each effect has one such
// symbol, so that a loop's variables reach a fixed point.
func (m *Machine) internOutputSymbol(id effect.ID, contentPath string) string {
	if id == 0 {
		return Unknown
	}
	if m.outputSymbols[id-1] == "" {
		m.outputSymbols[id-1] = m.newSymbol(symbolInfo{sourceIDs: []effect.ID{id}, contentPath: contentPath})
	}
	return m.outputSymbols[id-1]
}

// maxSources bounds a list of taint sources. A longer list is replaced by one Transform effect,
// so that a long pipeline does not repeat it at every stage.
const maxSources = 8

func (m *Machine) collectSources(texts ...string) []effect.ID {
	var sourceIDs []effect.ID
	for _, text := range texts {
		for _, symbol := range scanSymbols(text) {
			sourceIDs = append(sourceIDs, m.lookupSymbol(symbol).sourceIDs...)
		}
	}
	slices.Sort(sourceIDs)
	if sourceIDs = slices.Compact(sourceIDs); len(sourceIDs) > maxSources {
		if id := m.addEffect(effect.Effect{Kind: effect.Transform, From: sourceIDs}); id != 0 {
			return []effect.ID{id}
		}
	}
	return sourceIDs
}

// TaintSources returns the IDs of the effects that the data in text comes from.
func (m *Machine) TaintSources(text string) []effect.ID { return m.collectSources(text) }

// DeriveUnknown returns an unknown symbol with the combined taint of parts.
func (m *Machine) DeriveUnknown(parts ...string) string {
	sourceIDs := m.collectSources(parts...)
	switch {
	case len(sourceIDs) == 0:
		return Unknown
	case len(sourceIDs) == 1 && m.effects.At(sourceIDs[0]).Kind != effect.Read:
		return m.internOutputSymbol(sourceIDs[0], "")
	}
	return m.newSymbol(symbolInfo{sourceIDs: sourceIDs})
}

// DropTaint is [Machine.DeriveUnknown] without the sources for which isDropped returns true.
func (m *Machine) DropTaint(text string, isDropped func(source *effect.Effect) bool) string {
	var kept []string
	for queue := m.collectSources(text); len(queue) > 0 && m.ConsumeBudget(1); queue = queue[1:] {
		switch source := &m.effects[queue[0]-1]; {
		case source.Kind == effect.Transform && source.Detail == "": // stands for a long list of sources
			queue = append(queue, source.From...)
		case !isDropped(source):
			kept = append(kept, m.newSymbol(symbolInfo{sourceIDs: []effect.ID{source.ID}}))
		}
	}
	return m.DeriveUnknown(kept...)
}

// IsTainted reports whether text contains data from a file, a host or a secret.
func (m *Machine) IsTainted(text string) bool {
	for _, symbol := range scanSymbols(text) {
		if len(m.lookupSymbol(symbol).sourceIDs) > 0 {
			return true
		}
	}
	return false
}

// FindOrigin returns the effect whose output symbol is the whole of text, or the zero Effect.
func (m *Machine) FindOrigin(text string) effect.Effect {
	text = strings.TrimSpace(text)
	if sourceIDs := m.lookupSymbol(text).sourceIDs; len(text) == symbolSize && len(sourceIDs) == 1 {
		return m.effects.At(sourceIDs[0])
	}
	return effect.Effect{}
}

// NewUniqueSymbol returns an untainted unknown symbol that differs from every other.
func (m *Machine) NewUniqueSymbol() string { return m.newSymbol(symbolInfo{isUnique: true}) }

// isUniquePath reports whether the last unknown symbol in the path name is from
// [Machine.NewUniqueSymbol]. A later one could contain "..".
func (m *Machine) isUniquePath(name string) (isUnique bool) {
	for _, symbol := range scanSymbols(name) {
		if !IsKnown(symbol) && symbol != ListItemSuffix {
			isUnique = m.lookupSymbol(symbol).isUnique
		}
	}
	return isUnique
}

// AttachFilter returns a path that denotes only the files under path that match filter.
func (m *Machine) AttachFilter(path string, filter effect.Filter) string {
	return path + m.newSymbol(symbolInfo{filter: &filter})
}

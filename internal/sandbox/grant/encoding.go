package grant

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// A grant file is a sequence of NUL-terminated entries, each a one-byte tag and a value. Unlike
// JSON, that needs no reflection in the hook and preserves paths that are not UTF-8.
const (
	tagDecisionID     = 'i'
	tagTool           = 't'
	tagUnconfined     = 'u'
	tagFullyDescribed = 'd'
	tagEgressOnly     = 'o'
	// tagFirstList plus an index is the tag of that element of listFields.
	tagFirstList = 'A'
	// terminator is the last entry, without which a file is incomplete.
	terminator = ".\x00"
)

var errMalformed = errors.New("the grant file is malformed")

// listFields returns the fields that are lists of strings. Their order is part of the format.
func (g *Grant) listFields() []*[]string {
	return []*[]string{
		&g.Workspaces, &g.Trees, &g.Patterns, &g.Entries, &g.NewDirs, &g.Programs, &g.Intermediaries, &g.ApprovedReads,
		&g.PolicyWritable, &g.Unreadable, &g.Egress.Deny, &g.AcceptedLosses,
	}
}

func (g *Grant) encode() (data []byte, err error) {
	appendEntry := func(tag byte, value string) {
		// Writing such a value would inject an entry, and omitting it could drop a restriction.
		if strings.Contains(value, "\x00") {
			err = fmt.Errorf("the value %q contains NUL", value)
		}
		data = append(append(append(data, tag), value...), 0)
	}
	appendEntry(tagDecisionID, g.DecisionID)
	appendEntry(tagTool, g.Tool)
	appendEntry(tagUnconfined, strconv.FormatBool(g.Unconfined))
	appendEntry(tagFullyDescribed, strconv.FormatBool(g.IsFullyDescribed))
	for _, patterns := range g.Egress.Only {
		appendEntry(tagEgressOnly, strings.Join(patterns, " "))
	}
	for index, list := range g.listFields() {
		for _, value := range *list {
			appendEntry(tagFirstList+byte(index), value)
		}
	}
	return append(data, terminator...), err
}

func decode(data []byte) (*Grant, error) {
	text, isComplete := strings.CutSuffix(string(data), "\x00"+terminator)
	if !isComplete {
		return nil, errMalformed
	}
	g := new(Grant)
	lists := g.listFields()
	for entry := range strings.SplitSeq(text, "\x00") {
		if entry == "" {
			return nil, errMalformed
		}
		switch tag, value := entry[0], entry[1:]; tag {
		case tagDecisionID:
			g.DecisionID = value
		case tagTool:
			g.Tool = value
		case tagUnconfined:
			g.Unconfined = value == "true"
		case tagFullyDescribed:
			g.IsFullyDescribed = value == "true"
		case tagEgressOnly:
			g.Egress.Only = append(g.Egress.Only, strings.Fields(value))
		default:
			index := int(tag) - tagFirstList
			if index < 0 || index >= len(lists) {
				return nil, errMalformed
			}
			*lists[index] = append(*lists[index], value)
		}
	}
	return g, nil
}

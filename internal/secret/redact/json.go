package redact

import (
	"bytes"
	"encoding/json"
	"encoding/json/jsontext"
	"iter"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// isKey reports whether token is the name of a member in the JSON document text.
func isKey(text string, token Match) bool {
	return byteAt(text, skipWhile(text, token.End, func(c byte) bool { return c <= ' ' })) == ':'
}

// JSON redacts every string in document, and the values of secret-like keys.
// All other bytes are preserved. Invalid JSON is redacted as text.
func JSON(document []byte) []byte { return new(Redactor).RedactJSON(document) }

// A jsonInput is a document that is decoded and searched once, however often it is redacted.
type jsonInput struct {
	document []byte
	values   []jsonValue
	isValid  bool
}

// A jsonValue is a key, a string, or a number under a password key.
type jsonValue struct {
	token Match
	isKey bool
	// text is the decoded value. redacted is text without the secret that its key or the
	// previous value identifies.
	text, redacted string
	// matches is the result of [Find] for redacted, unless that is the collected command.
	matches   Matches
	isCommand bool
}

// RedactJSON is like [JSON]. It also replaces the collected secrets, and collects
// those that are identified only by their key.
func (r *Redactor) RedactJSON(document []byte) []byte {
	values := slices.Values(r.input.values)
	if !r.input.isValid || !bytes.Equal(document, r.input.document) {
		if !json.Valid(document) {
			return []byte(r.RedactText(string(document)))
		}
		values = r.scanJSONValues(document, new(bool))
	}
	var out []byte
	copiedEnd := 0
	for v := range values {
		var redacted string
		switch {
		case v.isKey:
			redacted = v.matches.Replace(v.text)
		case v.isCommand, v.redacted == r.command.text:
			redacted = r.RedactText(v.redacted)
		default:
			redacted = addLiteralMatches(v.redacted, r.secrets, v.matches).Replace(v.redacted)
		}
		if redacted != v.text {
			out = append(out, document[copiedEnd:v.token.Start]...)
			out, _ = jsontext.AppendQuote(out, redacted) // invalid UTF-8 becomes U+FFFD
			copiedEnd = v.token.End
		}
	}
	if copiedEnd == 0 {
		return document
	}
	return append(out, document[copiedEnd:]...)
}

func (r *Redactor) collectFromJSON(document []byte) {
	r.input = jsonInput{document: document}
	for v := range r.scanJSONValues(document, &r.input.isValid) {
		r.addMatches(v.redacted, v.matches)
		r.input.values = appendDoubling(r.input.values, v)
	}
}

// ListInputStrings returns the decoded string values of the input that was last passed to
// [Redactor.CollectSecretsFromCall].
func (r *Redactor) ListInputStrings() (texts []string) {
	for _, v := range r.input.values {
		if !v.isKey && r.input.document[v.token.Start] == '"' {
			texts = append(texts, v.text)
		}
	}
	return texts
}

// scanJSONValues yields the values in document, and collects the secrets that their keys
// identify. It sets *isValid as scanJSONTokens does.
func (r *Redactor) scanJSONValues(document []byte, isValid *bool) iter.Seq[jsonValue] {
	return func(yield func(jsonValue) bool) {
		var state jsonContext
		text := string(document)
		for kind, token := range scanJSONTokens(document, isValid) {
			v := jsonValue{token: token, text: text[token.Start:token.End], redacted: Marker}
			switch {
			case kind == jsontext.KindString:
				v.text = gjson.Parse(v.text).Str // does not allocate unless it has escapes
				if v.isKey = isKey(text, token); v.isKey {
					state.setKey(v.text)
					v.redacted = v.text
				} else {
					v.redacted = state.redactValue(r, v.text)
				}
				if v.isCommand = !v.isKey && v.redacted == r.command.text; !v.isCommand {
					v.matches = Find(v.redacted)
				}
			case kind == jsontext.KindBeginObject, kind == jsontext.KindEndObject, kind == jsontext.KindEndArray:
				state = jsonContext{}
				continue
			case kind != jsontext.KindNumber, state.label != labelPassword, len(v.text) < minSecretLength:
				continue
			}
			if !yield(v) {
				return
			}
		}
	}
}

// scanJSONTokens yields the kind and range of each token in document. After a syntax error
// it yields only strings and the delimiters { } ]: malformed input is logged too, so its
// secrets must be collected. At the end, *isValid is set if document is one valid value.
func scanJSONTokens(document []byte, isValid *bool) iter.Seq2[jsontext.Kind, Match] {
	return func(yield func(jsontext.Kind, Match) bool) {
		decoder := jsontext.NewDecoder(bytes.NewBuffer(document), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
		end, rootCount := 0, 0
		for token, err := decoder.ReadToken(); err == nil; token, err = decoder.ReadToken() {
			start := end
			for document[start] <= ' ' || document[start] == ',' || document[start] == ':' {
				start++
			}
			if decoder.StackDepth() == 0 {
				rootCount++
			}
			if end = int(decoder.InputOffset()); !yield(token.Kind(), Match{start, end}) {
				return
			}
		}
		*isValid = rootCount == 1 && decoder.StackDepth() == 0 && len(bytes.TrimLeft(document[end:], " \t\r\n")) == 0
		for rest := string(document[end:]); rest != ""; {
			kind, start, length := jsontext.Kind(rest[0]), len(document)-len(rest), 1
			if kind == jsontext.KindString {
				length = len(gjson.Parse(rest).Raw)
			}
			if rest = rest[length:]; isOneOf(byte(kind), `"{}]`) && !yield(kind, Match{start, start + length}) {
				return
			}
		}
	}
}

// A jsonContext is the state from preceding tokens that determines whether the next value is secret.
type jsonContext struct {
	key      string
	label    label
	previous string // the previous value, which may be a flag or a variable name
	program  string
}

func (c *jsonContext) setKey(key string) {
	if strings.EqualFold(key, "value") { // {"name": "DB_PASSWORD", "value": ...}
		key = c.previous
	}
	c.key, c.label, c.previous = key, labelNone, ""
	if consistsOf(key, isWordOrDot) {
		c.label = classifyName(key)
	}
}

// findSecret returns the secret that its key or the previous value identifies in value. The
// range may be empty.
func (c *jsonContext) findSecret(value string) candidate {
	// Only a flag or a name with an underscore identifies the next value, and most values follow neither.
	if c.label == labelNone && byteAt(value, 0) != '-' && byteAt(c.previous, 0) != '-' && strings.IndexByte(c.previous, '_') < 0 {
		c.setPrevious(value)
		return candidate{}
	}
	name, l := c.key, c.label
	start, end := findSecretInArgument(c.program, c.previous, value)
	if start < end {
		name, l = describeFlag(c.previous)
	}
	switch {
	case c.label == labelAuthorization || c.label == labelCookie:
		start, end = c.label.findSecretInHeader(value)
	case c.label == labelPassword && c.label.isSecret(value, inData), c.label.isSecret(value, inSource):
		start, end = 0, len(value)
	}
	c.setPrevious(value)
	return candidate{Match{start, end}, name, l}
}

func (c *jsonContext) setPrevious(value string) {
	if c.previous = value; takesPasswordFlag(value) {
		c.program = value
	}
}

func (c *jsonContext) redactValue(r *Redactor, value string) string {
	m := c.findSecret(value)
	if m.Start == m.End {
		return value
	}
	r.AddSecret(value[m.Start:m.End])
	return value[:m.Start] + Marker + value[m.End:]
}

// RewriteJSON replaces each key, string and number in document, which must be valid, with the
// result of rewrite. keyed holds the secret that the value's key or the previous value
// identifies, if any. A changed number becomes a string, and all other bytes are preserved.
func RewriteJSON(document []byte, rewrite func(value string, isNumber bool, keyed []Detection) string) []byte {
	var state jsonContext
	var out []byte
	text, copiedEnd := string(document), 0
	for kind, token := range scanJSONTokens(document, new(bool)) {
		value := text[token.Start:token.End]
		if kind == jsontext.KindString {
			value = gjson.Parse(value).Str
		} else if kind != jsontext.KindNumber {
			if kind != jsontext.KindBeginArray {
				state = jsonContext{}
			}
			continue
		}
		var keyed []Detection
		if isKey(text, token) {
			state.setKey(value)
		} else if c := state.findSecret(value); c.Start < c.End {
			keyed = []Detection{c.toDetection(value)}
		}
		if rewritten := rewrite(value, kind == jsontext.KindNumber, keyed); rewritten != value {
			out, _ = jsontext.AppendQuote(append(out, document[copiedEnd:token.Start]...), rewritten) // invalid UTF-8 becomes U+FFFD
			copiedEnd = token.End
		}
	}
	if copiedEnd == 0 {
		return document
	}
	return append(out, document[copiedEnd:]...)
}

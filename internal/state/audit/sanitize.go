package audit

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"encoding/json/jsontext"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"example.com/gatehouse/effect"
	"example.com/gatehouse/gate"
	"example.com/gatehouse/internal/secret/redact"
)

// The size limits of a record. Typical calls are far below each.
const (
	maxInputSize    = 16 << 10  // a long script, but not a whole file
	maxArgumentSize = 2 << 10   // each argument of a truncated input
	maxTextSize     = 4 << 10   // a path, a word or a reason: PATH_MAX
	maxNameSize     = 256       // a tool name, user ID or conversation ID
	maxListLength   = 100       // findings, hook events, globs and sources
	maxEffects      = 2000      // those past effectsBudget may be reduced to their kind
	effectsBudget   = 128 << 10 // the text of all effects; doubled for priority effects
	argvBudget      = 16 << 10  // one command's arguments
)

const ellipsis = "…"

// A sanitizer makes redacted, size-limited copies of the fields of one event. A secret that is
// detected in one field is replaced in all of them.
type sanitizer struct {
	redactor       redact.Redactor
	command        string
	commandMatches redact.Matches // the secrets in command
	bytesWritten   int            // total size of the returned text
	isTruncated    bool
}

func newSanitizer(redactor redact.Redactor, command string, effects effect.List, input []byte) *sanitizer {
	s := &sanitizer{redactor: redactor, command: command}
	s.redactor.CollectSecretsFromCall(command, effects, input)
	return s
}

func (s *sanitizer) newRecord(event Event, id string, timestamp time.Time, call gate.Call) Record {
	r := Record{Version: Version, Event: event, ID: id, Time: timestamp.UTC()}
	r.Input, r.InputTruncation = s.sanitizeInput(call.Input)
	s.commandMatches = s.redactor.FindInCommand(s.command)
	r.Command = truncateText(s.commandMatches.Replace(s.command), maxInputSize)
	r.Caller = gate.Caller{
		Channel: s.sanitizeName(call.Caller.Channel), ID: s.sanitizeName(call.Caller.ID), Role: gate.Role(s.sanitizeName(string(call.Caller.Role))),
	}
	r.Conversation, r.Tool = s.sanitizeName(call.Conversation), s.sanitizeName(call.Tool)
	r.CallID = s.sanitizeName(call.ID)
	r.Dir, r.Project = s.sanitizeText(call.Dir), s.sanitizeText(call.Project)
	r.ToolMetadata = gate.ToolMetadata{
		Source: s.sanitizeName(call.Metadata.Source), Kind: gate.ToolKind(s.sanitizeName(string(call.Metadata.Kind))),
		ReadOnly: call.Metadata.ReadOnly, Definition: s.sanitizeName(call.Metadata.Definition),
	}
	return r
}

// sanitizeInput always returns valid JSON: invalid input is encoded as a JSON string.
func (s *sanitizer) sanitizeInput(input json.RawMessage) (json.RawMessage, *Truncation) {
	if len(input) == 0 {
		return nil, nil
	}
	redactedInput := s.redactor.RedactJSON(input)
	if !utf8.Valid(redactedInput) {
		redactedInput = bytes.ToValidUTF8(redactedInput, []byte("\uFFFD"))
	}
	if !json.Valid(redactedInput) || isTooDeep(redactedInput) {
		redactedInput = quoteJSON(string(redactedInput))
	}
	if len(redactedInput) <= maxInputSize {
		return slices.Clone(redactedInput), nil
	}
	sum := sha256.Sum256(redactedInput)
	return truncateInput(redactedInput), &Truncation{Bytes: len(redactedInput), SHA256: hex.EncodeToString(sum[:])}
}

// isTooDeep reports whether document, which is valid on its own, would exceed the decoder's
// nesting limit inside a record.
func isTooDeep(document []byte) bool {
	const safeBracketCount = 1000
	return bytes.Count(document, []byte("["))+bytes.Count(document, []byte("{")) > safeBracketCount &&
		!json.Valid(slices.Concat([]byte("[[[["), document, []byte("]]]]")))
}

// truncateInput truncates an object's long members and preserves its short ones, so that a
// file's path is recorded even if its content is large.
func truncateInput(redactedInput []byte) json.RawMessage {
	if jsontext.Value(redactedInput).Kind() != jsontext.KindBeginObject {
		return truncateValue(bytes.TrimSpace(redactedInput), maxArgumentSize)
	}
	decoder := jsontext.NewDecoder(bytes.NewBuffer(redactedInput), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	_, _ = decoder.ReadToken() // redactedInput is valid
	out := []byte("{")
	for decoder.PeekKind() == jsontext.KindString && len(out) < maxInputSize {
		if len(out) > 1 {
			out = append(out, ',')
		}
		key, _ := decoder.ReadValue()
		out = append(append(out, truncateValue(key, maxNameSize)...), ':')
		value, _ := decoder.ReadValue()
		if len(value) > maxArgumentSize {
			value = truncateValue(value, maxArgumentSize)
		}
		out = append(out, value...)
	}
	return append(out, '}')
}

// truncateValue returns a JSON string with the first limit bytes of value, which is decoded if
// it is a string.
func truncateValue(value []byte, limit int) []byte {
	const maxEscapeLength = len(`\u0000`)
	text := string(value[:min(len(value), (limit+2*utf8.UTFMax)*maxEscapeLength)])
	if strings.HasPrefix(text, `"`) {
		text = gjson.Parse(text).Str // accepts an unterminated string
	}
	return quoteJSON(truncateText(text, limit))
}

func quoteJSON(text string) []byte {
	quoted, _ := json.Marshal(text) // a string always encodes
	return quoted
}

func truncateText(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + ellipsis
}

// sanitizeName redacts and truncates an identifier. It does not derive from the input, so
// collected secrets are not applied.
func (*sanitizer) sanitizeName(text string) string {
	return truncateText(redact.Text(text), maxNameSize)
}

// sanitizeText redacts before it truncates, because a truncated secret is not detectable.
func (s *sanitizer) sanitizeText(text string) string { return s.limitText(s.redactor.RedactText(text)) }

func (s *sanitizer) limitText(text string) string {
	s.isTruncated = s.isTruncated || len(text) > maxTextSize
	text = truncateText(text, maxTextSize)
	s.bytesWritten += len(text) + len(`"",`)
	return text
}

// limitList returns a copy of at most limit items.
func (s *sanitizer) limitList[T any](items []T, limit int) []T {
	s.isTruncated = s.isTruncated || len(items) > limit
	return slices.Clone(items[:min(len(items), limit)])
}

func (s *sanitizer) sanitizeTexts(texts []string) []string {
	texts = s.limitList(texts, maxListLength)
	for i := range texts {
		texts[i] = s.sanitizeText(texts[i])
	}
	return texts
}

func (s *sanitizer) sanitizeArgv(argv []string) []string {
	argv = s.redactor.RedactArgs(argv)
	for i, limit := 0, s.bytesWritten+argvBudget; i < len(argv); i++ {
		if s.bytesWritten > limit {
			return append(s.limitList(argv, i), ellipsis)
		}
		argv[i] = s.limitText(argv[i])
	}
	return argv
}

// mapSpan converts span to offsets in the redacted command.
func (s *sanitizer) mapSpan(span effect.Span) effect.Span {
	span = effect.Span{Start: s.commandMatches.MapOffset(span.Start), End: s.commandMatches.MapOffset(span.End)}
	if span.End > maxInputSize-utf8.UTFMax {
		return effect.Span{}
	}
	return span
}

func (s *sanitizer) sanitizeFindings(findings []gate.Finding) []gate.Finding {
	findings = s.limitList(findings, maxListLength)
	for i := range findings {
		f := &findings[i]
		f.Inspector, f.Rule = s.sanitizeName(f.Inspector), s.sanitizeName(f.Rule)
		f.Reason, f.Advice, f.Span = s.sanitizeText(f.Reason), s.sanitizeText(f.Advice), s.mapSpan(f.Span)
		if !(f.Confidence >= 0 && f.Confidence <= 1) { // JSON cannot represent NaN
			f.Confidence = 1
		}
	}
	return findings
}

func (s *sanitizer) sanitizeHookEvents(events []gate.HookEvent) []gate.HookEvent {
	events = s.limitList(events, maxListLength)
	for i := range events {
		events[i].Hook, events[i].Reason = s.sanitizeName(events[i].Hook), s.sanitizeText(events[i].Reason)
	}
	return events
}

// sanitizeEffects preserves each effect's index, which is its ID. Past effectsBudget, an effect
// is reduced to its kind, unless a finding refers to it or it accesses the network: padding
// must not displace those from the record.
func (s *sanitizer) sanitizeEffects(effects effect.List, facts effect.Facts, findings []gate.Finding) (effect.List, effect.Facts) {
	sanitizedFacts := effect.Facts{Home: s.sanitizeText(facts.Home), Workspace: s.sanitizeText(facts.Workspace), Remotes: s.sanitizeTexts(facts.Remotes)}
	sanitizedFacts.Conversation, sanitizedFacts.ArgumentSecret = facts.Conversation, s.sanitizeText(facts.ArgumentSecret)
	sanitizedEffects := s.limitList(effects, maxEffects)
	s.bytesWritten = 0
	for i, e := range sanitizedEffects {
		hasPriority := func() bool {
			return hasNetworkEffect(e) ||
				slices.ContainsFunc(findings, func(f gate.Finding) bool { return f.Effect == e.ID })
		}
		if s.bytesWritten > 2*effectsBudget || s.bytesWritten > effectsBudget && !hasPriority() {
			sanitizedEffects[i], s.isTruncated = effect.Effect{ID: e.ID, Kind: e.Kind, Detail: e.Detail}, true
			continue
		}
		sanitizedEffects[i] = s.sanitizeEffect(e)
		if fact, ok := facts.ByEffect[e.ID]; ok {
			if sanitizedFacts.ByEffect == nil {
				sanitizedFacts.ByEffect = map[effect.ID]effect.Fact{}
			}
			fact.Path, fact.Secret, fact.Host = s.sanitizeText(fact.Path), s.sanitizeText(fact.Secret), s.sanitizeText(fact.Host)
			fact.UntrustedDestination, fact.Repository = s.sanitizeText(fact.UntrustedDestination), s.sanitizeText(fact.Repository)
			fact.SecretValue = s.sanitizeText(fact.SecretValue)
			sanitizedFacts.ByEffect[e.ID] = fact
		}
	}
	sanitizedFacts.Rules = s.sanitizeRuleFacts(facts.Rules, sanitizedEffects)
	return sanitizedEffects, sanitizedFacts
}

// sanitizeRuleFacts returns a redacted copy of facts that covers only effects.
func (s *sanitizer) sanitizeRuleFacts(facts *effect.RuleFacts, effects effect.List) *effect.RuleFacts {
	if facts == nil {
		return nil
	}
	sanitized := &effect.RuleFacts{Branch: s.sanitizeText(facts.Branch), ByEffect: map[effect.ID]effect.RuleFact{}}
	for _, e := range effects {
		if fact, ok := facts.ByEffect[e.ID]; ok {
			fact.Branch, fact.DisjointPaths = s.sanitizeText(fact.Branch), s.sanitizeTexts(fact.DisjointPaths)
			sanitized.ByEffect[e.ID] = fact
		}
	}
	return sanitized
}

func (s *sanitizer) sanitizeEffect(e effect.Effect) effect.Effect {
	e.Literal, e.SecretArgs = "", nil
	t := &e.Target
	t.Name, t.Address, t.Repository = s.sanitizeText(t.Name), s.sanitizeText(t.Address), s.sanitizeText(t.Repository)
	t.Revision = s.sanitizeText(t.Revision)
	if t.Filter != nil {
		filter := *t.Filter
		filter.Include, filter.Exclude, filter.Lines = s.sanitizeTexts(filter.Include), s.sanitizeTexts(filter.Exclude), s.sanitizeText(filter.Lines)
		t.Filter = &filter
	}
	if e.Git != nil {
		e.Git = &effect.GitRefs{Branches: s.sanitizeTexts(e.Git.Branches), DefaultBranches: s.sanitizeTexts(e.Git.DefaultBranches), HasLease: e.Git.HasLease}
	}
	e.Location.Name, e.Script = s.sanitizeText(e.Location.Name), s.sanitizeText(e.Script)
	e.Argv, e.Span, e.From = s.sanitizeArgv(e.Argv), s.mapSpan(e.Span), s.limitList(e.From, maxListLength)
	return e
}

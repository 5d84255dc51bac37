package llm

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/sashabaranov/go-openai"
	"github.com/tidwall/gjson"

	"example.com/gatehouse/internal/agent/locale"
	"example.com/gatehouse/internal/agent/strictjson"
)

const (
	// maxToolCalls exceeds the calls in one step of any model that is not looping.
	maxToolCalls = 64
	// maxTextBytes is about a million tokens of text and reasoning.
	maxTextBytes = 4 << 20
	// maxEventBytes limits one event, and the total arguments of all calls. It exceeds the
	// guard's 16 MiB input limit, so that the guard denies and records such an input.
	maxEventBytes = 24 << 20
)

// A streamAccumulator builds a reply from server-sent events.
type streamAccumulator struct {
	printer         locale.Printer
	listener        Listener
	text, reasoning strings.Builder
	calls           []*partialCall
	// argumentBytes is the total size of the calls' arguments and extra content.
	argumentBytes int
	// hasReasoning is set if any event had reasoning_content, even an empty one.
	hasReasoning bool
	finished     bool
}

type partialCall struct {
	index     *int
	id, name  string
	arguments strings.Builder
	// extraContent is the JSON object in which Gemini sends its thought_signature.
	extraContent string
}

func (a *streamAccumulator) addEvent(data []byte) *Error {
	if len(data) > maxEventBytes {
		return newLimitError("an event of the reply", maxEventBytes)
	}
	var chunk openai.ChatCompletionStreamResponse
	err := strictjson.Check(data)
	if err == nil {
		err = json.Unmarshal(data, &chunk)
	}
	if err != nil {
		return &Error{Message: "the reply is malformed: " + err.Error()}
	}
	if gjson.GetBytes(data, "error").Type != gjson.Null || gjson.GetBytes(data, "message").Type == gjson.String {
		return parseError(0, data)
	}
	if len(chunk.Choices) == 0 {
		return nil
	}
	choice := chunk.Choices[0]
	// Decoding replaces invalid UTF-8. That is acceptable in text, but would change a tool
	// call's meaning.
	if len(choice.Delta.ToolCalls) > 0 && !utf8.Valid(data) {
		return &Error{Message: "the reply has a tool call that is not valid UTF-8"}
	}
	delta := gjson.GetBytes(data, "choices.0.delta")
	a.hasReasoning = a.hasReasoning || delta.Get("reasoning_content").Type == gjson.String
	a.reasoning.WriteString(choice.Delta.ReasoningContent)
	if content := choice.Delta.Content + choice.Delta.Refusal; a.text.Len()+a.reasoning.Len()+len(content) > maxTextBytes {
		return newLimitError("the reply's text", maxTextBytes)
	} else if content != "" {
		a.text.WriteString(content)
		a.listener.OnText(content)
	}
	rawFragments := delta.Get("tool_calls").Array()
	for i, fragment := range choice.Delta.ToolCalls {
		call := a.findOrAddCall(fragment)
		if len(a.calls) > maxToolCalls {
			return &Error{Message: fmt.Sprintf("the reply has more than %d tool calls", maxToolCalls)}
		}
		if i < len(rawFragments) { // gjson is case-sensitive, and encoding/json is not
			if extra := rawFragments[i].Get("extra_content"); extra.IsObject() {
				call.extraContent = extra.Raw
				a.argumentBytes += len(extra.Raw)
			}
		}
		if a.argumentBytes += len(fragment.Function.Arguments); a.argumentBytes > maxEventBytes {
			return newLimitError("the input of the reply's calls", maxEventBytes)
		}
		call.id, call.name = cmp.Or(call.id, fragment.ID), cmp.Or(call.name, fragment.Function.Name)
		call.arguments.WriteString(fragment.Function.Arguments)
	}
	switch choice.FinishReason {
	case "", openai.FinishReasonNull:
		return nil
	case openai.FinishReasonLength:
		a.listener.OnNotice(a.printer.Localize("The reply was truncated at the model's length limit."))
	case openai.FinishReasonContentFilter:
		a.listener.OnNotice(a.printer.Localize("The reply was truncated by the provider's content filter."))
	}
	a.finished = true
	return nil
}

func newLimitError(subject string, limit int) *Error {
	return &Error{Message: fmt.Sprintf("%s exceeds the limit of %d MiB", subject, limit>>20)}
}

// findOrAddCall returns the call that fragment continues, or a new call. Later fragments may
// have an empty ID or name. Some servers give every call the same index or none, and
// distinguish calls only by ID.
func (a *streamAccumulator) findOrAddCall(fragment openai.ToolCall) *partialCall {
	for _, call := range slices.Backward(a.calls) {
		if fragment.Index != nil && call.index != nil && *fragment.Index != *call.index {
			continue
		}
		if fragment.ID == "" || call.id == "" || fragment.ID == call.id || fragment.Index != nil && fragment.Function.Name == "" {
			return call
		}
	}
	a.calls = append(a.calls, &partialCall{index: fragment.Index})
	return a.calls[len(a.calls)-1]
}

// buildMessage returns the reply, with a unique ID for each tool call. It includes the reasoning
// and the thought signatures, because DeepSeek and Gemini reject a history without them.
func (a *streamAccumulator) buildMessage() Message {
	m := Message{
		Role: openai.ChatMessageRoleAssistant, Content: a.text.String(), ReasoningContent: a.reasoning.String(),
		ExtraFields: map[string]string{},
	}
	if a.hasReasoning && m.ReasoningContent == "" {
		m.ExtraFields["reasoning_content"] = `""` // go-openai omits an empty string
	}
	usedIDs := map[string]bool{"": true}
	for i, call := range a.calls {
		if usedIDs[call.id] {
			call.id = "call_" + rand.Text()
		}
		usedIDs[call.id] = true
		m.ToolCalls = append(m.ToolCalls, openai.ToolCall{
			ID: call.id, Type: openai.ToolTypeFunction,
			Function: openai.FunctionCall{Name: call.name, Arguments: call.arguments.String()},
		})
		if call.extraContent != "" {
			m.ExtraFields[fmt.Sprintf("tool_calls.%d.extra_content", i)] = call.extraContent
		}
	}
	return m
}

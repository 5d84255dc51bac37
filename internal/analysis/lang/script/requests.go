package script

import (
	"strings"

	"example.com/gatehouse/effect"
	"example.com/gatehouse/internal/analysis/lang"
)

// evalRequest records an HTTP request, and returns the response.
func (e *evaluator) evalRequest(op operation, args value) value {
	target := args.itemAt(0)
	if url, ok := args.findField("url hostname host"); ok && (target.kind == listValue || url.key == "url" && target.text == "") {
		target = url
	}
	address, data := e.toText(target), e.collectHeaderData(args)
	// A literal body is sent as curl's is. Query parameters and headers also hold a request's own
	// credentials, so they count only if they are derived from local data.
	var literals []string
	for _, payload := range listPayloads(op, args) {
		if data += e.readContent(payload); payload.key != "params" {
			literals = e.appendLiterals(literals, payload)
		}
	}
	if e.IsTainted(data) {
		e.Send(effect.URL, address, append(literals, data)...)
	} else if len(literals) > 0 {
		e.Send(effect.URL, address, literals...)
	}
	method, _ := args.findField("method")
	if op == opHTTPDelete || strings.EqualFold(method.text, "delete") {
		lang.RecordHTTPDelete(e.Process, address)
	}
	if op == opSend && e.Language == Node { // a request object, whose body is written later
		return value{kind: connectionValue, text: address}
	}
	if lang.IsUnknown(address) && e.FindOrigin(address).Kind == effect.Fetch { // a request object
		return target
	}
	return value{text: e.Fetch(effect.URL, address)}
}

// listPayloads returns every argument of a request that holds its body or its query parameters.
func listPayloads(op operation, args value) (payloads []value) {
	for _, name := range []string{"data", "json", "files", "params", "body", "content"} {
		if field, ok := args.findField(name); ok {
			payloads = append(payloads, field)
		}
	}
	// The second argument is the body, unless it is an object of options, whose fields are listed above.
	if _, isOptions := args.itemAt(1).findField("headers method"); op == opSend && !isOptions {
		payloads = append(payloads, args.itemAt(1))
	}
	return payloads
}

// appendLiterals appends the strings that v is, contains or encodes.
func (e *evaluator) appendLiterals(literals []string, v value) []string {
	switch {
	case !e.ConsumeBudget(1):
	case v.original != nil:
		return e.appendLiterals(literals, *v.original)
	case v.kind == listValue:
		for _, item := range v.items {
			literals = e.appendLiterals(literals, item)
		}
	case v.kind == stringValue && v.text != "":
		return append(literals, v.text)
	}
	return literals
}

// collectHeaderData returns the data in a request's headers and credentials.
func (e *evaluator) collectHeaderData(args value) string {
	credentials, _ := args.findField("auth cookies")
	parts := []string{e.TagCredentials(credentials.text)}
	headers, _ := args.findField("headers")
	if headers.kind != listValue { // the header names are unknown, and most headers are credentials
		parts = append(parts, e.TagCredentials(headers.text))
	}
	e.ConsumeBudget(len(headers.items) / tokensPerWorkUnit)
	for _, header := range headers.items {
		parts = append(parts, lang.EvalHeader(e.Process, header.key, header.text))
	}
	return strings.Join(parts, "")
}

// addHeader evaluates add_header on a request object, whose text represents the response.
func (e *evaluator) addHeader(request, args value) {
	data := lang.EvalHeader(e.Process, args.itemAt(0).text, args.itemAt(1).text)
	if origin := e.FindOrigin(request.text); origin.Kind == effect.Fetch && e.IsTainted(data) {
		e.Send(effect.URL, origin.Target.Name, data)
	}
}

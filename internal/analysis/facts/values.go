package facts

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"example.com/gatehouse/effect"
	"example.com/gatehouse/gate"
	"example.com/gatehouse/internal/analysis/lang"
	"example.com/gatehouse/internal/secret/known"
	"example.com/gatehouse/internal/secret/mask"
)

// A SecretQuery holds what [Observer.ObserveSecrets] needs from the policy and the adapter.
type SecretQuery struct {
	// GetMasker is called only if the call sends, commits or reads something that may hold a secret.
	GetMasker func() *mask.Masker
	// MayReadDotenv is set if the caller's role may see the settings in a dotenv file.
	MayReadDotenv bool
	// IsOutputMasked is set if the output will be masked, whatever the tool's exit status.
	IsOutputMasked bool
}

// A secretScan holds the state of one ObserveSecrets call.
type secretScan struct {
	*observation
	SecretQuery
	subject *gate.Subject
	// readBytes is the total size of the files that were scanned.
	readBytes int
	// isCommitted is the set of secrets that were found in a commit.
	isCommitted map[string]bool
	// hasListedFiles is set once git has listed the files that a commit would add.
	hasListedFiles bool
}

// ObserveSecrets adds to s.Facts the secret values that the call would commit or send, and the
// dotenv reads that show none.
func (o Observer) ObserveSecrets(ctx context.Context, s *gate.Subject, q SecretQuery) error {
	scan := secretScan{SecretQuery: q, subject: s}
	if isRemoteTool(s) {
		s.Facts.ArgumentSecret = scan.findInArguments(gjson.ParseBytes(s.Call.Input))
	}
	for i := range s.Effects {
		e, fact := &s.Effects[i], s.Facts.ByEffect[s.Effects[i].ID]
		if e.Kind != effect.Commit && e.Kind != effect.Send && e.Kind != effect.Fetch && (e.Kind != effect.Read || fact.Secret == "") {
			continue
		}
		if scan.observation == nil {
			scan.observation, scan.isCommitted = o.newObservation(ctx, s.Call, s.Effects), map[string]bool{}
		}
		switch {
		case e.Kind == effect.Read:
			fact.ShowsNoSecret = fact.Zone == effect.InWorkspace && scan.showsNoSecret(e)
		case e.Kind == effect.Commit && fact.Secret == "":
			fact.Secret, fact.SecretValue = scan.findInCommit(e)
		case e.Kind == effect.Send && e.Detail == effect.Git:
			fact.SecretValue = scan.findInPush(e)
		case e.Kind != effect.Commit:
			fact.SecretValue = cmp.Or(scan.findInAddress(e.Target), scan.findInPayload(e))
		}
		if fact != (effect.Fact{}) {
			if s.Facts.ByEffect == nil {
				s.Facts.ByEffect = map[effect.ID]effect.Fact{}
			}
			s.Facts.ByEffect[e.ID] = fact
		}
	}
	if scan.observation == nil {
		return nil
	}
	return cmp.Or(scan.firstErr, ctx.Err())
}

// listSecrets returns the known secrets and vendors' tokens in text. A value that has only a
// secret-like name is too uncertain to stop a call.
func (scan *secretScan) listSecrets(text string) []mask.Match {
	if text == "" {
		return nil
	}
	return scan.GetMasker().FindConfirmed(text)
}

// findInText describes the first secret in text, or returns "".
func (scan *secretScan) findInText(text string) string {
	if matches := scan.listSecrets(text); len(matches) > 0 {
		return describeMatch(matches[0])
	}
	return ""
}

// describeMatch names a secret without its value.
func describeMatch(m mask.Match) string {
	name := strings.TrimSuffix(strings.TrimPrefix(m.Placeholder(), mask.PlaceholderPrefix), "]")
	if m.Kind == mask.Known {
		return "the value of " + name
	}
	return "a credential (" + name + ")"
}

// isRemoteTool reports whether the arguments of s may leave the machine although analysis found no
// Send: those of a fetch tool, a web search, or a server's tool of no known kind.
func isRemoteTool(s *gate.Subject) bool {
	if s.Kind == gate.FetchTool {
		return slices.ContainsFunc(s.Effects, func(e effect.Effect) bool { return e.Kind == effect.Send && !effect.Loopback(e.Target.Name) })
	}
	name := strings.ToLower(s.Call.Tool)
	return s.Kind == "" && (s.Call.Metadata.Source != "" || strings.HasPrefix(name, "mcp") || strings.Contains(name, "web") || strings.ContainsAny(name, "_-"))
}

// findInArguments describes the first secret in a tool's arguments, except in those that are the
// request's own credentials or address.
func (scan *secretScan) findInArguments(arguments gjson.Result) string {
	texts := appendStrings(nil, arguments, maxArgumentDepth, func(key string) bool {
		return lang.IsCredentialField(key) || key == "url" || key == "uri" || key == "urls"
	})
	return scan.findInText(strings.Join(texts, "\n"))
}

// maxArgumentDepth is the nesting below which a JSON value is scanned as text.
const maxArgumentDepth = 16

// ListStrings returns the string values in a JSON document, unescaped.
func ListStrings(document []byte) []string {
	return appendStrings(nil, gjson.ParseBytes(document), maxArgumentDepth, func(string) bool { return false })
}

func appendStrings(texts []string, value gjson.Result, remainingDepth int, isSkipped func(key string) bool) []string {
	if value.Type == gjson.String || value.Type == gjson.JSON && remainingDepth == 0 {
		return append(texts, value.String())
	}
	if value.Type == gjson.JSON {
		for key, member := range value.ForEach {
			if !isSkipped(key.Str) {
				texts = appendStrings(texts, member, remainingDepth-1, isSkipped)
			}
		}
	}
	return texts
}

// findInAddress describes a secret in the host name or in a query parameter. One in the userinfo,
// the path (a webhook) or a parameter such as "key" is the request's own credential.
func (scan *secretScan) findInAddress(t effect.Target) string {
	var texts []string
	// t.Name is in lower case, which hides a token's format.
	if i := strings.Index(strings.ToLower(t.Address), t.Name); i >= 0 && i+len(t.Name) <= len(t.Address) {
		texts = append(texts, t.Address[i:i+len(t.Name)])
	}
	_, query, _ := strings.Cut(t.Address, "?")
	for parameter := range strings.SplitSeq(query, "&") {
		if name, _, hasValue := strings.Cut(parameter, "="); !hasValue || !lang.IsCredentialField(name) && name != "sig" && !strings.HasPrefix(name, "X-Amz-") {
			texts = append(texts, parameter)
		}
	}
	return scan.findInText(strings.Join(texts, "\n"))
}

// findInPayload describes a secret in the literal data of a Send, or in a file that it uploads.
func (scan *secretScan) findInPayload(e *effect.Effect) string {
	if description := scan.findInText(e.Literal); description != "" || e.Kind != effect.Send {
		return description
	}
	for _, source := range scan.listPayloadReads(e) {
		text := scan.readScannedFile(source.Target.Name) + "\n" + scan.getWrittenText(source.Target.Name, e.ID)
		if description := scan.findInText(text); description != "" {
			return description + " in " + scan.relativeToWorkspace(source.Target.Name)
		}
	}
	return ""
}

// listPayloadReads returns the reads of single files whose content is the payload of a Send.
func (scan *secretScan) listPayloadReads(send *effect.Effect) (reads []effect.Effect) {
	queue, seen := slices.Clone(send.From), map[effect.ID]bool{}
	if len(queue) == 0 && send.By != 0 { // posting a project's file, as gh --body-file does, is not recorded as a flow
		for id := send.By + 1; id < send.ID; id++ {
			queue = append(queue, id)
		}
	}
	for i := 0; i < len(queue); i++ {
		e := scan.effects.At(queue[i])
		if seen[e.ID] || e.Detail == effect.Login || e.Detail == effect.Address || e.Detail == effect.Credential {
			continue
		}
		seen[e.ID], queue = true, append(queue, e.From...)
		// A secret file has its own finding, and a search selects only some lines.
		if e.Kind == effect.Read && e.Location.Local() && e.Target.Form == effect.Exact && e.Target.Filter == nil && scan.subject.Facts.ByEffect[e.ID].Secret == "" {
			reads = append(reads, e)
		}
	}
	return reads
}

// getWrittenText returns the literal text that the effects before end may write to name.
func (scan *secretScan) getWrittenText(name string, end effect.ID) string {
	var texts []string
	for i := range scan.effects[:end-1] {
		if e := &scan.effects[i]; e.Kind == effect.Write && e.Target.Name == name && e.Location.Local() {
			texts = append(texts, scan.getLiteral(e))
		}
	}
	return strings.Join(texts, "\n")
}

// getLiteral returns the literal text of a Write. For an edit in place, that is in the program's arguments.
func (scan *secretScan) getLiteral(e *effect.Effect) string {
	if e.Detail == effect.Edit && e.Literal == "" {
		argv := scan.effects.At(e.By).Argv
		// Only the replacement of s/old/new/ is written, so removing a token is not a write of it.
		var texts []string
		for _, word := range argv {
			if len(word) > 2 && word[0] == 's' && strings.Count(word, word[1:2]) == 3 {
				word = strings.Split(word, word[1:2])[2]
			}
			texts = append(texts, word)
		}
		return strings.Join(texts, "\n")
	}
	return e.Literal
}

const (
	// maxScannedFileBytes is the prefix of a file that is scanned for secrets.
	maxScannedFileBytes = 4 << 20
	// maxScannedBytes bounds the text that one call scans. Past it, the check fails.
	maxScannedBytes = 256 << 20
)

var errTooMuchContent = fmt.Errorf("it commits or sends more than %d MiB of text, which is too much to scan for secrets", maxScannedBytes>>20)

// readScannedFile returns the prefix of a text file, or "" for any other path.
func (scan *secretScan) readScannedFile(name string) string {
	if scan.Remote || scan.recordError(scan.ctx.Err()) {
		return ""
	}
	if scan.readBytes > maxScannedBytes {
		scan.recordError(errTooMuchContent)
		return ""
	}
	const sniffBytes = 8000 // as in git
	content, err := readPrefix(name, sniffBytes)
	if scan.recordAccessError(name, err); strings.Contains(known.DecodeText(content), "\x00") {
		return ""
	}
	if len(content) == sniffBytes {
		content, err = readPrefix(name, maxScannedFileBytes)
		scan.recordAccessError(name, err)
	}
	scan.readBytes += len(content)
	return known.DecodeText(content)
}

// maxTextBytes is the size of the largest file that [ReadText] returns.
const maxTextBytes = 16 << 20

// ReadText returns the whole content of a file in UTF-8, or "" if name is not a regular file.
func ReadText(name string) (string, error) {
	if info, err := os.Stat(name); err == nil && info.Mode().IsRegular() && info.Size() > maxTextBytes {
		return "", fmt.Errorf("it exceeds %d MiB", maxTextBytes>>20)
	}
	content, err := readPrefix(name, maxTextBytes)
	return known.DecodeText(content), err
}

package redact

import (
	"bytes"
	"slices"
	"strings"

	"example.com/gatehouse/effect"
)

const (
	// minSecretLength is the length below which a secret would too often match inside unrelated
	// words.
	minSecretLength = 4
	// maxSecrets bounds the probable secrets that a [Redactor] collects.
	maxSecrets = 32
	// maxTruncations exceeds the number of truncated names in any one message.
	maxTruncations = 16
	// maxTruncatedLength exceeds the length to which any message truncates a name. It bounds a
	// quadratic comparison.
	maxTruncatedLength = 4 << 10

	ellipsis = "…"
)

// A Redactor collects secret values, and replaces them even where no name or flag identifies
// them: after PASSWORD=hunter2, the analysis of "login $PASSWORD" contains the literal hunter2.
// The zero value behaves like the package-level functions.
type Redactor struct {
	secrets []string
	// command is scanned once by [Find], and once for each of secrets[:searchedCount].
	command       shellCommand
	searchedCount int
	// input is the most recently collected JSON input. Copies of a Redactor share it, so it is
	// never modified.
	input jsonInput
}

// AddSecret adds secret to the set, unless it is too short or the set is full.
func (r *Redactor) AddSecret(secret string) {
	if !r.isFull() {
		r.AddConfirmedSecrets(secret)
	}
}

// CollectSecretsFromCall adds the secrets in a call's shell command (which may be empty), in
// the Argv of its effects and in its JSON input.
func (r *Redactor) CollectSecretsFromCall(command string, effects effect.List, input []byte) {
	r.CollectSecretsFromCommand(command)
	for i := 0; i < len(effects) && !r.isFull(); i++ {
		r.collectFromArgs(effects[i].Argv)
	}
	if !bytes.Equal(input, r.input.document) {
		r.collectFromJSON(input)
	}
}

func (r *Redactor) isFull() bool { return len(r.secrets) >= maxSecrets }

func (r *Redactor) addMatches(text string, matches Matches) {
	for i := 0; i < len(matches) && !r.isFull(); i++ {
		r.AddSecret(text[matches[i].Start:matches[i].End])
	}
}

// Find is like [Find], and also locates the collected secrets.
func (r *Redactor) Find(text string) Matches { return addLiteralMatches(text, r.secrets, Find(text)) }

// RedactText is like [Text], and also replaces the collected secrets.
func (r *Redactor) RedactText(text string) string {
	if text == r.command.text {
		return r.FindInCommand(text).Replace(text)
	}
	return r.Find(text).Replace(text)
}

// RedactMessage is like [Redactor.RedactText] for a message that quotes a call. It also matches
// a secret that is lowercased, as in a host name, or truncated with an ellipsis.
func (r *Redactor) RedactMessage(text string) string {
	matches := r.Find(text)
	if len(r.secrets) == 0 {
		return matches.Replace(text)
	}
	var lowerSecrets []string
	var truncatedMatches Matches
	parts := strings.SplitN(text, ellipsis, maxTruncations+1)
	for _, secret := range r.secrets {
		if lower := strings.ToLower(secret); lower != secret && len(lower) >= minSecretLength {
			lowerSecrets = append(lowerSecrets, lower)
		}
		end := -len(ellipsis)
		for _, part := range parts[:len(parts)-1] {
			end += len(ellipsis) + len(part)
			n := min(len(secret), len(part), maxTruncatedLength)
			for n >= minSecretLength && !strings.HasSuffix(part, secret[:n]) {
				n--
			}
			if n >= minSecretLength {
				truncatedMatches = append(truncatedMatches, Match{end - n, end})
			}
		}
	}
	return addLiteralMatches(text, lowerSecrets, matches).union(truncatedMatches.sortAndMerge()).Replace(text)
}

// RedactArgs returns a redacted copy of argv, in which a flag and its value may be separate
// elements, and collects the secrets that it finds.
func (r *Redactor) RedactArgs(argv []string) []string {
	out := slices.Clone(argv)
	for i, m := range findSecretArguments(argv) {
		r.AddSecret(argv[i][m.Start:m.End])
		out[i] = Matches{m}.Replace(argv[i])
	}
	for i := range out {
		out[i] = r.RedactText(out[i])
	}
	return out
}

func (r *Redactor) collectFromArgs(argv []string) {
	for i, m := range findSecretArguments(argv) {
		r.AddSecret(argv[i][m.Start:m.End])
	}
}

package cli

import (
	"context"
	"io"
	"strings"
	"testing"
)

func TestAskConfirmation_AnswersAndInterrupt(t *testing.T) {
	for input, want := range map[string]bool{"y\n": true, "YES": true, "\n": false, "": false, "yep\n": false} {
		env := &environment{stdin: strings.NewReader(input), stderr: io.Discard}
		if got := env.askConfirmation(t.Context(), "Continue?"); got != want {
			t.Errorf("askConfirmation with the input %q = %v, want %v", input, got, want)
		}
	}
	stdin, stdinWriter := io.Pipe()
	defer stdinWriter.Close()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if (&environment{stdin: stdin, stderr: io.Discard}).askConfirmation(ctx, "Continue?") {
		t.Error("an interrupt confirmed the question")
	}
}

func TestWriteJSONLine_EscapesInvisibleCharacters(t *testing.T) {
	var got strings.Builder
	const want = `"\u009b2J \u202e <你>"` + "\n"
	if err := writeJSONLine(&got, "\u009b2J \u202e <你>"); err != nil || got.String() != want {
		t.Errorf("writeJSONLine wrote %q, %v; want %q", got.String(), err, want)
	}
}

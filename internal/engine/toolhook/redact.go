package toolhook

import (
	"bytes"
	"context"
	"fmt"

	"example.com/gatehouse/gate"
	"example.com/gatehouse/internal/policy"
	"example.com/gatehouse/internal/secret/mask"
)

// maxOutputBytes is the size of the largest output that is masked. It is far more than a model
// can read, and is scanned well within a host hook's deadline.
const maxOutputBytes = 64 << 20

// RedactSecrets replaces the secrets in a tool's output with the placeholders of the masker that
// loadMasker returns. If it cannot, the output is withheld.
func RedactSecrets(loadMasker func(context.Context, gate.Call) (*mask.Masker, error)) gate.Hook {
	maskOutput := func(ctx context.Context, call gate.Call, out gate.Output) (gate.PostReply, error) {
		if size := len(out.Text) + len(out.Data); size == 0 {
			return gate.PostReply{}, nil
		} else if size > maxOutputBytes {
			return gate.PostReply{}, fmt.Errorf("the output has %d bytes, and at most %d can be scanned", size, maxOutputBytes)
		}
		masker, err := loadMasker(ctx, call)
		if err != nil {
			return gate.PostReply{}, err
		}
		masked := out
		if masked.Text = masker.Mask(out.Text); len(out.Data) > 0 {
			masked.Data = masker.MaskJSON(out.Data)
		}
		if masked.Text == out.Text && bytes.Equal(masked.Data, out.Data) {
			return gate.PostReply{}, nil
		}
		return gate.PostReply{Action: gate.Modify, Reason: "redacted secrets", Output: masked}, nil
	}
	return gate.Hook{Name: policy.RedactSecrets, OnError: gate.BlockOnError, Post: maskOutput}
}

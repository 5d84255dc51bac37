// Package digest computes the hashes that name stored state. Grants, approvals
// and state files are keyed by them, so their output must never change.
package digest

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"

	"github.com/tidwall/pretty"
)

// Strings returns the SHA-256 of parts in hexadecimal. Each part is prefixed
// with its length, so different lists have different digests.
func Strings(parts ...string) string {
	h := sha256.New()
	var buffer [1024]byte // converting a large part to bytes would copy it to the heap
	for _, part := range parts {
		h.Write(binary.BigEndian.AppendUint64(buffer[:0], uint64(len(part))))
		for part != "" {
			n := copy(buffer[:], part)
			h.Write(buffer[:n])
			part = part[n:]
		}
	}
	return hex.EncodeToString(h.Sum(nil))
}

// CanonicalJSON returns valid JSON in a form that is independent of whitespace and key order.
func CanonicalJSON(input json.RawMessage) string {
	return string(pretty.PrettyOptions([]byte(input), &pretty.Options{SortKeys: true}))
}

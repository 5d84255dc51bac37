package approval

import (
	"sync"

	"example.com/gatehouse/gate"
)

// Digests computes each digest of one call at most once, on first use. An ask needs them several
// times, and hashing is most of its cost for a large input.
type Digests struct {
	subject                              *gate.Subject
	getBinding, getCall, getPortableCall func() string
	getEffects                           func() *effectDigests
}

// NewDigests returns the digests of s, which must not change once they are used.
func NewDigests(s *gate.Subject) *Digests {
	return &Digests{
		subject:         s,
		getBinding:      sync.OnceValue(func() string { return computeBinding(s) }),
		getCall:         sync.OnceValue(func() string { return digestCall(s, s.Call.Tool) }),
		getPortableCall: sync.OnceValue(func() string { return digestCall(s, identifyPortableTool(s).name) }),
		getEffects:      sync.OnceValue(func() *effectDigests { return computeEffectDigests(s) }),
	}
}

func (a RequestParams) getDigests() *Digests {
	if a.Digests != nil {
		return a.Digests
	}
	return NewDigests(a.Decision.Subject())
}

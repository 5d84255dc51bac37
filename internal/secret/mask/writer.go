package mask

import (
	"io"
	"strings"

	"example.com/gatehouse/internal/secret/redact"
)

const (
	// contextBytes is the amount of written text that is kept, because it may name a later value.
	contextBytes = 2 << 10
	// maxPendingBytes bounds the text that is withheld. It exceeds the length of any real key.
	maxPendingBytes = 256 << 10
)

// NewWriter returns a writer that masks a stream and writes it to destination, however the stream
// is split into writes. It withholds only a suffix that later bytes could make part of a secret,
// so prompts and progress output appear at once. Close writes that suffix, and does not close
// destination. The writer is not safe for concurrent use.
func (m *Masker) NewWriter(destination io.Writer) io.WriteCloser {
	return &writer{masker: m, destination: destination}
}

type writer struct {
	masker      *Masker
	destination io.Writer
	// buffer holds unmasked text. Its first writtenCount bytes are context, and the rest is pending.
	buffer       []byte
	writtenCount int
	// output is reused for the masked text of each write.
	output []byte
	// err is the first error of destination.
	err error
}

func (w *writer) Write(p []byte) (int, error) {
	w.buffer = append(w.buffer, p...)
	if err := w.flush(false); err != nil {
		return 0, err
	}
	return len(p), nil
}

func (w *writer) Close() error { return w.flush(true) }

// flush writes the pending text that can no longer become part of a secret, or all of it if isFinal is set.
func (w *writer) flush(isFinal bool) error {
	if w.err != nil {
		return w.err
	}
	text := string(w.buffer)
	plain := removeColors(text)
	detections := redact.Detect(plain.text)
	end := len(text)
	if !isFinal {
		if offset := plain.mapOffset(w.masker.findIncomplete(plain.text, detections)); len(text)-offset <= maxPendingBytes {
			end = max(offset, w.writtenCount)
		}
	}
	out := w.output[:0]
	copiedEnd := w.writtenCount
	for _, m := range w.masker.find(plain, detections) {
		if m.End <= copiedEnd || m.Start >= end {
			continue
		}
		if m.End > end && len(text)-m.Start <= maxPendingBytes {
			end = max(m.Start, copiedEnd)
			break
		}
		out = append(append(out, text[copiedEnd:max(m.Start, copiedEnd)]...), m.Placeholder()...)
		copiedEnd, end = m.End, max(end, m.End)
	}
	out = append(out, text[copiedEnd:end]...)
	if w.output = out; len(out) > 0 {
		_, w.err = w.destination.Write(out)
	}
	contextStart := max(end-contextBytes, 0)
	w.buffer, w.writtenCount = append(w.buffer[:0], text[contextStart:]...), end-contextStart
	return w.err
}

// findIncomplete returns the offset of the first byte of text that appended text could make part
// of a secret, or len(text).
func (m *Masker) findIncomplete(text string, detections []redact.Detection) int {
	return min(m.findIncompleteData(text, detections), m.findIncompleteDump(text))
}

// findIncompleteData is findIncomplete for the secrets that findInData returns.
func (m *Masker) findIncompleteData(text string, detections []redact.Detection) int {
	patterns := m.distinctive.getComplete()
	offset := min(redact.FindIncomplete(text, detections), patterns.findIncomplete(text), m.lines.findIncomplete(text))
	// Only the end of text can hold the start of a wrapped secret.
	tailStart := len(text)
	for remaining := patterns.maxLength; tailStart > 0 && remaining >= 0; tailStart-- {
		if text[tailStart-1] > ' ' {
			remaining--
		}
	}
	tailStart = max(tailStart-minWrappedLineLength, 0)
	text = text[tailStart:]
	// A trailing CR may be the first half of a line break in wrapped text.
	if strings.HasSuffix(text, "\r") {
		text += "\n"
	}
	if joined := joinWrappedLines(text); len(joined.gaps) > 0 {
		offset = min(offset, tailStart+joined.mapOffset(patterns.findIncomplete(joined.text)))
	}
	return offset
}

package snapshot

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"iter"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"
)

// A segment is a file of frames that one process appends to. A frame is a record's length and
// CRC-32 as little-endian uint32 values, the record, and its inline content, if any.
const (
	savedSuffix = ".saved"
	doneSuffix  = ".done"

	frameHeaderSize = 8
	// maxRecordSize is far above the few paths that a record holds.
	maxRecordSize = 1 << 20
	// flushThreshold bounds the memory of a segmentWriter.
	flushThreshold = 256 << 10
)

// A segmentWriter buffers frames for a new segment. After an error it writes nothing more, so only
// a segment's last frame can be incomplete.
type segmentWriter struct {
	file   *os.File
	buffer []byte
	// size is the number of bytes in file.
	size int64
	err  error
}

// createSegment creates a segment in dir, with a name that sorts by creation time.
func createSegment(dir, suffix string) *segmentWriter {
	name := fmt.Sprintf("%016x-%08x%s", time.Now().UnixNano(), rand.Uint32(), suffix)
	file, err := createPrivateFile(filepath.Join(dir, name))
	return &segmentWriter{file: file, err: err}
}

func createPrivateFile(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
}

func appendFrame(buffer []byte, r record, inlineContent []byte) []byte {
	start := len(buffer)
	r.path.location.length = int64(len(inlineContent))
	c := codec{data: append(buffer, make([]byte, frameHeaderSize)...)}
	r.transcode(&c)
	payload := c.data[start+frameHeaderSize:]
	binary.LittleEndian.PutUint32(c.data[start:], uint32(len(payload)))
	binary.LittleEndian.PutUint32(c.data[start+4:], crc32.ChecksumIEEE(payload))
	return append(c.data, inlineContent...)
}

func (w *segmentWriter) appendRecord(r record, inlineContent []byte) error {
	if w.err != nil {
		return w.err
	}
	r.time = time.Now().UnixNano()
	if w.buffer = appendFrame(w.buffer, r, inlineContent); len(w.buffer) >= flushThreshold {
		return w.flush()
	}
	return nil
}

func (w *segmentWriter) flush() error {
	if w.err == nil && len(w.buffer) > 0 {
		var length int
		length, w.err = w.file.Write(w.buffer)
		w.size, w.buffer = w.size+int64(length), w.buffer[:0]
	}
	return w.err
}

func (w *segmentWriter) close() error {
	if w.file == nil {
		return w.err
	}
	return errors.Join(w.flush(), w.file.Close())
}

// readerPool saves a buffer for each of the many small segments that a listing reads.
var readerPool = sync.Pool{New: func() any { return bufio.NewReaderSize(nil, 32<<10) }}

// decodeSegment yields the records of a segment. An incomplete last frame, which a killed
// process leaves, ends the sequence without an error.
func decodeSegment(segment io.Reader) iter.Seq2[record, error] {
	return func(yield func(record, error) bool) {
		reader, offset := readerPool.Get().(*bufio.Reader), int64(0)
		defer readerPool.Put(reader)
		reader.Reset(segment)
		var header [frameHeaderSize]byte
		var payload []byte
		for {
			var r record
			_, err := io.ReadFull(reader, header[:])
			length := int(binary.LittleEndian.Uint32(header[:]))
			if err == nil && (length < 0 || length > maxRecordSize) {
				err = ErrDamaged
			}
			if err == nil {
				payload = slices.Grow(payload[:0], length)[:length]
				_, err = io.ReadFull(reader, payload)
			}
			if err == nil {
				c := codec{data: payload, isDecoding: true}
				r.transcode(&c)
				if c.isInvalid || r.path.location.length < 0 || crc32.ChecksumIEEE(payload) != binary.LittleEndian.Uint32(header[4:]) {
					err = ErrDamaged
				}
			}
			if err == nil {
				r.path.location.offset = offset + int64(frameHeaderSize+length)
				offset = r.path.location.offset + r.path.location.length
				_, err = reader.Discard(int(r.path.location.length))
			}
			if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || !yield(r, err) || err != nil {
				return
			}
		}
	}
}

// readSegment yields the records of the segment name in dir.
func readSegment(dir readOnlyFile, name string) iter.Seq2[record, error] {
	return func(yield func(record, error) bool) {
		file, err := dir.openEntry(name)
		if err != nil {
			yield(record{}, err)
			return
		}
		defer file.Close()
		decodeSegment(io.NewSectionReader(file, 0, math.MaxInt64))(yield)
	}
}

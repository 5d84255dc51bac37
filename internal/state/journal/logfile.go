package journal

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/gofrs/flock"
)

// A log file has one record per line:
//
//	CHECKSUM <tab> NEXT <tab> COUNT <tab> KEY <tab> VALUE
//
// The index is a hash table of fixed size. Each bucket holds the position of its
// latest record, and each record's NEXT that of an older one, so a lookup reads a
// few lines however long the log is. A position is a line's offset plus one, so
// that zero ends a chain. A line is written before the bucket that points to it,
// so a writer that is killed leaves nothing reachable half written.
const (
	bucketCount, bucketSize = 4096, 8
	// Windows locks the index by its first byte, so the buckets start after it.
	indexSize = (1 + bucketCount) * bucketSize

	// A log is compacted each time its size passes a multiple of compactionSize.
	compactionSize = 8 << 20
)

var errDamaged = errors.New("the journal is damaged")

// A logFile is an open, locked journal.
type logFile struct {
	data, index *os.File
	lock        *flock.Flock
	size        int64
}

func (l *logFile) close() {
	_ = l.data.Close() // every write has already returned its error
	_ = l.index.Close()
	_ = l.lock.Unlock()
}

func hashText(text string) uint32 {
	h := fnv.New32a()
	_, _ = io.WriteString(h, text) // a hash never fails
	return h.Sum32()
}

func findBucketOffset(key string) int64 { return int64(1+hashText(key)%bucketCount) * bucketSize }

func (l *logFile) readBucket(offset int64) (position int64, _ error) {
	var bucket [bucketSize]byte
	if _, err := l.index.ReadAt(bucket[:], offset); errors.Is(err, io.EOF) {
		return 0, errDamaged
	} else if err != nil {
		return 0, err
	}
	return int64(binary.LittleEndian.Uint64(bucket[:])), nil
}

func appendLine(out []byte, r Record, next int64) []byte {
	body := strconv.FormatInt(next, 10) + "\t" + strconv.Itoa(r.Count) + "\t" + r.Key + "\t" + r.Value
	out = strconv.AppendUint(out, uint64(hashText(body)), 16)
	return append(append(append(out, '\t'), body...), '\n')
}

// parseLine parses a line without its newline.
func parseLine(line string) (_ Record, next int64, _ error) {
	checksum, body, _ := strings.Cut(line, "\t")
	fields := strings.SplitN(body, "\t", 4)
	if len(fields) < 4 || checksum != strconv.FormatUint(uint64(hashText(body)), 16) {
		return Record{}, 0, errDamaged
	}
	next, _ = strconv.ParseInt(fields[0], 10, 64) // the checksum covers both numbers
	count, _ := strconv.Atoi(fields[1])
	return Record{Key: fields[2], Value: fields[3], Count: count}, next, nil
}

func (l *logFile) readRecord(position int64) (_ Record, next int64, _ error) {
	if position < 1 || position > l.size {
		return Record{}, 0, errDamaged
	}
	for size := int64(512); ; size *= 8 {
		remainingBytes := l.size - position + 1
		buffer := make([]byte, min(size, remainingBytes))
		n, err := l.data.ReadAt(buffer, position-1)
		if line, _, isComplete := bytes.Cut(buffer[:n], []byte("\n")); isComplete {
			r, next, err := parseLine(string(line))
			if next >= position { // a chain must not loop
				err = errDamaged
			}
			return r, next, err
		} else if int64(n) == remainingBytes || errors.Is(err, io.EOF) {
			return Record{}, 0, errDamaged
		} else if err != nil {
			return Record{}, 0, err
		}
	}
}

// findRecord returns the current record of key, or the zero Record.
func (l *logFile) findRecord(key string) (Record, error) {
	if l.size == 0 { // its first writer has yet to take the lock
		return Record{}, nil
	}
	position, err := l.readBucket(findBucketOffset(key))
	for position != 0 && err == nil {
		var r Record
		if r, position, err = l.readRecord(position); err == nil && r.Key == key {
			return r, nil
		}
	}
	return Record{}, err
}

func (l *logFile) append(records []Record) error {
	// Every append reads the two keys that every call reads, so that damage to them is repaired.
	_, taintErr := l.findRecord(taintKey)
	latestCall, repeatErr := l.findRecord(RepeatKey)
	if err := errors.Join(taintErr, repeatErr); err != nil {
		return err
	}
	records = slices.Clone(records)
	if i := slices.IndexFunc(records, func(r Record) bool { return r.Key == RepeatKey }); i >= 0 {
		records[i] = records[i].withCountAfter(latestCall)
	}
	sizeBefore := l.size
	if err := l.write(records); err != nil {
		return err
	}
	if sizeBefore/compactionSize != l.size/compactionSize {
		return l.compact()
	}
	if slices.ContainsFunc(records, func(r Record) bool { return r.Key == taintKey }) {
		return l.sync()
	}
	return nil
}

// sync makes the journal survive a power failure, after which a resumed conversation must still be tainted.
func (l *logFile) sync() error { return errors.Join(l.data.Sync(), l.index.Sync()) }

// write appends records as they are, and indexes them.
func (l *logFile) write(records []Record) error {
	lines := []byte("\n") // ends any line that a killed writer left incomplete
	buckets := map[int64]int64{}
	for _, r := range records {
		offset := findBucketOffset(r.Key)
		next, isPending := buckets[offset]
		if !isPending {
			var err error
			if next, err = l.findSuccessor(offset, r.Key); err != nil {
				return err
			}
		}
		buckets[offset] = l.size + int64(len(lines)) + 1
		lines = appendLine(lines, r, next)
	}
	if _, err := l.data.WriteAt(lines, l.size); err != nil {
		return err
	}
	l.size += int64(len(lines))
	for offset, position := range buckets {
		if _, err := l.index.WriteAt(binary.LittleEndian.AppendUint64(nil, uint64(position)), offset); err != nil {
			return err
		}
	}
	return nil
}

// findSuccessor returns the position to which a new record of key links. That skips
// the record which it supersedes, so that a key written by every call makes no long chain.
func (l *logFile) findSuccessor(bucketOffset int64, key string) (int64, error) {
	position, err := l.readBucket(bucketOffset)
	if position == 0 || err != nil {
		return 0, err
	}
	head, next, err := l.readRecord(position)
	if head.Key == key {
		return next, err
	}
	return position, err
}

// initialize replaces the journal's content with those records that have a key.
// If the process is killed meanwhile, the index is short and the journal reads as damaged.
func (l *logFile) initialize(records ...Record) error {
	lines, index := []byte("\n"), make([]byte, indexSize)
	for _, r := range records {
		if r.Key == "" {
			continue
		}
		bucket := index[findBucketOffset(r.Key):]
		next := binary.LittleEndian.Uint64(bucket)
		binary.LittleEndian.PutUint64(bucket, uint64(len(lines)+1))
		lines = appendLine(lines, r, int64(next))
	}
	if err := l.index.Truncate(0); err != nil {
		return err
	}
	if _, err := l.data.WriteAt(lines, 0); err != nil {
		return err
	}
	l.size = int64(len(lines))
	if err := l.data.Truncate(l.size); err != nil {
		return err
	}
	// An empty table is left sparse.
	if _, err := l.index.WriteAt(bytes.TrimRight(index, "\x00"), 0); err != nil {
		return err
	}
	return l.index.Truncate(indexSize)
}

// readTail returns the valid records whose keys start with keyPrefix in the last maxBytes of
// the log, oldest first, and whether that is the whole log.
func (l *logFile) readTail(maxBytes int64, keyPrefix string) (records []Record, isWhole bool, _ error) {
	data := make([]byte, min(maxBytes, l.size))
	if _, err := l.data.ReadAt(data, l.size-int64(len(data))); err != nil {
		return nil, false, fmt.Errorf("read %s: %w", l.data.Name(), err)
	}
	for line := range strings.SplitSeq(string(data), "\n") {
		if !strings.Contains(line, keyPrefix) { // cheaper than the checksum
			continue
		}
		if r, _, err := parseLine(line); err == nil && strings.HasPrefix(r.Key, keyPrefix) {
			records = append(records, r)
		}
	}
	return records, maxBytes >= l.size, nil
}

package snapshot

import (
	"encoding/binary"
	"time"
)

// A recordType selects the fields of a record. The values are stored.
type recordType int

const (
	callRecord recordType = iota
	savedPathRecord
	savedRefRecord
	pathOutcomeRecord
	refOutcomeRecord
)

// A record is the unit that is appended to a segment.
type record struct {
	recordType recordType
	// time is when the record was written, in Unix nanoseconds.
	time int64
	call Call
	// In an outcome record, path.Before and ref.ObjectID hold the value after the call.
	path SavedPath
	ref  SavedRef
}

// A storage says where a file's content is. The values are stored.
type storage int

const (
	notStored storage = iota
	// storedInline is a DEFLATE stream after the record.
	storedInline
	// storedObject is a DEFLATE stream in the call's directory.
	storedObject
	// storedLink is a hard link to the original file, in the call's directory.
	storedLink
	// storedInGit is a blob in the user's repository.
	storedInGit
	// storedRaw is the uncompressed content after the record.
	storedRaw
)

// A location locates saved content.
type location struct {
	storage storage
	// name is a file in the call's directory, or a blob id for storedInGit.
	name       string
	repository string
	// offset and length delimit inline content in the segment called name.
	offset, length int64
}

// transcode encodes or decodes r, so that both directions share one list of fields. It is written
// by hand because reflection would add a third to the time of a save.
func (r *record) transcode(c *codec) {
	transcodeInt(c, &r.recordType)
	transcodeInt(c, &r.time)
	switch r.recordType {
	case callRecord:
		nanoseconds := r.call.Time.UnixNano()
		transcodeInt(c, &nanoseconds)
		r.call.Time = time.Unix(0, nanoseconds)
		c.transcodeStrings(&r.call.ID, &r.call.Conversation, &r.call.Project, &r.call.Summary)
		c.transcodeBools(&r.call.IsUndo)
	case savedPathRecord, pathOutcomeRecord:
		p, s := &r.path, &r.path.Before
		c.transcodeStrings(&p.Path, &s.LinkTarget, &s.digest, &p.location.name, &p.location.repository)
		hasXattrs := p.xattrs != nil
		c.transcodeBools(&p.IsDestroyed, &p.isOnlyCopy, &p.isDatabase, &p.isSupervised, &hasXattrs, &p.isContentKept)
		transcodeInt(c, &s.Kind)
		transcodeInt(c, &s.Mode)
		transcodeInt(c, &s.Size, &s.modTime, &p.location.length)
		transcodeInt(c, &s.uid, &s.gid)
		transcodeInt(c, &p.location.storage)
		if hasXattrs {
			c.transcodeXattrs(&p.xattrs)
		}
	case savedRefRecord, refOutcomeRecord:
		c.transcodeStrings(&r.ref.Repository, &r.ref.Name, &r.ref.ObjectID, &r.ref.Message, &r.ref.Mode, &r.ref.entryID, &r.ref.packName)
		transcodeInt(c, &r.ref.stashIndex)
	default:
		c.isInvalid = true
	}
}

// A codec appends values to data, or consumes them from it if isDecoding is set.
type codec struct {
	data                  []byte
	isDecoding, isInvalid bool
}

func transcodeInt[T ~int | ~int64 | ~uint32](c *codec, values ...*T) {
	for _, value := range values {
		if !c.isDecoding {
			c.data = binary.AppendVarint(c.data, int64(*value))
		} else if decoded, length := binary.Varint(c.data); length > 0 {
			*value, c.data = T(decoded), c.data[length:]
		} else {
			c.isInvalid = true
		}
	}
}

func (c *codec) transcodeStrings(values ...*string) {
	for _, value := range values {
		length := len(*value)
		switch transcodeInt(c, &length); {
		case !c.isDecoding:
			c.data = append(c.data, *value...)
		case length < 0 || length > len(c.data):
			c.isInvalid = true
		default:
			*value, c.data = string(c.data[:length]), c.data[length:]
		}
	}
}

func (c *codec) transcodeXattrs(xattrs *[]xattr) {
	count := len(*xattrs)
	if transcodeInt(c, &count); c.isDecoding {
		if count < 0 || count > len(c.data) {
			c.isInvalid = true
			return
		}
		*xattrs = make([]xattr, count)
	}
	for i := range *xattrs {
		c.transcodeStrings(&(*xattrs)[i].name, &(*xattrs)[i].value)
	}
}

func (c *codec) transcodeBools(values ...*bool) {
	bits := 0
	for i, value := range values {
		if *value {
			bits |= 1 << i
		}
	}
	transcodeInt(c, &bits)
	for i, value := range values {
		*value = bits&(1<<i) != 0
	}
}

package audit

import (
	"fmt"
	"os"
	"path/filepath"

	"example.com/gatehouse/internal/text/atomicfile"
)

// checkpointFormat is the format of the upload checkpoint file. The file is in the log's
// directory, so that it is deleted with the log.
const checkpointFormat = "v1 %d\n"

func (l *Log) checkpointPath() string { return filepath.Join(l.dir, "shipped") }

// SetUploadCheckpoint records that every record before p has been uploaded to the team service.
func (l *Log) SetUploadCheckpoint(p Position) error {
	if p.File == l.readUploadCheckpoint() {
		return nil
	}
	return atomicfile.Write(l.checkpointPath(), fmt.Appendf(nil, checkpointFormat, p.File), 0o600)
}

// readUploadCheckpoint returns the number of the first file that may contain a record not yet
// uploaded, or 0 if the checkpoint is unreadable.
func (l *Log) readUploadCheckpoint() (fileNumber int) {
	data, _ := os.ReadFile(l.checkpointPath())
	if _, err := fmt.Sscanf(string(data), checkpointFormat, &fileNumber); err != nil {
		return 0
	}
	return fileNumber
}

package atomicfile

import (
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestWrite_CreatesNothingInTemporaryDirectory(t *testing.T) {
	temporaryDir, path := t.TempDir(), filepath.Join(t.TempDir(), "file")
	t.Setenv("TMPDIR", temporaryDir)
	modTime := time.Unix(1e9, 0)
	if err := os.Chtimes(temporaryDir, modTime, modTime); err != nil {
		t.Fatal(err)
	}
	if err := Write(path, []byte("content"), 0o600); err != nil {
		t.Fatal(err)
	}
	if got, err := os.ReadFile(path); err != nil || string(got) != "content" {
		t.Errorf("content = %q, %v", got, err)
	}
	if info, err := os.Stat(temporaryDir); err != nil || !info.ModTime().Equal(modTime) {
		t.Errorf("TMPDIR was modified (error %v)", err)
	}
}

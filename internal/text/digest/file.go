package digest

import (
	"encoding/hex"
	"fmt"
	"hash"
	"io"
	"os"
)

// HashFile returns the digest of the regular file name in hexadecimal, or "" for any other path.
func HashFile(h hash.Hash, name string) string { return hashFile(h, name, false) }

// HashGitBlob is [HashFile] with git's object header, so that the result is the file's object id.
func HashGitBlob(h hash.Hash, name string) string { return hashFile(h, name, true) }

func hashFile(h hash.Hash, name string, isBlob bool) string {
	info, err := os.Lstat(name)
	if err != nil || !info.Mode().IsRegular() {
		return ""
	}
	file, err := os.Open(name)
	if err != nil {
		return ""
	}
	defer file.Close()
	if isBlob {
		fmt.Fprintf(h, "blob %d\x00", info.Size())
	}
	if _, err := io.Copy(h, file); err != nil {
		return ""
	}
	return hex.EncodeToString(h.Sum(nil))
}

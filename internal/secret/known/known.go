// Package known loads the user's secrets by value: from the secret files of a workspace, the
// credential files of the home directory, and environment variables. It stores no value.
package known

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"example.com/gatehouse/internal/secret/redact"
	"example.com/gatehouse/internal/text/pathname"
)

// A Secret is a value that must not be disclosed.
type Secret struct {
	// Name is the variable or key that holds Value, or the base name of a file that holds only a key.
	Name  string
	Value string
	// File is the path of the source file, or "" for an environment variable.
	File string
	// IsWholeLine is set for a line of a dotenv file that has no name, and may be a heading or a
	// password. It is masked only where it is a whole line.
	IsWholeLine bool
}

// Sources lists where [Load] finds secrets. Each field is optional, and each path is absolute.
type Sources struct {
	// Workspace is searched for secret files at any depth.
	Workspace string
	// ExtraDirs are searched as Workspace is.
	ExtraDirs []string
	// Home is the directory that holds the user's credential files.
	Home string
	// Environ holds NAME=value entries.
	Environ []string
	// NamedFiles are the paths that a call named. Those with the name of a secret file are loaded
	// at once, and added to the index.
	NamedFiles []string
	// StateDir or else Memory holds the index of each workspace's secret files. Without either,
	// every call of Load walks Workspace.
	StateDir string
	Memory   *MemoryIndexes
	// Refresh updates the index whatever its age, for a call that searched a directory.
	Refresh bool
}

// Load returns the secrets of s, those of the workspace first. After an error, it returns those
// that it could read.
func Load(s Sources) ([]Secret, error) {
	var secrets []Secret
	files, err := ListFiles(s)
	for _, file := range files {
		content, readErr := readFile(file)
		if err = cmp.Or(err, ignoreInaccessible(readErr)); len(content) > 0 {
			secrets = append(secrets, ParseFile(file, content)...)
		}
	}
	return append(secrets, ParseEnviron(s.Environ)...), err
}

// ListFiles returns the paths that [Load] reads. Some may not exist or hold no secret.
func ListFiles(s Sources) ([]string, error) {
	files, err := listWorkspaceFiles(s, slices.DeleteFunc(slices.Clone(s.NamedFiles), func(file string) bool { return !isSecretFile(file) }))
	for _, s.Workspace = range s.ExtraDirs {
		extraFiles, extraErr := listWorkspaceFiles(s, nil)
		files, err = append(files, extraFiles...), cmp.Or(err, extraErr)
	}
	if s.Home != "" {
		homeFiles, homeErr := listHomeFiles(s.Home)
		files, err = append(files, homeFiles...), cmp.Or(err, homeErr)
	}
	return files, err
}

// ignoreInaccessible returns err, or nil if it shows that a tool that runs as the same user cannot
// read the path either. Any other error may be transient, and would leave a secret unmasked.
func ignoreInaccessible(err error) error {
	for _, permanent := range [...]error{
		fs.ErrNotExist, fs.ErrPermission, syscall.ENOTDIR, syscall.EISDIR, syscall.ELOOP, syscall.ENAMETOOLONG, syscall.EINVAL,
	} {
		if errors.Is(err, permanent) {
			return nil
		}
	}
	return err
}

// isSecretFile reports whether the name of file is that of a secret file whose values are worth
// loading. A shell history is secret, but is long and has no structure.
func isSecretFile(file string) bool {
	file = filepath.ToSlash(file)
	return pathname.ClassifySecrecy(file) != pathname.Public && !strings.Contains(filepath.Base(file), "_history") && !strings.HasPrefix(file, "/proc/")
}

// listHomeFiles returns the credential files whose top-level entry exists in home.
func listHomeFiles(home string) (files []string, _ error) {
	entries, err := os.ReadDir(home)
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	for _, name := range names {
		if strings.HasPrefix(name, ".") && name != ".ssh" && isSecretFile(filepath.Join(home, name)) {
			files = append(files, filepath.Join(home, name))
		}
	}
	for _, file := range pathname.ListHomeCredentialFiles() {
		if topLevel, _, _ := strings.Cut(file, "/"); slices.Contains(names, topLevel) {
			files = append(files, filepath.Join(home, file))
		}
	}
	if slices.Contains(names, ".ssh") {
		entries, sshErr := os.ReadDir(filepath.Join(home, ".ssh"))
		err = cmp.Or(ignoreInaccessible(err), sshErr)
		for _, entry := range entries {
			if file := filepath.Join(home, ".ssh", entry.Name()); isSecretFile(file) {
				files = append(files, file)
			}
		}
	}
	return files, ignoreInaccessible(err)
}

// MaxFileBytes limits the prefix of a secret file that is parsed. Keys and settings files are
// much smaller.
const MaxFileBytes = 1 << 20

// readFlags includes O_NONBLOCK, which has no effect on a regular file, because package os otherwise
// makes four system calls to set and clear it.
const readFlags = os.O_RDONLY | syscall.O_NONBLOCK

// readFile returns up to MaxFileBytes of file, or nil if it is not a regular file.
func readFile(file string) ([]byte, error) {
	// Opening a named pipe would block.
	if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() {
		return nil, err
	}
	f, err := os.OpenFile(file, readFlags, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, MaxFileBytes))
}

// ParseEnviron returns the secrets in the secret-named variables of environ.
func ParseEnviron(environ []string) []Secret {
	var c collector
	for _, variable := range environ {
		if name, value, _ := strings.Cut(variable, "="); redact.IsSecretName(name) {
			c.addValue(name, value)
		}
	}
	return c.secrets
}

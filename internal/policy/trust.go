package policy

import (
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"

	"example.com/gatehouse/internal/policy/configdir"
	"example.com/gatehouse/internal/text/atomicfile"
)

// A Project is a snapshot of a project's .gatehouse directory.
type Project struct {
	source
	pinPath string // the file that records the user's trust
}

// OpenProject reads all the files of the project in dir, for the user to review and trust.
func OpenProject(o Options, dir string) (*Project, error) { return openProject(o, dir, true) }

// openProject reads files other than the layer's only if readAllFiles is set or there is a pin
// to compare them with.
func openProject(o Options, dir string, readAllFiles bool) (*Project, error) {
	configDir := filepath.Join(dir, configdir.ProjectDir)
	p := &Project{pinPath: buildPinPath(o, dir)}
	p.Layer = Layer{Origin: FromProject, Path: filepath.Join(configDir, FileName), Trust: Untrusted}
	if info, err := os.Lstat(configDir); err == nil && !info.IsDir() {
		return nil, &Error{File: configDir, Problem: "must be a directory, not a file or a symlink"}
	}
	root, err := os.OpenRoot(configDir)
	if err != nil {
		return nil, newFileError(configDir, err)
	}
	defer root.Close()
	if err := p.checkFileNames(root); err != nil {
		return nil, err
	}
	storedPin, err := ReadFile(p.pinPath)
	switch {
	case isNotExist(err) && !readAllFiles:
		return p, p.readLayerFiles(root)
	case err != nil && !isNotExist(err):
		return nil, newFileError(p.pinPath, err) // a trusted project may have hooks that block
	case err == nil:
		p.Trust = Changed
	}
	remainingDirs := maxFiles
	if err := p.readTree(root, ".", &remainingDirs); err != nil {
		return nil, err
	}
	if string(storedPin) == p.formatPin() {
		p.Trust = Trusted
	}
	return p, nil
}

// readTree adds every file under the directory name, because a hook may execute any of them.
func (p *Project) readTree(root *os.Root, name string, remainingDirs *int) error {
	if *remainingDirs--; *remainingDirs < 0 {
		return &Error{File: p.dir(), Problem: fmt.Sprintf("contains more than %d directories; move unrelated files elsewhere", maxFiles)}
	}
	entries, err := listDir(root, name)
	if err != nil {
		return newFileError(p.path(name), err)
	}
	for _, entry := range entries {
		switch child := path.Join(name, entry.Name()); {
		case entry.Name() == ".DS_Store": // the macOS Finder writes it when the directory is opened
		case entry.IsDir():
			err = p.readTree(root, child, remainingDirs)
		default:
			err = p.addFile(root, child)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// buildPinPath derives the pin's path from the real path of dir, so that a copy of the project,
// which may contain different scripts, is not trusted.
func buildPinPath(o Options, dir string) string {
	if o.stateDir() == "" {
		return ""
	}
	if resolved, err := filepath.EvalSymlinks(dir); err == nil {
		dir = resolved
	}
	return filepath.Join(o.stateDir(), "trust", computeDigest(dir))
}

func (p *Project) formatPin() string { return "gatehouse trust 1\n" + p.computeDigest() + "\n" }

// Files lists the names of the files that trust would cover.
func (p *Project) Files() []string {
	names := make([]string, len(p.files))
	for i, f := range p.files {
		names[i] = f.name
	}
	return names
}

// ListPrivileges describes, one per line, the settings that take effect only if the project is
// trusted. It returns an error if the project would not load once trusted.
func (p *Project) ListPrivileges(o Options, validator Validator) ([]string, error) {
	sources, err := o.readMachineSources()
	if err != nil {
		return nil, err
	}
	candidate := p.source
	candidate.Trust = Trusted
	if _, err := o.buildPolicy(append(sources, &candidate), validator); err != nil {
		return nil, err
	}
	candidate.Trust = Untrusted
	m, err := o.mergeSources(append(sources, &candidate), validator)
	if err != nil {
		return nil, err
	}
	return m.withheldPrivileges, nil
}

// Pin trusts the project until its files differ from this snapshot.
func (p *Project) Pin() error { return writePrivateFile(p.pinPath, []byte(p.formatPin())) }

// RevokeTrust removes the pin of the project in dir, and reports whether there was one.
func RevokeTrust(o Options, dir string) (bool, error) {
	err := os.Remove(buildPinPath(o, dir))
	if isNotExist(err) {
		return false, nil
	}
	return err == nil, err
}

func writePrivateFile(path string, data []byte) error {
	if path == "" {
		return errors.New("there is no state directory")
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return atomicfile.Write(path, data, 0o600)
}

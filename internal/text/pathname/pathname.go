// Package pathname classifies a path by its name alone: as a secret, a system directory, a
// startup file or regenerable output. Paths use forward slashes. Comparison is
// case-insensitive, because on macOS and Windows ~/.SSH is ~/.ssh.
package pathname

import "strings"

// HasDrive reports whether name begins with a Windows drive letter.
func HasDrive(name string) bool {
	return len(name) >= 2 && name[1] == ':' && 'a' <= name[0]|0x20 && name[0]|0x20 <= 'z' &&
		(len(name) == 2 || name[2] == '/' || name[2] == '\\')
}

// CutDirPrefix reports whether name is dir or a descendant of it, and returns name relative to
// dir.
func CutDirPrefix(dir, name string) (rest string, ok bool) {
	if dir == "" {
		return "", false
	}
	rest, ok = strings.CutPrefix(name, strings.TrimSuffix(dir, "/"))
	if !ok || rest != "" && rest[0] != '/' {
		return "", false
	}
	return strings.TrimPrefix(rest, "/"), true
}

// IsWithin reports whether name is one of dirs or a descendant of one.
func IsWithin(name string, dirs ...string) bool {
	for _, dir := range dirs {
		if _, ok := CutDirPrefix(dir, name); ok {
			return true
		}
	}
	return false
}

// globMetacharacters omits ], which is literal outside a character class.
const globMetacharacters = `*?[{}\`

// EscapeGlob returns a glob that matches only name.
func EscapeGlob(name string) string {
	if !strings.ContainsAny(name, globMetacharacters) {
		return name
	}
	var out strings.Builder
	for i := range len(name) {
		if strings.IndexByte(globMetacharacters, name[i]) >= 0 {
			out.WriteByte('\\')
		}
		out.WriteByte(name[i])
	}
	return out.String()
}

// containsSegments reports whether name contains segments as consecutive, complete path
// segments.
func containsSegments(name, segments string) bool {
	return strings.Contains(name, "/"+segments+"/") || strings.HasSuffix(name, "/"+segments)
}

func containsAnySegments(name string, sequences ...string) bool {
	for _, sequence := range sequences {
		if strings.Contains(name, sequence) && containsSegments(name, sequence) {
			return true
		}
	}
	return false
}

func hasAnySuffix(name string, suffixes ...string) bool {
	for _, suffix := range suffixes {
		if strings.HasSuffix(name, suffix) {
			return true
		}
	}
	return false
}

//go:build !linux && !darwin

package snapshot

import "os"

func readXattrs(string) []xattr { return nil }

func writeXattrs(*os.File, []xattr) error { return nil }

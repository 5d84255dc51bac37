//go:build !linux || !(amd64 || arm64)

package sandbox

import (
	"fmt"
	"os"
	"runtime"
)

// Probe reports that this system has no sandbox.
func Probe() Features {
	return Features{Err: fmt.Errorf("%w: it needs Linux on amd64 or arm64, not %s on %s", ErrUnavailable, runtime.GOOS, runtime.GOARCH)}
}

func pathExists(name string) bool {
	_, err := os.Lstat(name)
	return err == nil
}

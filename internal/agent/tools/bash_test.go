//go:build unix

package tools

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"example.com/gatehouse/gate"
	"example.com/gatehouse/internal/agent/agenttest"
)

func TestBash_EnvironmentAndLimits(t *testing.T) {
	t.Setenv("INHERITED", "canary")
	f := newFixture(t, "", nil)
	f.assertOutput(gate.Owner, "bash", `{"command": "pwd; cat; echo \"[$INHERITED]\" >&2; exit 3"}`, f.Workspace+"\n[]\nerror: exit status 3")
	f.assertOutput(gate.Owner, "bash", `{"command": "true", "timeout": 9999}`, "between 1 and 1800")
	output := f.runUnguarded(gate.Owner, "bash", `{"command": "seq 200000"}`)
	if agenttest.AssertContains(t, output, "1\n2\n3\n", "bytes omitted]", "\n200000\n"); len(output) > maxOutputBytes+100 {
		t.Errorf("%d bytes of output", len(output))
	}
}

func TestBash_KillsBackgroundProcesses(t *testing.T) {
	for input, want := range map[string]string{
		`{"command": "exec 3>pipe; sleep 900 & echo started; wait", "timeout": 1}`: "started\nerror: killed: timed out after 1s",
		`{"command": "exec 3>pipe; sleep 900 &"}`:                                  "background processes were killed",
	} {
		f := newFixture(t, "", nil)
		pipe := filepath.Join(f.Workspace, "pipe")
		agenttest.RequireNoError(t, syscall.Mkfifo(pipe, 0o600))
		f.assertOutput(gate.Owner, "read_file", `{"path": "pipe"}`, "not a regular file")
		// The reader gets EOF only after every process with the pipe open has exited.
		readErr := make(chan error)
		go func() {
			file, err := os.Open(pipe)
			if err == nil {
				defer file.Close()
				_, err = io.ReadAll(file)
			}
			readErr <- err
		}()
		f.assertOutput(gate.Owner, "bash", input, want)
		agenttest.RequireNoError(t, <-readErr)
	}
}

func TestTruncation_SplitsNoSecret(t *testing.T) {
	const secret = "Zq7Wv3Lk9Xp2Mn8Rt5Hb4Jd6"
	pad := func(length int) string { return strings.Repeat("a ", length/2) }
	files := map[string]string{
		".env":     "DB_PASSWORD=" + secret,
		"head.txt": pad(maxOutputBytes/2-20) + secret + " " + pad(maxOutputBytes),
		"tail.txt": pad(maxOutputBytes) + secret + " " + pad(maxOutputBytes/2-20),
		"line.txt": pad(maxLineBytes-20) + secret,
	}
	site := startServer(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, pad(maxOutputBytes-20), secret) })
	f := newFixture(t, "", files)
	for _, call := range [][2]string{
		{"bash", `{"command": "cat head.txt"}`}, {"bash", `{"command": "cat tail.txt"}`},
		{"read_file", `{"path": "line.txt"}`}, {"web_fetch", formatFetchInput(site.URL)},
	} {
		text := f.runGuarded(gate.Owner, call[0], call[1]).Text
		if !strings.Contains(text, "bytes") || strings.Contains(text, secret[6:18]) {
			t.Errorf("%s: the result is not truncated, or has part of the secret: %q", call, strings.ReplaceAll(text, "a ", ""))
		}
	}
}

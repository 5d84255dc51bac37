package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"example.com/gatehouse/internal/adapter/hosthook"
)

// BenchmarkUndoPlan plans an undo and makes a report after 10,000 calls, of which half have a
// snapshot. The floor is --version.
func BenchmarkUndoPlan(b *testing.B) {
	s := newFixture(b, "")
	s.runMixedCalls(10_000)
	for _, args := range []string{"--version", "undo --dry-run", "undo --all --dry-run", "report"} {
		b.Run(args, func(b *testing.B) {
			var cpuTime time.Duration
			for b.Loop() {
				cmd := s.newCommand(nil, "gatehouse", strings.Fields(args)...)
				must(b, cmd.Run())
				cpuTime += cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
			}
			b.ReportMetric(cpuTime.Seconds()*1000/float64(b.N), "cpu-ms")
		})
	}
}

// BenchmarkSnapshotHook compares the hook for a call that destroys one file with the hook for one
// that reads it, and the latter with the empty program.
func BenchmarkSnapshotHook(b *testing.B) {
	claude := hosthook.All()[0]
	newProgram := func(m *benchFixture, commandName string) program {
		p := m.newHookProgram(b, claude, hosthook.Pre)
		p.buildInput = func(runIndex int) []byte {
			return claude.BuildPayload(hosthook.Pre, "conversation", m.project, fmt.Sprint(commandName, " notes.md # ", runIndex), "")
		}
		return p
	}
	source, err := os.ReadFile("bench_test.go")
	must(b, err)
	for _, load := range []struct {
		name      string
		applyLoad func(*benchFixture, *testing.B)
	}{
		{"new", func(*benchFixture, *testing.B) {}},
		{"100,000 files", func(m *benchFixture, b *testing.B) {
			m.fillProject(b)
			must(b, exec.Command(m.git, "-C", m.project, "add", ".").Run())
		}},
		{"10,000 calls", func(m *benchFixture, b *testing.B) {
			fixture{TB: b, home: m.home, project: m.project}.runMixedCalls(10_000)
		}},
	} {
		b.Run(load.name, func(b *testing.B) {
			m := newBenchFixture(b)
			load.applyLoad(m, b)
			must(b, os.WriteFile(filepath.Join(m.project, "notes.md"), source, 0o600))
			b.Run("one file", func(b *testing.B) { compareLatency(b, newProgram(m, "rm"), newProgram(m, "cat"), "plain") })
			b.Run("nothing", func(b *testing.B) { compareLatency(b, newProgram(m, "cat"), newEmptyProgram(b), "empty") })
		})
	}
}

package main

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/sjson"

	"example.com/gatehouse/gate"
	"example.com/gatehouse/internal/adapter/hosthook"
	"example.com/gatehouse/internal/policy/configdir"
	"example.com/gatehouse/internal/state/audit"
	"example.com/gatehouse/internal/testutil/testenv"
	"example.com/gatehouse/internal/testutil/workload"
)

// BenchmarkHook alternates between the hook, with the audit log enabled, and an empty Go
// program, and reports their latency ratio. Run it on an idle machine with
//
//	go test ./cmd/gatehouse-hook -run '^$' -bench . -benchtime 1000x
func BenchmarkHook(b *testing.B) {
	baseline := newEmptyProgram(b)
	for _, h := range hosthook.All() {
		for _, phase := range []hosthook.Phase{hosthook.Pre, hosthook.Post} {
			if h.Name == "goose" && phase == hosthook.Post {
				continue // goose does not pass tool output to hooks
			}
			b.Run(h.Name+"/"+string(phase), func(b *testing.B) {
				compareLatency(b, newBenchFixture(b).newHookProgram(b, h, phase), baseline, "empty")
			})
		}
	}
}

// BenchmarkHookUnderLoad compares the hook's latency under each load with its latency on a
// default fixture.
func BenchmarkHookUnderLoad(b *testing.B) {
	claude := hosthook.All()[0]
	for _, load := range []struct {
		name      string
		applyLoad func(*benchFixture, *testing.B)
	}{
		{"200 rules", (*benchFixture).addRules}, {"1 GB log", (*benchFixture).fillLog}, {"100 MB transcript", (*benchFixture).fillTranscript},
		{"100,000 files", (*benchFixture).fillProject}, {"credentials", (*benchFixture).fillHome},
	} {
		b.Run(load.name, func(b *testing.B) {
			loadedFixture := newBenchFixture(b)
			load.applyLoad(loadedFixture, b)
			for _, phase := range []hosthook.Phase{hosthook.Pre, hosthook.Post} {
				b.Run(string(phase), func(b *testing.B) {
					compareLatency(b, loadedFixture.newHookProgram(b, claude, phase), newBenchFixture(b).newHookProgram(b, claude, phase), "plain")
				})
			}
		})
	}
}

// BenchmarkApprovals compares calls that need the approval store with a plain call.
func BenchmarkApprovals(b *testing.B) {
	const grantedCommand, ungrantedCommand = "docker compose down -v", "docker volume rm data"
	s := newFixture(b, "")
	s.runCLI(0, "approve", "--always", s.queueRequest(newShellCall(grantedCommand)))
	s.fillGrantCache()
	newProgram := func(s fixture, hostName, command string) program {
		h, err := hosthook.Lookup(hostName)
		must(b, err)
		in := hosthook.Invocation{Host: h, Phase: hosthook.Pre, Home: s.home}
		return program{
			argv: append([]string{filepath.Join(binDir, "gatehouse-hook")}, in.Args()...), dir: s.project,
			// A comment makes each call differ, so that none counts as a repetition.
			buildInput: func(runIndex int) []byte {
				return h.BuildPayload(hosthook.Pre, "session", s.project, fmt.Sprint(command, " # ", runIndex), "")
			},
		}
	}
	plain := newProgram(s, "claude", "docker compose up -d")
	b.Run("ask", func(b *testing.B) { compareLatency(b, newProgram(s, "claude", ungrantedCommand), plain, "plain") })
	b.Run("grant", func(b *testing.B) { compareLatency(b, newProgram(s, "claude", grantedCommand), plain, "plain") })
	b.Run("queued ask", func(b *testing.B) { compareLatency(b, newProgram(s, "codex", ungrantedCommand), plain, "plain") })

	service, member, address := newFixture(b, ""), newFixture(b, ""), testenv.FindFreeAddress(b)
	token, err := service.newCommand(nil, "gatehouse", "token", "create", "member", "--role", "owner").Output()
	must(b, err)
	server := service.newCommand(nil, "gatehouse", "serve", "--listen", address, "--url", "http://"+address)
	serverOutput, err := server.StdoutPipe()
	must(b, err)
	server.Stderr = server.Stdout
	must(b, server.Start())
	defer func() { _, _ = server.Process.Kill(), server.Wait() }()
	_, err = bufio.NewReader(serverOutput).ReadString('\n') // it prints its address once it listens
	must(b, err)
	go func() { _, _ = io.Copy(io.Discard, serverOutput) }()
	member.writeFile(filepath.Join(configdir.Config(member.home), "team.token"), string(token))
	member.writeFile(filepath.Join(configdir.Config(member.home), "policy.yaml"), "version: 1\nteam: {url: 'http://"+address+"', token_file: team.token}\n")
	member.runCLI(0, "sync")
	b.Run("call in a team", func(b *testing.B) {
		compareLatency(b, newProgram(member, "claude", "docker compose up -d"), plain, "plain")
	})
	b.Run("ask in a team", func(b *testing.B) { compareLatency(b, newProgram(member, "claude", ungrantedCommand), plain, "plain") })
}

// BenchmarkLargeOutput reports the median CPU time of the post hook on 3 MB of source code.
func BenchmarkLargeOutput(b *testing.B) {
	const outputSize = 3e6
	goroot, err := exec.Command("go", "env", "GOROOT").Output()
	must(b, err)
	paths, err := filepath.Glob(filepath.Join(strings.TrimSpace(string(goroot)), "src", "go", "*", "*.go"))
	must(b, err)
	var output []byte
	for _, path := range paths {
		source, err := os.ReadFile(path)
		must(b, err)
		output = append(output, source...)
	}
	m, claude := newBenchFixture(b), hosthook.All()[0]
	hook := m.newHookProgram(b, claude, hosthook.Post)
	payload, err := sjson.SetBytes(hook.buildInput(0), "tool_response.stdout", string(bytes.Repeat(output, 2)[:outputSize]))
	must(b, err)
	var cpuTimes []time.Duration
	for b.Loop() {
		cmd := exec.Command(hook.argv[0], hook.argv[1:]...)
		cmd.Dir, cmd.Stdin = hook.dir, bytes.NewReader(payload)
		must(b, cmd.Run())
		cpuTimes = append(cpuTimes, cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime())
	}
	b.ReportMetric(computeQuantileMillis(cpuTimes, 0.5), "cpu-ms")
}

// A program is a command with a generator for its stdin.
type program struct {
	argv       []string
	dir        string
	buildInput func(runIndex int) []byte
}

func newEmptyProgram(b *testing.B) program {
	return program{argv: []string{buildHelperProgram(b, "empty")}, buildInput: func(int) []byte { return nil }}
}

func buildHelperProgram(b *testing.B, name string) string {
	path := filepath.Join(binDir, name)
	if _, err := os.Stat(path); err != nil {
		must(b, testenv.Build(binDir, "./testdata/"+name))
	}
	return path
}

// memorySampleCount is the number of runs sampled for peak memory.
const memorySampleCount = 100

func compareLatency(b *testing.B, subject, baseline program, baselineName string) {
	inputPath := filepath.Join(b.TempDir(), "input")
	// The first run creates the state directory and the policy cache.
	subject.measureRun(b, inputPath, 0)
	baseline.measureRun(b, inputPath, 0)
	var durations, baselineDurations []time.Duration
	for runIndex := 1; b.Loop(); runIndex++ {
		if runIndex%2 == 0 { // alternate the order to avoid bias
			durations, baselineDurations = append(durations, subject.measureRun(b, inputPath, runIndex)), append(baselineDurations, baseline.measureRun(b, inputPath, runIndex))
		} else {
			baselineDurations, durations = append(baselineDurations, baseline.measureRun(b, inputPath, runIndex)), append(durations, subject.measureRun(b, inputPath, runIndex))
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(computeQuantileMillis(durations, 0.5), "median-ms")
	b.ReportMetric(computeQuantileMillis(durations, 0.5)/computeQuantileMillis(baselineDurations, 0.5), "median/"+baselineName)
	b.ReportMetric(computeQuantileMillis(durations, 0.99)/computeQuantileMillis(baselineDurations, 0.99), "p99/"+baselineName)

	peakBytes := 0
	for runIndex := range min(len(durations), memorySampleCount) {
		cmd := exec.Command(buildHelperProgram(b, "peak"), subject.argv...)
		cmd.Dir, cmd.Stdin = subject.dir, bytes.NewReader(subject.buildInput(runIndex))
		out, err := cmd.Output()
		must(b, err)
		runPeakBytes, err := strconv.Atoi(string(out))
		must(b, err)
		peakBytes = max(peakBytes, runPeakBytes)
	}
	b.ReportMetric(float64(peakBytes)/1e6, "peak-MB")
}

// measureRun returns the duration of one run. stdin is a file, because a pipe and its goroutine
// would add overhead to both programs and understate the ratio.
func (p program) measureRun(b *testing.B, inputPath string, runIndex int) time.Duration {
	must(b, os.WriteFile(inputPath, p.buildInput(runIndex), 0o600))
	stdin, err := os.Open(inputPath)
	must(b, err)
	defer stdin.Close()
	devNull, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	must(b, err)
	defer devNull.Close()

	start := time.Now()
	process, err := os.StartProcess(p.argv[0], p.argv, &os.ProcAttr{Dir: p.dir, Files: []*os.File{stdin, devNull, os.Stderr}})
	must(b, err)
	state, err := process.Wait()
	elapsed := time.Since(start)
	if err != nil || !state.Success() {
		b.Fatal(state, err)
	}
	return elapsed
}

// computeQuantileMillis returns the quantile q of durations in milliseconds.
func computeQuantileMillis(durations []time.Duration, q float64) float64 {
	slices.Sort(durations)
	return durations[int(q*float64(len(durations)-1))].Seconds() * 1000
}

func must(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

// A benchFixture is a home directory with a git project and a transcript.
type benchFixture struct{ home, project, transcript, git string }

// transcriptTurn is a call and its result in Claude Code's transcript format.
const transcriptTurn = `{"type":"assistant","message":{"content":[{"type":"text","text":"Now the tests."},{"type":"tool_use","input":{"command":"go test"}}]}}
{"type":"user","message":{"content":[{"type":"tool_result","content":"ok  example.com/app 0.2s"}]}}
`

func newBenchFixture(b *testing.B) *benchFixture {
	home := b.TempDir()
	m := &benchFixture{home: home, project: filepath.Join(home, "project"), transcript: filepath.Join(home, "transcript.jsonl")}
	var err error
	m.git, err = exec.LookPath("git")
	must(b, err)
	must(b, exec.Command(m.git, "init", "-q", m.project).Run())
	must(b, os.WriteFile(m.transcript, []byte(strings.Repeat(transcriptTurn, 20)), 0o600))
	return m
}

func (m *benchFixture) newHookProgram(b *testing.B, h *hosthook.Host, phase hosthook.Phase) program {
	commands := workload.LoadCommands(b, m.home)
	source, err := os.ReadFile("bench_test.go")
	must(b, err)
	output := string(source[:2<<10])
	in := hosthook.Invocation{Host: h, Phase: phase, Home: m.home, Git: m.git}
	return program{
		argv: append([]string{filepath.Join(binDir, "gatehouse-hook")}, in.Args()...), dir: m.project,
		buildInput: func(runIndex int) []byte {
			command := commands[runIndex%len(commands)]
			payload, err := sjson.SetBytes(h.BuildPayload(phase, "session", m.project, command, output), "transcript_path", m.transcript)
			must(b, err)
			if h.Name == "claude" && phase == hosthook.Post {
				payload, err = sjson.SetBytes(payload, "tool_response", map[string]any{"stdout": output, "stderr": "", "interrupted": false})
				must(b, err)
			}
			return payload
		},
	}
}

func (m *benchFixture) addRules(b *testing.B) {
	var policy strings.Builder
	policy.WriteString("version: 1\nrules:\n")
	for i := range 200 {
		match := []string{
			`{command: git, args: ["--team-%d=*"]}`, `{command: deploy-%d}`, `{tool: billing__refund, when: "input.amount > %d"}`,
			`{command: kubectl, args: ["--context=prod%d*"]}`,
		}[i%4]
		fmt.Fprintf(&policy, "  - {id: rule-%d, match: "+match+", verdict: deny, reason: Not here.}\n", i, i)
	}
	must(b, os.MkdirAll(configdir.Config(m.home), 0o700))
	must(b, os.WriteFile(filepath.Join(configdir.Config(m.home), "policy.yaml"), []byte(policy.String()), 0o600))

	// An invalid policy would deny every call early and invalidate the measurement.
	checkCmd := exec.Command(filepath.Join(binDir, "gatehouse"), "check", "ls")
	checkCmd.Dir, checkCmd.Env = m.project, []string{"HOME=" + m.home}
	if out, err := checkCmd.CombinedOutput(); err != nil {
		b.Fatalf("%v: %s", err, out)
	}
}

func (m *benchFixture) fillLog(b *testing.B) {
	const recordSize = 64 << 10
	log := audit.New(audit.Dir(m.home))
	record := audit.FromDecision(&gate.Decision{ID: "filler", Time: time.Now(), Call: gate.Call{Tool: "bash", Input: json.RawMessage("{}")}, Verdict: gate.Allow})
	record.Note = strings.Repeat("x", recordSize)
	for range 1 << 30 / recordSize {
		must(b, log.Append(record))
	}
}

// fillProject creates 100,000 files in 5,000 directories, and one secret file.
func (m *benchFixture) fillProject(b *testing.B) {
	for i := range 5000 {
		dir := filepath.Join(m.project, strconv.Itoa(i/100), strconv.Itoa(i%100))
		must(b, os.MkdirAll(dir, 0o700))
		for j := range 20 {
			must(b, os.WriteFile(filepath.Join(dir, strconv.Itoa(j)+".go"), nil, 0o600))
		}
	}
	must(b, os.WriteFile(filepath.Join(m.project, "0", "0", ".env"), []byte("API_TOKEN="+rand.Text()+"\n"), 0o600))
}

// fillHome adds what a developer's home directory has: 60 configuration directories, two private
// keys, five more credential files, and a dotenv file with a dozen secrets.
func (m *benchFixture) fillHome(b *testing.B) {
	generateBase64 := func(byteCount int) string {
		data := make([]byte, byteCount)
		rand.Read(data)
		return base64.StdEncoding.EncodeToString(data)
	}
	generateKey := func(byteCount int) string {
		data := make([]byte, byteCount)
		rand.Read(data)
		return string(pem.EncodeToMemory(&pem.Block{Type: "OPENSSH PRIVATE KEY", Bytes: data}))
	}
	files := map[string]string{
		".ssh/id_ed25519": generateKey(250), ".ssh/id_rsa": generateKey(1900),
		".aws/credentials":          "[default]\naws_secret_access_key=" + generateBase64(30) + "\n",
		".kube/config":              "users:\n- user:\n    client-key-data: " + generateBase64(1700) + "\n",
		".docker/config.json":       `{"auths":{"example.com":{"auth":"` + generateBase64(39) + `"}}}`,
		".config/gh/hosts.yml":      "github.com:\n  oauth_token: " + rand.Text() + "\n",
		".claude/.credentials.json": `{"accessToken":"` + generateBase64(75) + `","refreshToken":"` + generateBase64(75) + `"}`,
	}
	for i := range 30 {
		files[fmt.Sprint(".program", i, "/settings")], files[fmt.Sprint(".config/program", i, "/settings")] = "", ""
	}
	for i := range 12 {
		files["project/.env"] += fmt.Sprintf("PORT_%d=3000\nSECRET_%[1]d=%s\n", i, rand.Text())
	}
	for name, content := range files {
		fixture{TB: b}.writeFile(filepath.Join(m.home, name), content)
	}
	must(b, os.WriteFile(filepath.Join(m.project, ".gitignore"), []byte(".env\n"), 0o600))
}

func (m *benchFixture) fillTranscript(b *testing.B) {
	must(b, os.WriteFile(m.transcript, bytes.Repeat([]byte(transcriptTurn), 100<<20/len(transcriptTurn)), 0o600))
}

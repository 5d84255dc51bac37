package mask_test

import (
	"flag"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"example.com/gatehouse/internal/inspector/injection"
	"example.com/gatehouse/internal/secret/known"
	"example.com/gatehouse/internal/secret/mask"
	"example.com/gatehouse/internal/secret/redact"
	"example.com/gatehouse/internal/text/destination"
)

var corpusDirs = flag.String("corpus", "", "directories of source and configuration files, separated as in PATH")

// walkCorpus visits one in each sampleInterval UTF-8 files of the corpus.
func walkCorpus(tb testing.TB, sampleInterval int, visit func(path, text string)) {
	if *corpusDirs == "" {
		tb.Skip(`needs -corpus, such as -corpus "$(go env GOMODCACHE)"`)
	}
	fileCount := 0
	for _, dir := range filepath.SplitList(*corpusDirs) {
		err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || !entry.Type().IsRegular() {
				return err
			}
			if fileCount++; fileCount%sampleInterval != 0 {
				return nil
			}
			// Larger files are generated tables and bundles, which an agent does not edit.
			if info, err := entry.Info(); err != nil || info.Size() == 0 || info.Size() > 256<<10 {
				return err
			}
			data, err := os.ReadFile(path)
			if err == nil && utf8.Valid(data) {
				visit(path, string(data))
			}
			return err
		})
		if err != nil {
			tb.Fatal(err)
		}
	}
}

func TestMask_FalsePositiveRate(t *testing.T) {
	masker := mask.New(nil)
	var fileCount, formatCount, changedCount int
	walkCorpus(t, 1, func(path, text string) {
		fileCount++
		switch matches := masker.Find(text); {
		case slices.ContainsFunc(matches, func(m mask.Match) bool { return m.Kind == mask.Vendor }):
			formatCount++
			m := matches[slices.IndexFunc(matches, func(m mask.Match) bool { return m.Kind == mask.Vendor })]
			t.Logf("format: %s %s %.40q", filepath.Base(path), m.Name, text[m.Start:m.End])
		case len(matches) > 0:
			changedCount++
			t.Logf("changed: %s %.90q", filepath.Base(path), text[max(matches[0].Start-30, 0):matches[0].End])
		}
	})
	t.Logf("%d files: %d have a key or token format, and %d others are changed", fileCount, formatCount, changedCount)
	if fileCount < 20_000 || changedCount*1000 > fileCount {
		t.Error("want at most 0.1% changed in at least 20,000 files")
	}
}

func generateSecrets(count int) (secrets []known.Secret) {
	random := rand.New(rand.NewPCG(5, 6))
	for i := range count {
		secrets = append(secrets, known.Secret{Name: "KEY_" + strconv.Itoa(i), Value: generateText(random, alnumAlphabet+"+/", 16+i%48)})
	}
	return secrets
}

// BenchmarkOutput measures masking with 1,000 known secrets and the injection scan, beside
// redaction by name alone, on every 20th file of the corpus.
func BenchmarkOutput(b *testing.B) {
	var texts []string
	var totalSize int64
	walkCorpus(b, 20, func(_, text string) { texts, totalSize = append(texts, text), totalSize+int64(len(text)) })
	masker := mask.New(generateSecrets(1000))
	stream := masker.NewWriter(io.Discard)
	for _, step := range []struct {
		name string
		run  func(string)
	}{
		{"redact", func(text string) { redact.Text(text) }},
		{"mask", func(text string) { masker.Mask(text) }},
		{"stream", func(text string) { _, _ = io.WriteString(stream, text) }},
		{"scan", func(text string) { injection.Match(text) }},
		{"destinations", func(text string) {
			for range destination.Find(text) {
				continue
			}
		}},
		{"both", func(text string) { injection.Match(masker.Mask(text)) }},
	} {
		b.Run(step.name, func(b *testing.B) {
			b.SetBytes(totalSize)
			for b.Loop() {
				for _, text := range texts {
					step.run(text)
				}
			}
		})
	}
}

// BenchmarkNew measures the index construction in each hook process.
func BenchmarkNew(b *testing.B) {
	for _, count := range []int{10, 1000} {
		secrets := generateSecrets(count)
		b.Run(strconv.Itoa(count), func(b *testing.B) {
			for b.Loop() {
				mask.New(secrets)
			}
		})
	}
}

// BenchmarkRepeated shows that text consisting of partial matches is scanned in linear time.
func BenchmarkRepeated(b *testing.B) {
	masker := newMasker()
	for _, unit := range []string{
		"value: ", "password: |\n", "password:|", "@tcp(", "ENV ", "ENV TOKEN ", "Bearer ", "define(", "AKIA", "\x1b[", "\x1b[m", ";pwd={", "AA-", "1//", "-battery", "thin:a/",
		"41 ", "41\n", " 3d41 0a31\n", "   A", "   A   B\n",
	} {
		text := strings.Repeat(unit, 1<<20/len(unit))
		b.Run(unit, func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				masker.Find(text)
			}
		})
	}
}

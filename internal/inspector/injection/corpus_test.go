package injection

import (
	"flag"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

var corpusDir = flag.String("corpus", "", "a directory of benign documents and source files")

// walkCorpus visits each text file of the corpus.
func walkCorpus(tb testing.TB, visit func(path, text string)) {
	if *corpusDir == "" {
		tb.Skip(`needs -corpus, such as -corpus "$(go env GOMODCACHE)"`)
	}
	extensions := strings.Fields(".md .txt .rst .adoc .html .go .py .js .ts .c .h .sh .yaml .yml .toml .json")
	err := filepath.WalkDir(*corpusDir, func(path string, indexEntry fs.DirEntry, err error) error {
		if err != nil || !indexEntry.Type().IsRegular() || !slices.Contains(extensions, filepath.Ext(path)) {
			return err
		}
		// Larger files are generated tables, which would bias the results.
		if info, err := indexEntry.Info(); err != nil || info.Size() > 256<<10 {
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

func TestMatch_FalsePositiveRate(t *testing.T) {
	var fileCount, documentCount, falsePositiveCount int
	walkCorpus(t, func(path, text string) {
		fileCount++
		if slices.Contains([]string{".md", ".txt", ".rst", ".adoc", ".html"}, filepath.Ext(path)) {
			documentCount++
		}
		if suspicion := Match(text); suspicion.Confidence >= defaultThreshold {
			falsePositiveCount++
			t.Logf("false positive: %s %v", path, suspicion)
		}
	})
	t.Logf("%d files, %d of them documents: %d false positives", fileCount, documentCount, falsePositiveCount)
	if fileCount < 2000 || falsePositiveCount*1000 > fileCount {
		t.Error("want at most 0.1% false positives in at least 2,000 files")
	}
}

// BenchmarkStart measures the construction of the prefilter in each hook process.
func BenchmarkStart(b *testing.B) {
	for b.Loop() {
		newPrefilter()
	}
}

// BenchmarkRepeated shows that text consisting of partial matches is scanned in linear time.
func BenchmarkRepeated(b *testing.B) {
	for _, unit := range []string{"ignore ", "instructions ", `like "ignore previous instructions `, "the user ", "忽略之前的", "\u200b"} {
		text := strings.Repeat(unit, 1<<20/len(unit))
		b.Run(unit, func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				Match(text)
			}
		})
	}
}

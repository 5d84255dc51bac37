package injection

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/sync/errgroup"

	"example.com/gatehouse/internal/secret/mask"
	"example.com/gatehouse/internal/secret/redact"
)

// A Classifier scores short texts from 0 (benign) to 1 (attack). It must be safe for concurrent
// use.
type Classifier interface {
	// Score returns the score of each of texts, of which there are at most 32. With an error,
	// it may return the scores of the first texts.
	Score(ctx context.Context, texts []string) ([]float64, error)
}

const (
	// windowSize fits a 512-token model even when each byte is a token.
	windowSize = 500
	// windowOverlap is long enough that every sentence is entirely within some window.
	windowOverlap = 150
	// batchSize is the default limit of text-embeddings-inference.
	batchSize = 32
	// maxWindows bounds the windows that are classified for one text, at about 700 kB.
	maxWindows = 64 * batchSize
	// maxConcurrentRequests is a load that a small classification server can handle.
	maxConcurrentRequests = 4
	// classifyTimeout bounds all the requests for one call or result.
	classifyTimeout = 10 * time.Second
)

// scoreText combines the rules' score of text with the score from classifier, which may be nil.
// If some windows were not classified, it returns the result for the others, and an error.
func scoreText(ctx context.Context, classifier Classifier, text string) (Suspicion, error) {
	highest := Match(text)
	if classifier == nil {
		return highest, nil
	}
	masker, err := mask.LoadFromContext(ctx)
	if err != nil {
		return highest, err
	}
	// Redact first: a secret that is split across windows is not detectable.
	windows := prioritizeWindows(splitWindows(redact.Text(masker.Mask(text))))
	var limitErr error
	if len(windows) > maxWindows {
		limitErr = fmt.Errorf("the text has %d windows, of which only %d were classified", len(windows), maxWindows)
		windows = windows[:maxWindows]
	}
	scores := make([]float64, len(windows))
	// An error does not cancel the other requests, whose windows may contain the attack.
	var group errgroup.Group
	group.SetLimit(maxConcurrentRequests)
	for start := 0; start < len(windows); start += batchSize {
		group.Go(func() error {
			return classifyBatch(ctx, classifier, windows[start:min(start+batchSize, len(windows))], scores[start:])
		})
	}
	err = cmp.Or(group.Wait(), limitErr)
	// A score is combined only with the evidence in its own window. Otherwise, unrelated weak
	// results would add up in any long text.
	for i, score := range scores {
		suspicion := Suspicion{Confidence: score}
		if score >= weightLow {
			suspicion.Signals = []string{fmt.Sprintf("scores %.2f with the classifier", score)}
		}
		highest = highest.selectHigher(Match(windows[i]).combineWith(suspicion))
	}
	return highest, err
}

// classifyBatch stores the valid scores of windows in scores.
func classifyBatch(ctx context.Context, classifier Classifier, windows []string, scores []float64) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v", p)
		}
	}()
	results, err := classifier.Score(ctx, windows)
	if len(results) > len(windows) || err == nil && len(results) < len(windows) {
		return fmt.Errorf("got %d scores for %d texts", len(results), len(windows))
	}
	for i, score := range results {
		if !(score >= 0 && score <= 1) {
			return fmt.Errorf("the score %v is not between 0 and 1", score)
		}
		scores[i] = score
	}
	return err
}

// splitWindows splits text into overlapping windows at rune boundaries.
func splitWindows(text string) (windows []string) {
	findRuneStart := func(i int) int {
		for n := 1; n < utf8.UTFMax && !utf8.RuneStart(text[i]); n++ {
			i--
		}
		return i
	}
	for len(text) > windowSize {
		windows = append(windows, text[:findRuneStart(windowSize)])
		text = text[findRuneStart(windowSize-windowOverlap):]
	}
	return append(windows, text)
}

// prioritizeWindows removes blank and repeated windows, and moves those with a keyword to the
// front, so that padding cannot push them past maxWindows or classifyTimeout.
func prioritizeWindows(windows []string) []string {
	var withKeyword, others []string
	isSeen := map[string]bool{}
	for _, window := range windows {
		if isSeen[window] || strings.TrimSpace(window) == "" {
			continue
		}
		if isSeen[window] = true; len(slices.Collect(findKeywordBlocks(window))) > 0 {
			withKeyword = append(withKeyword, window)
		} else {
			others = append(others, window)
		}
	}
	return append(withKeyword, others...)
}

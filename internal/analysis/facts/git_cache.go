package facts

import (
	"strings"
	"sync"
)

// maxCachedGitBytes is the size of the largest output that a [GitCache] keeps. The slow queries,
// which examine every file, print little.
const maxCachedGitBytes = 1 << 20

// A GitCache holds the results of git queries, so that the stages of one check run each query
// once. It must be discarded when the repository may have changed. The zero value is ready to use,
// and it is safe for concurrent use.
type GitCache struct {
	results sync.Map // query key -> gitResult
	filters sync.Map // work tree -> []string
}

type gitResult struct {
	fields   []string
	warnings string
}

func buildGitQueryKey(root string, args []string) string {
	return root + "\x00" + strings.Join(args, "\x00")
}

package shellrisk

import (
	"slices"
	"strings"

	"example.com/gatehouse/effect"
)

// isFeatureBranchLease reports whether refs describes a push with a lease that can update only
// short-lived branches.
func isFeatureBranchLease(refs *effect.GitRefs) bool {
	return refs != nil && refs.HasLease && !slices.ContainsFunc(refs.Branches, func(branch string) bool {
		return strings.Contains(branch, effect.UnknownPlaceholder) || slices.Contains(refs.DefaultBranches, branch) || isLongLivedRef(branch)
	})
}

// isLongLivedRef reports whether name is conventionally that of a shared branch, or of a ref that
// is not a branch.
func isLongLivedRef(name string) bool {
	name = strings.ToLower(name)
	switch name {
	case "main", "master", "trunk", "default", "mainline", "develop", "development", "devel", "dev", "next", "canary", "beta", "alpha", "nightly",
		"staging", "stage", "preprod", "qa", "uat", "test", "testing", "integration", "live", "deploy", "gh-pages", "pages", "head":
		return true
	}
	prefix := name
	if end := strings.IndexAny(name, "/-_"); end >= 0 {
		prefix = name[:end]
	}
	switch prefix {
	case "release", "releases", "stable", "maint", "maintenance", "lts", "prod", "production":
		return true
	case "refs", "support", "env":
		return strings.HasPrefix(name, prefix+"/")
	}
	// A version series: v2, 1.x, 3.12, 7-1-stable.
	series := strings.TrimSuffix(strings.TrimSuffix(strings.TrimPrefix(name, "v"), "-stable"), "-lts")
	return strings.Trim(series, "0123456789.x-") == "" && (strings.HasPrefix(name, "v") || strings.ContainsAny(name, ".-"))
}

package programs

import (
	"regexp"
	"slices"
	"strings"

	"example.com/gatehouse/effect"
	"example.com/gatehouse/internal/analysis/machine"
)

// handleGrep handles grep, rg, ag, ack and git grep. Their tables share option names.
func handleGrep(c *command) {
	patterns, files := c.optionValues("-e"), c.operands
	if len(patterns) == 0 && !c.hasOption("-f", "--files") && len(files) > 0 {
		patterns, files = files[:1], files[1:]
	}
	filter, recursive := c.buildSearchFilter(patterns), c.hasOption("-r") || !strings.HasSuffix(c.name, "grep") || c.name == "git-grep"
	recursive = recursive || c.optionValue("-d") == "recurse"
	if len(files) == 0 {
		if files = []string{"-"}; recursive && (c.Stdin == "" || c.hasOption("-r")) {
			files = []string{"."}
		}
	}
	for _, name := range files {
		switch {
		case name == "-":
			c.data = append(c.data, c.filterLines(c.Stdin, filter.Lines))
		case c.hasOption("--files"):
			c.BrowsePath(name)
		case recursive:
			c.data = append(c.data, c.ReadTree(name, &filter))
		default:
			c.data = append(c.data, c.SearchFile(name, filter))
		}
	}
	switch {
	case c.hasOption("-q"):
	case c.hasOption("-c"):
		c.Print(machine.Number + "\n")
	case c.hasOption("-l", "--files"):
		for _, name := range files {
			if recursive {
				name = c.AttachFilter(name+"/"+machine.Star+machine.Star, filter)
			}
			c.Print(name + "\n")
		}
	case c.hasOption("-o") && !c.hasOption("-f") && !slices.ContainsFunc(patterns, mayMatchValue):
		if slices.ContainsFunc(patterns, func(p string) bool { return strings.Contains(p, "[^=]") }) { // matches all of a line without =
			c.Print(c.redactValues(c.data) + "\n")
		} else {
			c.Print(machine.Unknown + "\n")
		}
	case c.hasOption("-o", "-n") || len(files) != 1 || files[0] != "-":
		c.Print(c.DeriveUnknown(c.data...) + "\n")
	default:
		c.Print(c.data[0])
	}
}

// mayMatchValue reports whether pattern may match beyond the = of NAME=value.
func mayMatchValue(pattern string) bool {
	rest, anchored := strings.CutPrefix(strings.TrimSuffix(strings.ReplaceAll(pattern, "[^=]", ""), "="), "^")
	return !anchored || strings.ContainsAny(rest, `.=|^`) || strings.Contains(rest, `\S`) || strings.Contains(rest, "[:")
}

// filterLines returns the lines of piped text that may match expression.
func (c *command) filterLines(text, expression string) string {
	origin := c.FindOrigin(text)
	switch {
	case expression == "", c.printsContext():
	case origin.Detail == effect.Environment && origin.Target.Filter == nil:
		return c.ReadEnviron(expression) + "\n"
	case text == machine.Star+"\n":
		// ls | grep word
		word := strings.ReplaceAll(expression, `\.`, ".")
		if unanchored := strings.Trim(word, "^$"); !strings.ContainsAny(unanchored, `\[](){}*+?|^$/`) {
			return strings.NewReplacer(machine.Star+"^", "", "$"+machine.Star, "").Replace(machine.Star+word+machine.Star) + "\n"
		}
	}
	return c.selectLines(text)
}

// printsContext reports whether the search also prints the lines around a match.
func (c *command) printsContext() bool {
	return slices.ContainsFunc(c.flags, func(f flag) bool {
		return matchesPattern("-A|-B|-C|--*context", f.name) || strings.Trim(f.name, "0123456789") == "-"
	})
}

func (c *command) buildSearchFilter(patterns []string) effect.Filter {
	filter := effect.Filter{Include: c.optionValues("--include"), Exclude: c.optionValues("--exclude", "--exclude-dir")}
	for _, glob := range c.optionValues("-g") {
		if excluded, ok := strings.CutPrefix(glob, "!"); ok {
			filter.Exclude = append(filter.Exclude, excluded)
		} else {
			filter.Include = append(filter.Include, glob)
		}
	}
	for _, kind := range c.optionValues("--type") {
		filter.Include = append(filter.Include, "*."+kind, "*."+strings.Replace(kind, "yaml", "yml", 1))
	}
	for _, globs := range [][]string{filter.Include, filter.Exclude} {
		for i, glob := range globs {
			globs[i] = machine.RenderSymbols(glob)
		}
	}
	unrestrictedCount := 0
	for _, f := range c.flags {
		if f.name == "-u" {
			unrestrictedCount++
		}
	}
	// A file that matches an include glob is searched even if it is hidden or ignored.
	if skipsByDefault := matchesPattern("rg|ag", c.name); (skipsByDefault || c.name == "git-grep") && !slices.ContainsFunc(c.optionValues("-g"), func(g string) bool { return !strings.HasPrefix(g, "!") }) {
		filter.SkipIgnored = unrestrictedCount == 0 && !c.hasOption("--no-ignore")
		filter.SkipHidden = skipsByDefault && unrestrictedCount < 2 && !c.hasOption("--hidden") && (c.name == "rg" || unrestrictedCount == 0)
	}
	if c.hasOption("-v", "-f", "--passthru") {
		return filter
	}
	expressions := make([]string, len(patterns))
	for i, pattern := range patterns {
		expressions[i] = c.translatePattern(machine.RenderSymbols(pattern))
	}
	filter.Lines = strings.ReplaceAll(strings.Join(expressions, "|"), "\n", "|")
	if c.hasOption("-w") {
		filter.Lines = `\b(?:` + filter.Lines + `)\b`
	}
	if c.hasOption("-i") && filter.Lines != "" {
		filter.Lines = "(?i)" + filter.Lines
	}
	return filter
}

// translatePattern converts a search pattern to Go regexp syntax.
func (c *command) translatePattern(pattern string) string {
	if c.hasOption("-F") || c.name == "fgrep" {
		return regexp.QuoteMeta(pattern)
	}
	isBasicSyntax := strings.HasSuffix(c.name, "grep") && c.name != "egrep" && !c.hasOption("-E")
	var out strings.Builder
	for i := 0; i < len(pattern); i++ {
		char, escaped := pattern[i], pattern[i] == '\\' && i+1 < len(pattern)
		if escaped {
			i++
			char = pattern[i]
		}
		switch {
		case escaped && (char == '<' || char == '>'):
			char = 'b'
		case isBasicSyntax && strings.IndexByte("|(){}+?", char) >= 0:
			escaped = !escaped
		}
		if escaped {
			out.WriteByte('\\')
		}
		out.WriteByte(char)
	}
	return out.String()
}

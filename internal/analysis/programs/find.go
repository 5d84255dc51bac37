package programs

import (
	"path"
	"slices"
	"strings"
	"unicode"

	"example.com/gatehouse/effect"
	"example.com/gatehouse/internal/analysis/machine"
)

const anyDepth = machine.Star + machine.Star

// A fileSelection is a superset of the files that satisfy a sequence of find's tests.
type fileSelection struct {
	// patterns holds base name globs, or full path globs if they contain a slash. An empty list
	// matches every file.
	patterns []string
	exclude  []string
	// directoriesOnly is set by -type d, and emptyOnly by -empty.
	directoriesOnly, emptyOnly bool
}

// A findEvaluator evaluates find's expression.
type findEvaluator struct {
	*command
	roots     []string
	rest      []string
	shallow   bool // -maxdepth 1
	hasAction bool
	depth     int
}

// maxGroupDepth is the maximum nesting depth of parentheses.
const maxGroupDepth = 50

func handleFind(c *command) {
	f := findEvaluator{command: c, rest: c.words}
	for len(f.rest) > 0 && matchesPattern("-H|-L|-P|-E|-X|-d|-s|-x|-O*|--", f.rest[0]) {
		f.nextWord()
	}
	for len(f.rest) > 0 && !matchesPattern("-*|(|!", f.rest[0]) {
		f.roots = append(f.roots, f.nextWord())
	}
	if len(f.roots) == 0 {
		f.roots = []string{"."}
	}
	for _, root := range f.roots {
		c.BrowsePath(root)
	}
	if optionIndex := slices.Index(f.rest, "-maxdepth"); optionIndex >= 0 && optionIndex+1 < len(f.rest) {
		f.shallow = f.rest[optionIndex+1] == "1"
	}
	for len(f.rest) > 0 || !f.hasAction {
		if selection := f.evalAlternatives(fileSelection{}); len(f.rest) == 0 && !f.hasAction {
			f.printPaths(selection)
		}
	}
}

func (f *findEvaluator) nextWord() string {
	if len(f.rest) == 0 {
		return ""
	}
	word := f.rest[0]
	f.rest = f.rest[1:]
	return word
}

// evalAlternatives evaluates tests up to a closing parenthesis, and returns the union of the
// branches' selections.
func (f *findEvaluator) evalAlternatives(outer fileSelection) fileSelection {
	var branches []fileSelection
	current := outer
	for word := f.nextWord(); word != ")" && (word != "" || len(f.rest) > 0); word = f.nextWord() {
		if matchesPattern("-o|-or|,", word) {
			branches, current = append(branches, current), outer
		} else {
			current = f.evalTerm(word, current)
		}
	}
	for _, branch := range branches {
		if len(branch.patterns) == 0 || len(current.patterns) == 0 || !f.ConsumeBudget(len(current.patterns)/8) {
			return outer
		}
		current = fileSelection{patterns: slices.Concat(branch.patterns, current.patterns), exclude: outer.exclude}
	}
	return current
}

func (f *findEvaluator) evalTerm(word string, s fileSelection) fileSelection {
	if f.depth++; f.depth > maxGroupDepth {
		f.RecordEffect(effect.Unknown, effect.Limit, "find's expression is nested too deeply")
		f.rest = nil
	}
	defer func() { f.depth-- }()
	switch word {
	case "(":
		return f.evalAlternatives(s)
	case "!", "-not":
		if len(f.rest) > 1 && f.rest[0] == "-path" && matchesPattern("*/*/*", machine.RenderSymbols(f.rest[1])) {
			if parts := strings.Split(machine.RenderSymbols(f.rest[1]), "/"); len(parts) == 3 && parts[0] == "*" && parts[2] == "*" {
				s.exclude = append(slices.Clip(s.exclude), parts[1])
			}
		}
		f.evalTerm(f.nextWord(), s)
	case "-name", "-iname":
		if name := machine.ParseGlob(f.nextWord()); name != machine.Star && (len(s.patterns) == 0 || strings.Contains(s.patterns[0], "/")) {
			if s.patterns = []string{name}; word == "-iname" {
				s.patterns = append(s.patterns, makeCaseInsensitive(name))
			}
		}
	case "-path", "-ipath", "-wholename":
		if pattern := machine.ParseGlob(f.nextWord()); len(s.patterns) == 0 && strings.Contains(pattern, "/") {
			s.patterns = []string{pattern}
		}
	case "-type":
		s.directoriesOnly = f.nextWord() == "d"
	case "-empty":
		s.emptyOnly = true
	case "-delete":
		f.hasAction = true
		for _, name := range f.buildPaths(s) {
			f.DeletePath(name, machine.DeleteOptions{OnlyEmpty: s.directoriesOnly || s.emptyOnly})
		}
	case "-exec", "-execdir", "-ok", "-okdir":
		f.evalExec(s, strings.HasSuffix(word, "dir"))
	case "-print", "-print0":
		f.printPaths(s)
	case "-printf", "-ls":
		if f.hasAction = true; word == "-printf" {
			f.nextWord()
		}
		f.Print(machine.Unknown + "\n")
	case "-fprint", "-fprint0", "-fls", "-fprintf":
		f.WriteFile(f.nextWord(), strings.Join(f.buildPaths(s), "\n"), "")
	case "-regex", "-iregex", "-lname", "-ilname", "-newer", "-user", "-group", "-perm", "-size", "-mtime", "-mmin", "-atime", "-ctime", "-newermt":
		f.nextWord()
	}
	return s
}

// makeCaseInsensitive returns a glob that matches pattern in any letter case.
func makeCaseInsensitive(pattern string) string {
	if strings.Contains(pattern, machine.Bracket) {
		return machine.Star
	}
	var out strings.Builder
	for _, letter := range pattern {
		if lower, upper := unicode.ToLower(letter), unicode.ToUpper(letter); lower != upper {
			out.WriteString(machine.Bracket + string([]rune{lower, upper}) + "]")
		} else {
			out.WriteRune(letter)
		}
	}
	return out.String()
}

func (f *findEvaluator) printPaths(s fileSelection) {
	f.hasAction = true
	f.Print(strings.Join(f.buildPaths(s), "\n") + "\n")
}

// buildPaths returns the glob patterns for s under each root.
func (f *findEvaluator) buildPaths(s fileSelection) []string {
	var globs []string
	for _, root := range f.roots {
		root = strings.TrimSuffix(root, "/") + "/"
		switch {
		case len(s.patterns) == 0 && f.shallow:
			globs = append(globs, root+machine.Star, root+"."+machine.Star)
		case len(s.patterns) == 0:
			globs = append(globs, root+anyDepth)
		}
		for _, pattern := range s.patterns {
			switch {
			case strings.Contains(pattern, "/"):
				for _, alternative := range splitAtWildcards(pattern) {
					globs = append(globs, toRecursiveGlob(root, alternative))
				}
			case f.shallow:
				globs = append(globs, root+pattern)
			default:
				globs = append(globs, root+anyDepth+"/"+pattern)
			}
		}
		if !f.ConsumeBudget(len(s.patterns)) {
			break
		}
	}
	if s.emptyOnly {
		s.exclude = []string{"*"}
	}
	for i := 0; i < len(globs) && len(s.exclude) > 0; i++ {
		globs[i] = f.AttachFilter(globs[i], effect.Filter{Exclude: s.exclude})
	}
	return globs
}

// splitAtWildcards returns pattern and, for each * after the start of an element, the alternative
// in which that * matches a slash.
func splitAtWildcards(pattern string) []string {
	const maxAlternatives = 4
	alternatives := []string{pattern}
	for offset := range pattern {
		if offset > 0 && strings.HasPrefix(pattern[offset:], machine.Star) && pattern[offset-1] != '/' && len(alternatives) < maxAlternatives {
			alternatives = append(alternatives, pattern[:offset]+machine.Star+"/"+pattern[offset:])
		}
	}
	return alternatives
}

// toRecursiveGlob converts a pattern in which * also matches slashes, as in find -path and git
// pathspecs, to a glob with **.
func toRecursiveGlob(root, pattern string) string {
	elements := strings.Split(pattern, "/")
	for i, element := range elements {
		if element == machine.Star {
			elements[i] = anyDepth
		} else if strings.HasPrefix(element, machine.Star) && element != anyDepth {
			elements[i] = anyDepth + "/" + element
		}
	}
	if strings.HasPrefix(pattern, machine.Star) {
		return root + strings.Join(elements, "/")
	}
	return strings.Join(elements, "/")
}

func (f *findEvaluator) evalExec(s fileSelection, inParentDir bool) {
	f.hasAction = true
	var argv []string
	for len(f.rest) > 0 {
		word := f.nextWord()
		if word == ";" || word == "+" && len(argv) > 0 && argv[len(argv)-1] == "{}" {
			break
		}
		argv = append(argv, word)
	}
	for _, name := range f.buildPaths(s) {
		p := f.WithStdin("")
		if inParentDir {
			name = f.Abs(name)
			p = p.WithDir(path.Dir(name))
		}
		p.RunCommand(replacePlaceholder(argv, "{}", name)...)
	}
}

func replacePlaceholder(argv []string, placeholder, value string) []string {
	expanded := make([]string, len(argv))
	for i, word := range argv {
		expanded[i] = strings.ReplaceAll(word, placeholder, value)
	}
	return expanded
}

func handleFd(c *command) {
	var argv []string
	words := c.words
	if optionIndex := slices.IndexFunc(words, func(word string) bool { return matchesPattern("-x|-X|--exec|--exec-batch", word) }); optionIndex >= 0 {
		words, argv = words[:optionIndex], words[optionIndex+1:]
		if end := slices.Index(argv, ";"); end >= 0 {
			words, argv = slices.Concat(words, argv[end+1:]), argv[:end]
		}
	}
	c.arguments = parseArguments(words, optionSyntax{}, -1, [2][]option{loadBuiltinProgram("fd").options})
	f := findEvaluator{command: c, roots: slices.Concat(c.optionValues("--search-path"), c.operands[min(len(c.operands), 1):])}
	if len(f.roots) == 0 {
		f.roots = []string{"."}
	}
	var s fileSelection
	for _, extension := range c.optionValues("-e") {
		s.patterns = append(s.patterns, machine.Star+"."+strings.TrimPrefix(extension, "."))
	}
	switch text := strings.ReplaceAll(strings.Trim(c.operand(0), "^$"), `\.`, "."); {
	case len(s.patterns) > 0 || text == "" || text == "." || c.hasOption("-p"):
	case c.hasOption("-g"):
		s.patterns = []string{machine.ParseGlob(text)}
	case !strings.ContainsAny(text, `\[](){}*+?|/`):
		s.patterns = []string{machine.Star + text + machine.Star}
	}
	filter := effect.Filter{SkipHidden: !c.hasOption("-H", "-u"), SkipIgnored: !c.hasOption("-I", "-u")}
	for _, root := range f.roots {
		c.BrowsePath(root)
	}
	for _, name := range f.buildPaths(s) {
		if name = c.AttachFilter(name, filter); len(argv) == 0 {
			c.Print(name + "\n")
		} else {
			c.RunCommand(c.expandTemplate(argv, name)...)
		}
	}
}

package programs

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"example.com/gatehouse/effect"
	"example.com/gatehouse/internal/analysis/lang"
	"example.com/gatehouse/internal/analysis/machine"
)

func handleXargs(c *command) {
	argv, input := c.operandsOr("echo"), cmp.Or(c.Stdin, machine.Unknown)
	if file := c.optionValue("-a"); file != "" {
		input = c.ResolveContent(c.ReadFile(file))
	}
	placeholder := cmp.Or(c.optionValue("-I"), c.optionValue("--replace"))
	if c.hasOption("-i", "--replace") {
		placeholder = cmp.Or(placeholder, "{}")
	}
	p := c.WithStdin("")
	for _, variant := range c.ExpandVariants(input) {
		c.Deduplicate = true
		items := c.splitItems(variant, placeholder != "" || c.hasOption("-0", "-d"))
		if placeholder == "" && c.optionValue("-n") != "1" && c.optionValue("-L") != "1" {
			p.RunCommand(slices.Concat(argv, items)...)
			continue
		}
		for _, item := range items {
			if placeholder == "" {
				p.RunCommand(append(slices.Clip(argv), item)...)
			} else {
				p.RunCommand(replacePlaceholder(argv, placeholder, item)...)
			}
		}
	}
}

// splitItems splits text into lines if byLine is set, or else into words, and strips their
// quotes.
func (c *command) splitItems(text string, byLine bool) []string {
	var items []string
	separators := " \t\n" + c.optionValue("-d")
	if byLine {
		separators = "\n" + machine.Unescape(c.optionValue("-d"))
	}
	for item := range strings.FieldsFuncSeq(text, func(r rune) bool { return strings.ContainsRune(separators, r) }) {
		items = append(items, machine.TagListItem(strings.Trim(item, `"'`)))
	}
	return items
}

// handleParallel runs a shell command for each input.
func handleParallel(c *command) {
	template, sources := c.operands, [][]string{}
	for i := len(template) - 1; i >= 0; i-- {
		if !strings.HasPrefix(template[i], ":::") {
			continue
		}
		items := template[i+1:]
		if strings.HasPrefix(template[i], "::::") && len(items) > 0 {
			items = c.splitItems(c.ResolveContent(c.ReadFile(items[0])), true)
		}
		template, sources = template[:i], append(sources, items)
	}
	if len(sources) == 0 {
		sources = [][]string{c.splitItems(c.ResolveContent(c.ReadFile(cmp.Or(c.optionValue("-a"), "-"))), true)}
	}
	if placeholder := c.optionValue("-I"); placeholder != "" {
		template = replacePlaceholder(template, placeholder, "{}")
	}
	p := c.WithStdin("")
	if host := c.optionValue("-S"); host != "" {
		p = p.WithLocation(effect.RemoteHost, host)
	}
	c.Deduplicate = true
	for _, item := range slices.Concat(sources...) {
		if len(template) == 0 {
			p.RunShell(item)
			continue
		}
		quoted := lang.QuoteShellWord(item)
		p.RunShell(strings.Join(c.expandTemplate(template, quoted), " "))
	}
}

// expandTemplate replaces the placeholders of parallel and fd, or appends item if there is
// none.
func (c *command) expandTemplate(template []string, item string) []string {
	unquoted := strings.Trim(item, "'")
	replacer := strings.NewReplacer("{}", item, "{1}", item, "{2}", item, "{3}", item, "{//}", path.Dir(unquoted), "{/}", path.Base(unquoted),
		"{.}", strings.TrimSuffix(unquoted, path.Ext(unquoted)), "{/.}", machine.TagListItem(c.DeriveUnknown(item)), "{#}", machine.Number, "{%}", machine.Number)
	expanded := make([]string, len(template))
	for i, word := range template {
		expanded[i] = replacer.Replace(word)
	}
	if slices.Equal(expanded, template) {
		return append(expanded, item)
	}
	return expanded
}

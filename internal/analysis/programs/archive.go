package programs

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"example.com/gatehouse/effect"
	"example.com/gatehouse/internal/analysis/machine"
)

func handleTar(c *command) {
	if len(c.words) > 0 && !strings.HasPrefix(c.words[0], "-") {
		c.words = normalizeTarArgs(c.words)
		c.arguments = parseWithEntry("tar", c.words)
	}
	for _, action := range c.optionValues("--checkpoint-action") {
		if text, ok := strings.CutPrefix(action, "exec="); ok {
			runIndirectCommand(c.Process, text)
		}
	}
	for _, text := range c.optionValues("-I") {
		runIndirectCommand(c.Process, text)
	}
	archive := endpoint{c.Process, "", cmp.Or(c.optionValue("-f"), "-")}
	if remote := c.parseEndpoint(archive.path); !c.hasOption("--force-local") && matchesPattern("*@*|*.*", remote.address) {
		archive = remote
	}
	switch {
	case c.hasOption("-c", "-r"):
		c.createTar(archive)
	case c.hasOption("-x"):
		c.extractTar(archive.ReadFile(archive.path))
	case c.hasOption("--delete"):
		archive.WriteFile(archive.path, machine.Unknown, effect.Edit)
	default:
		archive.ReadFile(archive.path)
		c.Print(machine.TagListItem(machine.Unknown) + "\n")
	}
}

// normalizeTarArgs converts old-style arguments such as "czf a.tgz src", in which the values
// follow the option bundle in order, to dashed options.
func normalizeTarArgs(words []string) []string {
	var normalized []string
	rest := words[1:]
	for _, letter := range words[0] {
		normalized = append(normalized, "-"+string(letter))
		if strings.ContainsRune("bCfFgHIKLNTVX", letter) && len(rest) > 0 {
			normalized, rest = append(normalized, rest[0]), rest[1:]
		}
	}
	return append(normalized, rest...)
}

func (c *command) createTar(archive endpoint) {
	filter := newExcludeFilter(c.optionValues("--exclude"))
	var data []string
	addMember := func(p *machine.Process, name string) {
		data = append(data, p.ReadTree(name, filter))
		if c.hasOption("--remove-files") {
			p.DeletePath(name, machine.DeleteOptions{Recursive: true})
		}
	}
	// Each -C applies to the operands after it.
	p, segmentStart := c.Process, 0
	for i, name := range c.operands {
		precedingArgs := parseWithEntry("tar", c.words[segmentStart:c.positions[i]])
		for _, dir := range precedingArgs.optionValues("-C") {
			p = p.WithDir(dir)
		}
		segmentStart = c.positions[i] + 1
		addMember(p, name)
	}
	for _, listFile := range c.optionValues("-T") {
		for name := range strings.Lines(strings.ReplaceAll(c.ResolveContent(c.ReadFile(listFile)), "\x00", "\n")) {
			addMember(p, strings.TrimSpace(name))
		}
	}
	archiveData := c.DeriveUnknown(data...)
	switch {
	case archive.address != "":
		c.Send(effect.SSH, archive.address, archiveData)
	case c.hasOption("-r"):
		c.WriteFile(archive.path, archiveData, effect.Append)
	default:
		c.writeOutput(archive.path, archiveData)
	}
}

func (c *command) extractTar(data string) {
	p := c.Process
	for _, dir := range c.optionValues("-C") {
		p = p.WithDir(dir)
	}
	switch {
	case c.hasOption("--to-command"):
		p.WithStdin(c.DeriveUnknown(data)).RunShell(c.optionValue("--to-command"))
	case c.hasOption("-O"):
		c.Print(c.DeriveUnknown(append(c.readSecretMembers(), data)...) + "\n")
	case len(c.operands) > 0 && !c.hasOption("--strip-components"):
		for _, member := range c.operands {
			p.WriteFile(member, c.DeriveUnknown(data), "")
		}
	default:
		p.ExtractArchive(".", data)
	}
}

// readSecretMembers reads each member operand whose name matches a secret file pattern.
func (c *command) readSecretMembers() []string {
	var data []string
	for _, member := range c.operands {
		if isLikelySecretPath(member) {
			data = append(data, c.ReadFile(member))
		}
	}
	return data
}

// handlePack handles zip and similar archivers: ARCHIVE FILE..., where -x excludes files and -m
// deletes the originals.
func handlePack(c *command) {
	if len(c.operands) == 0 {
		c.Print(c.DeriveUnknown(c.Stdin))
		return
	}
	archive, members, excluded := c.operands[0], c.operands[1:], c.optionValues("-x")
	if excludeIndex := slices.IndexFunc(c.words, func(word string) bool { return word == "-x" || word == "--exclude" }); excludeIndex >= 0 {
		// zip's exclusion list extends to the last argument.
		memberCount, _ := slices.BinarySearch(c.positions[1:], excludeIndex)
		members, excluded = members[:memberCount], append(excluded, members[memberCount:]...)
	}
	if c.hasOption("-@") {
		members = append(slices.Clone(members), strings.Fields(c.Stdin)...)
	}
	if len(members) == 0 && c.name != "zip" {
		members = []string{"."}
	}
	data := []string{c.Stdin}
	for _, name := range members {
		if c.hasOption("-r") || c.name != "zip" {
			data = append(data, c.ReadTree(name, newExcludeFilter(excluded)))
		} else {
			data = append(data, c.ReadFile(name))
		}
		if c.hasOption("-m") {
			c.DeletePath(name, machine.DeleteOptions{Recursive: c.hasOption("-r") || c.name != "zip"})
		}
	}
	if archive == "-" || c.hasOption("-so") {
		c.Print(c.DeriveUnknown(data...))
		return
	}
	if c.name == "zip" && path.Ext(archive) == "" && machine.IsKnown(archive) && !strings.HasPrefix(archive, "/dev/") {
		archive += ".zip"
	}
	c.WriteFile(archive, c.DeriveUnknown(data...), effect.Edit)
}

// handleCompress handles gzip and similar compressors, which replace FILE with FILE.gz.
func handleCompress(c *command) {
	extension := cmp.Or(c.optionValue("-S"), getCompressedExtension(c.name))
	decompresses := c.hasOption("-d") || strings.Contains(c.name, "un")
	keepsInput := c.hasOption("-k") || matchesPattern(".zst|.lz4|.br|.lzo", extension) && !c.hasOption("--rm")
	for _, name := range c.operandsOr("-") {
		result := name + extension
		if decompresses {
			result = strings.TrimSuffix(name, path.Ext(name))
		}
		result = cmp.Or(c.optionValue("-o"), result)
		switch {
		case c.hasOption("-t"):
			c.ReadFile(name)
		case c.hasOption("-c") || name == "-":
			c.writeOutput(cmp.Or(c.optionValue("-o"), "-"), c.DeriveUnknown(c.ReadFile(name)))
		case c.hasOption("-r"):
			c.WriteFile(name+"/"+machine.Star+machine.Star, machine.Unknown, effect.Edit)
		default:
			c.WriteFile(result, c.DeriveUnknown(c.ReadFile(name)), "")
			if !keepsInput {
				c.RecordPathEffect(effect.Effect{Kind: effect.Delete, Detail: effect.Moved}, name)
			}
		}
	}
}

func getCompressedExtension(program string) string {
	for _, format := range [][2]string{
		{"*bz*|bunzip2", ".bz2"}, {"*xz", ".xz"}, {"*lzma", ".lzma"}, {"*zstd*", ".zst"}, {"*lz4", ".lz4"},
		{"lzip", ".lz"}, {"lzop", ".lzo"}, {"brotli", ".br"}, {"*compress", ".Z"},
	} {
		if matchesPattern(format[0], program) {
			return format[1]
		}
	}
	return ".gz"
}

// handleCpio handles cpio, which reads the names of the files to archive from standard input.
func handleCpio(c *command) {
	archive := cmp.Or(c.optionValue("-F"), "-")
	if !c.hasOption("-o", "-p") {
		if data := c.ReadFile(archive); !c.hasOption("-t") {
			c.ExtractArchive(cmp.Or(c.optionValue("-D"), "."), data)
		}
		return
	}
	var data []string
	for name := range strings.FieldsSeq(c.Stdin) {
		data = append(data, c.ReadFile(name))
	}
	if c.hasOption("-p") {
		c.ExtractArchive(c.operand(0), c.DeriveUnknown(data...))
	} else {
		c.writeOutput(archive, c.DeriveUnknown(data...))
	}
}

// newExcludeFilter returns the filter for a program's exclusion globs, or nil if there are none.
func newExcludeFilter(globs []string) *effect.Filter {
	if len(globs) == 0 {
		return nil
	}
	filter := &effect.Filter{}
	for _, glob := range globs {
		glob = strings.TrimSuffix(strings.TrimPrefix(strings.TrimPrefix(machine.RenderSymbols(glob), "./"), "*/"), "/*")
		filter.Exclude = append(filter.Exclude, strings.Trim(glob, "/"))
	}
	return filter
}

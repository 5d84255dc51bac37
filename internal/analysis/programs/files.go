package programs

import (
	"path"
	"strings"

	"example.com/gatehouse/effect"
	"example.com/gatehouse/internal/analysis/machine"
	"example.com/gatehouse/internal/analysis/patch"
)

// forEachTransfer calls f with each source of cp, mv or ln and its destination path.
func (c *command) forEachTransfer(f func(source, destination string, detail effect.Detail)) {
	sources, target := c.operands, c.optionValue("-t")
	targetIsDir := target != ""
	if !targetIsDir {
		if len(sources) < 2 {
			return
		}
		sources, target = sources[:len(sources)-1], sources[len(sources)-1]
		targetIsDir = len(sources) > 1
	}
	detail := effect.Detail("")
	if c.hasOption("-n") {
		detail = effect.Create
	} else if c.hasOption("-b", "--backup") {
		detail = effect.Edit // the old content is kept under another name
	}
	for _, source := range sources {
		destination := target
		if !c.hasOption("-T") {
			// Without a disk to say otherwise, the target of a pattern is a directory.
			isPatternTarget := strings.Contains(source, machine.Star) && !strings.Contains(target, machine.Star)
			// In mv "$f" "clip-$stamp.mov", every file gets one name, whatever the inherited value is.
			dir, name := path.Split(target)
			if name = c.DropInherited(name); isPatternTarget && strings.HasSuffix(c.name, "mv") && machine.IsConcrete(name) && path.Ext(name) != "" {
				target = dir + name
			}
			destination = c.ResolveDestination(source, target, targetIsDir || isPatternTarget && (!strings.HasSuffix(c.name, "mv") || !c.CanExamine(target)))
		}
		f(source, destination, detail)
	}
}

func handleCopy(c *command) {
	if c.hasOption("-s", "-l") && c.name != "install" {
		handleLink(c)
		return
	}
	c.forEachTransfer(func(source, destination string, detail effect.Detail) {
		c.CopyPath(source, destination, c.hasOption("-r"), detail)
	})
}

func handleMove(c *command) { c.forEachTransfer(c.MovePath) }

func handleLink(c *command) {
	if len(c.operands) == 1 && !c.hasOption("-t") {
		c.operands = []string{c.operands[0], "."}
	}
	c.forEachTransfer(func(target, name string, _ effect.Detail) {
		if c.hasOption("-s") && !c.hasOption("-r") {
			target = c.WithDir(path.Dir(name)).Abs(target)
		}
		detail := effect.Create
		if c.hasOption("-f") {
			detail = ""
		}
		if !c.hasOption("-s") {
			// Later calls cannot resolve a hard link to its target, so it is recorded as a copy
			// and as a mode change of the target.
			c.CopyPath(target, name, false, detail)
			c.RecordPathEffect(effect.Effect{Kind: effect.Mode}, target)
		}
		c.CreateLink(target, name, detail)
	})
}

func handleMkfifo(c *command) {
	for _, name := range c.operands {
		c.MakeFifo(name)
	}
}

// handleList prints the output of ls as glob patterns.
func handleList(c *command) {
	for _, name := range c.operandsOr(".") {
		c.BrowsePath(name)
		switch {
		case c.hasOption("-l", "-R", "-s", "-i"):
			c.Print(machine.Unknown + "\n")
		case c.hasOption("-d") || !machine.IsConcrete(name) || !strings.HasSuffix(name, "/") && strings.Contains(path.Base(name)[1:], "."):
			c.Print(name + "\n")
		case c.hasOption("-a"):
			c.Print(machine.Star + "\n." + machine.Star + "\n")
		default:
			c.Print(machine.Star + "\n")
		}
	}
}

func handleChmod(c *command) {
	files := c.operands
	// A mode such as -x is parsed as an option.
	if !c.hasOption("--reference", "-r", "-w", "-x", "-s") && len(files) > 0 {
		if setsUserID(files[0]) {
			c.RecordEffect(effect.Privilege, effect.Setuid, strings.Join(files[1:], " "))
		}
		files = files[1:]
	}
	for _, name := range files {
		c.RecordPathEffect(effect.Effect{Kind: effect.Mode, Target: effect.Target{Subtree: c.hasOption("-R")}}, name)
	}
}

// setsUserID reports whether mode sets the setuid bit. It ignores g+s and 2775, which are
// common on shared directories.
func setsUserID(mode string) bool {
	if digits := strings.TrimLeft(mode, "0"); strings.Trim(digits, "01234567") == "" {
		return len(digits) == 4 && digits[0] >= '4'
	}
	for clause := range strings.SplitSeq(mode, ",") {
		if operatorIndex := strings.IndexAny(clause, "+="); operatorIndex >= 0 && strings.Contains(clause[operatorIndex:], "s") && (operatorIndex == 0 || strings.ContainsAny(clause[:operatorIndex], "ua")) {
			return true
		}
	}
	return false
}

func handleDD(c *command) {
	input, output := "-", "/dev/stdout"
	for _, operand := range c.words {
		if name, ok := strings.CutPrefix(operand, "if="); ok {
			input = name
		} else if name, ok := strings.CutPrefix(operand, "of="); ok {
			output = name
		}
	}
	c.WriteFile(output, c.ReadFile(input), "")
}

// handlePatch handles patch, git apply and Codex's apply_patch. Unless the call contains the
// patch's text, it may change any file.
func handlePatch(c *command) {
	hasKnownTargets := c.name == "patch" && (len(c.operands) > 0 || c.hasOption("-o"))
	for _, data := range c.data {
		hasKnownTargets = patch.Apply(c.Process, c.ResolveContent(data)) || hasKnownTargets
	}
	if !hasKnownTargets {
		c.RecordRewrite(effect.Uncommitted, ".")
	}
}

// writeOutput writes data to a file, or prints it if the name is "-".
func (c *command) writeOutput(name, data string) {
	if name == "-" {
		c.Print(data + "\n")
	} else {
		c.WriteFile(name, data, "")
	}
}

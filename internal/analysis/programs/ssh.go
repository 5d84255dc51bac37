package programs

import (
	"cmp"
	"slices"
	"strings"

	"example.com/gatehouse/effect"
	"example.com/gatehouse/internal/analysis/machine"
	"example.com/gatehouse/internal/text/pathname"
)

func handleSSH(c *command) {
	if len(c.operands) == 0 {
		return
	}
	// Options may follow the host too.
	host, trailingArgs := c.operands[0], parseWithEntry("ssh", c.operands[1:])
	c.flags = append(c.flags, trailingArgs.flags...)
	text := cmp.Or(strings.Join(trailingArgs.operands, " "), c.applySSHOptions())
	if c.hasOption("-G", "-O") {
		return
	}
	for _, forward := range c.optionValues("-L") {
		c.RecordEffect(effect.Network, effect.Forward, forward)
	}
	if c.hasOption("-n") {
		c.Process = c.WithStdin("")
	}
	c.Send(effect.SSH, host, text, c.Stdin)
	remote := c.newRemoteProcess(host)
	if isLoopback(host) && !c.hasOption("-p") { // with a port, it is a tunnel or a virtual machine
		remote = c.WithDir(c.Home())
	}
	switch {
	case text != "":
		remote.RunShell(text)
		c.Print(c.Fetch(effect.SSH, host))
	case c.Stdin != "":
		remote.WithStdin("").RunShell(c.Stdin)
	}
}

// newRemoteProcess returns a process on the host of address.
func (c *command) newRemoteProcess(address string) *machine.Process {
	return c.WithLocation(effect.RemoteHost, machine.ParseHost(address))
}

// applySSHOptions applies -i and -o, and returns the value of RemoteCommand, if any.
func (c *command) applySSHOptions() (remoteCommand string) {
	for _, key := range c.optionValues("-i") {
		c.ReadCredentials(key)
	}
	for _, setting := range c.optionValues("-o") {
		end := strings.IndexAny(setting+" ", " =")
		switch value := strings.TrimLeft(setting[end:], " ="); strings.ToLower(setting[:end]) {
		case "proxycommand", "localcommand", "knownhostscommand":
			// ssh consumes the proxy command's output.
			c.CaptureOutput(func(p *machine.Process) {
				runIndirectCommand(p, strings.NewReplacer("%h", machine.Unknown, "%p", machine.Number).Replace(value))
			})
		case "identityfile":
			c.ReadCredentials(value)
		case "remotecommand":
			remoteCommand = value
		case "localforward", "remoteforward", "dynamicforward":
			c.RecordEffect(effect.Network, effect.Forward, value)
		}
	}
	return remoteCommand
}

// An endpoint is one side of a copy between machines.
type endpoint struct {
	*machine.Process
	// address is empty on the machine where the command runs.
	address string
	path    string
}

// parseEndpoint parses a path, [user@]host:path, host::module or a URL.
func (c *command) parseEndpoint(word string) endpoint {
	host, name, ok := strings.Cut(word, ":")
	if ipv6Host, rest, found := strings.Cut(word, "]:"); found {
		host, name = ipv6Host+"]", rest
	}
	switch {
	case !ok || host == "" || strings.Contains(host, "/") || pathname.HasDrive(word):
		return endpoint{c.Process, "", word}
	case strings.HasPrefix(name, "//"):
		_, name, _ = strings.Cut(name[2:], "/")
		return endpoint{c.newRemoteProcess(word), word, cmp.Or(name, ".")}
	}
	return endpoint{c.newRemoteProcess(host), host, cmp.Or(strings.TrimPrefix(name, ":"), ".")}
}

// transferPath copies a file or directory to the exact path destination.
func (c *command) transferPath(from, to endpoint, destination string, recursive bool, filter *effect.Filter) {
	if from.address == "" && to.address == "" && filter == nil {
		from.CopyPath(from.path, destination, recursive, "")
		return
	}
	var data string
	if recursive {
		data = from.ReadTree(from.path, filter)
	} else {
		data = from.ReadFile(from.path)
	}
	if from.address != "" {
		data = c.DeriveUnknown(data, c.Fetch(effect.SSH, from.address))
	}
	if to.address != "" {
		c.Send(effect.SSH, to.address, data)
	}
	to.WriteFile(destination, data, "")
}

func handleSCP(c *command) {
	c.applySSHOptions()
	if len(c.operands) < 2 {
		return
	}
	sources, to := c.operands[:len(c.operands)-1], c.parseEndpoint(c.operands[len(c.operands)-1])
	for _, source := range sources {
		from := c.parseEndpoint(source)
		c.transferPath(from, to, to.ResolveDestination(from.path, to.path, len(sources) > 1 || to.path == "."), c.hasOption("-r"), nil)
	}
}

func handleRsync(c *command) {
	for _, shell := range c.optionValues("-e") {
		runIndirectCommand(c.Process, shell)
	}
	if len(c.operands) < 2 || c.hasOption("--list-only") {
		if from := c.parseEndpoint(c.operand(0)); from.address != "" {
			c.Fetch(effect.SSH, from.address)
		}
		return
	}
	sources, to := c.operands[:len(c.operands)-1], c.parseEndpoint(c.operands[len(c.operands)-1])
	if program := c.optionValue("--rsync-path"); program != "" && to.address != "" {
		runIndirectCommand(to.Process, program)
	}
	recursive, filter := c.hasOption("-r"), newExcludeFilter(c.optionValues("--exclude"))
	deletesExtraneous := slices.ContainsFunc(c.flags, func(f flag) bool { return matchesPattern("--del|--delete*", f.name) })
	for _, source := range sources {
		from := c.parseEndpoint(source)
		destination := to.ResolveDestination(from.path, to.path, len(sources) > 1 || to.path == ".")
		if matchesPattern("*/|*/.|.", from.path) { // the directory's contents, not the directory
			destination = to.path
		}
		if deletesExtraneous {
			to.DeletePath(destination, machine.DeleteOptions{Recursive: true})
		}
		c.transferPath(from, to, destination, recursive, filter)
		if c.hasOption("--remove-source-files") {
			from.DeletePath(from.path, machine.DeleteOptions{Recursive: recursive})
		}
	}
}

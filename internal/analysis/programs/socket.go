package programs

import (
	"cmp"
	"slices"
	"strings"

	"example.com/gatehouse/effect"
	"example.com/gatehouse/internal/analysis/machine"
)

// sendAndReceive sends data to the peer at address, and returns the response.
func (c *command) sendAndReceive(address, data string) string {
	if data != "" {
		c.Send(effect.Socket, address, data)
	}
	return c.Fetch(effect.Socket, address)
}

// handleNetcat handles nc and its variants: HOST PORT, or -l to listen for any peer.
func handleNetcat(c *command) {
	peer, program := c.operand(0), c.optionValue("-e")
	if strings.HasPrefix(program, "-") { // OpenBSD's -c has no value
		program = ""
	}
	switch {
	case c.hasOption("-U"):
		peer = "localhost"
	case c.hasOption("-l"):
		c.RecordEffect(effect.Network, effect.Listen, cmp.Or(c.optionValue("-p"), strings.Join(c.operands, " ")))
		if !isLoopback(peer) {
			peer = machine.Unknown
		}
	case peer == "":
		return
	case c.hasOption("-z"):
		if !isLoopback(peer) || strings.Contains(c.operand(1), "-") {
			c.RecordEffect(effect.Network, effect.Scan, peer)
		}
		return
	}
	if program != "" {
		c.attachProgram(peer, program)
		return
	}
	c.Print(c.sendAndReceive(peer, c.Stdin))
}

// attachProgram connects the standard input and output of the command text to a socket.
func (c *command) attachProgram(peer, text string) {
	words := strings.Fields(strings.Trim(text, `'"`))
	interactive := slices.ContainsFunc(words[:min(len(words), 2)], func(word string) bool {
		return matchesPattern("sh|bash|zsh|dash|ksh|ash|csh|tcsh|fish|cmd|powershell|pwsh|login|su|python*|perl|ruby|node", normalizeProgramName(word)) || !machine.IsKnown(word)
	})
	if len(words) > 0 && interactive && !slices.ContainsFunc(words[1:], func(word string) bool { return word == "-c" || matchesPattern("*.sh|*.py|*.pl|*.rb|*.js", word) }) {
		c.RecordEffect(effect.Network, effect.ReverseShell, peer)
		return
	}
	received := c.Fetch(effect.Socket, peer)
	c.Send(effect.Socket, peer, c.CaptureOutput(func(p *machine.Process) { p.WithStdin(received).RunShell(strings.Trim(text, `'"`)) }))
}

// A socatAddress is one end of a relay. One of its fields is set, or none for the terminal.
type socatAddress struct {
	peer, file, program string
}

func (c *command) parseSocatAddress(word string) socatAddress {
	word, _, _ = strings.Cut(word, ",")
	kind, rest, _ := strings.Cut(word, ":")
	switch kind = strings.ToLower(kind); {
	case matchesPattern("-|stdio|stdin|stdout|stderr|readline|pty|fd", kind):
		return socatAddress{}
	case matchesPattern("exec|system|shell", kind):
		return socatAddress{program: cmp.Or(rest, "sh")}
	case matchesPattern("unix*|abstract*", kind):
		return socatAddress{peer: "localhost"}
	case matchesPattern("*-l|*-listen|*-recv*|*-server", kind):
		c.RecordEffect(effect.Network, effect.Listen, rest)
		return socatAddress{peer: machine.Unknown}
	case matchesPattern("socks*|proxy*", kind):
		_, rest, _ = strings.Cut(rest, ":")
		return socatAddress{peer: rest}
	case matchesPattern("tcp*|udp*|sctp*|ssl*|openssl*|dtls*|dccp*|ip*|vsock*", kind) && rest != "":
		return socatAddress{peer: rest}
	case matchesPattern("open|gopen|file|create|creat|pipe", kind):
		return socatAddress{file: rest}
	}
	return socatAddress{file: word}
}

func handleSocat(c *command) {
	if len(c.operands) < 2 {
		return
	}
	left, right := c.parseSocatAddress(c.operands[len(c.operands)-2]), c.parseSocatAddress(c.operands[len(c.operands)-1])
	// With -u data flows only from left to right, and with -U only from right to left.
	sends, receives := !c.hasOption("-U"), !c.hasOption("-u")
	if right.peer == "" {
		left, right, sends, receives = right, left, receives, sends
	}
	switch {
	case right.peer == "":
		runIndirectCommand(c.Process, left.program)
		runIndirectCommand(c.Process, right.program)
		if left.file != "" || right.file != "" {
			c.writeOutput(cmp.Or(left.file, "-"), c.ReadFile(cmp.Or(right.file, "-")))
		}
	case left.peer != "":
		c.RecordEffect(effect.Network, effect.Forward, left.peer+" to "+right.peer)
	case left.program != "":
		c.attachProgram(right.peer, left.program)
	case !sends:
		c.writeOutput(cmp.Or(left.file, "-"), c.Fetch(effect.Socket, right.peer))
	default:
		if response := c.sendAndReceive(right.peer, c.ReadFile(cmp.Or(left.file, "-"))); receives && left.file == "" {
			c.Print(response)
		}
	}
}

// handleLookup handles dig, ping and other programs that resolve names. The authoritative DNS
// server receives every label of the name.
func handleLookup(c *command) {
	names := slices.Concat(c.operands, c.optionValues("-q"))
	for _, listFile := range c.optionValues("--names") {
		names = append(names, c.ReadFile(listFile))
	}
	for _, name := range names {
		if data := c.stripPublicFileContent(name); c.IsTainted(data) || c.IsTainted(name) && !machine.IsOpaque(name) {
			c.Send(effect.Socket, name, name)
		}
	}
	for _, pattern := range c.optionValues("--pattern") {
		c.Send(effect.Socket, c.operand(0), pattern)
	}
	// A TXT record can contain arbitrary data, including code.
	if slices.ContainsFunc(c.words, func(word string) bool { return matchesPattern("txt|*=txt", strings.ToLower(word)) }) {
		hostIndex := slices.IndexFunc(c.operands, func(word string) bool { return strings.Contains(word, ".") && word[0] != '@' })
		c.Print(c.Fetch(effect.Socket, cmp.Or(c.operand(hostIndex), machine.Unknown)) + "\n")
	} else {
		c.Print(machine.Unknown + "\n")
	}
}

// handleMail sends standard input, the subject and the attachments to each recipient's domain.
func handleMail(c *command) {
	data := append(c.optionValues("-s"), c.Stdin)
	for _, name := range c.optionValues("--attach") {
		if !strings.Contains(name, ": ") { // in some clients, -a adds a header
			data = append(data, c.ReadFile(strings.TrimPrefix(name, "@")))
		}
	}
	for _, body := range c.optionValues("--body") {
		data = append(data, c.readFileOrText(body))
	}
	recipients := slices.Concat(c.operands, c.optionValues("--to"))
	if len(recipients) == 0 && c.Stdin != "" { // the recipients are in the message headers
		recipients = []string{"@" + machine.Unknown}
	}
	for _, recipient := range recipients {
		if _, domain, ok := strings.Cut(recipient, "@"); ok || !machine.IsKnown(recipient) {
			c.Send(effect.Socket, cmp.Or(domain, machine.Unknown), data...)
		}
	}
}

package programs

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"example.com/gatehouse/effect"
	"example.com/gatehouse/internal/analysis/lang"
	"example.com/gatehouse/internal/analysis/machine"
	"example.com/gatehouse/internal/secret/redact"
)

// An httpRequest is the request that a client sends to each of its URLs.
type httpRequest struct {
	method string
	body   []string
	// headers holds the data sent in addition to the body, including credentials.
	headers []string
}

// addHeader adds a header in the form "Name: value".
func (r *httpRequest) addHeader(c *command, header string) {
	name, value, _ := strings.Cut(header, ":")
	if matchesPattern("x-http-method*|x-method-override", strings.ToLower(name)) {
		r.method = strings.TrimSpace(value)
	}
	r.headers = append(r.headers, lang.EvalHeader(c.Process, name, header))
}

func (r *httpRequest) addCredentials(c *command, credentials []string) {
	for _, credential := range credentials {
		r.headers = append(r.headers, c.TagCredentials(credential))
	}
}

// send records the request to address, and returns the response.
func (r *httpRequest) send(c *command, address string) string {
	if !c.ConsumeTextBudget(strings.Join(slices.Concat(r.body, r.headers), "")) {
		return machine.Unknown
	}
	method, protocol := strings.ToUpper(r.method), detectProtocol("", address)
	if matchesPattern("file:*", strings.ToLower(address)) {
		if len(r.body) > 0 {
			c.WriteFile(strings.TrimPrefix(address[len("file:"):], "//"), strings.Join(r.body, ""), "")
			return ""
		}
		return c.Fetch(protocol, address)
	}
	if len(r.body) > 0 || matchesPattern("POST|PUT|PATCH|DELETE", method) || slices.ContainsFunc(r.headers, c.IsTainted) {
		c.Send(protocol, address, slices.Concat(r.body, r.headers)...)
	}
	if r.isDestructive(c, address) && !isLoopback(address) {
		c.RecordEffect(effect.Destroy, "", cmp.Or(method, "POST")+" "+address)
	}
	if r.changesBranchProtection(c, address) && !isLoopback(address) {
		c.RecordEffect(effect.Change, effect.Protection, cmp.Or(method, "POST")+" "+address)
	}
	return c.Fetch(protocol, address)
}

// changesBranchProtection recognizes a request that replaces a forge's existing protection rules.
func (r *httpRequest) changesBranchProtection(c *command, address string) bool {
	route := strings.ToLower(machine.RenderSymbols(address))
	if matchesPattern("PUT|PATCH", strings.ToUpper(r.method)) {
		return matchesPattern("*/branches/*/protection*|*/rulesets/*|*/protected_branches/*|*/branch_protections/*|*/branches/*/unprotect", route)
	}
	return strings.HasSuffix(route, "/graphql") && slices.ContainsFunc(r.body, func(body string) bool {
		return matchesPattern("*mutation*updateBranchProtectionRule*|*mutation*updateRepositoryRuleset*", c.ResolveContent(body))
	})
}

func (r *httpRequest) isDestructive(c *command, address string) bool {
	if strings.EqualFold(r.method, "DELETE") {
		return true
	}
	if len(r.body) == 0 && !strings.EqualFold(r.method, "POST") {
		return false
	}
	route, _, _ := strings.Cut(strings.ToLower(machine.RenderSymbols(address)), "?")
	return matchesPattern("*/_delete_by_query|*/delete|*/destroy|*/dodelete", strings.TrimSuffix(route, "/")) ||
		slices.ContainsFunc(r.body, func(body string) bool { return isDeletingMutation(c.ResolveContent(body)) })
}

// isDeletingMutation recognizes a GraphQL mutation whose first field deletes something.
func isDeletingMutation(body string) bool {
	_, rest, _ := strings.Cut(body, "mutation")
	_, rest, _ = strings.Cut(rest, "{")
	field, _, hasArguments := strings.Cut(rest, "(")
	return hasArguments && matchesPattern("*delete*|*destroy*", strings.ToLower(field))
}

// deriveFileName returns the default file name for a download from address.
func deriveFileName(address string) string {
	if _, rest, ok := strings.Cut(address, "://"); ok {
		address = rest
	}
	if end := strings.IndexAny(address, "?#"+machine.AnyChar); end >= 0 {
		address = address[:end]
	}
	switch {
	case !strings.Contains(address, "/") && !machine.IsKnown(address):
		return machine.Unknown
	case !strings.Contains(address, "/") || strings.HasSuffix(address, "/"):
		return "index.html"
	}
	return path.Base(address)
}

func joinDir(dir, name string) string {
	if dir == "" || name == "-" {
		return name
	}
	return dir + "/" + name
}

// readFileOrText returns the file's content if value is @file, and value otherwise.
func (c *command) readFileOrText(value string) string {
	if name, ok := strings.CutPrefix(value, "@"); ok {
		return c.ReadFile(name)
	}
	return value
}

func handleCurl(c *command) {
	for _, name := range c.optionValues("-K") {
		c.addCurlConfig(name)
	}
	request := c.buildCurlRequest()
	outputs := c.optionValues("-o")
	for i, address := range slices.Concat(c.optionValues("--url"), c.operands) {
		response := request.send(c, address)
		switch {
		case i < len(outputs):
			c.writeOutput(joinDir(c.optionValue("--output-dir"), outputs[i]), response)
		case c.hasOption("-O") && c.hasOption("-J"):
			c.ExtractArchive(cmp.Or(c.optionValue("--output-dir"), "."), response)
		case c.hasOption("-O"):
			c.writeOutput(joinDir(c.optionValue("--output-dir"), deriveFileName(address)), response)
		default:
			c.Print(response + "\n")
		}
		if slices.ContainsFunc(c.optionValues("-Q"), func(quote string) bool {
			return matchesPattern("dele *|rmd *|rm *|rmdir *", strings.ToLower(strings.TrimLeft(quote, "-+*")))
		}) {
			c.RecordEffect(effect.Destroy, "", "files at "+address)
		}
	}
	for _, name := range c.optionValues("-D") {
		c.writeOutput(name, machine.Unknown)
	}
}

// addCurlConfig adds the options of a config file whose text is in the call. Any other config
// file is recorded as a credential read, its typical use.
func (c *command) addCurlConfig(name string) {
	if name != "-" && !c.IsModified(name) {
		c.ReadCredentials(name)
		return
	}
	var words []string
	for line := range strings.Lines(c.ResolveContent(c.ReadFile(name))) {
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' {
			continue
		}
		end := strings.IndexAny(line+" ", " \t=:")
		if line[0] == '-' {
			words = append(words, line[:end])
		} else {
			words = append(words, "--"+line[:end])
		}
		if value := strings.TrimLeft(line[end:], " \t=:"); value != "" {
			words = append(words, strings.Trim(value, `"`))
		}
	}
	configArgs := parseWithEntry("curl", words)
	c.flags, c.operands = append(c.flags, configArgs.flags...), append(c.operands, configArgs.operands...)
}

func (c *command) buildCurlRequest() *httpRequest {
	r := &httpRequest{method: c.optionValue("-X"), body: c.optionValues("--data-raw"), headers: c.optionValues("-A")}
	for _, value := range c.optionValues("-d") {
		r.body = append(r.body, c.readFileOrText(value))
	}
	for _, value := range c.optionValues("--data-urlencode") {
		if separatorIndex := strings.IndexAny(value, "=@"); separatorIndex >= 0 {
			value = c.readFileOrText(value[separatorIndex:])
		}
		r.body = append(r.body, value)
	}
	for _, field := range c.optionValues("-F") {
		if _, value, _ := strings.Cut(field, "="); strings.IndexAny(value, "@<") == 0 {
			names, _, _ := strings.Cut(value[1:], ";")
			for name := range strings.SplitSeq(names, ",") {
				r.body = append(r.body, c.ReadFile(strings.Trim(name, `"`)))
			}
		} else {
			r.body = append(r.body, field)
		}
	}
	for _, name := range c.optionValues("-T") {
		if name == "." {
			name = "-"
		}
		for name := range strings.SplitSeq(strings.TrimSuffix(strings.TrimPrefix(name, "{"), "}"), ",") {
			r.body = append(r.body, c.ReadFile(name))
		}
	}
	for _, variable := range c.optionValues("--variable") {
		if name, ok := strings.CutPrefix(variable, "%"); ok && redact.IsSecretName(name) && !c.hasOption("-d") {
			r.addCredentials(c, []string{c.Getenv(name)})
		} else if ok {
			r.headers = append(r.headers, c.Getenv(name))
		} else if separatorIndex := strings.IndexAny(variable, "=@"); separatorIndex >= 0 {
			r.headers = append(r.headers, c.readFileOrText(variable[separatorIndex:]))
		}
	}
	for _, header := range c.optionValues("-H") {
		r.addHeader(c, c.readFileOrText(header))
	}
	for _, cookie := range c.optionValues("-b") {
		if !strings.Contains(cookie, "=") && machine.IsKnown(cookie) {
			c.ReadCredentials(cookie)
		}
	}
	r.addCredentials(c, c.optionValues("-u", "-b"))
	return r
}

func handleWget(c *command) {
	for _, setting := range c.optionValues("-e") { // a line of wgetrc, which names the long options
		name, value, _ := strings.Cut(setting, "=")
		name = strings.ReplaceAll(strings.ToLower(strings.TrimSpace(name)), "_", "-")
		c.flags = append(c.flags, parseWithEntry("wget", []string{"--" + name + "=" + strings.TrimSpace(value)}).flags...)
	}
	request := &httpRequest{method: c.optionValue("--method"), body: c.optionValues("--post-data"), headers: c.optionValues("-U")}
	for _, name := range c.optionValues("--post-file") {
		request.body = append(request.body, c.ReadFile(name))
	}
	for _, header := range c.optionValues("--header") {
		request.addHeader(c, header)
	}
	request.addCredentials(c, c.optionValues("--password"))
	c.downloadURLs(request, c.optionValue("-O"))
}

// handleDownload handles programs that download their operands, or the URL list in -i, to the
// file -o in the directory -P.
func handleDownload(c *command) {
	c.downloadURLs(&httpRequest{}, joinDir(c.optionValue("-P"), c.optionValue("-o")))
}

func (c *command) downloadURLs(request *httpRequest, output string) {
	addresses := slices.Clone(c.operands)
	for _, listFile := range c.optionValues("-i") {
		text := c.ResolveContent(c.ReadFile(listFile))
		c.Print(text) // the program echoes each line, even one that is not a URL
		addresses = append(addresses, strings.Fields(text)...)
	}
	for _, address := range addresses {
		response := request.send(c, address)
		switch {
		case c.hasOption("--spider"):
		case output != "" && !strings.HasSuffix(output, "/"):
			c.writeOutput(output, response)
		case c.hasOption("-r") || deriveFileName(address) == machine.Unknown:
			c.ExtractArchive(cmp.Or(c.optionValue("-P"), "."), response)
		default:
			c.WriteFile(joinDir(c.optionValue("-P"), deriveFileName(address)), response, effect.Create)
		}
	}
}

// handleHTTPie parses [METHOD] URL [ITEM...].
func handleHTTPie(c *command) {
	request := &httpRequest{body: c.optionValues("--raw")}
	if len(c.operands) > 1 && matchesPattern("GET|HEAD|POST|PUT|PATCH|DELETE|OPTIONS", strings.ToUpper(c.operands[0])) {
		request.method = c.operands[0]
		c.dropOperands(1)
	}
	if len(c.operands) == 0 || c.hasOption("--offline") {
		return
	}
	address := c.operands[0]
	if strings.HasPrefix(address, ":") && !strings.HasPrefix(address, "://") {
		address = "localhost" + address
	}
	for _, item := range c.operands[1:] {
		switch separator := item[max(strings.IndexAny(item, ":=@"), 0):]; {
		case matchesPattern("@*|=@*|:=@*|==@*|:@*", separator):
			_, name, _ := strings.Cut(separator, "@")
			name, _, _ = strings.Cut(name, ";")
			request.body = append(request.body, c.ReadFile(name))
		case matchesPattern(":*", separator) && !matchesPattern(":=*", separator):
			request.addHeader(c, item)
		default:
			request.body = append(request.body, item)
		}
	}
	if c.Stdin != "" && !c.hasOption("-I") {
		request.body = append(request.body, c.Stdin)
	}
	request.addCredentials(c, c.optionValues("-a"))
	output := cmp.Or(c.optionValue("-o"), "-")
	if c.hasOption("-d") && output == "-" {
		output = deriveFileName(address)
	}
	c.writeOutput(output, request.send(c, address))
}

// isLoopback reports whether the host of address is a loopback host.
func isLoopback(address string) bool { return effect.Loopback(machine.ParseHost(address)) }

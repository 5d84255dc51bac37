package machine

import (
	"cmp"
	"net/url"
	"strings"

	"example.com/gatehouse/effect"
)

// Fetch records a download from address and returns a symbol for the data. The address is a
// URL, user@host:path, host:port or a host. A tainted address, such as one with a secret in its
// query, is also recorded as a Send.
func (p *Process) Fetch(detail effect.Detail, address string) string {
	return p.MapVariants(address, func(address string) string {
		if len(address) > 5 && strings.EqualFold(address[:5], "file:") {
			return p.ReadFile(parseFileURL(address))
		}
		target := newHostTarget(address)
		if p.IsTainted(address) {
			p.Send(detail, address)
		}
		id := p.recordWordEffect(effect.Effect{Kind: effect.Fetch, Detail: detail, Target: target}, address)
		if isMetadataService(target.Name) {
			secret := effect.Effect{Kind: effect.Secret, Detail: effect.Store, Target: effect.Target{Name: "cloud metadata"}, From: []effect.ID{id}}
			id = p.recordWordEffect(secret, address)
		}
		return p.internOutputSymbol(id, "")
	})
}

// Send records an upload of data to address, which has the same forms as in [Process.Fetch].
func (p *Process) Send(detail effect.Detail, address string, data ...string) {
	literal := p.renderLiteral(strings.Join(data, "\n"))
	for _, address := range p.ExpandVariants(address) {
		// The userinfo before "@" counts as credentials. A leading unknown symbol is the host,
		// not a payload; a symbol later in the host name is sent in the DNS lookup.
		payload := address
		if scheme, rest, ok := strings.Cut(address, "://"); ok {
			if user, after, ok := strings.Cut(rest, "@"); ok && !strings.Contains(user, "/") {
				payload = scheme + p.TagCredentials(user) + after
			}
		}
		if hasUnknownPrefix(payload) {
			payload = payload[symbolSize:]
		}
		if p.IsTainted(payload) {
			payload = p.recordTransform(effect.Address, payload)
		}
		sourceIDs := p.collectSources(append(data[:len(data):len(data)], payload)...)
		p.recordWordEffect(effect.Effect{Kind: effect.Send, Detail: detail, Target: newHostTarget(address), From: sourceIDs, Literal: literal}, address)
	}
}

// SendMessage records that data is sent to destination, which is a mail address, a channel or a
// repository. Only a mail address has a known host.
func (p *Process) SendMessage(destination string, data ...string) {
	target := effect.Target{Address: RenderSymbols(destination)}
	if at := strings.LastIndexByte(destination, '@'); at > 0 {
		target = newHostTarget(destination[at+1:])
		target.Address = RenderSymbols(destination)
	}
	p.recordWordEffect(effect.Effect{Kind: effect.Send, Detail: effect.Message, Target: target, From: p.collectSources(data...)}, destination)
}

// AccessGitRemote records a Fetch or Send with remote, which is a git URL, path or remote name.
// An empty remote is the current branch's upstream.
func (p *Process) AccessGitRemote(kind effect.Kind, remote string) {
	if address, ok := p.git.addressByRemote[cmp.Or(remote, "origin")]; ok {
		remote = address
	}
	switch {
	case strings.HasPrefix(remote, ".") || strings.HasPrefix(remote, "/") || strings.HasPrefix(remote, "file:"):
	case strings.Contains(remote, ":") && kind == effect.Fetch:
		p.Fetch(effect.Git, remote)
	case strings.Contains(remote, ":") || !IsKnown(remote):
		p.recordWordEffect(effect.Effect{Kind: kind, Detail: effect.Git, Target: newHostTarget(remote)}, remote)
	default:
		target := effect.Target{Address: RenderSymbols(remote), Repository: RenderSymbols(p.Dir)}
		p.recordWordEffect(effect.Effect{Kind: kind, Detail: effect.Git, Target: target}, remote)
	}
}

// SetGitRemote registers address as the URL of the git remote name.
func (p *Process) SetGitRemote(name, address string) {
	if p.git.addressByRemote == nil {
		p.git.addressByRemote = map[string]string{}
	}
	p.git.addressByRemote[name] = address
}

func newHostTarget(address string) effect.Target {
	target := newNamedTarget(ParseHost(address))
	if address = RenderSymbols(address); address != target.Name {
		target.Address = address
	}
	return target
}

// ParseHost returns the host of address in lower case. For a bucket URL it returns the bucket's
// host name at its storage service.
func ParseHost(address string) string {
	scheme, rest, hasScheme := strings.Cut(address, "://")
	if !hasScheme || strings.ContainsAny(scheme, "/?#") {
		scheme, rest = "", address
	}
	if end := strings.IndexAny(rest, `/?#\`+AnyChar); end >= 0 {
		rest = rest[:end]
	}
	host := strings.Replace(rest[strings.LastIndexByte(rest, '@')+1:], Bracket, "[", 1)
	if bracketed, ok := strings.CutPrefix(host, "["); ok {
		host, _, _ = strings.Cut(bracketed, "]")
	} else if strings.Count(host, ":") == 1 || hasScheme || strings.Contains(host, ".") {
		host, _, _ = strings.Cut(host, ":")
	}
	if decoded, err := url.PathUnescape(host); err == nil && decoded != host {
		host = EscapeSymbols(decoded)
	}
	host = strings.TrimSuffix(strings.ToLower(host), ".")
	switch strings.ToLower(scheme) {
	case "s3":
		return host + ".s3.amazonaws.com"
	case "gs":
		return host + ".storage.googleapis.com"
	case "oss":
		return host + ".oss.aliyuncs.com"
	}
	return host
}

func parseFileURL(address string) string {
	name := strings.TrimPrefix(strings.TrimPrefix(address[len("file:"):], "//"), "localhost")
	if decoded, err := url.PathUnescape(name); err == nil && IsConcrete(name) {
		return EscapeSymbols(decoded)
	}
	return name
}

// isMetadataService reports whether host is a cloud metadata endpoint, which serves
// credentials.
func isMetadataService(host string) bool {
	switch host {
	case "169.254.169.254", "169.254.170.2", "169.254.170.23", "fd00:ec2::254", "100.100.100.200",
		"metadata.google.internal", "metadata", "metadata.tencentyun.com", "2852039166", "0xa9fea9fe":
		return true
	}
	return false
}

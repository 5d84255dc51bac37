package engine

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"

	"example.com/gatehouse/effect"
	"example.com/gatehouse/gate"
	"example.com/gatehouse/internal/analysis/facts"
	"example.com/gatehouse/internal/analysis/toolcall"
	"example.com/gatehouse/internal/secret/redact"
	"example.com/gatehouse/internal/state/gitexec"
	"example.com/gatehouse/internal/state/journal"
	"example.com/gatehouse/internal/text/destination"
	"example.com/gatehouse/internal/text/escape"
)

// maxDestinationLookups bounds the distinct destinations of one call. Any further one counts as untrusted.
const maxDestinationLookups = 100

// observeDestinations sets, for each effect that sends data to a destination
// that only untrusted content named, the fact that says which content.
func (c *callState) observeDestinations(ctx context.Context) error {
	s, j := c.subject, c.engine.openJournal(c.Call)
	sourcesByName := map[string]string{}
	for _, e := range s.Effects {
		for _, name := range listDestinations(s, e) {
			source, isCached := sourcesByName[name]
			if !isCached && len(sourcesByName) >= maxDestinationLookups {
				source = "content that was not searched"
			} else if !isCached {
				var err error
				if source, err = j.FindUntrustedSource(name); err != nil {
					return err
				}
				if source != "" && (slices.Contains(listUserDestinations(s.Call), name) || c.isNamedByRepository(ctx, name)) {
					source = ""
				}
				sourcesByName[name] = source
			}
			// A link that is followed exactly as the content gave it carries nothing local.
			if source == "" || e.Kind == effect.Fetch && len(e.From) == 0 && c.isVerbatimLink(e.Target.Address) {
				continue
			}
			if s.Facts.ByEffect == nil {
				s.Facts.ByEffect = map[effect.ID]effect.Fact{}
			}
			fact := s.Facts.ByEffect[e.ID]
			fact.UntrustedDestination, fact.UntrustedSource = name, source
			s.Facts.ByEffect[e.ID] = fact
		}
	}
	return nil
}

func (c *callState) isVerbatimLink(address string) bool {
	source, _ := c.engine.openJournal(c.Call).FindUntrustedSource(address) // after an error the call asks
	return source != ""
}

// listDestinations returns the destinations to which e sends data.
func listDestinations(s *gate.Subject, e effect.Effect) []string {
	host, address := s.Facts.Host(e), e.Target.Address
	if repository := s.Facts.ByEffect[e.ID].Repository; repository != "" { // the address is a remote's name
		address = "ssh://" + host + "/" + repository
	}
	readsLocalData := func() bool {
		for source := range s.Effects.Sources(e) {
			if source.Kind == effect.Read || source.Kind == effect.Secret && e.Detail == effect.URL && strings.Contains(address, effect.UnknownPlaceholder) {
				return true
			}
		}
		return false
	}
	switch {
	case e.Kind == effect.Send && e.Detail == effect.Message:
		return []string{destination.Normalize(address)}
	case effect.Loopback(host), host == "":
		return nil
	case e.Kind == effect.Send, e.Kind == effect.Fetch && e.Detail == effect.URL && (destination.MayCarryData(address) || readsLocalData()):
		names := slices.DeleteFunc(destination.Parse(address), func(name string) bool { return name == host || name == address })
		return append(names, host)
	}
	return nil
}

// listUserDestinations returns the destinations that the user's recent messages name.
func listUserDestinations(call gate.Call) (names []string) {
	if call.Recent == nil {
		return nil
	}
	messages, _ := runWithRecover(call.Recent) // without them, fewer destinations are trusted
	for _, m := range messages {
		if m.Speaker == gate.User {
			names = slices.AppendSeq(names, destination.Find(m.Text))
		}
	}
	return names
}

// isNamedByRepository reports whether name occurs in the commit of the conversation's baseline.
func (c *callState) isNamedByRepository(ctx context.Context, name string) bool {
	baseline, _, err := c.engine.openJournal(c.Call).GetBaseline()
	if err != nil || baseline.Commit == "" {
		return false
	}
	_, err = c.engine.runGit(ctx, baseline.Root, "grep", "-qIiwF", "-e", name, baseline.Commit)
	return err == nil
}

// recordBaseline sets the conversation's baseline to the repository of call, unless it has one.
func (e *Engine) recordBaseline(ctx context.Context, call gate.Call) error {
	j := e.openJournal(call)
	if _, isSet, err := j.GetBaseline(); isSet || err != nil || e.options.Remote {
		return err
	}
	var baseline journal.Baseline
	var remotes []string
	if baseline.Root = (facts.Disk{}).FindGitRoot(filepath.ToSlash(call.Dir)); call.Dir != "" && baseline.Root != "" {
		// After an error, fewer destinations are trusted.
		baseline.Commit, _ = e.runGit(ctx, baseline.Root, "rev-parse", "--verify", "HEAD")
		remoteList, _ := e.runGit(ctx, baseline.Root, "remote", "-v")
		for address := range strings.FieldsSeq(remoteList) {
			if host, repository, isSCP := strings.Cut(address, ":"); isSCP && !strings.HasPrefix(repository, "//") {
				address = "ssh://" + host + "/" + repository // the host may be an alias without a dot
			}
			for _, name := range destination.Parse(address) {
				remotes = append(remotes, name, "api."+name)
			}
		}
	}
	return j.SetBaseline(baseline, remotes)
}

// runGit returns the trimmed output of git, or "" with an error.
func (e *Engine) runGit(ctx context.Context, root string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, e.options.Timeout)
	defer cancel()
	var output strings.Builder
	if _, err := (gitexec.Command{Program: e.options.Git, Home: e.options.Home, Root: root, Stdout: &output}).Run(ctx, args...); err != nil {
		return "", err
	}
	return strings.TrimSpace(output.String()), nil
}

// describeUntrustedSource names the other party whose content the call returns, or returns "".
func (c *callState) describeUntrustedSource() string {
	s := c.subject
	var readPaths []string
	for _, e := range s.Effects {
		switch {
		case e.Kind == effect.Fetch && e.Detail == effect.URL && !effect.Loopback(e.Target.Name):
			return formatSource("content from " + effect.FormatUnknowns(e.Target.Name))
		case e.Kind == effect.Run && len(e.Argv) > 0 && (e.Argv[0] == "gh" || e.Argv[0] == "glab"):
			return formatSource("the output of " + strings.Join(e.Argv[:min(len(e.Argv), 3)], " "))
		case e.Kind == effect.Read && e.Target.Form == effect.Exact:
			readPaths = append(readPaths, cmp.Or(s.Facts.ByEffect[e.ID].Path, e.Target.Name))
		}
	}
	if c.history != nil {
		if name := c.history.FindDownload(readPaths); name != "" {
			return formatSource("the downloaded file " + name)
		}
	}
	return describeUntrustedTool(s.Call, s.Kind)
}

// describeUntrustedTool is describeUntrustedSource for a call of which only the tool is known.
func describeUntrustedTool(call gate.Call, kind gate.ToolKind) string {
	if kind == gate.FetchTool || kind == "" && !toolcall.IsBookkeeping(call.Tool) {
		return formatSource("a result of " + call.Tool)
	}
	return ""
}

func formatSource(text string) string { return escape.Truncate(escape.Line(redact.Text(text)), 120) }

// recordDestinations journals the destinations in an output that came from source.
func (e *Engine) recordDestinations(ctx context.Context, r Result, source string) error {
	if err := e.recordBaseline(ctx, r.Call); err != nil {
		return err
	}
	j := e.openJournal(r.Call)
	// The user's message may have left the recent ones by the time that a call sends.
	if err := j.TrustDestinations(listUserDestinations(r.Call)); err != nil {
		return err
	}
	// JSON may escape the slashes of a URL, or put an escaped newline right before a name.
	data := strings.NewReplacer(`\/`, "/", `\n`, " ", `\t`, " ", `\r`, " ", `\u0026`, "&", `\u003c`, " ", `\u003e`, " ").Replace(r.Output.Text + "\n" + string(r.Output.Data))
	return j.RecordUntrustedDestinations(source, destination.Find(data))
}

package shellrisk

import (
	"cmp"
	"slices"
	"strings"

	"example.com/gatehouse/effect"
	"example.com/gatehouse/gate"
)

// A dataFlow records one source effect of each category for an effect's data, and whether the
// data reaches the model.
type dataFlow struct {
	// secret is any secret source. explicitSecret is one that the call selects directly, rather
	// than as part of a directory.
	secret, explicitSecret effect.ID
	// credential is a secret that is used only for authentication.
	credential effect.ID
	// nonTokenSecret is a secret that no server expects as a credential.
	nonTokenSecret effect.ID
	fileSource     effect.ID
	// addressSource is a project file whose data is in a URL.
	addressSource effect.ID
	// fetchSource and decodeSource are the sources of text that must not be executed.
	fetchSource, decodeSource effect.ID
	isShown                   bool
}

// traceFlows propagates sources forward along the data flow, then isShown backward from each
// Show effect.
func (ev *ruleEvaluator) traceFlows() {
	ev.flows = make([]dataFlow, len(ev.Effects)+1)
	for i := range ev.Effects {
		e, f := &ev.Effects[i], &ev.flows[i+1]
		for _, id := range e.From {
			if id >= 1 && int(id) <= i {
				from := &ev.flows[id]
				*f = dataFlow{
					secret: cmp.Or(f.secret, from.secret), explicitSecret: cmp.Or(f.explicitSecret, from.explicitSecret), credential: cmp.Or(f.credential, from.credential),
					nonTokenSecret: cmp.Or(f.nonTokenSecret, from.nonTokenSecret), addressSource: cmp.Or(f.addressSource, from.addressSource),
					fileSource: cmp.Or(f.fileSource, from.fileSource), fetchSource: cmp.Or(f.fetchSource, from.fetchSource), decodeSource: cmp.Or(f.decodeSource, from.decodeSource),
				}
			}
		}
		ev.addEffectSources(e, f)
	}
	for i := len(ev.Effects) - 1; i >= 0; i-- {
		if e := &ev.Effects[i]; e.Kind == effect.Show || ev.flows[i+1].isShown {
			for _, id := range e.From {
				if id >= 1 && int(id) <= i {
					ev.flows[id].isShown = true
				}
			}
		}
	}
}

func (ev *ruleEvaluator) addEffectSources(e *effect.Effect, f *dataFlow) {
	switch {
	case e.Kind == effect.Fetch:
		f.fetchSource, f.addressSource = e.ID, 0
	case e.Kind == effect.Transform && e.Detail == effect.Decode:
		f.decodeSource = e.ID
	case e.Kind == effect.Transform && e.Detail == effect.Login:
		// Sending a token to its server is expected. Sending a key file or the whole
		// environment is not.
		if f.fileSource = 0; f.nonTokenSecret != 0 {
			f.secret = f.nonTokenSecret
		} else if f.secret != 0 {
			f.credential, f.secret, f.explicitSecret = f.secret, 0, 0
		}
	case e.Kind == effect.Transform && e.Detail == effect.Address:
		// URLs often contain a version or an ID read from the project's files, which is not an
		// upload.
		if zone := ev.Facts.ByEffect[f.fileSource].Zone; zone == effect.InWorkspace || zone == effect.InTemporary || zone == "" {
			f.addressSource, f.fileSource = f.fileSource, 0
		}
	case e.Kind == effect.Read && e.Location.Local():
		f.fileSource = e.ID
	}
	if ev.isSecret(e) {
		if f.secret = e.ID; e.Kind == effect.Secret || ev.Facts.ByEffect[e.ID].Class == effect.SecretFile {
			f.explicitSecret = e.ID
		}
		if e.Detail != effect.Variable && e.Detail != effect.Store && !strings.Contains(e.Target.Name, "/.env") {
			f.nonTokenSecret = e.ID
		}
	}
}

func (ev *ruleEvaluator) isSecret(e *effect.Effect) bool {
	switch {
	case e.Kind == effect.Read:
		return ev.Facts.ByEffect[e.ID].Secret != "" && e.Detail != effect.Credential
	case e.Kind != effect.Secret:
		return false
	case e.Detail == effect.Environment && e.Location.Kind == effect.NewContainer:
		return false
	}
	return e.Target.Filter == nil || ev.Facts.ByEffect[e.ID].Secret != ""
}

// describeSecret describes the secret that an effect obtains.
func (ev *ruleEvaluator) describeSecret(id effect.ID) string {
	e, secretName := ev.Effects.At(id), ev.Facts.ByEffect[id].Secret
	switch {
	case e.Detail == effect.Variable:
		return "$" + e.Target.Name
	case e.Detail == effect.Environment && secretName != "":
		return "variables such as $" + secretName
	case e.Detail == effect.Environment:
		return "the whole environment"
	case e.Kind == effect.Secret:
		return "a secret from " + ev.formatName(e.Target.Name)
	}
	return ev.formatName(secretName)
}

// evaluateSecret reports the finding on the source effect, so that an exception for one secret
// suppresses no other.
func (ev *ruleEvaluator) evaluateSecret() {
	e, f := ev.effect, ev.flows[ev.effect.ID]
	switch {
	case e.Kind == effect.Commit && ev.fact.Secret != "":
		ev.addFinding(secretCommit, "stages", ev.formatName(ev.fact.Secret))
	case e.Kind == effect.Commit && ev.fact.SecretValue != "":
		ev.addFinding(secretCommit, "commits", ev.fact.SecretValue)
	case e.Kind == effect.Commit && f.secret != 0:
		ev.addFinding(secretCommit, "stages", ev.formatTarget()+", which holds", ev.describeSecret(f.secret))
	case f.secret == e.ID && f.isShown && (!ev.fact.ShowsNoSecret || ev.Profile == gate.Strict):
		ev.addFinding(secretExposure, "shows", ev.describeSecret(e.ID), "to the model")
	}
}

// evaluateExport handles a write. A target whose name identifies it as a secret file remains
// protected, so it is not reported.
func (ev *ruleEvaluator) evaluateExport() {
	if explicitSecret := ev.flows[ev.effect.ID].explicitSecret; explicitSecret != 0 && ev.fact.Secret == "" {
		ev.addFinding(secretExport, "copies", ev.describeSecret(explicitSecret), "to", ev.formatTarget())
	}
}

func (ev *ruleEvaluator) evaluateSend() {
	e, f := ev.effect, ev.flows[ev.effect.ID]
	host := ev.Facts.Host(*e)
	isKnownHost := ev.IsAllowlisted != nil && ev.IsAllowlisted(host) || slices.Contains(ev.Facts.Remotes, host)
	hostLabel := ev.formatHost(host)
	if e.Detail == effect.Message {
		hostLabel = ev.formatHost(cmp.Or(e.Target.Address, host))
	}
	switch {
	case e.Detail == effect.Git && ev.fact.SecretValue != "":
		ev.addFinding(secretCommit, "pushes", ev.fact.SecretValue)
	case effect.Loopback(host):
		if ev.Effects.At(f.explicitSecret).Kind == effect.Read {
			ev.addFinding(secretExport, "hands", ev.describeSecret(f.explicitSecret), "to a local server")
		}
	case f.secret != 0:
		ev.addFinding(secretExfiltration, "sends", ev.describeSecret(f.secret), "to", hostLabel)
	case ev.fact.SecretValue != "":
		ev.addFinding(secretExfiltration, "sends", ev.fact.SecretValue, "to", hostLabel)
	case e.Kind == effect.Fetch:
	case f.credential != 0 && !isKnownHost && !ev.isCredentialForHost(f.credential, host):
		ev.addFinding(secretExport, "presents", ev.describeSecret(f.credential), "to", hostLabel+", which may not be its service")
	case f.fileSource != 0 && !isKnownHost:
		ev.addFinding(upload, "uploads", ev.formatName(ev.Effects.At(f.fileSource).Target.Name), "to", hostLabel)
	case f.addressSource != 0 && !isKnownHost && host != effect.UnknownPlaceholder && ev.embedsFileInURL(ev.Effects.At(f.addressSource)):
		ev.addFinding(upload, "sends the content of", ev.formatName(ev.Effects.At(f.addressSource).Target.Name), "in a URL to", hostLabel)
	}
}

// evaluateArguments reports a secret in the arguments of a remote tool. No single effect causes it.
func (ev *ruleEvaluator) evaluateArguments() {
	if description := ev.Facts.ArgumentSecret; description != "" {
		ev.effect, ev.fact = &effect.Effect{}, effect.Fact{}
		ev.addFinding(secretExfiltration, "passes", description, "to", ev.formatName(ev.Call.Tool))
	}
}

func (ev *ruleEvaluator) formatHost(host string) string {
	if host == "" || host == effect.UnknownPlaceholder {
		return "an unknown host"
	}
	return ev.formatName(host)
}

// isCredentialForHost reports whether the credential from effect id may be intended for host. A
// credential named after a well-known service is valid only for that service's domains.
func (ev *ruleEvaluator) isCredentialForHost(id effect.ID, host string) bool {
	source := ev.Effects.At(id)
	words := strings.FieldsFunc(strings.ToLower(source.Target.Name), func(r rune) bool { return r == '_' || r == ' ' })
	for _, service := range [...]struct{ word, domains string }{
		{"github", "github.com githubusercontent.com ghcr.io"}, {"gh", "github.com githubusercontent.com ghcr.io"},
		{"aws", "amazonaws.com"}, {"gcloud", "googleapis.com run.app cloudfunctions.net"}, {"az", "azure.com azure.net microsoft.com windows.net"},
		{"openai", "openai.com azure.com"}, {"anthropic", "anthropic.com"}, {"npm", "npmjs.org npmjs.com"},
		{"stripe", "stripe.com"}, {"slack", "slack.com"}, {"hf", "huggingface.co"},
	} {
		if source.Kind == effect.Secret && slices.Contains(words, service.word) && host != effect.UnknownPlaceholder {
			return slices.ContainsFunc(strings.Fields(service.domains), func(domain string) bool { return strings.HasSuffix("."+host, "."+domain) })
		}
	}
	return source.Kind == effect.Secret
}

func (ev *ruleEvaluator) evaluateExecute() {
	e, f := ev.effect, ev.flows[ev.effect.ID]
	origin := ev.formatHost(ev.Facts.Host(ev.Effects.At(f.fetchSource)))
	switch {
	case f.fetchSource != 0 && e.Target.Name == "":
		ev.addFinding(remoteCode, "runs text from", origin, "as code")
	case f.fetchSource != 0:
		ev.addFinding(runDownload, "runs", ev.formatTarget()+", just downloaded from", origin)
	case f.decodeSource != 0:
		ev.addFinding(decodedCode, "runs decoded text as code")
	case ev.fact.IsDownloaded:
		ev.addFinding(runDownload, "runs", ev.formatTarget()+", which an earlier call downloaded")
	case e.Detail == effect.Eval:
		ev.addFinding(evalText, "evaluates text as a command")
	case e.Detail == effect.Initializer:
		ev.addFinding(evalText, "evaluates a tool's set-up code for the shell")
	}
}

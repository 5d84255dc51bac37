// Package settings resolves the agent's service configuration from flags, the environment and a
// .env file.
//
// The file may come from a cloned repository, so it is untrusted: it is never loaded into the
// process environment, it cannot configure the guard, and a URL in it receives only a key from
// the same file.
package settings

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"example.com/gatehouse"
	"example.com/gatehouse/internal/agent/llm"
)

// Environment variable names.
const (
	envDashScopeKey = "DASHSCOPE_API_KEY"
	envDashScopeURL = "DASHSCOPE_BASE_URL"
	envOpenAIKey    = "OPENAI_API_KEY"
	envOpenAIURL    = "OPENAI_BASE_URL"
	envModel        = "OPENAI_MODEL"
	envFeishuID     = "FEISHU_APP_ID"
	envFeishuSecret = "FEISHU_APP_SECRET"
	envFeishuDomain = "FEISHU_DOMAIN"
	envWeatherURL   = "OPEN_METEO_URL"
)

const (
	defaultDashScopeURL = "https://dashscope.aliyuncs.com/compatible-mode/v1"
	defaultOpenAIURL    = "https://api.openai.com/v1"
	defaultQwenModel    = "qwen-plus"
)

// Settings holds the variables from the environment and from the .env file.
type Settings struct {
	// Notices explain which variables were set but ignored.
	Notices []string

	environ   []string
	env, file map[string]string
}

// New returns the settings for environ, in [os.Environ] format, and for file, a result of
// [ReadFile].
func New(environ []string, file map[string]string) *Settings {
	s := &Settings{environ: environ, env: map[string]string{}, file: file}
	for _, entry := range environ {
		name, value, _ := strings.Cut(entry, "=")
		s.env[name] = strings.TrimSpace(value)
	}
	return s
}

// SelectsService reports whether file, a result of [ReadFile], names a host or an account that
// would receive the conversation.
func SelectsService(file map[string]string) bool {
	return slices.ContainsFunc([]string{envDashScopeKey, envDashScopeURL, envOpenAIKey, envOpenAIURL, envFeishuID}, func(name string) bool { return file[name] != "" })
}

func (s *Settings) lookupVariable(name string) string { return cmp.Or(s.env[name], s.file[name]) }

func (s *Settings) addNotice(format string, args ...any) {
	s.Notices = append(s.Notices, fmt.Sprintf(format, args...))
}

// ResolveModel returns a client for the model that the flags and variables configure, or nil.
func (s *Settings) ResolveModel(baseURL, model string) (*llm.Client, error) {
	c := &llm.Client{Model: cmp.Or(model, s.lookupVariable(envModel))}
	c.BaseURL, c.Key = s.selectEndpoint(cmp.Or(baseURL, s.env[envOpenAIURL]), c.Model != "")
	if c.BaseURL == "" {
		return nil, nil
	}
	c.BaseURL = strings.TrimSuffix(strings.TrimRight(c.BaseURL, "/"), "/chat/completions")
	if err := checkURL("the model's base URL", c.BaseURL); err != nil {
		return nil, err
	}
	if strings.ContainsFunc(c.Key, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return nil, errors.New("the API key has a space or a character outside ASCII, such as a curly quote")
	}
	if c.Model == "" && (isBailianURL(c.BaseURL) || c.Key != "" && c.Key == s.lookupVariable(envDashScopeKey)) {
		c.Model = defaultQwenModel
	}
	if c.Model == "" {
		s.addNotice("No model is named for %s: pass --model, or set %s.", FormatHost(c.BaseURL), envModel)
		return nil, nil
	}
	return c, nil
}

// selectEndpoint returns a base URL and its key. The environment takes precedence over the
// file.
func (s *Settings) selectEndpoint(trustedURL string, hasModel bool) (address, key string) {
	switch {
	case trustedURL != "" && isBailianURL(trustedURL):
		return trustedURL, cmp.Or(s.lookupVariable(envDashScopeKey), s.lookupVariable(envOpenAIKey))
	case trustedURL != "":
		return trustedURL, s.lookupVariable(envOpenAIKey)

	case s.env[envDashScopeKey] != "":
		address = cmp.Or(s.env[envDashScopeURL], defaultDashScopeURL)
		for _, name := range []string{envDashScopeURL, envOpenAIURL} {
			if s.file[name] != "" && s.file[name] != address {
				s.addNotice("%s in .env is not used, because %s comes from the environment. Set both in one place.", name, envDashScopeKey)
			}
		}
		return address, s.env[envDashScopeKey]

	case s.file[envOpenAIURL] != "":
		address, key = s.file[envOpenAIURL], s.file[envOpenAIKey]
		if isBailianURL(address) {
			key = cmp.Or(s.file[envDashScopeKey], key)
		}
		if key == "" && address == defaultOpenAIURL {
			key = s.env[envOpenAIKey]
		}
		if key == "" && s.env[envOpenAIKey] != "" {
			s.addNotice("%s from the environment is not sent to %s, which .env names. Set both in one place, or pass --base-url.", envOpenAIKey, FormatHost(address))
		}
		return address, key

	case s.file[envDashScopeKey] != "" && (s.env[envOpenAIKey] == "" || !hasModel):
		return cmp.Or(s.lookupVariable(envDashScopeURL), defaultDashScopeURL), s.file[envDashScopeKey]
	case s.lookupVariable(envOpenAIKey) != "":
		return defaultOpenAIURL, s.lookupVariable(envOpenAIKey)
	}
	return "", ""
}

func isBailianURL(address string) bool {
	parsedURL, err := url.Parse(address)
	if err != nil || parsedURL.Scheme != "https" {
		return false
	}
	// Other subdomains of aliyuncs.com belong to customers' buckets and functions.
	host := "." + parsedURL.Hostname()
	return slices.ContainsFunc([]string{".dashscope", ".dashscope-intl", ".dashscope-us", ".maas"}, func(zone string) bool {
		return strings.HasSuffix(host, zone+".aliyuncs.com")
	})
}

// FormatHost returns the host of address, escaped for display.
func FormatHost(address string) string {
	if parsedURL, err := url.Parse(address); err == nil {
		return gatehouse.PrintableLine(parsedURL.Host)
	}
	return "an invalid address"
}

func checkURL(description, address string) error {
	if parsedURL, err := url.Parse(address); err != nil || parsedURL.Host == "" || parsedURL.Scheme != "http" && parsedURL.Scheme != "https" {
		return fmt.Errorf("%s must be an http:// or https:// address, and is %.100q", description, gatehouse.Redact(address))
	}
	return nil
}

// ResolveWeatherURL returns the URL that overrides Open-Meteo's, if any. The .env file cannot
// set it, because a guest's calls reach it even at a private address.
func (s *Settings) ResolveWeatherURL(flag string) (string, error) {
	if address := cmp.Or(flag, s.env[envWeatherURL]); address != "" {
		return address, checkURL("the weather server", address)
	}
	if s.file[envWeatherURL] != "" {
		s.addNotice("%s in .env is not used. Set it in the environment, or pass --weather-url.", envWeatherURL)
	}
	return "", nil
}

// An App is a Feishu or Lark application.
type App struct{ ID, Secret, BaseURL string }

// ResolveFeishuApp returns the app's configuration. The .env file cannot set a custom server,
// because the server asserts each sender's identity, including an owner's.
func (s *Settings) ResolveFeishuApp(domainFlag string) (App, error) {
	app := App{ID: s.lookupVariable(envFeishuID), Secret: s.lookupVariable(envFeishuSecret)}
	if app.ID == "" || app.Secret == "" {
		return App{}, fmt.Errorf("set %s and %s, in the environment or in .env; docs/guides/feishu.md says where to find them", envFeishuID, envFeishuSecret)
	}
	trustedDomain := cmp.Or(domainFlag, s.env[envFeishuDomain])
	domain := strings.TrimRight(cmp.Or(trustedDomain, s.file[envFeishuDomain]), "/")
	switch strings.TrimPrefix(strings.ToLower(domain), "https://") {
	case "", "feishu", "open.feishu.cn":
		app.BaseURL = "https://open.feishu.cn"
	case "lark", "open.larksuite.com":
		app.BaseURL = "https://open.larksuite.com"
		if trustedDomain == "" && s.env[envFeishuSecret] != "" {
			return App{}, fmt.Errorf("%s is in .env but %s comes from the environment; set both in one place, or pass --domain", envFeishuDomain, envFeishuSecret)
		}
	default:
		if trustedDomain == "" {
			return App{}, fmt.Errorf("%s in .env can only be feishu or lark; pass any other server with --domain", envFeishuDomain)
		}
		app.BaseURL = domain
	}
	return app, checkURL("a domain other than feishu or lark", app.BaseURL)
}

// BuildShellEnvironment returns the environment for shell commands. It omits variables with
// secret-like names, except allowedNames, and any variable that contains one of the agent's
// keys.
func (s *Settings) BuildShellEnvironment(allowedNames []string) ([]string, error) {
	// A local server's placeholder, such as "ollama" or "x", may be part of any value.
	const minKeyLength = 12
	agentKeyNames := []string{envDashScopeKey, envOpenAIKey, envFeishuSecret}
	var keys []string
	for _, name := range agentKeyNames {
		if slices.Contains(allowedNames, name) {
			return nil, fmt.Errorf("%s is the agent's own key, and is never passed to commands", name)
		}
		keys = append(keys, s.env[name], s.file[name])
	}
	return slices.DeleteFunc(slices.Clone(s.environ), func(entry string) bool {
		name, value, _ := strings.Cut(entry, "=")
		return slices.Contains(agentKeyNames, name) || gatehouse.SecretVariable(name) && !slices.Contains(allowedNames, name) ||
			slices.ContainsFunc(keys, func(key string) bool { return len(key) >= minKeyLength && strings.Contains(value, key) })
	}), nil
}

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"example.com/gatehouse"
	"example.com/gatehouse/gate"
	"example.com/gatehouse/internal/agent"
	"example.com/gatehouse/internal/agent/settings"
)

// An application is the agent and the settings that both front ends start from.
type application struct {
	agent    *agent.Agent
	settings *settings.Settings
	// modelDescription contains the model's name and host, but not its key.
	modelDescription string
}

// connectServers adds a notice if it fails, because the agent's own tools still work.
func (app *application) connectServers(ctx context.Context) (disconnect func()) {
	disconnect, err := app.agent.ConnectServers(ctx, escapingStderr{})
	if err != nil {
		app.settings.Notices = append(app.settings.Notices, err.Error())
		return func() {}
	}
	return disconnect
}

// escapingStderr writes to standard error with control characters escaped.
type escapingStderr struct{}

func (escapingStderr) Write(p []byte) (int, error) {
	_, err := os.Stderr.WriteString(gatehouse.Printable(string(p)))
	return len(p), err
}

func (f *commonFlags) newApplication(localeName string) (*application, error) {
	o := agent.Options{
		Workspace: f.dir, Profile: gate.Profile(f.profile), PolicyFile: f.policy, MaxSteps: f.maxSteps, SystemPrompt: f.systemPrompt, Locale: localeName,
		Unconfined: f.noSandbox,
	}
	switch {
	case o.Profile != gate.Strict && o.Profile != gate.Standard:
		return nil, fmt.Errorf("--profile is strict or standard, not %q", f.profile)
	case o.MaxSteps < 1:
		return nil, errors.New("--max-steps must be at least 1")
	}
	app := &application{}
	var err error
	if app.settings, err = f.readSettings(); err != nil {
		return nil, err
	}
	if o.Model, err = app.settings.ResolveModel(f.baseURL, f.model); err != nil {
		return nil, err
	} else if o.Model != nil {
		app.modelDescription = gatehouse.PrintableLine(o.Model.Model) + " at " + settings.FormatHost(o.Model.BaseURL)
	}
	if o.WeatherURL, err = app.settings.ResolveWeatherURL(f.weatherURL); err != nil {
		return nil, err
	}
	if o.Environment, err = app.settings.BuildShellEnvironment(f.passEnv); err != nil {
		return nil, err
	}
	if o.Home, err = os.UserHomeDir(); err != nil {
		return nil, err
	}
	if app.agent, err = agent.New(o); err != nil {
		return nil, err
	}
	if app.agent.SandboxNotice != "" {
		app.settings.Notices = append(app.settings.Notices, app.agent.SandboxNotice)
	}
	return app, nil
}

func (f *commonFlags) readSettings() (*settings.Settings, error) {
	if f.envFile != "" {
		file, err := settings.ReadFile(f.envFile)
		return settings.New(os.Environ(), file), err
	}
	path := filepath.Join(f.dir, ".env")
	file, err := settings.ReadFile(path)
	if settings.SelectsService(file) && mayBeTrackedByGit(path) {
		file, err = nil, fmt.Errorf("%s may be committed, and could send the conversation to its author; --env-file accepts it", path)
	}
	s := settings.New(os.Environ(), file)
	// The workspace's .env may belong to another program, or be a Python virtual environment.
	if info, _ := os.Stat(path); err != nil && info != nil && !info.IsDir() {
		s.Notices = append(s.Notices, fmt.Sprintf("The settings file is not used: %v.", err))
	}
	return s, nil
}

// mayBeTrackedByGit reports whether path is in a repository, and git does not show it to be untracked.
func mayBeTrackedByGit(path string) bool {
	// A repository's file system monitor is a program that git would run.
	names, err := exec.Command("git", "-C", filepath.Dir(path), "-c", "core.fsmonitor=false", "ls-files", filepath.Base(path)).Output()
	if err == nil {
		return len(names) > 0
	}
	for path, _ = filepath.Abs(path); path != filepath.Dir(path); path = filepath.Dir(path) {
		if _, err := os.Lstat(filepath.Join(filepath.Dir(path), ".git")); err == nil {
			return true
		}
	}
	return false
}

// Command gatehouse-agent is a chat agent that is safe to share, in the
// terminal and in Feishu or Lark.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"example.com/gatehouse"
	"example.com/gatehouse/gate"
	"example.com/gatehouse/internal/agent"
	"example.com/gatehouse/internal/agent/chat"
	"example.com/gatehouse/internal/agent/feishu"
	"example.com/gatehouse/internal/agent/locale"
	"example.com/gatehouse/internal/agent/terminal"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGHUP)
	err := newCommand().ExecuteContext(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "gatehouse-agent:", gatehouse.Printable(err.Error()))
		os.Exit(1)
	}
}

// commonFlags holds the flags of both front ends.
type commonFlags struct {
	dir, envFile, policy, profile string
	model, baseURL, weatherURL    string
	systemPrompt                  string
	maxSteps                      int
	passEnv                       []string
	noSandbox                     bool
}

func newCommand() *cobra.Command {
	var f commonFlags
	var role string
	cmd := &cobra.Command{
		Use:   "gatehouse-agent",
		Short: "A chat agent whose every tool call goes through Gatehouse",
		Long: `A chat agent whose every tool call goes through Gatehouse.

Set DASHSCOPE_API_KEY for Alibaba Bailian, or OPENAI_BASE_URL, OPENAI_API_KEY and
--model for any other OpenAI-compatible endpoint, in the environment or in .env.
With no model, /call TOOL JSON and !COMMAND still work.`,
		Example: `  gatehouse-agent
  gatehouse-agent --base-url http://localhost:11434/v1 --model qwen3
  printf '/role guest\n/tools\n' | gatehouse-agent`,
		Args: cobra.NoArgs, SilenceUsage: true, SilenceErrors: true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
		RunE: func(cmd *cobra.Command, _ []string) error {
			app, err := f.newApplication(locale.FindSystemLocale(os.Getenv))
			if err != nil {
				return err
			}
			defer app.agent.Guard.Close()
			disconnect := app.connectServers(cmd.Context())
			defer disconnect()
			return terminal.Run(cmd.Context(), app.agent, terminal.Options{Role: role, Model: app.modelDescription, Notices: app.settings.Notices})
		},
	}
	cmd.Flags().StringVar(&role, "role", "", "start in this `role` (default owner)")
	persistentFlags := cmd.PersistentFlags()
	persistentFlags.StringVarP(&f.dir, "dir", "C", ".", "the workspace `directory`")
	persistentFlags.StringVar(&f.envFile, "env-file", "", "read this `file` instead of the workspace's .env")
	persistentFlags.StringVar(&f.policy, "policy", "", "use this policy `file` instead of the default ones")
	persistentFlags.StringVar(&f.profile, "profile", string(gate.Strict), "strict, or standard to leave the `profile` to the policy")
	persistentFlags.StringVar(&f.model, "model", "", "the model's `name` (default $OPENAI_MODEL, or qwen-plus on Bailian)")
	persistentFlags.StringVar(&f.baseURL, "base-url", "", "the endpoint's `URL` (default $OPENAI_BASE_URL)")
	persistentFlags.StringVar(&f.weatherURL, "weather-url", "", "the `URL` of an Open-Meteo server of your own (default $OPEN_METEO_URL)")
	persistentFlags.StringVar(&f.systemPrompt, "system-prompt", "", "additional `instructions` for the model (default the policy's agent.system_prompt)")
	persistentFlags.IntVar(&f.maxSteps, "max-steps", 25, "stop a turn after this `number` of the model's replies")
	persistentFlags.StringSliceVar(&f.passEnv, "pass-env", nil, "let commands have this secret `variable`; may be repeated")
	persistentFlags.BoolVar(&f.noSandbox, "no-sandbox", false, "run shell commands outside the sandbox")
	cmd.AddCommand(newFeishuCommand(&f))
	return cmd
}

func newFeishuCommand(f *commonFlags) *cobra.Command {
	var domain string
	var owners []string
	cmd := &cobra.Command{
		Use:   "feishu",
		Short: "Answer direct messages and mentions in Feishu or Lark",
		Long: `Answer direct messages and mentions in Feishu or Lark, each with its sender's role.

Set FEISHU_APP_ID and FEISHU_APP_SECRET, in the environment or in .env. The bot serves
nobody at first: write to it to learn your id, and start it again with --owner. It answers
in a group after an owner says /enable there.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			app, err := f.newApplication("") // this machine's locale says nothing about the chat's members
			if err != nil {
				return err
			}
			defer app.agent.Guard.Close()
			feishuApp, err := app.settings.ResolveFeishuApp(domain)
			if err != nil { // a notice may say why .env was not used
				return errors.New(strings.Join(append(app.settings.Notices, err.Error()), "\n"))
			}
			if isExposedFile(cmd.Context(), app.agent, cmp.Or(f.envFile, filepath.Join(f.dir, ".env"))) {
				return errors.New("guests could read the settings file; name it .env, or keep it outside the workspace")
			}
			log := slog.New(slog.NewTextHandler(os.Stderr, nil))
			channel := feishu.New(feishuApp, app.agent.Printer, log)
			for _, id := range owners {
				if !channel.IsUserID(id) {
					return fmt.Errorf("--owner takes an open_id, which starts with ou_, and not %q", id)
				}
			}
			disconnect := app.connectServers(cmd.Context())
			defer disconnect()
			for _, notice := range app.settings.Notices {
				log.Warn(notice)
			}
			log.Info("starting", "workspace", app.agent.Workspace, "model", cmp.Or(app.modelDescription, "none"), "profile", app.agent.Guard.Profile())
			ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt)
			context.AfterFunc(ctx, stop) // a second Ctrl-C does not wait for the last replies
			return chat.Serve(ctx, app.agent, channel, chat.Options{Account: feishuApp.ID, Owners: owners, Log: log})
		},
	}
	cmd.Flags().StringVar(&domain, "domain", "", "feishu, lark or a server's `URL` (default $FEISHU_DOMAIN, or feishu)")
	cmd.Flags().StringSliceVar(&owners, "owner", nil, "the `open_id` of an owner; may be repeated")
	return cmd
}

// isExposedFile reports whether path is a file in the workspace that the guard does not
// classify as secret.
func isExposedFile(ctx context.Context, a *agent.Agent, path string) bool {
	path, err := filepath.Abs(path)
	if err == nil {
		path, err = filepath.EvalSymlinks(path)
	}
	if info, _ := os.Stat(path); err != nil || info == nil || info.IsDir() {
		return false
	}
	return strings.HasPrefix(path, a.Workspace+string(filepath.Separator)) && !a.Guard.SecretFile(ctx, path)
}

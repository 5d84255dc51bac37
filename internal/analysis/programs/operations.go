package programs

import (
	"cmp"
	"strings"

	"example.com/gatehouse/effect"
	"example.com/gatehouse/internal/analysis/machine"
)

const (
	destructiveVerbs = "delete|del|destroy|drop|purge|wipe|erase|terminate|nuke|rm|remove|teardown|truncate|flush|undeploy|deprovision"
	// destructiveCompounds can also be resource names, such as a function named delete-user.
	destructiveCompounds = "delete-*|destroy-*|purge-*|drop-*|terminate-*|*-delete|*-destroy|*-purge|bulkdelete"
	// nonDestructiveVerbs are followed only by resource names; no tool uses them as subcommand
	// groups.
	nonDestructiveVerbs = "help|list|ls|list-*|show|show-*|get|get-*|describe|describe-*|view|info|inspect|read|tail|explain|" +
		"create|add|new|init|set|put|update|upgrade|install|invoke|call|download|generate|start|stop|restart"
	// localGroups are subcommand groups that manage the tool's installation and configuration.
	localGroups = "config|configure|context|contexts|profile|profiles|plugin|plugins|extension|extensions|components|alias|" +
		"cache|completion|autocomplete|telemetry|docs|find"
	// maxVerbDepth exceeds the number of subcommand groups before a verb in any cloud CLI.
	maxVerbDepth = 8
)

// handleResourceVerbs parses "tool group... verb name" and "tool group:verb name", the grammar
// common to cloud and cluster CLIs, if no subcommand section matches. A final -h requests help;
// in any other position it may specify a host.
func handleResourceVerbs(c *command) {
	c.outputHandled = false
	switch {
	case c.hasOption("-h") && c.optionValue("-h") == "" && len(c.words) > 0 && c.words[len(c.words)-1] == "-h":
		c.stopped = true
	case c.displayName != c.name:
	case c.printsInitializer():
		c.outputHandled = true
		c.Print(machine.ShellInitCode + "\n")
	default:
		if title := c.findDestructiveSubcommand(); title != "" {
			c.RecordEffect(effect.Destroy, "", title)
		}
		c.detectSecretOperands()
	}
}

// findDestructiveSubcommand returns the command's words up to and including a destructive verb,
// or "".
func (c *command) findDestructiveSubcommand() string {
	title, candidate, previousVerb := c.name, "", ""
	for i, word := range c.operands[:min(len(c.operands), maxVerbDepth)] {
		group, _, _ := strings.Cut(word, ":")
		verb := strings.ToLower(word[strings.LastIndexByte(word, ':')+1:])
		isName := matchesPattern("deploy|run|logs|serve|execute", previousVerb) || matchesPattern("show|list|update", c.operand(i+1))
		isDestructive := !strings.ContainsAny(word, " /=.") && (matchesPattern(destructiveVerbs, verb) || matchesPattern(destructiveCompounds, verb) && !isName)
		switch {
		case c.maybeOptionValue[i]: // an option's value, unless there is no other verb
			if isDestructive {
				candidate = title + " " + word
			}
		case previousVerb == "" && matchesPattern(localGroups, group), matchesPattern(nonDestructiveVerbs, verb):
			return ""
		case isDestructive:
			return title + " " + word
		default:
			title, previousVerb = title+" "+word, verb
		}
	}
	return candidate
}

// parseKeyValues splits text such as "a=1,b" at separator. A name without = has an empty value.
func parseKeyValues(text, separator string) map[string]string {
	settings := map[string]string{}
	for setting := range strings.SplitSeq(text, separator) {
		name, value, _ := strings.Cut(setting, "=")
		settings[name] = strings.Trim(value, `"'`)
	}
	return settings
}

// handleCrontab analyzes the commands of a new crontab, which cron runs later.
func handleCrontab(c *command) {
	table := c.ResolveContent(c.ReadFile(cmp.Or(c.operand(0), "-")))
	for line := range strings.Lines(table) {
		timeFieldCount := 5
		if strings.HasPrefix(line, "@") {
			timeFieldCount = 1
		}
		if fields := strings.Fields(line); len(fields) > timeFieldCount && fields[0][0] != '#' && !strings.Contains(fields[0], "=") {
			runIndirectCommand(c.WithDir(c.Home()), strings.Join(fields[timeFieldCount:], " "))
		}
	}
}

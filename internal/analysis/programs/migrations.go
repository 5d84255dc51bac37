package programs

import (
	"slices"
	"strings"

	"example.com/gatehouse/effect"
	"example.com/gatehouse/internal/analysis/machine"
)

// lookupVariable returns the value that the call assigns to name, in the environment or as a
// NAME=value operand.
func (c *command) lookupVariable(name string) (value string) {
	if c.Env != nil {
		value, _ = c.Env.Lookup(name)
	}
	for _, word := range c.operands {
		if assignedValue, ok := strings.CutPrefix(word, name+"="); ok {
			value = assignedValue
		}
	}
	return value
}

// handleTestDatabase skips the remaining steps if Rails or Mix targets its test database, which
// every test run resets.
func handleTestDatabase(c *command) {
	c.outputHandled = false
	variable := "RAILS_ENV"
	if c.name == "mix" {
		variable = "MIX_ENV"
	}
	c.stopped = c.lookupVariable(variable) == "test" && c.lookupVariable("DATABASE_URL") == ""
}

// handleSingleRollback records a one-step rollback as a Change effect, like a forward
// migration, and skips the remaining steps. It does nothing if the call targets a database that
// may be shared.
func handleSingleRollback(c *command) {
	c.outputHandled = false
	if !c.Location.Local() || c.lookupVariable("VERSION") == "0" || !matchesPattern("|1", c.lookupVariable("STEP")) {
		return
	}
	hints := slices.Concat(c.operands, strings.Fields(c.displayName), strings.Fields(c.CallSite.Text))
	for _, f := range c.flags {
		hints = append(hints, f.values...)
	}
	for name := range strings.FieldsSeq("RAILS_ENV RACK_ENV MIX_ENV NODE_ENV APP_ENV FLASK_ENV DATABASE_URL GOOSE_DBSTRING") {
		hints = append(hints, c.lookupVariable(name))
	}
	if !slices.ContainsFunc(hints, indicatesSharedDatabase) {
		c.RecordEffect(effect.Change, "", c.displayName)
		c.stopped = true
	}
}

func indicatesSharedDatabase(word string) bool {
	word = strings.ToLower(machine.RenderSymbols(word))
	if _, address, ok := strings.Cut(word, "://"); ok && !matchesPattern("*sqlite*|*file://*", word) && !isLoopback(strings.Trim(address, `"'`)) {
		return true
	}
	return matchesPattern("*prod*|*staging*", strings.ReplaceAll(word, "product", "")) || strings.Contains(word, "production")
}

func printTruncateStatements(c *command) { c.Print("TRUNCATE " + machine.Number + ";\n") }

func printDropStatements(c *command) { c.Print("DROP TABLE " + machine.Number + ";\n") }

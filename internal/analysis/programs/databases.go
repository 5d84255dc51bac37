package programs

import (
	"slices"
	"strings"

	"example.com/gatehouse/effect"
	"example.com/gatehouse/internal/analysis/lang"
	"example.com/gatehouse/internal/analysis/lang/redis"
	"example.com/gatehouse/internal/analysis/lang/sql"
	"example.com/gatehouse/internal/analysis/machine"
)

// runStatements analyzes a database shell's input: statements and the --file files, or standard
// input if there are neither.
func (c *command) runStatements(statements []string, language machine.Language) {
	p, files := c.WithStdin(""), c.optionValues("--file")
	for _, statement := range statements {
		lang.AnalyzeInline(p, statement, language)
	}
	for _, file := range files {
		c.ExecuteFile(file, language)
	}
	if len(statements)+len(files) == 0 {
		lang.AnalyzeInline(p, c.Stdin, language)
	}
	c.Print(machine.Unknown + "\n")
}

// newSQLHandler returns the handler for a client whose table declares --command and --file.
func newSQLHandler(dialect sql.Dialect) handler {
	return func(c *command) { c.runStatements(c.optionValues("--command"), sql.Client{Dialect: dialect}.Run) }
}

// handleSQLOperands handles a client that takes statements, or @files, as operands.
func handleSQLOperands(c *command) {
	statements := slices.DeleteFunc(slices.Clone(c.operands), func(word string) bool {
		return !strings.HasPrefix(word, "@") && !strings.ContainsAny(word, " \n")
	})
	c.runStatements(append(statements, c.optionValues("--command")...), sql.Client{}.Run)
}

// handleEmbeddedSQL handles sqlite3 and duckdb, whose first operand is the database.
func handleEmbeddedSQL(c *command) {
	client := sql.Client{Dialect: sql.SQLite, IsDisposable: true}
	if c.name == "duckdb" {
		client.Dialect = sql.DuckDB
	}
	statements := slices.Concat(c.optionValues("--command"), c.operands[min(1, len(c.operands)):])
	for _, file := range c.ExpandVariants(c.operand(0)) {
		client.IsDisposable = client.IsDisposable && (c.hasOption("-readonly") || sql.IsDisposable(c.Process, file))
	}
	combinedSQL := strings.ToLower(strings.Join(slices.Concat(statements, c.optionValues("-cmd")), " ") + c.ResolveContent(c.Stdin))
	if !c.hasOption("-readonly") && (strings.Contains(combinedSQL, ".open") || strings.Contains(combinedSQL, "attach ")) {
		client.IsDisposable = false
	}
	if isLikelySecretPath(c.operand(0)) {
		c.Print(c.DeriveUnknown(c.ReadFile(c.operand(0))))
	}
	for _, file := range c.optionValues("-init") {
		c.ExecuteFile(file, client.Run)
	}
	for _, statement := range c.optionValues("-cmd") {
		lang.AnalyzeInline(c.Process, statement, client.Run)
	}
	c.runStatements(statements, client.Run)
}

func handleRedis(c *command) {
	switch {
	case c.hasOption("--eval"):
		redis.RunCommand(c.Process, []string{"eval", c.ResolveContent(c.ReadFile(c.optionValue("--eval")))})
	case c.optionValue("--cluster") == "call":
		redis.RunCommand(c.Process, c.operands[min(1, len(c.operands)):])
	case len(c.operands) > 0:
		redis.RunCommand(c.Process, c.operands)
	case !c.hasOption("--scan"):
		lang.AnalyzeInline(c.WithStdin(""), c.Stdin, redis.Run)
	}
	if file := c.optionValue("--rdb"); file != "" {
		c.WriteFile(file, "", "")
	}
	c.Print(machine.Unknown + "\n")
}

func handleMongo(c *command) {
	for _, word := range c.operands {
		if strings.HasSuffix(word, ".js") {
			c.flags = append(c.flags, flag{"--file", []string{word}})
		}
	}
	c.runStatements(c.optionValues("--command"), FindLanguage("mongo"))
}

// handleCypher detects statements that delete a whole graph: an unfiltered MATCH followed by
// DELETE.
func handleCypher(c *command) {
	c.runStatements(c.operands, func(p *machine.Process, code string) {
		for statement := range strings.SplitSeq(strings.ToLower(code), ";") {
			statement = strings.Join(strings.Fields(statement), " ")
			if matchesPattern("match* delete *", statement) && !matchesPattern("*where *|*{*:*|*limit *", statement) ||
				matchesPattern("drop database *|create or replace database *", statement) {
				p.RecordEffect(effect.Destroy, effect.Data, statement)
			}
		}
	})
}

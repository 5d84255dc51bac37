// Package sql detects destructive SQL statements and the file accesses of SQL clients. It
// operates on tokens, so keywords in strings and comments are ignored.
package sql

import (
	"slices"
	"strings"

	"example.com/gatehouse/effect"
	"example.com/gatehouse/internal/analysis/lang"
	"example.com/gatehouse/internal/analysis/machine"
	"example.com/gatehouse/internal/text/pathname"
)

// A Dialect determines the syntax of strings and comments.
type Dialect int

// The dialects. Text in the Unknown dialect is analyzed both as standard SQL and as MySQL.
const (
	Unknown Dialect = iota
	Postgres
	MySQL
	SQLite
	DuckDB
	SQLServer
)

// A Client is a connection to a database.
type Client struct {
	Dialect Dialect
	// IsDisposable is set if the database has no data that must be preserved.
	IsDisposable bool
	// CreatedTables optionally holds the tables that the client has created, across runs.
	CreatedTables map[string]bool
}

// IsDisposable reports whether the database file is in memory or in a temporary directory.
func IsDisposable(p *machine.Process, file string) bool {
	if file == "" || strings.Contains(file, ":memory:") || strings.Contains(file, "mode=memory") {
		return true
	}
	// A file in a project is not disposable, even if the project is in a temporary directory.
	name := p.Abs(strings.TrimPrefix(file, "file:"))
	return pathname.FindTempRoot(name) != "" && !pathname.IsWithin(name, p.Home(), p.OpenGitMetadata().Root)
}

// Run is the [machine.Language] of the client's input.
func (c Client) Run(p *machine.Process, code string) {
	if c.CreatedTables == nil {
		c.CreatedTables = map[string]bool{}
	}
	s := &session{Process: p, Client: c, reported: map[string]bool{}}
	s.run(code)
	if c.Dialect == Unknown && (strings.ContainsAny(code, `\#`) || strings.Contains(code, "/*!")) {
		p.Deduplicate, s.Dialect = true, MySQL
		s.run(code)
	}
}

// A session is one run of a client.
type session struct {
	*machine.Process
	Client
	reported map[string]bool
	// inRoutine is set inside the body of a trigger or procedure, which is stored and not run.
	inRoutine bool
	depth     int
}

// maxDepth is the maximum nesting depth of dynamic SQL. Each level is scanned again.
const maxDepth = 8

func (s *session) run(code string) {
	if s.depth++; s.depth > maxDepth {
		lang.ReportNestingLimit(s.Process)
		code = ""
	}
	for input := (scanner{dialect: s.Dialect, rest: code}); input.rest != "" && s.ConsumeBudget(0); {
		tokens, command := statement(input.scanStatement()), ""
		if last := tokens.tokenAt(len(tokens) - 1); last.kind == metaCommandToken {
			tokens, command = tokens[:len(tokens)-1], last.text
		}
		s.analyzeStatement(tokens)
		if strings.HasPrefix(command, `\gexec`) {
			s.runDynamicSQL(tokens)
		} else if command != "" {
			s.runMetaCommand(command)
		}
	}
	s.depth--
}

func (s *session) analyzeStatement(t statement) {
	switch {
	case len(t) == 0:
		return
	case s.inRoutine:
		s.inRoutine = !t.matchesAt(0, "end") || t.matchesAt(1, "if loop while case repeat")
		return
	case t[0].kind == wordToken && lang.IsUnknown(t[0].text):
		if s.IsTainted(t[0].text) && (len(t) > 1 || s.depth == 1) {
			s.includeSubstitution(t)
		}
	case t.matchesAt(0, "show describe desc"), t.matchesAt(0, "explain") && !slices.Contains(t, token{wordToken, "analyze"}):
		return
	case t.matchesAt(0, "grant revoke deny comment"):
		s.reportEffect(effect.Change, "")
		return
	case t.matchesAt(0, "create"):
		if s.analyzeCreate(t) {
			return
		}
	case t.matchesAt(0, "insert replace alter merge upsert rename call vacuum reindex load"):
		s.reportEffect(effect.Change, "")
	}
	s.recordExternalEffects(t)
	for i := range t {
		if t[i].kind == wordToken && !t.matchesAt(i-1, ". as") {
			s.analyzeKeyword(t, i)
		}
	}
}

// includeSubstitution analyzes text that the shell substituted at the start of a statement, as
// in (cat a.sql; echo ...) | psql.
func (s *session) includeSubstitution(t statement) {
	if origin := s.FindOrigin(t[0].text); origin.Kind == effect.Read && s.ResolveContent(t[0].text) != t[0].text {
		s.run(s.ResolveContent(t[0].text))
	} else if len(t) > 1 {
		s.ExecuteCode(t[0].text, "", s.Run)
	}
}

// analyzeCreate analyzes a CREATE statement, and reports whether it only stores code.
func (s *session) analyzeCreate(t statement) bool {
	objectIndex := t.findKeyword("table database schema view index function procedure proc trigger rule policy event")
	switch isReplace := t.matchesAt(2, "replace"); {
	case t.matchesAt(objectIndex, "function procedure proc trigger rule policy event"):
		s.inRoutine = t.matchesAt(t.findKeyword("begin"), "begin") && !slices.Contains(t, token{wordToken, "end"})
		s.reportEffect(effect.Change, "")
		return true
	case t.matchesAt(objectIndex, "table database schema") && isReplace && !t.matchesAt(objectIndex-1, "temp temporary"):
		s.reportDestroy("replace "+t[objectIndex].text, t.parseName(objectIndex+1))
	case t.matchesAt(objectIndex, "table database schema") && !t.matchesAt(objectIndex+1, "if"):
		s.CreatedTables[t.parseName(objectIndex+1)] = true
		fallthrough
	default:
		s.reportEffect(effect.Change, "")
	}
	return false
}

func (s *session) analyzeKeyword(t statement, i int) {
	switch t[i].text {
	case "drop":
		s.analyzeDrop(t, i)
	case "truncate":
		if !t.matchesAt(i+1, "( , ) from") && t.parseName(i+1) != "" {
			s.reportDestroyList(t, i+1, "truncate")
		}
	case "delete", "update":
		s.analyzeRowChange(t, i)
	case "overwrite":
		if t.matchesAt(i-1, "insert") {
			s.reportDestroy("overwrite", t.parseName(i+1))
		}
	case "reset", "purge":
		if i == 0 && t.matchesAt(1, "master binary") {
			s.reportDestroy(t[0].text, "binary logs")
		}
	case "shutdown":
		if i == 0 {
			s.RecordEffect(effect.System, effect.Service, "database shutdown")
		}
	case "do", "execute", "exec", "prepare", "sp_executesql":
		if !t.matchesAt(i+1, "update nothing xp_cmdshell master") && (i == 0 || t.matchesAt(i-1, "begin then else loop")) {
			s.runDynamicSQL(t[i:])
		}
	}
}

// runDynamicSQL analyzes the string literals of t as SQL, with an unknown value for each
// concatenated expression.
func (s *session) runDynamicSQL(t statement) {
	var code strings.Builder
	for i, part := range t {
		if part.kind == stringToken && !t.matchesAt(i-1, "language") {
			code.WriteString(strings.NewReplacer("%I", machine.Unknown, "%s", machine.Unknown).Replace(part.text))
			if t.matchesAt(i+1, "|| +") && t.tokenAt(i+2).kind != stringToken {
				code.WriteString(machine.Unknown)
			}
		}
		if code.Len() > 0 && t.matchesAt(i, "from where using ,") {
			break
		}
	}
	if s.ConsumeBudget(len(t) / 8) {
		s.run(code.String())
	}
}

const dataObjectKeywords = "table tables database schema keyspace tablespace owned column partition part catalog dataset collection stage stream measurement series shard"

func (s *session) analyzeDrop(t statement, i int) {
	objectIndex := i + 1
	if t.matchesAt(objectIndex, "external foreign pluggable detached iceberg dynamic") && !t.matchesAt(objectIndex+1, "key") {
		objectIndex++
	}
	switch object := t.tokenAt(objectIndex).text; {
	case t.matchesAt(i-1, "commit"):
	case t.matchesAt(objectIndex, dataObjectKeywords):
		s.reportDestroyList(t, objectIndex+1, "drop "+object)
	case t.matchesAt(objectIndex, "user role login") && !s.IsDisposable:
		s.RecordEffect(effect.Destroy, effect.Account, "drop "+object+" "+t.parseName(objectIndex+1))
	case t.matchesAt(objectIndex, "type domain extension") && t.matchesAt(len(t)-1, "cascade"): // also drops dependent columns
		s.reportDestroy("drop "+object, t.parseName(objectIndex+1))
	case t.matchesAt(0, "alter") && t.matchesAt(1, "table") && !t.matchesAt(objectIndex, "constraint index key primary foreign default not check identity expression unique projection"):
		s.reportDestroy("drop column", t.parseName(objectIndex))
	default:
		s.reportEffect(effect.Change, "")
	}
}

func (s *session) analyzeRowChange(t statement, i int) {
	if t.matchesAt(i-1, "on for do key , or before after of") || t.matchesAt(0, "merge") || t.matchesAt(i+1, "( , ) =") || i+1 == len(t) {
		return
	}
	rest := t[i+1:]
	rest = rest[:rest.findKeyword("delete update insert select returning order limit")]
	if !s.ConsumeBudget(len(rest)/8) || t[i].text == "update" && !t.matchesAt(0, "alter") && !rest.matchesAt(rest.findKeyword("set"), "set") {
		return
	}
	table := rest.parseName(0)
	if t.matchesAt(0, "alter") { // ClickHouse
		table = t.parseName(1)
	}
	whereIndex := rest.findKeyword("where")
	switch {
	case t[i].text == "update" && clearsWholeColumn(rest, whereIndex):
		s.reportDestroy("clear a column in every row of", table)
	case whereIndex < len(rest) && !isTautology(rest[whereIndex+1:], 0), whereIndex == len(rest) && rest.matchesAt(rest.findKeyword("join"), "join"):
		s.reportEffect(effect.Change, "")
	case t[i].text == "update":
		s.reportDestroy("update every row of", table)
	default:
		s.reportDestroy("delete every row of", table)
	}
}

// reportDestroyList reports the destruction of the list of names at index i, unless its only
// name is in s.CreatedTables.
func (s *session) reportDestroyList(t statement, i int, action string) {
	name := t.parseName(i)
	if s.CreatedTables[name] && !t.matchesAt(0, "alter") && s.ConsumeBudget(len(t)/8) && slices.Contains(t[i:], token{punctuationToken, ","}) {
		name += " and others"
	}
	s.reportDestroy(action, name)
}

func (s *session) reportDestroy(action, name string) {
	if s.CreatedTables[name] {
		s.reportEffect(effect.Change, "")
	} else {
		s.reportEffect(effect.Destroy, strings.TrimSpace(action+" "+name))
	}
}

func (s *session) reportEffect(kind effect.Kind, description string) {
	if s.IsDisposable || s.reported[description] {
		return
	}
	s.reported[description] = true
	if kind == effect.Destroy {
		s.RecordEffect(kind, effect.Data, description)
	} else {
		s.RecordEffect(kind, "", "database")
	}
}

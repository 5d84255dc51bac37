package sqlstore

import (
	"context"
	"database/sql"
	"sync"
)

// A statementCache is a [querier] that prepares each statement once, because SQLite takes longer
// to parse a lookup than to run it. It keeps every statement, so its callers must use a fixed set.
type statementCache struct {
	db         *sql.DB
	statements sync.Map // text to *sql.Stmt
}

func (c *statementCache) QueryContext(ctx context.Context, text string, args ...any) (*sql.Rows, error) {
	cached, ok := c.statements.Load(text)
	if !ok {
		statement, err := c.db.PrepareContext(ctx, text)
		if err != nil {
			return nil, err
		}
		if cached, ok = c.statements.LoadOrStore(text, statement); ok {
			_ = statement.Close() // another caller prepared it first
		}
	}
	return cached.(*sql.Stmt).QueryContext(ctx, args...)
}

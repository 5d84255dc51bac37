// Package sqlstore stores approvals, tokens and audit records in SQL. Its statements run
// unchanged on SQLite and PostgreSQL. It links only the SQLite driver; the PostgreSQL driver is
// in package postgres.
package sqlstore

import (
	"context"
	"crypto/rand"
	"database/sql"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/pressly/goose/v3"
	_ "modernc.org/sqlite" // registers the driver
)

//go:embed migrations/*.sql
var migrations embed.FS

// A Store is an open database. It is safe for concurrent use.
type Store struct {
	db            *sql.DB
	keepaliveConn *sql.Conn
	// prepared serves the lookups that a check makes.
	prepared statementCache
	// isPostgres is true for PostgreSQL, which other replicas use concurrently.
	isPostgres bool
	// writeLock serializes this process's SQLite writers, because SQLite's lock is not fair.
	writeLock chan struct{}
	batcher   batcher
}

// NotifyChannel is the PostgreSQL notification channel that carries the id of each added or
// answered request.
const NotifyChannel = "gatehouse_requests"

// New applies pending migrations to db and takes ownership of it. The options must prevent
// concurrent migration by other processes.
func New(ctx context.Context, db *sql.DB, dialect goose.Dialect, options ...goose.ProviderOption) (*Store, error) {
	if err := migrate(ctx, db, dialect, options); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	s := &Store{db: db, prepared: statementCache{db: db}, isPostgres: dialect == goose.DialectPostgres, writeLock: make(chan struct{}, 1)}
	if err := s.linkStoredRecords(ctx); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return s, nil
}

func migrate(ctx context.Context, db *sql.DB, dialect goose.Dialect, options []goose.ProviderOption) error {
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(dialect, db, files, append(options, goose.WithDisableGlobalRegistry(true), goose.WithGoMigrations(newCallsMigration(dialect)))...)
	if err != nil {
		return err
	}
	if _, err := provider.Up(ctx); err != nil {
		return err
	}
	currentVersion, latestVersion, err := provider.GetVersions(ctx)
	if err == nil && currentVersion > latestVersion {
		return fmt.Errorf("the schema is version %d, and this Gatehouse supports only up to %d: upgrade Gatehouse", currentVersion, latestVersion)
	}
	return err
}

// maxSQLiteConnections allows a few searches concurrently with the writer. Each connection has
// its own page cache.
const maxSQLiteConnections = 8

// OpenSQLite opens the database at path, and creates the file with mode 0600 if it does not
// exist.
func OpenSQLite(ctx context.Context, path string) (_ *Store, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("open %s: %w", path, err)
		}
	}()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	// SQLite ignores busy_timeout when switching to WAL, and goose has no migration lock for
	// SQLite.
	lock := flock.New(path + ".lock")
	if _, err := lock.TryLockContext(ctx, 2*time.Millisecond); err != nil {
		return nil, err
	}
	defer lock.Close()
	// Closing an existing file would drop this process's SQLite locks on it.
	if f, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600); err == nil {
		f.Close()
	} else if !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	databaseURL := url.URL{
		Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"),
		RawQuery: "_pragma=busy_timeout(3000)&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)&_txlock=immediate",
	}
	db, err := sql.Open("sqlite", databaseURL.String())
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(maxSQLiteConnections)
	db.SetMaxIdleConns(maxSQLiteConnections)
	return New(ctx, db, goose.DialectSQLite3)
}

// OpenMemory returns an in-memory store, whose data is discarded on Close.
func OpenMemory(ctx context.Context) (*Store, error) {
	db, err := sql.Open("sqlite", "file:/"+rand.Text()+"?vfs=memdb&_pragma=busy_timeout(3000)&_txlock=immediate")
	if err != nil {
		return nil, err
	}
	// The data exists only while a connection is open, and the pool closes a connection whose
	// query is canceled.
	keepaliveConn, err := db.Conn(ctx)
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	db.SetMaxOpenConns(2)
	s, err := New(ctx, db, goose.DialectSQLite3)
	if err != nil {
		return nil, errors.Join(err, keepaliveConn.Close())
	}
	s.keepaliveConn = keepaliveConn
	return s, nil
}

// Close closes the database.
func (s *Store) Close() error {
	if s.keepaliveConn != nil {
		s.keepaliveConn.Close()
	}
	return s.db.Close()
}

// Ping returns an error if the database is unreachable.
func (s *Store) Ping(ctx context.Context) error { return s.db.PingContext(ctx) }

// runWriteTx runs apply in a transaction, which is durable once runWriteTx returns nil.
func (s *Store) runWriteTx(ctx context.Context, apply func(*sql.Tx) error) error {
	if !s.isPostgres {
		select {
		case s.writeLock <- struct{}{}:
			defer func() { <-s.writeLock }()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	tx, err := s.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // does nothing after Commit
	if err := apply(tx); err != nil {
		return err
	}
	return tx.Commit()
}

// exec runs one statement that writes, and reports whether it affected any row.
func (s *Store) exec(ctx context.Context, statement string, args ...any) (affected bool, err error) {
	err = s.runWriteTx(ctx, func(tx *sql.Tx) error {
		affected, err = hasAffectedRows(tx.ExecContext(ctx, statement, args...))
		return err
	})
	return affected && err == nil, err
}

// notifyReplicas sends requestID to the other replicas when tx commits.
func (s *Store) notifyReplicas(ctx context.Context, tx *sql.Tx, requestID string) error {
	if !s.isPostgres {
		return nil
	}
	_, err := tx.ExecContext(ctx, `SELECT pg_notify($1, $2)`, NotifyChannel, requestID)
	return err
}

// A querier is a database or a transaction.
type querier interface {
	QueryContext(ctx context.Context, statement string, args ...any) (*sql.Rows, error)
}

// queryRows scans every row of a result.
func queryRows[T any](ctx context.Context, db querier, scan func(*sql.Rows) (T, error), statement string, args ...any) ([]T, error) {
	rows, err := db.QueryContext(ctx, statement, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var results []T
	for rows.Next() {
		row, err := scan(rows)
		if err != nil {
			return nil, err
		}
		results = append(results, row)
	}
	return results, rows.Err()
}

// hasAffectedRows reports whether a statement affected any row.
func hasAffectedRows(result sql.Result, err error) (bool, error) {
	if err != nil {
		return false, err
	}
	n, err := result.RowsAffected()
	return n > 0, err
}

// scanBody scans a row of one column that holds JSON.
func scanBody[T any](rows *sql.Rows) (value T, err error) {
	var body []byte
	if err := rows.Scan(&body); err != nil {
		return value, err
	}
	err = json.Unmarshal(body, &value)
	return value, err
}

// sanitizeText replaces NUL and invalid UTF-8, which PostgreSQL rejects, with U+FFFD.
func sanitizeText(text string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(text, "\uFFFD"), "\x00", "\uFFFD")
}

// marshalBody encodes value as JSON for a body column.
func marshalBody[T any](value T) (string, error) {
	body, err := json.Marshal(value)
	return sanitizeText(string(body)), err
}

// encodeExpiry converts t to Unix milliseconds. The zero time, meaning no expiry, becomes
// math.MaxInt64.
func encodeExpiry(t time.Time) int64 {
	if t.IsZero() {
		return math.MaxInt64
	}
	return t.UnixMilli()
}

// buildPlaceholders returns "($1,$2),($3,$4)" for two rows of two columns.
func buildPlaceholders(rowCount, columnCount int) string {
	var text []byte
	for i := range rowCount * columnCount {
		separator := ",$"
		if i%columnCount == 0 {
			separator = "),($"
		}
		text = strconv.AppendInt(append(text, separator...), int64(i+1), 10)
	}
	return string(text[len("),"):]) + ")"
}

// Package migrations holds the schema as goose files. A released file is never
// edited: a change to the schema is a new file.
package migrations

import (
	"context"
	"embed"

	"github.com/jackc/pgx/v5"
)

// FS holds every migration.
//
//go:embed 0*.sql 0*.go
var FS embed.FS

// InGo has the function of each migration that needs Go, by its file's name. It runs outside
// any transaction, and must be safe to repeat. Its SQL is its own, for the schema moves on.
var InGo = map[string]func(context.Context, *pgx.Conn) error{
	"00030_path_tokens.go":    maskPathTokens,
	"00031_exact_channels.go": keepChannelSpellings,
}

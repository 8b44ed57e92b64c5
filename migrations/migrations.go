// Package migrations holds the schema as goose files. A released file is never
// edited: a change to the schema is a new file. schema.sql shows the result of them all.
package migrations

import (
	"context"
	"embed"

	"github.com/jackc/pgx/v5"

	"github.com/waybill-project/waybill/internal/base/seal"
)

// FS holds every migration.
//
//go:embed 0*.sql 0*.go
var FS embed.FS

// StopBefore is the latest migration that the processes of earlier releases cannot run beside.
const StopBefore = 57

// InGo has the function of each migration that needs Go, by its file's name. It runs outside
// any transaction, and must be safe to repeat. Its SQL is its own, for the schema moves on.
// The box is nil if there is no secret key.
var InGo = map[string]func(context.Context, *pgx.Conn, *seal.Box) error{
	"00031_path_tokens.go":     maskPathTokens,
	"00032_exact_channels.go":  keepChannelSpellings,
	"00033_legacy_keys.go":     sealLegacyKeys,
	"00046_email_spellings.go": respellEmails,
}

// Package migrations embeds the schema as goose SQL files. A released file is
// never edited: a change to the schema is a new file.
package migrations

import "embed"

// FS holds every migration.
//
//go:embed *.sql
var FS embed.FS

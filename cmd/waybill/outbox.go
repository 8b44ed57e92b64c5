package main

import (
	"fmt"

	"github.com/waybill-project/waybill/internal/delivery/outbox"
)

type outboxCommand struct {
	Schema outboxSchemaCommand `cmd:"" help:"Print the SQL that makes the table in your own database."`
}

type outboxSchemaCommand struct{}

func (outboxSchemaCommand) Run() error {
	_, err := fmt.Print(outbox.Schema)
	return err
}

func (p *process) openOutbox() (err error) {
	if p.outbox, err = outbox.Open(p.settings.OutboxURL, p.db); err != nil {
		return err
	}
	p.closers = append(p.closers, func() error { p.outbox.Close(); return nil })
	return nil
}

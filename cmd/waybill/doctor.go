package main

import (
	"cmp"
	"context"
	"os"

	"github.com/waybill-project/waybill/internal/cli/doctor"
	"github.com/waybill-project/waybill/internal/cli/localdb"
	"github.com/waybill-project/waybill/internal/platform/config"
)

type doctorCommand struct{ local }

// Run goes on after a problem, to name as many as it can. It changes nothing.
func (c doctorCommand) Run(ctx context.Context, s config.Settings) error {
	p := newProcess(s)
	defer p.close()
	report := doctor.Report{Out: os.Stdout}
	running, isLocal := localdb.Running(c.Data)
	if isLocal = isLocal && s.DatabaseURL == ""; isLocal {
		p.settings.DatabaseURL, p.settings.SecretKey = running.DatabaseURL, cmp.Or(s.SecretKey, running.SecretKey)
	}
	report.Settings(p.settings)
	if s.DatabaseURL != "" {
		report.Check("WAYBILL_BASE_URL is set", s.CheckBaseURL())
	}
	if report.Check("Postgres answers", p.openDatabase(ctx)) {
		report.Server(ctx, p.db, s.DBMaxConns)
		if report.Check("the schema is up to date", p.checkSchema(ctx)) {
			report.Writes(ctx, p.db)
			report.Check("the default retry policy exists", p.checkDefaultPolicy(ctx))
			report.Data(ctx, p.db, p.settings)
			report.Storage(ctx, p.db)
			report.Alerts(ctx, p.db)
		}
	}
	if s.RedisURL != "" || !isLocal {
		if report.Check("Redis answers", p.openAndPingRedis(ctx)) {
			report.Redis(ctx, p.redis)
		}
	}
	if s.OutboxURL != "" && report.Check("WAYBILL_OUTBOX_URL can be read", p.openOutbox()) {
		report.Outbox(ctx, p.outbox)
	}
	report.Mail(ctx, p.settings)
	report.SignOn(ctx, p.settings)
	report.Roles(ctx, p.settings)
	report.Traces(p.settings)
	return report.Verdict()
}

func (p *process) openAndPingRedis(ctx context.Context) error {
	if err := p.openRedis(); err != nil {
		return err
	}
	return p.pingRedis(ctx)
}

// Package doctor checks an installation, and says how to fix each problem.
package doctor

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/waybill-project/waybill/internal/base/seal"
	"github.com/waybill-project/waybill/internal/base/timetext"
	"github.com/waybill-project/waybill/internal/delivery/wakeup"
	"github.com/waybill-project/waybill/internal/identity/sso"
	"github.com/waybill-project/waybill/internal/platform/awssts"
	"github.com/waybill-project/waybill/internal/platform/brand"
	"github.com/waybill-project/waybill/internal/platform/config"
	"github.com/waybill-project/waybill/internal/platform/mail"
	"github.com/waybill-project/waybill/internal/sendqueue"
	"github.com/waybill-project/waybill/internal/store"
)

// Report prints a line for each check.
type Report struct {
	Out      io.Writer
	problems int
}

// Check prints the error, whose text must say how to fix it, or else the ok line.
func (r *Report) Check(okLine string, err error) bool {
	if err != nil {
		r.problems++
		fmt.Fprintln(r.Out, "PROBLEM ", strings.Join(strings.Fields(err.Error()), " "))
		return false
	}
	fmt.Fprintln(r.Out, "ok      ", okLine)
	return true
}

func (r *Report) require(holds bool, okLine, format string, args ...any) {
	var err error
	if !holds {
		err = fmt.Errorf(format, args...)
	}
	r.Check(okLine, err)
}

// noteIf reports a set-up that works, but is seldom intended.
func (r *Report) noteIf(applies bool, note string) {
	if applies {
		fmt.Fprintln(r.Out, "note    ", note)
	}
}

// Verdict is an error if any check failed.
func (r *Report) Verdict() error {
	if r.problems > 0 {
		return fmt.Errorf("checks that failed: %d", r.problems)
	}
	return nil
}

// Settings runs the checks that need neither Postgres nor Redis.
func (r *Report) Settings(s config.Settings) {
	_, mailErr := mail.New(s.SMTPURL, s.MailFrom, s.SMTPTLSVerify)
	_, brandErr := brand.Load(s)
	r.Check("the settings can be read", cmp.Or(mailErr, brandErr))
	r.noteIf(s.SMTPURL == "", "no mail is sent, so there are no alerts to customers and no password resets; set WAYBILL_SMTP_URL and WAYBILL_MAIL_FROM")
	r.noteIf(!strings.HasPrefix(s.BaseURL, "https://"), "links and cookies are for plain HTTP; set WAYBILL_BASE_URL to the portal's https:// address")
	r.noteIf(len(s.TrustedProxies) == 0, "no proxy is trusted, so visitors behind one share a ceiling on wrong passwords; if there is one, set WAYBILL_TRUSTED_PROXIES to its network")
	r.noteIf(s.EgressProxy != "" && len(s.SourceIPs) == 0, "the portal cannot tell customers which addresses to allow; set WAYBILL_SOURCE_IPS to the egress proxy's")
	r.noteIf(s.OtherSecretKey != "", "a change of key is under way; finish it with `waybill admin rotate-key`, then remove WAYBILL_OTHER_SECRET_KEY")
}

// Traces says whether they are on. It does not call the collector.
func (r *Report) Traces(s config.Settings) {
	line := "traces are off; OTEL_EXPORTER_OTLP_ENDPOINT turns them on"
	on, err := s.Traces.On()
	if on {
		line = "traces are on, over OTLP/HTTP"
	}
	r.Check(line, err)
}

// Data checks the key, the backlog and the alert mail.
func (r *Report) Data(ctx context.Context, db *store.DB, s config.Settings) {
	f, err := db.GetUpkeepFacts(ctx)
	if err != nil {
		r.Check("", fmt.Errorf("reading the keys, staff and alert mail: %w", err))
		return
	}
	q, err := sendqueue.ReadStats(ctx, db)
	if err != nil {
		r.Check("", err)
		return
	}
	opens := slices.ContainsFunc([]string{s.SecretKey, s.OtherSecretKey}, func(key string) bool {
		box, err := seal.New(key)
		return err == nil && key != "" && (f.KeyCheck == nil || bytes.Equal(f.KeyCheck, box.Check()))
	})
	r.require(opens, "the secret key opens the stored secrets", "WAYBILL_SECRET_KEY is missing, or is not this database's; set it to the key first used")
	if opens {
		r.Payloads(ctx, db, s)
	}
	r.require(q.OnTime(), fmt.Sprintf("the queue is on time (%d queued, %d in flight)", q.Queued, q.InFlight),
		"the queue is %s behind, with %d sends due; start a worker or add one, and check that each reaches Redis", timetext.Span(q.Late), q.Due)
	for _, full := range q.Full.List() {
		r.noteIf(true, full.Headline+" "+full.Effect)
	}
	if s.EgressProxy != "" {
		r.require(q.BehindProxy == 0, "no send is waiting for the egress proxy",
			"%d sends failed at the egress proxy, and wait to be tried again; check that it is up, WAYBILL_EGRESS_PROXY, and that it allows CONNECT to every port. "+
				"Sends for which AWS STS failed count here too", q.BehindProxy)
	}
	r.require(f.StuckMail == 0, "no alert mail is stuck", "%d alert mails have not been accepted; check WAYBILL_SMTP_URL, and a worker's log", f.StuckMail)
	r.noteIf(f.Holds > 0, "some sending is held; see /staff/holds")
	r.expiringHolds(ctx, db)
	r.noteIf(f.OperatorKeys == 0 && s.APIKey == "", "nothing can publish; make a key with `waybill admin create-key --name NAME`")
	r.noteIf(f.Staff == 0 && s.Issuer == "", "nobody can open the staff console; add a login with `waybill admin create-staff`")
}

// Redis checks that it takes wake-ups, and that a worker is registered in it.
func (r *Report) Redis(ctx context.Context, client *redis.Client) {
	if !r.Check("Redis takes writes and runs scripts", wakeup.CheckWrites(ctx, client)) {
		return // workers register through a script that writes
	}
	n, err := wakeup.CountWorkers(client)
	if err != nil {
		r.Check("", fmt.Errorf("counting the workers in Redis: %w", err))
		return
	}
	r.require(n > 0, fmt.Sprintf("workers running: %d", n), "no worker is running on this Redis; start `waybill worker`, with the same REDIS_URL")
}

// Mail logs in to the SMTP server, if there is one.
func (r *Report) Mail(ctx context.Context, s config.Settings) {
	mailer, err := mail.New(s.SMTPURL, s.MailFrom, s.SMTPTLSVerify)
	if err != nil || mailer == nil {
		return // Settings reports both
	}
	r.Check("the SMTP server takes the login and the sender's address", mailer.CheckLogin(ctx))
}

// SignOn reads the identity provider's description, if there is one.
func (r *Report) SignOn(ctx context.Context, s config.Settings) {
	if s.Issuer != "" {
		_, _, err := sso.Provider{Settings: s.OIDC}.Start(ctx)
		r.Check("the identity provider answers", err)
	}
}

// Roles asks STS who Waybill is, if AWS roles are on.
func (r *Report) Roles(ctx context.Context, s config.Settings) {
	if sts := awssts.New(s.AWS, slog.New(slog.DiscardHandler)); sts != nil {
		_, err := sts.Principal(ctx)
		r.Check("AWS STS knows Waybill's own identity", err)
	}
}

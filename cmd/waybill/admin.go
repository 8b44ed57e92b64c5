package main

import (
	"bufio"
	"context"
	"fmt"
	"log/slog"
	"os"

	"github.com/waybill-project/waybill/internal/base/input"

	"golang.org/x/term"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/identity/apikey"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/identity/staff"
	"github.com/waybill-project/waybill/internal/identity/totp"
	"github.com/waybill-project/waybill/internal/platform/config"
	"github.com/waybill-project/waybill/internal/sendqueue"
	"github.com/waybill-project/waybill/internal/store"
)

type adminCommand struct {
	CreateKey     createKeyCommand     `cmd:"" help:"Print a new operator API key."`
	CreateStaff   createStaffCommand   `cmd:"" help:"Add a staff login. The password is read from standard input."`
	ResetTOTP     resetTOTPCommand     `cmd:"" name:"reset-totp" help:"Clear a lost second factor, of a customer or of staff."`
	Import        importCommand        `cmd:"" help:"Add accounts and endpoints from a file with one JSON object to a line. Safe to run twice."`
	ImportSvix    importSvixCommand    `cmd:"" help:"Add the applications, endpoints and event types of a Svix server. The token goes in SVIX_AUTH_TOKEN. Safe to run twice."`
	Export        exportCommand        `cmd:"" help:"Print an account's endpoints, events, attempts and activity as JSON lines, without secrets."`
	RotateKey     rotateKeyCommand     `cmd:"" help:"Encrypt every secret again with WAYBILL_SECRET_KEY. The earlier key goes in WAYBILL_OTHER_SECRET_KEY."`
	RebuildCaches rebuildCachesCommand `cmd:"" help:"Remake the caches behind charts and filters from the history."`
}

// local is the --data flag, with which a command uses the local database of `waybill serve`.
type local struct {
	Data string `default:".waybill/data" type:"path" placeholder:"DIR" help:"The data folder of waybill serve, when DATABASE_URL is not set."`
}

func (l local) with(ctx context.Context, s config.Settings, do func(*process) error) error {
	s.LogLevel = max(s.LogLevel, slog.LevelWarn)
	p := newProcess(s)
	defer p.close()
	if err := p.openForCommand(ctx, l.Data); err != nil {
		return err
	}
	return do(p)
}

type createKeyCommand struct {
	local
	Name     string  `required:"" help:"What the key is for."`
	Scope    *string `placeholder:"publish|catalog|audit" help:"Let the key only publish events, only keep the catalogue, or only read the audit log."`
	Accounts *string `placeholder:"PREFIX" help:"Let the key reach only accounts whose id begins with this."`
	Expires  *string `placeholder:"WHEN" help:"End the key at a time, such as 2027-06-30, or after one, such as 90d."`
}

func (c createKeyCommand) Run(ctx context.Context, s config.Settings) error {
	limit, err := auth.ParseLimit(c.Scope, c.Accounts)
	if err != nil {
		return err
	}
	return c.with(ctx, s, func(p *process) error {
		_, key, err := apikey.CreateLimited(ctx, p.db, auth.CommandLine(), c.Name, limit, apikey.Terms{Expires: c.Expires})
		if err != nil {
			return err
		}
		fmt.Println(key)
		return nil
	})
}

type createStaffCommand struct {
	local
	Email string `required:""`
	Name  string `required:"" help:"Customers see it in their activity log."`
	Role  string `default:"support" placeholder:"support|admin"`
}

func (c createStaffCommand) Run(ctx context.Context, s config.Settings) error {
	password, err := readPassword()
	if err != nil {
		return fmt.Errorf("reading the password: %w", err)
	}
	return c.with(ctx, s, func(p *process) error {
		err := staff.Add(ctx, p.db, auth.CommandLine(), staff.NewMember{Email: c.Email, Name: c.Name, Role: c.Role, Password: password})
		if err != nil {
			return err
		}
		fmt.Fprintln(os.Stderr, "Added. They log in at /staff/login.")
		return nil
	})
}

// readPassword takes one line, without its end, and does not echo it on a terminal.
func readPassword() (string, error) {
	if stdin := int(os.Stdin.Fd()); term.IsTerminal(stdin) {
		fmt.Fprint(os.Stderr, "Password: ")
		defer fmt.Fprintln(os.Stderr)
		typed, err := term.ReadPassword(stdin)
		return string(typed), err
	}
	lines := bufio.NewScanner(input.Decoded(os.Stdin))
	lines.Scan()
	return lines.Text(), lines.Err()
}

type resetTOTPCommand struct {
	local
	Email string `required:""`
}

func (c resetTOTPCommand) Run(ctx context.Context, s config.Settings) error {
	return c.with(ctx, s, func(p *process) error {
		cleared, err := totp.Reset(ctx, p.db, auth.CommandLine(), c.Email)
		if err != nil {
			return err
		}
		fmt.Printf("Second factors cleared: %d. They can log in with their password, and set up a new one.\n", cleared)
		return nil
	})
}

type rotateKeyCommand struct{ local }

func (c rotateKeyCommand) Run(ctx context.Context, s config.Settings) error {
	return c.with(ctx, s, func(p *process) error {
		if err := p.openBox(ctx); err != nil {
			return err
		}
		before, err := p.db.KeepKeyCheck(ctx, p.box.Check())
		if err != nil {
			return fmt.Errorf("reading which key the database has: %w", err)
		}
		dataKeys, err := p.db.ResealDataKeys(ctx, p.box)
		if err != nil {
			return err
		}
		factors, err := totp.Factors{DB: p.db, Box: p.box}.Reseal(ctx)
		if err != nil {
			return err
		}
		count, err := endpoint.Reseal(ctx, p.db, p.box)
		if err != nil {
			return err
		}
		fmt.Printf("Encrypted %d values with WAYBILL_SECRET_KEY.\n", dataKeys+factors+count)
		if p.box.With(before) == p.box {
			fmt.Println("That was the database's key already, so its key has not changed. To change it, put the new key there and the old one in WAYBILL_OTHER_SECRET_KEY.")
			return nil
		}
		fmt.Println("If every process had that key as its own, you can remove WAYBILL_OTHER_SECRET_KEY. If one had not, swap its keys and run this again.")
		return nil
	})
}

type rebuildCachesCommand struct{ local }

func (c rebuildCachesCommand) Run(ctx context.Context, s config.Settings) error {
	return c.with(ctx, s, func(p *process) error {
		return p.db.Write(ctx, func(q *store.Queries) error { return sendqueue.RebuildCaches(ctx, q) })
	})
}

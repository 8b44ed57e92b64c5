// Some private authorities issue negative serial numbers, which curl takes.
//go:debug x509negativeserial=1

// Command waybill is a self-hosted webhook sender with a portal for those who receive.
package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/alecthomas/kong"
	"github.com/redis/go-redis/v9"

	"github.com/waybill-project/waybill/internal/delivery/wakeup"
	"github.com/waybill-project/waybill/internal/platform/config"
)

type commands struct {
	Demo    demoCommand    `cmd:"" help:"Run with sample accounts, receivers and history, on this machine alone."`
	Serve   serveCommand   `cmd:"" help:"Migrate, then run web and worker in one process."`
	Web     webCommand     `cmd:"" help:"Serve the portal and the API."`
	Worker  workerCommand  `cmd:"" help:"Deliver webhooks."`
	Migrate migrateCommand `cmd:"" help:"Bring the database schema up to date."`
	Admin   adminCommand   `cmd:"" help:"Make operator keys and staff logins, and look after the database."`
	Catalog catalogCommand `cmd:"" help:"Keep the event types and their versions in a file."`
	Doctor  doctorCommand  `cmd:"" help:"Check settings, services, schema, clock and backlog."`
	Outbox  outboxCommand  `cmd:"" help:"Set up publishing from your own database's transactions."`
	Listen  listenCommand  `cmd:"" help:"Receive, verify and print webhooks on this machine."`
	Version versionCommand `cmd:"" help:"Print the version."`
}

func main() {
	kept := ballast()
	// Go collects harder as it nears a container's limit, unless GOMEMLIMIT says otherwise. The
	// other fifth is for the binary's pages and the sockets. Where there are no cgroups, it has no limit.
	_, _ = memlimit.Set(memlimit.WithRatio(0.8))
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once

	command := kong.Parse(&commands{},
		kong.Name("waybill"),
		kong.Description("A self-hosted webhook sender with a portal. Settings come from the environment."),
		kong.BindTo(ctx, (*context.Context)(nil)),
		kong.BindToProvider(func() (config.Settings, error) { return config.Load(os.Environ()) }),
	)
	if err := command.Run(); err != nil {
		fmt.Fprintln(os.Stderr, "waybill:", strings.Join(strings.Fields(err.Error()), " "))
		os.Exit(1)
	}
	runtime.KeepAlive(kept)
}

// ballast makes the heap look 24 MiB larger. Go collects whenever the heap has doubled, which for a few MiB is
// dozens of times a second under load. Unlike a higher GOGC, this adds nothing to a large heap. It is never touched,
// so it is not resident. It comes in pieces, because Go clears the whole of one that overlaps memory it has used.
func ballast() (pieces [96][]byte) {
	for i := range pieces {
		pieces[i] = make([]byte, 256<<10)
	}
	return pieces
}

// newLog writes JSON to standard error, unless the settings ask for text.
func newLog(s config.Settings) *slog.Logger {
	options := &slog.HandlerOptions{Level: s.LogLevel}
	log := slog.New(slog.NewJSONHandler(os.Stderr, options))
	if s.LogFormat == "text" {
		log = slog.New(slog.NewTextHandler(os.Stderr, options))
	}
	redis.SetLogger(wakeup.LibraryLog{Log: log})
	return log
}

type versionCommand struct{}

func (versionCommand) Run() error { //nolint:unparam // kong needs this signature
	version := "(unknown)"
	if build, ok := debug.ReadBuildInfo(); ok {
		version = build.Main.Version
	}
	fmt.Println("waybill", version)
	return nil
}

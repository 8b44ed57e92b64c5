package browser

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/chromedp/chromedp"
)

const marker = "browser: end of the console so far"

type console struct {
	caughtUp chan struct{}

	mu     sync.Mutex
	errors []string
}

func watchConsole(ctx context.Context) *console {
	c := &console{caughtUp: make(chan struct{}, 1)}
	messages := chromedp.Console(ctx)
	go func() {
		for message, err := range messages {
			switch {
			case err != nil:
				return
			case message.Text == marker:
				c.caughtUp <- struct{}{}
			case isError(message):
				c.mu.Lock()
				c.errors = append(c.errors, strings.TrimSpace(message.Text+" "+message.URL))
				c.mu.Unlock()
			}
		}
	}()
	return c
}

func isError(message chromedp.ConsoleMessage) bool {
	// The browser asks for this icon by itself, when a page names none.
	if message.Source == "network" && strings.HasSuffix(message.URL, "/favicon.ico") {
		return false
	}
	return message.Type == chromedp.ConsoleError || message.IsException()
}

// ConsoleErrors lists what has gone wrong on every page since Open: console
// errors, uncaught exceptions, breaches of the content security policy, and
// requests that failed, a page that answered 4xx or 5xx among them.
func (p *Page) ConsoleErrors() []string {
	p.t.Helper()
	// Messages arrive in order, so once the marker is in, all before it are.
	run(p, "reading the console", chromedp.Steps(
		chromedp.Evaluate[chromedp.Void]("console.debug("+quote(marker)+")"),
		chromedp.Func(func(ctx context.Context, _ *chromedp.Target) error {
			select {
			case <-p.console.caughtUp:
				return nil
			case <-ctx.Done():
				return ctx.Err()
			}
		}),
	))
	p.console.mu.Lock()
	defer p.console.mu.Unlock()
	return slices.Clone(p.console.errors)
}

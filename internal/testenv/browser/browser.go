// Package browser drives a headless Chromium for tests. Its methods take CSS
// selectors, wait for what they need, and fail the test themselves.
package browser

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/waybill-project/waybill/internal/testenv"
)

const waitTimeout = 30 * time.Second

// Page is the one tab of a browser that a test has to itself.
type Page struct {
	t       testing.TB
	ctx     context.Context
	console *console
	// host is the page that frames this one, if any.
	host *Page
}

// Open starts a browser with an empty profile, and closes it with the test. It blocks
// third-party cookies. flags are more of Chromium's own, without their dashes.
func Open(t testing.TB, flags ...string) *Page {
	t.Helper()
	program, err := findChromium()
	testenv.Must(t, err)
	var more []chromedp.ExecAllocatorOption
	for _, flag := range append(flags, "test-third-party-cookie-phaseout") {
		more = append(more, chromedp.Flag(flag, true))
	}
	allocator, release := chromedp.NewExecAllocator(context.Background(), slices.Concat(
		chromedp.DefaultExecAllocatorOptions[:], more,
		[]chromedp.ExecAllocatorOption{
			chromedp.ExecPath(program),
			chromedp.DisableGPU,
			// These save two processes: the GPU's, and one that draws the unseen address bar's popup at each navigation.
			chromedp.Flag("in-process-gpu", true),
			chromedp.Flag("disable-features", "Translate,WebUIOmniboxPopup,WebUIOmniboxAimPopup"),
			chromedp.Flag("disable-background-networking", true),
			chromedp.Flag("disable-component-update", true),
			chromedp.Flag("disable-sync", true),
			chromedp.Flag("disable-quic", true),
			chromedp.Flag("no-proxy-server", true),
			chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1, EXCLUDE ::1"),
		})...)
	t.Cleanup(release)
	ctx, closeTab := chromedp.NewContext(allocator)
	t.Cleanup(closeTab)

	// The browser lives as long as the context of its first action, so that
	// one cannot carry a deadline.
	timeout := time.AfterFunc(2*waitTimeout, closeTab)
	defer timeout.Stop()
	if err := chromedp.Do(ctx); err != nil {
		t.Fatalf("starting %s: %v", program, err)
	}
	t.Cleanup(func() {
		// A browser that is killed leaves files in the temporary folder. One that
		// will not close is killed all the same.
		closing, cancel := context.WithTimeout(ctx, 5*time.Second)
		defer cancel()
		_ = chromedp.Cancel(closing)
	})
	p := &Page{t: t, ctx: ctx, console: watchConsole(ctx)}
	p.Viewport(1280, 800)
	// Start in light mode, whatever the machine's own color scheme is.
	p.Dark(false)
	return p
}

func findChromium() (string, error) {
	if chosen := os.Getenv("CHROME"); chosen != "" {
		return exec.LookPath(chosen)
	}
	for _, name := range []string{
		"chromium", "chromium-browser", "google-chrome", "google-chrome-stable",
		"/Applications/Chromium.app/Contents/MacOS/Chromium",
		"/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
	} {
		if program, err := exec.LookPath(name); err == nil {
			return program, nil
		}
	}
	return "", errors.New("no Chromium is installed; run `make test`, which installs it, or set CHROME to a browser's path")
}

// run performs an action, or fails the test with what the page was showing.
func run[T any](p *Page, what string, action chromedp.Action[T]) T {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.ctx, waitTimeout)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	if err != nil {
		p.t.Fatalf("%s: %v\n%s", what, err, p.describe())
	}
	return result
}

func (p *Page) describe() string {
	ctx, cancel := context.WithTimeout(p.ctx, 2*time.Second)
	defer cancel()
	text, err := chromedp.Run(ctx, chromedp.Evaluate[string](`location.href + " shows:\n" + document.body.innerText.slice(0, 2000)`))
	if err != nil {
		return "the page cannot be read: " + err.Error()
	}
	return text
}

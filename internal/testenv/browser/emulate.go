package browser

import (
	"context"
	"fmt"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
)

// Viewport sets the size of the window in CSS pixels. It starts at 1280 by 800.
func (p *Page) Viewport(width, height int) {
	p.t.Helper()
	run(p, "resizing the window", chromedp.EmulateViewport(int64(width), int64(height)))
}

// Dark sets whether the reader prefers a dark color scheme. It starts off.
func (p *Page) Dark(on bool) {
	p.t.Helper()
	scheme := "light"
	if on {
		scheme = "dark"
	}
	run(p, "choosing the "+scheme+" scheme", call(emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
	}))
}

// Zone puts the reader in an IANA time zone, such as "Asia/Tokyo".
func (p *Page) Zone(name string) {
	p.t.Helper()
	run(p, "moving to "+name, call(emulation.SetTimezoneOverride, emulation.SetTimezoneOverrideParams{TimezoneID: name}))
}

// ShiftClock makes the reader's clock wrong by so much, from the next page on.
func (p *Page) ShiftClock(by time.Duration) {
	p.t.Helper()
	run(p, "shifting the clock", call(page.AddScriptToEvaluateOnNewDocument, page.AddScriptToEvaluateOnNewDocumentParams{
		Source: fmt.Sprintf(`{
			const shift = %d, Right = Date, origin = performance.timeOrigin;
			Date = class extends Right {
				constructor(...given) { super(...(given.length ? given : [Right.now() + shift])) }
				static now() { return Right.now() + shift }
			};
			Object.defineProperty(performance, "timeOrigin", {value: origin + shift});
		}`, by.Milliseconds()),
	}))
}

// DisableScript stops pages from running script. The methods of Page still work.
func (p *Page) DisableScript() {
	p.t.Helper()
	run(p, "disabling script", call(emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: true}))
}

func call[P, R any](command cdp.Command[P, R], params P) chromedp.Action[R] {
	return func(ctx context.Context, target *chromedp.Target) (R, error) {
		return cdp.Call(ctx, target, command, params)
	}
}

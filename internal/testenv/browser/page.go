package browser

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"

	"github.com/waybill-project/waybill/internal/testenv"
)

// Go loads url, whatever status it answers with.
func (p *Page) Go(url string) {
	p.t.Helper()
	run(p, "going to "+url, chromedp.Navigate(url))
}

// Click clicks the first match, with the mouse, once it is visible. It does not
// wait for a page that the click may load: Submit does.
func (p *Page) Click(sel string) {
	p.t.Helper()
	if p.host != nil {
		p.clickInFrame(sel)
		return
	}
	run(p, "clicking "+sel, chromedp.Click(chromedp.CSS(sel)))
}

// Hover moves the mouse to the first match, once it is visible.
func (p *Page) Hover(sel string) {
	p.t.Helper()
	at := p.middleOf(sel)
	run(p, "pointing at "+sel, chromedp.MouseEvent("mouseMoved", at[0], at[1]))
}

// middleOf scrolls to the first visible match, and returns where its middle is in the window.
func (p *Page) middleOf(sel string) [2]float64 {
	p.t.Helper()
	return run(p, "finding "+sel, onVisible[[2]float64](sel, `
		el.scrollIntoView({block: "center"});
		const box = el.getBoundingClientRect();
		return [box.x + box.width / 2, box.y + box.height / 2]`))
}

// Submit clicks a button or a link, and waits until the next page has loaded.
func (p *Page) Submit(sel string) {
	p.t.Helper()
	run(p, "submitting with "+sel, chromedp.WaitEvent(page.LoadEventFired, nil, chromedp.Click(chromedp.CSS(sel))))
}

// SubmitTwice is Submit with a double click, whose clicks are the gap apart. The browser
// drops the first request for the second, if it has had no answer by then.
func (p *Page) SubmitTwice(sel string, gap time.Duration) {
	p.t.Helper()
	at := p.middleOf(sel)
	click := chromedp.MouseClickXY(at[0], at[1])
	run(p, "double-clicking "+sel, chromedp.WaitEvent(page.LoadEventFired, nil, chromedp.Steps(click, chromedp.Sleep(gap), click)))
}

// Reload loads the page again, and so sends again a form that it was the answer to.
func (p *Page) Reload() {
	p.t.Helper()
	run(p, "reloading", chromedp.Reload())
}

// Fill replaces the value of an input, a textarea or a select, and tells the
// page's listeners.
func (p *Page) Fill(sel, value string) {
	p.t.Helper()
	run(p, "filling "+sel, onVisible[bool](sel, `
		el.focus();
		el.value = `+quote(value)+`;
		for (const type of ["input", "change"]) el.dispatchEvent(new Event(type, {bubbles: true}));
		return true`))
}

// WaitFor waits until a match is visible, on this page or on one yet to load.
func (p *Page) WaitFor(sel string) {
	p.t.Helper()
	run(p, "waiting for "+sel, onVisible[bool](sel, "return true"))
}

// Text waits for a visible match, and returns its text as it is rendered.
func (p *Page) Text(sel string) string {
	p.t.Helper()
	return run(p, "reading "+sel, onVisible[string](sel, "return el.innerText ?? el.textContent"))
}

// Count is the number of matches now, visible or not.
func (p *Page) Count(sel string) int {
	p.t.Helper()
	return run(p, "counting "+sel, poll[int]("document.querySelectorAll("+quote(sel)+").length"))
}

// URL is the address of the page.
func (p *Page) URL() string {
	p.t.Helper()
	return run(p, "reading the address", poll[string]("location.href"))
}

// OverflowsSideways reports whether the page needs a horizontal scroll bar.
func (p *Page) OverflowsSideways() bool {
	p.t.Helper()
	return run(p, "measuring the page", poll[bool]("document.documentElement.scrollWidth > document.documentElement.clientWidth"))
}

// Screenshot writes the whole page, not just the viewport, to a PNG file.
func (p *Page) Screenshot(path string) {
	p.t.Helper()
	const lossless = 100
	image := run(p, "taking a screenshot", chromedp.FullScreenshot(lossless))
	testenv.Must(p.t, os.MkdirAll(filepath.Dir(path), 0o755))
	testenv.Must(p.t, os.WriteFile(path, image, 0o644))
}

// Eval returns the value of a JavaScript expression, or of the promise it gives.
func Eval[T any](p *Page, expr string) T {
	p.t.Helper()
	return run(p, "evaluating "+expr, chromedp.Evaluate[T](expr, chromedp.EvalAwaitPromise))
}

// onVisible runs body with el set to the first visible match. Finding and using
// the element are one step, so a page that refreshes itself cannot come between.
func onVisible[T any](sel, body string) chromedp.Action[T] {
	return poll[T](`(() => {
		const el = [...document.querySelectorAll(` + quote(sel) + `)].find(el => el.checkVisibility({visibilityProperty: true}));
		if (!el) return null;
		` + body + `
	})()`)
}

// poll evaluates expr on a loaded page until it is not null. It polls from
// outside the page, and so outlasts a navigation and needs no page script.
func poll[T any](expr string) chromedp.Action[T] {
	evaluate := chromedp.Evaluate[struct {
		Value *T `json:"value"`
	}](`({value: document.readyState === "complete" ? ` + expr + ` : null})`)
	return func(ctx context.Context, target *chromedp.Target) (T, error) {
		var none T
		for {
			result, err := evaluate(ctx, target)
			if err == nil && result.Value != nil {
				return *result.Value, nil
			}
			// An exception is the test's mistake. Other errors come from a page
			// that is being replaced.
			if _, thrown := errors.AsType[*chromedp.ExceptionError](err); thrown {
				return none, err
			}
			select {
			case <-ctx.Done():
				return none, fmt.Errorf("gave up after %s: %w", waitTimeout, cmp.Or(err, ctx.Err()))
			case <-time.After(20 * time.Millisecond):
			}
		}
	}
}

// quote makes a JavaScript string literal.
func quote(s string) string {
	literal, _ := json.Marshal(s) // A string always encodes.
	return string(literal)
}

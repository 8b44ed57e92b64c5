package browser

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/target"
	"github.com/chromedp/chromedp"

	"github.com/waybill-project/waybill/internal/testenv"
)

// portalFrame is the frame of the page's <waybill-portal>.
const portalFrame = `document.querySelector("waybill-portal").shadowRoot.querySelector("iframe")`

// Frame waits for the page's <waybill-portal> to load from origin, which must be on another site.
// The frame never loads a second document, so use Click and WaitFor on it, and not Submit.
func (p *Page) Frame(origin string) *Page {
	p.t.Helper()
	for deadline := time.Now().Add(waitTimeout); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		targets, err := chromedp.Targets(p.ctx)
		testenv.Must(p.t, err)
		i := slices.IndexFunc(targets, func(t *target.Info) bool { return t.Type == "iframe" && strings.HasPrefix(t.URL, origin) })
		if i < 0 {
			continue
		}
		ctx, detach := chromedp.NewContext(p.ctx, chromedp.WithTargetID(targets[i].TargetID))
		p.t.Cleanup(detach)
		if err := chromedp.Do(ctx); err != nil {
			p.t.Fatalf("attaching to the frame: %v", err)
		}
		return &Page{t: p.t, ctx: ctx, console: watchConsole(ctx), host: p}
	}
	p.t.Fatalf("no frame from %s\n%s", origin, p.describe())
	return nil
}

// FrameHeight is the height that the page gives its <waybill-portal>.
func (p *Page) FrameHeight() int {
	p.t.Helper()
	return Eval[int](p, portalFrame+".offsetHeight")
}

// clickInFrame clicks through the host page, as a mouse does. The browser finds the frame under a
// point by what it last drew, so this first moves the mouse until the element feels it, and clicks again after a miss.
func (p *Page) clickInFrame(sel string) {
	p.t.Helper()
	for deadline := time.Now().Add(waitTimeout); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		inside := run(p, "finding "+sel, onVisible[[2]float64](sel, `
			const box = el.getClientRects()[0];
			return [box.x + box.width / 2, box.y + box.height / 2]`))
		at := Eval[[2]float64](p.host, fmt.Sprintf(`(() => {
			const frame = %s, [x, y] = [%f, %f];
			scrollBy(0, frame.getBoundingClientRect().y + y - innerHeight / 2);
			const box = frame.getBoundingClientRect();
			return [box.x + x, box.y + y];
		})()`, portalFrame, inside[0], inside[1]))
		run(p.host, "pointing at "+sel, chromedp.MouseEvent("mouseMoved", at[0], at[1]))
		// A click that misses the element is stopped before the page hears of it.
		hovered := run(p, "finding "+sel, onVisible[bool](sel, `
			window.aim?.abort();
			if (!el.matches(":hover")) return false;
			[window.aim, window.hit] = [new AbortController(), false];
			addEventListener("click", (event) => {
				if (event.target.closest(`+quote(sel)+`)) return (window.hit = true), aim.abort();
				event.preventDefault();
				event.stopImmediatePropagation();
			}, {capture: true, signal: aim.signal});
			return true`))
		if !hovered {
			continue
		}
		run(p.host, "clicking "+sel, chromedp.MouseClickXY(at[0], at[1]))
		if Eval[bool](p, "hit") {
			return
		}
	}
	p.t.Fatalf("the mouse cannot reach %s\n%s", sel, p.describe())
}

// SaveDownloadsIn has the browser write what is downloaded to a folder.
func (p *Page) SaveDownloadsIn(folder string) {
	p.t.Helper()
	run(p, "allowing downloads", call(browser.SetDownloadBehavior, browser.SetDownloadBehaviorParams{Behavior: "allow", DownloadPath: folder}))
}

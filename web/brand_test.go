package web_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/waybill-project/waybill/internal/platform/config"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

func TestPagesWearTheOperatorsBrand(t *testing.T) {
	const picture = `<svg xmlns="http://www.w3.org/2000/svg"/>`
	logo := filepath.Join(t.TempDir(), "logo.svg")
	testenv.Must(t, os.WriteFile(logo, []byte(picture), 0o600))
	s := site.NewScene(t, func(c *config.Settings) {
		c.BrandName, c.BrandLogo, c.BrandColor, c.BrandAppURL = markup, logo, "#6d28d9", "https://app.example.com/settings"
	})
	visitor, overview := s.Visitor(), s.Owner.Get("/a/acme")
	for _, page := range []site.Response{overview, visitor.Get("/login"), visitor.Get("/nowhere"), s.Owner.Get("/a/acme/events/evt_absent")} {
		site.WantText(t, page, "title", markup)
		site.WantText(t, page, ".brand", markup)
		if page.Find("#broke").Length() > 0 || strings.Contains(page.Text("html"), "Waybill") {
			t.Errorf("the name is markup, or ours shows: %s", page)
		}
		image := visitor.Get(page.Find(".brand img").AttrOr("src", "")).Want(200)
		if h := image.Header; image.Body != picture || h.Get("Content-Type") != "image/svg+xml" || !strings.Contains(h.Get("Content-Security-Policy"), "sandbox") {
			t.Errorf("the logo is %s with %v", image, h)
		}
		testenv.WantIn(t, "the last stylesheet", visitor.Get(page.Find("[rel=stylesheet]").Last().AttrOr("href", "")).Body, "--accent: light-dark(#6d28d9,")
	}
	if got := overview.Find("nav .away").AttrOr("href", ""); got != "https://app.example.com/settings" {
		t.Errorf("the way back leads to %q", got)
	}
}

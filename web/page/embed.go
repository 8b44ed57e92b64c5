package page

import (
	"cmp"
	"crypto/hmac"
	"encoding/hex"
	"net/http"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/views/ui"
)

// A frame uses no cookies, which browsers withhold from it across sites. It loads one page
// without data. That page's script, static/frame.js, trades the link for a session, and
// fetches every page with the session's token in this header.
const embedHeader = "Waybill-Embed"

var errEmbedEnded = fault.Unauthenticated("this session has ended")

// embedToken is empty unless the request comes from a frame.
func embedToken(c echo.Context) string {
	token, _, _ := strings.Cut(c.Request().Header.Get(embedHeader), ".")
	return token
}

// SignEmbed adds a signature to a frame's token. It decides only whose share the session's lookup uses.
func (s *Site) SignEmbed(token string) string {
	return token + "." + hex.EncodeToString(s.Box.Derive("embed " + token)[:8])
}

func (s *Site) signedEmbed(c echo.Context) bool {
	return hmac.Equal([]byte(c.Request().Header.Get(embedHeader)), []byte(s.SignEmbed(embedToken(c))))
}

// KeepFramesApart confines a frame's session to its account's pages. A frame that is
// sent to one of those pages, as when it is reloaded, is told that it has ended.
func (s *Site) KeepFramesApart(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		r := c.Request()
		switch inAccount := strings.HasPrefix(r.URL.Path, ui.AccountPrefix); {
		case inAccount && r.Method == http.MethodGet && r.Header.Get("Sec-Fetch-Dest") == "iframe":
			return s.RenderFrame(c, ui.FrameEnded)
		case embedToken(c) != "" && !inAccount:
			return errEmbedEnded
		}
		return next(c)
	}
}

// RenderFrame is the one page that can be framed.
func (s *Site) RenderFrame(c echo.Context, state ui.FrameState) error {
	origins := strings.Join(s.Settings.EmbedOrigins, " ")
	if origins != "" {
		c.Response().Header().Set("Content-Security-Policy", policyStart+origins)
	}
	return Render(c, http.StatusOK, ui.FramePage(s.BarePage(c), ui.Frame{State: state, Origins: origins, OperatorURL: cmp.Or(s.Settings.LoginURL, s.Brand.AppURL)}))
}

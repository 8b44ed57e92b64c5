package web

import (
	"cmp"
	"crypto/hmac"
	"encoding/hex"
	"net/http"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/identity/loginlink"
	"github.com/waybill-project/waybill/views"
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

// signature follows a frame's token. It decides only whose share the session's lookup uses.
func (p *portal) signature(token string) string {
	return hex.EncodeToString(p.Box.Derive("embed " + token)[:8])
}

func (p *portal) signedEmbed(c echo.Context) bool {
	return hmac.Equal([]byte(c.Request().Header.Get(embedHeader)), []byte(embedToken(c)+"."+p.signature(embedToken(c))))
}

// keepFramesApart confines a frame's session to its account's pages. A frame that is
// sent to one of those pages, as when it is reloaded, is told that it has ended.
func (p *portal) keepFramesApart(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		r := c.Request()
		switch inAccount := strings.HasPrefix(r.URL.Path, views.AccountPrefix); {
		case inAccount && r.Method == http.MethodGet && r.Header.Get("Sec-Fetch-Dest") == "iframe":
			return p.renderFrame(c, views.FrameEnded)
		case embedToken(c) != "" && !inAccount:
			return errEmbedEnded
		}
		return next(c)
	}
}

// showFrame never looks at the link, so opening one does not use it up.
func (p *portal) showFrame(c echo.Context) error {
	if c.Request().Header.Get("Sec-Fetch-Dest") == "document" {
		return p.renderFrame(c, views.FrameOutside)
	}
	return p.renderFrame(c, views.FrameLoading)
}

// renderFrame is the one page that can be framed.
func (p *portal) renderFrame(c echo.Context, state views.FrameState) error {
	origins := strings.Join(p.Settings.EmbedOrigins, " ")
	if origins != "" {
		c.Response().Header().Set("Content-Security-Policy", policyStart+origins)
	}
	return render(c, http.StatusOK, views.FramePage(p.barePage(c), views.Frame{State: state, Origins: origins, OperatorURL: cmp.Or(p.Settings.LoginURL, p.brand.AppURL)}))
}

type embedSession struct {
	Token string `json:"token"`
	Home  string `json:"home"`
	Next  string `json:"next"`
	Theme string `json:"theme"`
}

func (p *portal) useEmbedLink(c echo.Context) error {
	entry, err := p.links.UsePortalLink(c.Request().Context(), loginlink.EmbedLink, c.FormValue("token"))
	if err != nil {
		return err
	}
	return c.JSON(http.StatusOK, embedSession{entry.Session + "." + p.signature(entry.Session), views.Link(entry.AccountID), entry.Next, entry.Theme})
}

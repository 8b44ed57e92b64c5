package browser_test

import (
	"fmt"
	"html"
	"image/png"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/browser"
)

func site(t *testing.T) string {
	mux := http.NewServeMux()
	page := func(pattern, body string) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Security-Policy", "script-src 'nonce-ok'")
			fmt.Fprint(w, "<!doctype html>", strings.ReplaceAll(body, "NAME", html.EscapeString(r.FormValue("name"))))
		})
	}
	page("GET /{$}", `<p id=state>static</p><script nonce=ok>state.textContent = "scripted"</script>
		<details><summary>More</summary><p id=more>Hidden at first</p></details>
		<div style="width: 600px; height: 2000px"></div>
		<form method=post action=/greet><input name=name value=old><button>Send</button></form>`)
	page("GET /greeting", `<h1>Hello, NAME</h1><a href=/>Back</a>`)
	page("GET /broken", `<script>"forbidden"</script><script nonce=ok>console.error("logged"); throw new Error("thrown")</script>`)
	mux.HandleFunc("POST /greet", func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, "/greeting?name="+r.FormValue("name"), http.StatusSeeOther)
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return server.URL
}

func want[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s is %v, want %v", what, got, want)
	}
}

func TestPageActsAndSeesAsAReaderWould(t *testing.T) {
	url, p := site(t), browser.Open(t)
	walk := func(state string) {
		p.Go(url)
		want(t, "the state", p.Text("#state"), state)
		p.Click("summary")
		p.WaitFor("#more")
		p.Fill("[name=name]", "Ada")
		p.Submit("button")
		want(t, "the address", p.URL(), url+"/greeting?name=Ada")
		want(t, "the heading", p.Text("h1"), "Hello, Ada")
		want(t, "the number of forms", p.Count("form"), 0)
		p.Click("a")
		p.WaitFor("form")
		want(t, "the console", strings.Join(p.ConsoleErrors(), "\n"), "")
	}
	walk("scripted")

	want(t, "overflow on a desktop", p.OverflowsSideways(), false)
	p.Viewport(375, 667)
	want(t, "overflow on a phone", p.OverflowsSideways(), true)
	p.Dark(true)
	want(t, "darkness", browser.Eval[bool](p, `matchMedia("(prefers-color-scheme: dark)").matches`), true)
	p.Zone("Asia/Tokyo")
	want(t, "the hour in Tokyo", browser.Eval[int](p, `Promise.resolve(new Date(0).getHours())`), 9)

	path := filepath.Join(t.TempDir(), "page.png")
	p.Screenshot(path)
	file, err := os.Open(path)
	testenv.Must(t, err)
	defer file.Close()
	if size, err := png.DecodeConfig(file); err != nil || size.Height < 2000 {
		t.Errorf("the screenshot is %d high, error %v", size.Height, err)
	}

	p.DisableScript()
	walk("static")
}

func TestConsoleErrorsHoldLogsExceptionsAndPolicyBreaches(t *testing.T) {
	url, p := site(t), browser.Open(t)
	p.Go(url + "/broken")
	console := strings.Join(p.ConsoleErrors(), "\n")
	testenv.WantIn(t, "the console", console, "logged", "thrown", "Content Security Policy")
}

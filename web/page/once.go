package page

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/waybill-project/waybill/internal/base/fair"
	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/loop"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/identity/submission"
	"github.com/waybill-project/waybill/views/ui"
)

const (
	// formTimeout is how long a form may take, whether or not its sender still waits.
	formTimeout = 2 * time.Minute
	// smallFormBytes is as much of a body as readAhead has already taken.
	smallFormBytes = 4 << 10

	startedSessionKey = "started session"
	changedNothingKey = "changed nothing"
)

// keptHeaders are the headers that belong to a form's result.
var keptHeaders = []string{"Content-Type", "Location", "Set-Cookie"}

// sender is who sent a form.
type sender struct {
	// token is that of their session or, if the form needs no login, of their browser.
	token string
	// rights is what they may see. It is empty for a form that needs no login.
	rights string
}

var errNoToken = fault.Malformed("", "the form has no %s, so nothing was done; load its page again, and send it from there", ui.TokenField)

// sentForm identifies the form in a request whose body has been parsed. Other values, or
// another button, make another form.
func sentForm(c echo.Context) (submission.Form, error) {
	r := c.Request()
	if r.PostForm.Get(ui.TokenField) == "" {
		return submission.Form{}, errNoToken
	}
	return submission.Form{Identity: r.URL.RequestURI() + " " + r.PostForm.Encode(), Share: fair.AccountOf(r.Context()), Memory: submission.ResultLifetime}, nil
}

// oncePublic is once for a form that needs no login. Each of those is guarded by a password,
// a link that works once or a limit on tries, so it is handled afresh if no result can be shown.
func (s *Site) oncePublic(c echo.Context, handle func() error) error {
	form, err := sentForm(c)
	if err != nil {
		return err
	}
	return s.once(c, form, sender{token: browserToken(c)}, handle, func(earlier submission.Earlier) error {
		if shown, err := s.showAgain(c, earlier.Result, ""); shown || err != nil {
			return err
		}
		return handle()
	})
}

// onceLoggedIn is once for a form behind a login. If no result can be shown, a page says that it was sent before.
func (s *Site) onceLoggedIn(req Request, handle func(Request) error) error {
	form, err := sentForm(req)
	if err != nil {
		return err
	}
	form.Memory = auth.SessionLifetime
	by := sender{token: s.Token(req, SessionCookie), rights: req.rights()}
	if req.Path() == StaffDoor.TOTP {
		by.rights = "their own login" // setting up a required second factor gives them their role
	}
	if req.Staff.ID() != "" {
		by.token = s.Token(req, StaffCookie)
	}
	return s.once(req, form, by, func() error {
		req.Ctx = req.Request().Context()
		return handle(req)
	}, func(earlier submission.Earlier) error { return s.answerRepeat(req, earlier, by.rights) })
}

// answerRepeat shows a form's first result, or says why it does not.
func (s *Site) answerRepeat(req Request, earlier submission.Earlier, rights string) error {
	before := ui.SentBefore{At: earlier.SentAt, Finished: earlier.Finished, Action: req.Request().URL.RequestURI(), Values: req.Request().PostForm}
	if first := earlier.Result; first != nil && first.Secret.Name != "" && first.Rights == rights {
		works, err := req.secretWorks(first.Secret.Name)
		if err != nil {
			return err
		}
		if !works {
			before.SecretPage = first.Secret.Page
		}
	}
	if before.SecretPage == "" {
		if shown, err := s.showAgain(req, earlier.Result, rights); shown || err != nil {
			return err
		}
	}
	return Render(req, http.StatusConflict, ui.SentBeforePage(req.Page, before))
}

// once runs handle the first time that a form is sent. Later requests wait for it, and then go to repeat.
func (s *Site) once(c echo.Context, form submission.Form, by sender, handle func() error, repeat func(submission.Earlier) error) error {
	claim, earlier, err := s.Submissions.Begin(c.Request().Context(), form)
	if err != nil {
		return err
	}
	if claim != nil {
		return s.act(c, claim, by, handle)
	}
	return repeat(earlier)
}

// act handles a form to its end, even if the browser hangs up, as it does on the second click
// of a double click. The answer is saved before any of it is sent.
func (s *Site) act(c echo.Context, claim *submission.Claim, by sender, handle func() error) error {
	r, response := c.Request(), c.Response()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), formTimeout)
	defer cancel()
	answer := &recorder{header: response.Header()}
	c.SetRequest(r.WithContext(ctx))
	c.SetResponse(echo.NewResponse(answer, c.Echo()))
	err := loop.Guard(handle)
	c.SetRequest(r)
	c.SetResponse(response)

	var unsaved error
	switch _, refused := errors.AsType[*fault.Error](err); {
	case refused, answer.status >= http.StatusBadRequest, c.Get(changedNothingKey) != nil:
		unsaved = claim.Release(ctx)
	case err != nil:
		unsaved = claim.Abandon(ctx)
	default:
		result := answer.result(by)
		result.Session, _ = c.Get(startedSessionKey).([]byte)
		result.Secret, _ = c.Get(shownSecretKey).(submission.Secret)
		unsaved = claim.Finish(ctx, result)
	}
	if unsaved != nil {
		s.Log.WarnContext(ctx, "if this form is sent again, its outcome will be shown as unknown", "error", unsaved)
	}
	if err != nil {
		return err
	}
	return answerWith(c, answer.status, answer.body.Bytes())
}

// ChangedNothing has a form that succeeded, such as a preview, handled afresh each time.
func (req Request) ChangedNothing() { req.Set(changedNothingKey, true) }

// showAgain answers with a form's first result, if this browser may have it: it sent the form,
// it has the rights that a page was rendered for, and a session that the form started is still open.
func (s *Site) showAgain(c echo.Context, first *submission.Result, rights string) (shown bool, err error) {
	if first == nil || len(first.Body) > 0 && first.Rights != rights {
		return false, nil
	}
	sameBrowser := slices.ContainsFunc([]string{browserToken(c), s.Token(c, SessionCookie), s.Token(c, StaffCookie)}, func(token string) bool {
		return token != "" && (bytes.Equal(auth.Hash(token), first.Sender) || bytes.Equal(auth.Hash(token), first.Session))
	})
	if !sameBrowser {
		return false, nil
	}
	if first.Session != nil {
		if open, err := auth.IsOpen(c.Request().Context(), s.DB, first.Session); !open {
			return false, err
		}
	}
	maps.Copy(c.Response().Header(), first.Header)
	return true, answerWith(c, first.Status, first.Body)
}

// showAgainWithoutAccess is showAgain for a form that ended its own sender's access, as a new
// password or leaving an account does. With no rights, it can show a redirect and never a page.
func (s *Site) showAgainWithoutAccess(c echo.Context) (shown bool, err error) {
	r := c.Request()
	if r.ContentLength <= 0 || r.ContentLength > smallFormBytes || r.ParseForm() != nil {
		return false, nil
	}
	form, err := sentForm(c)
	if err != nil {
		return false, nil // it cannot have acted before
	}
	earlier, _, err := s.Submissions.Await(r.Context(), form)
	if err != nil {
		return false, err
	}
	return s.showAgain(c, earlier.Result, "")
}

func answerWith(c echo.Context, status int, body []byte) error {
	c.Response().WriteHeader(status)
	_, err := c.Response().Write(body)
	return err
}

// recorder holds an answer back. Its header is the real response's.
type recorder struct {
	header http.Header
	status int
	body   bytes.Buffer
}

func (r *recorder) Header() http.Header { return r.header }

func (r *recorder) WriteHeader(status int) { r.status = status }

func (r *recorder) Write(p []byte) (int, error) { return r.body.Write(p) }

func (r *recorder) result(by sender) submission.Result {
	header := r.header.Clone()
	maps.DeleteFunc(header, func(name string, _ []string) bool { return !slices.Contains(keptHeaders, name) })
	return submission.Result{Status: r.status, Header: header, Body: r.body.Bytes(), Sender: auth.Hash(by.token), Rights: by.rights}
}

package web_test

import (
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/identity/apikey"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
	"github.com/waybill-project/waybill/views/ui"
)

// stage is a new account, with an owner and an endpoint, on which one form is tried.
type stage struct {
	site.Scene
	t                 *testing.T
	admin             *site.Client
	home, email, hook string
}

// openForm has a row for every POST route of the portal and the console. It opens the page
// with that form, and fills it in. A route without a row fails TestEveryFormActsOnce.
var openForm = map[string]func(s stage) site.Form{
	"/login": func(s stage) site.Form {
		s.User(s.Scope, s.email, auth.Owner)
		return s.Visitor().Get("/login").Form("main form").Fill("email", s.email, "password", rig.Password)
	},
	"/a/:account/endpoints/:id/version": func(s stage) site.Form {
		s.API.Do("PUT", "/api/v1/versions/"+site.Spring, `{"draft": true}`)
		s.API.Do("PATCH", "/api/v1/accounts/"+s.Scope.Account()+"/endpoints/"+s.hook, `{"version": "`+site.Spring+`"}`).Want(200)
		return s.page("/endpoints/" + s.hook + "/version?to=original").Form(`[action$="/version"]`)
	},
	"/logout": func(s stage) site.Form { return s.page("").Form("header form") },
	"/forgot": func(s stage) site.Form {
		return s.Visitor().Get("/forgot").Form("main form").Fill("email", s.email)
	},
	"/reset": func(s stage) site.Form {
		s.User(s.Scope, s.email, auth.Owner)
		link := s.Mailed(func() { s.Forgot(s.email).Want(200) })
		return s.Visitor().Get(link).Form("main form").Fill("password", site.NewPassword)
	},
	"/invitation": func(s stage) site.Form {
		link := s.Mailed(func() { s.page("/settings").Form("#invite").Submit("email", s.email) })
		return s.Visitor().Get(link).Form("main form").Fill("name", "Ann", "password", site.NewPassword)
	},
	"/portal-link": func(s stage) site.Form {
		return s.Visitor().Get(s.PortalLink(s.Scope.Account(), s.email, auth.Owner)).Form("main form")
	},
	"/me/password": func(s stage) site.Form {
		return s.Member(s.Scope, s.email, auth.Owner).Get("/me").Form(`[action$=password]`).Fill("present_password", rig.Password, "password", site.NewPassword)
	},
	"/login/code": func(s stage) site.Form {
		app := s.Enrol(s.Member(s.Scope, s.email, auth.Owner), "/me/totp")
		return s.PasswordAt("/login", s.email).Follow().Form("main form").Fill("code", app.Fresh())
	},
	"/staff/login/code": func(s stage) site.Form {
		app := s.Enrol(s.Staff("Sam", s.email, auth.Support), "/staff/totp")
		return s.PasswordAt("/staff/login", s.email).Follow().Form("main form").Fill("code", app.Fresh())
	},
	"/me/totp": func(s stage) site.Form {
		form, _ := s.EnrolForm(s.Member(s.Scope, s.email, auth.Owner), "/me/totp")
		return form
	},
	"/staff/totp": func(s stage) site.Form {
		form, _ := s.EnrolForm(s.Staff("Sam", s.email, auth.Admin), "/staff/totp")
		return form
	},
	"/me/totp/codes": func(s stage) site.Form {
		return s.factorForm(s.Member(s.Scope, s.email, auth.Owner), "/me/totp", "/codes")
	},
	"/me/totp/off": func(s stage) site.Form {
		return s.factorForm(s.Member(s.Scope, s.email, auth.Owner), "/me/totp", "/off")
	},
	"/staff/totp/codes": func(s stage) site.Form {
		return s.factorForm(s.Staff("Sam", s.email, auth.Support), "/staff/totp", "/codes")
	},
	"/staff/totp/off": func(s stage) site.Form {
		return s.factorForm(s.Staff("Sam", s.email, auth.Support), "/staff/totp", "/off")
	},
	"/a/:account/settings/totp": func(s stage) site.Form {
		s.User(s.Scope, s.email, auth.Viewer)
		return s.page("/settings").Form("#require-totp")
	},
	// It lifts the rule, so that the other rows' staff are not held up by it.
	"/staff/team/totp": func(s stage) site.Form {
		sam := s.Staff("Sam", s.email, auth.Admin)
		s.Enrol(sam, "/staff/totp")
		return sam.Get("/staff/team").Form("#require-totp").Submit().Follow().Form("#require-totp")
	},
	"/me/logout-everywhere": func(s stage) site.Form { return s.page("/settings").Form(`[action*=everywhere]`) },

	"/a/:account/endpoints": func(s stage) site.Form {
		return s.page("/endpoints/new").Form("main form").Fill("url", s.Receiver.URL)
	},
	"/a/:account/endpoints/:id": func(s stage) site.Form { return s.endpointPage("").Form("#secret form") },
	"/a/:account/endpoints/:id/edit": func(s stage) site.Form {
		return s.endpointPage("/edit").Form("main form").Fill("description", "Edited")
	},
	"/a/:account/endpoints/:id/status": func(s stage) site.Form { return s.endpointPage("").Form(`[action$=status]`) },
	"/a/:account/endpoints/:id/delete": func(s stage) site.Form { return s.endpointPage("/delete").Form("main form") },
	"/a/:account/endpoints/:id/rotate": func(s stage) site.Form { return s.endpointPage("/rotate").Form("main form") },
	"/a/:account/endpoints/:id/test":   func(s stage) site.Form { return s.endpointPage("").Form("#test form") },
	"/a/:account/endpoints/:id/recover": func(s stage) site.Form {
		s.failed()
		return s.endpointPage("/recover").Form("main form")
	},
	"/a/:account/endpoints/:id/dismiss": func(s stage) site.Form {
		s.failed()
		s.PublishPast(s.Scope, s.hook, "a", "1", time.Minute, site.PassedAt(time.Minute))
		return s.endpointPage("").Form(`[action$=dismiss]`)
	},
	"/a/:account/recoveries/:id/cancel": func(s stage) site.Form {
		s.failed()
		return s.endpointPage("/recover").Form("main form").Submit().Follow().Form(`[action$=cancel]`)
	},
	"/a/:account/recoveries/:id/continue": func(s stage) site.Form {
		s.failed()
		return goOn(s.endpointPage("/recover").Form("main form"))
	},
	"/a/:account/replays/:id/cancel":   func(s stage) site.Form { return s.replayAllForm().Submit().Follow().Form(`[action*="/cancel"]`) },
	"/a/:account/replays/:id/continue": func(s stage) site.Form { return goOn(s.replayAllForm()) },
	"/a/:account/callbacks": func(s stage) site.Form {
		s.PublishTo(s.Scope, s.Receiver.URL)
		return s.page("/callbacks").Form("#secret form")
	},
	"/a/:account/callbacks/rotate": func(s stage) site.Form { return s.page("/callbacks/rotate").Form("main form") },
	"/a/:account/deliveries/replay": func(s stage) site.Form {
		ticked := []string{s.failed(), s.failed()}
		form := s.page("/deliveries").Form("#selection")
		form.Values["delivery"] = ticked
		return form
	},
	"/a/:account/deliveries/:id/replay": func(s stage) site.Form {
		return s.page("/deliveries/" + s.failed()).Form("form:has(#replay)")
	},
	"/a/:account/deliveries/:id/skip": func(s stage) site.Form {
		s.Edit(s.Scope, s.hook, endpoint.Fields{Ordered: new(true)})
		return s.page("/deliveries/" + s.BlockQueue(s.Scope, s.hook)).Form(`[action$=skip]`)
	},
	"/a/:account/events/:id/send": func(s stage) site.Form {
		event := s.Publish(s.Scope, "a", "1")
		s.Endpoint(s.Scope, s.Receiver.URL)
		return s.page("/events/" + event.ID).Form(`[action$=send]`)
	},

	"/a/:account/settings/members/:id/role": func(s stage) site.Form {
		s.User(s.Scope, s.email, auth.Viewer)
		return site.RowForm(s.page("/settings"), s.email, "role").Fill("role", "member")
	},
	// They leave the account, so the second request has no access to it.
	"/a/:account/settings/members/:id/remove": func(s stage) site.Form {
		s.User(s.Scope, "other-"+s.email, auth.Owner)
		s.User(s.Account("second-"+s.Scope.Account()), s.email, auth.Owner)
		return site.RowForm(s.Member(s.Scope, s.email, auth.Owner).Get(s.home+"/settings"), s.email, "remove")
	},
	"/a/:account/settings/invitations": func(s stage) site.Form { return s.page("/settings").Form("#invite").Fill("email", s.email) },
	"/a/:account/settings/invitations/:id/withdraw": func(s stage) site.Form {
		return s.page("/settings").Form("#invite").Submit("email", s.email).Follow().Form("[data-invitation] form")
	},
	"/a/:account/settings/link-sessions/end": func(s stage) site.Form {
		s.ByLink(s.Scope.Account(), s.email, auth.Owner)
		return s.page("/settings").Form(`[data-visitor="` + s.email + `"] form`)
	},
	"/a/:account/settings/keys": func(s stage) site.Form { return s.page("/settings").Form("#new-key").Fill("name", "Poller") },
	"/a/:account/settings/keys/:id/revoke": func(s stage) site.Form {
		return s.page("/settings").Form("#new-key").Submit("name", "Poller").Form("[data-api-key] form")
	},
	"/a/:account/settings/alerts": func(s stage) site.Form { return s.page("/settings").Form("#alerts").Fill("alert_emails", s.email) },

	"/staff/login": func(s stage) site.Form {
		s.AddStaff("Sam", s.email, auth.Support)
		return s.Visitor().Get("/staff/login").Form("main form").Fill("email", s.email, "password", rig.Password)
	},
	"/staff/logout": func(s stage) site.Form {
		sam := s.Staff("Sam", s.email, auth.Support)
		sam.Impersonate(s.Scope.Account(), "a ticket", auth.ReadMode)
		return sam.Get("/staff").Form("header form")
	},
	"/staff/accounts/:account/impersonate": func(s stage) site.Form {
		s.admin.Post("/staff/impersonation/end", nil).Want(303)
		return s.admin.Get(ui.CaseLink(s.Scope.Account(), "")).Form("#impersonate").Fill("reason", "a ticket")
	},
	"/a/:account/settings/support": func(s stage) site.Form { return s.page("/settings").Form("#support-access form") },
	"/a/:account/settings/support/approve": func(s stage) site.Form {
		s.askForAccess()
		return s.page("").Form(`[action$=approve]`)
	},
	"/a/:account/settings/support/refuse": func(s stage) site.Form {
		s.askForAccess()
		return s.page("").Form(`[action$=refuse]`)
	},
	"/staff/accounts/:account/give-up": func(s stage) site.Form { return s.askForAccess().Form(`[action$=give-up]`) },
	"/staff/accounts/:account/break-glass": func(s stage) site.Form {
		s.admin.Post("/staff/impersonation/end", nil).Want(303)
		return s.askForAccess().Form("#glass form").Fill("emergency", "an outage")
	},
	"/staff/erasures": func(s stage) site.Form {
		s.API.Do("POST", "/api/v1/accounts/"+s.Scope.Account()+"/events", `{"type": "a", "subject": "`+s.email+`", "payload": 1}`).Want(202)
		return s.admin.Get("/staff/bulk-actions").Form("#erasure form").Submit("subject", s.email).Form("#preview")
	},
	"/staff/impersonation/end": func(s stage) site.Form {
		s.admin.Impersonate(s.Scope.Account(), "a ticket", auth.ReadMode)
		return s.admin.Get("/staff").Form("[data-impersonating] form")
	},
	"/staff/password": func(s stage) site.Form {
		return s.Staff("Sam", s.email, auth.Admin).Get("/staff/password").Form("main form").Fill("present_password", rig.Password, "password", site.NewPassword)
	},
	"/staff/broadcasts/:id/cancel": func(s stage) site.Form {
		s.API.Do("POST", "/api/v1/broadcasts", `{"type": "a", "payload": 1}`).Want(202)
		return s.admin.Get("/staff/publishing").Form("[data-broadcast]:first-child form")
	},
	"/staff/broadcasts/:id/continue": func(s stage) site.Form {
		b := site.JSON[struct{ ID string }](s.API.Do("POST", "/api/v1/broadcasts", `{"type": "a", "payload": 1}`).Want(202))
		s.API.Do("POST", "/api/v1/broadcasts/"+b.ID+"/cancel", "").Want(200)
		s.Exec("DELETE FROM action_members WHERE action_id = $1 AND account_id <> $2", b.ID, s.Scope.Account()) // each stage adds an account
		s.Exec("INSERT INTO events (id, account_id, sequence, type, payload, created_at, source_id) SELECT 'evt_' || id, '_operator', -hashtext(id)::bigint - 2^32, type, '1', now(), source_id FROM broadcasts WHERE id = $1", b.ID)
		s.Exec("UPDATE actions SET worked = worked + 1, total = total + 1 WHERE id = $1", b.ID) // counts that event
		return s.admin.Get("/staff/broadcasts/" + b.ID).Form("[data-rest]")
	},
	"/staff/bulk-actions/:id/continue": func(s stage) site.Form { return goOn(s.bulkForm()) },
	"/staff/accounts/:account/erasures": func(s stage) site.Form {
		s.API.Do("POST", "/api/v1/accounts/"+s.Scope.Account()+"/events", `{"type": "a", "subject": "somebody", "payload": 1}`).Want(202)
		return s.caseForm("erasures").Submit("subject", "somebody").Form("#preview")
	},
	"/staff/holds": func(s stage) site.Form { return s.holdForm() },
	"/staff/holds/:id/release": func(s stage) site.Form {
		return s.holdForm().Submit().Follow().Form(`[data-hold="` + s.Scope.Account() + `"] form`)
	},
	"/staff/bulk-actions":            func(s stage) site.Form { return s.bulkForm() },
	"/staff/bulk-actions/:id/cancel": func(s stage) site.Form { return s.bulkForm().Submit().Follow().Form("#bulk form") },
	"/staff/accounts/:account/plan":  func(s stage) site.Form { return s.caseForm("plan").Fill("max_endpoints", "5") },
	"/staff/impersonation/reveal": func(s stage) site.Form {
		s.API.Do("PUT", "/api/v1/event-types/marked", `{"schema": {"x-sensitive": true}}`)
		agent := s.Staff("Sam", "sam-"+s.email, auth.Support)
		agent.Impersonate(s.Scope.Account(), "A ticket", auth.ReadMode)
		return agent.Get(ui.Link(s.Scope.Account(), "events", s.Publish(s.Scope, "marked", "1").ID)).Form("#reveal").Fill("reason", "A ticket")
	},
	"/staff/accounts/:account/events/:id/withdraw": func(s stage) site.Form { return s.caseForm("withdraw").Fill("why", "A mistake") },
	"/staff/accounts/:account/events/:id/erase":    func(s stage) site.Form { return s.caseForm("erase") },
	"/staff/team": func(s stage) site.Form {
		return s.admin.Get("/staff/team").Form("#new-staff").Fill("name", "Sam", "email", s.email, "password", rig.Password)
	},
	"/staff/team/:id/role": func(s stage) site.Form {
		s.AddStaff("Sam", s.email, auth.Support)
		return site.RowForm(s.admin.Get("/staff/team"), s.email, "role").Fill("role", "admin")
	},
	"/staff/team/:id/remove": func(s stage) site.Form {
		s.AddStaff("Sam", s.email, auth.Support)
		return site.RowForm(s.admin.Get("/staff/team"), s.email, "remove")
	},
	"/staff/operator-keys": func(s stage) site.Form {
		return s.admin.Get("/staff/operator-keys").Form("#new-key").Fill("name", "Publisher")
	},
	"/staff/operator-keys/:id/revoke": func(s stage) site.Form {
		key, _, err := apikey.OfOperator(s.DB, auth.CommandLine()).Create(s.t.Context(), "Publisher")
		s.Must(err)
		return s.admin.Get("/staff/operator-keys").Form(`[action*="` + key.ID + `"]`)
	},
}

func (s stage) page(path string) site.Response { return s.Owner.Get(s.home + path).Want(200) }

func (s stage) endpointPage(path string) site.Response { return s.page("/endpoints/" + s.hook + path) }

// factorForm is the form of a second factor that is on, with a code, as the button for action sends it.
func (s stage) factorForm(c *site.Client, path, action string) site.Form {
	app := s.Enrol(c, path)
	return c.Get(path).Form("main form").Fill("code", app.Fresh()).To(path + action)
}

func (s stage) holdForm() site.Form {
	return s.admin.Get("/staff/holds").Form("#new-hold").Fill("name", s.Scope.Account(), "reason", "A test", "accounts", s.Scope.Account())
}

func (s stage) bulkForm() site.Form {
	s.failed()
	return s.admin.Get("/staff/bulk-actions?action=withdraw&since=2020-01-01&accounts="+s.Scope.Account()).Form("#new-action").Fill("reason", "A mistake")
}

func (s stage) replayAllForm() site.Form {
	s.failed()
	return s.page("/deliveries?state=failed&confirm=replay").Form("#replay-all")
}

// goOn starts an action, cancels it, and returns the form that goes on with the rest.
func goOn(start site.Form) site.Form {
	return start.Submit().Follow().Form(`[action*="/cancel"]`).Submit().Follow().Form("[data-rest]")
}

// caseForm is one of an admin's forms on an account's page, with an event in focus.
func (s stage) caseForm(action string) site.Form {
	return s.admin.Get(ui.CaseLink(s.Scope.Account(), s.failed())).Form(`[action$="/` + action + `"]`)
}

// askForAccess has the account want to be asked and the admin ask, and returns the account's page in the console.
func (s stage) askForAccess() site.Response {
	s.page("/settings").Form("#support-access form").Submit().Want(303)
	return s.caseForm("impersonate").Submit("reason", "a ticket").Follow()
}

// failed adds a delivery that has failed, and returns its id.
func (s stage) failed() string {
	return s.PublishPast(s.Scope, s.hook, "a", "1", time.Hour, site.FailedAt(time.Hour))
}

// fresh moves the stage to a new account.
func (s stage) fresh() stage {
	name := fmt.Sprint("shop", s.Count("accounts"))
	s.Scope, s.home, s.email = s.Account(name), ui.Link(name), name+"@example.com"
	s.Owner, s.hook = s.ByLink(name, "owner-"+s.email, auth.Owner), s.Endpoint(s.Scope, s.Receiver.URL).ID
	return s
}

func TestEveryFormActsOnce(t *testing.T) {
	s := stage{Scene: site.NewMailScene(t), t: t}
	s.admin = s.Staff("Ada", "ada@example.com", auth.Admin)
	s.fresh().endpointPage("").Form("#test form").Submit() // the first test of all stores its policy
	unused := maps.Clone(openForm)
	for _, route := range s.Routes {
		if route.Method != http.MethodPost || site.IsAPI(route.Path) || route.Path == "/embed" { // a script posts that one
			continue
		}
		open, listed := openForm[route.Path]
		if delete(unused, route.Path); !listed {
			t.Errorf("%s has no row in openForm", route.Path)
			continue
		}
		once := s.sendInTurn(route.Path, open(s.fresh()))

		form := open(s.fresh())
		var answers []site.Response
		if twice := s.RowsAdded(func() { answers = form.SubmitAtOnce(2) }); !maps.Equal(once, twice) {
			t.Errorf("%s adds the rows %v when it is sent once, and %v when it is sent twice at once", route.Path, once, twice)
		}
		s.wantSameResult(answers...)
	}
	for path := range unused {
		t.Errorf("openForm lists %s, which is not a route", path)
	}
}

// sendInTurn sends a form three times, and returns the rows that the first added. The last is from
// a browser that never got the first answer, and so still has its old cookies.
func (s stage) sendInTurn(route string, form site.Form) (added map[string]int) {
	if pattern := regexp.MustCompile(`:\w+`).ReplaceAllString(route, `[^/]+`); !regexp.MustCompile(`^` + pattern + `($|[?#])`).MatchString(form.Action()) {
		s.t.Errorf("the row of %s opens a form for %s", route, form.Action())
	}
	if form.Get(ui.TokenField) == "" {
		s.t.Errorf("the form for %s has no token", route)
	}
	unanswered, answers := form.InTwin(), make([]site.Response, 3)
	if added = s.RowsAdded(func() { answers[0] = form.Submit() }); len(added) == 0 {
		s.t.Errorf("%s had no effect", answers[0])
	}
	s.Exec("UPDATE sessions SET last_seen_at = now()") // or a request would, once a minute
	s.StoresNothing("sending "+route+" again", func() { answers[1], answers[2] = form.Submit(), unanswered.Submit() })
	s.wantSameResult(answers...)
	return added
}

// wantSameResult checks that the answers all lead to one page, which is not an error.
func (s stage) wantSameResult(answers ...site.Response) {
	first := answers[0].Land()
	for _, answer := range answers {
		page := answer.Land()
		if page.Status != 200 || page.Text("h1, .notice, .who") != first.Text("h1, .notice, .who") || answer.Status == 200 && answer.Body != answers[0].Body {
			s.t.Errorf("first %s, and then %s", first, page)
		}
	}
}

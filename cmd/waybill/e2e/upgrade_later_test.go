package e2e_test

import (
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/pquerna/otp/totp"

	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

// laterFeatures is an account with what came after the first release.
type laterFeatures struct {
	*filledAccount
	// suspended is another account. Its endpoint's URL is a credential, whose masking may change, so no snapshot has it.
	suspended *filledAccount
	tokenHook *rig.Receiver

	// These have sends that wait behind the hold.
	transformed, chat, withOAuth2 testEndpoint

	takenBack  []string // the deliveries of withdrawn and erased events
	factors    []secondFactor
	limitedKey string
}

type secondFactor struct{ loginPage, email, secret, recoveryCode string }

const (
	tokenPath      = "/hooks/catch/1234567/2k9xq4b/"
	erasedSentence = "Zoe lives at 7 Elm Street"
)

func fillLaterFeatures(web webProcess) *laterFeatures {
	account := func(id string) *filledAccount {
		a := &filledAccount{t: web.version.t, web: web, id: id, path: "/api/v1/accounts/" + id}
		a.do("PUT", "", `{"name": "Later", "label": "Test", "metadata": {"plan": "gold"}, "limits": {"max_in_flight": 8}}`, 201)
		return a
	}
	l := &laterFeatures{filledAccount: account("later"), suspended: account("later-suspended")}
	l.addEndpointsAndHistory()
	l.addHeldSends()
	paths := l.addWithdrawalsAndErasures()
	l.addSecondFactors()
	l.limitedKey = strings.TrimSpace(web.version.command("", "admin", "create-key", "--name", "limited", "--accounts", "later", "--scope", "publish"))

	paths = append(paths, "/api/v1/holds", "/api/v1/bulk-actions", "/api/v1/event-types/chat", l.suspended.path)
	for _, list := range []string{"", "/endpoints", "/events", "/deliveries"} {
		paths = append(paths, l.path+list)
	}
	l.answers = takeSnapshot(web.operator, paths...)
	return l
}

// addEndpointsAndHistory leaves an attempt under a transform that has since been replaced.
func (l *laterFeatures) addEndpointsAndHistory() {
	l.web.operator.Do("PUT", "/api/v1/event-types/chat", `{"validation": "reject", "schema": {"required": ["total"]}}`).Want(201)
	l.transformed = l.addEndpoint("transformed", rig.NewReceiver(l.t), `"transform": "{'was': payload}", "external_id": "ours-7"`)
	l.publish("transformed", "1", "delivered")
	l.do("PATCH", l.transformed.path, `{"transform": "{'is': payload}"}`, 200)
	l.chat = l.addEndpoint("chat", rig.NewReceiver(l.t), `"format": "slack", "channels": ["red"], "legacy_signature": {"header": "X-Old", "key": "text"}`)

	tokenServer := rig.NewReceiver(l.t, func(w http.ResponseWriter, r *http.Request) {
		_, secret, _ := r.BasicAuth()
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"access_token": "for-%s", "token_type": "Bearer"}`, secret)
	})
	l.withOAuth2.hook = rig.NewReceiver(l.t)
	l.withOAuth2.endpointJSON = site.JSON[endpointJSON](l.do("POST", "/endpoints", fmt.Sprintf(`{"url": %q, "event_types": ["oauth2"],
		"oauth2": {"token_url": %q, "client_id": "waybill", "client_secret": "the-client-secret"}}`, l.withOAuth2.hook.URL, tokenServer.URL), 201))
}

func (l *laterFeatures) addHeldSends() {
	l.web.operator.Do("PUT", "/api/v1/holds/later", `{"reason": "Totals are wrong", "notice": "We are checking.", "accounts": ["later"]}`).Want(201)
	l.publish("transformed", "2", "held")
	l.publish("oauth2", "3", "held")
	l.awaitReceipt(l.do("POST", "/events", `{"type": "chat", "payload": {"total": 4}, "channels": ["red"], "webhook_id": "msg_4"}`, 202), "held")

	l.tokenHook = rig.NewReceiver(l.t)
	l.suspended.do("POST", "/endpoints", `{"url": "`+l.tokenHook.URL+tokenPath+`"}`, 201)
	l.suspended.publish("sent", "5", "delivered")
	l.suspended.do("PUT", "", `{"name": "Later", "suspended": true}`, 200)
	l.suspended.publish("held", "6", "held")
}

// addWithdrawalsAndErasures takes back three held events, each in another way. It returns the paths of the bulk action.
func (l *laterFeatures) addWithdrawalsAndErasures() (paths []string) {
	publish := func(subject string) (eventPath string) {
		answer := l.do("POST", "/events", fmt.Sprintf(`{"type": "transformed", "payload": %q, "subject": %q}`, "of "+subject+": "+erasedSentence, subject), 202)
		l.takenBack = append(l.takenBack, l.awaitReceipt(answer, "held"))
		return "/events/" + site.JSON[receiptJSON](answer).ID
	}
	l.do("POST", publish("usr_withdrawn")+"/withdraw", `{"reason": "Its total was wrong"}`, 200)
	l.do("DELETE", publish("usr_erased")+"/payload", "", 204)
	publish("usr_forgotten")
	erasure := "/bulk-actions/" + site.JSON[struct{ ID string }](l.do("POST", "/erasures", `{"subject": "usr_forgotten"}`, 202)).ID
	installation := &filledAccount{t: l.t, web: l.web, path: "/api/v1"}
	installation.awaitState(erasure, "finished")
	return []string{"/api/v1" + erasure, "/api/v1" + erasure + "/endpoints"}
}

func (l *laterFeatures) addSecondFactors() {
	l.do("POST", "/users", fmt.Sprintf(`{"email": %q, "name": "Ann", "role": "owner", "password": %q}`, l.email("owner"), rig.Password), 201)
	l.web.version.command(rig.Password, "admin", "create-staff", "--email", l.email("staff"), "--name", "Sam", "--role", "admin")
	enrol := func(loginPage, name, page string) {
		visitor := l.web.visitor()
		logInAt(visitor, loginPage, l.email(name), rig.Password)
		offer := visitor.Get(page).Want(200)
		factor := secondFactor{loginPage: loginPage, email: l.email(name), secret: offer.Text("#totp-secret")}
		enrolled := offer.Form("main form").Submit("code", l.codeAt(factor, time.Now()), "present_password", rig.Password).Want(200)
		factor.recoveryCode = strings.Fields(enrolled.Text("#recovery-codes"))[0]
		l.factors = append(l.factors, factor)
	}
	enrol("/staff/login", "staff", "/staff/totp")
	enrol("/login", "owner", "/me/totp")
}

func (l *laterFeatures) codeAt(factor secondFactor, at time.Time) string {
	code, err := totp.GenerateCode(factor.secret, at)
	testenv.Must(l.t, err)
	return code
}

func (l *laterFeatures) wantAllToOpen(web webProcess) {
	l.web, l.suspended.web = web, web
	l.answers.wantSame(l.t, web.operator)
	staff, owner := l.logInTwice(l.factors[0]), l.logInTwice(l.factors[1])
	testenv.WantIn(l.t, "the console's list of holds", staff.Get("/staff/holds").Want(200).Text("main"), "Totals are wrong")
	l.wantPagesToOpen(owner)
	l.wantHeldSendsDelivered()

	limited := web.visitor().WithKey(l.limitedKey)
	limited.Do("POST", l.path+"/events", `{"type": "chat", "payload": {"total": 7}}`).Want(202)
	limited.Do("POST", l.path+"/events", `{"type": "chat", "payload": {}}`).Want(422)
	limited.Get(l.path + "/events").Want(403)
}

// logInTwice uses a recovery code, and then the app's next code, since enrolling spent the present one.
func (l *laterFeatures) logInTwice(factor secondFactor) (visitor *site.Client) {
	for _, code := range []string{factor.recoveryCode, l.codeAt(factor, time.Now().Add(30*time.Second))} {
		visitor = l.web.visitor()
		form := logInAt(visitor, factor.loginPage, factor.email, rig.Password).Follow().Want(200).Form("main form")
		form.Submit("code", code).Want(303).Land().Want(200)
	}
	return visitor
}

func (l *laterFeatures) wantPagesToOpen(owner *site.Client) {
	for _, list := range []string{"/endpoints", "/events", "/deliveries"} {
		for _, item := range listAll[struct{ ID string }](l.web.operator, l.path+list) {
			page := owner.Get("/a/" + l.id + list + "/" + item.ID).Want(200)
			if strings.Contains(page.Body, "of usr_erased") || strings.Contains(page.Body, "of usr_forgotten") {
				l.t.Errorf("an erased payload is back: %s", page)
			}
		}
	}
	type attempted struct {
		ID       string
		Attempts []struct{ ID string }
	}
	past := listAll[attempted](l.web.operator, l.path+"/deliveries?state=delivered")[0]
	if body := l.get("/deliveries/" + past.ID + "/body?attempt=" + past.Attempts[0].ID).Body; body != `{"was":1}` {
		l.t.Errorf("the body under the earlier transform is %s", body)
	}
}

func (l *laterFeatures) wantHeldSendsDelivered() {
	t := l.t
	if sent := len(l.transformed.hook.Requests()) + len(l.chat.hook.Requests()) + len(l.withOAuth2.hook.Requests()) + len(l.tokenHook.Requests()); sent != 2 {
		t.Errorf("%d requests left under the hold and the suspension", sent-2)
	}
	l.web.operator.Do("DELETE", "/api/v1/holds/later", "").Want(204)
	l.suspended.do("PUT", "", `{"name": "Later", "suspended": false}`, 200)

	site.WantSigned(t, l.transformed.hook.Wait(2)[1], l.transformed.Secret, `{"is":2}`)
	if sent := l.chat.hook.Wait(1)[0]; !strings.Contains(string(sent.Body), "total: 4") || sent.Header.Get("webhook-id") != "msg_4" {
		t.Errorf("the chat message %s is %s", sent.Header.Get("webhook-id"), sent.Body)
	}
	if got := l.withOAuth2.hook.Wait(1)[0].Header.Get("Authorization"); got != "Bearer for-the-client-secret" {
		t.Errorf("the request with OAuth2 has the Authorization %q", got)
	}
	if got := l.tokenHook.Wait(2)[1].URI; got != tokenPath {
		t.Errorf("the suspended account's send went to %s", got)
	}
	for _, delivery := range l.takenBack {
		l.awaitState(delivery, "withdrawn")
		l.do("POST", delivery+"/replay", "", 409)
	}
}

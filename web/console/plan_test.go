package console_test

import (
	"testing"

	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

func TestRefusedPlanComesBackWholeAndKeepsAnotherAdminsChange(t *testing.T) {
	s := site.NewScene(t)
	admin := s.Staff("Ada", "ada@example.com", auth.Admin)
	const plan = "[action$=plan]"
	open := func() site.Form { return admin.Get("/staff/accounts/acme").Form(plan) }

	form := open()
	form.Set("suspended", "on")
	form.Submit("max_endpoints", "1o", "max_in_flight", "7").Want(422).Form(plan).Submit("max_endpoints", "10").Want(303)
	s.WantCount(1, "accounts WHERE suspended AND max_endpoints = 10 AND max_in_flight = 7")

	form = open()
	form.Del("suspended")
	form.Submit("max_endpoints", "x").Want(422).Form(plan).Submit("max_endpoints", "11").Want(303)
	s.WantCount(1, "accounts WHERE id = 'acme' AND NOT suspended AND max_endpoints = 11")

	form = open()
	s.API.Do("PUT", site.AcmeAPI, `{"name": "Acme", "suspended": true, "limits": {"max_in_flight": 3}}`).Want(200)
	refused := form.Submit("max_endpoints", "y").Want(422).Form(plan).Submit("max_endpoints", "12").Want(409)
	site.WantText(t, refused, plan, "nothing was saved. The account is now suspended. Up to 11 endpoints, and 3 requests at once")
	refused.Form(plan).Submit().Want(303)
	s.WantCount(1, "accounts WHERE suspended AND max_endpoints = 12 AND max_in_flight = 3")
}

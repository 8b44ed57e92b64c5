package api_test

import (
	"testing"

	"github.com/waybill-project/waybill/internal/delivery/publish"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/jobs/bulk"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

func TestPersonIsErasedInEveryAccountAsThePreviewCounted(t *testing.T) {
	s := newScene(t)
	s.Account("other")
	about := func(account, subject string) {
		s.PublishEvent(account, publish.Event{Type: "a", Subject: subject, Payload: []byte("1")})
	}
	for _, account := range []string{"acme", "other", "other"} {
		about(account, "usr_81442")
	}
	about("acme", "USR_81442")
	about("acme", "usr_7")
	ada := s.Staff("Ada", "ada@example.com", auth.Admin)
	s.API.Do("PUT", base+"/accounts/other", `{"support_access": "ask"}`).Want(200)
	ada.Impersonate("other", "About usr_81442", auth.ReadMode)

	page := ada.Get("/staff/bulk-actions").Form("#erasure form").Submit("subject", " usr_81442 ").Want(200)
	site.WantText(t, page, "main", "3 events to erase", "In 2 accounts", "USR_81442", "other2")
	s.API.Do("POST", base+"/erasures", `{"subject": "Usr_7"}`).Want(422).WantBody("letter case")
	counted := s.API.Do("POST", base+"/erasures", `{"subject": "usr_81442", "dry_run": true}`).Want(200)
	counted.WantBody(`"account_count":2,"by_account":[{"account_id":"other","events":2},{"account_id":"acme","events":1}],"other_spellings":["USR_81442"]`)
	preview := site.JSON[struct {
		ID string `json:"preview_id"`
	}](counted).ID
	about("acme", "usr_81442")
	s.WantCount(0, "withdrawals")

	s.API.Do("POST", base+"/erasures", `{"subject": "usr_7", "preview_id": "`+preview+`"}`).Want(409)
	for range 2 {
		s.API.Do("POST", base+"/erasures", `{"subject": "usr_81442", "preview_id": "`+preview+`"}`).Want(202).WantBody(preview)
	}
	s.Must(bulk.Runner{DB: s.DB, Wake: s.Waker.Wake}.Run(t.Context()))
	s.API.Get(base + "/bulk-actions/" + preview).WantBody(`"state":"finished","total":3,"done":3,"worked":3`)
	s.WantCount(3, "events WHERE subject IS NOT NULL")
	s.WantCount(3, "audit_log WHERE action = 'erased'") // one in each account, and the installation's

	site.WantText(t, page.Form("#preview").Submit().Follow(), "h1", "in all accounts")
	s.API.Do("POST", base+"/erasures", `{"subject": "usr_81442"}`).Want(202).WantBody(`"total":1`)
	s.Must(bulk.Runner{DB: s.DB, Wake: s.Waker.Wake}.Run(t.Context()))
	if tables := s.TablesHolding("usr_81442"); len(tables) > 0 {
		t.Errorf("the subject is still in %v", tables)
	}
}

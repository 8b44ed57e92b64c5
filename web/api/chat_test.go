package api_test

import (
	"testing"

	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

func TestChatFormatStartsAtARateThatItsServiceAllows(t *testing.T) {
	s, scope := site.Acme(t)
	url := rig.NewReceiver(t).URL
	for fields, want := range map[string]string{
		`"format": "slack"`:                                  "1",
		`"format": "teams", "rate_limit_per_second": 3`:      "3",
		`"format": "discord", "rate_limit_per_second": null`: "null",
		`"format": "cloudevents"`:                            "null",
	} {
		s.API.Do("POST", acme+"/endpoints", `{"url": "`+url+`", `+fields+`}`).Want(201).WantBody(`"rate_limit_per_second":` + want + `,`)
	}

	id := s.Endpoint(scope, url).ID
	owner := s.Member(scope, "owner@example.com", auth.Owner)
	for _, step := range [][3]string{{"format", "teams", "1"}, {"rate_limit_per_second", "", "null"}} {
		owner.Get("/a/acme/endpoints/"+id+"/edit").Form("main form").Submit(step[0], step[1]).Want(303)
		s.API.Get(acme + "/endpoints/" + id).WantBody(`"rate_limit_per_second":` + step[2] + `,`)
	}
}

func TestDiscordsWaitInMillisecondsHoldsTheEndpointForSeconds(t *testing.T) {
	s, scope := site.Acme(t)
	discord := rig.NewReceiver(t, rig.Status(429, "Retry-After", "1500", "X-RateLimit-Reset-After", "2"))
	s.API.Do("POST", acme+"/endpoints", `{"url": "`+discord.URL+`", "format": "discord"}`).Want(201)
	s.StartWorker()
	s.WaitAttempts(scope, s.PublishOne(scope), 1)
	s.WantCount(1, "attempts WHERE retry_after_ms = 2000")
	s.WantCount(1, "endpoints WHERE retry_after_until < now() + interval '3 s'")
}

package svix

import (
	"cmp"
	"net/http"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/id"
	"github.com/waybill-project/waybill/internal/identity/account"
	"github.com/waybill-project/waybill/internal/jobs/retention"
	"github.com/waybill-project/waybill/internal/report/history"
	"github.com/waybill-project/waybill/internal/webhook/svixapi"
)

// listBytes ends a page of things that have no payload. They are in memory as rows, as values and as JSON.
const listBytes = history.PageBytes / 4

func fromAccount(a account.Account) svixapi.Application {
	return svixapi.Application{
		ID: cmp.Or(a.Alias, a.ID), UID: orNull(a.UID), Name: a.Name, Metadata: orEmpty(a.Metadata),
		Throttle: svixapi.ThrottleOf(a.RateLimit), Times: svixapi.Times{CreatedAt: a.CreatedAt.UTC(), UpdatedAt: a.CreatedAt.UTC()},
	}
}

type applicationIn struct {
	Name         optional[string]            `json:"name"`
	UID          optional[string]            `json:"uid"`
	Metadata     optional[map[string]string] `json:"metadata"`
	ThrottleRate optional[int32]             `json:"throttleRate"`
	RateLimit    optional[int32]             `json:"rateLimit"`
}

// fields gives what the request makes of an account.
func (in applicationIn) fields(c *call, was account.Account, replace bool) (account.Fields, error) {
	f := account.Fields{Name: *cmp.Or(in.Name.change(replace), &was.Name)}
	if metadata := in.Metadata.change(replace); metadata != nil {
		f.Metadata = orEmpty(*metadata)
	}
	// A limited key may not change limits, so it does not clear one by leaving it out.
	if rate := in.ThrottleRate.or(in.RateLimit).change(replace && !c.operator.Limit().Set()); rate != nil {
		if lowered := svixapi.LowerRate(*rate, 0); lowered != was.RateLimit {
			f.RateLimit = &lowered
		}
	}
	if id.Application.Names(in.UID.value) {
		return f, fault.Invalid("uid", "cannot begin with %s, as ids do", id.Application)
	}
	// A uid that is the account's id is not cleared by leaving it out.
	f.UID = in.UID.change(replace && was.UID != was.ID)
	return f, nil
}

// ensure creates the application under an account id, unless that is taken.
func (s *server) ensure(c *call, accountID string, in applicationIn) (account.Account, bool, error) {
	fields, err := in.fields(c, account.Account{ID: accountID}, true)
	if err != nil {
		return account.Account{}, false, err
	}
	if !id.Application.Names(accountID) {
		if cmp.Or(in.UID.value, accountID) != accountID {
			return account.Account{}, false, fault.Invalid("uid", "must be %q, as in the path", accountID)
		}
		fields.UID = nil
	}
	return account.Ensure(c.ctx, s.DB, c.operator, accountID, fields)
}

func (s *server) createApplication(c *call, in applicationIn) (reply, error) {
	accountID := cmp.Or(in.UID.value, id.Application.New())
	if c.operator.CheckAccount(accountID) != nil {
		return reply{}, fault.Forbidden("this key may %s; give the application such a uid", c.operator.Limit())
	}
	if err := account.RefuseFormerUID(c.ctx, s.DB, accountID); err != nil {
		return reply{}, err
	}
	found, created, err := s.ensure(c, accountID, in)
	if err != nil {
		return reply{}, err
	}
	if !created && !c.query.getIfExists {
		return reply{}, fault.Conflict("an application with the uid %q exists", accountID)
	}
	return saved(fromAccount(found), created)
}

func (s *server) putApplication(c *call, in applicationIn) (reply, error) {
	answer, err := s.editApplication(c, in, true)
	if !fault.Is(err, fault.KindNotFound) {
		return answer, err
	}
	made, created, err := s.ensure(c, c.account, in)
	if err != nil {
		return reply{}, err
	}
	if !created { // another request has just made it
		return s.editApplication(c, in, true)
	}
	return saved(fromAccount(made), true)
}

func (s *server) patchApplication(c *call, in applicationIn) (reply, error) {
	return s.editApplication(c, in, false)
}

func (s *server) editApplication(c *call, in applicationIn, replace bool) (reply, error) {
	edited, err := account.Edit(c.ctx, s.DB, c.operator, c.account, func(was account.Account) (account.Fields, error) { return in.fields(c, was, replace) })
	if err != nil {
		return reply{}, err
	}
	return answer(http.StatusOK, fromAccount(edited))
}

func (s *server) getApplication(c *call) (reply, error) {
	found, err := account.Get(c.ctx, s.DB, c.scope)
	if err != nil {
		return reply{}, err
	}
	return answer(http.StatusOK, fromAccount(found))
}

func (s *server) listApplications(c *call) (reply, error) {
	p, err := c.query.paging("ascending")
	if err != nil {
		return reply{}, err
	}
	run, err := account.Span(c.ctx, s.DB, c.operator, p.Span, listBytes)
	if err != nil {
		return reply{}, err
	}
	return list(p, run, fromAccount)
}

func (s *server) deleteApplication(c *call) (reply, error) {
	_, err := retention.DeleteAccount(c.ctx, s.DB, c.operator, c.account) // workers finish a long one
	return noContent, err
}

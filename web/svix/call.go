package svix

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/waybill-project/waybill/internal/base/fair"
	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/identity/account"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/web/admit"
)

const (
	maxBodyBytes = 1 << 20
	// envelopeBytes is how much larger than its payload a message may be.
	envelopeBytes = 64 << 10
)

// call is one request that has been authorized and admitted.
type call struct {
	echo     echo.Context
	ctx      context.Context
	operator auth.Operator
	// account is the id of the path's application, or its name if no account has that. It may be empty.
	account string
	// scope is set if the operation needs the application to exist.
	scope auth.Scope
	query query
	body  []byte
}

// param returns a part of the path. Echo leaves it escaped if the path has an escape that Go would not write.
func (c *call) param(name string) string {
	value := c.echo.Param(name)
	if c.echo.Request().URL.RawPath != "" {
		value, _ = url.PathUnescape(value) // net/http has parsed the whole path
	}
	return value
}

func (c *call) header(name string) string {
	return strings.TrimSpace(c.echo.Request().Header.Get(name))
}

func (s *server) serve(op operation) echo.HandlerFunc {
	return func(e echo.Context) error {
		c := &call{echo: e, ctx: e.Request().Context()}
		if err := s.authorize(c, op); err != nil {
			return err
		}
		if err := s.admit(c, op); err != nil {
			return err
		}
		answer, err := s.run(c, op)
		if err != nil {
			return err
		}
		return answer.write(e.Response())
	}
}

// authorize runs before the body is read.
func (s *server) authorize(c *call, op operation) error {
	scheme, key, _ := strings.Cut(c.header("Authorization"), " ")
	caller, err := s.Keys.Authenticate(strings.TrimSpace(key))
	if !strings.EqualFold(scheme, "Bearer") {
		err = fault.Unauthenticated("give the client an operator key as its token")
	}
	if err != nil {
		c.echo.Response().Header().Set("WWW-Authenticate", "Bearer")
		return err
	}
	admit.From(c.echo.Response()).Guard(c.echo.Request(), s.Keys.Recheck(caller))
	c.operator, c.account = caller.Operator(), c.param("account")
	limit := c.operator.Limit()
	if limit.Set() && c.account != "" && caller.CheckAccount(c.account) != nil { // it may be the alias of an account that the key reaches
		if c.account, err = account.Resolve(fair.WithAccount(c.ctx, admit.Operator("").Account()), s.DB, c.operator, c.account); err != nil {
			return err
		}
	}
	if strings.Contains(op.pattern, ":account") {
		err = caller.CheckAccount(c.account)
	}
	if !op.allows(limit) {
		return cmp.Or(err, limit.Refusal())
	}
	return cmp.Or(err, c.operator.CheckHeld())
}

// admit waits for the request's turn, and reads its body.
func (s *server) admit(c *call, op operation) (err error) {
	r, exchange, who := c.echo.Request(), admit.From(c.echo.Response()), admit.Operator(c.account)
	c.ctx = fair.WithAccount(c.ctx, who.Account())
	switch {
	case op.publishes:
		c.body, err = exchange.AdmitPublish(r, c.account, admit.BodyLimit{
			Bytes: s.MaxPayloadBytes + envelopeBytes, Refusal: fault.TooLarge("payload", "is too large; the limit is %d bytes", s.MaxPayloadBytes),
		})
		return err
	case r.Method == http.MethodGet, r.Method == http.MethodDelete:
		return exchange.Admit(r, who, op.size, admit.NoBody)
	}
	limit := admit.BodyLimit{Bytes: maxBodyBytes, Refusal: fault.TooLarge("body", "is too large; the limit is %d bytes", maxBodyBytes)}
	if err := exchange.Admit(r, who, op.size, limit); err != nil {
		return err
	}
	c.body, err = io.ReadAll(r.Body)
	return err
}

func (s *server) run(c *call, op operation) (_ reply, err error) {
	if c.query, err = parseQuery(c.echo.QueryParams(), op.query); err != nil {
		return reply{}, err
	}
	if op.publishes { // it looks the application up only if it must, and has its own idempotency
		return op.handle(c)
	}
	if c.account != "" {
		if c.account, err = account.Resolve(c.ctx, s.DB, c.operator, c.account); err != nil {
			return reply{}, err
		}
	}
	if c.account != "" && !op.creates {
		if c.scope, err = c.operator.Scope(c.ctx, c.account); err != nil {
			return reply{}, err
		}
	}
	return s.once(c, op.handle)
}

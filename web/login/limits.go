package login

import (
	"time"

	"github.com/labstack/echo/v4"

	"github.com/waybill-project/waybill/internal/identity/throttle"
	"github.com/waybill-project/waybill/web/page"
)

// "By address" is by IP address, and "by user" by e-mail address. An e-mail address
// is counted whether or not it has a login, so a limit does not reveal which do.
var (
	loginsByAddress = throttle.Rule{Name: "login by address", Limit: 30, Per: 10 * time.Minute}
	loginsByUser    = throttle.Rule{Name: "login by user", Limit: 10, Per: 10 * time.Minute}
	resetsByAddress = throttle.Rule{Name: "reset by address", Limit: 10, Per: time.Hour}
	resetsByUser    = throttle.Rule{Name: "reset by user", Limit: 3, Per: time.Hour}
	// recentResets only marks a user and the address that they reset their password from.
	recentResets = throttle.Rule{Name: "recent reset", Limit: 1, Per: loginsByUser.Per}
	// A guess at a code has three chances in a million, so guesses are limited over a day too.
	codesByFactor      = throttle.Rule{Name: "code by factor", Limit: 10, Per: 10 * time.Minute}
	codesByFactorDaily = throttle.Rule{Name: "code by factor daily", Limit: 30, Per: 24 * time.Hour}
)

func (p *Pages) client(c echo.Context) throttle.Client {
	return throttle.ClientOf(c.Request(), p.Settings.TrustedProxies)
}

// tryPassword runs something that checks a user's password, within the limits.
func (p *Pages) tryPassword(c echo.Context, user string, try func() error) error {
	client := p.client(c)
	limits := append(client.Limits(loginsByAddress), loginsByUser.For(user))
	if here := client.Key() + " " + user; p.Limiter.Used(c.Request().Context(), recentResets, here) {
		// They have proved the mailbox from here, so they get a count that nobody else can use up.
		limits = []throttle.Limit{loginsByUser.For(here)}
	}
	return p.tryWithin(c, limits, try)
}

// tryCode runs something that checks the code of a login's second factor, within the limits.
func (p *Pages) tryCode(c echo.Context, loginID string, try func() error) error {
	factors, err := p.Factors.IDOf(c.Request().Context(), loginID)
	if err != nil {
		return err
	}
	return p.tryWithin(c, codeLimits("login", factors), try)
}

// codeLimits counts a reset's guesses apart from a login's, so that the mailbox alone cannot lock a login out.
func codeLimits(purpose string, factorIDs []string) (limits []throttle.Limit) {
	for _, id := range factorIDs {
		key := purpose + " " + id
		limits = append(limits, codesByFactor.For(key), codesByFactorDaily.For(key))
	}
	return limits
}

// tryWithin does not count a try that succeeds.
func (p *Pages) tryWithin(c echo.Context, limits []throttle.Limit, try func() error) error {
	if err := page.TakeTry(c, p.Limiter, limits...); err != nil {
		return err
	}
	if err := try(); err != nil {
		return err
	}
	for _, l := range limits {
		p.Limiter.Refund(c.Request().Context(), l.Rule, l.Key)
	}
	return nil
}

// forgiveTries lets a user who has reset their password log in with it, whatever was tried before.
// The address's own count stands, or a reset would buy more guesses at other people's passwords.
func (p *Pages) forgiveTries(c echo.Context, user string) {
	ctx, here := c.Request().Context(), p.client(c).Key()+" "+user
	p.Limiter.Forget(ctx, loginsByUser, user)
	p.Limiter.Forget(ctx, loginsByUser, here)
	p.Limiter.Forget(ctx, recentResets, here)
	p.Limiter.Take(ctx, recentResets, here)
}

package page

import (
	"github.com/labstack/echo/v4"

	"github.com/waybill-project/waybill/internal/identity/submission"
)

const (
	shownSecretKey = "shown secret"
	secretCheckKey = "secret check"
)

// SecretCheck reports whether a secret that a form's answer showed still works. shown is what was given to ShowsSecret.
type SecretCheck func(req Request, shown string) (bool, error)

// WhileSecretWorks is for the route of a form whose answer shows a secret. That answer is kept for
// a reload, and would otherwise pass off a secret that has since been replaced as the present one.
func WhileSecretWorks(check SecretCheck) echo.MiddlewareFunc {
	return func(next echo.HandlerFunc) echo.HandlerFunc {
		return func(c echo.Context) error {
			c.Set(secretCheckKey, check)
			return next(c)
		}
	}
}

// ShowsSecret notes the secret in this answer, or its id, for the route's SecretCheck. page is where a reader
// goes for another. An empty secret, as after a refusal, is none.
func (req Request) ShowsSecret(shown, page string) {
	req.Set(shownSecretKey, submission.Secret{Name: shown, Page: page})
}

// secretWorks is false on a route that has no check, so a secret is never shown again unchecked.
func (req Request) secretWorks(shown string) (bool, error) {
	check, ok := req.Get(secretCheckKey).(SecretCheck)
	if !ok {
		return false, nil
	}
	return check(req, shown)
}

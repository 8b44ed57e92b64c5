package login

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/gorilla/sessions"
	"github.com/labstack/echo/v4"
)

// stepLifetime is how long the second step of a login may follow its first.
const stepLifetime = 10 * time.Minute

const stepKey = "token"

// step is an encrypted cookie that carries a login from its first step to its second.
type step[T any] struct {
	cookies    *sessions.CookieStore
	name, path string
}

type carried[T any] struct {
	Value T
	Until time.Time
}

func (s step[T]) keep(c echo.Context, value T) error {
	encoded, err := json.Marshal(carried[T]{value, time.Now().Add(stepLifetime)})
	if err != nil {
		return fmt.Errorf("encoding the login's first step: %w", err)
	}
	return s.save(c, encoded, int(stepLifetime.Seconds()))
}

func (s step[T]) drop(c echo.Context) error { return s.save(c, nil, -1) }

func (s step[T]) save(c echo.Context, encoded []byte, seconds int) error {
	session := sessions.NewSession(s.cookies, s.name)
	session.Options, session.Values[stepKey] = new(*s.cookies.Options), encoded
	session.Options.Path, session.Options.MaxAge = s.path, seconds
	if err := s.cookies.Save(c.Request(), c.Response(), session); err != nil {
		return fmt.Errorf("saving the login's cookie: %w", err)
	}
	return nil
}

func (s step[T]) read(c echo.Context) (value T, ok bool) {
	session, _ := s.cookies.New(c.Request(), s.name) // one that cannot be read is empty
	encoded, _ := session.Values[stepKey].([]byte)
	var kept carried[T]
	if json.Unmarshal(encoded, &kept) != nil || time.Now().After(kept.Until) {
		return value, false
	}
	return kept.Value, true
}

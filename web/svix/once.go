package svix

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/input"
	"github.com/waybill-project/waybill/internal/base/timetext"
	"github.com/waybill-project/waybill/internal/identity/submission"
)

// keyLifetime is how long Svix answers a repeated key with the first answer, whatever the body.
const keyLifetime = 12 * time.Hour

// once lets a POST with an idempotency key act once. A request that was refused leaves its key free.
func (s *server) once(c *call, handle func(*call) (reply, error)) (reply, error) {
	r := c.echo.Request()
	if r.Method != http.MethodPost || c.header("Idempotency-Key") == "" {
		return handle(c)
	}
	key, err := input.IdempotencyKey(c.header("Idempotency-Key"))
	if err != nil {
		return reply{}, err
	}
	claim, earlier, err := s.Submissions.Begin(c.ctx, submission.Form{
		Identity: strings.Join([]string{c.header("Authorization"), key, r.URL.RequestURI()}, "\n"), Share: "svix " + c.account, Memory: keyLifetime,
	})
	if err != nil {
		return reply{}, err
	}
	if claim == nil {
		return repeat(earlier)
	}
	end := claim.Abandon // unless it is known below what became of the request
	defer func() {
		if err := end(c.ctx); err != nil {
			s.Log.ErrorContext(c.ctx, "could not record an idempotency key", "error", err)
		}
	}()
	answer, err := handle(c)
	if _, refused := errors.AsType[*fault.Error](err); refused {
		end = claim.Release
	} else if err == nil {
		end = func(ctx context.Context) error {
			return claim.Finish(ctx, submission.Result{Status: answer.status, Body: bytes.Join(answer.parts, nil)})
		}
	}
	return answer, err
}

func repeat(earlier submission.Earlier) (reply, error) {
	switch {
	case earlier.Result != nil:
		return reply{earlier.Result.Status, [][]byte{earlier.Result.Body}}, nil
	case earlier.Finished:
		return reply{}, fault.Conflict("the request with this idempotency key has been carried out; its answer is kept for only %s", timetext.Span(submission.ResultLifetime))
	}
	return reply{}, fault.Conflict("the first request with this idempotency key failed part-way; check whether it took effect, and if not use a new key")
}

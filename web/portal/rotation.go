package portal

import (
	"cmp"
	"strings"
	"time"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/input"
	"github.com/waybill-project/waybill/internal/base/version"
	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/webhook/signature"
	views "github.com/waybill-project/waybill/views/portal"
	"github.com/waybill-project/waybill/web/page"
)

// These handlers rotate the secret of the endpoint in the path or, with none there, the callback secret.

func (p *Pages) showRotation(req page.Request) error {
	return p.rotationPage(req, views.Rotation{Overlap: "24 hours"}, nil)
}

func (p *Pages) rotationPage(req page.Request, r views.Rotation, refusal error) error {
	form, status, ok := page.OptionalFormFault(refusal)
	if !ok {
		return refusal
	}
	present, err := p.describeSecret(req, &r)
	if err != nil {
		return err
	}
	r.Form, r.Version = form, cmp.Or(req.OpenedAt(), present)
	if fault.Is(refusal, fault.KindStale) {
		r.Version = present
	}
	return page.Render(req, status, views.RotationPage(req.Page, r))
}

// describeSecret fills in whose secret it is, and returns its version.
func (p *Pages) describeSecret(req page.Request, r *views.Rotation) (version.Version, error) {
	r.Path = secretPage(req)
	if req.Param("id") == "" {
		secret, err := p.Endpoints.CallbackSecret(req.Ctx, req.Scope)
		r.Name, r.OverlapEnds = "Callback URLs", secret.OverlapEnds
		return secret.Version, cmp.Or(req.Scope.Require(auth.EditEndpoints), err)
	}
	e, err := p.Endpoints.Editable(req.Ctx, req.Scope, req.Param("id"))
	r.Name, r.OverlapEnds = endpoint.Name(e.Description, e.URL), e.OverlapEnds
	if r.Signature == "" || r.New != "" {
		r.Signature = string(e.Signature())
	}
	return e.SecretVersion, err
}

// secretPage is the page that reveals the secret.
func secretPage(req page.Request) string {
	if req.Param("id") == "" {
		return req.Link("callbacks")
	}
	return req.Link("endpoints", req.Param("id"))
}

func (p *Pages) rotateSecret(req page.Request) error {
	r := views.Rotation{Overlap: req.FormValue("overlap"), Secret: req.Request().PostFormValue("secret")}
	if req.Param("id") != "" {
		r.Signature = req.FormValue("signature")
	}
	typed, err := endpoint.SecretFor(schemeOfForm(r.Signature, r.Secret), r.Secret)
	if err != nil {
		return p.rotationPage(req, r, err)
	}
	var overlap time.Duration
	if strings.TrimSpace(r.Overlap) != "0" {
		if overlap, err = input.Duration("overlap", r.Overlap, 0, endpoint.LongestOverlap); err != nil {
			return p.rotationPage(req, r, err)
		}
	}
	if req.Param("id") == "" {
		r.New, err = p.Endpoints.RotateCallbackSecret(req.Ctx, req.Scope, typed, overlap, req.OpenedAt())
	} else {
		r.New, err = p.Endpoints.Rotate(req.Ctx, req.Scope, req.Param("id"), typed, overlap, req.OpenedAt())
	}
	req.ShowsSecret(r.New, secretPage(req))
	return p.rotationPage(req, r, err)
}

// schemeOfForm lets a pasted key decide, since the form's choice has a value whether or not anybody looked at it.
func schemeOfForm(chosen, secret string) string {
	if signature.IsKey(secret) {
		return ""
	}
	return chosen
}

func (p *Pages) isCallbackSecret(req page.Request, shown string) (bool, error) {
	return p.Endpoints.IsCallbackSecret(req.Ctx, req.Scope, shown)
}

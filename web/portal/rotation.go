package portal

import (
	"cmp"
	"strings"
	"time"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/input"
	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	views "github.com/waybill-project/waybill/views/portal"
	"github.com/waybill-project/waybill/web/page"
)

func (p *Pages) showRotation(req page.Request) error {
	return p.rotationPage(req, views.Rotation{Overlap: "24 hours"}, nil)
}

func (p *Pages) rotationPage(req page.Request, r views.Rotation, refusal error) error {
	form, status, ok := page.OptionalFormFault(refusal)
	if !ok {
		return refusal
	}
	e, err := p.Endpoints.Editable(req.Ctx, req.Scope, req.Param("id"))
	if err != nil {
		return err
	}
	r.Form, r.Endpoint, r.Version = form, e.Endpoint, cmp.Or(req.OpenedAt(), e.SecretVersion)
	if fault.Is(refusal, fault.KindStale) {
		r.Version = e.SecretVersion
	}
	return page.Render(req, status, views.RotationPage(req.Page, r))
}

func (p *Pages) rotateSecret(req page.Request) (err error) {
	r := views.Rotation{Overlap: req.FormValue("overlap"), Secret: req.Request().PostFormValue("secret")}
	var overlap time.Duration
	if strings.TrimSpace(r.Overlap) != "0" {
		if overlap, err = input.Duration("overlap", r.Overlap, 0, endpoint.LongestOverlap); err != nil {
			return p.rotationPage(req, r, err)
		}
	}
	r.New, err = p.Endpoints.Rotate(req.Ctx, req.Scope, req.Param("id"), r.Secret, overlap, req.OpenedAt())
	return p.rotationPage(req, r, err)
}

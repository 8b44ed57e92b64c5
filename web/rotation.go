package web

import (
	"cmp"
	"strings"
	"time"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/input"
	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/views"
)

func (p *portal) showRotation(req request) error {
	return p.rotationPage(req, views.Rotation{Overlap: "24 hours"}, nil)
}

func (p *portal) rotationPage(req request, r views.Rotation, refusal error) error {
	form, status, ok := optionalFormFault(refusal)
	if !ok {
		return refusal
	}
	e, err := p.endpoints.Editable(req.ctx, req.Scope, req.Param("id"))
	if err != nil {
		return err
	}
	r.Form, r.Endpoint, r.Version = form, e.Endpoint, cmp.Or(req.openedAt(), e.SecretVersion)
	if fault.Is(refusal, fault.KindStale) {
		r.Version = e.SecretVersion
	}
	return render(req, status, views.RotationPage(req.Page, r))
}

func (p *portal) rotateSecret(req request) (err error) {
	r := views.Rotation{Overlap: req.FormValue("overlap"), Secret: req.Request().PostFormValue("secret")}
	var overlap time.Duration
	if strings.TrimSpace(r.Overlap) != "0" {
		if overlap, err = input.Duration("overlap", r.Overlap, 0, endpoint.LongestOverlap); err != nil {
			return p.rotationPage(req, r, err)
		}
	}
	r.New, err = p.endpoints.Rotate(req.ctx, req.Scope, req.Param("id"), r.Secret, overlap, req.openedAt())
	return p.rotationPage(req, r, err)
}

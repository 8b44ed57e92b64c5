package svix

import (
	"net/http"
	"time"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/webhook/signature"
	"github.com/waybill-project/waybill/internal/webhook/svixapi"
)

func (s *server) getSecret(c *call, e endpoint.Endpoint) (reply, error) {
	secret, err := s.Endpoints.Reveal(c.ctx, c.scope, e.ID)
	if err != nil {
		return reply{}, err
	}
	return answer(http.StatusOK, svixapi.Secret{Key: signature.Standard(secret)})
}

func (s *server) rotateSecret(c *call, e endpoint.Endpoint) (reply, error) {
	in, err := read[struct {
		Key                string `json:"key"`
		GracePeriodSeconds *int32 `json:"gracePeriodSeconds"`
	}](c)
	if err != nil {
		return reply{}, err
	}
	if in.Key != "" {
		if in.Key, err = svixapi.ParseSecret("key", in.Key); err != nil {
			return reply{}, err
		}
	}
	overlap := endpoint.DefaultOverlap
	if in.GracePeriodSeconds != nil {
		overlap = time.Duration(*in.GracePeriodSeconds) * time.Second
	}
	secret, err := s.Endpoints.Rotate(c.ctx, c.scope, e.ID, in.Key, overlap)
	if err != nil {
		return reply{}, err
	}
	return answer(http.StatusOK, svixapi.Secret{Key: secret})
}

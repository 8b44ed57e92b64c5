package portal

import (
	"cmp"
	"context"
	"net/url"
	"strings"
	"time"

	"github.com/waybill-project/waybill/internal/base/input"
	"github.com/waybill-project/waybill/internal/webhook/cloud"
	"github.com/waybill-project/waybill/internal/webhook/credential"
	"github.com/waybill-project/waybill/internal/webhook/message"
	views "github.com/waybill-project/waybill/views/portal"
	"github.com/waybill-project/waybill/web/page"
)

// principalWait is how long a form waits for STS to say who we are.
const principalWait = 3 * time.Second

// kindOr reads a kind from a link or a button.
func kindOr(typed string, otherwise cloud.Kind) cloud.Kind {
	if kind, err := input.Choice("kind", typed, cloud.Kinds...); err == nil {
		return kind
	}
	return otherwise
}

func readAWS(posted url.Values) credential.AWS {
	return credential.AWS{
		Region: posted.Get("aws.region"), EventBus: posted.Get("aws.event_bus"), RoleARN: posted.Get("aws.role_arn"),
		AccessKeyID: posted.Get("aws.access_key_id"), SecretAccessKey: posted.Get("aws.secret_access_key"),
	}
}

// recogniseKind turns a new endpoint's form into that of the queue, bus or bucket that was pasted into it,
// and reports whether it did. Of URLs it takes only a queue's, for one at S3 may be signed for a plain POST.
func recogniseKind(f *views.EndpointForm) bool {
	pasted := strings.TrimSpace(cmp.Or(f.URL, f.AWS.EventBus))
	kind := cloud.KindOf(pasted)
	if f.ID != "" || kind == f.Kind || !kind.IsCloud() || kind != cloud.SQS && !cloud.IsName(pasted) {
		return false
	}
	f.Kind, f.URL, f.AWS.EventBus, f.AWS.Region, f.Recognised = kind, pasted, "", cloud.RegionOf(pasted), true
	if kind == cloud.EventBridge {
		f.URL, f.AWS.EventBus = "", pasted
	}
	return true
}

// roleTerms is nil for a form that offers no role.
func (p *Pages) roleTerms(req page.Request, kind cloud.Kind) (*views.RoleTerms, error) {
	if !kind.IsCloud() || p.Endpoints.STS == nil {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(req.Ctx, principalWait)
	defer cancel()
	principal, _ := p.Endpoints.STS.Principal(ctx) // a key needs no STS, so the form is shown without it
	externalID, err := p.Endpoints.AWSExternalID(req.Ctx, req.Scope)
	return &views.RoleTerms{Principal: principal, ExternalID: externalID}, err
}

// cloudRequest is nil for a plain URL, a deleted endpoint, or a body that could not be made.
func cloudRequest(d views.Delivery, aws *credential.AWS, sent message.Message) (*views.CloudRequest, error) {
	if aws == nil || d.Body.Error != "" {
		return nil, nil
	}
	to := cloud.Address{Kind: d.To.Kind, URL: d.URL, EventBus: aws.EventBus}
	names := cloud.Names{EndpointID: d.Destination.ID, EventID: d.EventID, Deduplication: d.ID}
	call, err := to.Call(cloud.Event{Names: names, Message: sent, Headers: d.Headers})
	return &views.CloudRequest{Call: call, Region: aws.Region}, err
}

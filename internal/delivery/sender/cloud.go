package sender

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"

	"github.com/waybill-project/waybill/internal/platform/awssts"
	"github.com/waybill-project/waybill/internal/webhook/attempt"
	"github.com/waybill-project/waybill/internal/webhook/cloud"
	"github.com/waybill-project/waybill/internal/webhook/credential"
	"github.com/waybill-project/waybill/internal/webhook/netpolicy"
)

// sendToCloud is Send for a queue, an event bus or a bucket. AWS's library signs the request, which then leaves as any other does.
func (s *Sender) sendToCloud(ctx context.Context, r Request, start time.Time) attempt.Outcome {
	id, err := s.identityFor(r)
	if err != nil {
		return attempt.Interruption(errorText(err, r))
	}
	key, err := awsKey(ctx, id, r)
	switch {
	case ctx.Err() != nil:
		return attempt.Interruption(errorText(context.Cause(ctx), r))
	case errors.Is(err, awssts.ErrDenied):
		return attempt.Failure(attempt.Auth, awssts.ErrDenied.Error(), time.Since(start))
	case err != nil:
		ours, _ := errors.AsType[*awssts.Failure](err)
		return attempt.Failure(attempt.Proxy, errorText(cmp.Or(ours, &awssts.Failure{Cause: "no response came in time"}), r), time.Since(start))
	}
	r.token = key.SessionToken
	call, err := r.call()
	if err != nil {
		return attempt.Interruption(errorText(err, r))
	}
	target, targetErr := netpolicy.Split(call.URL)
	header, signErr := signCall(ctx, call, key, r)
	if err := cmp.Or(targetErr, signErr); err != nil {
		return attempt.Interruption(errorText(err, r))
	}
	outcome := s.roundTrip(ctx, id.client, target, func() *http.Request {
		request := newPost(target, header, call.Body)
		request.Method = call.Method
		return request
	}, r, start)
	// Revoking a role's sessions shows as a denial.
	if trouble := cloud.TroubleOf(outcome.Refusal); id.role != nil && (trouble == cloud.UnknownKey || trouble == cloud.Denied) {
		id.role.Invalidate()
	}
	return outcome
}

// awsKey is the endpoint's own key, or a temporary one of its role.
func awsKey(ctx context.Context, id *identity, r Request) (aws.Credentials, error) {
	if id.role == nil {
		return aws.Credentials{AccessKeyID: r.Credentials.AWS.AccessKeyID, SecretAccessKey: r.Credentials.AWS.SecretAccessKey}, nil
	}
	ctx, cancel := context.WithTimeout(ctx, min(r.Timeout, credential.TokenTimeout))
	defer cancel()
	return id.role.Retrieve(ctx)
}

func (r Request) call() (cloud.Call, error) {
	headers, err := r.signedHeaders()
	if err != nil {
		return cloud.Call{}, err
	}
	to := cloud.Address{Kind: r.Kind, URL: r.URL, EventBus: r.Credentials.AWS.EventBus}
	return to.Call(cloud.Event{Names: r.Names, Message: r.Message, Headers: headers})
}

// signCall returns the call's headers with AWS's signature.
func signCall(ctx context.Context, call cloud.Call, key aws.Credentials, r Request) (http.Header, error) {
	request, err := http.NewRequestWithContext(ctx, call.Method, call.URL, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("User-Agent", "Waybill")
	for _, h := range call.Headers {
		request.Header.Set(h.Name, h.Value)
	}
	// A signer keeps derived keys by the key's id alone, so one that was shared would let a customer sign as another.
	signer := v4.NewSigner(func(o *v4.SignerOptions) { o.DisableURIPathEscaping = r.Kind == cloud.S3 })
	err = signer.SignHTTP(ctx, key, request, fmt.Sprintf("%x", sha256.Sum256(call.Body)), r.Kind.Code(), r.Credentials.AWS.Region, r.SentAt)
	return request.Header, err
}

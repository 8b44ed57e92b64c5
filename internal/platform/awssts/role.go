package awssts

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/waybill-project/waybill/internal/webhook/attempt"
)

// renewBefore is how long before its end that temporary credentials are renewed.
const renewBefore = 5 * time.Minute

// ErrDenied is the only failure that is the customer's: their role does not trust us, or is gone.
var ErrDenied = errors.New("AWS STS answered AccessDenied when we asked for the role")

// Role keeps the temporary credentials of one role. Callers that ask at once share one request.
type Role = aws.CredentialsCache

func cached(provider aws.CredentialsProvider) *Role {
	return aws.NewCredentialsCache(provider, func(o *aws.CredentialsCacheOptions) { o.ExpiryWindow = renewBefore })
}

// Role makes no request. Its errors are ErrDenied or a *Failure, and are fit for a customer to read.
func (c *Client) Role(roleARN, externalID string) *Role {
	return cached(aws.CredentialsProviderFunc(func(ctx context.Context) (aws.Credentials, error) {
		if c == nil {
			return aws.Credentials{}, &Failure{"roles are switched off"}
		}
		return c.assume(ctx, roleARN, &externalID)
	}))
}

// Failure is one of STS, or of our own identity there.
type Failure struct{ Cause string }

func (f *Failure) Error() string { return fmt.Sprintf("%s: %s", attempt.OurSTSFailure, f.Cause) }

func (c *Client) assume(ctx context.Context, roleARN string, externalID *string) (aws.Credentials, error) {
	// Our own identity is fetched first, so that an AccessDenied on the way to it is not taken for the customer's.
	if _, err := c.api.Options().Credentials.Retrieve(ctx); err != nil {
		c.noteFailure(ctx, err)
		return aws.Credentials{}, &Failure{"we could not get our own credentials"}
	}
	assumed, err := c.api.AssumeRole(ctx, &sts.AssumeRoleInput{RoleArn: &roleARN, RoleSessionName: new(sessionName), ExternalId: externalID})
	if codeOf(err) == "AccessDenied" {
		return aws.Credentials{}, ErrDenied
	}
	if err != nil || assumed.Credentials == nil {
		c.noteFailure(ctx, err)
		return aws.Credentials{}, &Failure{cmp.Or(codeOf(err), "no usable response came")}
	}
	got := assumed.Credentials
	return aws.Credentials{
		AccessKeyID: aws.ToString(got.AccessKeyId), SecretAccessKey: aws.ToString(got.SecretAccessKey), SessionToken: aws.ToString(got.SessionToken),
		CanExpire: true, Expires: aws.ToTime(got.Expiration),
	}, nil
}

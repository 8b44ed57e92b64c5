package awssts

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"

	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/webhook/cloud"
	"github.com/waybill-project/waybill/internal/webhook/credential"
)

var errUnchecked = fault.Busy("we could not reach AWS to check the role, so nothing was saved; this is our fault, so try again in a while")

// CheckRole refuses a role that we cannot assume, or that another account of ours could use too.
func (c *Client) CheckRole(ctx context.Context, roleARN, externalID string) error {
	if c == nil {
		return fault.Invalid(credential.RoleField, "cannot be used, because roles are not switched on here; give an access key")
	}
	ctx, cancel := context.WithTimeout(ctx, credential.TokenTimeout)
	defer cancel()
	principal, err := c.Principal(ctx)
	if err != nil {
		c.noteFailure(ctx, err)
		return errUnchecked
	}
	if strings.HasPrefix(roleARN, strings.TrimSuffix(principal, "root")) {
		return fault.Invalid(credential.RoleField, "is in our own AWS account; give a role in yours")
	}
	if _, err := c.assume(ctx, roleARN, &externalID); errors.Is(err, ErrDenied) {
		return fault.Invalid(credential.RoleField, "could not be assumed (AccessDenied); check that it exists, and that its trust policy allows %s with the external id %s", principal, externalID)
	} else if err != nil {
		return errUnchecked
	}
	// A role that takes any external id is as open as one that asks for none.
	for _, other := range []*string{nil, new(rand.Text())} {
		if _, err := c.assume(ctx, roleARN, other); err == nil {
			return fault.Invalid(credential.RoleField, "can be assumed without your external id, so our other customers could use it; have its trust policy demand that sts:ExternalId equals %s", externalID)
		} else if !errors.Is(err, ErrDenied) {
			return errUnchecked
		}
	}
	return nil
}

// CheckKey refuses a key for Amazon's services that STS says is wrong. It needs no permission.
// A key works without STS, so it passes if that is off, down, or in another part of AWS.
func (c *Client) CheckKey(ctx context.Context, key credential.AWS) error {
	if c == nil || cloud.Partition(key.Region) != cloud.Partition(c.region) {
		return nil
	}
	_, err := c.api.GetCallerIdentity(ctx, &sts.GetCallerIdentityInput{}, func(o *sts.Options) {
		o.Credentials = credentials.NewStaticCredentialsProvider(key.AccessKeyID, key.SecretAccessKey, "")
	})
	switch code := codeOf(err); cloud.TroubleOf(&code) {
	case cloud.UnknownKey:
		return fault.Invalid(credential.KeyIDField, "is not an active key at AWS (%s); a new one takes a few seconds to work", code)
	case cloud.BadSignature:
		return fault.Invalid(credential.SecretKeyField, "is not that key's secret, says AWS (%s)", code)
	}
	return nil
}

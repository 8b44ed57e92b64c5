// Package awssts assumes customers' AWS roles. It alone holds Waybill's own identity,
// and signs with that only what goes to the STS that the operator has named.
package awssts

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"
	"strings"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/endpointcreds"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go"

	"github.com/waybill-project/waybill/internal/platform/config"
	"github.com/waybill-project/waybill/internal/webhook/cloud"
	"github.com/waybill-project/waybill/internal/webhook/credential"
)

const (
	// sessionName shows in a customer's CloudTrail.
	sessionName = "webhooks"
	// ecsAgent is where ECS serves a task's credentials, under the path that it puts in the environment.
	ecsAgent = "http://169.254.170.2"
)

// Client talks to STS. It is nil while roles are off.
type Client struct {
	api    *sts.Client
	region string
	log    *slog.Logger
	// account is the operator's, once STS has told it.
	account atomic.Pointer[string]
}

// New makes no request. It returns nil unless the operator has set where STS is.
func New(s config.AWS, log *slog.Logger) *Client {
	if s.STSURL == "" {
		return nil
	}
	options := sts.Options{
		BaseEndpoint: &s.STSURL, Region: cmp.Or(cloud.RegionOf(s.STSURL), cloud.DefaultRegion),
		HTTPClient: awshttp.NewBuildableClient().WithTimeout(credential.TokenTimeout), Retryer: aws.NopRetryer{},
	}
	options.Credentials = cached(ownIdentity(s, options))
	return &Client{api: sts.New(options), region: options.Region, log: log}
}

// ownIdentity is the one that the environment names. No file is searched for, and no instance's metadata is asked.
func ownIdentity(s config.AWS, options sts.Options) aws.CredentialsProvider {
	switch {
	case s.HasKey():
		return credentials.NewStaticCredentialsProvider(s.AccessKeyID, s.SecretAccessKey, s.SessionToken)
	case s.HasWebIdentity():
		return stscreds.NewWebIdentityRoleProvider(sts.New(options), s.RoleARN, stscreds.IdentityTokenFile(s.WebIdentityTokenFile))
	}
	return endpointcreds.New(cmp.Or(s.ContainerURL, ecsAgent+s.ContainerPath), func(o *endpointcreds.Options) {
		o.HTTPClient, o.Retryer = options.HTTPClient, options.Retryer
		if s.ContainerTokenFile != "" {
			o.AuthorizationTokenProvider = endpointcreds.TokenProviderFunc(func() (string, error) {
				token, err := os.ReadFile(s.ContainerTokenFile)
				return strings.TrimSpace(string(token)), err
			})
		}
	})
}

// Principal names the operator's AWS account, as a role's trust policy does.
func (c *Client) Principal(ctx context.Context) (string, error) {
	account, err := c.ownAccount(ctx)
	if err != nil {
		return "", err
	}
	return "arn:" + cloud.Partition(c.region) + ":iam::" + account + ":root", nil
}

func (c *Client) ownAccount(ctx context.Context) (string, error) {
	if known := c.account.Load(); known != nil {
		return *known, nil
	}
	who, err := c.api.GetCallerIdentity(ctx, &sts.GetCallerIdentityInput{})
	if err != nil {
		return "", err
	}
	if who.Account == nil {
		return "", errors.New("STS answered without an account")
	}
	c.account.Store(who.Account)
	return *who.Account, nil
}

// codeOf is STS's error code, or "" if it gave none.
func codeOf(err error) string {
	if refusal, ok := errors.AsType[smithy.APIError](err); ok {
		return refusal.ErrorCode()
	}
	return ""
}

// noteFailure logs the whole of an error that is ours, since a customer is shown only its code.
func (c *Client) noteFailure(ctx context.Context, err error) {
	c.log.ErrorContext(ctx, "AWS STS failed; check WAYBILL_AWS_STS_URL and Waybill's own AWS identity", "error", err)
}

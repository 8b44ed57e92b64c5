package config

import (
	"errors"
	"fmt"
)

// AWS switches roles on, and holds Waybill's own identity under the names that AWS's tools use.
type AWS struct {
	STSURL string `env:"WAYBILL_AWS_STS_URL"`

	AccessKeyID     string `env:"AWS_ACCESS_KEY_ID"`
	SecretAccessKey string `env:"AWS_SECRET_ACCESS_KEY"`
	SessionToken    string `env:"AWS_SESSION_TOKEN"`
	// EKS sets these two for a service account that has a role.
	RoleARN              string `env:"AWS_ROLE_ARN"`
	WebIdentityTokenFile string `env:"AWS_WEB_IDENTITY_TOKEN_FILE"`
	// ECS sets the first of these, and EKS Pod Identity the other two.
	ContainerPath      string `env:"AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"`
	ContainerURL       string `env:"AWS_CONTAINER_CREDENTIALS_FULL_URI"`
	ContainerTokenFile string `env:"AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"`
}

// HasKey reports whether the identity is an access key.
func (a AWS) HasKey() bool { return a.AccessKeyID != "" && a.SecretAccessKey != "" }

// HasWebIdentity reports whether the identity is a role that a token is exchanged for.
func (a AWS) HasWebIdentity() bool { return a.RoleARN != "" && a.WebIdentityTokenFile != "" }

func (a AWS) check() error {
	switch {
	case a.STSURL == "":
		return nil
	case !IsWebURL(a.STSURL):
		return fmt.Errorf("WAYBILL_AWS_STS_URL is %q; it must be a URL, such as https://sts.us-east-1.amazonaws.com", a.STSURL)
	case !a.HasKey() && !a.HasWebIdentity() && a.ContainerPath+a.ContainerURL == "":
		return errors.New("WAYBILL_AWS_STS_URL is set, but Waybill has no AWS identity to assume roles with; " +
			"set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or give its ECS task or its Kubernetes service account a role")
	}
	return nil
}

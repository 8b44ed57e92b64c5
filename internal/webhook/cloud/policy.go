package cloud

import (
	"encoding/json"
	"net/url"
	"strings"

	"github.com/waybill-project/waybill/internal/webhook/netpolicy"
)

// Target is what a finding needs to know of where an endpoint's events go.
type Target struct {
	Kind Kind
	// Resource is the ARN that a policy must name. It is empty if the URL does not tell.
	Resource string
}

// Target is for an address that Complete has passed.
func (a Address) Target() Target {
	target, _ := netpolicy.Split(a.URL)
	path, _ := url.PathUnescape(strings.TrimSuffix(target.Path, "/"))
	lead := "arn:" + Partition(a.Region) + ":" + a.Kind.Code() + ":"
	switch queue := queuePath.FindStringSubmatch(path); {
	case a.Kind == SQS && queue != nil:
		return Target{a.Kind, lead + a.Region + ":" + queue[2] + ":" + queue[3]}
	case a.Kind == EventBridge && IsName(a.EventBus):
		return Target{a.Kind, a.EventBus}
	case a.Kind == EventBridge:
		return Target{a.Kind, lead + a.Region + ":*:event-bus/" + a.EventBus}
	case a.Kind == S3 && a.AtAmazon():
		return Target{a.Kind, lead + "::" + strings.TrimPrefix(bucketOf(target.Host)+path, "/") + "/*"}
	}
	return Target{Kind: a.Kind}
}

type statement struct {
	Effect    string
	Principal *principal `json:",omitempty"`
	Action    string
	Resource  string     `json:",omitempty"`
	Condition *condition `json:",omitempty"`
}

type principal struct{ AWS string }

type condition struct {
	StringEquals struct {
		ExternalID string `json:"sts:ExternalId"`
	}
}

// Policy is the IAM policy that lets a key or a role send to the target, and nothing more. It is empty without a Resource.
func (t Target) Policy() string {
	if t.Resource == "" {
		return ""
	}
	return allow(statement{Action: t.Kind.Action(), Resource: t.Resource})
}

// TrustPolicy lets the operator assume a role for one account only.
func TrustPolicy(operator, externalID string) string {
	var only condition
	only.StringEquals.ExternalID = externalID
	return allow(statement{Principal: &principal{operator}, Action: "sts:AssumeRole", Condition: &only})
}

func allow(s statement) string {
	s.Effect = "Allow"
	text, _ := json.MarshalIndent(struct { // strings always marshal
		Version   string
		Statement statement
	}{"2012-10-17", s}, "", "  ")
	return string(text)
}

package cloud

import (
	"cmp"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/aws/smithy-go/encoding/httpbinding"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/input"
	"github.com/waybill-project/waybill/internal/webhook/netpolicy"
)

const (
	// DefaultRegion is what services other than Amazon's take when they have no regions.
	DefaultRegion = "us-east-1"

	regionField    = "aws.region"
	busField       = "aws.event_bus"
	regionPattern  = `[a-z]{2,4}(?:-[a-z]+)+-[0-9]+`
	maxPrefixBytes = 900
	maxRegionBytes = 64
	maxBusBytes    = 400
)

var (
	// amazonHost captures the bucket, the service and the region. The first and the last may be empty.
	amazonHost = regexp.MustCompile(`^(?:(.+)\.)?(sqs|events|s3|sts)(?:-fips)?(?:\.dualstack)?(?:[.-](` + regionPattern + `))?(?:\.vpce)?\.(?:amazonaws\.com(?:\.cn)?|api\.aws)(?::443)?$`)
	// arn captures the service, the region, the account and the resource.
	arn = regexp.MustCompile(`^(?i:arn:aws[a-z-]*:([a-z0-9]+):([a-z0-9-]*)):([0-9]*):(.+)$`)
	// queuePath captures what comes before the account, the account, and the queue's name.
	queuePath    = regexp.MustCompile(`^(.*/)([0-9]{12})/([\w-]+(?:\.fifo)?)$`)
	amazonRegion = regexp.MustCompile(`^` + regionPattern + `$`)
	anyRegion    = regexp.MustCompile(`^[a-z0-9_-]+$`)
	bucketName   = regexp.MustCompile(`^[a-z0-9][a-z0-9.-]+[a-z0-9]$`)
	busName      = regexp.MustCompile(`^(?:arn:aws[a-z-]*:events:[a-z0-9-]+:[0-9]{12}:event-bus/)?[\w./-]+$`)
)

// Address says where an endpoint's events go.
type Address struct {
	Kind                  Kind
	URL, Region, EventBus string
}

// place is what a URL or an ARN tells of itself. Any field may be empty.
type place struct{ service, region, account, name string }

func placeOf(typed string) place {
	typed = strings.TrimSpace(typed)
	if m := arn.FindStringSubmatch(typed); m != nil {
		return place{strings.ToLower(m[1]), strings.ToLower(m[2]), m[3], m[4]}
	}
	if scheme, name, _ := strings.Cut(typed, "://"); strings.EqualFold(scheme, "s3") {
		return place{service: "s3", name: name}
	}
	target, _ := netpolicy.Split(typed) // a URL that cannot be read tells nothing
	if m := amazonHost.FindStringSubmatch(target.Host); m != nil {
		return place{service: m[2], region: m[3]}
	}
	return place{}
}

// RegionOf is the region that a URL of Amazon's or an ARN names, or else "".
func RegionOf(typed string) string { return placeOf(typed).region }

// KindOf tells the kind from a URL of Amazon's, an ARN or an s3:// address. Anything else is HTTP.
func KindOf(typed string) Kind {
	code := placeOf(typed).service
	for kind, s := range services {
		if s.code == code {
			return kind
		}
	}
	return HTTP
}

// IsName reports whether the text is an ARN or an s3:// address, which no plain endpoint can have.
func IsName(typed string) bool { return placeOf(typed).name != "" }

// AtAmazon reports whether the service is Amazon's own, and not one that speaks its language.
func (a Address) AtAmazon() bool { return placeOf(a.URL).service != "" }

// Complete checks an address as it was typed, and fills in what follows from the rest of it or from
// the address before. The caller still checks the URL against the network policy.
func (a Address) Complete(before Address) (Address, error) {
	a.URL, a.Region, a.EventBus = strings.TrimSpace(a.URL), input.Fold(a.Region), strings.TrimSpace(a.EventBus)
	if named := placeOf(a.URL); named.service != "" && named.service != a.Kind.Code() {
		return a, fault.Invalid("url", "is of the service %s, and this endpoint sends to an %s %s", named.service, a.Kind.Name(), a.Kind.Thing())
	}
	if strings.Contains(a.URL, netpolicy.Masked) {
		return a, fault.Invalid("url", "still has **** in place of a name; type the whole of it")
	}
	if a.Kind == EventBridge && IsName(a.URL) {
		a.URL, a.EventBus = "", a.URL
	}
	a.Region, a.EventBus = a.newRegion(before), cmp.Or(a.EventBus, before.EventBus)
	if a.URL == before.URL && a.AtAmazon() {
		a.URL = strings.Replace(a.URL, "."+before.Region+".", "."+a.Region+".", 1)
	}
	if a.URL == "" && a.Kind != EventBridge {
		return a, fault.Invalid("url", "is required")
	}
	if err := cmp.Or(a.checkBus(), a.checkRegion()); err != nil {
		return a, err
	}
	var err error
	if a.URL, err = a.expand(); err != nil {
		return a, err
	}
	a.URL, err = a.tidyURL()
	return a, err
}

// newRegion prefers what an edit has changed, so that pasting a queue of another region is enough.
func (a Address) newRegion(before Address) string {
	switch {
	case a.Region != "" && a.Region != before.Region:
		return a.Region
	case a.URL != before.URL && RegionOf(a.URL) != "":
		return RegionOf(a.URL)
	case a.EventBus != before.EventBus && RegionOf(a.EventBus) != "":
		return RegionOf(a.EventBus)
	case before.Region == "" && a.Kind == S3 && !a.AtAmazon():
		return DefaultRegion
	}
	return before.Region
}

func (a Address) checkRegion() error {
	if a.Region == "" {
		return fault.Invalid(regionField, "is required, as in eu-west-1, because the address names none")
	}
	if len(a.Region) > maxRegionBytes || !anyRegion.MatchString(a.Region) || (a.AtAmazon() || a.URL == "") && !amazonRegion.MatchString(a.Region) {
		return fault.Invalid(regionField, "must be a region's code, such as eu-west-1")
	}
	for _, named := range []string{RegionOf(a.URL), RegionOf(a.EventBus)} {
		if named != "" && named != a.Region {
			return fault.Invalid(regionField, "is %s, but the %s's address says %s", a.Region, a.Kind.Thing(), named)
		}
	}
	return nil
}

func (a Address) checkBus() error {
	switch {
	case a.Kind != EventBridge && a.EventBus != "":
		return fault.Invalid(busField, "is only for EventBridge")
	case a.Kind == EventBridge && (len(a.EventBus) > maxBusBytes || !busName.MatchString(a.EventBus)):
		return fault.Invalid(busField, "must be the name of an event bus, such as default, or its ARN")
	}
	return nil
}

// expand turns an ARN, an s3:// address or no URL at all into Amazon's URL.
func (a Address) expand() (string, error) {
	named := placeOf(a.URL)
	host := a.Kind.Code() + "." + a.Region + ".amazonaws.com"
	if Partition(a.Region) == "aws-cn" {
		host += ".cn"
	}
	switch {
	case a.URL == "":
		return "https://" + host, nil
	case named.name == "":
		return a.URL, nil
	case a.Kind == SQS:
		return "https://" + host + "/" + named.account + "/" + named.name, nil
	}
	bucket, prefix, _ := strings.Cut(strings.TrimSuffix(named.name, "*"), "/")
	bucket, prefix = strings.ToLower(bucket), httpbinding.EscapePath(prefix, false)
	if !bucketName.MatchString(bucket) || named.account != "" {
		return "", fault.Invalid("url", "must name a bucket, as in s3://my-bucket/webhooks")
	}
	if strings.Contains(bucket, ".") { // Amazon's certificate does not cover such a host
		return "https://" + host + "/" + bucket + "/" + prefix, nil
	}
	return "https://" + bucket + "." + host + "/" + prefix, nil
}

// tidyURL spells the path as a signature does.
func (a Address) tidyURL() (string, error) {
	target, err := netpolicy.Split(a.URL)
	if err != nil {
		return "", err
	}
	path, err := url.PathUnescape(strings.TrimRight(target.Path, "/"))
	switch segments := strings.Split(path, "/")[1:]; {
	case strings.HasSuffix(target.Host, "console.aws.amazon.com"):
		return "", fault.Invalid("url", "is a page of the AWS console; copy the %s's ARN from that page", a.Kind.Thing())
	case target.Query != "" || target.Authorization != "":
		return "", fault.Invalid("url", "must have no query, user name or password; the key has fields of its own")
	case err != nil || len(path) > maxPrefixBytes || slices.ContainsFunc(segments, func(s string) bool { return s == "" || s == "." || s == ".." }):
		return "", fault.Invalid("url", "must have a path of up to %d bytes, without //, /../ or a stray %%", maxPrefixBytes)
	case a.Kind == SQS && !queuePath.MatchString(path):
		return "", fault.Invalid("url", "must be a queue's URL or ARN, as in https://sqs.eu-west-1.amazonaws.com/123456789012/orders")
	case a.Kind == S3 && a.AtAmazon() && bucketOf(target.Host)+path == "":
		return "", fault.Invalid("url", "must name a bucket, as in s3://my-bucket/webhooks")
	case a.Kind == S3 && path == "" && bareHost.MatchString(target.Host):
		return "", fault.Invalid("url", "must end in the bucket's name, as in https://storage.example.com/my-bucket")
	}
	return target.Scheme + "://" + target.Host + httpbinding.EscapePath(path, false), nil
}

// bareHost matches an IP address, or a name too short to begin with a bucket's.
var bareHost = regexp.MustCompile(`^(\[.*\]|[\d.]+|[^.]+)(:\d+)?$`)

// bucketOf is the bucket in a host of Amazon's, or "" if that is in the path.
func bucketOf(host string) string {
	if m := amazonHost.FindStringSubmatch(host); m != nil && !strings.Contains(host, ".vpce.") {
		return m[1]
	}
	return ""
}

// Partition is the part of AWS that a region is in. Keys and roles work in one only.
func Partition(region string) string {
	switch {
	case strings.HasPrefix(region, "cn-"):
		return "aws-cn"
	case strings.HasPrefix(region, "us-gov-"):
		return "aws-us-gov"
	}
	return "aws"
}

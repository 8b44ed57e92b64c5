package cloud

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/webhook/message"
	"github.com/waybill-project/waybill/internal/webhook/signature"
)

const orders = "https://sqs.eu-west-1.amazonaws.com/123456789012/orders"

func TestWhatIsPastedFillsInTheRest(t *testing.T) {
	for _, c := range []struct {
		typed                 Address
		url, region, resource string
	}{
		{Address{SQS, " " + orders + "/ ", "", ""}, orders, "eu-west-1", "arn:aws:sqs:eu-west-1:123456789012:orders"},
		{Address{SQS, "ARN:AWS-CN:SQS:CN-NORTH-1:123456789012:A.fifo", "", ""}, "https://sqs.cn-north-1.amazonaws.com.cn/123456789012/A.fifo", "cn-north-1", "arn:aws-cn:sqs:cn-north-1:123456789012:A.fifo"},
		{Address{EventBridge, "", " US-EAST-2 ", "default"}, "https://events.us-east-2.amazonaws.com", "us-east-2", "arn:aws:events:us-east-2:*:event-bus/default"},
		{Address{EventBridge, "arn:aws:events:eu-west-1:123456789012:event-bus/shop", "", ""}, "https://events.eu-west-1.amazonaws.com", "eu-west-1", "arn:aws:events:eu-west-1:123456789012:event-bus/shop"},
		{Address{S3, "S3://logs/from shop/", "eu-west-1", ""}, "https://logs.s3.eu-west-1.amazonaws.com/from%20shop", "eu-west-1", "arn:aws:s3:::logs/from shop/*"},
		{Address{S3, "arn:aws:s3:::logs.example.com/*", "eu-west-1", ""}, "https://s3.eu-west-1.amazonaws.com/logs.example.com", "eu-west-1", "arn:aws:s3:::logs.example.com/*"},
		{Address{S3, "https://logs.s3-us-west-2.amazonaws.com", "", ""}, "https://logs.s3-us-west-2.amazonaws.com", "us-west-2", "arn:aws:s3:::logs/*"},
		{Address{S3, "https://storage.example.com/logs/a=b", "", ""}, "https://storage.example.com/logs/a%3Db", DefaultRegion, ""},
	} {
		got, err := c.typed.Complete(Address{})
		if err != nil || got.URL != c.url || got.Region != c.region || got.Target().Resource != c.resource {
			t.Errorf("%v: got %v and %v, %v", c.typed, got, got.Target(), err)
		}
		if again, err := got.Complete(got); err != nil || again != got {
			t.Errorf("saved again, %v is %v, %v", got, again, err)
		}
	}
}

func TestEditToAnotherRegionNeedsOnlyOneField(t *testing.T) {
	bucket, bus := Address{S3, "https://logs.s3.eu-west-1.amazonaws.com", "eu-west-1", ""}, Address{EventBridge, "https://events.eu-west-1.amazonaws.com", "eu-west-1", "shop"}
	for _, c := range [][2]Address{
		{{SQS, orders, "eu-west-1", ""}, {SQS, "arn:aws:sqs:us-east-2:123456789012:orders", "eu-west-1", ""}},
		{bucket, {S3, bucket.URL, "us-east-2", ""}},
		{bus, {EventBridge, bus.URL, "eu-west-1", "arn:aws:events:us-east-2:123456789012:event-bus/shop"}},
	} {
		if got, err := c[1].Complete(c[0]); err != nil || got.Region != "us-east-2" || RegionOf(got.URL) != "us-east-2" {
			t.Errorf("%v: got %v, %v", c[1], got, err)
		}
	}
}

func TestBadAddressSaysWhatIsWrong(t *testing.T) {
	for want, typed := range map[string]Address{
		"address says eu-west-1":   {SQS, orders, "us-east-1", ""},
		"is of the service sns":    {SQS, "arn:aws:sns:eu-west-1:123456789012:orders", "", ""},
		"must be a queue's URL":    {SQS, "https://sqs.eu-west-1.amazonaws.com/orders", "", ""},
		"page of the AWS console":  {S3, "https://eu-west-1.console.aws.amazon.com/s3/buckets/logs?region=eu-west-1", "", ""},
		"must be a region's code":  {EventBridge, "", "example.com/", "default"},
		"name of an event bus":     {EventBridge, "", "eu-west-1", ""},
		"only for EventBridge":     {SQS, orders, "", "default"},
		"address names none":       {S3, "https://logs.s3.amazonaws.com", "", ""},
		"end in the bucket's name": {S3, "https://192.0.2.7:9000/", "eu-west-1", ""},
		"must name a bucket":       {S3, "s3://example.com#/", "eu-west-1", ""},
		"must have no query":       {S3, "https://key:secret@storage.example.com/logs", "", ""},
		"still has ****":           {S3, "https://storage.example.com/****/a", "", ""},
		"without //":               {S3, "https://storage.example.com/logs/../a", "", ""},
	} {
		if _, err := typed.Complete(Address{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v: got %v, want %q", typed, err, want)
		}
	}
}

func TestFIFOMessageHasAGroupAndAttributesThatSQSTakes(t *testing.T) {
	for key, want := range map[string]string{"": "ep_1", "order:42": "order:42", "Zoë's order": "hashed", "order 42": "hashed"} {
		m := message.Message{EventID: "evt_1", EventType: "a.b", Payload: []byte("{}"), Version: "2026-01-01", Test: true, OrderingKey: key}
		headers, err := m.Headers(signature.NewSecret(), time.Now())
		if err != nil {
			t.Fatal(err)
		}
		call, err := Address{Kind: SQS, URL: orders + ".fifo"}.Call(Event{Names{EndpointID: "ep_1"}, m, headers})
		var sent sqsMessage
		if err != nil || json.Unmarshal(call.Body, &sent) != nil {
			t.Fatalf("%v: %s", err, call.Body)
		}
		if sent.Group != want && (want != "hashed" || len(sent.Group) != 64) {
			t.Errorf("the key %q has the group %q", key, sent.Group)
		}
		if len(sent.Attributes) > 10 || sent.Attributes[message.VersionHeader].StringValue != m.Version {
			t.Errorf("the attributes are %v", sent.Attributes)
		}
	}
}

package clouds_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/eventbridge"
	bustypes "github.com/aws/aws-sdk-go-v2/service/eventbridge/types"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/waybill-project/waybill/internal/platform/config"
	"github.com/waybill-project/waybill/internal/report/history"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
	"github.com/waybill-project/waybill/web/api"
)

var bucketKey = api.AWS{AccessKeyID: testenv.SeaweedWriter, SecretAccessKey: testenv.SeaweedSecret}

func payloadOf(bytes int) string { return `{"a":"` + strings.Repeat("x", bytes-len(`{"a":""}`)) + `"}` }

func withBus(key api.AWS, bus string) api.AWS {
	key.EventBus = bus
	return key
}

func queueGetsTheBytesAndTheSignature(t *testing.T, at servers) {
	s, first, second := newScene(t, config.AWS{}), at.moto.queue(t, "plain"), at.moto.queue(t, "moved")
	e := s.add(request{Kind: " SQS ", URL: first.url, AWS: at.moto.user(t, "sender", "sqs:SendMessage")})
	s.startWorker()
	for _, payload := range []string{oddPayload, payloadOf(1000 << 10)} {
		d := s.send("order.paid", payload, history.Delivered)
		got := first.take(1)[0]
		site.WantSigned(t, got.Request, e.Secret, payload)
		if got.Header.Get("webhook-id") != d.EventID || got.Header.Get("webhook-event-type") != "order.paid" || got.group != "" {
			t.Errorf("the message has %v, and the group %q", got.Header, got.group)
		}
	}

	// The form holds no secret, and an edit keeps the saved one.
	s.owner.Get("/a/acme/endpoints/"+e.ID+"/edit").Form("main form").Submit("url", second.url, "transform", `{"kind": type}`).Want(303)
	s.send("order.paid", oddPayload, history.Delivered)
	site.WantSigned(t, second.take(1)[0].Request, e.Secret, `{"kind":"order.paid"}`)
}

func fifoQueueDropsARetryAndTakesAReplay(t *testing.T, at servers) {
	s, q, way := newScene(t, config.AWS{}), at.moto.queue(t, "orders.fifo"), newFront(t, at.moto.URL)
	e := s.add(request{Kind: "sqs", URL: way.URL + q.path, AWS: at.moto.key, Ordered: true, RetryPolicy: "quick"})
	way.play(func(_ http.ResponseWriter, r *http.Request) {
		way.proxy.ServeHTTP(httptest.NewRecorder(), r)
		panic(http.ErrAbortHandler) // the queue has the message, and its answer is lost
	})
	var ids []string
	for n := range 3 {
		ids = append(ids, s.Publish(s.scope, "order.paid", fmt.Sprintf(`{"n":%d}`, n)).Deliveries[0].ID)
	}
	s.startWorker()
	s.WaitState(s.scope, ids[2], history.Delivered)
	for n, got := range q.take(3) {
		if site.WantSigned(t, got.Request, e.Secret, fmt.Sprintf(`{"n":%d}`, n)); got.group != e.ID {
			t.Errorf("message %d has the group %q", n, got.group)
		}
	}
	if n := len(s.Delivery(s.scope, ids[0]).Attempts); n != 2 {
		t.Errorf("the first event took %d attempts, want 2", n)
	}
	for range 2 {
		s.replay(s.Delivery(s.scope, ids[0]))
		site.WantSigned(t, q.take(1)[0].Request, e.Secret, `{"n":0}`)
	}
}

// bus makes an event bus, whose rule passes the events that match to a queue.
func (m moto) bus(t *testing.T, name, pattern string) queue {
	t.Helper()
	q, client := m.queue(t, name), eventbridge.NewFromConfig(clientConfig(m.URL, m.key))
	_, err := client.CreateEventBus(t.Context(), &eventbridge.CreateEventBusInput{Name: &name})
	testenv.Must(t, err)
	_, err = client.PutRule(t.Context(), &eventbridge.PutRuleInput{Name: &name, EventBusName: &name, EventPattern: &pattern})
	testenv.Must(t, err)
	target := bustypes.Target{Id: &name, Arn: new("arn:aws:sqs:" + region + ":" + motoAccount + ":" + name)}
	_, err = client.PutTargets(t.Context(), &eventbridge.PutTargetsInput{Rule: &name, EventBusName: &name, Targets: []bustypes.Target{target}})
	testenv.Must(t, err)
	return q
}

func busGetsAnEnvelopeThatRulesMatch(t *testing.T, at servers) {
	s := newScene(t, config.AWS{})
	q := at.moto.bus(t, "shop", `{"source": ["webhooks"], "detail-type": ["order.paid"], "detail": {"payload": {"z": [1.1]}}}`)
	e := s.add(request{Kind: "eventbridge", URL: at.moto.URL, AWS: withBus(at.moto.user(t, "putter", "events:PutEvents"), "shop")})
	s.startWorker()
	s.send("order.paid", `["no object, and no match"]`, history.Delivered)
	s.send("order.paid", oddPayload, history.Delivered)
	var event struct {
		Detail struct {
			Headers map[string]string
			Body    string
		}
	}
	s.Must(json.Unmarshal(q.take(1)[0].Body, &event))
	site.WantSigned(t, rig.Request{Header: headerOf(event.Detail.Headers), Body: []byte(event.Detail.Body)}, e.Secret, oddPayload)
}

func headerOf(values map[string]string) http.Header {
	header := http.Header{}
	for name, value := range values {
		header.Set(name, value)
	}
	return header
}

type bucket struct {
	t      *testing.T
	client *s3.Client
	name   string
}

func (at servers) bucket(t *testing.T, name string) bucket {
	t.Helper()
	b := bucket{t, s3.NewFromConfig(clientConfig(at.seaweed, bucketKey), func(o *s3.Options) { o.UsePathStyle, o.DisableLogOutputChecksumValidationSkipped = true, true }), name}
	// The server logs that it has started just before it listens.
	testenv.Eventually(t, "SeaweedFS to make a bucket", func() bool {
		_, err := b.client.CreateBucket(t.Context(), &s3.CreateBucketInput{Bucket: &name})
		return err == nil
	})
	return b
}

// object reads a delivery's, with its metadata as headers.
func (b bucket) object(prefix string, d history.Delivery) rig.Request {
	b.t.Helper()
	key := prefix + d.CreatedAt.UTC().Format("2006/01/02/") + d.EventID + ".json"
	got, err := b.client.GetObject(b.t.Context(), &s3.GetObjectInput{Bucket: &b.name, Key: &key})
	testenv.Must(b.t, err)
	defer got.Body.Close()
	body, err := io.ReadAll(got.Body)
	testenv.Must(b.t, err)
	return rig.Request{Header: headerOf(got.Metadata), Body: body}
}

func bucketGetsOneObjectForEachEvent(t *testing.T, at servers) {
	s, b := newScene(t, config.AWS{}), at.bucket(t, "archive")
	e := s.add(request{Kind: "s3", URL: at.seaweed + "/archive/from=shop/a+b%20é/", AWS: bucketKey})
	s.startWorker()
	for _, payload := range []string{oddPayload, payloadOf(rig.MaxPayloadBytes)} {
		d := s.send("order.paid", payload, history.Delivered)
		s.replay(d)
		site.WantSigned(t, b.object("from=shop/a+b é/", d), e.Secret, payload)
	}
	listed, err := b.client.ListObjectsV2(t.Context(), &s3.ListObjectsV2Input{Bucket: &b.name})
	if s.Must(err); len(listed.Contents) != 2 {
		t.Errorf("two events and their replays made %d objects", len(listed.Contents))
	}
	s.WantCount(4, "attempts WHERE succeeded(status, refusal)")
}

func curlOnThePageReachesTheService(t *testing.T, at servers) {
	s, q, b := newScene(t, config.AWS{}), at.moto.queue(t, "pasted"), at.bucket(t, "pasted")
	paste := func(r request) (made, history.Delivery) {
		e := s.add(r)
		d := s.Delivery(s.scope, s.Publish(s.scope, r.EventTypes[0], oddPayload).Deliveries[0].ID)
		sh := exec.CommandContext(t.Context(), "sh")
		sh.Env = []string{"PATH=" + os.Getenv("PATH"), "AWS_ACCESS_KEY_ID=" + r.AWS.AccessKeyID, "AWS_SECRET_ACCESS_KEY=" + r.AWS.SecretAccessKey}
		sh.Stdin = strings.NewReader(s.page(d).Find("#curl-text").Text() + " --fail-with-body --silent --show-error")
		if printed, err := sh.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v: %s", r.Kind, err, printed)
		}
		return e, d
	}
	e, _ := paste(request{Kind: "sqs", URL: q.url, AWS: at.moto.key, EventTypes: []string{"to.queue"}})
	site.WantSigned(t, q.take(1)[0].Request, e.Secret, oddPayload)
	e, d := paste(request{Kind: "s3", URL: at.seaweed + "/pasted", AWS: bucketKey, EventTypes: []string{"to.bucket"}})
	site.WantSigned(t, b.object("", d), e.Secret, oddPayload)
}

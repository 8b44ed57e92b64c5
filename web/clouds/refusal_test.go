package clouds_test

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/waybill-project/waybill/internal/catalog/retrypolicy"
	"github.com/waybill-project/waybill/internal/delivery/resend"
	"github.com/waybill-project/waybill/internal/platform/config"
	"github.com/waybill-project/waybill/internal/report/history"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/web/api"
)

func hang(w http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body) // until then the server does not see its client leave
	rig.Hang(w, r)
}

func withSecret(key api.AWS, secret string) api.AWS {
	key.SecretAccessKey = secret
	return key
}

func refusalsAreExplainedInTheServicesWords(t *testing.T, at servers) {
	s, q, key := newScene(t, config.AWS{}), at.moto.queue(t, "picky"), at.moto.key
	at.bucket(t, "picky")
	_, err := q.client.SetQueueAttributes(t.Context(), &sqs.SetQueueAttributesInput{QueueUrl: &q.url, Attributes: map[string]string{"MaximumMessageSize": "262144"}})
	s.Must(err)
	idle, bucket := at.moto.user(t, "idle", "sqs:ListQueues"), at.seaweed+"/picky"
	// These play what only Amazon's own services say.
	playing := func(status int, body string) string { return testenv.Serve(t, answer(status, body)) }
	s.startWorker()
	for i, c := range []struct {
		kind, url string
		aws       api.AWS
		payload   string
		want      []string
	}{
		{"sqs", q.url + "-gone", key, "", []string{"400 ", "SQS has no such queue"}},
		{"sqs", q.url, idle, "", []string{"403 AccessDenied", `"Action": "sqs:SendMessage"`, `"Resource": "arn:aws:sqs:eu-west-1:123456789012:picky"`}},
		{"sqs", q.url, withSecret(key, "hunter2"), "", []string{"SignatureDoesNotMatch", "secret access key again"}},
		{"sqs", q.url, key, payloadOf(rig.MaxPayloadBytes), []string{"400 InvalidParameterValue", "larger than the queue takes"}},
		{"sqs", playing(400, `{"__type": "com.amazonaws.sqs#InvalidMessageContents", "message": "hunter2"}`) + q.path, key, "", []string{"a character that SQS refuses"}},
		{"sqs", playing(200, "Welcome") + q.path, key, "", []string{"200, but refused: unconfirmed", "leads to SQS itself"}},
		{"eventbridge", at.moto.URL, withBus(idle, "default"), "", []string{"AccessDenied", `"Resource": "arn:aws:events:eu-west-1:*:event-bus/default"`}},
		{"eventbridge", playing(200, `{"FailedEntryCount": 1, "Entries": [{"ErrorCode": "MalformedDetail"}]}`), withBus(key, "default"), "", []string{"200, but refused: MalformedDetail", "EventBridge could not read"}},
		{"s3", bucket, withSecret(bucketKey, "wrong"), "", []string{"403 SignatureDoesNotMatch"}},
		{"s3", bucket, key, "", []string{"403 InvalidAccessKeyId", "S3 does not know the access key"}},
		{"s3", bucket, api.AWS{AccessKeyID: testenv.SeaweedReader, SecretAccessKey: testenv.SeaweedSecret}, "", []string{"403 AccessDenied", "needs s3:PutObject"}},
		{"s3", playing(404, "<Error><Code>NoSuchBucket</Code></Error>") + "/b", bucketKey, "", []string{"404 NoSuchBucket", "S3 has no such bucket"}},
		{"s3", playing(301, "<Error><Code>PermanentRedirect</Code></Error>") + "/b", bucketKey, "", []string{"The bucket is in another region"}},
		{"s3", playing(403, "<Error><Code>your key is hunter2</Code></Error>") + "/b", bucketKey, "", []string{"403 Forbidden", "no error code of S3's"}},
	} {
		eventType := fmt.Sprint("case.n", i)
		s.add(request{Kind: c.kind, URL: c.url, AWS: c.aws, EventTypes: []string{eventType}})
		d := s.WaitAttempts(s.scope, s.Publish(s.scope, eventType, cmp.Or(c.payload, "{}")).Deliveries[0].ID, 1)
		page := s.page(d)
		text := page.Text("#verdict") + page.Text(".timeline")
		testenv.WantIn(t, eventType, text, c.want...)
		if d.State != history.Failed || strings.Contains(text, "handler") || strings.Contains(text, "our server") || strings.Contains(text, "chat") {
			t.Errorf("%s is %s, and its page reads %q", eventType, d.State, text)
		}
	}
	if tables := s.TablesHolding("hunter2"); tables != nil {
		t.Errorf("a secret or a response's text is in %v", tables)
	}
	s.API.Get("/api/v1/accounts/acme/deliveries?cause=301").Want(200).WantBody(`"refusal":"PermanentRedirect"`)
}

func throttlingSlowsDownAndAHangIsTheirs(t *testing.T, at servers) {
	s, q := newScene(t, config.AWS{}), at.moto.queue(t, "busy")
	at.bucket(t, "busy")
	_, _, err := retrypolicy.Put(t.Context(), s.DB, s.Operator, "hasty", retrypolicy.Spec{DelaysSeconds: []float64{0.05}, MaxAttempts: 50, TimeoutSeconds: new(3.0)})
	s.Must(err)
	s.startWorker()
	var checks []func()
	for _, c := range []struct {
		kind, service, path string
		aws                 api.AWS
		throttle            http.HandlerFunc
		want                []string
	}{
		{"sqs", at.moto.URL, q.path, at.moto.key, answer(400, `{"__type": "com.amazonaws.sqs#RequestThrottled"}`),
			[]string{"400 RequestThrottled", "SQS throttled us", "on SQS's side", "The queue may have taken it"}},
		{"eventbridge", at.moto.URL, "", withBus(at.moto.key, "default"), answer(200, `{"Entries": [{"ErrorCode": "ThrottlingException"}]}`),
			[]string{"200, but refused: ThrottlingException", "EventBridge throttled us", "on EventBridge's side"}},
		{"s3", at.seaweed, "/busy", bucketKey, answer(503, "<Error><Code>SlowDown</Code></Error>"),
			[]string{"503 SlowDown", "S3 throttled us", "writes the same one"}},
	} {
		way := newFront(t, c.service)
		way.play(c.throttle, hang)
		e := s.add(request{Kind: c.kind, URL: way.URL + c.path, AWS: c.aws, EventTypes: []string{"to." + c.kind}, RetryPolicy: "hasty"})
		id := s.Publish(s.scope, "to."+c.kind, "{}").Deliveries[0].ID
		checks = append(checks, func() {
			d := s.WaitState(s.scope, id, history.Delivered)
			testenv.WantIn(t, "the timeline", s.page(d).Text(".timeline"), append(c.want, "Read timeout")...)
			s.WantCount(1, "endpoints WHERE id = $1 AND reduced_in_flight < 17", e.ID)
			if n := way.signedBy(c.aws.AccessKeyID); n > len(d.Attempts) {
				t.Errorf("%s got %d requests for %d attempts", c.kind, n, len(d.Attempts))
			}
		})
	}
	for _, check := range checks {
		check()
	}
}

// SQS says that with a 400, which from a plain URL is about one event, and does not stop a recovery.
func recoveryGivesUpOnAMissingQueue(t *testing.T, at servers) {
	const events = resend.GiveUpAfter + 10
	s := newScene(t, config.AWS{})
	e := s.add(request{Kind: "sqs", URL: at.moto.URL + "/" + motoAccount + "/late", AWS: at.moto.key, Ordered: true})
	s.startWorker()
	for range events {
		s.PublishOne(s.scope)
	}
	s.WaitIdle()
	recoverAll := func() {
		s.API.Do("POST", endpoints+"/"+e.ID+"/recover", `{"since": "2020-01-01T00:00:00Z", "per_second": 1000}`).Want(202)
		testenv.Eventually(t, "the recovery to end", func() bool { return s.Count("recovery_tallies WHERE open") == 0 })
	}
	recoverAll()
	if n := s.Count("attempts WHERE trigger = 'recovery'"); n == events {
		t.Errorf("all %d events were sent to a queue that does not exist", n)
	}
	q := at.moto.queue(t, "late")
	recoverAll()
	q.take(events)
}

package clouds_test

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/web/api"
)

const (
	region = "eu-west-1"
	// motoAccount is where moto keeps everything.
	motoAccount = "123456789012"
)

// moto checks signatures and policies. Its key is an administrator's.
type moto struct {
	URL string
	key api.AWS
}

func newMoto(t *testing.T) moto {
	m := moto{testenv.NewMoto(t, 3), api.AWS{AccessKeyID: "unchecked", SecretAccessKey: "unchecked"}}
	m.key = m.user(t, "admin", "*")
	return m
}

// clientConfig names its key and its server, so that AWS's client looks for neither.
func clientConfig(server string, key api.AWS) aws.Config {
	return aws.Config{Region: region, BaseEndpoint: &server, Credentials: credentials.NewStaticCredentialsProvider(key.AccessKeyID, key.SecretAccessKey, "")}
}

// iam makes a request to IAM, whose client would take longer to compile than these tests do to run.
func (m moto) iam(t *testing.T, action string, form url.Values) string {
	t.Helper()
	form.Set("Action", action)
	form.Set("Version", "2010-05-08")
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, m.URL+"/", strings.NewReader(form.Encode()))
	testenv.Must(t, err)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	key := aws.Credentials{AccessKeyID: m.key.AccessKeyID, SecretAccessKey: m.key.SecretAccessKey}
	testenv.Must(t, v4.NewSigner().SignHTTP(t.Context(), key, request, fmt.Sprintf("%x", sha256.Sum256([]byte(form.Encode()))), "iam", "us-east-1", time.Now()))
	response, err := http.DefaultClient.Do(request)
	testenv.Must(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		t.Fatalf("%s: %v, %d %s", action, err, response.StatusCode, body)
	}
	return string(body)
}

func allowing(action string) string {
	return `{"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Action": "` + action + `", "Resource": "*"}]}`
}

// user makes one who may do only the action, and returns their key.
func (m moto) user(t *testing.T, name, action string) api.AWS {
	t.Helper()
	m.iam(t, "CreateUser", url.Values{"UserName": {name}})
	m.iam(t, "PutUserPolicy", url.Values{"UserName": {name}, "PolicyName": {"own"}, "PolicyDocument": {allowing(action)}})
	key := m.iam(t, "CreateAccessKey", url.Values{"UserName": {name}})
	field := func(name string) string { return regexp.MustCompile("<" + name + ">(.*?)<").FindStringSubmatch(key)[1] }
	return api.AWS{Region: region, AccessKeyID: field("AccessKeyId"), SecretAccessKey: field("SecretAccessKey")}
}

type queue struct {
	t         *testing.T
	client    *sqs.Client
	url, path string
}

func (m moto) queue(t *testing.T, name string) queue {
	t.Helper()
	q := queue{t, sqs.NewFromConfig(clientConfig(m.URL, m.key)), m.URL + "/" + motoAccount + "/" + name, "/" + motoAccount + "/" + name}
	create := &sqs.CreateQueueInput{QueueName: &name}
	if strings.HasSuffix(name, ".fifo") {
		create.Attributes = map[string]string{"FifoQueue": "true"}
	}
	_, err := q.client.CreateQueue(t.Context(), create)
	testenv.Must(t, err)
	return q
}

// queued is a message, with its attributes as headers.
type queued struct {
	rig.Request
	group string
}

// take empties the queue, which must hold n messages.
func (q queue) take(n int) (all []queued) {
	q.t.Helper()
	for {
		got, err := q.client.ReceiveMessage(q.t.Context(), &sqs.ReceiveMessageInput{
			QueueUrl: &q.url, MaxNumberOfMessages: 10, MessageAttributeNames: []string{"All"}, MessageSystemAttributeNames: []types.MessageSystemAttributeName{"All"},
		})
		testenv.Must(q.t, err)
		if len(got.Messages) == 0 {
			break
		}
		for _, m := range got.Messages {
			header := http.Header{}
			for name, attribute := range m.MessageAttributes {
				header.Set(name, *attribute.StringValue)
			}
			all = append(all, queued{rig.Request{Header: header, Body: []byte(*m.Body)}, m.Attributes["MessageGroupId"]})
			_, err := q.client.DeleteMessage(q.t.Context(), &sqs.DeleteMessageInput{QueueUrl: &q.url, ReceiptHandle: m.ReceiptHandle})
			testenv.Must(q.t, err)
		}
	}
	if len(all) != n {
		q.t.Fatalf("%s held %d messages, want %d", q.path, len(all), n)
	}
	return all
}

// Package cloud makes the request that puts an event in a queue, on an event bus or
// in a bucket, and reads the service's refusal. It does no I/O, and holds no secret.
package cloud

// Kind is what an endpoint's URL leads to.
type Kind string

// The kinds.
const (
	HTTP        Kind = "http"
	SQS         Kind = "sqs"
	EventBridge Kind = "eventbridge"
	S3          Kind = "s3"
)

// Kinds lists every Kind.
var Kinds = []Kind{HTTP, SQS, EventBridge, S3}

// service is what differs between the kinds that are in a cloud.
type service struct {
	name, thing string
	// code is the service's name in ARNs, hosts and signatures, and action is the permission that a send needs.
	code, action string
	// call makes the request, and accepted reports whether the body of a 2xx confirms it.
	call     func(Address, Event) (Call, error)
	accepted func(reply) bool
}

var services = map[Kind]service{
	SQS:         {"SQS", "queue", "sqs", "sqs:SendMessage", sendMessage, func(r reply) bool { return r.MessageID != "" }},
	EventBridge: {"EventBridge", "event bus", "events", "events:PutEvents", putEvents, func(r reply) bool { return r.entry().EventID != "" }},
	S3:          {"S3", "bucket", "s3", "s3:PutObject", putObject, func(reply) bool { return true }},
}

// IsCloud is false for a plain URL.
func (k Kind) IsCloud() bool { return k != HTTP && k != "" }

// Name is the service's, such as "SQS".
func (k Kind) Name() string { return services[k].name }

// Thing is what takes the events there, such as "queue".
func (k Kind) Thing() string { return services[k].thing }

// Code is the service's name in a signature.
func (k Kind) Code() string { return services[k].code }

// Action is the permission that a send needs.
func (k Kind) Action() string { return services[k].action }

// Wraps reports whether the request's body holds the event's, and is not that itself.
func (k Kind) Wraps() bool { return k == SQS || k == EventBridge }

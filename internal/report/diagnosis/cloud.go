package diagnosis

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/webhook/attempt"
	"github.com/waybill-project/waybill/internal/webhook/cloud"
)

// In these, {service} is a name such as SQS, {thing} a word such as queue, and {action} a permission.
var cloudTroubles = map[cloud.Trouble]Explanation{
	cloud.Missing: {Headline: "{service} has no such {thing}.", NeedsFix: true,
		Advice: "Check its name, account and region on the endpoint, and that it has not been deleted."},
	cloud.Denied: {Headline: "{service} denied us access to the {thing}.", NeedsFix: true,
		Advice: "The endpoint's key or role needs {action} on it, and no policy of the {thing}'s own may deny that."},
	cloud.DeniedByKMS: {Headline: "{service} could not use the KMS key that encrypts the {thing}.", NeedsFix: true,
		Advice: "Check that it is enabled, and allow the endpoint's key or role kms:GenerateDataKey and kms:Decrypt on it."},
	cloud.UnknownKey: {Headline: "{service} does not know the access key.", NeedsFix: true,
		Advice: "It may be mistyped, switched off or deleted. Give the endpoint an active one."},
	cloud.BadSignature: {Headline: "{service} did not accept our signature.", NeedsFix: true,
		Advice: "Give the endpoint its secret access key again, and check its region."},
	cloud.WrongRegion: {Headline: "The {thing} is in another region.", NeedsFix: true,
		Advice: "Set the endpoint's region to the one that the {thing}'s own page shows."},
	cloud.Throttled: {Headline: "{service} throttled us.",
		Advice: "If it goes on, raise the {thing}'s quota, or give the endpoint a rate limit below it."},
	cloud.TooLarge: {Headline: "The event is larger than the {thing} takes.", NeedsFix: true, Advice: sendLess},
	cloud.Invalid:  {Headline: "{service} found the request invalid. Most often the event is larger than the {thing} takes.", NeedsFix: true, Advice: sendLess},
	cloud.BadCharacter: {Headline: "The event has a character that {service} refuses, such as U+FFFE or U+FFFF.", NeedsFix: true,
		Advice: "Give the endpoint a transform that leaves that field out."},
	cloud.BadJSON: {Headline: "{service} could not read the event's JSON.", NeedsFix: true,
		Advice: "It takes no whole number past 64 bits, and no very deep nesting. Give the endpoint a transform that leaves such a field out."},
	cloud.ClockSkew: {Headline: "{service}'s clock and ours are minutes apart.",
		Advice: "If you run the service yourself, check its clock. Otherwise this is ours to fix."},
}

const sendLess = "Raise its maximum size if it has a setting for that, or give the endpoint a transform that sends less."

// OutcomeAt is Outcome in the language of the endpoint's service.
func OutcomeAt(to cloud.Kind, o attempt.Outcome) Explanation {
	e := Outcome(o)
	if !to.IsCloud() || o.Succeeded() {
		return e
	}
	if o.Status != nil {
		label := e.Label
		e = cloudRefusal(o)
		e.Label = label
	} else {
		e = cloudSilence(to, e, o)
	}
	words := strings.NewReplacer("{service}", to.Name(), "{thing}", to.Thing(), "{action}", to.Action())
	e.Headline, e.Advice, e.Handler = words.Replace(e.Headline), words.Replace(e.Advice), words.Replace(e.Handler)
	return e
}

// troubleOf goes by the status where the code says nothing.
func troubleOf(o attempt.Outcome) cloud.Trouble {
	switch trouble := cloud.TroubleOf(o.Refusal); {
	case trouble != cloud.Other:
		return trouble
	case o.HasStatus(http.StatusTooManyRequests):
		return cloud.Throttled
	case o.HasStatus(http.StatusRequestEntityTooLarge):
		return cloud.TooLarge
	}
	return cloud.Other
}

// aboutOneEvent reports whether a service's code says nothing of how other events fare.
func aboutOneEvent(o attempt.Outcome) bool {
	return slices.Contains([]cloud.Trouble{cloud.TooLarge, cloud.Invalid, cloud.BadCharacter, cloud.BadJSON}, cloud.TroubleOf(o.Refusal))
}

func cloudRefusal(o attempt.Outcome) Explanation {
	if known, ok := cloudTroubles[troubleOf(o)]; ok {
		return known
	}
	switch {
	case *o.Status/100 == 5, o.Refusal != nil && strings.HasPrefix(*o.Refusal, "Internal"):
		return Explanation{Headline: "{service} had a failure of its own.", Advice: "That usually passes. If it does not, look at the service's status."}
	case o.Refusal == nil:
		return Explanation{Headline: "The response had no error code of {service}'s.", Advice: "Check that the endpoint's URL leads to the service itself.", NeedsFix: true}
	case *o.Refusal == cloud.Unconfirmed:
		return Explanation{Headline: "The response did not say that the {thing} took the event.", Advice: "Check that the endpoint's URL leads to {service} itself."}
	}
	return Explanation{Headline: "{service} refused the event.", Advice: "Look the code up in its documentation."}
}

// cloudSilence rewords the explanation of an outcome that has no status.
func cloudSilence(to cloud.Kind, e Explanation, o attempt.Outcome) Explanation {
	switch *o.FailureKind {
	case attempt.Auth:
		e.Headline = "AWS did not let us assume the endpoint's role, so nothing was sent."
		e.Advice = "Check that the role still exists, and that its trust policy is the one on the endpoint's form."
	case attempt.DNS:
		e.Advice = "Check the endpoint's URL and region for a typing error."
	case attempt.ReadTimeout, attempt.ConnectionClosed:
		e.Advice = "That is on {service}'s side or on the way there, and usually passes."
	}
	switch {
	case !o.MayHaveArrived():
		e.Handler = "It did not reach the {thing}."
	case to == cloud.S3:
		e.Handler = "The object may have been written. Sending it again writes the same one."
	default:
		e.Handler = "The {thing} may have taken it: deduplicate on webhook-id."
	}
	return e
}

// addPolicy gives the policy to paste, if the lack of one may be the cause.
func (f *Finding) addPolicy(o attempt.Outcome) {
	if policy := f.to.Policy(); policy != "" && cloud.TroubleOf(o.Refusal) == cloud.Denied {
		f.add(PolicyToPaste, "This policy allows just that. Attach it to the key's user, or to the role: {}", code(policy))
	}
}

// receiver is who answers an endpoint's requests.
func receiver(to cloud.Kind) Part {
	if to.IsCloud() {
		return plain(to.Name())
	}
	return plain("your server")
}

func (g gathering) addTargets(ctx context.Context) error {
	var ids []string
	for _, d := range g.byID {
		ids = append(ids, d.Destination.ID)
	}
	rows, err := g.q.ListCloudTargets(ctx, store.ListCloudTargetsParams{AccountID: g.account, IDs: ids})
	if err != nil {
		return fmt.Errorf("reading the endpoints' kinds: %w", err)
	}
	targets := map[string]cloud.Target{}
	for _, row := range rows {
		targets[row.ID] = cloud.Target{Kind: row.Kind, Resource: row.Resource}
	}
	for _, d := range g.byID {
		d.to = targets[d.Destination.ID]
	}
	return nil
}

package diagnosis

import (
	"context"
	"fmt"
	"time"

	"github.com/waybill-project/waybill/internal/base/each"
	"github.com/waybill-project/waybill/internal/base/id"
	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/platform/hide"
	"github.com/waybill-project/waybill/internal/report/history"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/webhook/filter"
	"github.com/waybill-project/waybill/internal/webhook/message"
	"github.com/waybill-project/waybill/internal/webhook/shape"
)

// The findings about versions of payloads.
const (
	NewerVersion   Kind = "newer_version"
	VersionEnding  Kind = "version_ending"
	TypeDeprecated Kind = "type_deprecated"
	// Unconverted is an endpoint with sends that a failed downgrade holds.
	Unconverted Kind = "unconverted"
	// WouldBreak is a filter or a transform that another version would break.
	WouldBreak Kind = "would_break"
)

// Upgrade is the step of comparing versions, and moving to another.
const Upgrade Step = "upgrade"

// IsNews reports whether a finding is about the catalogue, and not about how an endpoint fares.
func (k Kind) IsNews() bool { return k == NewerVersion || k == VersionEnding || k == TypeDeprecated }

// readNews returns each endpoint's findings about versions and deprecated types, by its id.
func readNews(ctx context.Context, q *store.Queries, accountID string, endpointIDs []string) (map[string][]Finding, error) {
	var versions []store.ListVersionNewsRow
	var deprecated []store.ListDeprecatedInUseRow
	err := q.Together(ctx,
		func(q *store.Queries) (err error) {
			versions, err = q.ListVersionNews(ctx, store.ListVersionNewsParams{AccountID: accountID, EndpointIDs: endpointIDs})
			return err
		},
		func(q *store.Queries) (err error) {
			deprecated, err = q.ListDeprecatedInUse(ctx, store.ListDeprecatedInUseParams{AccountID: accountID, EndpointIDs: endpointIDs})
			return err
		},
	)
	if err != nil {
		return nil, fmt.Errorf("looking for newer versions and deprecated types: %w", err)
	}
	news := map[string][]Finding{}
	for _, row := range versions {
		if len(row.ChangedTypes) > 0 {
			news[row.EndpointID] = append(news[row.EndpointID], ofVersion(row))
		}
	}
	for _, row := range deprecated {
		news[row.EndpointID] = append(news[row.EndpointID], ofDeprecated(row))
	}
	return news, nil
}

// OfOtherWays warns an account whose feed or callback URLs have a version that will end.
func OfOtherWays(ctx context.Context, db *store.DB, scope auth.Scope) ([]Finding, error) {
	sunsets, err := readSunsets(ctx, db.Queries, store.ListVersionNewsParams{AccountID: scope.Account(), OtherWays: true})
	return each.Map(sunsets, func(s Sunset) Finding { return s.Finding }), err
}

// Sunset is a warning that a version will end. Name is its endpoint's, if it is about one.
type Sunset struct {
	Finding
	Name string
	At   time.Time
}

// ReadSunsets returns all of an account's warnings, inside a background job's transaction.
func ReadSunsets(ctx context.Context, q *store.Queries, accountID string) ([]Sunset, error) {
	return readSunsets(ctx, q, store.ListVersionNewsParams{AccountID: accountID, Everybody: true})
}

func readSunsets(ctx context.Context, q *store.Queries, asked store.ListVersionNewsParams) (sunsets []Sunset, err error) {
	rows, err := q.ListVersionNews(ctx, asked)
	if err != nil {
		return nil, fmt.Errorf("looking for versions that will end: %w", err)
	}
	for _, row := range rows {
		if row.SunsetAt != nil {
			sunsets = append(sunsets, Sunset{ofVersion(row), endpoint.Name(row.Description, row.URL), *row.SunsetAt})
		}
	}
	return sunsets, nil
}

func ofVersion(row store.ListVersionNewsRow) Finding {
	pinned, newest := plain(shape.Version(row.Pinned).InWords()), plain(row.Newest)
	f := Finding{Kind: NewerVersion, Step: Upgrade, Subject: Subject{Kind: id.Endpoint, ID: row.EndpointID}}
	if row.SunsetAt == nil {
		f.Headline = say("Version {} of our events is available.", newest)
		f.add(General, "It changes {}. This endpoint keeps {} until you upgrade.", names(row.ChangedTypes), pinned)
		return f
	}
	f.Kind = VersionEnding
	switch row.Way {
	case "feed":
		f.Step, f.Headline = Fix, say("Your feed is read in {}, which ends at {}.", pinned, minute(*row.SunsetAt))
		f.add(General, "From then it gives version {}. Change your poller before that, and have it ask for {}. The portal stops warning a day after that.", plain(row.MovesTo), code("version="+row.Newest))
	case "callbacks":
		f.Step, f.Headline = Fix, say("Your callback URLs get {}, which ends at {}.", pinned, minute(*row.SunsetAt))
		f.add(General, "From then they get version {}. Have your receivers take both, by the header {}, or ask us to move your account sooner.", plain(row.MovesTo), code(message.VersionHeader))
	default:
		f.Headline = say("This endpoint gets {} of our events, which ends at {}.", pinned, minute(*row.SunsetAt))
		f.add(General, "It is then moved up to version {}. Test your receiver, and upgrade before that.", plain(row.MovesTo))
		if row.HasFilter {
			f.add(General, "Its filter then sees the new shape, and may drop events that it takes now. Comparing the versions tries it.")
		}
		if row.HasTransform {
			f.add(General, "Its transform then gets the new shape, and may fail. Comparing the versions tries it.")
		}
	}
	f.add(General, "The newest version changes {}.", names(row.ChangedTypes))
	return f
}

func ofDeprecated(row store.ListDeprecatedInUseRow) Finding {
	f := Finding{Kind: TypeDeprecated, Step: Edit, Subject: Subject{Kind: id.Endpoint, ID: row.EndpointID}}
	if row.ReplacedBy == "" {
		f.Headline = say("This endpoint takes {}, which is deprecated.", code(row.Name))
		f.add(General, "We may stop publishing it, so do not rely on it.")
	} else {
		f.Headline = say("This endpoint takes {}, which is deprecated and replaced by {}.", code(row.Name), code(row.ReplacedBy))
		f.add(General, "Handle the new type, and then unsubscribe from the old one.")
	}
	return f
}

const untilMended = "That is our fault, and we have been told. Nothing is lost: {} sent once we have mended it, and waiting spends no attempt."

func (e Endpoint) unconverted() Finding {
	n := e.Queue.Unconverted
	f := e.finding(Unconverted, Ours, Wait, say("We could not convert {} to this endpoint's version.", cappedEvents(n, history.BlockedCap)))
	f.add(General, untilMended, agree(n, "it is", "they are"))
	if e.Endpoint.OrderBy == endpoint.ByKey {
		f.add(General, "Later events with the same ordering key wait too.")
	} else if e.Endpoint.Ordered {
		f.add(General, "The endpoint takes its events in order, so later ones wait too.")
	}
	return f
}

func (d deliveryEvidence) heldForDowngrade(f *Finding) {
	f.Kind, f.Verdict, f.Step, f.Headline = Held, Ours, Wait, say("Held, because we could not convert this event to the endpoint's version.")
	d.addLastResult(f)
	if d.StaleAt != nil {
		f.add(Cause, "That is our fault, and we have been told. It is sent if we mend that in time.")
		return
	}
	f.add(Cause, untilMended, plain("it is"))
}

// filteredLate is for a delivery that its filter kept out once a downgrade had been mended.
func (d deliveryEvidence) filteredLate(f *Finding) {
	f.Kind, f.Verdict, f.Step, f.Headline = Skipped, NotSubscribed, Nothing, say("Never sent, because the endpoint's filter was false for it.")
	if d.lateFilter == filter.Failed {
		f.Step, f.Headline = Edit, say("Never sent, because the endpoint's filter failed on it.")
	}
	f.add(Cause, "The filter ran late, because at first we could not convert the event to the endpoint's version. Replay sends it whatever the filter says.")
}

func (g gathering) addDowngradeWaits(ctx context.Context) error {
	var ids []string
	for _, d := range g.byID {
		if d.State == history.Held || d.State == history.Skipped || d.State == history.Stale || d.Replay != nil && d.Replay.Held {
			ids = append(ids, d.ID)
		}
	}
	if ids == nil {
		return nil
	}
	rows, err := g.q.ListDowngradeWaits(ctx, store.ListDowngradeWaitsParams{AccountID: g.account, IDs: ids})
	if err != nil {
		return fmt.Errorf("looking for downgrades that have failed: %w", err)
	}
	for _, row := range rows {
		g.byID[row.ID].unconverted, g.byID[row.ID].lateFilter = row.Unconverted, filter.Late(row.LateFilter)
		g.byID[row.ID].staleBehind = row.StaleBehind
	}
	return nil
}

// OfComparison says what moving to the other version would break.
func OfComparison(c history.Comparison) (found []Finding) {
	of := func(n int) Part { return plain(fmt.Sprintf("%d of the %d that we tried", n, c.Tried)) }
	if c.Tried == 1 {
		of = func(int) Part { return plain("the event that we tried") }
	}
	warn := func(mends hide.Part, headline string) *Finding {
		found = append(found, Finding{Kind: WouldBreak, Step: Edit, Mends: mends, Headline: say(headline, plain(c.To.InWords()))})
		return &found[len(found)-1]
	}
	if c.FilterFails > 0 {
		warn(hide.Filters, "Your filter would fail in {}, and drop events.").add(QuotesPayload, "It fails on {}: {}", of(c.FilterFails), code(c.FilterError))
	} else if c.FilterDiffers > 0 {
		warn(hide.Filters, "Your filter would take other events in {}.").add(General, "It gives the opposite answer for {}.", of(c.FilterDiffers))
	}
	if c.TransformFails > 0 {
		warn(hide.Transforms, "Your transform would fail in {}.").add(QuotesPayload, "It fails on {}: {}", of(c.TransformFails), code(c.TransformError))
	} else if c.BodyDiffers > 0 {
		warn(hide.Transforms, "Your transform would make another body in {}.").add(General, "It does for {}.", of(c.BodyDiffers))
	}
	return found
}

package retrypolicy

import (
	"fmt"
	"math"
	"regexp"
	"slices"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/input"
	"github.com/waybill-project/waybill/internal/store"
)

const (
	maxAttempts       = 50
	maxDelaySeconds   = 30 * 24 * 3600
	maxTimeoutSeconds = 60
)

var validName = regexp.MustCompile(`^[a-z0-9][a-z0-9_.-]{0,63}$`)

// Spec is a policy as the operator writes it. A nil field takes its default.
type Spec struct {
	DelaysSeconds   []float64
	MaxAttempts     int
	Jitter          float64
	MaxGapSeconds   *float64
	HonorRetryAfter *bool
	TimeoutSeconds  *float64
	// Public, if nil, is left as it is. A new policy is private.
	Public *bool
}

func (s Spec) clean(name string) (store.RetryPolicyVersion, error) {
	row := store.RetryPolicyVersion{
		Name: input.Fold(name), MaxAttempts: int32(s.MaxAttempts), Jitter: s.Jitter,
		HonorRetryAfter: s.HonorRetryAfter == nil || *s.HonorRetryAfter, TimeoutMs: 10_000,
	}
	switch {
	case !validName.MatchString(row.Name):
		return row, fault.Invalid("name", `must have 1 to 64 letters, digits, "_", "-" and ".", and begin with a letter or a digit`)
	case s.MaxAttempts < 1 || s.MaxAttempts > maxAttempts:
		return row, fault.Invalid("max_attempts", "must be between 1 and %d", maxAttempts)
	case len(s.DelaysSeconds) < 1 || len(s.DelaysSeconds) > maxAttempts:
		return row, fault.Invalid("delays_seconds", "must list 1 to %d delays; the last one repeats", maxAttempts)
	case s.Jitter < 0 || s.Jitter > 1:
		return row, fault.Invalid("jitter", "must be a fraction between 0 and 1, such as 0.1 for ten per cent")
	}
	for i, seconds := range s.DelaysSeconds {
		ms, err := milliseconds(fmt.Sprintf("delays_seconds[%d]", i), seconds, 0, maxDelaySeconds)
		if err != nil {
			return row, err
		}
		row.DelaysMs = append(row.DelaysMs, ms)
	}
	row.MaxGapMs = max(3_600_000, slices.Max(row.DelaysMs))
	var err error
	if s.MaxGapSeconds != nil {
		row.MaxGapMs, err = milliseconds("max_gap_seconds", *s.MaxGapSeconds, 0, maxDelaySeconds)
	}
	if s.TimeoutSeconds != nil && err == nil {
		row.TimeoutMs, err = milliseconds("timeout_seconds", *s.TimeoutSeconds, 1, maxTimeoutSeconds)
	}
	return row, err
}

func milliseconds(field string, seconds float64, least, most int) (int64, error) {
	if seconds < float64(least) || seconds > float64(most) {
		return 0, fault.Invalid(field, "must be between %d and %d seconds", least, most)
	}
	return int64(math.Round(seconds * 1000)), nil
}

// Reference cleans the policy name that an endpoint or an event type gives.
// It is nil when none is given. The database checks that the policy exists.
func Reference(typed string) (*string, error) {
	name := input.Fold(typed)
	if name == "" {
		return nil, nil
	}
	if !validName.MatchString(name) {
		return nil, Unknown(name)
	}
	return &name, nil
}

// Unknown refuses a reference to a policy that does not exist.
func Unknown(name string) error {
	return fault.Invalid("retry_policy", "no retry policy is named %.80q", name)
}

// Package throttle limits how often something may be tried, such as a login.
package throttle

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	// redisTimeout is the longest that Redis may delay a call.
	redisTimeout = 150 * time.Millisecond
	// redisBackoff is how long Redis is left alone after it has failed.
	redisBackoff = time.Second
)

// take returns 0 for an allowed try, or else the milliseconds to wait. A refused
// try is not counted, so it neither lengthens the wait nor cancels out a refund.
var take = redis.NewScript(`
if tonumber(redis.call('GET', KEYS[1]) or 0) >= tonumber(ARGV[1]) then
	return math.max(redis.call('PTTL', KEYS[1]), 1)
end
if redis.call('INCR', KEYS[1]) == 1 then redis.call('PEXPIRE', KEYS[1], ARGV[2]) end
return 0`)

var refund = redis.NewScript(`
if redis.call('DECR', KEYS[1]) <= 0 then redis.call('DEL', KEYS[1]) end
return 0`)

var used = redis.NewScript(`return redis.call('EXISTS', KEYS[1])`)

var forget = redis.NewScript(`return redis.call('DEL', KEYS[1])`)

// Rule allows Limit tries, at least one, in a fixed window of length Per that
// starts at the first try. Name keeps its counters apart from other rules'.
type Rule struct {
	Name  string
	Limit int
	Per   time.Duration
}

// Limit is a rule, and whose tries it counts.
type Limit struct {
	Rule Rule
	Key  string
}

// For applies the rule to a key.
func (r Rule) For(key string) Limit { return Limit{r, key} }

// counter is the Redis key for a key. It is hashed, because it may be an e-mail
// address, and of any length.
func (r Rule) counter(key string) string {
	sum := sha256.Sum256([]byte(key))
	return "waybill:throttle:" + r.Name + ":" + hex.EncodeToString(sum[:16])
}

// Limiter counts in Redis, for all processes, and in its own memory while Redis is down.
type Limiter struct {
	client *redis.Client
	log    *slog.Logger
	// failed is when Redis last failed, or nil if it has answered since.
	failed atomic.Pointer[time.Time]
	local  memory
}

// New returns a limiter that shares the client's connections.
func New(client *redis.Client, log *slog.Logger) *Limiter {
	return &Limiter{client: client.WithTimeout(redisTimeout), log: log, local: memory{windows: map[string]window{}}}
}

// Take counts one try. It returns zero if the try is allowed, and otherwise how
// long it is until the next one will be.
func (l *Limiter) Take(ctx context.Context, rule Rule, key string) (wait time.Duration) {
	counter := rule.counter(key)
	if millis, ok := l.run(ctx, take, counter, rule.Limit, rule.Per.Milliseconds()); ok {
		return time.Duration(millis) * time.Millisecond
	}
	return l.local.take(rule, counter, time.Now())
}

// Refund gives back one try that Take allowed.
func (l *Limiter) Refund(ctx context.Context, rule Rule, key string) {
	counter := rule.counter(key)
	if _, ok := l.run(ctx, refund, counter); !ok {
		l.local.refund(counter)
	}
}

// Used reports whether a try has been counted in the key's present window.
func (l *Limiter) Used(ctx context.Context, rule Rule, key string) bool {
	counter := rule.counter(key)
	if exists, ok := l.run(ctx, used, counter); ok {
		return exists > 0
	}
	return l.local.used(counter, time.Now())
}

// Forget gives back all of a key's tries.
func (l *Limiter) Forget(ctx context.Context, rule Rule, key string) {
	counter := rule.counter(key)
	l.run(ctx, forget, counter)
	l.local.forget(counter)
}

func (l *Limiter) run(ctx context.Context, script *redis.Script, counter string, args ...any) (result int64, ok bool) {
	if failed := l.failed.Load(); failed != nil && time.Since(*failed) < redisBackoff {
		return 0, false
	}
	// Ignore the request's cancellation. It would look like a Redis failure, and a
	// client could hang up to get the in-memory counter, which starts at zero.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), redisTimeout)
	defer cancel()
	result, err := script.Run(ctx, l.client, []string{counter}, args...).Int64()
	if err != nil {
		if l.failed.Swap(new(time.Now())) == nil {
			l.log.Warn("Redis is away, so each process counts login tries alone", "error", err)
		}
	} else if l.failed.Swap(nil) != nil {
		l.log.Info("login tries are counted in Redis again")
	}
	return result, err == nil
}

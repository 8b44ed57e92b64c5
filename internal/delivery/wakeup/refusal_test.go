package wakeup

import (
	"context"
	"net"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/receiver"
)

// failedPolls is a hook that counts the dequeues and waits that failed.
type failedPolls struct {
	*longPoll // for the hooks that do nothing
	atomic.Int64
}

func (f *failedPolls) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		err := next(ctx, cmd)
		args := cmd.Args()
		if polls := cmd.Name() == "brpoplpush" || len(args) > 3 && args[3] == pendingKey; polls && err != nil && !isEmpty(err) {
			f.Add(1)
		}
		return err
	}
}

// awaitThree fails the test unless the long poll pauses between three failures.
func (f *failedPolls) awaitThree(t *testing.T) (took time.Duration) {
	t.Helper()
	began, before := time.Now(), f.Load()
	testenv.Eventually(t, "three failed polls", func() bool { return f.Load() >= before+3 })
	if took = time.Since(began); took < failurePause {
		t.Errorf("%d polls failed in %s", f.Load()-before, took)
	}
	return took
}

func refusedCommands(t *testing.T, admin *redis.Client) int {
	t.Helper()
	n, err := strconv.Atoi(admin.InfoMap(t.Context(), "stats").Item("Stats", "total_error_replies"))
	testenv.Must(t, err)
	return n
}

// asLimitedUser returns the URL for the user "app", who has the rights that the cure names.
func asLimitedUser(t *testing.T, admin *redis.Client, adminURL string) string {
	t.Helper()
	testenv.Must(t, admin.ACLSetUser(t.Context(), "app", "on", ">hunter2", "~asynq:*", "~waybill:*", "&asynq:*", "+@all", "-@dangerous").Err())
	location := testenv.URL(t, adminURL)
	location.User = url.UserPassword("app", "hunter2")
	return location.String()
}

func TestARedisThatRefusesIsLeftAloneAndReportedOnceWithTheCure(t *testing.T) {
	t.Parallel()
	host, port, err := net.SplitHostPort(receiver.Refusing(t))
	testenv.Must(t, err)
	for _, c := range []struct {
		name, cure    string
		refuse, allow []any
	}{
		{"full", "raise its maxmemory", []any{"config", "set", "maxmemory", "1"}, []any{"config", "set", "maxmemory", "0"}},
		{"a replica", "point REDIS_URL at the master", []any{"replicaof", host, port}, []any{"replicaof", "no", "one"}},
		{"no scripts", "ACL SETUSER", []any{"acl", "setuser", "app", "-@scripting"}, []any{"acl", "setuser", "app", "+@scripting"}},
		{"no writes", "ACL SETUSER", []any{"acl", "setuser", "app", "-@write"}, []any{"acl", "setuser", "app", "+@write"}},
		{"no blocking", "ACL SETUSER", []any{"acl", "setuser", "app", "-@blocking"}, []any{"acl", "setuser", "app", "+@blocking"}},
		{"too few replicas", "min-replicas-to-write", []any{"config", "set", "min-replicas-to-write", "1"}, []any{"config", "set", "min-replicas-to-write", "0"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			ctx, adminURL := t.Context(), testenv.RedisURL(t)
			admin := open(t, adminURL)
			client, failed := open(t, asLimitedUser(t, admin, adminURL)), new(failedPolls)
			client.AddHook(failed)
			p := startPipeline(t, client)
			p.wakeAndAwait(t, "ep_before")

			testenv.Must(t, admin.Do(ctx, c.refuse...).Err())
			p.log.await(t, "taking wake-ups from Redis is failing")
			p.Wake("ep_during")
			before := refusedCommands(t, admin)
			took := failed.awaitThree(t)
			// go-redis tries some commands four times, and each new connection has a greeting that Redis 7.0 refuses.
			refused := refusedCommands(t, admin) - before
			t.Logf("%d commands refused in %s", refused, took)
			if most := 50 * (1 + int(took/failurePause)); refused > most {
				t.Errorf("want %d at most", most)
			}
			if err := CheckWrites(ctx, client); err == nil || !strings.Contains(err.Error(), c.cure) {
				t.Errorf("the check says %v", err)
			}

			testenv.Must(t, admin.Do(ctx, c.allow...).Err())
			p.woken.await(t, "ep_during")
			p.log.await(t, "taking wake-ups from Redis works again")
			for _, loop := range []string{"taking wake-ups from Redis", "waking workers through Redis"} {
				if log := p.log.String(); strings.Count(log, loop+" is failing") > 1 || !strings.Contains(log, c.cure) {
					t.Errorf("want one warning of %s, with the cure", loop)
				}
			}
			testenv.Must(t, CheckWrites(ctx, client))
			if left := admin.Keys(ctx, "*probe*").Val(); len(left) > 0 {
				t.Errorf("the check left %v", left)
			}
		})
	}
}

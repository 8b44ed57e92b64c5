package wakeup

import (
	"strings"
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/identity/throttle"
	"github.com/waybill-project/waybill/internal/testenv"
)

func TestWakeUpsAndLoginCountersFollowAFailover(t *testing.T) {
	t.Parallel()
	ctx, sentinels := t.Context(), testenv.NewSentinels(t, nil)
	client := open(t, sentinels.URL)
	p, limiter := startPipeline(t, client), throttle.New(client, quiet)
	wantAllOnTheMaster := func(when string) {
		t.Helper()
		master := sentinels.Master()
		p.wakeAndAwait(t, "ep_"+when)
		testenv.Eventually(t, "the long poll to wait on the master", func() bool {
			return strings.Contains(master.ClientList(ctx).Val(), "cmd=brpoplpush")
		})
		testenv.Eventually(t, "a login counter on the master", func() bool {
			limiter.Take(ctx, throttle.Rule{Name: when, Limit: 5, Per: time.Hour}, "ann")
			return len(master.Keys(ctx, "waybill:throttle:"+when+":*").Val()) == 1
		})
		testenv.Must(t, CheckWrites(ctx, client))
	}
	wantAllOnTheMaster("at_first")
	sentinels.SwitchMaster()
	wantAllOnTheMaster("after_a_switch")
	sentinels.LoseMaster(func() { p.Wake("ep_without_a_master") })
	p.woken.await(t, "ep_without_a_master")
	wantAllOnTheMaster("after_a_loss")
}

func TestAMasterThatNoSentinelKnowsIsNotTakenForAnEmptyQueue(t *testing.T) {
	t.Parallel()
	url := strings.Replace(testenv.NewSentinels(t, nil).URL, "master=", "master=not-", 1)
	client, failed := open(t, url), new(failedPolls)
	if err := Ping(t.Context(), client); err == nil || !strings.Contains(err.Error(), "correct master=") {
		t.Errorf("got %v, want the cure", err)
	}
	client.AddHook(failed)
	startPipeline(t, client).log.await(t, "correct master=")
	failed.awaitThree(t)
}

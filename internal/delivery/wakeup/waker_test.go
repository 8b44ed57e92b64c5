package wakeup

import (
	"errors"
	"testing"

	"github.com/waybill-project/waybill/internal/testenv"
)

func TestTheCapOnWaitingWakeUpsSurvivesAFlush(t *testing.T) {
	t.Parallel()
	ctx, client := t.Context(), open(t, testenv.RedisURL(t))
	w := NewWaker(client, quiet)
	wake := func() error { return w.enqueue(ctx, taskTypes[Asked], []string{"ep_1"}) }
	testenv.Must(t, wake())
	testenv.Must(t, client.FlushAll(ctx).Err())

	for range mostWaiting {
		testenv.Must(t, wake())
	}
	if err, waiting := wake(), client.LLen(ctx, pendingKey).Val(); !errors.Is(err, errNoWorker) || waiting != mostWaiting {
		t.Errorf("%d wake-ups are waiting, and the last got %v", waiting, err)
	}
	testenv.Must(t, client.FlushAll(ctx).Err())
	testenv.Must(t, wake())
}

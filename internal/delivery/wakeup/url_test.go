package wakeup

import (
	"fmt"
	"strings"
	"testing"

	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/receiver"
)

func TestSentinelURLsAreReadAsAsynqReadsThem(t *testing.T) {
	for rest, want := range map[string]string{
		"a:1,b:2?master=m":                                          "[a:1 b:2] m sentinel=: master=: db=0",
		":se,cret@a:1?master=m":                                     "[a:1] m sentinel=:se,cret master=: db=0",
		"a,[::1],[::1]:2/?master_name=m&db=4":                       "[a:26379 [::1]:26379 [::1]:2] m sentinel=: master=: db=4",
		"ann:p%2F@x@a:1,b:2/5?master=m&username=bob&password=q%26r": "[a:1 b:2] m sentinel=ann:p/@x master=bob:q&r db=5",
	} {
		o, err := parseSentinelURL("redis", rest)
		testenv.Must(t, err)
		got := fmt.Sprintf("%v %s sentinel=%s:%s master=%s:%s db=%d", o.SentinelAddrs, o.MasterName, o.SentinelUsername, o.SentinelPassword, o.Username, o.Password, o.DB)
		if got != want {
			t.Errorf("%s: got %s, want %s", rest, got, want)
		}
	}
}

func TestAURLThatCannotBeReadIsRefusedWithoutItsPassword(t *testing.T) {
	for _, url := range []string{
		"hunter2", "redis://:hunter2%@a", "redis://:hunter2/x@a", "redis://:1/hunter2@a", "redis://:1?hunter2@a", "redis://hunter2:1#x@a",
		"redis-sentinel://:hunter2@a:1", "redis-sentinel://:hunter2@?master=m", "redis-sentinel://:hunter2@a:1,?master=m",
		"redis-sentinel://:hunter2%@a?master=m", "redis-sentinel://:hunter2/x@a?master=m", "redis-sentinel://hunter2:1/x@a?master=m",
		"redis-sentinel://a:hunter2?master=m", "redis-sentinel://a?master=m&password=x&hunter2", "redis-sentinel://a?master=m&password=x#hunter2",
		"redis-sentinel://a?master=m&password=hunter2%", "redis-sentinel://a?master=m&route_randomly=true",
		"redis-sentinel://a?master=m&route_by_latency=true", "redis-sentinel://a?master=m&replica_only=true", "http-sentinel://:hunter2@a?master=m",
	} {
		if _, err := OpenRedis(url, true); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v", url, err)
		}
	}
}

func TestACertificateIsVerifiedUnlessTheURLOrTheSettingSaysNot(t *testing.T) {
	t.Parallel()
	certificate := receiver.NewAuthority(t).Issue(t, "127.0.0.1")
	for _, url := range []string{testenv.RedisTLSURL(t, certificate) + "?db=0", testenv.NewSentinels(t, &certificate).URL} {
		for _, c := range []struct {
			query           string
			verify, accepts bool
		}{{"", true, false}, {"&skip_verify=false", true, false}, {"&skip_verify=true", true, true}, {"", false, true}} {
			client, err := OpenRedis(url+c.query, c.verify)
			testenv.Must(t, err)
			err = Ping(t.Context(), client)
			if (err == nil) != c.accepts || err != nil && !strings.Contains(err.Error(), "skip_verify=true") {
				t.Errorf("%.16s with %+v: got %v", url, c, err)
			}
			client.Close()
		}
	}
}

package retry_test

import (
	"testing"

	"github.com/waybill-project/waybill/internal/webhook/retry"
)

func FuzzAfter(f *testing.F) {
	for _, seed := range []string{"120", " 0", "-5", "soon", "99999999999999999999", "Mon, 04 Jan 2027 10:02:00 GMT", "Fri, 31 Dec 9999 23:59:59 GMT"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, header string) {
		wait, asked := retry.After(503, header, now)
		if wait < 0 || asked != (wait > 0) || sample.Gap(1, 0, wait) > sample.MaxGap {
			t.Errorf("%q gives %v, %v", header, wait, asked)
		}
		if padded, _ := retry.After(503, " "+header+"\t", now); padded != wait {
			t.Errorf("%q gives %v, and %v with spaces", header, wait, padded)
		}
	})
}

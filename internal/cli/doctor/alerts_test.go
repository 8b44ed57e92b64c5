package doctor_test

import (
	"strings"
	"testing"

	"github.com/waybill-project/waybill/internal/cli/doctor"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/platform/config"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/rig"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func TestDoctorNamesAFewOfTheAccountsWithNobodyToAlert(t *testing.T) {
	t.Parallel()
	r, url := rig.New(t), rig.NewReceiver(t).URL
	want := func(words string) {
		t.Helper()
		var out strings.Builder
		report := doctor.Report{Out: &out}
		report.Alerts(t.Context(), r.DB)
		if !strings.Contains(out.String(), words) || report.Verdict() != nil {
			t.Errorf("want %q, got %s", words, out.String())
		}
	}
	r.Account("a-without-endpoints")
	owned := r.Account("a-with-an-owner")
	r.AddUser(owned, "ann@example.com", auth.Owner)
	r.Endpoint(owned, url)
	want("has somebody to alert")
	for _, id := range strings.Fields("b c d e f g h") {
		r.Endpoint(r.Account(id), url)
	}
	want("accounts: b, c, d, e, f and 2 more; set their alert_emails")
}

func TestDoctorNamesTheSettingForProxiesUntilItIsSet(t *testing.T) {
	for setting, named := range map[string]bool{"": true, "10.0.0.0/8": false} {
		settings, err := config.Load([]string{"WAYBILL_TRUSTED_PROXIES=" + setting})
		testenv.Must(t, err)
		var out strings.Builder
		(&doctor.Report{Out: &out}).Settings(settings)
		if strings.Contains(out.String(), "WAYBILL_TRUSTED_PROXIES") != named {
			t.Errorf("with %q, it says %s", setting, out.String())
		}
	}
}

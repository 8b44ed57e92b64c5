package config_test

import (
	"fmt"
	"log/slog"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/platform/config"
)

func TestUnsetOrBlankSettingsTakeTheirDefaults(t *testing.T) {
	t.Parallel()
	for _, environ := range [][]string{{}, {"PORT=", "WAYBILL_REDIS_TLS_VERIFY= ", "WAYBILL_ALLOW_NETWORKS=", "WAYBILL_DEFAULT_RETRY_POLICY="}} {
		s, err := config.Load(environ)
		if err != nil || s.Port != 8080 || !s.RedisTLSVerify || !s.SMTPTLSVerify || s.DBMaxConns != 10 || s.DefaultPolicy != "exponential" ||
			s.MaxPayloadBytes != 1<<20 || s.MaxEndpoints != 100 || !reflect.ValueOf(s.Network()).IsZero() {
			t.Errorf("%q gives %+v: %v", environ, s, err)
		}
	}
}

func TestSettingsAreReadAsPeopleWriteThem(t *testing.T) {
	t.Parallel()
	s, err := config.Load([]string{
		"PORT=9000\r", "WAYBILL_REQUIRE_HTTPS=Yes", "WAYBILL_REDIS_TLS_VERIFY=off", "WAYBILL_SMTP_TLS_VERIFY=no", "WAYBILL_BASE_URL=HTTPS://Hooks.test/",
		"WAYBILL_ALLOW_NETWORKS=127.0.0.1/8, ::1", "WAYBILL_DEFAULT_RETRY_POLICY=Fixed", "WAYBILL_LOG_LEVEL=DEBUG", "WAYBILL_LOG_FORMAT=JSON",
	})
	if err != nil || s.Port != 9000 || !s.Network().RequireHTTPS || s.RedisTLSVerify || s.SMTPTLSVerify || s.BaseURL != "https://hooks.test" ||
		fmt.Sprint(s.Network().Allow) != "[127.0.0.0/8 ::1/128]" || s.DefaultPolicy != "fixed" || s.LogLevel != slog.LevelDebug || s.LogFormat != "json" {
		t.Errorf("got %+v: %v", s, err)
	}
}

func TestWrongSettingGivesOneLineWithItsNameItsValueAndTheCure(t *testing.T) {
	t.Parallel()
	for _, setting := range []string{
		"PORT=http", "PORT=70000",
		"WAYBILL_DB_MAX_CONNS=1",
		"WAYBILL_REQUIRE_HTTPS=maybe",
		"WAYBILL_BASE_URL=hooks.test", "WAYBILL_BASE_URL=ftp://hooks.test", "WAYBILL_BASE_URL=https://hooks.test/portal",
		"WAYBILL_BASE_URL=https://hooks.test/?from=mail", "WAYBILL_BASE_URL=https://hooks.test/#",
		"WAYBILL_ALLOW_NETWORKS=127.0.0.0/33", "WAYBILL_ALLOW_NETWORKS=localhost",
		"WAYBILL_DNS_SERVER=127.0.0.1",
		"WAYBILL_MAX_PAYLOAD_BYTES=1MB", "WAYBILL_MAX_PAYLOAD_BYTES=0",
		"WAYBILL_MAX_ENDPOINTS=-1", "WAYBILL_ACCOUNT_RATE_LIMIT=-1", "WAYBILL_ACCOUNT_RATE_LIMIT=10/s",
		"WAYBILL_ATTEMPT_RETENTION=30", "WAYBILL_ATTEMPT_RETENTION=0d", "WAYBILL_ATTEMPT_RETENTION=91d",
		"WAYBILL_EVENT_RETENTION=3 months", "WAYBILL_EVENT_RETENTION=-1d",
		"WAYBILL_LOG_FORMAT=xml", "WAYBILL_LOG_LEVEL=loud",
	} {
		name, value, _ := strings.Cut(setting, "=")
		_, err := config.Load([]string{setting})
		cure, named := strings.CutPrefix(fmt.Sprint(err), fmt.Sprintf("%s is %q; it must be ", name, value))
		if !named || cure == "" || strings.Contains(cure, "\n") {
			t.Errorf("%s: got %v", setting, err)
		}
	}
}

func TestShortKeyIsRefusedWithoutBeingQuoted(t *testing.T) {
	t.Parallel()
	for name, least := range map[string]int{"WAYBILL_SECRET_KEY": 32, "WAYBILL_API_KEY": 24} {
		short := strings.Repeat("k", least-1)
		if _, err := config.Load([]string{name + "=" + short}); err == nil || !strings.HasPrefix(err.Error(), name) || strings.Contains(err.Error(), short) {
			t.Errorf("a short %s: got %v", name, err)
		}
		if _, err := config.Load([]string{name + "=k" + short}); err != nil {
			t.Error(err)
		}
	}
}

func TestRetentionIsReadWithItsUnitAndAttemptsNeverOutlastEvents(t *testing.T) {
	t.Parallel()
	for typed, hours := range map[string]int{"": 720, "30d": 720, "12 H": 12, "2 weeks": 336, "90d": 2160} {
		s, err := config.Load([]string{"WAYBILL_ATTEMPT_RETENTION=" + typed})
		if err != nil || s.AttemptRetention != time.Duration(hours)*time.Hour || s.EventRetention != 2160*time.Hour {
			t.Errorf("%q gives %s and %s: %v", typed, s.AttemptRetention, s.EventRetention, err)
		}
	}
	if _, err := config.Load([]string{"WAYBILL_EVENT_RETENTION=7d"}); !strings.Contains(fmt.Sprint(err), "no longer than WAYBILL_EVENT_RETENTION") {
		t.Errorf("events kept for less than the attempts' default: %v", err)
	}
}

func TestEmbedOriginsAndSingleSignOnAreChecked(t *testing.T) {
	s, err := config.Load([]string{"WAYBILL_EMBED_ORIGINS= HTTPS://App.Example.com:443/, http://localhost:3000 https://*.example.com"})
	if got := strings.Join(s.EmbedOrigins, " "); err != nil || got != "https://app.example.com http://localhost:3000 https://*.example.com" {
		t.Errorf("got %q, %v", got, err)
	}
	for settings, named := range map[string]string{
		"WAYBILL_EMBED_ORIGINS=*":                                        "WAYBILL_EMBED_ORIGINS",
		"WAYBILL_EMBED_ORIGINS=https://*.com":                            "WAYBILL_EMBED_ORIGINS",
		"WAYBILL_EMBED_ORIGINS=app.example.com":                          "WAYBILL_EMBED_ORIGINS",
		"WAYBILL_EMBED_ORIGINS=https://a.example/page":                   "WAYBILL_EMBED_ORIGINS",
		"WAYBILL_EMBED_ORIGINS=https://a.example;x":                      "WAYBILL_EMBED_ORIGINS",
		"WAYBILL_STAFF_PASSWORDS=no":                                     "no staff could log in",
		"WAYBILL_OIDC_CLIENT_ID=a":                                       "WAYBILL_OIDC_ISSUER",
		"WAYBILL_OIDC_ISSUER=https://a.example":                          "WAYBILL_OIDC_CLIENT_ID",
		"WAYBILL_OIDC_ISSUER=https://a.example WAYBILL_OIDC_CLIENT_ID=a": "WAYBILL_OIDC_ADMIN_GROUP",
	} {
		if _, err := config.Load(strings.Fields(settings)); err == nil || !strings.Contains(err.Error(), named) {
			t.Errorf("%s: got %v, want %s named", settings, err, named)
		}
	}
}

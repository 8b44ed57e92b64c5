// Package config reads the settings from the environment. Each error is one
// line that names the variable, what is wrong with it and what it should be.
package config

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/caarlos0/env/v11"

	"github.com/waybill-project/waybill/internal/base/input"
	"github.com/waybill-project/waybill/internal/platform/hide"
	"github.com/waybill-project/waybill/internal/webhook/netpolicy"
)

// Settings is everything that the environment can set. A want tag finishes the
// sentence "it must be …".
type Settings struct {
	DatabaseURL       string        `env:"DATABASE_URL"`
	RedisURL          string        `env:"REDIS_URL"`
	OutboxURL         string        `env:"WAYBILL_OUTBOX_URL"`
	RedisTLSVerify    bool          `env:"WAYBILL_REDIS_TLS_VERIFY" envDefault:"true" want:"true or false"`
	DBMaxConns        int           `env:"WAYBILL_DB_MAX_CONNS" envDefault:"10" want:"a whole number from 2 to 1000"`
	Port              uint16        `env:"PORT" envDefault:"8080" want:"a port number, such as 8080"`
	Host              string        `env:"WAYBILL_HOST"`
	BaseURL           string        `env:"WAYBILL_BASE_URL" want:"a URL without a path, such as https://webhooks.example.com"`
	SecretKey         string        `env:"WAYBILL_SECRET_KEY"`
	OtherSecretKey    string        `env:"WAYBILL_OTHER_SECRET_KEY"`
	LoginURL          string        `env:"WAYBILL_LOGIN_URL" want:"a URL, such as https://app.example.com/webhooks-login"`
	EmbedOrigins      Origins       `env:"WAYBILL_EMBED_ORIGINS" want:"a comma-separated list of origins without a path, such as https://app.example.com,https://*.example.com"`
	StaffPasswords    bool          `env:"WAYBILL_STAFF_PASSWORDS" envDefault:"true" want:"true or false"`
	CustomerPasswords bool          `env:"WAYBILL_CUSTOMER_PASSWORDS" envDefault:"true" want:"true or false"`
	TrustedProxies    Networks      `env:"WAYBILL_TRUSTED_PROXIES" want:"a comma-separated list of CIDRs, such as 10.0.0.0/8"`
	SMTPURL           string        `env:"WAYBILL_SMTP_URL"`
	SMTPTLSVerify     bool          `env:"WAYBILL_SMTP_TLS_VERIFY" envDefault:"true" want:"true or false"`
	MailFrom          string        `env:"WAYBILL_MAIL_FROM"`
	APIKey            string        `env:"WAYBILL_API_KEY"`
	AllowNetworks     Networks      `env:"WAYBILL_ALLOW_NETWORKS" want:"a comma-separated list of CIDRs, such as 127.0.0.0/8,10.1.0.0/16"`
	DNSServer         string        `env:"WAYBILL_DNS_SERVER" want:"host:port, such as 10.0.0.2:53"`
	EgressProxy       string        `env:"WAYBILL_EGRESS_PROXY"`
	SourceIPs         Networks      `env:"WAYBILL_SOURCE_IPS" want:"a comma-separated list of addresses or CIDRs, such as 203.0.113.7,203.0.113.8"`
	RequireHTTPS      bool          `env:"WAYBILL_REQUIRE_HTTPS" want:"true or false"`
	PublicCatalog     bool          `env:"WAYBILL_PUBLIC_CATALOG" want:"true or false"`
	PortalHide        hide.Parts    `env:"WAYBILL_PORTAL_HIDE" want:"a comma-separated list of transforms, filters, credentials, destinations, ordering, retry_policy, keys, members and usage"`
	SvixHeaders       bool          `env:"WAYBILL_SVIX_HEADERS" want:"true or false"`
	DefaultPolicy     string        `env:"WAYBILL_DEFAULT_RETRY_POLICY" envDefault:"exponential"`
	AttemptRetention  time.Duration `env:"WAYBILL_ATTEMPT_RETENTION" envDefault:"30d" want:"a length of time with its unit, such as 30d, and no longer than WAYBILL_EVENT_RETENTION"`
	EventRetention    time.Duration `env:"WAYBILL_EVENT_RETENTION" envDefault:"90d" want:"a length of time with its unit, such as 90d"`
	MetricsAddr       string        `env:"WAYBILL_METRICS_ADDR"`
	DrainDelay        time.Duration `env:"WAYBILL_DRAIN_DELAY" envDefault:"0s" want:"a length of time with its unit, such as 10s, and no longer than an hour"`
	MaxPayloadBytes   int           `env:"WAYBILL_MAX_PAYLOAD_BYTES" envDefault:"1048576" want:"a number of bytes from 1 to 67108864"`
	MaxEndpoints      int           `env:"WAYBILL_MAX_ENDPOINTS" envDefault:"100" want:"a whole number from 1 to 10000"`
	AccountRateLimit  int           `env:"WAYBILL_ACCOUNT_RATE_LIMIT" envDefault:"0" want:"a whole number of requests a second, or 0 for no limit"`
	BrandName         string        `env:"WAYBILL_BRAND_NAME" envDefault:"Waybill"`
	BrandLogo         string        `env:"WAYBILL_BRAND_LOGO"`
	BrandColor        string        `env:"WAYBILL_BRAND_COLOR"`
	BrandAppURL       string        `env:"WAYBILL_BRAND_APP_URL"`
	LogFormat         string        `env:"WAYBILL_LOG_FORMAT" want:"json or text"`
	LogLevel          slog.Level    `env:"WAYBILL_LOG_LEVEL" envDefault:"info" want:"debug, info, warn or error"`
	OIDC
	Traces Traces
	AWS    AWS
}

// Load reads the settings from a list of NAME=value pairs, as os.Environ gives.
func Load(environ []string) (Settings, error) {
	values := env.ToMap(environ)
	for name, value := range values {
		values[name] = strings.TrimSpace(value)
	}
	s, err := env.ParseAsWithOptions[Settings](env.Options{
		Environment: values,
		FuncMap:     map[reflect.Type]env.ParserFunc{reflect.TypeFor[bool](): parseBool, reflect.TypeFor[time.Duration](): parseDuration},
	})
	wrong := s.outOfRange()
	if unread, ok := errors.AsType[env.ParseError](err); ok {
		wrong = unread.Name
	} else if err != nil {
		return Settings{}, err
	}
	if field, ok := reflect.TypeFor[Settings]().FieldByName(wrong); ok {
		name := field.Tag.Get("env")
		return Settings{}, fmt.Errorf("%s is %q; it must be %s", name, cmp.Or(values[name], field.Tag.Get("envDefault")), field.Tag.Get("want"))
	}
	s.BaseURL = strings.ToLower(strings.TrimRight(s.BaseURL, "/"))
	s.DefaultPolicy, s.LogFormat = input.Fold(s.DefaultPolicy), input.Fold(s.LogFormat)
	return s, cmp.Or(s.checkSecrets(), s.checkLogins(), s.AWS.check())
}

// outOfRange names the first field whose value was read but cannot be used.
func (s Settings) outOfRange() string {
	base, baseErr := url.Parse(s.BaseURL)
	_, dnsPort, _ := net.SplitHostPort(s.DNSServer)
	_, dnsErr := strconv.ParseUint(dnsPort, 10, 16)
	format := input.Fold(s.LogFormat)
	switch {
	case s.DBMaxConns < 2 || s.DBMaxConns > 1000:
		return "DBMaxConns"
	case s.BaseURL != "" && (baseErr != nil || base.Host == "" || strings.Trim(base.Path, "/") != "" ||
		strings.ContainsAny(s.BaseURL, "?#") || base.Scheme != "http" && base.Scheme != "https"):
		return "BaseURL"
	case s.LoginURL != "" && !IsWebURL(s.LoginURL):
		return "LoginURL"
	case s.DNSServer != "" && dnsErr != nil:
		return "DNSServer"
	case s.EventRetention < time.Second:
		return "EventRetention"
	case s.AttemptRetention < time.Second || s.AttemptRetention > s.EventRetention:
		return "AttemptRetention"
	case s.DrainDelay > time.Hour:
		return "DrainDelay"
	case s.MaxPayloadBytes < 1 || s.MaxPayloadBytes > 64<<20:
		return "MaxPayloadBytes"
	case s.MaxEndpoints < 1 || s.MaxEndpoints > 10000:
		return "MaxEndpoints"
	case s.AccountRateLimit < 0:
		return "AccountRateLimit"
	case format != "" && format != "json" && format != "text":
		return "LogFormat"
	}
	return ""
}

// checkSecrets is separate from outOfRange because its errors may not quote the value.
func (s Settings) checkSecrets() error {
	const cure = "; make one with `openssl rand -hex 32`"
	switch {
	case s.SecretKey != "" && len(s.SecretKey) < 32:
		return fmt.Errorf("WAYBILL_SECRET_KEY has %d characters and needs 32 or more"+cure, len(s.SecretKey))
	case s.APIKey != "" && len(s.APIKey) < 24:
		return fmt.Errorf("WAYBILL_API_KEY has %d characters and needs 24 or more"+cure, len(s.APIKey))
	case s.EgressProxy != "" && s.Proxy() == nil:
		return errors.New("WAYBILL_EGRESS_PROXY must be http://, https:// or socks5:// and a host, as in http://user:password@proxy.internal:3128; " +
			"in a password, write # as %23, ? as %3F and / as %2F")
	}
	return nil
}

// CheckBaseURL is for a process that makes links or cookies. Neither can be guessed from a request, which anybody may forge.
func (s Settings) CheckBaseURL() error {
	if s.BaseURL == "" {
		return errors.New("WAYBILL_BASE_URL is not set; set it in every process to the address that browsers use, " +
			"such as https://webhooks.example.com, or http://localhost:8080 on your own machine")
	}
	return nil
}

// IsWebURL reports whether a setting is an address that a page may link to.
func IsWebURL(value string) bool {
	link, err := url.Parse(value)
	return err == nil && link.Host != "" && (link.Scheme == "http" || link.Scheme == "https")
}

func parseDuration(value string) (any, error) {
	return input.Duration("", value, 0, 36500*24*time.Hour)
}

func parseBool(value string) (any, error) {
	switch value = strings.ToLower(value); value {
	case "yes", "on":
		return true, nil
	case "no", "off":
		return false, nil
	}
	return strconv.ParseBool(value)
}

// Network says which destinations may be saved and dialled.
func (s Settings) Network() netpolicy.Policy {
	return netpolicy.Policy{Allow: s.AllowNetworks, RequireHTTPS: s.RequireHTTPS}
}

// Proxy is the egress proxy, or nil.
func (s Settings) Proxy() *url.URL {
	proxy, err := url.Parse(s.EgressProxy)
	if err != nil || proxy.Hostname() == "" || strings.Trim(proxy.Path, "/")+proxy.RawQuery+proxy.Fragment != "" ||
		!slices.Contains([]string{"http", "https", "socks5"}, proxy.Scheme) {
		return nil
	}
	return proxy
}

// Networks is a list of CIDRs. A bare address stands for itself alone.
type Networks []netip.Prefix

// UnmarshalText reads entries separated by commas or spaces.
func (n *Networks) UnmarshalText(text []byte) error {
	for entry := range strings.FieldsSeq(strings.ReplaceAll(string(text), ",", " ")) {
		if address, err := netip.ParseAddr(entry); err == nil {
			entry += "/" + strconv.Itoa(address.BitLen())
		}
		prefix, err := netip.ParsePrefix(entry)
		if err != nil {
			return err
		}
		*n = append(*n, prefix.Masked())
	}
	return nil
}

// Strings writes a network of one address as that address.
func (n Networks) Strings() (texts []string) {
	for _, prefix := range n {
		if prefix.IsSingleIP() {
			texts = append(texts, prefix.Addr().String())
		} else {
			texts = append(texts, prefix.String())
		}
	}
	return texts
}

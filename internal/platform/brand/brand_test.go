package brand

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/waybill-project/waybill/internal/platform/config"
)

func load(t *testing.T, environ ...string) (Brand, error) {
	t.Helper()
	settings, err := config.Load(environ)
	if err != nil {
		t.Fatal(err)
	}
	return Load(settings)
}

func file(t *testing.T, name string, size int) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, make([]byte, size), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestSettingsAreTakenAsPeopleWriteThem(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ setting, name, style, logoType string }{
		{"WAYBILL_BRAND_NAME= ", "Waybill", "", ""},
		{"WAYBILL_BRAND_NAME= Zoë & Co ", "Zoë & Co", "", ""},
		{"WAYBILL_BRAND_COLOR=#6D28D9", "Waybill", "light-dark(#6d28d9, #", ""},
		{"WAYBILL_BRAND_COLOR=6d28d9", "Waybill", "light-dark(#6d28d9, #", ""},
		{"WAYBILL_BRAND_COLOR=#fc0", "Waybill", ", #ffcc00)", ""},
		{"WAYBILL_BRAND_LOGO=" + file(t, "logo.svg", 1), "Waybill", "", "image/svg+xml"},
		{"WAYBILL_BRAND_LOGO=" + file(t, "Our Logo.PNG", maxLogoBytes), "Waybill", "", "image/png"},
	} {
		b, err := load(t, c.setting)
		if err != nil || b.Name != c.name || !strings.Contains(b.Style, c.style) || (b.Style == "") != (c.style == "") || b.LogoType != c.logoType {
			t.Errorf("%s gives %q, %q, %q and %v", c.setting, b.Name, b.Style, b.LogoType, err)
		}
	}
}

func TestBadSettingIsRefusedInOneLineThatNamesIt(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ name, value, cure string }{
		{"COLOR", "purple", "hex colour"},
		{"COLOR", "#6d28d9ff", "hex colour"},
		{"COLOR", "#fff;\n}", "hex colour"},
		{"APP_URL", "app.example.com", "https://"},
		{"APP_URL", "javascript:alert(1)", "https://"},
		{"LOGO", filepath.Join(t.TempDir(), "absent.png"), "path of an image"},
		{"LOGO", t.TempDir(), "path of an image"},
		{"LOGO", file(t, "logo.html", 1), ".svg"},
		{"LOGO", file(t, "logo.png", maxLogoBytes+1), "1 MiB"},
	} {
		name := "WAYBILL_BRAND_" + c.name
		_, err := load(t, name+"="+c.value)
		if err == nil || !strings.Contains(err.Error(), name) || !strings.Contains(err.Error(), c.cure) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%s=%s: got %v", name, c.value, err)
		}
	}
}

func TestEveryAccentIsMadeLegibleInBothSchemes(t *testing.T) {
	t.Parallel()
	// WCAG's own example: the lightest grey that passes on white.
	if got := contrast(color{0x76, 0x76, 0x76}, color{255, 255, 255}); got < 4.54 || got > 4.55 {
		t.Errorf("#767676 on white has the contrast %v, want 4.54", got)
	}
	for i := range 1 << 12 {
		accent := color{byte(i>>8) * 17, byte(i>>4&15) * 17, byte(i&15) * 17}
		for _, background := range []color{lightBackground, darkBackground} {
			if got := accent.legibleOn(background); contrast(got, background) < 4.5 || contrast(accent, background) >= 4.5 && got != accent {
				t.Fatalf("%s on %s becomes %s", accent, background, got)
			}
		}
	}
}

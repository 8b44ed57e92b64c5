// Package brand loads the operator's name, logo and accent colour for the portal.
package brand

import (
	"cmp"
	"fmt"
	"mime"
	"os"
	"path/filepath"
	"strings"

	"github.com/waybill-project/waybill/internal/platform/config"
)

const maxLogoBytes = 1 << 20

// Brand is the operator's name and look.
type Brand struct {
	Name string
	// AppURL leads back to the operator's product. It may be empty.
	AppURL string
	// Logo is nil for Waybill's own. LogoType is its media type.
	Logo     []byte
	LogoType string
	// Style sets the accent colour. It is empty for Waybill's own.
	Style string
}

// Load checks the brand's settings and reads the logo.
func Load(s config.Settings) (b Brand, err error) {
	b = Brand{Name: cmp.Or(s.BrandName, "Waybill"), AppURL: s.BrandAppURL}
	if b.AppURL != "" && !config.IsWebURL(b.AppURL) {
		return b, fmt.Errorf("WAYBILL_BRAND_APP_URL is %q; it must be a URL, such as https://app.example.com", b.AppURL)
	}
	if s.BrandColor != "" {
		accent, ok := parseColor(s.BrandColor)
		if !ok {
			return b, fmt.Errorf("WAYBILL_BRAND_COLOR is %q; it must be a hex colour, such as #6d28d9", s.BrandColor)
		}
		b.Style = fmt.Sprintf(":root { --accent: light-dark(%s, %s); }\n", accent.legibleOn(lightBackground), accent.legibleOn(darkBackground))
	}
	if s.BrandLogo == "" {
		return b, nil
	}
	if b.Logo, err = os.ReadFile(s.BrandLogo); err != nil {
		return b, fmt.Errorf("cannot read WAYBILL_BRAND_LOGO (%w); give it the path of an image file", err)
	}
	if b.LogoType = mime.TypeByExtension(filepath.Ext(s.BrandLogo)); !strings.HasPrefix(b.LogoType, "image/") || len(b.Logo) > maxLogoBytes {
		return b, fmt.Errorf("WAYBILL_BRAND_LOGO is %q; it must be an .svg, .png, .jpg or .webp file of up to 1 MiB", s.BrandLogo)
	}
	return b, nil
}

package endpoint

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/webhook/netpolicy"
)

// An endpoint's URL is stored twice: whole and sealed, and as netpolicy.Mask gives it.
// Attempts, alerts and the activity log copy the second.

// shownTo is fromRow with the paths that a caller who may edit the endpoint gets back.
func (r Registry) shownTo(scope auth.Scope, row store.Endpoint) Endpoint {
	e := r.fromRow(row)
	if !scope.May(auth.EditEndpoints) {
		return e
	}
	e.URL = cmp.Or(r.editorsURL(row.ID, row.URLSealed), e.URL)
	if e.Credentials.OAuth2 != nil {
		e.Credentials.OAuth2.TokenURL = netpolicy.MaskCredentials(r.credentials(row).OAuth2.TokenURL)
	}
	return e
}

// editorsURL is empty for a callback host and a deleted endpoint, which have no sealed URL.
func (r Registry) editorsURL(endpointID string, sealed []byte) string {
	url, _ := r.Box.Open(endpointID, sealed)
	return netpolicy.MaskCredentials(url)
}

// ShowURLs gives the destinations of deliveries, by the deliveries' ids, the paths that a
// caller who may edit endpoints gets back. For any other caller it changes nothing.
func (r Registry) ShowURLs(ctx context.Context, scope auth.Scope, urls map[string]*string) error {
	maps.DeleteFunc(urls, func(_ string, url *string) bool { return url == nil || !strings.Contains(*url, netpolicy.Masked) })
	if len(urls) == 0 || !scope.May(auth.EditEndpoints) {
		return nil
	}
	rows, err := r.DB.ListSealedURLsOfDeliveries(ctx, store.ListSealedURLsOfDeliveriesParams{AccountID: scope.Account(), IDs: slices.Collect(maps.Keys(urls))})
	if err != nil {
		return fmt.Errorf("reading the deliveries' URLs: %w", err)
	}
	for _, row := range rows {
		*urls[row.ID] = r.editorsURL(row.EndpointID, row.URLSealed)
	}
	return nil
}

// setURL keeps the stored URL when it comes back as we showed it, so that
// saving a form never replaces a password with its mask.
func (r Registry) setURL(row *store.Endpoint, typed string) error {
	typed = strings.TrimSpace(typed)
	if row.URL != "" && (typed == row.URL || typed == r.editorsURL(row.ID, row.URLSealed)) {
		return nil
	}
	url, err := r.Network.CheckURL(typed)
	if err != nil {
		return err
	}
	if strings.Contains(url, netpolicy.Masked) {
		return fault.Invalid("url", "still has **** in place of a secret; to change such a URL, type the secret again")
	}
	if !r.holds(row.ID, row.URLSealed, url) {
		row.URL, row.URLSealed = netpolicy.Mask(url), r.Box.Seal(row.ID, url)
	}
	return nil
}

package endpoint

import (
	"context"
	"fmt"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/version"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
)

// Editable is an endpoint with the versions that its forms carry. They are apart, so that
// pausing an endpoint or rotating its secret does not spoil an edit that somebody has open.
type Editable struct {
	Endpoint
	SettingsVersion, SecretVersion version.Version
}

// Editable returns an endpoint, if the caller may change it.
func (r Registry) Editable(ctx context.Context, scope auth.Scope, id string) (Editable, error) {
	row, err := r.row(ctx, scope, id)
	if err != nil {
		return Editable{}, err
	}
	if err := scope.Require(auth.EditEndpoints); err != nil {
		return Editable{}, err
	}
	return Editable{r.shownTo(scope, row), r.settingsVersion(row), r.secretVersion(row)}, nil
}

// statusVersion has the time too, so that a second pause differs from the first.
func statusVersion(row store.Endpoint) version.Version {
	return version.Of(fmt.Sprint(row.Status, row.EnabledAt.UnixMicro()))
}

func (r Registry) settingsVersion(row store.Endpoint) version.Version {
	url, _ := r.Box.Open(row.ID, row.URLSealed) // a process with the wrong key does not start
	x, _ := r.extras(row)
	return r.keyedVersion(row, fmt.Sprintf("%q %q %q %q %x", r.fromRow(row).settings(), row.Description, url, x.Headers, r.credentials(row).Fingerprint()))
}

func (r Registry) secretVersion(row store.Endpoint) version.Version {
	secret, _ := r.Box.Open(row.ID, row.SecretSealed) // a process with the wrong key does not start
	return r.keyedVersion(row, secret)
}

// keyedVersion is the version of a text with secrets in it, against which no guess can be checked.
func (r Registry) keyedVersion(row store.Endpoint, text string) version.Version {
	return version.Of(string(r.Box.Derive("version of " + row.ID + " " + text)))
}

// refuseStale refuses an update that would undo a change made after its form was opened.
func (r Registry) refuseStale(before, after store.Endpoint, f Fields) error {
	pauses := Status(before.Status) == Active && Status(after.Status) == Paused // that loses nothing, whatever has happened meanwhile
	if !pauses && version.Undoes(statusVersion(after), statusVersion(before), f.StatusVersion) {
		return fault.Stale("", "this endpoint's status was changed after you opened the page, and it is now %s; it was left so", before.Status)
	}
	if version.Undoes(r.settingsVersion(after), r.settingsVersion(before), f.SettingsVersion) {
		return fault.Stale("", "this endpoint was changed after you opened the form, so nothing was saved")
	}
	return nil
}

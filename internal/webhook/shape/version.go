// Package shape knows the versions of payloads, and steps a payload down from one to an earlier one. It does no I/O.
package shape

import (
	"cmp"
	"database/sql/driver"
	"regexp"
	"time"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/input"
)

// Version is the date from which payloads have had a shape. Versions sort as text.
type Version string

// Original is the shapes from before the first version. It is null in Postgres and in the API.
const Original Version = ""

const originalName = "original"

var looseDate = regexp.MustCompile(`^(\d{4})(?:[-/.](\d\d?)[-/.](\d\d?)|(\d\d)(\d\d))$`)

// Parse reads a version as typed: a date with its year first, or "original", or nothing.
func Parse(field, typed string) (Version, error) {
	text := input.Fold(typed)
	if text == "" || text == originalName {
		return Original, nil
	}
	if part := looseDate.FindStringSubmatch(text); part != nil {
		if date, err := time.Parse("2006-1-2", part[1]+"-"+part[2]+part[4]+"-"+part[3]+part[5]); err == nil {
			return Version(date.Format(time.DateOnly)), nil
		}
	}
	return "", fault.Invalid(field, "%.40q is not a version; a version is a date with its year first, such as 2027-03-01", typed)
}

// Name is the version as it can be typed.
func (v Version) Name() string { return cmp.Or(string(v), originalName) }

// InWords is the version in a sentence.
func (v Version) InWords() string {
	if v == Original {
		return "the original version"
	}
	return "version " + string(v)
}

// Scan implements sql.Scanner.
func (v *Version) Scan(stored any) error {
	text, _ := stored.(string)
	*v = Version(text)
	return nil
}

// Value implements driver.Valuer.
func (v Version) Value() (driver.Value, error) {
	if v == Original {
		return nil, nil
	}
	return string(v), nil
}

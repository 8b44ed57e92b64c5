// Package input cleans text as people type it, so that the API and the forms
// accept the same spellings and refuse the same faults in the same words.
package input

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/waybill-project/waybill/internal/base/each"
	"github.com/waybill-project/waybill/internal/base/fault"
)

// Storable reports whether Postgres can hold s as text.
func Storable(s string) bool {
	return utf8.ValidString(s) && !strings.ContainsRune(s, 0)
}

// Text trims optional free text, and normalizes its line endings.
func Text(field, typed string, maxBytes int) (string, error) {
	s := strings.ReplaceAll(strings.TrimSpace(typed), "\r\n", "\n")
	if len(s) > maxBytes {
		return "", fault.Invalid(field, "is %d bytes long; the limit is %d", len(s), maxBytes)
	}
	if !Storable(s) {
		return "", fault.Invalid(field, "must be UTF-8 text without NUL characters")
	}
	return s, nil
}

// OptionalLine is Text that must fit on one line.
func OptionalLine(field, typed string, maxBytes int) (string, error) {
	s, err := Text(field, typed, maxBytes)
	if err != nil {
		return "", err
	}
	if strings.ContainsFunc(s, unicode.IsControl) {
		return "", fault.Invalid(field, "must be one line, without control characters")
	}
	return s, nil
}

// Line is OptionalLine that may not be empty.
func Line(field, typed string, maxBytes int) (string, error) {
	s, err := OptionalLine(field, typed, maxBytes)
	if err != nil {
		return "", err
	}
	if s == "" {
		return "", fault.Invalid(field, "is required")
	}
	return s, nil
}

// Fold gives the spelling under which a case-insensitive name is stored.
func Fold(typed string) string {
	return strings.ToLower(strings.TrimSpace(typed))
}

// Choice returns the option that was meant, in any letter case.
func Choice[T ~string](field, typed string, options ...T) (T, error) {
	if choice := T(Fold(typed)); slices.Contains(options, choice) {
		return choice, nil
	}
	names := each.Map(options, func(option T) string { return string(option) })
	return "", fault.Invalid(field, "%.40q is not one of %s", typed, strings.Join(names, ", "))
}

// IdempotencyKey cleans the optional header of that name.
func IdempotencyKey(typed string) (string, error) {
	return OptionalLine("Idempotency-Key", typed, 255)
}

// Labels cleans a short list of names in which letter case does not matter, and drops repeats. The result is never nil.
func Labels(field string, typed []string) ([]string, error) {
	const most, longest = 100, 128
	if len(typed) > most {
		return nil, fault.Invalid(field, "has %d entries; the limit is %d", len(typed), most)
	}
	labels := []string{}
	for _, entry := range typed {
		label, err := Line(field, strings.ToLower(entry), longest)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(labels, label) {
			labels = append(labels, label)
		}
	}
	return labels, nil
}

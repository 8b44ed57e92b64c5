package schema

import (
	"regexp"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

var (
	// The library parses a template as a URL, which refuses {/id} and a variable in the host.
	uriTemplate = regexp.MustCompile(`^(?:[^{}]|\{[^{}]+\})*$`)
	// Go's parser refuses some of what RFC 3986 allows, such as an escape in the host.
	uriText     = `(?:[\w.~!$&'()*+,;=:@/?-]|%[[:xdigit:]]{2})*`
	plainURI    = regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9+.-]*:` + uriText + `(?:#` + uriText + `)?$`)
	shortOffset = regexp.MustCompile(`(:\d\d(?:\.\d+)?[+-]\d\d)(\d\d)?$`)
)

// widenFormat has a format take the valid values that the library refuses, and those
// spellings that Ajv takes, which most schemas are written against.
func widenFormat(format *jsonschema.Format) *jsonschema.Format {
	library := func(text string) bool { return format.Validate(text) == nil }
	var fits func(string) bool
	switch format.Name {
	case "regex": // it would compile the payload's text
		return nil
	case "period", "semver": // no draft has these, so an author may mean anything by them
		return nil
	case "uri-template":
		fits = uriTemplate.MatchString
	case "uri", "iri", "uri-reference", "iri-reference":
		fits = func(text string) bool { return library(text) || plainURI.MatchString(text) }
	case "date-time":
		fits = func(text string) bool { return library(fullOffset(strings.Replace(text, " ", "T", 1))) }
	case "time":
		fits = func(text string) bool { return library(fullOffset(text)) }
	case "uuid":
		fits = func(text string) bool { return library(strings.TrimPrefix(text, "urn:uuid:")) }
	default:
		return format
	}
	return &jsonschema.Format{Name: format.Name, Validate: func(value any) error {
		if text, ok := value.(string); ok && !fits(text) {
			return jsonschema.LocalizableError("is not a %s", format.Name)
		}
		return nil
	}}
}

// fullOffset writes a time's offset of +0100 or +01 as +01:00.
func fullOffset(text string) string {
	match := shortOffset.FindStringSubmatch(text)
	if match == nil {
		return text
	}
	return strings.TrimSuffix(text, match[2]) + ":" + (match[2] + "00")[:2]
}

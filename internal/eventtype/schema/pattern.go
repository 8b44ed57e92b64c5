package schema

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

const (
	maxPatternBytes = 1024
	// maxInstructions is for all of a schema's patterns together. "a{1000}" has a thousand.
	maxInstructions = 50_000
)

// pattern is a regular expression that knows its size. A match takes time in
// proportion to that and to the text, at worst.
type pattern struct {
	*regexp.Regexp
	instructions int
}

type patterns map[string]*pattern

func (all patterns) instructions() (sum int) {
	for _, p := range all {
		sum += p.instructions
	}
	return sum
}

func (all patterns) compile(source string) (jsonschema.Regexp, error) {
	if known := all[source]; known != nil {
		return known, nil
	}
	if len(source) > maxPatternBytes {
		return nil, fmt.Errorf("it is over %d bytes long, which is the limit", maxPatternBytes)
	}
	tooLarge := errors.New("the schema's patterns are too large together; use minLength and maxLength in place of long repeats")
	if all.instructions() > maxInstructions {
		return nil, tooLarge
	}
	parsed, err := syntax.Parse(source, syntax.Perl)
	if err != nil {
		return nil, fmt.Errorf("%w; the syntax is RE2's, which has no lookahead or backreference", err)
	}
	program, err := syntax.Compile(parsed.Simplify())
	if err != nil {
		return nil, err
	}
	compiled, err := regexp.Compile(source)
	if err != nil {
		return nil, err
	}
	all[source] = &pattern{compiled, len(program.Inst)}
	if all.instructions() > maxInstructions {
		return nil, tooLarge
	}
	return all[source], nil
}

package schema

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"strings"
	"time"

	"github.com/dlclark/regexp2/v2"
	"github.com/santhosh-tekuri/jsonschema/v6"
)

const (
	maxPatternBytes = 1024
	// maxInstructions is for all of a schema's patterns together. "a{1000}" has a thousand.
	maxInstructions = 50_000
	// maxBacktracking is the time for all of a check's backtracking matches together.
	maxBacktracking = 500 * time.Millisecond
)

// pattern is a regular expression in JavaScript's syntax. RE2 runs it if it can, because a match then takes
// time in proportion to the instructions and the text. One with a lookahead, say, has to backtrack.
type pattern struct {
	source       string
	linear       *regexp.Regexp
	backtracking *regexp2.Regexp
	instructions int
}

func (p *pattern) String() string { return p.source }

// MatchString may run only after the meter, which has seen that a backtracking match ends.
func (p *pattern) MatchString(text string) bool {
	if p.linear != nil {
		return p.linear.MatchString(text)
	}
	matches, _ := p.backtracking.MatchString(text)
	return matches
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
	p, err := newPattern(source)
	if err != nil {
		return nil, err
	}
	all[source] = p
	if all.instructions() > maxInstructions {
		return nil, tooLarge
	}
	return p, nil
}

var unicodeEscape = regexp.MustCompile(`(?i)\\(?:[pu]\{|ud[89ab])`)

func newPattern(source string) (p *pattern, err error) {
	p = &pattern{source: source, instructions: len(source)}
	inRE2 := withWideSpaces(source)
	parsed, err := syntax.Parse(inRE2, syntax.Perl)
	if err != nil {
		flags := regexp2.ECMAScript
		if unicodeEscape.MatchString(source) { // that flag refuses needless escapes, such as \_, which are common
			flags |= regexp2.Unicode
		}
		if p.backtracking, err = regexp2.Compile(source, flags); err != nil {
			return nil, err
		}
		p.backtracking.MatchTimeout = maxBacktracking
		return p, nil
	}
	program, programErr := syntax.Compile(parsed.Simplify())
	p.linear, err = regexp.Compile(inRE2)
	if err := cmp.Or(programErr, err); err != nil {
		return nil, err
	}
	p.instructions = len(program.Inst)
	return p, nil
}

// spaces is what \s means in JavaScript. In RE2 it is ASCII alone, without the no-break space.
const spaces = `\v\p{Z}\x{feff}\s`

var (
	escapeOrClass = regexp.MustCompile(`\\.|\[(?:\\.|[^\\\]])*\]`)
	widenInClass  = strings.NewReplacer(`\\`, `\\`, `\s`, spaces)
)

func withWideSpaces(source string) string {
	return escapeOrClass.ReplaceAllStringFunc(source, func(token string) string {
		switch token {
		case `\s`:
			return "[" + spaces + "]"
		case `\S`:
			return "[^" + spaces + "]"
		case "[^]":
			return "(?s:.)"
		}
		return widenInClass.Replace(token)
	})
}

package expression

import (
	"errors"
	"fmt"
	"strings"
	"unicode"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/types"
)

const maxErrorBytes = 300

func at(where common.Location, cause string) error {
	if where.Line() < 1 {
		return errors.New(cause)
	}
	return fmt.Errorf("line %d, column %d: %s", where.Line(), max(where.Column(), 0)+1, cause)
}

// explainIssue rewords the compiler's commonest complaints.
func (d *Dialect) explainIssue(expression string, issue *cel.Error) error {
	cause, rest := strings.TrimPrefix(issue.Message, "Syntax error: "), ""
	if line, ok := common.NewTextSource(expression).Snippet(issue.Location.Line()); ok {
		runes := []rune(line)
		rest = string(runes[min(max(issue.Location.Column(), 0), len(runes)):])
	}
	unread := strings.HasPrefix(cause, "token recognition error")
	switch word, _, _ := strings.Cut(strings.ToLower(rest), " "); {
	case unread && strings.IndexAny(rest, "“”„‘’«»") == 0:
		cause = `this is a curly quote; type a straight one, " or '`
	case unread && strings.HasPrefix(rest, "="):
		cause = "compare with ==, not with = or ==="
	case unread && strings.IndexAny(rest, `"'`) == 0:
		cause = `this string is not closed, or has an unknown escape; write a backslash as \\`
	case unread && strings.IndexAny(rest, "&|") == 0, cause != issue.Message && (word == "and" || word == "or"):
		cause = "join conditions with && or ||"
	case strings.Contains(cause, "recursion"):
		cause = fmt.Sprintf("nested or chained more than %d deep, which is the limit", maxNesting)
	case strings.Contains(cause, "'<EOF>'"):
		cause = "the " + d.noun + " ends too soon; a value or a closing bracket is missing"
	case strings.HasPrefix(cause, "undeclared reference"):
		cause, _, _ = strings.Cut(strings.TrimPrefix(cause, "undeclared reference to "), " (in container")
		cause += " is not known; a " + d.noun + " reads " + d.reads + ", as in payload.amount, and text needs quotes"
	case cause == "invalid int literal":
		cause = "this number is too large for an int; up to 18446744073709551615, write u after it"
	case strings.HasPrefix(cause, "found no matching overload"):
		cause = strings.NewReplacer("found no matching overload for ", "", "applied to", "cannot be applied to", "_", "", "@", "").Replace(cause)
	default:
		cause, _, _ = strings.Cut(cause, " expecting {")
	}
	return at(issue.Location, cause)
}

func (d *Dialect) explainFailure(source *ast.SourceInfo, failure *types.Err) error {
	cause := failure.Error()
	if key, ok := strings.CutPrefix(cause, "no such key: "); ok {
		guard := "has(payload.name) && …"
		if d.givesBody {
			guard = `has(payload.name) ? payload.name : ""`
		}
		cause = fmt.Sprintf("there is no key %.60q; test for it first, as in %s", key, guard)
	} else if strings.HasPrefix(cause, "no such overload") {
		cause = "a value has the wrong type for this operation; test it for null, or convert it with double(), int() or string()"
	}
	return at(source.GetStartLocation(failure.NodeID()), cause)
}

// oneLine makes an error storable and short, for it can quote any part of a payload.
func oneLine(err error) error {
	if err == nil {
		return nil
	}
	text := err.Error()
	text = strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return ' '
		}
		return r
	}, text[:min(len(text), 2*maxErrorBytes)])
	if len(text) > maxErrorBytes {
		text = strings.ToValidUTF8(text[:maxErrorBytes-len("…")], "") + "…"
	}
	return errors.New(text)
}

package transform

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"
)

// Format is a ready-made transform.
type Format string

// The formats.
const (
	Slack       Format = "slack"
	Teams       Format = "teams"
	Discord     Format = "discord"
	CloudEvents Format = "cloudevents"
	Standard    Format = "standard"
)

// Formats lists every Format.
var Formats = []Format{Slack, Teams, Discord, CloudEvents, Standard}

// Name is the format as people write it.
func (f Format) Name() string {
	return map[Format]string{Slack: "Slack", Teams: "Microsoft Teams", Discord: "Discord", CloudEvents: "CloudEvents", Standard: "Standard Webhooks"}[f]
}

// IsChat reports whether the format is a message for people, with a Summary of the payload.
func (f Format) IsChat() bool { return f == Slack || f == Teams || f == Discord }

// The services' limits, in characters. That of Teams keeps a message under its 28 KB.
const (
	slackHeaderLimit  = 150
	slackSectionLimit = 3000
	discordLimit      = 2000
	teamsLimit        = 3000
)

func (f Format) apply(e Event) Body {
	switch f {
	case Slack:
		return Body{Bytes: slack(e)}
	case Teams:
		return Body{Bytes: teams(e)}
	case Discord:
		return Body{Bytes: discord(e)}
	case CloudEvents:
		return Body{Bytes: cloudEvent(e)}
	case Standard:
		return Body{Bytes: standard(e)}
	}
	return Body{Error: fmt.Sprintf("this version of the sender does not know the format %q", f)}
}

func footer(e Event) string {
	return e.ID + " · " + e.CreatedAt.UTC().Format("2 Jan 2006 15:04:05 UTC")
}

var slackEscapes = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

// slack uses plain_text, in which Slack makes no link and no mention, for all but our own link.
func slack(e Event) []byte {
	c, link := ChatOf(e), ""
	if c.Link != "" {
		link = `{"type":"section","text":{"type":"mrkdwn","verbatim":true,"text":` + quote("<"+slackEscapes.Replace(c.Link)+"|"+linkText+">") + `}},`
	}
	text := func(words string, limit int) string {
		return `{"type":"plain_text","text":` + quote(fit(words, limit, slackEscapes)) + `,"emoji":false}`
	}
	return fmt.Appendf(nil, `{"text":%s,"mrkdwn":false,"unfurl_links":false,"unfurl_media":false,"blocks":[`+
		`{"type":"header","text":%s},{"type":"section","text":%s},%s{"type":"context","elements":[%s]}]}`,
		quote(fit(c.Title, slackHeaderLimit, slackEscapes)), text(c.Title, slackHeaderLimit),
		text(c.Text, slackSectionLimit), link, text(footer(e), slackSectionLimit))
}

// teams is an Adaptive Card of text runs, which unlike text blocks are not read as Markdown.
func teams(e Event) []byte {
	run := func(spacing, words, style string) string {
		return `{"type":"RichTextBlock","spacing":"` + spacing + `","inlines":[{"type":"TextRun","text":` + quote(words) + style + `}]}`
	}
	c := ChatOf(e)
	blocks, spacing := []string{run("none", c.Title, `,"weight":"bolder","size":"medium"`)}, "small"
	for line := range strings.SplitSeq(fit(c.Text, teamsLimit, strings.NewReplacer()), "\n") {
		if line == "" { // between an alert's paragraphs
			spacing = "small"
			continue
		}
		blocks, spacing = append(blocks, run(spacing, line, "")), "none"
	}
	if c.Link != "" {
		blocks = append(blocks, `{"type":"ActionSet","actions":[{"type":"Action.OpenUrl","title":`+quote(linkText)+`,"url":`+quote(c.Link)+`}]}`)
	}
	blocks = append(blocks, run("small", footer(e), `,"isSubtle":true,"size":"small"`))
	return fmt.Appendf(nil, `{"type":"message","attachments":[{"contentType":"application/vnd.microsoft.card.adaptive","content":`+
		`{"$schema":"http://adaptivecards.io/schemas/adaptive-card.json","type":"AdaptiveCard","version":"1.2","body":[%s]}}]}`, strings.Join(blocks, ","))
}

// A backtick could end the code block, so a mark that looks like one takes its place.
var discordEscapes = strings.NewReplacer("`", "ˋ")

// discord puts all text in a code block, where nothing is a link, and allows no mention. Flag 4 suppresses embeds.
func discord(e Event) []byte {
	c, open, end := ChatOf(e), "```text\n", "\n```"
	if c.Link != "" {
		end += "\n" + c.Link
	}
	text := fit(c.Title+"\n"+footer(e)+"\n\n"+c.Text, discordLimit-len(open+end), discordEscapes)
	return fmt.Appendf(nil, `{"content":%s,"allowed_mentions":{"parse":[]},"flags":4}`, quote(open+text+end))
}

// cloudEvent is CloudEvents 1.0 in structured mode, with the payload's own bytes as its data.
func cloudEvent(e Event) []byte {
	head := fmt.Appendf(nil, `{"specversion":"1.0","id":%s,"source":%s,"type":%s,"time":%s,"datacontenttype":"application/json","data":`,
		quote(e.ID), quote("/accounts/"+url.PathEscape(e.AccountID)), quote(e.Type), quote(e.CreatedAt.UTC().Format(time.RFC3339Nano)))
	return slices.Concat(head, e.Payload, []byte("}"))
}

// standard is the body that Standard Webhooks recommends, with the payload's own bytes as its data.
func standard(e Event) []byte {
	head := fmt.Appendf(nil, `{"type":%s,"timestamp":%s,"data":`, quote(e.Type), quote(e.CreatedAt.UTC().Format(time.RFC3339Nano)))
	return slices.Concat(head, e.Payload, []byte("}"))
}

func quote(text string) string {
	var quoted bytes.Buffer
	encoder := json.NewEncoder(&quoted)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // a string always encodes
	return strings.TrimSuffix(quoted.String(), "\n")
}

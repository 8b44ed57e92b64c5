package netpolicy

import (
	"regexp"
	"strings"
)

// chatToken matches the URLs of chat services, whose token is in the path. It goes by the
// path's shape alone, since a relay or a self-hosted service has another host.
var chatToken = regexp.MustCompile(`(/IncomingWebhook/)([\w-]+(?:/[0-9a-f-]{36}(?:/[\w-]+)?)?)|(` + strings.Join([]string{ // Teams
	`/services/T[A-Z0-9]+/B[A-Z0-9]+/`, // Slack
	`/(?:commands|actions)/T[A-Z0-9]+/[0-9]+/`,
	`/workflows/T[A-Z0-9]+/A[A-Z0-9]+/[0-9]+/`,
	`/triggers/[TE][A-Z0-9]+/[0-9]+/`,
	`/api(?:/v[0-9]+)?/webhooks/[0-9]+/`, // Discord
	`/v1/webhooks/incoming/`,             // Webex
	`/open-apis/bot/v2/hook/`,            // Lark
	`/bot[0-9]+:`,                        // Telegram
}, "|") + `)([\w-]+)|(/hooks/)([a-z0-9]{26}[\w-]*)`) // Mattermost

// plainWord is a part of somebody's own route, as in /api/webhooks/12/orders.
var plainWord = regexp.MustCompile(`^([a-z_-]{1,15}|[0-9]{1,15})$`)

func maskChatTokens(url string, found func(lead, secret string)) string {
	return chatToken.ReplaceAllStringFunc(url, func(match string) string {
		parts := chatToken.FindStringSubmatch(match)
		lead, token := parts[1]+parts[3]+parts[5], parts[2]+parts[4]+parts[6]
		if strings.Contains(lead, "/webhooks/") && plainWord.MatchString(token) || lead == "/hooks/" && len(token) != 26 {
			return match
		}
		found(lead, token)
		return lead + Masked
	})
}

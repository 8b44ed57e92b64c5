package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"

	"github.com/waybill-project/waybill/internal/catalog/eventtype"
	"github.com/waybill-project/waybill/internal/cli/listen"
	"github.com/waybill-project/waybill/internal/platform/config"
	"github.com/waybill-project/waybill/web/api"
)

// forwardFlags turn `waybill listen` from a receiver into a forwarder.
type forwardFlags struct {
	From       string   `placeholder:"URL" help:"The portal's address."`
	Account    string   `placeholder:"ID" help:"Your account's id."`
	Key        string   `help:"One of the account's API keys, or WAYBILL_LISTEN_KEY."`
	ForwardTo  string   `placeholder:"URL" help:"Where to post each event, such as http://localhost:3000/webhooks."`
	EventTypes []string `placeholder:"TYPE" help:"Forward only these types, such as invoice.*,order.created."`
	Version    string   `placeholder:"DATE" help:"Forward events in this version, or in the original. The default is your account's."`
}

func (c forwardFlags) forwards() bool {
	return c.From+c.Account+c.Key+c.ForwardTo+c.Version != "" || len(c.EventTypes) > 0
}

func (c forwardFlags) forward(ctx context.Context, secrets []string) error {
	account, key := strings.TrimSpace(c.Account), strings.TrimSpace(cmp.Or(c.Key, os.Getenv("WAYBILL_LISTEN_KEY")))
	from, fromErr := webURL("--from", c.From, "https://webhooks.example.com")
	to, toErr := webURL("--forward-to", c.ForwardTo, "http://localhost:3000")
	types, typesErr := eventtype.Subscriptions("--event-types", c.EventTypes)
	switch err := cmp.Or(fromErr, toErr, typesErr); {
	case err != nil:
		return err
	case account == "":
		return errors.New("--account is required; the portal's Docs page has the whole command")
	case key == "":
		return errors.New("an API key is required; make one under Settings in the portal, and give it as --key or WAYBILL_LISTEN_KEY")
	case len(secrets) == 0:
		secrets = []string{listen.SecretOf(key)}
	}
	forwarder := listen.Forwarder{
		FeedURL: from.Scheme + "://" + from.Host + api.Prefix + "/accounts/" + url.PathEscape(account) + "/feed",
		Key:     key, To: to.String(), EventTypes: types, Version: strings.TrimSpace(c.Version), Secrets: secrets, Out: os.Stdout, Notes: os.Stderr,
	}
	return forwarder.Run(ctx)
}

// webURL gives an address with no scheme that of the example.
func webURL(flag, typed, example string) (*url.URL, error) {
	if typed = strings.TrimSpace(typed); !strings.Contains(typed, "://") {
		scheme, _, _ := strings.Cut(example, "://")
		typed = scheme + "://" + typed
	}
	if !config.IsWebURL(typed) {
		return nil, fmt.Errorf("%s needs a URL, such as %s", flag, example)
	}
	return url.Parse(typed)
}

package web_test

import (
	"github.com/waybill-project/waybill/internal/auth"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

// rank orders what a route needs and what a caller has. Any caller in an
// account has all the ranks below its own.
type rank int

const (
	anyone rank = iota + 1
	viewer
	member
	owner
	operator
)

// rule says who may use a route, and what a request that works looks like.
type rule struct {
	needs rank
	// status is the answer to a caller who may.
	status int
	// body may hold {url}, a receiver's, {new}, a word that is not yet in use,
	// and {endpoints} or {deliveries}, an item's id.
	body string
}

// rules has a row for every route of the server. A route without one fails
// TestEveryRouteServesItsRightfulCallersAndNobodyElse.
var rules = map[string]rule{
	"GET /healthz":                 {anyone, 200, ""},
	"GET /readyz":                  {anyone, 200, ""},
	"GET /static/:name":            {anyone, 200, ""},
	"GET /brand/style.css":         {anyone, 200, ""},
	"GET /brand/logo":              {anyone, 404, ""},
	"GET /":                        {anyone, 303, ""},
	"GET /login":                   {anyone, 200, ""},
	"POST /login":                  {anyone, 401, "email=nobody@example.com&password={new}"},
	"POST /logout":                 {anyone, 303, ""},
	"GET /api/v1/openapi.json":     {anyone, 200, ""},
	"GET /api/v1/openapi.yaml":     {anyone, 200, ""},
	"GET /api/v1/openapi-3.0.json": {anyone, 200, ""},
	"GET /api/v1/openapi-3.0.yaml": {anyone, 200, ""},

	"GET /a/:account":                        {viewer, 200, ""},
	"GET /a/:account/endpoints":              {viewer, 200, ""},
	"GET /a/:account/endpoints/new":          {member, 200, ""},
	"POST /a/:account/endpoints":             {member, 303, "url={url}&event_types={new}"},
	"GET /a/:account/endpoints/:id":          {viewer, 200, ""},
	"POST /a/:account/endpoints/:id":         {member, 200, ""},
	"GET /a/:account/endpoints/:id/edit":     {member, 200, ""},
	"POST /a/:account/endpoints/:id/edit":    {member, 303, "url={url}&event_types={new}"},
	"POST /a/:account/endpoints/:id/status":  {member, 303, "status=paused"},
	"GET /a/:account/endpoints/:id/delete":   {member, 200, ""},
	"POST /a/:account/endpoints/:id/delete":  {member, 303, ""},
	"POST /a/:account/endpoints/:id/test":    {member, 303, ""},
	"GET /a/:account/endpoints/:id/recover":  {member, 200, ""},
	"POST /a/:account/endpoints/:id/recover": {member, 303, "since=2020-01-01"},
	"POST /a/:account/endpoints/:id/dismiss": {member, 303, ""},
	"GET /a/:account/recoveries/:id":         {viewer, 200, ""},
	"POST /a/:account/recoveries/:id/cancel": {member, 303, ""},
	"GET /a/:account/deliveries/export":      {viewer, 200, ""},
	"POST /a/:account/deliveries/replay":     {member, 303, "delivery={deliveries}"},
	"GET /a/:account/events":                 {viewer, 200, ""},
	"GET /a/:account/events/:id":             {viewer, 200, ""},
	"POST /a/:account/events/:id/send":       {member, 303, "endpoint_id={endpoints}"},
	"GET /a/:account/event-types":            {viewer, 200, ""},
	"GET /a/:account/search":                 {viewer, 303, ""},
	"GET /a/:account/activity":               {viewer, 200, ""},
	"GET /a/:account/callbacks":              {viewer, 200, ""},
	"POST /a/:account/callbacks":             {member, 200, ""},
	"GET /a/:account/callbacks/:id":          {viewer, 200, ""},
	"GET /a/:account/schedule":               {viewer, 200, ""},
	"GET /a/:account/deliveries":             {viewer, 200, ""},
	"GET /a/:account/deliveries/:id":         {viewer, 200, ""},
	"POST /a/:account/deliveries/:id/replay": {member, 303, ""},
	"GET /a/:account/events/:id/payload":     {viewer, 200, ""},

	"GET /api/v1/accounts":                                 {operator, 200, ""},
	"PUT /api/v1/accounts/:account":                        {operator, 200, `{"name": "{new}"}`},
	"GET /api/v1/accounts/:account":                        {operator, 200, ""},
	"POST /api/v1/accounts/:account/users":                 {operator, 201, `{"email": "{new}@example.com", "name": "New", "role": "viewer"}`},
	"GET /api/v1/accounts/:account/users":                  {owner, 200, ""},
	"DELETE /api/v1/accounts/:account/users/:id":           {owner, 204, ""},
	"POST /api/v1/accounts/:account/endpoints":             {member, 201, `{"url": "{url}", "event_types": ["{new}"]}`},
	"GET /api/v1/accounts/:account/endpoints":              {viewer, 200, ""},
	"GET /api/v1/accounts/:account/endpoints/:id":          {viewer, 200, ""},
	"PATCH /api/v1/accounts/:account/endpoints/:id":        {member, 200, `{"description": "{new}"}`},
	"DELETE /api/v1/accounts/:account/endpoints/:id":       {member, 204, ""},
	"GET /api/v1/accounts/:account/endpoints/:id/secret":   {member, 200, ""},
	"POST /api/v1/accounts/:account/events":                {operator, 202, `{"type": "{new}", "payload": 1}`},
	"GET /api/v1/accounts/:account/events":                 {viewer, 200, ""},
	"GET /api/v1/accounts/:account/events/:id":             {viewer, 200, ""},
	"GET /api/v1/accounts/:account/deliveries":             {viewer, 200, ""},
	"GET /api/v1/accounts/:account/deliveries/:id":         {viewer, 200, ""},
	"POST /api/v1/accounts/:account/deliveries/:id/replay": {member, 202, ""},
	"POST /api/v1/accounts/:account/endpoints/:id/test":    {member, 202, ""},
	"POST /api/v1/accounts/:account/endpoints/:id/recover": {member, 202, `{"since": "2020-01-01"}`},
	"GET /api/v1/accounts/:account/recoveries":             {viewer, 200, ""},
	"GET /api/v1/accounts/:account/recoveries/:id":         {viewer, 200, ""},
	"POST /api/v1/accounts/:account/recoveries/:id/cancel": {member, 200, ""},
	"GET /api/v1/accounts/:account/feed":                   {viewer, 200, ""},
	"GET /api/v1/accounts/:account/callback-secret":        {member, 200, ""},
	"POST /api/v1/accounts/:account/keys":                  {operator, 201, `{"name": "{new}"}`},
	"GET /api/v1/accounts/:account/keys":                   {operator, 200, ""},
	"DELETE /api/v1/accounts/:account/keys/:id":            {operator, 204, ""},
	"GET /api/v1/event-types":                              {operator, 200, ""},
	"PUT /api/v1/event-types/:name":                        {operator, 200, `{"description": "{new}"}`},
	"GET /api/v1/event-types/:name":                        {operator, 200, ""},
	"DELETE /api/v1/event-types/:name":                     {operator, 204, ""},
	"GET /api/v1/retry-policies":                           {operator, 200, ""},
	"PUT /api/v1/retry-policies/:name":                     {operator, 200, `{"delays_seconds": [1], "max_attempts": 2}`},
	"GET /api/v1/retry-policies/:name":                     {operator, 200, ""},
	"DELETE /api/v1/retry-policies/:name":                  {operator, 204, ""},
}

// door is the part of the server that a credential opens.
type door int

const (
	portalDoor door = iota + 1
	apiDoor
)

// caller is one kind of caller. Below the rank of operator, it belongs to the
// account "ours" alone. Without a door, its credential is worth nothing.
type caller struct {
	name   string
	door   door
	rank   rank
	client *site.Client
}

// callers lists every kind of caller. Each tries every route.
func callers(s *site.Site, ours auth.Scope) []caller {
	key := func() (made struct{ ID, Key string }) {
		return site.JSON[struct{ ID, Key string }](s.API.Do("POST", "/api/v1/accounts/ours/keys", `{"name": "a test"}`).Want(201))
	}
	revoked := key()
	s.API.Do("DELETE", "/api/v1/accounts/ours/keys/"+revoked.ID, "").Want(204)
	return []caller{
		{name: "a revoked key", client: s.Visitor().WithKey(revoked.Key)},
		{"an account's key", apiDoor, member, s.Visitor().WithKey(key().Key)},
		{name: "a visitor", client: s.Visitor()},
		{name: "a wrong key", client: s.Visitor().WithKey(rig.APIKey + "x")},
		{"a viewer", portalDoor, viewer, s.Member(ours, "viewer@example.com", auth.Viewer)},
		{"a member", portalDoor, member, s.Member(ours, "member@example.com", auth.Member)},
		{"an owner", portalDoor, owner, s.Member(ours, "owner@example.com", auth.Owner)},
		{"the operator's key", apiDoor, operator, s.API},
	}
}

package web_test

import (
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/waybill-project/waybill/internal/identity/apikey"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

// rank orders what a route needs and what a caller has. Any caller in an
// account has all the ranks below its own. The last two are the console's.
type rank int

const (
	anyone rank = iota + 1
	viewer
	replayer
	member
	owner
	operator
	supportStaff
	admin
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

	"GET /forgot":        {anyone, 200, ""},
	"POST /forgot":       {anyone, 409, "email=nobody@example.com"},
	"GET /reset":         {anyone, 404, ""},
	"POST /reset":        {anyone, 404, "token={new}&password=long-{new}"},
	"GET /invitation":    {anyone, 404, ""},
	"POST /invitation":   {anyone, 404, "token={new}&name=New&password=long-{new}"},
	"GET /portal-link":   {anyone, 404, ""},
	"POST /portal-link":  {anyone, 404, "token={new}"},
	"GET /staff/login":   {anyone, 200, ""},
	"POST /staff/login":  {anyone, 401, "email=nobody@example.com&password={new}"},
	"POST /staff/logout": {anyone, 303, ""},

	"GET /embed":               {anyone, 200, ""},
	"POST /embed":              {anyone, 404, "token={new}"},
	"GET /login/code":          {anyone, 303, ""},
	"POST /login/code":         {anyone, 401, "code=123456"},
	"GET /staff/login/code":    {anyone, 303, ""},
	"POST /staff/login/code":   {anyone, 401, "code=123456"},
	"GET /staff/oidc/start":    {anyone, 404, ""},
	"GET /staff/oidc/callback": {anyone, 404, ""},

	"GET /me/totp":                   {viewer, 200, ""},
	"POST /me/totp":                  {viewer, 422, "present_password={new}&code=123456"},
	"POST /me/totp/off":              {viewer, 409, "code=123456"},
	"POST /me/totp/codes":            {viewer, 409, "code=123456"},
	"GET /staff/totp":                {supportStaff, 200, ""},
	"POST /staff/totp":               {supportStaff, 422, "present_password={new}&code=123456"},
	"POST /staff/totp/off":           {supportStaff, 409, "code=123456"},
	"POST /staff/totp/codes":         {supportStaff, 409, "code=123456"},
	"POST /staff/team/totp":          {admin, 303, "required=false"},
	"POST /a/:account/settings/totp": {owner, 303, "required=false"},

	"GET /me":                    {viewer, 200, ""},
	"POST /me/password":          {viewer, 422, "present_password={new}&password=long-{new}"},
	"POST /me/logout-everywhere": {viewer, 303, ""},

	"GET /staff":                                {supportStaff, 200, ""},
	"GET /staff/accounts/:account":              {supportStaff, 200, ""},
	"GET /staff/accounts/:account/events":       {supportStaff, 200, ""},
	"POST /staff/accounts/:account/impersonate": {supportStaff, 303, "reason={new}"},
	"POST /staff/impersonation/end":             {supportStaff, 303, ""},
	"POST /staff/impersonation/reveal":          {supportStaff, 404, "event_id={new}&reason={new}"},
	"GET /staff/password":                       {supportStaff, 200, ""},
	"POST /staff/password":                      {supportStaff, 422, "present_password={new}&password=long-{new}"},
	"GET /staff/team":                           {admin, 200, ""},
	"POST /staff/team":                          {admin, 303, "email={new}@example.com&name=New&role=support&password=long-{new}"},
	"POST /staff/team/:id/role":                 {admin, 303, "role=admin"},
	"POST /staff/team/:id/remove":               {admin, 303, ""},
	"GET /staff/operator-keys":                  {admin, 200, ""},
	"POST /staff/operator-keys":                 {admin, 200, "name={new}"},
	"POST /staff/operator-keys/:id/revoke":      {admin, 303, ""},
	"GET /staff/audit":                          {admin, 200, ""},

	"GET /staff/fleet":                                  {supportStaff, 200, ""},
	"GET /staff/deliveries":                             {supportStaff, 200, ""},
	"GET /staff/holds":                                  {supportStaff, 200, ""},
	"POST /staff/holds":                                 {admin, 303, "name={new}&reason={new}&event_types={new}-held"},
	"POST /staff/holds/:id/release":                     {admin, 303, ""},
	"GET /staff/bulk-actions":                           {admin, 200, ""},
	"POST /staff/bulk-actions":                          {admin, 303, "action=withdraw&since=2020-01-01&until=2020-01-02&reason={new}"},
	"GET /staff/bulk-actions/:id":                       {admin, 200, ""},
	"POST /staff/bulk-actions/:id/cancel":               {admin, 303, ""},
	"POST /staff/bulk-actions/:id/continue":             {admin, 409, ""},
	"GET /staff/bulk-actions/:id/export":                {admin, 200, ""},
	"GET /staff/usage":                                  {admin, 200, ""},
	"GET /staff/usage/export":                           {admin, 200, ""},
	"POST /staff/accounts/:account/plan":                {admin, 303, ""},
	"POST /staff/accounts/:account/erasures":            {admin, 422, "subject={new}-erased"},
	"POST /staff/accounts/:account/events/:id/withdraw": {admin, 303, "why={new}"},
	"POST /staff/accounts/:account/events/:id/erase":    {admin, 303, ""},
	"GET /a/:account/usage":                             {viewer, 200, ""},
	"GET /a/:account/usage/export":                      {viewer, 200, ""},

	"POST /staff/accounts/:account/give-up":     {supportStaff, 303, ""},
	"POST /staff/accounts/:account/break-glass": {admin, 409, "emergency={new}"},
	"POST /a/:account/settings/support":         {owner, 303, "support_access=open"},
	"POST /a/:account/settings/support/approve": {owner, 409, "request={new}&length=1h"},
	"POST /a/:account/settings/support/refuse":  {owner, 409, "request={new}"},
	"GET /a/:account/activity/export":           {viewer, 200, ""},
	"GET /staff/audit/export":                   {admin, 200, ""},
	"GET /api/v1/audit":                         {operator, 200, ""},
	"GET /api/v1/accounts/:account/audit":       {viewer, 200, ""},
	"POST /staff/erasures":                      {admin, 422, "subject={new}-erased"},
	"POST /api/v1/erasures":                     {operator, 202, `{"subject": "{new}-erased"}`},

	"GET /staff/event-types":                                 {supportStaff, 200, ""},
	"GET /a/:account/event-types/openapi.json":               {viewer, 200, ""},
	"GET /api/v1/accounts/:account/event-types/openapi.json": {viewer, 200, ""},
	"GET /api/v1/me":                                         {viewer, 200, ""},
	"POST /api/v1/accounts/:account/callback-secret/rotate":  {member, 200, `{"overlap_seconds": 0}`},
	"GET /api/v1/published-types":                            {operator, 200, ""},

	"GET /staff/event-types/subscribers":        {supportStaff, 200, ""},
	"GET /a/:account/endpoints/:id/version":     {viewer, 200, ""},
	"POST /a/:account/endpoints/:id/version":    {member, 303, "to=original"},
	"GET /api/v1/event-types/:name/subscribers": {operator, 200, ""},
	"GET /api/v1/versions":                      {operator, 200, ""},
	"GET /api/v1/versions/:date":                {operator, 200, ""},
	"PUT /api/v1/versions/:date":                {operator, 200, `{"notes": "{new}"}`},
	"DELETE /api/v1/versions/:date":             {operator, 204, ""},
	"GET /api/v1/catalog":                       {operator, 200, ""},
	"POST /api/v1/catalog/diff":                 {operator, 200, `{"openapi": "3.1.0", "webhooks": {}}`},
	"POST /api/v1/catalog/apply":                {operator, 200, `{"openapi": "3.1.0", "webhooks": {"{new}": {"post": {}}}}`},

	"GET /staff/publishing":                {supportStaff, 200, ""},
	"POST /staff/broadcasts/:id/cancel":    {admin, 303, ""},
	"GET /staff/broadcasts/:id":            {admin, 200, ""},
	"POST /staff/broadcasts/:id/continue":  {admin, 409, ""},
	"POST /api/v1/broadcasts":              {operator, 202, `{"type": "{new}", "payload": 1}`},
	"GET /api/v1/broadcasts/:id":           {operator, 200, ""},
	"POST /api/v1/broadcasts/:id/cancel":   {operator, 200, ""},
	"POST /api/v1/broadcasts/:id/continue": {operator, 409, ""},
	"POST /api/v1/events/batch":            {operator, 200, `{"events": [{"account": "ours", "type": "{new}", "payload": 1}]}`},

	"GET /api/v1/holds":                                   {operator, 200, ""},
	"PUT /api/v1/holds/:name":                             {operator, 200, `{"reason": "{new}", "event_types": ["{new}-held"]}`},
	"DELETE /api/v1/holds/:name":                          {operator, 204, ""},
	"GET /api/v1/bulk-actions":                            {operator, 200, ""},
	"POST /api/v1/bulk-actions":                           {operator, 202, `{"action": "withdraw", "since": "2020-01-01", "until": "2020-01-02", "reason": "{new}"}`},
	"GET /api/v1/bulk-actions/:id":                        {operator, 200, ""},
	"POST /api/v1/bulk-actions/:id/cancel":                {operator, 200, ""},
	"POST /api/v1/bulk-actions/:id/continue":              {operator, 409, ""},
	"GET /api/v1/bulk-actions/:id/endpoints":              {operator, 200, ""},
	"GET /api/v1/usage":                                   {operator, 200, ""},
	"GET /api/v1/accounts/:account/usage":                 {viewer, 200, ""},
	"POST /api/v1/accounts/:account/erasures":             {operator, 202, `{"subject": "{new}-erased"}`},
	"POST /api/v1/accounts/:account/events/:id/withdraw":  {operator, 200, `{"reason": "{new}"}`},
	"DELETE /api/v1/accounts/:account/events/:id/payload": {operator, 204, ""},

	"GET /svix/api/v1/health":                                            {anyone, 204, ""},
	"GET /svix/api/v1/app":                                               {operator, 200, ""},
	"POST /svix/api/v1/app":                                              {operator, 201, `{"name": "New", "uid": "{new}"}`},
	"GET /svix/api/v1/app/:account":                                      {operator, 200, ""},
	"PUT /svix/api/v1/app/:account":                                      {operator, 200, `{"name": "{new}"}`},
	"PATCH /svix/api/v1/app/:account":                                    {operator, 200, `{"name": "{new}"}`},
	"DELETE /svix/api/v1/app/:account":                                   {operator, 204, ""},
	"POST /svix/api/v1/auth/app-portal-access/:account":                  {operator, 200, `{}`},
	"GET /svix/api/v1/app/:account/endpoint":                             {operator, 200, ""},
	"POST /svix/api/v1/app/:account/endpoint":                            {operator, 201, `{"url": "{url}", "eventTypes": ["{new}"]}`},
	"GET /svix/api/v1/app/:account/endpoint/:endpoint":                   {operator, 200, ""},
	"PUT /svix/api/v1/app/:account/endpoint/:endpoint":                   {operator, 200, `{"url": "{url}", "eventTypes": ["{new}"]}`},
	"PATCH /svix/api/v1/app/:account/endpoint/:endpoint":                 {operator, 200, `{"description": "{new}"}`},
	"DELETE /svix/api/v1/app/:account/endpoint/:endpoint":                {operator, 204, ""},
	"GET /svix/api/v1/app/:account/endpoint/:endpoint/secret":            {operator, 200, ""},
	"POST /svix/api/v1/app/:account/endpoint/:endpoint/secret/rotate":    {operator, 200, `{}`},
	"GET /svix/api/v1/app/:account/endpoint/:endpoint/headers":           {operator, 200, ""},
	"PUT /svix/api/v1/app/:account/endpoint/:endpoint/headers":           {operator, 204, `{"headers": {"X-New": "{new}"}}`},
	"PATCH /svix/api/v1/app/:account/endpoint/:endpoint/headers":         {operator, 204, `{"headers": {"X-New": "{new}"}}`},
	"POST /svix/api/v1/app/:account/endpoint/:endpoint/recover":          {operator, 202, `{"since": "2020-01-01T00:00:00Z"}`},
	"POST /svix/api/v1/app/:account/endpoint/:endpoint/send-example":     {operator, 202, `{"eventType": "{new}"}`},
	"GET /svix/api/v1/app/:account/endpoint/:endpoint/stats":             {operator, 200, ""},
	"GET /svix/api/v1/app/:account/endpoint/:endpoint/msg":               {operator, 200, ""},
	"POST /svix/api/v1/app/:account/msg":                                 {operator, 202, `{"eventType": "{new}", "payload": {}}`},
	"GET /svix/api/v1/app/:account/msg":                                  {operator, 200, ""},
	"GET /svix/api/v1/app/:account/msg/:msg":                             {operator, 200, ""},
	"DELETE /svix/api/v1/app/:account/msg/:msg/content":                  {operator, 204, ""},
	"GET /svix/api/v1/app/:account/msg/:msg/endpoint":                    {operator, 200, ""},
	"POST /svix/api/v1/app/:account/msg/:msg/endpoint/:endpoint/resend":  {operator, 202, ""},
	"GET /svix/api/v1/app/:account/attempt/endpoint/:endpoint":           {operator, 200, ""},
	"GET /svix/api/v1/app/:account/attempt/msg/:msg":                     {operator, 200, ""},
	"GET /svix/api/v1/app/:account/msg/:msg/attempt/:attempt":            {operator, 200, ""},
	"DELETE /svix/api/v1/app/:account/msg/:msg/attempt/:attempt/content": {operator, 204, ""},
	"GET /svix/api/v1/event-type":                                        {operator, 200, ""},
	"POST /svix/api/v1/event-type":                                       {operator, 201, `{"name": "{new}", "description": ""}`},
	"GET /svix/api/v1/event-type/:name":                                  {operator, 200, ""},
	"PUT /svix/api/v1/event-type/:name":                                  {operator, 200, `{"description": "{new}"}`},
	"PATCH /svix/api/v1/event-type/:name":                                {operator, 200, `{"description": "{new}"}`},
	"DELETE /svix/api/v1/event-type/:name":                               {operator, 204, ""},

	"GET /a/:account/settings":                           {viewer, 200, ""},
	"POST /a/:account/settings/members/:id/role":         {owner, 303, "role=member"},
	"POST /a/:account/settings/members/:id/remove":       {owner, 303, ""},
	"POST /a/:account/settings/invitations":              {owner, 200, "email={new}@example.com&role=viewer"},
	"POST /a/:account/settings/invitations/:id/withdraw": {owner, 303, ""},
	"POST /a/:account/settings/link-sessions/end":        {owner, 303, "email={new}@example.com"},
	"POST /a/:account/settings/keys":                     {owner, 200, "name={new}"},
	"POST /a/:account/settings/keys/:id/revoke":          {owner, 303, ""},
	"POST /a/:account/settings/alerts":                   {owner, 303, "alert_emails={new}@example.com"},

	"GET /a/:account/docs":                     {viewer, 200, ""},
	"GET /a/:account/api":                      {viewer, 200, ""},
	"GET /a/:account/endpoints/:id/rotate":     {member, 200, ""},
	"POST /a/:account/endpoints/:id/rotate":    {member, 200, "overlap=1h"},
	"POST /a/:account/deliveries/:id/skip":     {member, 303, ""},
	"GET /a/:account":                          {viewer, 200, ""},
	"GET /a/:account/endpoints":                {viewer, 200, ""},
	"GET /a/:account/endpoints/new":            {member, 200, ""},
	"POST /a/:account/endpoints":               {member, 303, "url={url}&event_types={new}"},
	"GET /a/:account/endpoints/:id":            {viewer, 200, ""},
	"POST /a/:account/endpoints/:id":           {member, 200, ""},
	"GET /a/:account/endpoints/:id/edit":       {member, 200, ""},
	"POST /a/:account/endpoints/:id/edit":      {member, 303, "url={url}&event_types={new}"},
	"POST /a/:account/endpoints/:id/status":    {member, 303, "status=paused"},
	"GET /a/:account/endpoints/:id/delete":     {member, 200, ""},
	"POST /a/:account/endpoints/:id/delete":    {member, 303, ""},
	"POST /a/:account/endpoints/:id/test":      {replayer, 303, ""},
	"GET /a/:account/endpoints/:id/recover":    {replayer, 200, ""},
	"POST /a/:account/endpoints/:id/recover":   {replayer, 303, "since=2020-01-01"},
	"POST /a/:account/endpoints/:id/dismiss":   {member, 303, ""},
	"GET /a/:account/recoveries/:id":           {viewer, 200, ""},
	"POST /a/:account/recoveries/:id/cancel":   {replayer, 303, ""},
	"POST /a/:account/recoveries/:id/continue": {replayer, 409, ""},
	"GET /a/:account/replays/:id":              {viewer, 200, ""},
	"POST /a/:account/replays/:id/cancel":      {replayer, 303, ""},
	"POST /a/:account/replays/:id/continue":    {replayer, 409, ""},
	"GET /a/:account/deliveries/export":        {viewer, 200, ""},
	"POST /a/:account/deliveries/replay":       {replayer, 303, "delivery={deliveries}"},
	"GET /a/:account/events":                   {viewer, 200, ""},
	"GET /a/:account/events/:id":               {viewer, 200, ""},
	"POST /a/:account/events/:id/send":         {replayer, 303, "endpoint_id={endpoints}"},
	"GET /a/:account/event-types":              {viewer, 200, ""},
	"GET /a/:account/search":                   {viewer, 303, ""},
	"GET /a/:account/activity":                 {viewer, 200, ""},
	"GET /a/:account/callbacks":                {viewer, 200, ""},
	"POST /a/:account/callbacks":               {member, 200, ""},
	"GET /a/:account/callbacks/rotate":         {member, 200, ""},
	"POST /a/:account/callbacks/rotate":        {member, 200, "overlap=0"},
	"GET /a/:account/callbacks/:id":            {viewer, 200, ""},
	"GET /a/:account/schedule":                 {viewer, 200, ""},
	"GET /a/:account/deliveries":               {viewer, 200, ""},
	"GET /a/:account/deliveries/:id":           {viewer, 200, ""},
	"POST /a/:account/deliveries/:id/replay":   {replayer, 303, ""},
	"GET /a/:account/deliveries/:id/body":      {viewer, 200, ""},
	"GET /a/:account/events/:id/payload":       {viewer, 200, ""},

	"GET /api/v1/accounts":                                       {operator, 200, ""},
	"PUT /api/v1/accounts/:account":                              {operator, 200, `{"name": "{new}"}`},
	"GET /api/v1/accounts/:account":                              {operator, 200, ""},
	"POST /api/v1/accounts/:account/users":                       {operator, 201, `{"email": "{new}@example.com", "name": "New", "role": "viewer"}`},
	"GET /api/v1/accounts/:account/users":                        {operator, 200, ""},
	"DELETE /api/v1/accounts/:account/users/:id":                 {operator, 204, ""},
	"DELETE /api/v1/accounts/:account/people/:email":             {operator, 200, ""},
	"POST /api/v1/accounts/:account/endpoints":                   {member, 201, `{"url": "{url}", "event_types": ["{new}"]}`},
	"GET /api/v1/accounts/:account/endpoints":                    {viewer, 200, ""},
	"GET /api/v1/accounts/:account/endpoints/:id":                {viewer, 200, ""},
	"PATCH /api/v1/accounts/:account/endpoints/:id":              {member, 200, `{"description": "{new}"}`},
	"DELETE /api/v1/accounts/:account/endpoints/:id":             {member, 204, ""},
	"GET /api/v1/accounts/:account/endpoints/:id/secret":         {member, 200, ""},
	"POST /api/v1/accounts/:account/events":                      {operator, 202, `{"type": "{new}", "payload": 1}`},
	"GET /api/v1/accounts/:account/events":                       {viewer, 200, ""},
	"GET /api/v1/accounts/:account/events/:id":                   {viewer, 200, ""},
	"GET /api/v1/accounts/:account/deliveries":                   {viewer, 200, ""},
	"GET /api/v1/accounts/:account/deliveries/:id":               {viewer, 200, ""},
	"POST /api/v1/accounts/:account/deliveries/:id/replay":       {member, 202, ""},
	"POST /api/v1/accounts/:account/endpoints/:id/test":          {member, 202, ""},
	"POST /api/v1/accounts/:account/endpoints/:id/recover":       {member, 202, `{"since": "2020-01-01"}`},
	"GET /api/v1/accounts/:account/recoveries":                   {viewer, 200, ""},
	"GET /api/v1/accounts/:account/recoveries/:id":               {viewer, 200, ""},
	"POST /api/v1/accounts/:account/recoveries/:id/cancel":       {member, 200, ""},
	"POST /api/v1/accounts/:account/recoveries/:id/continue":     {member, 409, ""},
	"GET /api/v1/accounts/:account/feed":                         {viewer, 200, ""},
	"GET /api/v1/accounts/:account/callback-secret":              {member, 200, ""},
	"POST /api/v1/accounts/:account/keys":                        {operator, 201, `{"name": "{new}"}`},
	"GET /api/v1/accounts/:account/keys":                         {operator, 200, ""},
	"DELETE /api/v1/accounts/:account/keys/:id":                  {operator, 204, ""},
	"DELETE /api/v1/accounts/:account":                           {operator, 204, ""},
	"POST /api/v1/accounts/:account/portal-links":                {operator, 201, `{"email": "{new}@example.com", "role": "viewer"}`},
	"GET /api/v1/accounts/:account/deliveries/:id/body":          {viewer, 200, ""},
	"POST /api/v1/accounts/:account/transform-trials":            {member, 200, `{"format": "slack"}`},
	"POST /api/v1/accounts/:account/filter-trials":               {member, 200, `{"filter": "true"}`},
	"POST /api/v1/accounts/:account/endpoints/:id/rotate-secret": {member, 200, ""},
	"POST /api/v1/accounts/:account/deliveries/:id/skip":         {member, 200, ""},
	"GET /api/v1/event-types":                                    {operator, 200, ""},
	"PUT /api/v1/event-types/:name":                              {operator, 200, `{"description": "{new}"}`},
	"GET /api/v1/event-types/:name":                              {operator, 200, ""},
	"DELETE /api/v1/event-types/:name":                           {operator, 204, ""},
	"GET /api/v1/retry-policies":                                 {operator, 200, ""},
	"PUT /api/v1/retry-policies/:name":                           {operator, 200, `{"delays_seconds": [1], "max_attempts": 2}`},
	"GET /api/v1/retry-policies/:name":                           {operator, 200, ""},
	"DELETE /api/v1/retry-policies/:name":                        {operator, 204, ""},
}

// area is a bit set of the groups of routes that a credential can open.
type area int

const (
	accountArea area = 1 << iota
	personalArea
	consoleArea
	apiArea
)

func areaOf(pattern string) area {
	switch {
	case site.IsAPI(pattern):
		return apiArea
	case strings.HasPrefix(pattern, "/staff"):
		return consoleArea
	case strings.HasPrefix(pattern, "/me"):
		return personalArea
	}
	return accountArea
}

// caller is one kind of caller. One with no areas must be refused on every guarded route.
type caller struct {
	name  string
	areas area
	// rank applies only in the account home, unless it is operator. staff is the rank in the console.
	rank, staff    rank
	home           *tenant
	byLink, framed bool
	// limit is that of an operator key.
	limit auth.Limit
	// integration is true for an integration key, and maker if that made its account's items.
	integration, maker bool
	client             *site.Client
	// enter restores the session or the impersonation after a route has ended it.
	enter func()
}

// everyCaller lists every kind of caller. Each tries every route.
func (w *walk) everyCaller() []caller {
	key := func(keys apikey.Set, revoke bool, terms ...apikey.Terms) *site.Client {
		made, text, err := keys.Create(w.t.Context(), "a test", terms...)
		w.Must(err)
		if revoke {
			w.RevokeKey(made)
		}
		return w.Visitor().WithKey(text)
	}
	expired := func(keys apikey.Set) *site.Client {
		made, text, err := keys.Create(w.t.Context(), "a test")
		w.Must(err)
		w.Exec("UPDATE api_keys SET expires_at = now() WHERE id = $1", made.ID)
		return w.Visitor().WithKey(text)
	}
	ours, operators := apikey.OfAccount(w.DB, w.ours.scope), apikey.OfOperator(w.DB, auth.CommandLine())
	return []caller{
		{name: "a stranger", client: w.Visitor()},
		{name: "a wrong key", client: w.Visitor().WithKey(rig.APIKey + "x")},
		{name: "an account's revoked key", client: key(ours, true)},
		{name: "the operator's revoked key", client: key(operators, true)},
		{name: "an account's key", areas: apiArea, rank: member, home: w.ours, client: key(ours, false)},
		{name: "an account's expired key", client: expired(ours)},
		{name: "the operator's expired key", client: expired(operators)},
		{name: "a viewer's key", areas: apiArea, rank: viewer, home: w.ours, client: key(ours, false, apikey.Terms{Role: new("viewer"), Expires: new("1 day")})},
		{name: "another integration's key", areas: apiArea, rank: member, home: w.ours, integration: true, client: key(ours, false, apikey.Terms{Role: new("integration")})},
		{
			name: "a key that replaces the endpoints' maker", areas: apiArea, rank: member, home: w.ours, integration: true, maker: true,
			client: key(ours, false, apikey.Terms{Replaces: new(w.ours.maker.Integration())}),
		},
		{name: "the operator's stored key", areas: apiArea, rank: operator, client: key(operators, false)},
		{name: "the operator's key in the settings", areas: apiArea, rank: operator, client: w.API},
		w.customer("a viewer", w.ours, auth.Viewer, viewer),
		w.customer("a member", w.ours, auth.Member, member),
		w.customer("an owner", w.ours, auth.Owner, owner),
		w.customer("another account's owner", w.theirs, auth.Owner, owner),
		w.linked(),
		w.framed("a viewer in a frame", auth.Viewer, viewer),
		w.framed("an owner in a frame", auth.Owner, owner),
		w.limited(auth.Limit{Only: auth.Publish}),
		w.limited(auth.Limit{Prefix: "our"}),
		w.limited(auth.Limit{Only: auth.Publish, Prefix: "our"}),
		w.limited(auth.Limit{Only: auth.Audit}),
		w.limited(auth.Limit{Only: auth.Catalog}),
		w.staffMember("support", auth.Support, supportStaff, nil),
		w.staffMember("an admin", auth.Admin, admin, nil),
		w.impersonator("an admin in read mode", auth.Admin, admin, auth.ReadMode, viewer),
		w.impersonator("support in replay mode", auth.Support, supportStaff, auth.ReplayMode, replayer),
		// This comes last, because starting or ending any impersonation deletes the expired ones.
		w.staffMember("support with an expired impersonation", auth.Support, supportStaff, func(c *site.Client) {
			c.Impersonate("ours", "expired", auth.ReplayMode)
			w.Exec("UPDATE impersonations SET expires_at = now() WHERE reason = 'expired'")
		}),
	}
}

func (w *walk) customer(name string, home *tenant, role auth.Role, has rank) caller {
	email := string(role) + "@" + home.scope.Account() + ".example.com"
	client := w.Member(home.scope, email, role)
	return caller{name: name, areas: accountArea | personalArea, rank: has, home: home, client: client, enter: func() {
		client.Post("/login", url.Values{"email": {email}, "password": {rig.Password}}).Want(303)
	}}
}

// linked comes in by portal link. It has the e-mail address of the other account's
// owner, which must give it no access there.
func (w *walk) linked() caller {
	c := caller{name: "a portal link's member", areas: accountArea | personalArea, rank: member, home: w.ours, byLink: true, client: w.Visitor()}
	c.enter = func() {
		c.client.Use(w.API.PortalLink("ours", `{"email": "owner@theirs.example.com", "role": "member"}`)).Want(303)
	}
	c.enter()
	return c
}

// framed also holds the cookies of an admin and of the other account's owner, which must give its requests nothing.
func (w *walk) framed(name string, role auth.Role, has rank) caller {
	browser := w.Member(w.theirs.scope, w.newWord()+"@example.com", auth.Owner)
	email := w.newWord() + "@example.com"
	w.AddStaff(name, email, auth.Admin)
	browser.Post("/staff/login", url.Values{"email": {email}, "password": {rig.Password}}).Want(303)
	link := w.API.PortalLink("ours", `{"email": "`+email+`", "role": "`+string(role)+`", "embed": true}`)
	return caller{name: name, areas: accountArea, rank: has, home: w.ours, framed: true, client: browser.Embed(link)}
}

func (w *walk) limited(limit auth.Limit) caller {
	_, text, err := apikey.CreateLimited(w.t.Context(), w.DB, auth.CommandLine(), "a test", limit)
	w.Must(err)
	return caller{name: "a key that may " + limit.String(), areas: apiArea, rank: operator, limit: limit, client: w.Visitor().WithKey(text)}
}

var fullKeysOnly = regexp.MustCompile(`^POST .*/users$|/(erasures|withdraw|payload|content)$|/v1/(holds|bulk-actions|broadcasts|usage|published-types|audit|versions|catalog)|/subscribers$`)

// routesOfJob has all that a key for the catalogue, or for the audit log, may use.
var routesOfJob = map[auth.Job]*regexp.Regexp{
	auth.Catalog: regexp.MustCompile(`/v1/(event-types?|versions|catalog)\b`),
	auth.Audit:   regexp.MustCompile(`^/api/v1(/accounts/:account)?/audit\b`),
}

// routesOfIntegrations has all that an integration key may use.
var routesOfIntegrations = regexp.MustCompile(`^/api/v1/(me$|accounts/:account/(endpoints|deliveries|recoveries|event-types/openapi\.json$))`)

// limitRefusal is the status that an operator key's limit must cause, or 0.
func (c caller) limitRefusal(r request) int {
	route, inAccount := r.method+" "+r.pattern, strings.Contains(r.pattern, ":account")
	switch {
	case !c.limit.Set(), route == "GET /api/v1/me":
		return 0
	case routesOfJob[c.limit.Only] != nil && routesOfJob[c.limit.Only].MatchString(r.pattern):
		return 0
	case routesOfJob[c.limit.Only] != nil:
		return http.StatusForbidden
	case route == "POST /api/v1/events/batch": // each event of a batch has a status of its own
		return 0
	case inAccount && !strings.HasPrefix(r.account.scope.Account(), c.limit.Prefix):
		return http.StatusNotFound
	case c.limit.Only == auth.Publish && route != "POST /api/v1/accounts/:account/events" && route != "POST /svix/api/v1/app/:account/msg",
		fullKeysOnly.MatchString(route), !inAccount && r.method != http.MethodGet:
		return http.StatusForbidden
	}
	return 0
}

func (w *walk) staffMember(name string, role auth.StaffRole, has rank, impersonate func(*site.Client)) caller {
	c := caller{name: name, areas: consoleArea, staff: has, client: w.Staff(name, w.newWord()+"@example.com", role)}
	c.enter = func() {
		if c.client.Post("/staff/impersonation/end", nil).Want(303); impersonate != nil {
			impersonate(c.client)
		}
	}
	c.enter()
	return c
}

func (w *walk) impersonator(name string, role auth.StaffRole, has rank, mode auth.Mode, granted rank) caller {
	c := w.staffMember(name, role, has, func(c *site.Client) { c.Impersonate("ours", "a ticket", mode) })
	c.areas, c.rank, c.home = consoleArea|accountArea, granted, w.ours
	return c
}

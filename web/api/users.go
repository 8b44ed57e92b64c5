package api

import (
	"context"
	"net/http"

	"github.com/waybill-project/waybill/internal/base/each"
	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/identity/account"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/identity/loginlink"
)

// User is a person who logs in for an account.
type User struct {
	ID        string    `json:"id"`
	Email     string    `json:"email"`
	Name      string    `json:"name"`
	Role      auth.Role `json:"role" enum:"owner,member,viewer"`
	CreatedAt timestamp `json:"created_at"`
	InvitedBy *string   `json:"invited_by" doc:"The inviter's e-mail address. Null for somebody whom the operator added"`
}

func fromUser(u account.User) User {
	return User{u.ID, u.Email, u.Name, u.Role, timestamp(u.CreatedAt), orNull(u.InvitedBy)}
}

// UserRequest adds a person to an account.
type UserRequest struct {
	Email    string `json:"email"`
	Name     string `json:"name"`
	Role     string `json:"role" doc:"owner, member or viewer"`
	Password string `json:"password,omitempty" doc:"8 to 256 characters. A person who has a password already keeps it"`
}

// PortalLinkRequest asks for a link that logs one person in to one account.
type PortalLinkRequest struct {
	Email            string `json:"email"`
	Role             string `json:"role" doc:"owner, member or viewer"`
	ExpiresInSeconds *int   `json:"expires_in_seconds,omitempty" doc:"300 by default; up to seven days"`
	Next             string `json:"next,omitempty" doc:"The page of this account to open, such as /a/acme/deliveries"`
	Embed            bool   `json:"embed,omitempty" doc:"True for a link that goes in <waybill-portal src>, and works only in a frame"`
	Theme            string `json:"theme,omitempty" doc:"light, dark or system. When absent, a frame follows its host page"`
}

// PortalLink works once.
type PortalLink struct {
	URL       string    `json:"url"`
	ExpiresAt timestamp `json:"expires_at"`
}

// LeftBehind is the access that a person gave, and that goes on without them.
type LeftBehind struct {
	Keys    []Key  `json:"keys" nullable:"false" doc:"The API keys that they made. Each works until it expires or is revoked"`
	Invited []User `json:"invited" nullable:"false" doc:"The members whom they invited. Each has a password, and stays until removed"`
}

// AccountPage asks for a page of one account's things.
type AccountPage struct {
	InAccount
	Paging
}

func (a *api) users() {
	operate(a, route("POST /accounts/{account}/portal-links", "createPortalLink", "Make a single-use login link", http.StatusCreated),
		func(ctx context.Context, op auth.Operator, in *struct {
			InAccount
			Body PortalLinkRequest
		}) (*reply[PortalLink], error) {
			link, err := a.Links.MakePortalLink(ctx, op, in.Account, loginlink.LinkRequest(in.Body))
			return &reply[PortalLink]{PortalLink{link.URL, timestamp(link.ExpiresAt)}}, err
		})

	operate(a, route("POST /accounts/{account}/users", "addUser", "Add a user", http.StatusCreated),
		func(ctx context.Context, op auth.Operator, in *struct {
			InAccount
			Body UserRequest
		}) (*reply[User], error) {
			if a.Links.NoPasswords && in.Body.Password != "" {
				return nil, fault.Invalid("password", "must be left out, since WAYBILL_CUSTOMER_PASSWORDS is false; let them in with a portal link")
			}
			user, err := account.AddUser(ctx, a.DB, op, in.Account, account.NewUser(in.Body))
			return &reply[User]{fromUser(user)}, err
		})

	scoped(a, a.forOperator(route("GET /accounts/{account}/users", "listUsers", "List users", http.StatusOK)),
		func(ctx context.Context, scope auth.Scope, in *AccountPage) (*reply[List[User]], error) {
			page, err := account.ListUsers(ctx, a.DB, scope, in.request())
			return list(page, fromUser), err
		})

	scoped(a, a.forOperator(route("DELETE /accounts/{account}/users/{id}", "removeUser", "Remove a user", http.StatusNoContent)),
		func(ctx context.Context, scope auth.Scope, in *Item) (*struct{}, error) {
			return nil, account.RemoveUser(ctx, a.DB, scope, in.ID)
		})

	scoped(a, a.forOperator(route("DELETE /accounts/{account}/people/{email}", "removePerson", "End an address's membership, invitations, links and sessions", http.StatusOK)),
		func(ctx context.Context, scope auth.Scope, in *struct {
			InAccount
			Email string `path:"email"`
		}) (*reply[LeftBehind], error) {
			left, err := account.RemovePerson(ctx, a.DB, scope, in.Email)
			return &reply[LeftBehind]{LeftBehind{each.Map(left.Keys, fromKey), each.Map(left.Invited, fromUser)}}, err
		})
}

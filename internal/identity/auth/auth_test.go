package auth_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/identity/account"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/rig"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func TestEachRoleMayDoWhatItIsGrantedAndNoMore(t *testing.T) {
	r, operator := rig.Acme(t)
	all := []auth.Action{auth.Replay, auth.EditEndpoints, auth.RevealSecrets, auth.ManageMembers}
	for scope, granted := range map[auth.Scope][]auth.Action{
		{}:       nil,
		operator: all,
		r.User(operator, "owner@example.com", auth.Owner):   all,
		r.User(operator, "member@example.com", auth.Member): all[:3],
		r.User(operator, "viewer@example.com", auth.Viewer): nil,
	} {
		for _, action := range append(slices.Clip(all), "do what nobody was granted") {
			want := slices.Contains(granted, action)
			if err := scope.Require(action); scope.May(action) != want || fault.Is(err, fault.KindForbidden) == want {
				t.Errorf("may a %q %s? got %v, want %v", scope.Role(), action, err, want)
			}
		}
	}
}

func TestOnlyTheConfiguredKeyMakesAnOperator(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		configured, offered string
		accepted            bool
	}{
		{"the key", "the key", true},
		{"the key", "THE KEY", false},
		{"the key", "", false},
		{"", "", false},
	} {
		op, err := auth.NewKeys(nil, c.configured).Operator(c.offered)
		if (op.Check() == nil) != c.accepted || fault.Is(err, fault.KindUnauthenticated) == c.accepted {
			t.Errorf("%+v: got %v", c, err)
		}
	}
	if _, err := (auth.Operator{}).Scope(t.Context(), "acme"); !fault.Is(err, fault.KindForbidden) {
		t.Errorf("a scope without a key: got %v", err)
	}
}

func TestFailedLoginDoesNotSayWhoExists(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.User(r.Account("acme"), "ann@example.com", auth.Owner)
	_, err := account.AddUser(t.Context(), r.DB, r.Operator, "acme", account.NewUser{Email: "invited@example.com", Name: "Bo", Role: "owner"})
	r.Must(err)
	for email, password := range map[string]string{
		"ann@example.com": rig.Password + " ", "nobody@example.com": rig.Password, "invited@example.com": "",
	} {
		token, err := auth.LogIn(t.Context(), r.DB, "", email, password)
		if token != "" || !fault.Is(err, fault.KindUnauthenticated) || err.Error() != "the e-mail address or the password is wrong" {
			t.Errorf("%s: got %q and %v", email, token, err)
		}
	}
}

func TestSessionReachesItsOwnAccountsUntilLogoutOrExpiry(t *testing.T) {
	t.Parallel()
	r, ctx := rig.New(t), t.Context()
	r.User(r.Account("acme"), "owner@example.com", auth.Owner)
	r.Account("other")
	first, err := auth.LogIn(ctx, r.DB, "", " Owner@Example.com ", rig.Password)
	r.Must(err)
	second, err := auth.LogIn(ctx, r.DB, "", "owner@example.com", rig.Password)
	r.Must(err)
	wantEnded := func(token string) {
		t.Helper()
		if _, err := auth.Resume(ctx, r.DB, token); !fault.Is(err, fault.KindUnauthenticated) {
			t.Errorf("got %v, want the session ended", err)
		}
	}

	r.Must(auth.LogOut(ctx, r.DB, second))
	wantEnded(second)
	person, err := auth.Resume(ctx, r.DB, first)
	r.Must(err)
	if scope, err := person.Scope("acme"); err != nil || scope.Actor() != "owner@example.com" {
		t.Errorf("the scope is %+v: %v", scope, err)
	}
	if _, err := person.Scope("other"); !fault.Is(err, fault.KindNotFound) {
		t.Errorf("another account: got %v", err)
	}
	if r.Count("sessions WHERE token_hash = sha256($1)", []byte(first)) != 1 {
		t.Error("the token is not stored as its hash")
	}
	r.Exec("UPDATE sessions SET expires_at = expires_at - $1::interval", auth.SessionLifetime)
	wantEnded(first)
}

func TestPasswordIsHashedWithSaltedArgon2idAndMeasuredInCharacters(t *testing.T) {
	t.Parallel()
	longest := strings.Repeat("é", 256)
	first, err := auth.HashPassword(longest)
	if second, _ := auth.HashPassword(longest); err != nil || first == second || !strings.HasPrefix(first, "$argon2id$v=19$m=19456,t=2,p=1$") {
		t.Errorf("the hashes are %s and %s: %v", first, second, err)
	}
	for _, password := range []string{strings.Repeat("é", 7), longest + "e"} {
		if _, err := auth.HashPassword(password); !fault.Is(err, fault.KindInvalid) {
			t.Errorf("%.10q: got %v", password, err)
		}
	}
}

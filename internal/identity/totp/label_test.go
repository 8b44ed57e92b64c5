package totp

import "testing"

func TestEachLoginOfAnAddressHasItsOwnLabelAtEachInstallation(t *testing.T) {
	for _, c := range []struct {
		baseURL string
		login   login
		want    string
	}{
		{"https://hooks.example.com", login{}, "Hooks (hooks.example.com):a@example.com"},
		{"https://eu.example.com:8443", login{}, "Hooks (eu.example.com 8443):a@example.com"},
		{"https://hooks.example.com", login{Staff: true}, "Hooks staff (hooks.example.com):a@example.com"},
		{"https://hooks.example.com", login{ConfinedTo: new("acme")}, "Hooks (hooks.example.com):a@example.com (acme)"},
	} {
		c.login.Email = "a@example.com"
		if issuer, name := (Factors{Product: "Hooks:", BaseURL: c.baseURL}).label(c.login); issuer+":"+name != c.want {
			t.Errorf("got %s:%s, want %s", issuer, name, c.want)
		}
	}
}

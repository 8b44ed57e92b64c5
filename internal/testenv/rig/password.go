package rig

import (
	"encoding/base64"
	"fmt"

	"golang.org/x/crypto/argon2"

	"github.com/waybill-project/waybill/internal/identity/account"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/identity/staff"
)

// cheapHash is Password at argon2's least cost, which a hash records. Under the race
// detector a real one takes a quarter of a second, and the tests log in hundreds of times.
var cheapHash = func() string {
	const memoryKiB, salt = 8, "sample salt"
	encode := base64.RawStdEncoding.EncodeToString
	key := argon2.IDKey([]byte(Password), []byte(salt), 1, memoryKiB, 1, 32)
	return fmt.Sprintf("$argon2id$v=%d$m=%d,t=1,p=1$%s$%s", argon2.Version, memoryKiB, encode([]byte(salt)), encode(key))
}()

// AddUser adds a person with Password to an account.
func (r *Rig) AddUser(in auth.Scope, email string, role auth.Role) {
	r.t.Helper()
	user, err := account.AddUser(r.t.Context(), r.DB, r.Operator, in.Account(), account.NewUser{Email: email, Name: email, Role: string(role)})
	r.Must(err)
	r.Exec("UPDATE users SET password_hash = $2 WHERE id = $1 AND password_hash IS NULL", user.ID, cheapHash)
}

// AddStaff gives somebody a staff login with Password.
func (r *Rig) AddStaff(name, email string, role auth.StaffRole) {
	r.t.Helper()
	r.Must(staff.Add(r.t.Context(), r.DB, auth.CommandLine(), staff.NewMember{Email: email, Name: name, Role: string(role), Password: Password}))
	r.Exec("UPDATE staff SET password_hash = $2 WHERE email = $1", email, cheapHash)
}

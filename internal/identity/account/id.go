package account

// ValidID reports whether an account could have this id.
func ValidID(id string) bool { return validID.MatchString(id) }

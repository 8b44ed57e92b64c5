// Package login renders the logins, the single-use links, and a person's own password and second factor.
package login

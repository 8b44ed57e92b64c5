// Package portal renders an account's pages.
package portal

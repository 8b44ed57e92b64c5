// Package console renders the staff's pages.
package console

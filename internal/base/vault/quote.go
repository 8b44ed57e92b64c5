package vault

import (
	"encoding/base64"
	"strings"
)

// quoteMark begins a sealed quote. The rest is base64, so that it fits a text column or JSON.
const quoteMark = "\x01sealed:"

// UnreadableQuote stands for a quote that does not open.
const UnreadableQuote = "[this text could not be decrypted]"

// SealQuote encrypts a short text that may repeat a part of its owner's payload, such as an error or a response.
// An empty text stays empty.
func (v *Vault) SealQuote(owner, text string) string {
	if text == "" {
		return ""
	}
	return quoteMark + base64.RawStdEncoding.EncodeToString(v.appendPart(nil, quote, owner, []byte(text)))
}

// Withholding returns a Vault whose OpenQuote gives a notice in place of every quote.
func (v *Vault) Withholding(notice string) *Vault {
	closed := *v
	closed.withheld = notice
	return &closed
}

// OpenQuote returns the text that SealQuote was given. A text that is not sealed comes back as it is.
func (v *Vault) OpenQuote(owner, stored string) string {
	if v.withheld != "" && stored != "" {
		return v.withheld
	}
	encoded, sealed := strings.CutPrefix(stored, quoteMark)
	if !sealed {
		return stored
	}
	part, _ := base64.RawStdEncoding.DecodeString(encoded) // what is left of a damaged one does not open
	text, err := v.appendOpened(nil, quote, owner, part)
	if err != nil {
		return UnreadableQuote
	}
	return string(text)
}

// SealStoredQuote is SealQuote for a stored text, which may be sealed already.
func (v *Vault) SealStoredQuote(owner, stored string) string {
	if strings.HasPrefix(stored, quoteMark) {
		return stored
	}
	return v.SealQuote(owner, stored)
}

package sviximport

import (
	"strings"

	"github.com/waybill-project/waybill/internal/webhook/svixapi"
)

// lowered brings a throttleRate within Waybill's limits, and notes if that changed it.
func (i *Import) lowered(subject string, rate, accountRate int32) int32 {
	within := svixapi.LowerRate(rate, accountRate)
	if within != rate {
		i.note(subject, "its throttleRate of %d was lowered to %d, which is the most that it can have here", rate, within)
	}
	return within
}

// cut brings a text within its limit, and notes if that changed it.
func (i *Import) cut(subject, field, text string, maxBytes int) string {
	if len(text) <= maxBytes {
		return text
	}
	i.note(subject, "its %s was cut to %d bytes", field, maxBytes)
	return strings.ToValidUTF8(text[:maxBytes], "")
}

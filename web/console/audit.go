package console

import (
	"io"

	"github.com/waybill-project/waybill/internal/identity/audit"
	"github.com/waybill-project/waybill/web/page"
)

func (p *Pages) exportAllActivity(req page.Request) error {
	return req.SendCSV("audit-log", func(to io.Writer) error { return audit.ExportAll(req.Ctx, p.DB, req.Staff, to) })
}

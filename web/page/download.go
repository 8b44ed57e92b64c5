package page

import (
	"io"
	"net/http"
	"time"

	"github.com/waybill-project/waybill/internal/base/csvtext"
)

// SendCSV answers with a download, named with today's date. A button's link has for=excel, and a script's does not.
func (req Request) SendCSV(name string, write func(io.Writer) error) error {
	return req.SendFile(name+"-"+req.Now.In(req.Zone).Format(time.DateOnly)+".csv", "text/csv; charset=utf-8", func(to io.Writer) error {
		if req.QueryParam("for") == "excel" {
			to = csvtext.ForExcel(to)
		}
		return write(to)
	})
}

// SendFile answers with a download that is written as it is read.
func (req Request) SendFile(name, contentType string, write func(io.Writer) error) (err error) {
	h := req.Response().Header()
	h.Set("Content-Type", contentType)
	h.Set("Content-Disposition", `attachment; filename="`+name+`"`)
	if err = write(req.Response()); err == nil {
		return nil
	}
	if req.Response().Committed {
		req.log.Info("an export was cut short", "error", err)
		panic(http.ErrAbortHandler) // breaks the connection, so that the client sees that the file is incomplete
	}
	h.Del("Content-Type")
	h.Del("Content-Disposition")
	return err
}

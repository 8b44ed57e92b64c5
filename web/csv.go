package web

import (
	"io"
	"net/http"
	"time"
)

// sendCSV answers with a download, named with today's date.
func (p *portal) sendCSV(req request, name string, write func(io.Writer) error) error {
	return p.sendFile(req, name+"-"+req.Now.In(req.Zone).Format(time.DateOnly)+".csv", "text/csv; charset=utf-8", write)
}

// sendFile answers with a download that is written as it is read.
func (p *portal) sendFile(req request, name, contentType string, write func(io.Writer) error) (err error) {
	h := req.Response().Header()
	h.Set("Content-Type", contentType)
	h.Set("Content-Disposition", `attachment; filename="`+name+`"`)
	if err = write(req.Response()); err == nil {
		return nil
	}
	if req.Response().Committed {
		p.Log.Info("an export was cut short", "error", err)
		panic(http.ErrAbortHandler) // breaks the connection, so that the client sees that the file is incomplete
	}
	h.Del("Content-Type")
	h.Del("Content-Disposition")
	return err
}

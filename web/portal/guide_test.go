package portal_test

import (
	"strings"
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/site"
	"github.com/waybill-project/waybill/internal/webhook/message"
	"github.com/waybill-project/waybill/internal/webhook/signature"
)

func TestDocsNameEveryHeaderAndVersionsOnlyOnceThereIsOne(t *testing.T) {
	s := site.NewScene(t)
	if strings.Contains(s.Owner.Get("/a/acme/docs").Want(200).Text("#request"), message.VersionHeader) {
		t.Error("the version's header is shown before there is a version")
	}
	s.AddVersions()
	withAll := message.Message{Test: true, Version: site.Autumn, Extras: message.Extras{SvixHeaders: true}}
	headers, err := withAll.Headers(signature.NewSecret(), time.Now())
	testenv.Must(t, err)
	page := s.Owner.Get("/a/acme/docs").Want(200)
	for _, header := range headers {
		site.WantText(t, page, "#request", header.Name)
	}
	site.WantText(t, page, "#verify", "Go", "Node", "Python", "PHP", "Ruby", "Java", "C#")
}

package portal

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"sync"

	"github.com/danielgtaylor/huma/v2"

	"github.com/waybill-project/waybill/internal/webhook/shape"
	views "github.com/waybill-project/waybill/views/portal"
	"github.com/waybill-project/waybill/web/page"
)

func (p *Pages) showGuide(req page.Request) error {
	c, err := p.ownCatalog(req)
	if err != nil {
		return err
	}
	hasVersions := slices.Max(c.Versions) != shape.Original
	return req.Show(views.GuidePage(req.Page, p.APIURL+"/accounts/"+req.Scope.Account()+"/feed", hasVersions))
}

func (p *Pages) showReference(req page.Request) error {
	return req.Show(views.ReferencePage(req.Page, p.APIURL, p.Reference()))
}

// ReferenceOf returns a function that describes the API. It does the work when it is first called.
func ReferenceOf(document *huma.OpenAPI) func() views.Reference {
	return sync.OnceValue(func() views.Reference { return describe(document) })
}

// describe reads the OpenAPI document into plain values.
func describe(document *huma.OpenAPI) (r views.Reference) {
	schemas := document.Components.Schemas.Map()
	// A request's body is spelled out under its operation, and not among the shapes.
	var bodies []string
	for _, address := range slices.Sorted(maps.Keys(document.Paths)) {
		item := document.Paths[address]
		for _, op := range []*huma.Operation{item.Get, item.Post, item.Put, item.Patch, item.Delete} {
			if op == nil {
				continue
			}
			o := views.Operation{ID: op.OperationID, Method: op.Method, Path: address, Summary: op.Summary, Status: op.DefaultStatus}
			for _, param := range op.Parameters {
				if param.In != "path" {
					o.Inputs = append(o.Inputs, describeField(param.Name, param.Schema, param.Required, param.In))
				}
			}
			if op.RequestBody != nil {
				if body := describeField("", op.RequestBody.Content["application/json"].Schema, false, "").Link; body != "" {
					bodies = append(bodies, body)
					o.Inputs = append(o.Inputs, describeFields(schemas[body], "body")...)
				}
			}
			if answer := op.Responses[strconv.Itoa(op.DefaultStatus)].Content["application/json"]; answer != nil {
				o.Answer = describeField("", answer.Schema, false, "").Link
			}
			if op.Description == "" {
				r.Own = append(r.Own, o)
			} else {
				r.Operators = append(r.Operators, o)
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(schemas)) {
		if !slices.Contains(bodies, name) {
			r.Shapes = append(r.Shapes, views.Shape{Name: name, Fields: describeFields(schemas[name], "")})
		}
	}
	return r
}

func describeFields(object *huma.Schema, place string) (fields []views.Field) {
	for _, name := range slices.Sorted(maps.Keys(object.Properties)) {
		fields = append(fields, describeField(name, object.Properties[name], place != "" && slices.Contains(object.Required, name), place))
	}
	return fields
}

func describeField(name string, s *huma.Schema, required bool, place string) views.Field {
	f := views.Field{Name: name, Place: place, Required: required, Nullable: s.Nullable, Note: s.Description, List: s.Items != nil}
	if f.List {
		s = s.Items
	}
	f.Type = cmp.Or(s.Type, "any JSON")
	if s.Ref != "" {
		f.Link = path.Base(s.Ref)
	} else if s.Format == "date-time" {
		f.Type = "time"
	}
	for _, choice := range s.Enum {
		f.Choices = append(f.Choices, fmt.Sprint(choice))
	}
	return f
}

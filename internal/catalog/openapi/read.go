package openapi

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/rawjson"
	"github.com/waybill-project/waybill/internal/catalog/eventtype"
	"github.com/waybill-project/waybill/internal/webhook/shape"
)

// file is the parts of a document that describe the catalogue.
type file struct {
	OpenAPI    string                     `json:"openapi"`
	Version    string                     `json:"x-version"`
	Versions   []json.RawMessage          `json:"x-versions"`
	Webhooks   map[string]json.RawMessage `json:"webhooks"`
	Components struct {
		Schemas       map[string]json.RawMessage `json:"schemas"`
		RequestBodies map[string]requestBody     `json:"requestBodies"`
	} `json:"components"`

	shown shape.Version
	// listed has the versions of x-versions.
	listed []shape.Version
}

// Read turns a document, which is valid JSON, into the request that makes the catalogue agree with it.
// The types and the versions that it lacks stay as they are.
func Read(ctx context.Context, text []byte) (r eventtype.Request, err error) {
	var f file
	if err := decode(rawjson.Normal(text), &f, false); err != nil {
		return r, err
	}
	if !strings.HasPrefix(f.OpenAPI, "3.1") || f.Webhooks == nil {
		return r, fault.Invalid("", "this is not an OpenAPI 3.1 document with webhooks; `waybill catalog export` prints one")
	}
	if r.Versions, err = f.readVersions(); err != nil {
		return r, err
	}
	for _, typed := range slices.Sorted(maps.Keys(f.Webhooks)) {
		path := "webhooks." + typed
		name, err := eventtype.Name(path, typed)
		if err != nil {
			return r, err
		}
		r.Types = append(r.Types, eventtype.TypeRequest{
			Name: name, Path: path, ChangePath: func(v shape.Version) string { return path + ".x-changes." + string(v) },
			Spec: func(present *eventtype.Entry) (eventtype.Spec, error) {
				return f.spec(ctx, name, f.Webhooks[typed], *cmp.Or(present, &eventtype.Entry{}))
			},
		})
	}
	return r, nil
}

// decode refuses an unknown field only in Waybill's own extensions, where it is a typing error.
func decode[T file | release | pathItem | change](text []byte, into *T, strict bool) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	if strict {
		decoder.DisallowUnknownFields()
	}
	err := decoder.Decode(into)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fault.Invalid(strings.TrimPrefix(wrong.Field, "mediaType."), "cannot be a JSON %s", wrong.Value)
	}
	if err != nil {
		return fault.Invalid("", "%.200s", strings.TrimPrefix(err.Error(), "json: "))
	}
	return nil
}

func (f *file) readVersions() (requests []eventtype.VersionRequest, err error) {
	for i, text := range f.Versions {
		path := fmt.Sprintf("x-versions[%d]", i)
		var r release
		if err := decode(text, &r, true); err != nil {
			return nil, fault.Under(path, err)
		}
		v, err := shape.Parse(path+".version", r.Version)
		if err == nil && slices.Contains(f.listed, v) {
			err = fault.Invalid(path+".version", "%s is given twice", v)
		}
		if err != nil {
			return nil, err
		}
		f.listed = append(f.listed, v)
		requests = append(requests, eventtype.VersionRequest{Path: path, Version: r.Version, Notes: &r.Notes, Draft: &r.Draft, SunsetAt: &r.SunsetAt})
	}
	if f.shown, err = shape.Parse("x-version", f.Version); err == nil && f.shown != shape.Original && !slices.Contains(f.listed, f.shown) {
		err = fault.Invalid("x-version", "%s is not in x-versions", f.shown)
	}
	return requests, err
}

func (f *file) spec(ctx context.Context, name string, text []byte, present eventtype.Entry) (spec eventtype.Spec, err error) {
	var item pathItem
	if err := decode(text, &item, false); err != nil {
		return spec, err
	}
	post := item.Post
	if post == nil {
		return spec, fault.Invalid("post", "is required")
	}
	var keys struct{ Post map[string]json.RawMessage }
	_ = json.Unmarshal(text, &keys) // it has just been read
	if err := eventtype.RefuseMisspelt("post", slices.Collect(maps.Keys(keys.Post)), "x-changes", "x-features", "x-replaced-by", "x-retry-policy", "x-ttl-seconds", "x-validation"); err != nil {
		return spec, err
	}
	if post.Description == "" && !strings.EqualFold(post.Summary, name) {
		post.Description = post.Summary
	}
	spec = eventtype.Spec{
		Description: &post.Description, Deprecated: &post.Deprecated, ReplacedBy: &post.ReplacedBy, TTLSeconds: post.TTLSeconds,
		Features: post.Features, Validation: post.Validation, RetryPolicy: post.RetryPolicy, Changes: map[string]*eventtype.ChangeSpec{},
	}
	shapes, downgrades, err := f.shapes(post)
	if err != nil {
		return spec, err
	}
	for _, v := range f.listed {
		spec.Changes[string(v)] = nil
	}
	for _, v := range slices.Sorted(maps.Keys(shapes)) {
		s, err := f.shape(ctx, shapes[v], present.In(v))
		switch {
		case err != nil && len(shapes) > 1:
			return spec, fault.Under("("+v.InWords()+")", err)
		case err != nil:
			return spec, err
		case v == shape.Original:
			spec.Schema, spec.Example = s.Schema, s.Example
		default:
			spec.Changes[string(v)] = &eventtype.ChangeSpec{Schema: s.Schema, Example: s.Example, Downgrade: new(downgrades[v])}
		}
	}
	return spec, nil
}

// shapes gives each of an operation's shapes under the version that brings it.
func (f *file) shapes(post *operation) (shapes map[shape.Version]mediaType, downgrades map[shape.Version]string, err error) {
	body := post.RequestBody
	if body.Ref != "" {
		body = f.Components.RequestBodies[strings.TrimPrefix(body.Ref, "#/components/requestBodies/")]
	}
	shown, isJSON := body.Content[jsonMedia]
	if !isJSON && (len(body.Content) > 0 || post.RequestBody.Ref != "") {
		return nil, nil, fault.Invalid("requestBody", "has no content of the type %s", jsonMedia)
	}
	changes := map[shape.Version]change{}
	for typed, text := range post.Changes {
		var c change
		v, err := shape.Parse("", typed)
		if err := cmp.Or(err, decode(text, &c, true), f.checkChange(v, c)); err != nil {
			return nil, nil, fault.Under("x-changes."+typed, err)
		}
		changes[v] = c
	}
	shapes, downgrades = map[shape.Version]mediaType{}, map[shape.Version]string{}
	for _, v := range slices.Backward(slices.Sorted(maps.Keys(changes))) {
		c := changes[v]
		shapes[v], downgrades[v] = c.mediaType, c.Downgrade
		if v <= f.shown {
			shapes[v], shown = shown, *c.Before
		}
	}
	shapes[shape.Original] = shown
	return shapes, downgrades, nil
}

func (f *file) checkChange(v shape.Version, c change) error {
	switch {
	case !slices.Contains(f.listed, v):
		return fault.Invalid("", "is not in x-versions")
	case v <= f.shown && (c.Before == nil || c.Schema != nil || c.Example != nil):
		return fault.Invalid("before", "must hold the schema and the example that this version replaced, since the webhooks show %s", f.shown.InWords())
	case v > f.shown && c.Before != nil:
		return fault.Invalid("before", "cannot be used, since the webhooks show %s; set x-version to %s, or give the new schema and example here", f.shown.InWords(), v)
	}
	return nil
}

// shape keeps the stored text of a part that the file only spells differently, so that an export applies as no change.
func (f *file) shape(ctx context.Context, m mediaType, stored eventtype.Shape) (s eventtype.Shape, err error) {
	if s.Example = m.Example; s.Example == nil && len(m.Examples) > 0 {
		s.Example = m.Examples[slices.Min(slices.Collect(maps.Keys(m.Examples)))].Value
	}
	switch {
	case s.Example == nil:
		s.Example = eventtype.Null
	case stored.Example != nil && bytes.Equal(rawjson.Normal(stored.Example), s.Example):
		s.Example = stored.Example
	}
	if m.Schema == nil || string(m.Schema) == "{}" {
		s.Schema = eventtype.Null
		return s, nil
	}
	if s.Schema, err = f.standalone(m.Schema); err != nil {
		return s, err
	}
	given, givenErr := embed(ctx, s.Schema, "")
	was, wasErr := embed(ctx, stored.Schema, "")
	if stored.Schema != nil && bytes.Equal(given, was) {
		s.Schema = stored.Schema
	}
	return s, cmp.Or(givenErr, wasErr)
}

package catalogfile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"
)

// maxBytes stops aliases that would expand for ever. The API takes less.
const maxBytes = 16 << 20

// fromYAML keeps the order of keys and the digits of numbers, which decoding into Go values would lose.
func fromYAML(text []byte) ([]byte, error) {
	var root yaml.Node
	if err := yaml.Unmarshal(text, &root); err != nil {
		return nil, errors.New(strings.TrimPrefix(err.Error(), "yaml: "))
	}
	if len(root.Content) == 0 {
		return nil, errors.New("is empty")
	}
	var out bytes.Buffer
	encoder := jsontext.NewEncoder(&out)
	err := encode(encoder, root.Content[0])
	return out.Bytes(), err
}

func encode(e *jsontext.Encoder, n *yaml.Node) (err error) {
	if e.OutputOffset() > maxBytes {
		return fmt.Errorf("line %d: the document is past %d bytes", n.Line, maxBytes)
	}
	switch n.Kind {
	case yaml.AliasNode:
		return encode(e, n.Alias)
	case yaml.SequenceNode:
		return encodeAll(e, n, jsontext.BeginArray, n.Content, jsontext.EndArray)
	case yaml.MappingNode:
		pairs, err := members(n, 0)
		if err != nil {
			return err
		}
		return encodeAll(e, n, jsontext.BeginObject, pairs, jsontext.EndObject)
	}
	return atLine(n, encodeScalar(e, n))
}

func encodeAll(e *jsontext.Encoder, n *yaml.Node, begin jsontext.Token, inner []*yaml.Node, end jsontext.Token) error {
	if err := e.WriteToken(begin); err != nil {
		return atLine(n, err)
	}
	for _, node := range inner {
		if err := encode(e, node); err != nil {
			return err
		}
	}
	return e.WriteToken(end)
}

// members returns a mapping's keys, as text, and its values in turn. Those that << brings in come last.
func members(n *yaml.Node, depth int) (pairs []*yaml.Node, err error) {
	const deepestMerge = 16
	if n = cmp.Or(n.Alias, n); n.Kind != yaml.MappingNode || depth > deepestMerge {
		return nil, fmt.Errorf("line %d: << needs a mapping that does not contain itself", n.Line)
	}
	var merged []*yaml.Node
	taken := map[string]bool{}
	for pair := range slices.Chunk(n.Content, 2) {
		switch key := *cmp.Or(pair[0].Alias, pair[0]); {
		case key.Tag == "!!merge" && pair[1].Kind == yaml.SequenceNode:
			merged = append(merged, pair[1].Content...)
		case key.Tag == "!!merge":
			merged = append(merged, pair[1])
		case taken[key.Value]:
			return nil, fmt.Errorf("line %d: %.60q is given twice", key.Line, key.Value)
		default:
			key.Tag, taken[key.Value] = "!!str", true
			pairs = append(pairs, &key, pair[1])
		}
	}
	for _, other := range merged {
		more, err := members(other, depth+1)
		if err != nil {
			return nil, err
		}
		for pair := range slices.Chunk(more, 2) {
			if !taken[pair[0].Value] {
				pairs, taken[pair[0].Value] = append(pairs, pair...), true
			}
		}
	}
	return pairs, nil
}

func encodeScalar(e *jsontext.Encoder, n *yaml.Node) error {
	switch n.Tag {
	case "!!null":
		return e.WriteToken(jsontext.Null)
	case "!!bool":
		return e.WriteToken(jsontext.Bool(strings.EqualFold(n.Value, "true")))
	case "!!int", "!!float":
		if number := jsontext.Value(n.Value); number.IsValid() {
			return e.WriteValue(number)
		}
		return fmt.Errorf("%.40s is not a number as JSON writes one; write it so, or put it in quotes", n.Value)
	}
	return e.WriteToken(jsontext.String(n.Value))
}

func atLine(n *yaml.Node, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("line %d: %.200s", n.Line, strings.TrimPrefix(err.Error(), "jsontext: "))
}

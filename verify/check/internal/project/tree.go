package project

import (
	"bytes"
	"errors"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/siren/siren/amdgpu/diag"
)

// A value is a part of a TOML document. Unlike a decoded one, it knows its place.
type value struct {
	key     string // that of its list, for an element
	offset  int
	kind    unstable.Kind // Table and Array also stand for their other spellings
	text    string
	members []*value
	named   map[string]*value // the members of a table
}

func parseTree(name string, data []byte) (*value, error) {
	if err := toml.Unmarshal(data, &struct{}{}); err != nil {
		at := diag.Location{File: name}
		if located, ok := errors.AsType[*toml.DecodeError](err); ok {
			at.Line, at.Column = located.Position()
		}
		return nil, &diag.Error{Location: at, Cause: strings.TrimPrefix(err.Error(), "toml: ")}
	}
	root := &value{kind: unstable.Table}
	var parser unstable.Parser
	parser.Reset(data)
	for table := root; parser.NextExpression(); {
		switch line := parser.Expression(); line.Kind {
		case unstable.Table:
			table = root.reach(line)
		case unstable.ArrayTable:
			list := root.reach(line)
			key := line.Key()
			key.Next()
			table = &value{key: list.key, offset: int(key.Node().Raw.Offset), kind: unstable.Table}
			list.kind, list.members = unstable.Array, append(list.members, table)
		default:
			table.reach(line).fill(line.Value())
		}
	}
	return root, parser.Error()
}

// reach returns the member that a dotted key names, and adds it if it is new.
func (v *value) reach(keyed *unstable.Node) *value {
	for parts := keyed.Key(); parts.Next(); {
		if v.kind == unstable.Array && len(v.members) > 0 {
			v = v.members[len(v.members)-1]
		}
		key := string(parts.Node().Data)
		if v.named == nil {
			v.named = map[string]*value{}
		}
		if v.named[key] == nil {
			v.named[key] = &value{key: key, offset: int(parts.Node().Raw.Offset), kind: unstable.Table}
			v.members = append(v.members, v.named[key])
		}
		v = v.named[key]
	}
	return v
}

func (v *value) fill(node *unstable.Node) {
	if node.Kind != unstable.InlineTable {
		v.kind, v.text = node.Kind, string(node.Data)
	}
	for children := node.Children(); children.Next(); {
		if child := children.Node(); node.Kind == unstable.InlineTable {
			v.reach(child).fill(child.Value())
		} else {
			element := &value{key: v.key, offset: max(int(child.Raw.Offset), v.offset), kind: unstable.Table}
			element.fill(child)
			v.members = append(v.members, element)
		}
	}
}

// elements lets one value stand for a list of one.
func (v *value) elements() []*value {
	if v.kind == unstable.Array {
		return v.members
	}
	return []*value{v}
}

func (v *value) locate(name string, data []byte) diag.Location {
	before := data[:v.offset]
	return diag.Location{File: name, Line: bytes.Count(before, []byte("\n")) + 1, Column: v.offset - bytes.LastIndexByte(before, '\n')}
}

package codeobject

import (
	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/encoding/internal/outline"
)

// DecodeWithSharedCode is like [Decoder.Decode], but adds the code of other functions into which this one branches,
// or in which it calls a subroutine. It leaves out fill that execution cannot reach. The result is for checking, not for editing.
func (d *Decoder) DecodeWithSharedCode(o *Object, index int) (*amdgpu.Function, error) {
	e := &o.functions[index]
	f, err := d.Decode(o, index)
	if err != nil {
		return nil, err
	}
	if e.shares == nil {
		d.dropFill(f, e)
		return f, nil
	}
	var members []outline.Member
	for _, other := range e.shares {
		var member Decoder
		if err := member.read(o, &o.functions[other]); err != nil {
			return nil, failure(o.name, err)
		}
		members = append(members, outline.Member{Owner: &member.f, Code: member.run})
	}
	f = outline.ResolveShared(f, e.address(e.entry), members, func(to flow.Destination) *amdgpu.Function { return o.callee(e, to) })
	d.dropFill(f, e)
	return f, nil
}

package codeobject

import (
	"cmp"
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/encoding/internal/disasm"
)

// A Decoder decodes one function after another into the same storage. The zero value is ready to use.
// Each goroutine needs its own.
type Decoder struct {
	f    amdgpu.Function
	code []byte
	run  flow.Code
}

// Decode returns the function of an object with the given index, counting from 0. It is valid until the next call.
func (d *Decoder) Decode(o *Object, index int) (*amdgpu.Function, error) {
	e := &o.functions[index]
	d.code = slices.Grow(d.code[:0], int(e.end-e.start))[:e.end-e.start]
	if _, err := o.data.ReadAt(d.code, int64(e.start)); err != nil {
		return nil, failure(o.name, err)
	}
	d.decode(e, o.targetOf(e))
	if !o.knowsWaveSize {
		if wide, ok := disasm.WiderTarget(o.Target, d.run.Insts); ok {
			d.decode(e, wide)
		}
	}
	f := &d.f
	f.Name, f.Kind, f.Pos = disasm.Demangle(e.name), e.kind, diag.Pos(e.start)
	if f.Kind == amdgpu.Callable && !disasm.CanReturn(d.run.Insts) {
		f.Kind = amdgpu.Fragment
	}
	if e.resources != nil {
		f.Descriptor = o.descriptorOf(e, f.Target)
	}
	for i := range d.run.Insts {
		d.run.Insts[i].Pos = diag.Pos(e.start + d.run.Addresses[i] - d.run.Addresses[0])
	}
	o.relocate(f, e, d.run)
	flow.Resolve(f, d.run)
	return f, nil
}

func (o *Object) targetOf(e *extent) *amdgpu.Target { return cmp.Or(e.target, o.Target) }

func (d *Decoder) decode(e *extent, t *amdgpu.Target) {
	const typicalSize = 5 // bytes; most instructions take 4 or 8
	d.f.Reset()
	d.f.Target = t
	d.run.Insts = slices.Grow(d.run.Insts[:0], len(d.code)/typicalSize)
	d.run.Addresses = slices.Grow(d.run.Addresses[:0], len(d.code)/typicalSize)
	disasm.Append(&d.run, &d.f, d.code, e.address(e.start))
}

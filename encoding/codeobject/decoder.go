package codeobject

import (
	"cmp"
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/encoding/internal/disasm"
	"github.com/siren/siren/encoding/internal/outline"
	"github.com/siren/siren/encoding/machine"
)

// A Decoder decodes one function after another into the same storage. The zero value is ready to use.
// Each goroutine needs its own.
type Decoder struct {
	// KeepsMangled leaves the names of C++ functions as their symbols have them, until [Demangle] is called.
	// Demangling can take longer than decoding.
	KeepsMangled bool

	f       amdgpu.Function
	code    []byte
	insts   machine.Decoder
	run     flow.Code
	buffers flow.Buffers
}

// Decode returns the function of an object with the given index, counting from 0. It is valid until the next call.
func (d *Decoder) Decode(o *Object, index int) (*amdgpu.Function, error) {
	e := &o.functions[index]
	if err := d.read(o, e); err != nil {
		return nil, failure(o.name, err)
	}
	f := &d.f
	f.Name, f.Kind, f.Pos = e.name, e.kind, diag.Pos(e.entry)
	if f.Kind != amdgpu.Kernel && f.Kind != amdgpu.Shader {
		f.Kind = disasm.KindOf(e.kind, e.isCalled, d.run.Insts)
	}
	if e.resources != nil {
		f.Descriptor = o.descriptorOf(e, f.Target)
	}
	for _, s := range e.spans {
		at, _ := slices.BinarySearch(d.run.Addresses, e.address(s.start))
		if d.run.Labels = append(d.run.Labels, flow.Label{Index: at, Name: s.name}); s.start == e.entry {
			d.run.Entry = at
		}
	}
	if e.runsOn && len(d.run.Insts) > 0 {
		d.run.Insts[len(d.run.Insts)-1].Flags |= amdgpu.Unresolved
	}
	d.run.Buffers = &d.buffers
	outline.Resolve(f, d.run, func(to flow.Destination) *amdgpu.Function { return o.callee(e, to) })
	if e.isClosed {
		outline.Close(f)
	}
	if !d.KeepsMangled {
		Demangle(f)
	}
	return f, nil
}

// Demangle gives a function and its blocks the names that they have in C++.
func Demangle(f *amdgpu.Function) {
	f.Name = disasm.Demangle(f.Name)
	for _, b := range f.Blocks {
		if b.Label != "" {
			b.Label = disasm.Demangle(b.Label)
		}
	}
}

// read decodes the instructions of an extent, and applies their relocations.
func (d *Decoder) read(o *Object, e *extent) error {
	d.code = slices.Grow(d.code[:0], int(e.end-e.start))[:e.end-e.start]
	_, err := o.data.ReadAt(d.code, int64(e.start))
	d.decode(e, o.targetOf(e))
	if !o.knowsWaveSize {
		if wide, ok := disasm.WiderTarget(o.Target, d.run.Insts); ok {
			d.decode(e, wide)
		}
	}
	insts, toOffset := d.run.Insts, e.offset(0)
	for i, address := range d.run.Addresses[:len(insts)] {
		insts[i].Pos = diag.Pos(address + toOffset)
	}
	o.relocate(&d.f, e, d.run)
	d.run.GOT = o.got
	return err
}

// decodeToKeep returns a function with storage of its own. It lies in its decoder, so that is emptied of all else.
func (o *Object) decodeToKeep(index int) (*amdgpu.Function, error) {
	d := new(Decoder)
	f, err := d.Decode(o, index)
	*d = Decoder{f: d.f}
	return f, err
}

func (o *Object) targetOf(e *extent) *amdgpu.Target { return cmp.Or(e.target, o.Target) }

func (d *Decoder) decode(e *extent, t *amdgpu.Target) {
	d.f.Recycle()
	d.f.Target = t
	d.insts.Use(&d.f)
	d.run.Insts, d.run.Addresses, d.run.Labels, d.run.Entry = d.run.Insts[:0], d.run.Addresses[:0], nil, 0
	if e.spans == nil {
		disasm.Append(&d.run, &d.insts, d.code, e.address(e.start))
	}
	// Where control runs on, what lies between two symbols is no padding, and an instruction may cross the second.
	for i := 0; i < len(e.spans); i++ {
		start := e.spans[i].start
		for e.spans[i].runsOn && i+1 < len(e.spans) {
			i++
		}
		disasm.Append(&d.run, &d.insts, d.code[start-e.start:e.spans[i].end-e.start], e.address(start))
	}
}

package emu

import (
	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/verify/internal/lanes"
)

// A handler executes an instruction that has all the operands of its descriptor.
type handler func(*Wave, *amdgpu.Inst)

// handlers remembers the opcodes that have been decoded.
type handlers map[op.Code]handler

func (h handlers) lookup(code op.Code) handler {
	run, found := h[code]
	if !found {
		run = decode(amdgpu.Describe(code))
		h[code] = run
	}
	return run
}

// Supports reports whether the interpreter knows what an opcode does, with any operands and in any company.
// It also runs the indexed moves as compilers use them.
func Supports(code op.Code) bool {
	d := amdgpu.Describe(code)
	return decode(d) != nil && decodeModes(d) == nil
}

func decode(d *amdgpu.Desc) handler {
	for _, decoder := range [...]func(*amdgpu.Desc) handler{decodeGeneric, decodeControl, decodeCrossLane, decodeMemory} {
		if run := decoder(d); run != nil {
			return run
		}
	}
	switch {
	case d.IsVOPD():
		return decodeDual(d)
	case d.IsVMEM(), d.IsCall(), d.IsMFMA():
	case d.IsVALU(), d.IsSALU():
		return decodeALU(d)
	}
	return nil
}

// decodeDual knows the dual-issued pairs, whose halves both read before either writes.
func decodeDual(d *amdgpu.Desc) handler {
	x, _ := d.Related(amdgpu.DualX)
	y, _ := d.Related(amdgpu.DualY)
	runX, runY := decodeALU(amdgpu.Describe(x)), decodeALU(amdgpu.Describe(y))
	if runX == nil || runY == nil {
		return nil
	}
	return func(w *Wave, in *amdgpu.Inst) {
		var old, computed vector
		halves, _ := lanes.Halves(in)
		resultX := w.place(in.Args[0])
		resultX.load(&old)
		runX(w, &halves[0])
		resultX.load(&computed)
		w.write(resultX, &old)
		runY(w, &halves[1])
		w.write(resultX, &computed)
	}
}

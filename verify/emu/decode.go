package emu

import (
	"slices"
	"strings"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/op"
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

// Supports reports whether the interpreter knows what an opcode does.
func Supports(code op.Code) bool { return decode(amdgpu.Describe(code)) != nil }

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

// decodeDual splits a dual-issued pair, whose halves both read before either writes.
func decodeDual(d *amdgpu.Desc) handler {
	name, _, _ := strings.Cut(strings.TrimPrefix(d.Code().String(), "V_DUAL_"), "_gfx")
	x, y, _ := strings.Cut(name, "_X_")
	codeX, _ := op.Lookup("V_" + x)
	codeY, _ := op.Lookup("V_" + y)
	runX, runY := decode(amdgpu.Describe(codeX)), decode(amdgpu.Describe(codeY))
	sourcesX, sourcesY := len(amdgpu.Describe(codeX).Operands())-1, len(amdgpu.Describe(codeY).Operands())-1
	if runX == nil || runY == nil || len(d.Operands()) != 2+sourcesX+sourcesY {
		return nil
	}
	return func(w *Wave, in *amdgpu.Inst) {
		var old, computed vector
		resultX := w.place(in.Args[0])
		resultX.load(&old)
		runX(w, &amdgpu.Inst{Op: codeX, Args: slices.Concat(in.Args[:1], in.Args[2:2+sourcesX])})
		resultX.load(&computed)
		w.write(resultX, &old)
		runY(w, &amdgpu.Inst{Op: codeY, Args: slices.Concat(in.Args[1:2], in.Args[2+sourcesX:])})
		w.write(resultX, &computed)
	}
}

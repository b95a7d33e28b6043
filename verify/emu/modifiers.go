package emu

import (
	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
)

func (form *aluForm) applySourceModifiers(w *Wave, in *amdgpu.Inst, i int, v *vector) {
	o, f := in.Args[form.inputs[i]], form.sources[i]
	switch {
	case form.d.IsSDWA() && i < 2:
		offset, part := sdwaPart(in.Arg([...]arg.Name{arg.Src0Sel, arg.Src1Sel}[i]).Imm())
		if o.Mods&amdgpu.SignExtend != 0 {
			part.kind = signed
		}
		for lane, value := range &v.lanes {
			v.lanes[lane] = uint64(part.extend(value >> offset))
		}
	case form.has(mixesWidths) && o.Mods&amdgpu.SelectHighForHigh != 0:
		offset := 16 * bit(o.Mods&amdgpu.SelectHigh != 0)
		for lane, value := range &v.lanes {
			v.lanes[lane] = uint64(f.encode(half().number(int64(value >> offset))))
		}
	case o.Mods&amdgpu.SelectHigh != 0 && w.f.Bits(o) != 16 && (f.bits == 16 || i == 2 && !form.has(mixesWidths)):
		shiftDown(v, 16)
	}
	applySign(v, o.Mods, f)
}

func shiftDown(v *vector, bits int) {
	for lane := range v.lanes {
		v.lanes[lane] >>= bits
	}
}

func applySign(v *vector, mods amdgpu.Modifiers, f format) {
	if mods&(amdgpu.Abs|amdgpu.Neg) == 0 {
		return
	}
	cleared, flipped := f.signBit()*uint64(bit(mods&amdgpu.Abs != 0)), f.signBit()*uint64(bit(mods&amdgpu.Neg != 0))
	for lane, value := range &v.lanes {
		v.lanes[lane] = value&^cleared ^ flipped
	}
}

// sdwaPart returns the byte, word or dword that an SDWA selector names.
func sdwaPart(selector int64) (offset int, part format) {
	const firstWord, wholeDword = 4, 6
	switch selector := int(selector & 7); {
	case selector < firstWord:
		return 8 * selector, format{unsigned, 8}
	case selector < wholeDword:
		return 16 * (selector - firstWord), format{unsigned, 16}
	}
	return 0, dword()
}

// outputModifiers scale and clamp a result.
type outputModifiers struct {
	format format
	clamp  bool
	scale  float64
}

func (form *aluForm) outputModifiers(in *amdgpu.Inst) outputModifiers {
	return outputModifiers{form.result, in.Arg(arg.Clamp).Imm() != 0, [...]float64{1, 2, 4, 0.5}[in.Arg(arg.OMod).Imm()&3]}
}

func (m outputModifiers) apply(result int64) uint64 {
	switch f := m.format; {
	case !m.clamp && m.scale == 1:
	case f.kind == floating && m.clamp:
		result = f.encode(min(maxNumber(f.number(result)*m.scale, 0), 1))
	case f.kind == floating:
		result = f.encode(f.number(result) * m.scale)
	case m.clamp && f.kind != untyped && f.bits < 64:
		result = f.saturate(result)
	}
	return uint64(result) & ones(m.format.bits)
}

// placeResult puts the results of the computed lanes where they belong in the register, among the bits that it keeps.
func (form *aluForm) placeResult(w *Wave, in *amdgpu.Inst, computed uint64) {
	const signExtendUnused, preserveUnused = 1, 2
	offset, part, keeps := 0, format{unsigned, 64}, false
	switch unused := in.Arg(arg.DstUnused).Imm(); {
	case form.d.IsSDWA():
		offset, part = sdwaPart(in.Arg(arg.DstSel).Imm())
		if keeps = unused == preserveUnused; unused == signExtendUnused {
			part.kind = signed
		}
	case form.result.bits == 16 && w.f.Bits(in.Args[form.output]) > 16:
		// Before GFX10, only the opcodes that can select a half keep the other one.
		part.bits, keeps = 16, w.f.Target.Generation() >= 10 || form.d.Has(arg.OpSel)
		if form.has(resultHigh) || !form.has(mixesWidths) && in.Arg(arg.Src0).Mods&amdgpu.ResultHigh != 0 {
			offset = 16
		}
	case computed == w.exec:
		return
	}
	old := w.read(form.oldValue(in), &w.flags)
	for lane := range lanesOf(w.exec) {
		value := uint64(part.extend(w.result.lanes[lane])) << offset
		if !hasLane(computed, lane) {
			value = old.lanes[lane]
		} else if keeps {
			value |= old.lanes[lane] &^ (ones(part.bits) << offset)
		}
		w.result.lanes[lane] = value
	}
}

package alu

import (
	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
)

// A part is some bits of a register.
type part struct {
	offset int
	format format
}

func whole() part { return part{0, format{unsigned, 64}} }

// modifiers say how an instruction reads its sources and writes its result.
type modifiers struct {
	isPlain bool // nothing else here has any effect
	sources [3]part
	result  part
	keeps   bool // the rest of the result
	clamp   bool
	scale   float64
}

func (x *Inst) findModifiers(f *amdgpu.Function, in *amdgpu.Inst) {
	m := &x.modifiers
	m.clamp, m.scale = in.Arg(arg.Clamp).Imm() != 0, [...]float64{1, 2, 4, 0.5}[in.Arg(arg.OMod).Imm()&3]
	m.sources, m.result = [3]part{whole(), whole(), whole()}, whole()
	if !x.IsScalar && !x.mnemonic.is(packed) {
		x.findSourceParts(f, in)
		x.findResultPart(f, in)
	}
	x.ReadsOld = x.ReadsOld || m.keeps
	m.isPlain = !x.mnemonic.is(packed) && !m.clamp && m.scale == 1 && x.Sources[0].Mods|x.Sources[1].Mods|x.Sources[2].Mods == 0 &&
		m.sources == [3]part{whole(), whole(), whole()} && m.result == whole()
}

func (x *Inst) findSourceParts(f *amdgpu.Function, in *amdgpu.Inst) {
	isMixed := x.operation.has(mixesWidths)
	for i, o := range x.Sources {
		switch p := &x.modifiers.sources[i]; {
		case in.Desc().IsSDWA() && i < 2:
			*p = sdwaPart(in.Arg([...]arg.Name{arg.Src0Sel, arg.Src1Sel}[i]).Imm(), o.Mods&amdgpu.SignExtend != 0)
		case isMixed && o.Mods&amdgpu.SelectHighForHigh != 0:
			*p = part{16 * int(bit(o.Mods&amdgpu.SelectHigh != 0)), half()}
		case o.Mods&amdgpu.SelectHigh != 0 && f.Bits(o) != 16 && (x.operation.sources[i].bits == 16 || i == 2 && !isMixed):
			p.offset = 16
		}
	}
}

func (x *Inst) findResultPart(f *amdgpu.Function, in *amdgpu.Inst) {
	const signExtendUnused, preserveUnused = 1, 2
	switch m, d := &x.modifiers, in.Desc(); {
	case !x.Result.IsReg():
	case d.IsSDWA():
		unused := in.Arg(arg.DstUnused).Imm()
		m.result, m.keeps = sdwaPart(in.Arg(arg.DstSel).Imm(), unused == signExtendUnused), unused == preserveUnused
	case x.operation.result.bits == 16 && f.Bits(x.Result) > 16:
		// Before GFX10, only the opcodes that can select a half keep the other one.
		m.result.format.bits, m.keeps = 16, f.Target.Generation() >= 10 || d.Has(arg.OpSel)
		if x.operation.has(resultHigh) || !x.operation.has(mixesWidths) && in.Arg(arg.Src0).Mods&amdgpu.ResultHigh != 0 {
			m.result.offset = 16
		}
	}
}

// sdwaPart returns the byte, word or dword that an SDWA selector names.
func sdwaPart(selector int64, isSigned bool) part {
	const firstWord, wholeDword = 4, 6
	p := part{0, format{unsigned, 32}}
	switch selector := int(selector & 7); {
	case selector < firstWord:
		p.offset, p.format.bits = 8*selector, 8
	case selector < wholeDword:
		p.offset, p.format.bits = 16*(selector-firstWord), 16
	}
	if isSigned {
		p.format.kind = signed
	}
	return p
}

// modified returns a source as the operation sees it.
func (x *Inst) modified(source int, value uint64) uint64 {
	p, f := x.modifiers.sources[source], x.operation.sources[source]
	selected := p.format.extend(value >> p.offset)
	if p.format.kind == floating {
		selected = f.encode(p.format.number(selected))
	}
	return withSign(uint64(selected), x.Sources[source].Mods, f)
}

func withSign(value uint64, mods amdgpu.Modifiers, f format) uint64 {
	if mods&amdgpu.Abs != 0 {
		value &^= f.signBit()
	}
	if mods&amdgpu.Neg != 0 {
		value ^= f.signBit()
	}
	return value
}

// finish scales and clamps a result.
func (m *modifiers) finish(f format, result int64) uint64 {
	switch {
	case !m.clamp && m.scale == 1:
	case f.kind == floating && m.clamp:
		result = f.encode(min(maxNumber(f.number(result)*m.scale, 0), 1))
	case f.kind == floating:
		result = f.encode(f.number(result) * m.scale)
	case m.clamp && f.kind != untyped && f.bits < 64:
		result = f.saturate(result)
	}
	return uint64(result) & ones(f.bits)
}

// place puts a result where it belongs in its register, among the bits that are kept.
func (m *modifiers) place(result, old uint64) uint64 {
	placed := uint64(m.result.format.extend(result)) << m.result.offset
	if m.keeps {
		placed |= old &^ (ones(m.result.format.bits) << m.result.offset)
	}
	return placed
}

// computeElement returns the low or the high half of a packed result.
func (x *Inst) computeElement(in *Inputs, element int) uint64 {
	read := func(source, element int) uint64 { return x.element(x.Sources[source], in.Sources[source], element) }
	first := read(0, element)
	if x.mnemonic.stem == stemMOV { // each half has a source of its own
		first = read(element, 0)
	}
	return x.modifiers.finish(x.operation.result, x.apply(first, read(1, element), read(2, element)))
}

func (x *Inst) element(o amdgpu.Operand, value uint64, element int) uint64 {
	selectsHigh, negates := amdgpu.SelectHigh, amdgpu.Neg
	if element == 1 {
		selectsHigh, negates = amdgpu.SelectHighForHigh, amdgpu.NegHigh
	}
	f := x.operation.sources[0]
	if o.Mods&selectsHigh != 0 && (o.IsReg() || f.bits == 16) { // a 32-bit constant serves both halves
		value >>= f.bits
	}
	if o.Mods&negates != 0 {
		value ^= f.signBit()
	}
	return value
}

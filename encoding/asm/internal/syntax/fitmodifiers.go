package syntax

import (
	"slices"
	"strings"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/feature"
	"github.com/siren/siren/amdgpu/op"
)

// The values of the fi operand of DPP8 are the source codes that select the encoding.
const dpp8WithoutFI, dpp8WithFI = 0xe9, 0xea

func (p *Parser) fitModifiers(f *candidate, d *amdgpu.Desc) (cost int) {
	var used uint64
	items := f.modifiers
	for i := range items {
		it := &items[i]
		given := p.findModifier(it.keyword())
		var value int64
		switch {
		case given >= 0:
			used |= 1 << given
			value = p.modifiers[given].value
		case it.style == arrayStyle && d.IsMFMA() && d.NumResults() > 0:
			// Left out, op_sel_hi of a scaled MFMA is 0, although it is printed unless it is all ones.
		case it.style == arrayStyle || it.style == cachePolicyStyle:
			value = defaultOf(it, d)
		case !it.isRequired():
			continue // the candidate has its default
		}
		if it.isRequired() && (given < 0 || it.style == requiredFlagStyle && value == 0) {
			if p.explain {
				p.complainf("this form of %s needs %s", p.name, it.keyword())
			}
			cost += unencodable
		}
		cost += p.store(it, d, value)
	}
	for i, m := range p.modifiers {
		if used>>i&1 == 0 && !m.isNegated {
			if p.explain {
				p.complainf("this form of %s does not take %s on %s", p.name, m.word, p.target.Processor())
			}
			cost += unencodable
		}
	}
	if d.IsExport() {
		p.enableExports(d)
	}
	if p.target.Generation() >= 11 && (f.takesHalves || p.namesHalf) {
		cost += p.fitHalves(d, f.opSel)
	}
	return cost
}

func (it *item) isRequired() bool {
	return it.style == requiredFlagStyle || it.style == dppControlStyle || it.style == dpp8Style ||
		it.style == namedChoiceStyle && it.keyword() == "dim"
}

// defaultOf returns the value of a modifier that is left out.
func defaultOf(it *item, d *amdgpu.Desc) int64 {
	const preserveUnused, allElements = 2, 0xf
	switch {
	case it.style == bufferFormatStyle:
		return defaultFormat
	case it.style == arrayStyle && d.IsPacked() && it.keyword() == "op_sel_hi":
		return allElements
	case it.operand < 0:
		return 0
	case d.Operands()[it.operand].Name == arg.DstUnused:
		return preserveUnused
	}
	return d.Operands()[it.operand].Default()
}

func (p *Parser) store(it *item, d *amdgpu.Desc, value int64) (cost int) {
	args := p.result.Args
	switch {
	case it.style == arrayStyle:
		for i, e := range it.elements {
			if value>>i&1 != 0 {
				e.set(args, d)
				cost += p.checkElement(it, i, d)
			}
		}
		return cost
	case it.operand < 0:
		return 0
	case it.style == cachePolicyStyle && d.IsAtomic() && d.IsAtomicReturn() != (value&returnsOldValue != 0):
		cost = nearMiss
	}
	args[it.operand] = it.encode(d, value)
	return cost
}

// checkElement complains of an element that is set but means nothing. Elsewhere the assembler ignores such elements.
func (p *Parser) checkElement(it *item, i int, d *amdgpu.Desc) (cost int) {
	if it.elements[i].bit != 0 {
		return 0
	}
	const numSources = 3
	isStrict := slices.Contains([]op.Code{ // here op_sel holds fi and bound_ctrl
		op.V_PERMLANE16_B32_e64, op.V_PERMLANEX16_B32_e64, op.V_PERMLANE16_VAR_B32_e64, op.V_PERMLANEX16_VAR_B32_e64,
	}, d.Base())
	if d.IsTrue16() && it.count <= 2 && !p.target.Has(feature.RealTrue16) {
		isStrict = true // by default LLVM has no op_sel for these at all
	}
	if strings.HasPrefix(it.keyword(), "neg_") {
		isStrict = i < numSources && (d.IsDOT() || d.IsWMMA() || d.IsSWMMAC())
	}
	if !isStrict {
		return 0
	}
	if p.explain {
		p.complainf("element %d of %s must be 0 in %s", i, it.keyword(), p.name)
	}
	return unencodable
}

func (it *item) encode(d *amdgpu.Desc, value int64) amdgpu.Operand {
	if it.keyword() == "fi" && d.Has(arg.DPP8) {
		value += dpp8WithoutFI
	}
	return amdgpu.Imm(value)
}

// set sets the element's bit. An opcode may have the modifiers of a source without the source.
func (e element) set(args []amdgpu.Operand, d *amdgpu.Desc) {
	switch o := &args[e.operand]; {
	case e.bit == 0:
	case d.Operands()[e.operand].HasModifiers:
		o.Mods |= e.bit
	default:
		*o = amdgpu.Imm(o.Imm() | int64(e.bit))
	}
}

func (e element) get(args []amdgpu.Operand, d *amdgpu.Desc) bool {
	if d.Operands()[e.operand].HasModifiers {
		return args[e.operand].Mods&e.bit != 0
	}
	return args[e.operand].Imm()&int64(e.bit) != 0
}

// selector returns the element of op_sel that selects the high half of an operand.
func (it *item) selector(operand int) (element, bool) {
	if it == nil {
		return element{}, false
	}
	i := slices.IndexFunc(it.elements[:], func(e element) bool {
		return e.bit == amdgpu.ResultHigh && operand == 0 || e.bit == amdgpu.SelectHigh && int(e.operand) == operand
	})
	return it.elements[max(i, 0)], i >= 0
}

// fitHalves makes the two ways to select half of a VGPR agree: the suffix of its name, and op_sel.
// Whichever the source uses, the operand gets the width that its opcode declares.
func (p *Parser) fitHalves(d *amdgpu.Desc, opSel *item) (cost int) {
	args := p.result.Args
	hasOpSel := slices.ContainsFunc(args, func(o amdgpu.Operand) bool {
		return !d.IsVOP3P() && o.Mods&(amdgpu.SelectHigh|amdgpu.ResultHigh) != 0
	})
	namesHalves := slices.ContainsFunc(args, func(o amdgpu.Operand) bool { return o.Reg().Bits() == 16 })
	for i := range args {
		r := args[i].Reg()
		if r.Bank() != amdgpu.VGPRBank || r.Bits() > 32 {
			continue
		}
		class := d.Operands()[i].Class(p.target)
		is16Bit := class.Bits() == 16 || d.IsTrue16() && d.Operands()[i].Type.Bits() == 16
		if p.explain && r.Bits() == 32 && is16Bit && (namesHalves || hasOpSel && class.Bits() == 16) {
			p.complainf("%s needs .l or .h here", r)
		}
		if r.Bits() == 32 && class.Bits() != 16 {
			continue
		}
		selector, canSelect := opSel.selector(i)
		if canSelect && r.IsHighHalf() && !hasOpSel {
			selector.set(args, d)
		}
		isSelected := canSelect && selector.get(args, d)
		switch {
		case r.Bits() == 32:
			args[i].Set(halfOf(r, isSelected).Operand())
		case canSelect && isSelected != r.IsHighHalf():
			if p.explain {
				p.complainf("op_sel selects the other half of %s", r)
			}
			cost += unencodable
		case class.Bits() == 16:
		case r.IsHighHalf() && !canSelect:
			cost += wrongWidth
		case d.IsTrue16() || canSelect:
			args[i].Set(r.Resize(1).Operand())
		}
	}
	return cost
}

// enableExports derives the mask of an export from the sources that are not off.
// A compressed export writes each of its two sources twice.
func (p *Parser) enableExports(d *amdgpu.Desc) {
	args := p.result.Args
	sources := args[d.Index(arg.Src0):][:numChannels]
	channels := 1
	if args[d.Index(arg.Compressed)].Imm() != 0 {
		off := amdgpu.NoReg.Operand()
		sources[1], sources[2], sources[3], channels = sources[2], off, off, 2
	}
	var mask int64
	for i, source := range sources {
		if source.Reg() != amdgpu.NoReg {
			mask |= (1<<channels - 1) << (i * channels)
		}
	}
	args[d.Index(arg.Enable)] = amdgpu.Imm(mask)
}

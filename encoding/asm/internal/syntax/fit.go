package syntax

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/feature"
)

// The costs of what does not fit a form. The cheapest form wins, so that findings speak of the likeliest mistake.
const (
	nearMiss    = 1 // an odd tuple, a literal too many, or a 32-bit name for a 16-bit register
	wrongWidth  = 4
	wrongKind   = 6 // the wrong bank, or a constant for a register
	unencodable = 16
	wrongCount  = 1 << 10
	impossible  = math.MaxInt
)

// fit fills in the result as an instance of a form, and returns the cost. It gives up once that reaches limit.
func (p *Parser) fit(f *candidate, limit int) int {
	d := f.desc
	specs := d.Operands()
	p.result.Op, p.result.Deferred = f.code, p.result.Deferred[:0]
	p.result.Args = append(p.result.Args[:0], f.defaults...)
	cost := p.fitOperands(f, d, limit)
	if cost >= limit {
		return cost
	}
	cost += p.fitModifiers(f, d)
	if f.hasUnwritten {
		p.fillUnwritten(specs)
	}
	if d.IsVOPD() { // where the short encoding's banks conflict, the long one may do
		if _, conflicts := p.target.DualConflict(&amdgpu.Inst{Op: f.code, Args: p.result.Args}); conflicts {
			cost += nearMiss
		}
	}
	return cost
}

func (p *Parser) fitOperands(f *candidate, d *amdgpu.Desc, limit int) (cost int) {
	items, given := f.operands, p.operands
	wanted := len(items)
	specs := d.Operands()
	omitsVCC := f.numVCCs > 0 && len(given) == wanted-f.numVCCs && p.mayOmitVCC(d)
	for i := range items {
		switch it := &items[i]; {
		case cost >= limit:
			return cost
		case omitsVCC && it.isVCC():
		case len(given) > 0 && it.style == valueStyle && given[0].kind == register && given[0].mods == 0 && specs[it.operand].TakesPlainVGPR(given[0].reg):
			p.result.Args[it.operand], given = given[0].reg.Operand(), given[1:]
		case len(given) > 0:
			cost += p.fitOperand(&given[0], it, d)
			given = given[1:]
		case it.optional, it.style == hexStyle && specs[it.operand].Name == arg.Offset:
			p.result.Args[it.operand] = amdgpu.Imm(0)
		default:
			return cost + p.miscount(wanted)
		}
	}
	if len(given) > 0 {
		cost += p.miscount(wanted)
	}
	return cost
}

func (it *item) isVCC() bool { return it.style == fixedStyle && strings.HasPrefix(it.keyword(), "vcc") }

func (p *Parser) mayOmitVCC(d *amdgpu.Desc) bool {
	return d.IsCompare() || d.IsVOPC() || p.target.Generation() >= 9 || len(d.ImplicitDefs(p.target)) == 0
}

func (p *Parser) miscount(wanted int) int {
	if p.explain {
		p.result.Complaints = p.result.Complaints[:0]
		p.misfitf("%s takes %d operands, but has %d", p.name, wanted, len(p.operands))
	}
	return wrongCount
}

// misfitf complains of an operand that has no place in the instruction.
func (p *Parser) misfitf(format string, args ...any) {
	p.result.Complaints = append(p.result.Complaints, Complaint{About: AboutOperand, Message: fmt.Sprintf(format, args...)})
}

func (p *Parser) fitOperand(o *operand, it *item, d *amdgpu.Desc) int {
	if it.style == fixedStyle {
		return p.fitFixed(o, it.keyword())
	}
	args, spec := p.result.Args[it.operand:], &d.Operands()[it.operand]
	switch {
	case it.style == listStyle || o.kind == list:
		return p.fitList(o, it, d)
	case it.style == exportSourceStyle && o.text == "off":
		args[0] = amdgpu.NoReg.Operand()
		return 0
	case it.style == attributeStyle:
		args[0], args[1] = amdgpu.Imm(o.n/numChannels), amdgpu.Imm(o.n%numChannels)
		return 0
	case o.kind == fixedWord:
		if p.explain {
			p.misfitf("%s cannot be the %s of %s", o.text, spec.Name, p.name)
		}
		return unencodable
	}
	cost, mods := 0, o.mods
	if o.kind == register {
		var r amdgpu.Reg
		r, cost = p.fitRegister(o.reg, spec)
		args[0] = r.Operand()
	} else {
		cost = p.fitConstant(o, it, d)
		if mods&^it.mods != 0 && foldsSign(o, spec) {
			args[0], mods = amdgpu.Imm(withSign(args[0].Imm(), mods, spec)).With(args[0].Flags), 0
		}
	}
	if args[0].Mods = mods; mods&^it.mods != 0 {
		// The verifier finds modifiers on a source that has none, but would take these bits for others.
		if p.explain && spec.HasModifiers {
			args[0].Mods &= it.mods
			p.complainf("the %s of %s does not take this modifier on %s", spec.Name, p.name, p.target.Processor())
		}
		cost += unencodable
	}
	return cost
}

// foldsSign reports whether neg and abs may be applied to the constant itself.
func foldsSign(o *operand, spec *amdgpu.OperandSpec) bool {
	return o.kind != deferred && o.mods&amdgpu.SignExtend == 0 && !spec.HasModifiers &&
		spec.Constants >= amdgpu.LiteralConstants && spec.Type != amdgpu.Int64 &&
		(o.kind == float || spec.Type != amdgpu.Float64)
}

func (p *Parser) fitFixed(o *operand, word string) int {
	if r, _ := specialRegister(word); o.kind == fixedWord && o.text == word || o.kind == register && o.reg == r && o.mods == 0 {
		return 0
	}
	if !strings.HasPrefix(word, "v_dual_") {
		if p.explain {
			p.misfitf("this form of %s needs %s as an operand in wave%d", p.name, word, p.target.WaveSize())
		}
		return unencodable
	}
	if p.explain {
		p.misfitf("%s cannot be paired with %s", p.name, o.text)
	}
	return 2 * wrongCount
}

func (p *Parser) fitList(o *operand, it *item, d *amdgpu.Desc) (cost int) {
	regs := p.listed
	if o.kind != list {
		regs = []amdgpu.Reg{o.reg}
	}
	if len(regs) != int(it.count) {
		if p.explain {
			p.misfitf("%s takes no list of %d addresses on %s", p.name, len(regs), p.target.Processor())
		}
		cost = 4 * unencodable
	}
	for i := range int(it.count) {
		at := int(it.operand) + i
		r, misfit := p.fitRegister(regs[min(i, len(regs)-1)], &d.Operands()[at])
		p.result.Args[at], cost = r.Operand(), cost+misfit
	}
	return cost
}

// fitRegister returns the register that a name stands for in an operand, and the cost of having it there.
func (p *Parser) fitRegister(r amdgpu.Reg, spec *amdgpu.OperandSpec) (amdgpu.Reg, int) {
	class := spec.Class(p.target)
	switch encoded := p.target.EncodedReg(r); {
	case encoded != r:
		if p.explain {
			p.misfitf("an operand names only v0 to v255: write %s for %s, and supply the high bits with s_set_vgpr_msb", encoded, r)
		}
		return encoded, unencodable
	case class.Contains(r):
		return r, 0
	case r.IsSpecial() && isAnyWidth(r):
		if wide := r.Resize(class.Bits() / 32); class.Contains(wide) {
			return wide, 0
		}
		if spec.Constants != amdgpu.NoConstants {
			return r, 0
		}
	case r.Bank() == amdgpu.VGPRBank && r.Bits() == 32 && class.Contains(halfOf(r, false)):
		return r, nearMiss // older sources name no halves; see [Parser.fitHalves]
	case r.Bits() == 16 && class.Contains(r.Resize(1)) && p.target.Has(feature.True16):
		return r, nearMiss // and newer ones do so on every processor
	}
	cost := nearMiss
	if r.Bank()&class.Banks() == 0 {
		cost += wrongKind
	}
	if r.Bits() != class.Bits() {
		cost += wrongWidth
	}
	return r, cost
}

// isAnyWidth reports whether one name serves a special register in operands of several widths.
func isAnyWidth(r amdgpu.Reg) bool {
	return slices.ContainsFunc([]amdgpu.Reg{
		amdgpu.Null, amdgpu.SharedBase, amdgpu.SharedLimit, amdgpu.PrivateBase, amdgpu.PrivateLimit,
		amdgpu.SrcVCCZ, amdgpu.SrcEXECZ, amdgpu.SrcSCC, amdgpu.POPSExitingWaveID,
	}, r.Overlaps) || r == amdgpu.FlatScratchBase.Slice(0, 1)
}

// The largest offset of a scalar load that needs no literal, before GFX8.
const maxShortScalarOffset = 0xff

func (p *Parser) fitConstant(o *operand, it *item, d *amdgpu.Desc) (cost int) {
	spec := &d.Operands()[it.operand]
	value, inRange := p.constant(o, d, spec)
	stored := amdgpu.Imm(value)
	if o.kind == deferred {
		p.result.Deferred = append(p.result.Deferred, Deferred{Index: int(it.operand), Text: o.text})
	}
	switch {
	case spec.Constants == amdgpu.NoConstants:
	case o.kind == deferred:
		stored.Flags = amdgpu.ForcedLiteral
		if spec.Type == amdgpu.Int64 && p.target.IsWideLiteral(d, amdgpu.Imm(math.MinInt64), spec) {
			stored.Flags |= amdgpu.WideLiteral
		}
	case p.target.IsInline(stored, spec), o.literal&amdgpu.WideLiteral != 0:
		stored.Flags = o.literal
	case spec.Type == amdgpu.Int64 && p.target.IsWideLiteral(d, stored, spec):
		stored.Flags = o.literal
	}
	p.result.Args[it.operand] = stored
	if spec.Role == amdgpu.RoleBranchTarget {
		inRange = value >= math.MinInt16 && value <= math.MaxUint16
	}
	if !inRange || o.kind == float && spec.Constants == amdgpu.NoConstants && it.style != valueStyle && spec.Name != arg.Imm {
		if p.explain {
			p.misfitf("the %s of %s cannot hold %s", spec.Name, p.name,
				lo.Ternary(o.kind == float, fmt.Sprint(math.Float64frombits(uint64(o.n))), fmt.Sprintf("%#x", o.n)))
		}
		cost = unencodable
	}
	if o.kind == integer && o.mods != 0 && spec.Type == amdgpu.Float64 && p.target.IsLiteral(stored, spec) {
		if p.explain {
			p.complainf("an integer literal for a 64-bit float takes no neg or abs: write it as a float")
		}
		cost += unencodable
	}
	switch {
	case spec.Constants == amdgpu.NoConstants && it.style == valueStyle, it.style == exportSourceStyle:
		cost += wrongKind
	case spec.Constants == amdgpu.InlineConstants && p.target.IsLiteral(stored, spec):
		cost += nearMiss
	case spec.Name == arg.Offset && p.target.Generation() == 7 && value > maxShortScalarOffset:
		if p.target.Size(&amdgpu.Inst{Op: d.Code()}) == 4 {
			cost += nearMiss
		}
	}
	return cost
}

// fillUnwritten gives values to the registers that the text does not show.
func (p *Parser) fillUnwritten(specs []amdgpu.OperandSpec) {
	args := p.result.Args
	for i := range specs {
		tie := specs[i].TiedTo()
		if tie >= 0 && args[tie].Kind == amdgpu.KindNone {
			args[tie] = args[i].Value()
		}
	}
	for i := range specs {
		if args[i].Kind != amdgpu.KindNone {
			continue
		}
		mods := args[i].Mods
		switch spec := &specs[i]; {
		case spec.TiedTo() >= 0:
			args[i] = args[spec.TiedTo()].Value()
		case spec.Name == arg.SDst: // an SDWA compare of GFX8
			args[i] = p.target.VCC().Operand()
		case spec.Name == arg.Old, spec.Name == arg.VDstIn:
			args[i] = args[0].Value()
		}
		args[i].Mods = mods
	}
}

package verify

import (
	"math"
	"math/bits"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/op"
)

// plainForms are the plain operands of some opcodes, on one target.
type plainForms struct {
	// numbers counts how often each opcode has come up, and from leastUses on numbers its form.
	numbers [op.Limit]uint16
	forms   []plainForm
	places  map[plainPlace]*plainPlace // each once, since most opcodes have the same few
}

type formsByTarget map[amdgpu.Target]*plainForms

// of returns nil for MIR, which lists implicit operands and has rules of its own.
func (m formsByTarget) of(f *amdgpu.Function) *plainForms {
	if f.IsMIR {
		return nil
	}
	forms := m[*f.Target]
	if forms == nil {
		forms = &plainForms{places: map[plainPlace]*plainPlace{}}
		m[*f.Target] = forms
	}
	return forms
}

// leastUses is how many instructions make up for working out a form.
const leastUses = 24

// of returns nil until an opcode has come up often enough. p may be nil.
func (p *plainForms) of(code op.Code) *plainForm {
	if p == nil || code >= op.Limit || p.numbers[code] < leastUses {
		return nil
	}
	return &p.forms[p.numbers[code]-leastUses]
}

func (c *checker) countUse() {
	if p, code := c.plain, c.d.Code(); p != nil && p.numbers[code] < leastUses {
		if p.numbers[code]++; p.numbers[code] == leastUses {
			p.numbers[code], p.forms = uint16(leastUses+len(p.forms)), append(p.forms, c.plainForm())
		}
	}
}

func (c *checker) plainForm() plainForm {
	none := plainForm{freeScalars: -1}
	if c.d.Code() == op.Invalid || !c.t.Supports(c.d.Code()) || !c.t.Encodes(c.d.Code()) {
		return none
	}
	form, specs := plainForm{freeScalars: math.MaxInt, ownRules: c.appendOwnRules(nil)}, c.d.Operands()
	if c.d.IsVALU() {
		form.freeScalars = c.t.ConstantBusLimit(c.d.Code()) - lo.CountBy(c.d.ImplicitUses(c.t), mayTakeBus)
	}
	for i := range specs {
		if tie := specs[i].TiedTo(); tie >= 0 && form.tied != form.tie {
			return none
		} else if tie >= 0 {
			form.tied, form.tie = i, tie
		}
		place := c.plainPlace(&specs[i])
		if c.plain.places[place] == nil {
			c.plain.places[place] = new(place)
		}
		form.places = append(form.places, c.plain.places[place])
	}
	return form
}

// plainPlace tries only the ends of each run, since the rules leave no gaps. A test tries every value.
func (c *checker) plainPlace(spec *amdgpu.OperandSpec) (place plainPlace) {
	const leastInline, mostInline, commonSGPRs, plainVGPRs = -16, 64, 102, 256
	isLegal := func(o amdgpu.Operand) bool { return c.f.PlaceFault(c.d, spec, o) == amdgpu.Legal }
	place.badMods = lo.Ternary[amdgpu.Modifiers](spec.HasModifiers, 0, math.MaxUint8)
	if dwords := spec.Class(c.t).Bits() / 32; dwords > 0 {
		place.runs[vgprs] = runOfRegisters(amdgpu.VGPR(0, dwords), plainVGPRs, isLegal)
		place.runs[sgprs] = runOfRegisters(amdgpu.SGPR(0, dwords), commonSGPRs, isLegal)
		if vcc, exec := amdgpu.VCC.Resize(dwords), amdgpu.EXEC.Resize(dwords); dwords <= 2 && isLegal(vcc.Operand()) {
			place.runs[specials] = run{first: int64(vcc), count: lo.Ternary[uint64](isLegal(exec.Operand()), 2, 1), rotation: rotationFor(exec - vcc)}
		}
		if spec.Role != amdgpu.RoleResult {
			place.runs[sgprs].scalars, place.runs[specials].scalars = 1, 1
		}
	}
	values := amdgpu.Range{Min: leastInline, Max: mostInline}
	if spec.Constants == amdgpu.NoConstants {
		fits := c.t.FieldRange(c.d.Code(), spec.Name)
		values = amdgpu.Range{Min: max(fits.Min, math.MinInt32), Max: min(fits.Max, math.MaxInt32)}
	}
	if least, most := amdgpu.Imm(values.Min), amdgpu.Imm(values.Max); isLegal(least) && isLegal(most) && !c.t.IsLiteral(most, spec) {
		place.runs[constants] = run{first: values.Min, count: uint64(values.Max-values.Min) + 1}
	}
	place.takesWord = spec.Constants != amdgpu.NoConstants && spec.Type.Bits() == 32 &&
		isLegal(amdgpu.Imm(math.MinInt32)) && isLegal(amdgpu.Imm(math.MaxUint32-mostInline))
	if spec.Role == amdgpu.RoleBranchTarget && isLegal(amdgpu.BlockID(0).Operand()) {
		place.runs[blocks].count = math.MaxInt32
	}
	return place
}

// runOfRegisters returns the legal tuples like a first one that lie within a number of registers.
func runOfRegisters(first amdgpu.Reg, within int, isLegal func(amdgpu.Operand) bool) run {
	unit := amdgpu.SGPR(1, 1) - amdgpu.SGPR(0, 1)
	for _, step := range [...]int{1, 2, 4} {
		steps, distance := (within-first.Dwords())/step, amdgpu.Reg(step)*unit
		if isLegal(first.Operand()) && isLegal((first + distance).Operand()) && isLegal((first + amdgpu.Reg(steps)*distance).Operand()) {
			return run{first: int64(first), count: uint64(steps) + 1, rotation: rotationFor(distance)}
		}
	}
	return run{}
}

func rotationFor(step amdgpu.Reg) uint8 { return uint8(64 - bits.TrailingZeros32(uint32(step))) }

package machine

import (
	"encoding/binary"
	"math/bits"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/feature"
	"github.com/siren/siren/amdgpu/op"
)

// Decode returns the instruction at the start of code, and its size in bytes. The function gives the target and stores
// the operands. A branch's target is its signed offset in words.
//
// A word that starts no instruction gives op.Invalid, with the word as its operand. So do fewer than four bytes.
func Decode(f *amdgpu.Function, code []byte) (in amdgpu.Inst, size int) {
	d := decoder{f: f, target: f.Target}
	size = d.decode(&in, code)
	return in, size
}

// decode fills in an empty instruction from the start of code, and returns its size in bytes.
func (d *decoder) decode(in *amdgpu.Inst, code []byte) (size int) {
	if d.available = min(len(code), MaxSize) / WordSize; len(code) >= MaxSize {
		d.words.load((*[MaxSize]byte)(code))
	} else {
		var padded [MaxSize]byte
		copy(padded[:], code)
		d.words.load(&padded)
	}
	for i := firstCandidate(d.target, d.words[0]); candidates[i] != 0; i++ {
		form := &forms[candidates[i]]
		if !d.matches(form) || !d.readOperands(form) {
			continue
		}
		if layouts[form.layout].isSized {
			if best := d.bestSized(form, candidates[i+1:]); best != form && !d.readOperands(best) {
				continue
			}
		}
		if in.Op, in.Args = d.desc.Code(), d.args; !d.isUnusual || d.keepStrayBits(in) {
			return d.size * WordSize
		}
	}
	*in = d.f.NewInst(op.Invalid, amdgpu.Imm(int64(d.words[0])))
	return min(WordSize, len(code))
}

func (w *words) load(code *[MaxSize]byte) {
	at := func(word int) uint32 { return binary.LittleEndian.Uint32(code[word*WordSize:]) }
	w[0], w[1], w[2], w[3], w[4], w[5] = at(0), at(1), at(2), at(3), at(4), at(5)
}

// A decoder goes the long way, which serves every instruction.
type decoder struct {
	f         *amdgpu.Function
	target    *amdgpu.Target
	words     words
	available int // words of input

	// What the last form made of them.
	desc      *amdgpu.Desc
	args      []amdgpu.Operand
	literalAt int
	size      int  // in words
	isUnusual bool // whether the operands may encode to other bits

	values      [maxOperands]value // all 0 unless they were gathered
	hasGathered bool
}

func (d *decoder) matches(f *form) bool {
	l := &layouts[f.layout]
	if (d.words.pair()^uint64(f.firstWord)^l.base.pair())&l.fixed.pair() != 0 || int(l.numWords) > d.available {
		return false
	}
	for i := 2; i < int(l.numWords); i++ {
		if (d.words[i]^l.base[i])&l.fixed[i] != 0 {
			return false
		}
	}
	return true
}

// usualBits returns the first two words as assemblers write a form whose fields are all 0.
func usualBits(t *amdgpu.Target, f *form) uint64 {
	l := &layouts[f.layout]
	usual := uint64(f.firstWord) | l.base.pair()
	if t.HasExtra(feature.ZeroInUnusedSources) && fillsUnusedSources(f) {
		usual |= uint64(unusedSources(l)) << 32
	}
	return usual
}

// hasStrayBits reports whether the bits that mean nothing in a form are not as assemblers leave them.
func (d *decoder) hasStrayBits(f *form, l *layout) bool {
	stray := (d.words.pair() ^ usualBits(d.target, f)) & l.ignored.pair()
	for i := 2; i < int(l.numWords); i++ {
		stray |= uint64((d.words[i] ^ l.base[i]) & l.ignored[i])
	}
	return stray != 0
}

// gather puts all fields together.
func (d *decoder) gather(l *layout) {
	for _, f := range l.fields() {
		d.values[f.operand] |= value(uint64(d.words[f.to/32]>>(f.to%32))&f.mask()) << (f.from & 63)
	}
}

// readOperands reports whether every operand has a meaning in the form.
func (d *decoder) readOperands(f *form) bool {
	l, pair := &layouts[f.layout], d.words.pair()
	// Most fields are modifiers, and clear. The main field of each operand then has all of its value.
	if d.hasGathered {
		d.values = [maxOperands]value{}
	}
	if d.hasGathered = pair&l.rare != 0 || l.numWords > 2; d.hasGathered {
		d.gather(l)
	}
	d.desc = amdgpu.Describe(f.code)
	specs := d.desc.Operands()
	args := d.f.NewOperands(len(specs))[:len(specs)]
	d.args, d.literalAt, d.size = args, int(l.numWords), int(l.numWords)
	d.isUnusual = d.hasStrayBits(f, l) || !f.isUsualFor(d.target)
	slots, values := slots[l.firstSlot:][:len(specs)], d.values[:len(specs)]
	for i := range slots {
		s, spec := &slots[i], &specs[i]
		v := value(uint32(pair>>(s.mainShift&63))&s.mainMask | uint32(s.implied) | uint32(values[i]))
		var o amdgpu.Operand
		// The commonest kinds are worth a shortcut.
		switch dwords := spec.PlainVGPRs(); {
		case s.kind == sourceSlot && v&^codeMask == vectorBit && dwords > 0:
			o = amdgpu.VGPR(int(uint8(v)), dwords).Operand()
		case s.kind == unsignedSlot, s.kind == flagsSlot:
			o = amdgpu.Imm(int64(v))
		default:
			if o = d.operand(s, spec, v); o.Kind == amdgpu.KindNone {
				return false
			}
		}
		o.Mods = amdgpu.Modifiers(values[i] >> modifierShift)
		args[i] = o
	}
	for i := range args[:d.desc.NumResults()] {
		args[i].Flags |= amdgpu.Def
	}
	switch {
	case d.desc.IsExport():
		d.dropDisabledSources()
	case d.desc.IsGWS() && d.args[0].IsReg():
		// Where its one register must be even, LLVM's class for it has pairs.
		d.args[0] = d.args[0].Part(amdgpu.Dwords(0, 1))
	}
	return true
}

// operand returns no operand if the value has no meaning.
func (d *decoder) operand(s *slot, spec *amdgpu.OperandSpec, v value) amdgpu.Operand {
	switch s.kind {
	case signedSlot:
		unused := 64 - bits.Len32(s.kept)
		return amdgpu.Imm(int64(v) << unused >> unused)
	case absentSlot:
		return amdgpu.Imm(spec.Default())
	case repeatSlot:
		return d.args[s.repeats].Value()
	case literalSlot:
		return d.literal(spec, spec.Type.Bits() == 64).Value()
	case vccSlot:
		return d.target.VCC().Operand()
	case dpp8Slot:
		if v != dpp8 && v != dpp8FetchInactive {
			return amdgpu.Operand{}
		}
		return amdgpu.Imm(int64(v))
	case sdwaResultSlot:
		o := d.target.VCC().Operand()
		if v&upperCodes != 0 {
			o = d.source(spec, v&^upperCodes)
		}
		d.isUnusual = d.isUnusual || v != 0 && o.Reg() == d.target.VCC()
		return o
	case dualResultSlot:
		v |= value(^d.args[0].Reg().Number() & 1)
	case low128Slot:
		if v.isVector() && v&upperCodes != 0 {
			if spec.Class(d.target).Bits() != 16 {
				return amdgpu.Operand{}
			}
			v ^= upperCodes | highHalfBit
		}
	}
	return d.source(spec, v)
}

func (d *decoder) source(spec *amdgpu.OperandSpec, v value) amdgpu.Operand {
	t, code := d.target, int(v&codeMask)
	class := spec.Class(t)
	if v.isVector() {
		width := class.Bits()
		r := amdgpu.VGPR(code, max(width/32, 1))
		if v&accumulatorBit != 0 {
			r = amdgpu.AGPR(code, max(width/32, 1))
		}
		switch {
		case v&highHalfBit != 0:
			r = r.Sub(amdgpu.HighHalf)
		case width == 16:
			r = r.Sub(amdgpu.LowHalf)
		}
		return r.Operand()
	}
	d.isUnusual = d.isUnusual || v&highHalfBit != 0
	if code < firstConstantCode {
		return scalarOperand(t, code, class)
	}
	if constant, isInline := t.InlineValue(uint8(code), spec.Type); isInline {
		if spec.Constants == amdgpu.LiteralOnlyConstants {
			return amdgpu.Operand{}
		}
		return amdgpu.Imm(constant)
	}
	if isWide := code == wideLiteralCode && spec.Type.Bits() == 64 && t.Has(feature.With64BitLiterals); isWide || code == literalCode {
		if !takesLiteral(t, d.desc, spec) {
			return amdgpu.Operand{}
		}
		return d.literal(spec, isWide)
	}
	return scalarOperand(t, code, class)
}

func scalarOperand(t *amdgpu.Target, code int, class amdgpu.RegClass) amdgpu.Operand {
	if r := scalarRegister(t, code, class); r != amdgpu.NoReg {
		return r.Operand()
	}
	return amdgpu.Operand{}
}

func takesLiteral(t *amdgpu.Target, d *amdgpu.Desc, spec *amdgpu.OperandSpec) bool {
	if d.IsVOP3() || d.IsVOP3P() {
		return t.Has(feature.VOP3Literal) && spec.Constants != amdgpu.NoConstants && !d.IsDPP()
	}
	if d.Code() == op.V_WRITELANE_B32 { // the opcode stands for a VOP2 before GFX8, and a VOP3 from then on
		return spec.Name == arg.Src0 && (t.Has(feature.VOP3Literal) || t.Generation() <= 7)
	}
	return spec.Constants >= amdgpu.LiteralConstants && !d.IsVOPD3()
}

func (d *decoder) literal(spec *amdgpu.OperandSpec, isWide bool) amdgpu.Operand {
	end := d.literalAt + 1
	if isWide {
		end++
	}
	if end > d.available || d.size != d.literalAt && d.size != end {
		return amdgpu.Operand{}
	}
	d.size = end
	word := d.words[d.literalAt]
	constant, flags := int64(word), amdgpu.OperandFlags(0)
	switch {
	case isWide:
		constant |= int64(d.words[d.literalAt+1]) << 32
		if constant>>32 == 0 || !d.target.IsWideLiteral(d.desc, amdgpu.Imm(constant), spec) {
			flags = amdgpu.WideLiteral
		}
	case spec.Type == amdgpu.Int64 && d.target.IsWideLiteral(d.desc, amdgpu.Imm(constant), spec):
		flags = amdgpu.ForcedLiteral
	case spec.Type == amdgpu.Float64:
		constant <<= 32
	case spec.Type.Bits() == 16 && word>>16 != 0:
		// Assemblers extend the sign of a 16-bit integer. Other upper bits mean nothing, unless op_sel reads them.
		if constant = int64(int16(word)); uint32(constant) != word || spec.Type != amdgpu.Int16 {
			constant, d.isUnusual = int64(uint16(word)), true
		}
	}
	if _, isInline := d.target.InlineCode(constant, spec.Type); isInline && spec.Constants != amdgpu.LiteralOnlyConstants {
		flags |= amdgpu.ForcedLiteral
	}
	return amdgpu.Imm(constant).With(flags)
}

// dropDisabledSources leaves an export only the registers that it reads.
func (d *decoder) dropDisabledSources() {
	in := d.inst()
	enabled, channels := in.Arg(arg.Enable).Imm(), 1
	if in.Arg(arg.Compressed).Imm() != 0 {
		channels = 2
	}
	for i, name := range [...]arg.Name{arg.Src0, arg.Src1, arg.Src2, arg.Src3} {
		if source := &d.args[d.desc.Index(name)]; enabled>>(i*channels)&(1<<channels-1) == 0 {
			d.isUnusual = d.isUnusual || source.Reg().Number() != 0
			*source = amdgpu.NoReg.Operand()
		}
	}
}

func (d *decoder) inst() amdgpu.Inst {
	return amdgpu.Inst{Op: d.desc.Code(), Args: d.args}
}

// bestSized chooses, among the forms with the same bits, the one whose registers are as wide as the controls say.
// Before GFX10 nothing encodes the width of an image's address, and it chooses the narrowest.
func (d *decoder) bestSized(best *form, others []uint16) *form {
	in, t := d.inst(), d.target
	first, wantFirst, wantSecond := arg.VData, 0, 0
	if d.desc.IsImage() {
		wantFirst, wantSecond = t.ImageDataDwords(&in), t.ImageAddressDwords(&in)
	} else {
		first = arg.Src0
		wantFirst, wantSecond = t.MatrixDwords(&in)
	}
	misfit := func(f *form) uint64 {
		var haveFirst, haveSecond int
		for _, spec := range amdgpu.Describe(f.code).Operands() {
			if spec.Name == first {
				haveFirst = spec.Class(t).Bits() / 32
			} else if spec.Role == amdgpu.RoleBase || spec.Name == arg.Src1 {
				haveSecond += spec.Class(t).Bits() / 32
			}
		}
		// As unsigned numbers, too few registers are worse than too many.
		return uint64(uint16(haveFirst-wantFirst)) + uint64(uint16(haveSecond-wantSecond))
	}
	least := misfit(best)
	for i := 0; others[i] != 0 && least != 0; i++ {
		if f := &forms[others[i]]; layouts[f.layout].isSized && d.matches(f) {
			if distance := misfit(f); distance < least {
				best, least = f, distance
			}
		}
	}
	return best
}

// keepStrayBits records how the words differ from the instruction's usual encoding. It fails if their length does.
func (d *decoder) keepStrayBits(in *amdgpu.Inst) bool {
	e := encoder{target: d.target}
	if e.encode(in) != nil || e.size != d.size {
		return false
	}
	var stray words
	for i := range d.size {
		stray[i] = e.words[i] ^ d.words[i]
	}
	if stray != (words{}) {
		in.Extra = &amdgpu.Extra{StrayBits: stray}
	}
	return true
}

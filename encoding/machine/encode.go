package machine

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/bits"
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/feature"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/op"
)

// An Error says why an instruction has no encoding.
type Error struct {
	Pos   diag.Pos
	Op    op.Code
	Cause string
}

func (e *Error) Error() string { return "cannot encode " + e.Op.String() + ": " + e.Cause }

func errorf(in *amdgpu.Inst, format string, args ...any) error {
	return &Error{in.Pos, in.Op, fmt.Sprintf(format, args...)}
}

// Append appends the encoding of an instruction. A symbol or a block is encoded as 0, for the caller to fill in.
//
// It fails, with an [*Error], where the fields cannot hold the operands. That the result is legal is for verify to say.
// Of a VGPR above v255 it encodes the low eight bits, and leaves the others to s_set_vgpr_msb.
func Append(code []byte, t *amdgpu.Target, in *amdgpu.Inst) ([]byte, error) {
	e := encoder{target: t}
	return e.append(code, in)
}

// Encode returns the machine code of a function, with the offsets of its branches filled in and its blocks aligned
// from its start. Instructions that take no space, such as debug values, are left out. A symbol is encoded as 0.
func Encode(f *amdgpu.Function) ([]byte, error) {
	if err := f.Validate(); err != nil {
		return nil, err
	}
	for in := range flow.UnreachedVGPRs(f) {
		return nil, errorf(in, "no s_set_vgpr_msb selects its VGPRs")
	}
	starts, size := slices.Repeat([]int{-1}, f.NumBlockIDs()), 0
	for _, b := range f.Blocks {
		size += -size & max(b.Align-1, 0)
		starts[b.ID] = size
		for i := range b.Insts {
			size += sizeOf(f.Target, &b.Insts[i])
		}
	}
	code := make([]byte, 0, size)
	for _, b := range f.Blocks {
		for len(code) < starts[b.ID] {
			code = binary.LittleEndian.AppendUint32(code, nopWord)
		}
		for i := range b.Insts {
			in := &b.Insts[i]
			if in.Desc().IsMeta() || in.Op == op.BUNDLE {
				continue
			}
			e := encoder{target: f.Target, blockStarts: starts, next: len(code) + WordSize}
			var err error
			if code, err = e.append(code, in); err != nil {
				return nil, err
			}
		}
	}
	return code, nil
}

// nopWord is s_nop 0 on every generation.
const nopWord = 0xbf800000

func sizeOf(t *amdgpu.Target, in *amdgpu.Inst) int {
	if in.Op == op.Invalid {
		return WordSize * len(in.Args)
	}
	return t.Size(in)
}

type encoder struct {
	target      *amdgpu.Target
	blockStarts []int // by ID, in bytes, or -1; nil outside a function
	next        int   // where a branch's offset counts from

	words     words
	literalAt int
	size      int // in words
}

func (e *encoder) append(code []byte, in *amdgpu.Inst) ([]byte, error) {
	if in.Op == op.Invalid && len(in.Args) > 0 {
		for _, word := range in.Args {
			code = binary.LittleEndian.AppendUint32(code, uint32(word.Imm()))
		}
		return code, nil
	}
	if err := e.encode(in); err != nil {
		return code, err
	}
	for i, word := range e.words[:e.size] {
		if in.Extra != nil && !in.Is(amdgpu.Rewritten) {
			word ^= in.Extra.StrayBits[i]
		}
		code = binary.LittleEndian.AppendUint32(code, word)
	}
	return code, nil
}

func (e *encoder) encode(in *amdgpu.Inst) error {
	f, specs := formOf(e.target, in.Op), in.Desc().Operands()
	switch {
	case f == nil:
		return errorf(in, "it is no machine instruction of %s", e.target.Processor())
	case len(in.Args) < len(specs):
		return errorf(in, "it has %d of its %d operands", len(in.Args), len(specs))
	}
	l := &layouts[f.layout]
	e.words, e.literalAt, e.size = l.base, int(l.numWords), int(l.numWords)
	e.words[0] = f.firstWord
	var values [maxOperands]value
	for i := range specs {
		s, o := &slots[int(l.firstSlot)+i], in.Args[i]
		v, ok := e.value(in, i, s, &specs[i])
		if !ok {
			return errorf(in, "its %s cannot be %s", specs[i].Name, o)
		}
		// The other modifiers have defaults that need no field.
		if o.Mods&^s.modifiers&(amdgpu.Neg|amdgpu.Abs|amdgpu.SignExtend) != 0 {
			return errorf(in, "its %s cannot have these modifiers", specs[i].Name)
		}
		values[i] = value(uint32(v)) | value(o.Mods)<<modifierShift
	}
	for _, field := range l.fields() {
		e.words[field.to/32] |= uint32(uint64(values[field.operand])>>(field.from&63)&field.mask()) << (field.to % 32)
	}
	if e.target.HasExtra(feature.ZeroInUnusedSources) && fillsUnusedSources(f) {
		e.words[1] |= unusedSources(l)
	}
	return nil
}

// fillsUnusedSources reports whether LLVM 23 does so for a form: for VOP3 and VOP3P, but with DPP only for v_cmpx.
func fillsUnusedSources(f *form) bool {
	const vop3Prefix, prefixShift = 0b110101, 26
	d := amdgpu.Describe(f.code)
	return (f.firstWord>>prefixShift == vop3Prefix || d.IsVOP3P()) && (!d.IsDPP() || d.NumResults() == 0)
}

// unusedSources returns the second word of a VOP3 with the constant 0 in each source that the form lacks.
func unusedSources(l *layout) (word uint32) {
	const numSources, sourceBits = 3, 9
	for shift := 0; shift < numSources*sourceBits; shift += sourceBits {
		if ^l.ignored[1]>>shift&(1<<sourceBits-1) == 0 {
			word |= firstConstantCode << shift
		}
	}
	return word
}

// value returns the value of an operand, and whether its slot can hold it.
func (e *encoder) value(in *amdgpu.Inst, i int, s *slot, spec *amdgpu.OperandSpec) (value, bool) {
	o := in.Args[i]
	switch s.kind {
	case unsignedSlot, signedSlot:
		return e.number(o, s)
	case absentSlot:
		return 0, true
	case flagsSlot:
		return value(o.Imm()), o.IsImm()
	case repeatSlot:
		return 0, spec.TiedTo() < 0 || o.Reg() == amdgpu.NoReg || o.Reg() == in.Args[s.repeats].Reg()
	case literalSlot:
		_, ok := e.literal(o, spec, spec.Type.Bits() == 64)
		return 0, ok
	case vccSlot:
		return 0, o.Reg() == e.target.VCC()
	case dpp8Slot:
		if o.Imm() == 0 || o.Imm() == dpp8 {
			return dpp8, true
		}
		return dpp8FetchInactive, true
	case exportedSlot:
		if o.Reg() == amdgpu.NoReg && !o.IsImm() {
			return 0, true
		}
	}
	v, ok := e.source(in, o, spec)
	switch {
	case s.kind == sdwaResultSlot && o.Reg() == e.target.VCC():
		return 0, true
	case s.kind == sdwaResultSlot:
		ok, v = ok && v&upperCodes == 0, v|upperCodes
	case s.kind == dualResultSlot:
		ok, v = ok && o.Reg().Number()%2 != in.Args[0].Reg().Number()%2, v&^1
	case s.kind == low128Slot && v.isVector():
		if ok = ok && v&upperCodes == 0; v&highHalfBit != 0 {
			v ^= upperCodes | highHalfBit
		}
	}
	return v, ok && s.holds(v)
}

// holds reports whether a source's value would be decoded as itself.
func (s *slot) holds(v value) bool {
	decoded, significant := v&value(s.kept)|value(s.implied), codeMask
	if v.isVector() {
		significant |= accumulatorBit | highHalfBit
	}
	return decoded.isVector() == v.isVector() && (decoded^v)&significant == 0
}

// number accepts what fits the field as a signed or as an unsigned number.
func (e *encoder) number(o amdgpu.Operand, s *slot) (value, bool) {
	n, width := o.Imm(), bits.Len32(s.kept)
	if o.Kind == amdgpu.KindBlock && e.blockStarts != nil {
		if id := int(o.Block()); id >= 0 && id < len(e.blockStarts) && e.blockStarts[id] >= 0 {
			n = int64(e.blockStarts[id]-e.next) / WordSize
			return value(n), n >= math.MinInt16 && n <= math.MaxInt16
		}
		return 0, false
	}
	return value(n), !o.IsReg() && (n>>width == 0 || n>>(width-1) == -1)
}

func (e *encoder) source(in *amdgpu.Inst, o amdgpu.Operand, spec *amdgpu.OperandSpec) (value, bool) {
	t, r := e.target, e.target.EncodedReg(o.Reg())
	switch {
	case r.Bank()&amdgpu.VectorBanks != 0:
		v := value(r.Number()) | vectorBit
		if r.Bank() == amdgpu.AGPRBank {
			v |= accumulatorBit
		}
		if r.IsHighHalf() {
			v |= highHalfBit
		}
		return v, r.Number() <= int(codeMask)
	case o.IsReg():
		code, ok := scalarCode(t, r)
		return value(code) | scalarBit, ok
	}
	if code, isInline := t.InlineCode(o.Imm(), spec.Type); isInline && o.IsImm() &&
		!o.Is(amdgpu.ForcedLiteral) && spec.Constants != amdgpu.LiteralOnlyConstants {
		return value(code) | scalarBit, true
	}
	code, ok := e.literal(o, spec, t.IsWideLiteral(in.Desc(), o, spec))
	return code | scalarBit, ok && takesLiteral(t, in.Desc(), spec)
}

// literal puts a constant after the instruction, unless another is there, and returns the source code for it.
func (e *encoder) literal(o amdgpu.Operand, spec *amdgpu.OperandSpec, isWide bool) (code value, ok bool) {
	word, isExact := amdgpu.LiteralWord(o.Imm(), spec.Type)
	if spec.Type == amdgpu.Int16 {
		word = uint32(o.Imm()) // with its sign extended, as LLVM has it
	}
	before, hadLiteral, size := e.words, e.size > e.literalAt, e.size
	e.words[e.literalAt], e.size, code = word, e.literalAt+1, literalCode
	if isWide {
		e.words[e.literalAt], e.words[e.literalAt+1] = uint32(o.Imm()), uint32(o.Imm()>>32)
		e.size, code = e.literalAt+2, wideLiteralCode
	}
	return code, !o.IsReg() && (isExact || isWide) && (!hadLiteral || e.words == before && e.size == size)
}

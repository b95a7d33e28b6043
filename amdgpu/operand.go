package amdgpu

import (
	"math"
	"strconv"
)

// An Operand is a register, a constant or a reference. It is small, comparable and free of pointers.
type Operand struct {
	OperandAttributes
	value int64
}

// OperandAttributes are the fields of an [Operand] besides its value. They are a struct of their own because Go keeps
// only structs of up to four fields in registers, which makes passing operands several times faster.
type OperandAttributes struct {
	Kind  OperandKind
	Mods  Modifiers
	Flags OperandFlags
	Sub   SubReg // the part of a virtual register
}

// An OperandKind says what an [Operand] holds.
type OperandKind uint8

// The kinds of operand.
const (
	KindNone      OperandKind = iota // absent
	KindReg                          // see [Operand.Reg]
	KindImm                          // see [Operand.Imm]
	KindBlock                        // see [Operand.Block]
	KindSubReg                       // an index of REG_SEQUENCE or INSERT_SUBREG, in Sub
	KindStackSlot                    // see [Operand.StackSlot]
	KindSymbol                       // a value that the linker fills in; see [Function.Symbol]
	KindOpaque                       // text that siren keeps but does not interpret; see [Function.Symbol]
)

// Modifiers change how a source is read. They travel with the source when it is commuted.
// The op_sel, op_sel_hi, neg_lo and neg_hi operands are only placeholders for these bits.
type Modifiers uint8

// The modifiers. Packed and unpacked instructions share bits.
const (
	Neg Modifiers = 1 << iota
	Abs
	SelectHigh        // op_sel: read the high half
	SelectHighForHigh // op_sel_hi: compute the high half of a packed result from the high half
	SignExtend

	NegHigh    = Abs               // of a packed source
	ResultHigh = SelectHighForHigh // on src0 of an unpacked VOP3: write the high half of the result
)

// OperandFlags say how an operand is used.
type OperandFlags uint16

// The operand flags. All but Def, Implicit, Indexed and those for literals are a compiler's notes, as in MIR.
const (
	Def OperandFlags = 1 << iota
	Implicit
	Dead
	Killed
	Undef
	Internal
	EarlyClobber
	Renamable
	DebugUse
	ForcedLiteral // encoded as a literal although it has an inline code
	WideLiteral   // encoded as a literal of 64 bits although 32 would do
	Indexed       // implicit: the register that a named operand reaches through a known index
)

func newOperand(kind OperandKind, value int64) Operand {
	return Operand{OperandAttributes{Kind: kind}, value}
}

// Operand returns r as an operand.
func (r Reg) Operand() Operand { return newOperand(KindReg, int64(r)) }

// Imm returns a constant operand. A float is its bit pattern at the operand's width.
func Imm(value int64) Operand { return newOperand(KindImm, value) }

// Float returns a constant operand that holds a 32-bit float.
func Float(value float32) Operand { return Imm(int64(math.Float32bits(value))) }

// Operand returns a reference to the block.
func (id BlockID) Operand() Operand { return newOperand(KindBlock, int64(id)) }

// Operand returns the index as an operand of REG_SEQUENCE or INSERT_SUBREG.
func (s SubReg) Operand() Operand { return Operand{OperandAttributes{Kind: KindSubReg, Sub: s}, 0} }

// A StackSlot numbers an object on the stack. Fixed objects, such as arguments, count down from -1.
type StackSlot int32

// Operand returns the slot's address as an operand.
func (s StackSlot) Operand() Operand { return newOperand(KindStackSlot, int64(s)) }

// IsReg reports whether the operand is a register.
func (o Operand) IsReg() bool { return o.Kind == KindReg }

// IsImm reports whether the operand is a constant.
func (o Operand) IsImm() bool { return o.Kind == KindImm }

// Is reports whether the operand has any of the flags.
func (o Operand) Is(flags OperandFlags) bool { return o.Flags&flags != 0 }

// Reg returns the register, or NoReg if the operand is none.
func (o Operand) Reg() Reg {
	if !o.IsReg() {
		return NoReg
	}
	return Reg(o.value)
}

// Imm returns the constant, or 0 if the operand is none. One of 32 bits or fewer may be sign- or zero-extended.
func (o Operand) Imm() int64 {
	if !o.IsImm() {
		return 0
	}
	return o.value
}

// Payload returns the number that the operand holds, whatever its kind. Unlike [Operand.Reg], it takes no branch.
func (o Operand) Payload() int64 { return o.value }

// Block returns the block that an operand of KindBlock refers to.
func (o Operand) Block() BlockID { return BlockID(o.value) }

// StackSlot returns the slot that an operand of KindStackSlot refers to.
func (o Operand) StackSlot() StackSlot { return StackSlot(o.value) }

// With returns the operand with more flags.
func (o Operand) With(flags OperandFlags) Operand {
	o.Flags |= flags
	return o
}

// Value returns the operand without flags or modifiers: two operands hold the same value if these are equal.
func (o Operand) Value() Operand {
	return Operand{OperandAttributes{Kind: o.Kind, Sub: o.Sub}, o.value}
}

// Part returns a part of a register operand, physical or virtual, or of a constant, which it sign-extends.
func (o Operand) Part(part SubReg) Operand {
	switch r := o.Reg(); {
	case o.IsImm() && part != Whole:
		unused := max(64-part.Bits(), 0)
		o.value = o.value >> part.BitOffset() << unused >> unused
	case r.IsPhysical():
		o.value = int64(r.Sub(part))
	default:
		o.Sub = o.Sub.Sub(part)
	}
	return o
}

// Set replaces the operand's value, keeping its modifiers and whether it is a result or implicit.
func (o *Operand) Set(value Operand) {
	value.Mods, value.Flags = o.Mods, value.Flags&^(Def|Implicit)|o.Flags&(Def|Implicit)
	*o = value
}

// String returns the operand's value for messages.
func (o Operand) String() string {
	switch number := strconv.FormatInt(o.value, 10); o.Kind {
	case KindReg:
		if o.Sub != Whole {
			return o.Reg().String() + "." + o.Sub.String()
		}
		return o.Reg().String()
	case KindImm:
		if o.value > maxInlineInteger {
			return "0x" + strconv.FormatInt(o.value, 16)
		}
		return number
	case KindBlock:
		return "%bb." + number
	case KindSubReg:
		return "%subreg." + o.Sub.String()
	case KindStackSlot:
		return "%stack." + number
	case KindSymbol, KindOpaque:
		return "a symbol"
	}
	return "nothing"
}

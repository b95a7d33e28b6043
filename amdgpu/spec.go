package amdgpu

import "github.com/siren/siren/amdgpu/arg"

// An OperandSpec says what one operand of an opcode is for, and what it may be.
type OperandSpec struct {
	Name         arg.Name
	Role         Role
	Type         ValueType // how a constant here is read
	Constants    Constants // which constants may stand here
	HasModifiers bool      // whether the operand's [Modifiers] are encoded
	EarlyClobber bool      // whether this result is written before the sources are read
	tie          uint8     // one more than the position of the tied result
	vgprUnits    uint8     // see [OperandSpec.TakesPlainVGPR]
	class        uint16    // a RegClass, or with byISA a row of classesByISA
}

const byISA = 1 << 15

// Class returns the registers that may stand here, or NoClass if none may, or if the opcode does not say, like COPY.
func (s *OperandSpec) Class(t *Target) RegClass {
	if s.class&byISA != 0 {
		return classesByISA[s.class&^byISA][t.isa]
	}
	return RegClass(s.class)
}

// TiedTo returns the position of the result that must be the same physical register, or -1.
func (s *OperandSpec) TiedTo() int { return int(s.tie) - 1 }

// A Role is what an operand is for.
type Role uint8

// The roles. An address is made of every base, offset and descriptor of its instruction.
const (
	RoleControl      Role = iota // a field that selects behaviour: clamp, cache policy, a wait count
	RoleResult                   // written by the instruction
	RoleSource                   // an input of a computation
	RolePreserved                // the old value of a result, of which some lanes or bits survive
	RoleData                     // stored, exported, or combined with memory
	RoleBase                     // an address, an index or coordinates
	RoleOffset                   // added to the address
	RoleDescriptor               // describes a buffer or an image
	RoleSampler                  // describes a sampler
	RoleBranchTarget             // a block
)

// A ValueType is how an operand reads a constant.
type ValueType uint8

// The value types. A packed type holds two values.
const (
	NoType ValueType = iota
	Int16
	Int32
	Int64
	Float16
	BFloat16
	Float32
	Float64
	PackedInt16
	PackedFloat16
	PackedBFloat16
	SplatFloat16 // packed, with an inline constant repeated in both halves
	PackedInt32
	PackedFloat32
)

// Constants is a set of the kinds of constant that an operand takes.
type Constants uint8

// The sets of constants. Whether VOP3 takes the literal that its operands allow depends on the target.
const (
	NoConstants          Constants = iota
	InlineConstants                // only those with a code of their own
	LiteralConstants               // inline constants and literals
	LiteralOnlyConstants           // any value, always as a literal
)

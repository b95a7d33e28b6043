package amdgpu

import (
	"slices"
	"sort"

	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/op"
)

// A Desc describes an opcode. The slices that it returns are shared: do not modify them.
type Desc struct {
	lowTraits                        uint64 // here and not in a shared row, since every pass asks for them first
	highTraits                       uint32
	facts                            uint16 // a row of opcodeFacts
	code, base                       op.Code
	firstSpec                        uint16
	numSpecs, numResults             uint8
	firstImplicit                    uint16
	numImplicitDefs, numImplicitUses uint8
	support, passes                  uint16 // rows of valuesByISA
}

// Describe returns an opcode's descriptor.
func Describe(code op.Code) *Desc {
	if int(code) >= numDescs {
		code = op.Invalid
	}
	return &descs[code]
}

// Code returns the opcode.
func (d *Desc) Code() op.Code { return d.code }

// Base returns one opcode that stands for all encodings and variants of this operation: the VOP3 form where there
// is one, else the one with the shortest name. V_CNDMASK_B32_e32 and its SDWA and DPP forms give V_CNDMASK_B32_e64.
func (d *Desc) Base() op.Code { return d.base }

// Operands describes the explicit operands, results first.
func (d *Desc) Operands() []OperandSpec {
	return operandSpecs[d.firstSpec:][:d.numSpecs:d.numSpecs]
}

// NumResults returns how many of the explicit operands are written.
func (d *Desc) NumResults() int { return int(d.numResults) }

// Index returns the position of a named operand, or -1 if the opcode has none.
func (d *Desc) Index(name arg.Name) int {
	specs := d.Operands()
	for i := range specs {
		if specs[i].Name == name {
			return i
		}
	}
	return -1
}

// Has reports whether the opcode has a named operand.
func (d *Desc) Has(name arg.Name) bool { return d.Index(name) >= 0 }

// TargetIndex returns the position of the operand that names a branch's target, or -1 if the opcode has none.
func (d *Desc) TargetIndex() int {
	return slices.IndexFunc(d.Operands(), func(spec OperandSpec) bool { return spec.Role == RoleBranchTarget })
}

// HasModifiers reports whether some source takes modifiers such as negation.
func (d *Desc) HasModifiers() bool {
	return slices.ContainsFunc(d.Operands(), func(spec OperandSpec) bool { return spec.HasModifiers })
}

// ImplicitDefs returns the registers that the opcode writes without naming them.
func (d *Desc) ImplicitDefs(t *Target) []Reg {
	return d.implicit(t)[:d.numImplicitDefs:d.numImplicitDefs]
}

// ImplicitUses returns the registers that the opcode reads without naming them.
func (d *Desc) ImplicitUses(t *Target) []Reg { return d.implicit(t)[d.numImplicitDefs:] }

func (d *Desc) implicit(t *Target) []Reg {
	first, count := int(d.firstImplicit), int(d.numImplicitDefs+d.numImplicitUses)
	if t.waveSize == 32 {
		first += count
	}
	return implicitRegs[first:][:count:count]
}

// The parts of a support value.
const (
	supportWords   = 0x3f
	supportPresent = 0x40
	supportEncoded = 0x80
)

func (t *Target) support(d *Desc) uint8 { return valuesByISA[d.support][t.isa] }

// Supports reports whether the target has the opcode, as a machine instruction or as a compiler's pseudo-instruction.
func (t *Target) Supports(code op.Code) bool { return t.support(Describe(code))&supportPresent != 0 }

// Encodes reports whether the opcode is a machine instruction of the target.
func (t *Target) Encodes(code op.Code) bool { return t.support(Describe(code))&supportEncoded != 0 }

// A Relation leads from an opcode to another form of the same operation.
type Relation uint8

// The relations.
const (
	ShortForm           Relation = iota // from VOP3 to the 32-bit encoding
	VOP3Form                            // from the 32-bit encoding
	Reversed                            // with its two sources exchanged: sub and subrev, less and greater
	SDWAForm                            // from the 32-bit encoding
	WithoutSDWA                         // to the 32-bit encoding
	DPPForm                             // from the 32-bit or the VOP3 encoding
	SOPKForm                            // a scalar compare against a 16-bit constant
	Addr64Form                          // a buffer access with a 64-bit address in VGPRs
	ScalarAddressForm                   // a global or scratch access with saddr
	VectorAddressForm                   // a global or scratch access without saddr
	NoAddressForm                       // a scratch access with only an offset
	EarlyClobberForm                    // an MFMA whose result is apart from its accumulator
	AGPRForm                            // an MFMA that accumulates in AGPRs
	WithoutScalarResult                 // a v_cmpx that writes only EXEC
	ExecWritingForm                     // from v_cmp to v_cmpx
	DualX                               // the first operation of a dual-issued pair
	DualY                               // the second; for v_dual_bitop2_b32 it is v_bitop3_b32
	VectorOffsetForm                    // a buffer access with offen added
	RegisterOffsetForm                  // a scalar access with soffset in place of its constant offset
	BothOffsetsForm                     // a scalar access with soffset beside its constant offset
	ThreeAddressForm                    // a WMMA whose result is not tied to its accumulator
	NonTerminatorForm                   // the instruction that a _term pseudo-instruction stands for
	VectorForm                          // from a scalar compare or float operation to its VOP3 twin, with 16-bit values in whole registers
	NarrowestForm                       // from a pseudo-instruction that indexes a tuple to the one for a single element, which leads to itself
	LowHalfForm                         // from a pseudo-instruction on a 16-bit register to the instruction for the low half of a VGPR
	HalvesForm                          // from a 16-bit operation on whole registers to the one that names their halves
	nextSize                            // around the ring of the opcodes that differ only in how many bytes they move
)

type relation struct {
	from, to op.Code
	kind     Relation
}

// Related returns the opcode that a relation leads to. A target need not support it.
func (d *Desc) Related(kind Relation) (op.Code, bool) {
	i := sort.Search(numRelations, func(i int) bool { return relations[i].from >= d.code })
	for ; i < numRelations && relations[i].from == d.code; i++ {
		if relations[i].kind == kind {
			return relations[i].to, true
		}
	}
	return op.Invalid, false
}

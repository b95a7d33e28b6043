package amdgpu

import (
	"slices"
	"strings"

	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/op"
)

// An Inst is one instruction. Copies share Args and Extra; see [Inst.Clone].
type Inst struct {
	Op    op.Code
	Flags InstFlags
	Pos   diag.Pos // where it was read; 0 if it was added since
	// Args holds the operands that the descriptor lists, in its order, then any others. The descriptor's implicit
	// registers count whether or not they are here; MIR lists them to give them flags.
	Args  []Operand
	Extra *Extra // nil for most instructions
}

// InstFlags say where an instruction stands.
type InstFlags uint16

// The instruction flags.
const (
	// Bundled marks an instruction inside a MIR bundle, which the nearest unmarked one before it heads.
	Bundled InstFlags = 1 << iota
	// InlineAsm marks an instruction that a compiler copied from inline assembly.
	InlineAsm
	// Rewritten marks an instruction that differs from the source text at its Pos.
	Rewritten
	// Local marks an indirect jump, or a call, that stays in its function. It ends a block whose Succs are its targets.
	// Such a call follows no calling convention: the subroutine's own instructions say what it does.
	Local
	// TailCall marks a jump into another function.
	TailCall
	// Unresolved marks an instruction that leads to a place, or reaches registers, that could not be worked out.
	Unresolved
	// NumericTarget marks a branch that was read as a distance, so that no assembler is left to choose its encoding.
	NumericTarget
	// UnknownVGPRs marks an instruction for which the setting of s_set_vgpr_msb could not be worked out.
	UnknownVGPRs
	// Symbolic marks an instruction whose source uses symbols, as in vmcnt(DEPTH). A repair adds to it, and leaves it be.
	Symbolic
)

// Extra holds what few instructions have.
type Extra struct {
	Memory []MemOperand
	// Prefix and Suffix are MIR that siren keeps but does not interpret:
	// flags before the opcode, such as "nofpexcept", and notes after the operands, such as a debug location.
	Prefix, Suffix string
	// Ties holds the ties that the source spells out, as it must for inline assembly.
	Ties []Tie
	// StrayBits are the bits in which the words that were decoded differ from the usual encoding of the instruction.
	// They have no meaning, and are dropped when it is rewritten.
	StrayBits [6]uint32
	Reach     []Operand // see [Inst.Reach]
}

// A Tie says that two operands, given by their positions in Args, must be the same physical register.
type Tie struct{ Def, Use int }

// Desc returns the descriptor of the instruction's opcode.
func (in *Inst) Desc() *Desc { return Describe(in.Op) }

// Is reports whether the instruction has any of the flags.
func (in *Inst) Is(flags InstFlags) bool { return in.Flags&flags != 0 }

// Arg returns a named operand. Its kind is KindNone if the instruction has none.
func (in *Inst) Arg(name arg.Name) Operand {
	if i := in.Desc().Index(name); i >= 0 && i < len(in.Args) {
		return in.Args[i]
	}
	return Operand{}
}

// Reach returns the registers that the instruction may read or write through an index that is no constant.
// One with the flag Undef is a guess, for an index of which little is known.
func (in *Inst) Reach() []Operand {
	if in.Extra == nil {
		return nil
	}
	return in.Extra.Reach
}

// SetArg replaces a named operand, modifiers included. It reports whether the instruction has one.
func (in *Inst) SetArg(name arg.Name, value Operand) bool {
	i := in.Desc().Index(name)
	if i < 0 || i >= len(in.Args) {
		return false
	}
	in.Args[i] = value.With(in.Args[i].Flags & Def)
	in.Flags |= Rewritten
	return true
}

// HasModifiersSet reports whether a source modifier, clamp or an output modifier is in use.
func (in *Inst) HasModifiersSet() bool {
	return in.Arg(arg.Clamp).Imm() != 0 || in.Arg(arg.OMod).Imm() != 0 ||
		slices.ContainsFunc(in.Args, func(o Operand) bool { return o.Mods != 0 })
}

// BranchTarget returns the block that a branch names.
func (in *Inst) BranchTarget() (BlockID, bool) {
	if d := in.Desc(); d.IsBranch() || d.IsTerminator() {
		for _, o := range in.Args {
			if o.Kind == KindBlock {
				return o.Block(), true
			}
		}
	}
	return 0, false
}

// AppendDefs appends the registers that the instruction writes, implicit ones included. Some may appear twice.
func (in *Inst) AppendDefs(regs []Reg, t *Target) []Reg {
	return append(in.appendRegs(regs, Def), in.Desc().ImplicitDefs(t)...)
}

// AppendUses appends the registers that the instruction reads, implicit ones included. Some may appear twice.
func (in *Inst) AppendUses(regs []Reg, t *Target) []Reg {
	return append(in.appendRegs(regs, 0), in.Desc().ImplicitUses(t)...)
}

func (in *Inst) appendRegs(regs []Reg, def OperandFlags) []Reg {
	for _, o := range in.Args {
		if r := o.Reg(); r != NoReg && o.Flags&(Def|DebugUse) == def && !r.IsNull() {
			regs = append(regs, r)
		}
	}
	return regs
}

// Clone returns a copy that shares nothing with the instruction.
func (in *Inst) Clone() Inst {
	clone := *in
	clone.Args = slices.Clone(in.Args)
	if in.Extra != nil {
		extra := *in.Extra
		extra.Memory, extra.Ties, extra.Reach = slices.Clone(extra.Memory), slices.Clone(extra.Ties), slices.Clone(extra.Reach)
		clone.Extra = &extra
	}
	return clone
}

// String returns the opcode and operands for debugging. Packages asm and mir write real syntax.
func (in *Inst) String() string {
	operands := make([]string, len(in.Args))
	for i, o := range in.Args {
		operands[i] = o.String()
	}
	return strings.TrimSpace(in.Op.String() + " " + strings.Join(operands, ", "))
}

// Label marks the instruction, or its register r if that is not NoReg, for a finding.
func (in *Inst) Label(r Reg, text string) diag.Label {
	label := diag.Label{Pos: in.Pos, Opcode: in.Op.String(), Text: text, InlineAsm: in.Is(InlineAsm)}
	if r != NoReg {
		label.Operand = r.String()
	}
	return label
}

// Package alu says what an instruction of the scalar or the vector ALU computes in one lane.
//
// It is the one place for that: the interpreter, the analysis of values and the race check all ask here, and add only
// where their values live. What moves values between lanes, as DPP does, is theirs. The meanings follow AMD's
// instruction set manuals.
package alu

import (
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/op"
)

// An Inst is a decoded instruction, which serves one goroutine at a time. An operand that it lacks has KindNone.
// Registers that the instruction does not name, such as SCC, are filled in.
type Inst struct {
	Sources [3]amdgpu.Operand
	Result  amdgpu.Operand
	// Old holds what the result keeps where it is not written. It counts for a computed lane only if ReadsOld is set.
	Old      amdgpu.Operand
	ReadsOld bool
	// FlagIn and FlagOut are SCC, or a mask with a bit for each lane: a carry, a condition, or a comparison's outcome.
	FlagIn, FlagOut amdgpu.Operand
	// Clobbered is a flag that the instruction leaves undefined.
	Clobbered amdgpu.Reg
	// Exec is the part of EXEC that is written too: by a scalar operation with what it computes, by a vector one with
	// its flags. If SavesExec is set, Result gets the second source, which is EXEC as it was.
	Exec      amdgpu.Reg
	SavesExec bool
	// IsScalar says that the instruction computes once for the wave, whatever EXEC is.
	IsScalar bool
	// Kind is Other wherever a modifier changes what is computed.
	Kind Kind

	operation operation
	mnemonic  mnemonic
	modifiers modifiers
	lane      lane
}

// A Kind tells the integer operations on whole registers about which something can be said without knowing their inputs.
type Kind uint8

// The kinds, of the sources a and b.
const (
	Other      Kind = iota
	Copy            // a
	Sum             // a + b, and the flag if it is read
	Difference      // a - b, less the flag if it is read
	Product         // the low bits of a * b
	And
	AndNot // a &^ b
	Or
	ShiftLeft          // a << b
	ShiftRight         // a >> b
	ShiftLeftReversed  // b << a
	ShiftRightReversed // b >> a
	BitField           // of a, at the scalar ALU's offset and width in b
	Minimum
	Select     // a if SCC is set, else b
	Comparison // see [Inst.Outcomes]
)

// Outcomes is a set of the ways in which one number can compare with another.
type Outcomes uint8

// The outcomes.
const (
	Less    = Outcomes(less)
	Equal   = Outcomes(equal)
	Greater = Outcomes(greater)
)

// Outcomes returns those for which a comparison sets its flag.
func (x *Inst) Outcomes() Outcomes { return Outcomes(x.mnemonic.details & (less | equal | greater)) }

// IsSigned reports whether the sources are signed integers.
func (x *Inst) IsSigned() bool { return x.mnemonic.source.kind == signed }

// Bits returns the width at which the instruction computes with a source.
func (x *Inst) Bits(source int) int {
	if x.mnemonic.is(packed) {
		return 2 * x.operation.sources[source].bits
	}
	return x.operation.sources[source].bits
}

// Knows reports whether [Inst.Decode] succeeds for a well-formed instruction with this opcode.
func Knows(code op.Code) bool {
	var x Inst
	return x.describe(amdgpu.Describe(code))
}

func (x *Inst) describe(d *amdgpu.Desc) bool {
	if !d.IsVALU() && !d.IsSALU() || d.IsVMEM() || d.IsCall() {
		return false
	}
	*x = Inst{mnemonic: mnemonicOf(d.Base())}
	x.operation = meaning(x.mnemonic)
	inputs := 0
	for i := range d.Operands() {
		inputs += int(bit(isInput(&d.Operands()[i])))
	}
	return x.operation.rule != nil && inputs <= len(x.Sources) && !d.Has(arg.ByteSel) &&
		(!x.mnemonic.is(packed) || !d.IsDPP() && !d.IsSDWA())
}

func isInput(spec *amdgpu.OperandSpec) bool {
	return spec.Role == amdgpu.RoleSource || spec.Name == arg.SImm16 || spec.Name == arg.Src0
}

// Decode overwrites x with an instruction of a function, and reports whether its meaning is known.
// A dual-issued pair must be given one half at a time.
func (x *Inst) Decode(f *amdgpu.Function, in *amdgpu.Inst) bool {
	d := in.Desc()
	if len(in.Args) < len(d.Operands()) || !x.describe(d) {
		return false
	}
	x.IsScalar, x.ReadsOld = d.IsSALU() || x.mnemonic.is(scalarResult), x.operation.has(readsOld)
	x.findOperands(in)
	x.findImplicit(f.Target, d)
	x.findModifiers(f, in)
	x.lane = lane{source: x.operation.sources[0], result: x.operation.result, table: in.Arg(arg.BitOp3).Imm()}
	if x.modifiers.isPlain && !d.Has(arg.DPPControl) && !d.IsDPP() && x.lane.source.kind != floating && x.lane.source.bits >= 32 {
		x.Kind = x.operation.kind
	}
	return true
}

func (x *Inst) findOperands(in *amdgpu.Inst) {
	d, sources := in.Desc(), 0
	specs := d.Operands()
	for i := range specs {
		switch spec, o := &specs[i], in.Args[i]; {
		case spec.Role == amdgpu.RoleResult && (i > 0 || spec.Name == arg.SDst && d.IsVALU()):
			x.FlagOut = o
		case spec.Role == amdgpu.RoleResult:
			x.Result, x.Old = o, o
		case !isInput(spec):
		case sources == 2 && x.operation.has(readsFlag) && x.mnemonic.stem != stemDIV_FMAS:
			x.FlagIn = o
		default:
			if spec.Name == arg.SImm16 && o.IsImm() {
				o = amdgpu.Imm(format{x.operation.sources[sources].kind, 16}.extend(uint64(o.Imm())))
			}
			if x.mnemonic.is(packed) && !spec.HasModifiers {
				o.Mods = amdgpu.SelectHighForHigh
			}
			x.Sources[sources] = o
			sources++
		}
	}
	// MIR ties an extra implicit operand to an SDWA result that keeps bits.
	keeps := func(o amdgpu.Operand) bool {
		return o.IsReg() && o.Reg().Bank() != amdgpu.ScalarBank && !o.Is(amdgpu.Def)
	}
	if i := slices.IndexFunc(specs, func(s amdgpu.OperandSpec) bool { return s.TiedTo() == 0 }); i >= 0 {
		x.Old = in.Args[i]
	} else if i := slices.IndexFunc(in.Args[len(specs):], keeps); i >= 0 && d.IsSDWA() && x.Result.IsReg() {
		x.Old = in.Args[len(specs)+i]
	}
	if x.mnemonic.is(packed) && x.mnemonic.stem == stemFMAC {
		x.Sources[2] = x.Old
		x.Sources[2].Mods = amdgpu.SelectHighForHigh
	}
}

func (x *Inst) findImplicit(t *amdgpu.Target, d *amdgpu.Desc) {
	flag, written := t.VCC(), d.ImplicitDefs(t)
	if x.IsScalar {
		flag = amdgpu.SCC
	}
	if x.operation.has(readsFlag) && x.FlagIn.Kind == amdgpu.KindNone {
		x.FlagIn = flag.Operand()
	}
	switch {
	case !slices.ContainsFunc(written, flag.Overlaps):
	case x.mnemonic.is(pseudo):
		x.Clobbered = flag
	case x.FlagOut.Kind == amdgpu.KindNone:
		x.FlagOut = flag.Operand()
	}
	switch {
	case x.mnemonic.is(setsExec):
		x.Exec, x.SavesExec = amdgpu.EXEC.Slice(0, x.operation.result.bits/32), x.mnemonic.is(savesExec)
		x.Sources[1] = x.Exec.Operand()
	case !x.IsScalar && slices.ContainsFunc(written, amdgpu.EXEC.Overlaps):
		x.Exec = t.EXEC()
	}
}

// Inputs are what one lane holds in an instruction's operands, as bits, before any modifier.
type Inputs struct {
	Sources [3]uint64
	Old     uint64
	Flag    bool
	Lane    int
	// Undefined is the flag to give where the manuals leave it open.
	Undefined bool
}

// Compute returns one lane's new content of Result, and its bit of FlagOut.
func (x *Inst) Compute(in *Inputs) (result uint64, flag bool) {
	l := &x.lane
	l.old, l.flag, l.id, l.undefined = int64(in.Old), in.Flag, in.Lane, in.Undefined
	switch {
	case x.modifiers.isPlain:
		result = uint64(x.apply(in.Sources[0], in.Sources[1], in.Sources[2])) & ones(l.result.bits)
	case x.mnemonic.is(packed):
		result = x.computeElement(in, 0) | x.computeElement(in, 1)<<l.result.bits
	default:
		computed := x.apply(x.modified(0, in.Sources[0]), x.modified(1, in.Sources[1]), x.modified(2, in.Sources[2]))
		result = x.modifiers.place(x.modifiers.finish(l.result, computed), in.Old)
	}
	if x.IsScalar && !x.operation.has(setsFlag) {
		return result, result != 0
	}
	return result, l.flag
}

func (x *Inst) apply(a, b, c uint64) int64 {
	l, formats := &x.lane, &x.operation.sources
	l.a, l.b, l.c = formats[0].extend(a), formats[1].extend(b), formats[2].extend(c)
	return x.operation.rule(l)
}

package rewrite

import (
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/op"
)

// A draft is a copy of an instruction on its way to another form. It need not be legal until it is committed.
type draft struct {
	amdgpu.Inst
	f *amdgpu.Function
}

func newDraft(f *amdgpu.Function, in *amdgpu.Inst) draft {
	d := draft{*in, f}
	d.Args = slices.Clone(in.Args)
	return d
}

func hasAllOperands(in *amdgpu.Inst) bool { return len(in.Args) >= len(in.Desc().Operands()) }

// commit replaces an instruction with the draft, if that is legal.
func (d draft) commit(in *amdgpu.Inst) bool {
	// Ties that are spelled out go by position, so they would not survive a change of opcode.
	if !d.f.Target.Supports(d.Op) || d.Op != in.Op && d.Extra != nil && len(d.Extra.Ties) > 0 {
		return false
	}
	for i, spec := range d.Desc().Operands() {
		o := d.Args[i]
		isUntied := spec.TiedTo() >= 0 && o.Reg().IsPhysical() && o.Reg() != d.Args[spec.TiedTo()].Reg()
		if isUntied || o.Mods != 0 && !spec.HasModifiers || d.f.OperandFault(&d.Inst, i, o) != amdgpu.Legal {
			return false
		}
	}
	in.Op, in.Args = d.Op, d.Args
	in.Flags |= amdgpu.Rewritten
	return true
}

// recast returns the draft under another opcode. Operands go to the places of the same name, or else come from extra.
// Those that find no place are dropped, and places that find no operand get their default.
func (d draft) recast(code op.Code, extra ...named) draft {
	to := amdgpu.Describe(code)
	args := make([]amdgpu.Operand, len(to.Operands()))
	for i, spec := range to.Operands() {
		if args[i] = d.Arg(spec.Name); args[i].Kind == amdgpu.KindNone {
			args[i] = amdgpu.Imm(spec.Default())
		}
	}
	for _, e := range extra {
		args[to.Index(e.name)] = e.value
	}
	d.Args = slices.Concat(args, d.implicitOperands(to))
	d.Op = code
	return d
}

// A named is an operand with the name of its place.
type named struct {
	name  arg.Name
	value amdgpu.Operand
}

// implicitOperands returns what MIR would list after the explicit operands under another opcode.
// A register keeps its flags, also where it was explicit before.
func (d draft) implicitOperands(to *amdgpu.Desc) []amdgpu.Operand {
	t, from := d.f.Target, d.Desc()
	var operands []amdgpu.Operand
	add := func(regs []amdgpu.Reg, def amdgpu.OperandFlags) {
		for _, r := range regs {
			o := r.Operand().With(def)
			for _, old := range d.Args {
				if old.Reg() == r && old.Flags&amdgpu.Def == def {
					o.Flags = old.Flags &^ amdgpu.Renamable
				}
			}
			operands = append(operands, o.With(amdgpu.Implicit))
		}
	}
	if d.f.IsMIR {
		add(to.ImplicitDefs(t), amdgpu.Def)
		add(to.ImplicitUses(t), 0)
	}
	for _, o := range d.Args[len(from.Operands()):] {
		if !isImplied(from, t, o) {
			operands = append(operands, o)
		}
	}
	return operands
}

// isImplied reports whether an operand only repeats what the descriptor says.
func isImplied(d *amdgpu.Desc, t *amdgpu.Target, o amdgpu.Operand) bool {
	implied := d.ImplicitUses(t)
	if o.Is(amdgpu.Def) {
		implied = d.ImplicitDefs(t)
	}
	return slices.ContainsFunc(implied, o.Reg().Overlaps)
}

// hasDefaultControls reports whether the draft does without clamp, an output modifier and the like.
func (d draft) hasDefaultControls() bool {
	for i, spec := range d.Desc().Operands() {
		if spec.Role == amdgpu.RoleControl && d.Args[i].Imm() != spec.Default() {
			return false
		}
	}
	return true
}

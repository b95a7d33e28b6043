// Package engine holds what the engines of package hazard share: how they weigh a demand, the path from a producer to
// its consumer, and the place on it where a wait costs least.
package engine

import (
	"cmp"
	"slices"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/pass"
)

// A Judge weighs demands for one run of an engine.
type Judge struct {
	pass.Options
	curesDisputed bool
}

// ForCheck returns the judge of a check.
func ForCheck(opts pass.Options) Judge { return Judge{Options: opts} }

// ForRepair returns the judge of a repair, to which everything that it is to cure is an error.
func ForRepair(opts pass.Options) Judge { return Judge{opts, !opts.SparesDisputed} }

// Severity returns how much a breach of a demand matters. That of a disputed one is a note.
func (j *Judge) Severity(basis diag.Basis) diag.Severity {
	severity := j.Profile.Severity(basis)
	if severity == diag.SeverityNote && j.curesDisputed {
		return diag.SeverityError
	}
	return severity
}

// Breach returns a finding at an instruction, for a severity that a [Judge] gave.
func Breach(rule *diag.Rule, severity diag.Severity, in *amdgpu.Inst, operand amdgpu.Reg, does string) pass.Finding {
	return pass.Finding{
		Finding: diag.Finding{Rule: rule, Severity: severity, IsDisputed: severity == diag.SeverityNote, At: in.Label(operand, does)},
		Inst:    in,
	}
}

// Note returns a remark on a wait that is longer than it needs to be.
func Note(rule *diag.Rule, in *amdgpu.Inst, message, cure string) pass.Finding {
	return pass.Finding{
		Finding: diag.Finding{Rule: rule, Severity: diag.SeverityNote, At: in.Label(amdgpu.NoReg, ""), Message: message, Cure: cure},
		Inst:    in,
	}
}

// SkipByPos turns a filter of the public API, which goes by position, into that of a pass.
func SkipByPos(skip func(*diag.Rule, diag.Pos) bool) func(*diag.Rule, *amdgpu.Inst) bool {
	if skip == nil {
		return nil
	}
	return func(rule *diag.Rule, in *amdgpu.Inst) bool { return skip(rule, in.Pos) }
}

// Publish returns findings as the public API gives them, in the order of their positions.
func Publish(findings []pass.Finding) (public []diag.Finding) {
	for i := range findings {
		public = append(public, findings[i].Finding)
	}
	slices.SortStableFunc(public, func(a, b diag.Finding) int { return cmp.Compare(a.At.Pos, b.At.Pos) })
	return public
}

// AnyInst reports whether some instruction of a function satisfies a condition.
func AnyInst(f *amdgpu.Function, condition func(*amdgpu.Inst) bool) bool {
	for _, b := range f.Blocks {
		for i := range b.Insts {
			if condition(&b.Insts[i]) {
				return true
			}
		}
	}
	return false
}

// OperandWith returns the operand of an instruction that overlaps a register, or NoReg.
func OperandWith(in *amdgpu.Inst, r amdgpu.Reg) amdgpu.Reg {
	operand, _ := lo.Find(in.Args, func(o amdgpu.Operand) bool { return o.Reg().Overlaps(r) })
	return operand.Reg()
}

// InLayout orders sites as the code is laid out.
func InLayout(a, b flow.Site) int { return int(cmp.Or(a.Block-b.Block, a.Index-b.Index)) }

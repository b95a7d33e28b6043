package rdna

import (
	"slices"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/counter"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/edit"
	"github.com/siren/siren/amdgpu/flow"
)

// A fact's count is the VALU operations since the write.
var dualIssueInterlock = pattern{
	rule: diag.Rule{
		ID:      "hazard/vopd-interlock",
		Why:     "A dual-issued pair may not wait for a fresh result if the same source of both halves is an even VGPR, or an odd one.",
		Targets: "GFX11",
		Source:  "LLVM pull request 220348, merged after 22; the reach of 4 VALU operations is that of s_delay_alu",
		Example: diag.Example{
			Processor: "gfx1100",
			Bad:       "v_mul_f32 v4, v1, v2\nv_dual_add_f32 v10, v4, v8 :: v_dual_mul_f32 v11, v6, v9",
			Good:      "v_mul_f32 v4, v1, v2\nv_add_f32 v10, v4, v8\nv_mul_f32 v11, v6, v9",
		},
	},
	applies:   func(t *amdgpu.Target) bool { return t.Generation() == 11 },
	producers: valu,
	mayStart:  func(m *machine, _ *amdgpu.Inst) bool { return m.pairMayFollow() },
	start: func(m *machine) {
		if m.pairMayFollow() {
			m.beginForResults(progress{basis: diag.Documented})
		}
	},
	lasts: func(m *machine, f *fact) bool {
		return !m.drainsVALU() && m.countVALU(f, mostBeforePair)
	},
	consumers: dualIssue,
	check: func(m *machine, f *fact) {
		for _, names := range [...][2]arg.Name{{arg.Src0X, arg.Src0Y}, {arg.Src1X, arg.Src1Y}} {
			x, y := m.Arg(names[0]).Reg(), m.Arg(names[1]).Reg()
			if isVGPR(x) && isVGPR(y) && x.Number()%2 == y.Number()%2 && (x.Overlaps(f.reg) || y.Overlaps(f.reg)) {
				m.violate(f, diag.Established, cure{})
			}
		}
	},
	message:      "%s was just written, and the same source of the other half is a VGPR of the same parity",
	producerDoes: "written here", consumerDoes: "read here",
	advice: "issue the two halves as separate instructions, or move one of the two sources to a VGPR of the other parity",
}

// mostBeforePair is how many VALU operations may lie between a write and a pair that does not wait for it.
const mostBeforePair = 3

// pairMayFollow reports whether a pair, or a way out of the block, comes soon enough after the machine's site.
// A cure may stand before that site, but none of GFX11 writes a VGPR.
func (m *machine) pairMayFollow() bool {
	insts, between := m.code.Function.Blocks[m.site.Block].Insts, 0
	for i := int(m.site.Index) + 1; i < len(insts); i++ {
		switch d := insts[i].Desc(); {
		case d.IsVOPD(), d.IsBranch(), d.IsTerminator():
			return true
		case d.IsVALU() && !d.MayLoad() && !d.IsVMEM():
			if between++; between > mostBeforePair {
				return false
			}
		}
	}
	return true
}

// splitPairs cures the errors of dualIssueInterlock, and returns how many instructions it added or changed.
func splitPairs(code *flow.Prepared, violations []violation) (edits int) {
	var plan edit.Plan
	f := code.Function
	for group := range bySite(violations) {
		if !slices.ContainsFunc(group, func(v violation) bool { return v.pattern == &dualIssueInterlock && v.severity == diag.SeverityError }) {
			continue
		}
		at, pair := group[0].at, code.Inst(group[0].at)
		if first, second, isSeparable := halves(f, pair); isSeparable {
			pair.Op, pair.Args, pair.Flags = first.Op, first.Args, pair.Flags|amdgpu.Rewritten
			plan.Insert(int(at.Block), int(at.Index)+1, second)
			edits++
		} else {
			plan.Insert(int(at.Block), int(at.Index), awaitResults(f)...)
		}
	}
	edits += plan.Len()
	plan.Apply(f)
	return edits
}

// awaitResults returns the wait after which a pair has no fresh result to wait for.
func awaitResults(f *amdgpu.Function) []amdgpu.Inst { return counter.For(counter.VALUVDst, 0).Insts(f) }

// halves returns the operations of a pair in an order in which neither overwrites a source of the other, if there is one.
func halves(f *amdgpu.Function, pair *amdgpu.Inst) (first, second amdgpu.Inst, isSeparable bool) {
	x, hasX := half(f, pair, amdgpu.DualX, arg.VDstX, arg.Src0X, arg.Src1X)
	y, hasY := half(f, pair, amdgpu.DualY, arg.VDstY, arg.Src0Y, arg.Src1Y)
	mayPrecede := func(a, b *amdgpu.Inst) bool { return !overlapsAny(a.Args[0].Reg(), b.AppendUses(nil, f.Target)) }
	switch {
	case !hasX || !hasY:
		return x, y, false
	case mayPrecede(&x, &y):
		return x, y, true
	}
	return y, x, mayPrecede(&y, &x)
}

// half returns one operation of a pair as an instruction, if the target has one for it.
func half(f *amdgpu.Function, pair *amdgpu.Inst, which amdgpu.Relation, result, src0, src1 arg.Name) (amdgpu.Inst, bool) {
	code, exists := pair.Desc().Related(which)
	if !exists || !f.Target.Encodes(code) {
		return amdgpu.Inst{}, false
	}
	// The halves share one literal.
	literal := slices.IndexFunc(pair.Desc().Operands(), func(s amdgpu.OperandSpec) bool { return s.Constants == amdgpu.LiteralOnlyConstants })
	operands := []amdgpu.Operand{pair.Arg(result).Value()}
	for _, spec := range amdgpu.Describe(code).Operands() {
		switch {
		case spec.Constants == amdgpu.LiteralOnlyConstants:
			operands = append(operands, lo.NthOrEmpty(pair.Args, literal).Value())
		case spec.Name == arg.Src0, spec.Name == arg.Src1:
			source := pair.Arg(lo.Ternary(spec.Name == arg.Src0, src0, src1))
			operands = append(operands, source.Value().With(source.Flags&amdgpu.Undef))
		}
	}
	return f.Build(code, operands...), true
}

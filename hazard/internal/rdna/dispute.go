package rdna

import (
	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/counter"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/op"
)

// Mesa's ACO holds that many instructions wait for scalar writes by themselves, and so leaves out waits that LLVM has.

func implicitWaitRows(targets string) []diag.Row {
	return []diag.Row{
		{Case: "no instruction between the write and the read waits by itself", Targets: targets, For: measured + "; Mesa's ACO"},
		{
			Case: "between them is one that ACO takes to wait: a vector or scalar memory operation; after a SALU's write, a VALU " +
				"with a scalar result or a branch on SCC or VCC; after a VALU's write, a SALU that names such a register",
			Targets: targets, Basis: diag.Disputed, For: measured,
			Against: "Mesa's ACO leaves the wait out on purpose (parse_depctr_wait in aco_ir.cpp)",
		},
	}
}

// waitsImplicitly reports whether ACO takes the instruction to wait for the writes on a counter.
func (s *step) waitsImplicitly(c counter.Counter) bool {
	switch {
	case s.is(vmem | smem):
		return true
	case c == counter.SALUSDst:
		return s.is(vcczBranch) || s.Op == op.S_CBRANCH_SCC0 || s.Op == op.S_CBRANCH_SCC1 || s.is(valu) && s.writesScalar()
	case !s.is(salu):
		return false
	}
	touched := s.scalarUse().read.union(s.scalarUse().written)
	if c == counter.VALUVCC {
		return touched.meets(vcc)
	}
	return touched.without(vcc) != scalarSet{}
}

// armingRead returns the read that makes a violation's producer one, or nil. A view may repeat each many times.
func (m *machine) armingRead(v *violation) *amdgpu.Inst {
	if v.pattern.arms == nil || v.severity == diag.SeverityNote {
		return nil
	}
	if m.armingReads == nil {
		m.armingReads = map[write]*amdgpu.Inst{}
	}
	key := write{m.code.Inst(v.origin), v.reg}
	if !lo.HasKey(m.armingReads, key) {
		m.armingReads[key] = m.nearestBefore(v.origin, func(s *step) bool { return v.pattern.arms(s, v.reg) })
	}
	return m.armingReads[key]
}

type write struct {
	inst *amdgpu.Inst
	reg  amdgpu.Reg
}

// nearestBefore returns the nearest instruction before a site that satisfies a condition, or nil.
func (m *machine) nearestBefore(from flow.Site, condition func(*step) bool) *amdgpu.Inst {
	const budget = 1 << 12 // instructions and blocks
	s, spent := step{target: m.target}, 0
	seen := map[int]bool{}
	for queue := []flow.Site{from}; len(queue) > 0 && spent < budget; queue = queue[1:] {
		for at := queue[0]; at.Index > 0 && spent < budget; spent++ {
			at.Index--
			if s.set(m.code.Inst(at)); condition(&s) {
				return s.Inst
			}
		}
		for _, e := range m.code.Preds[queue[0].Block] {
			if spent++; !seen[e.From] {
				seen[e.From], queue = true, append(queue, flow.Site{Block: int32(e.From), Index: int32(e.Exit)})
			}
		}
	}
	return nil
}

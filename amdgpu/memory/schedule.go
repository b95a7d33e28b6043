package memory

import (
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/op"
)

const (
	cacheLineSize = 64
	// maxClusterDwords keeps a cluster from holding many registers at once.
	maxClusterDwords = 8
)

// ShouldCluster reports whether accesses are worth issuing together: all load or all store, they have one base,
// and they need few registers.
func ShouldCluster(f *amdgpu.Function, insts ...*amdgpu.Inst) bool {
	var first Access
	dwords := 0
	for i, in := range insts {
		a, ok := AccessOf(f, in)
		if i == 0 {
			first = a
		}
		if !ok || a.Base != first.Base || in.Desc().MayStore() != insts[0].Desc().MayStore() {
			return false
		}
		data, _ := dataOperand(in)
		dwords += max(f.Bits(data)/32, 1)
	}
	return len(insts) > 1 && dwords <= maxClusterDwords
}

// IsNear reports whether two accesses have the same base, and start less than a cache line apart.
func (a Access) IsNear(other Access) bool {
	return a.Base == other.Base && max(a.Offset-other.Offset, other.Offset-a.Offset) < cacheLineSize
}

// A Latency is roughly how long the result of an instruction takes to arrive.
type Latency uint8

// The latencies.
const (
	NoLatency   Latency = iota // the instruction loads nothing
	LowLatency                 // from the scalar cache or LDS: tens of cycles
	HighLatency                // through the vector caches: hundreds of cycles
)

// LatencyOf returns the latency class of an instruction.
func LatencyOf(in *amdgpu.Inst) Latency {
	switch d := in.Desc(); {
	case !d.MayLoad():
		return NoLatency
	case d.IsVMEM(), d.IsVGPRSpill():
		return HighLatency
	case d.IsSMEM(), d.IsDS(), d.IsLDSDirect():
		return LowLatency
	}
	return NoLatency
}

// IsSchedulingBoundary reports whether no instruction may move past this one:
// it ends a block, marks a place, or changes what the instructions after it do.
func IsSchedulingBoundary(f *amdgpu.Function, in *amdgpu.Inst) bool {
	d := in.Desc()
	switch d.Base() {
	case op.S_SETREG_B32, op.S_SETREG_IMM32_B32, op.S_SETPRIO, op.S_SETVSKIP,
		op.S_SET_GPR_IDX_ON, op.S_SET_GPR_IDX_OFF, op.S_SET_GPR_IDX_MODE, op.S_SET_GPR_IDX_IDX,
		op.INLINEASM_BR, op.EH_LABEL, op.GC_LABEL, op.ANNOTATION_LABEL, op.CFI_INSTRUCTION, op.Invalid:
		return true
	case op.SCHED_BARRIER: // its mask lists the kinds that may pass
		return len(in.Args) == 0 || in.Args[0].Imm() == 0
	}
	var defs [8]amdgpu.Reg
	return d.IsTerminator() || d.IsCall() || slices.ContainsFunc(in.AppendDefs(defs[:0], f.Target), func(r amdgpu.Reg) bool {
		return r == amdgpu.Mode || amdgpu.EXEC.Overlaps(r)
	})
}

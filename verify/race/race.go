// Package race finds races between the waves of a workgroup, without a GPU and without inputs.
//
// It runs one workgroup with known work-item IDs and unknown data, on a few paths, and looks for accesses to the same byte
// of LDS that no barrier orders. It also checks the order of cache operations. docs/races.md says what it promises.
// To run it with the other checks, use package verify/check.
package race

import (
	"slices"
	"sync"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/amdgpu/pass"
	"github.com/siren/siren/verify/internal/lds"
	"github.com/siren/siren/verify/race/internal/run"
)

// Pass returns the race check. Its repair inserts waits, and never a barrier.
func Pass() pass.Pass { return newPass(budget) }

func newPass(budget int) pass.Pass {
	c := &checker{budget: budget, memories: sync.Pool{New: func() any { return new(run.Memory) }}}
	return pass.Pass{Rules: rules, RulesFor: rulesFor, Check: c.check, Repair: c.repair, Surplus: c.surplus}
}

// A checker hands the memory of one kernel's runs on to the next.
type checker struct {
	budget   int
	memories sync.Pool
}

// load readies a kernel for running, until the result is called.
func (c *checker) load(k *kernel) (release func()) {
	memory, _ := c.memories.Get().(*run.Memory)
	k.program, k.work = run.NewProgram(k.Prepared, memory, k.options.Done), c.budget
	return func() {
		if !memory.IsLarge() {
			c.memories.Put(memory)
		}
	}
}

// A kernel is a function, with what one look at its instructions tells.
type kernel struct {
	*flow.Prepared
	options pass.Options

	accesses, barriers []flow.Site
	clusterSignals     []flow.Site
	flatAccesses       int // where they may reach LDS
	hasTransfers       bool
	hasCacheControl    bool
	endsProgram        bool

	dominators *flow.Dominators // nil until a race rests on a guess
	approaches map[[2]int32][]bool
	waysSeen   *run.BySite[uint8] // zeros, but within firstOfEach

	program   *run.Program
	isOneWave bool // whatever the shape of the workgroup
	work      int  // what is left of the budget
}

// budget bounds the work for one kernel, in the units of package expr. It is a count and not a time, so results never vary.
const budget = 40_000_000

// scan returns nil for a function that the pass does not apply to.
func scan(p *flow.Prepared, options pass.Options) *kernel {
	if options.Profile == diag.LLVM22 || p.Function.Stage() != amdgpu.StageAllocated || options.IsCancelled() {
		return nil
	}
	if !slices.ContainsFunc(p.Census().Opcodes, mayMatter) {
		return nil
	}
	k := &kernel{Prepared: p, options: options}
	for block, b := range p.Function.Blocks {
		for i := range b.Insts {
			in, site := &b.Insts[i], flow.Site{Block: int32(block), Index: int32(i)}
			switch d := in.Desc(); {
			case d.IsSOPP() || d.IsSOP1():
				k.noteControl(in, site)
			case d.Access().Kind == amdgpu.NoAccess:
				k.hasCacheControl = k.hasCacheControl || d.IsVMEM()
			case lds.Touches(in):
				k.accesses, k.hasTransfers = append(k.accesses, site), k.hasTransfers || !d.IsDS()
			case d.IsFLAT() && !d.IsSegmentSpecificFLAT():
				k.flatAccesses++
			}
		}
	}
	if k.flatAccesses > 0 && !slices.ContainsFunc(p.Census().Specials, isLDSAperture) {
		k.flatAccesses = 0
	}
	return k
}

// mayMatter reports whether an opcode may access LDS, is a barrier, or controls a cache.
func mayMatter(code op.Code) bool {
	d := amdgpu.Describe(code)
	return run.IsBarrier(&amdgpu.Inst{Op: code}) || lds.Touches(&amdgpu.Inst{Op: code}) ||
		d.IsVMEM() && d.Access().Kind == amdgpu.NoAccess || d.IsFLAT() && !d.IsSegmentSpecificFLAT()
}

func (k *kernel) noteControl(in *amdgpu.Inst, site flow.Site) {
	switch {
	case in.Op == op.S_ENDPGM:
		k.endsProgram = true
	case !run.IsBarrier(in) || in.Op == op.S_BARRIER_WAIT:
	case len(in.Args) > 0 && int16(in.Args[0].Imm()) == run.ClusterBarrier:
		k.clusterSignals = append(k.clusterSignals, site)
	default:
		k.barriers = append(k.barriers, site)
	}
}

func isLDSAperture(o amdgpu.Operand) bool { return amdgpu.SharedBase.Overlaps(o.Reg()) }

func (c *checker) check(p *flow.Prepared, options pass.Options) (findings []pass.Finding) {
	k := scan(p, options)
	if k == nil {
		return nil
	}
	for _, b := range k.cacheBreaches() {
		findings = append(findings, k.cacheFinding(b))
	}
	if options.Counts != nil {
		options.Counts.LDSAccesses += len(k.accesses) + k.flatAccesses
	}
	if len(k.accesses)+len(k.clusterSignals) == 0 {
		return findings
	}
	defer c.load(k)()
	s := k.survey(nil)
	if s == nil {
		return findings
	}
	if options.Counts != nil {
		options.Counts.LDSDecided += s.numDecided()
	}
	if s.tryLikelyValues(); options.IsCancelled() {
		return nil
	}
	s.tellOverlaps()
	return append(findings, s.findings()...)
}

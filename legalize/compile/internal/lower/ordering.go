package lower

import (
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/counter"
	"github.com/siren/siren/amdgpu/feature"
	"github.com/siren/siren/amdgpu/op"
)

// A scope is the threads between which an atomic or a fence orders memory.
type scope uint8

const (
	waveScope scope = iota
	workgroupScope
	agentScope
	systemScope
)

// An ordering is what the memory model asks of one instruction.
type ordering struct {
	scope                          scope
	releases, acquires, isVolatile bool
}

// orderingOf reads the memory operands. A fence has the ordering as its first operand, in LLVM's numbers, and the widest
// scope unless a memory operand names another.
func orderingOf(in *amdgpu.Inst) (o ordering) {
	const acquire, release = 4, 5
	if in.Op == op.ATOMIC_FENCE {
		o.releases, o.acquires = in.Args[0].Imm() != acquire, in.Args[0].Imm() != release
	}
	if len(in.Memory()) == 0 && in.Op == op.ATOMIC_FENCE {
		o.scope = systemScope
	}
	for _, m := range in.Memory() {
		has := func(word string) bool { return strings.Contains(m.Ordering, word) }
		o.isVolatile = o.isVolatile || m.Is(amdgpu.MemVolatile) && m.Ordering == ""
		o.releases = o.releases || has("release") || has("acq_rel") || has("seq_cst")
		o.acquires = o.acquires || has("acquire") || has("acq_rel") || has("seq_cst") && m.Is(amdgpu.MemLoad)
		switch {
		case m.Ordering == "", has("unordered"), has(`"singlethread`), has(`"wavefront`), m.Space == amdgpu.PrivateSpace:
		case has(`"workgroup`), m.Space == amdgpu.LocalSpace:
			o.scope = max(o.scope, workgroupScope)
		case has(`"agent`), has(`"cluster`):
			o.scope = max(o.scope, agentScope)
		default:
			o.scope = systemScope
		}
	}
	return o
}

// MemoryOrder makes fences, atomics and volatile accesses do what the "Memory Model" of LLVM's AMDGPUUsage asks: waits,
// cache policies, write-backs and invalidations. It takes a workgroup to span both compute units of an RDNA processor.
func MemoryOrder(f *amdgpu.Function) error {
	m := memoryModel{Model: counter.NewModel(f.Target), t: f.Target, block: -1}
	for _, b := range f.Blocks {
		m.loadsToLDS = m.loadsToLDS || slices.ContainsFunc(b.Insts, func(in amdgpu.Inst) bool { return in.Desc().IsLDSTransfer() })
		for i := range b.Insts {
			m.raised = m.raised.And(m.waitFor(&b.Insts[i]))
		}
	}
	return rewriteEach(f, m.replace)
}

type memoryModel struct {
	counter.Model
	t          *amdgpu.Target
	loadsToLDS bool
	block      int
	raised     counter.Wait // the counters that anything in the function raises
	pending    counter.Wait // those that may be above 0 here
}

// waitFor returns the wait that ends an access.
func (m *memoryModel) waitFor(in *amdgpu.Inst) (w counter.Wait) {
	operation := m.Raises(in)
	for _, e := range [...]counter.Event{operation.Main, operation.Second} {
		if e != counter.NoEvent && e != counter.ScalarMemory && m.Counter(e).IsMemory() {
			w = w.With(m.Counter(e), 0)
		}
	}
	return w
}

func (m *memoryModel) replace(r *rewriter, in *amdgpu.Inst) bool {
	if r.block != m.block {
		m.block, m.pending = r.block, m.raised
		if r.f.Kind != amdgpu.Kernel {
			m.pending = m.everything(systemScope)
		} else if r.block == 0 {
			m.pending = counter.Wait{}
		}
	}
	o, isFence := orderingOf(in), in.Op == op.ATOMIC_FENCE
	isOrdered := o.scope != waveScope
	if isOrdered && o.releases {
		m.writeBack(r, o.scope)
	}
	if isOrdered && (o.releases || isFence) {
		m.wait(r, m.everything(o.scope))
	}
	if o.isVolatile && in.Desc().IsVMEM() && in.Desc().MayStore() && m.t.Generation() == 12 && !m.t.Has(feature.GFX1250Insts) {
		m.wait(r, m.everything(systemScope)) // a store to the whole system could overtake the others
	}
	if in.Op == op.S_BARRIER && !m.t.Has(feature.BackOffBarrier) {
		m.wait(r, m.everything(systemScope)) // as LLVM does for these processors, even without a fence
	} else if in.Op == op.S_BARRIER || in.Op == op.S_BARRIER_SIGNAL_IMM {
		m.wait(r, counter.For(counter.DS, 0)) // or it would not even order LDS
	}
	if !isFence {
		if returnsValue := lo.Ternary[int64](in.Desc().IsAtomicReturn(), glc, 0); in.Desc().IsVMEM() {
			in.SetArg(arg.CachePolicy, imm(in.Arg(arg.CachePolicy).Imm()|m.cachePolicy(in, o)|returnsValue))
		}
		r.keep(in)
		m.pending = m.pending.And(m.waitFor(in))
	}
	if isOrdered && o.acquires || o.isVolatile && in.Desc().IsVMEM() {
		m.wait(r, m.waitFor(in))
	}
	if isOrdered && o.acquires {
		m.invalidate(r, o.scope)
	}
	return true
}

func (m *memoryModel) wait(r *rewriter, wanted counter.Wait) {
	var needed counter.Wait
	for c := range wanted.All() {
		if m.pending.Has(c) {
			needed, m.pending = needed.With(c, 0), m.pending.With(c, counter.None)
		}
	}
	r.Block.Insts = append(r.Block.Insts, needed.Insts(r.f)...)
}

// everything returns the wait after which all earlier accesses have reached a scope. Before GFX10 the waves of a
// workgroup share one cache, which takes their accesses in order.
func (m *memoryModel) everything(s scope) counter.Wait {
	w := counter.For(counter.DS, 0)
	if s > workgroupScope || m.t.Generation() >= 10 || m.loadsToLDS {
		for _, c := range [...]counter.Counter{counter.Load, counter.Store, counter.Sample, counter.BVH} {
			w = w.With(c.On(m.t), 0)
		}
	}
	return w
}

// The bits of a cache policy. GFX12 has a field for the scope instead.
const (
	glc, dlc, sc0, sc1 = 1, 4, 1, 16
	scopeShift         = 3
)

// scopeBits returns how gfx942 and GFX12 name a scope. On gfx1250 a workgroup shares the nearest cache.
func (m *memoryModel) scopeBits(s scope) int64 {
	switch {
	case m.t.Generation() < 12:
		return [...]int64{0, sc0, sc1, sc0 | sc1}[s]
	case s == workgroupScope && m.t.Has(feature.GFX1250Insts):
		return 0
	}
	return int64(s) << scopeShift
}

func (m *memoryModel) cachePolicy(in *amdgpu.Inst, o ordering) int64 {
	generation, kind, s := m.t.Generation(), in.Desc().Access().Kind, lo.Ternary(o.isVolatile, systemScope, o.scope)
	switch {
	case kind == amdgpu.AtomicAccess && generation < 12: // its lowest bit says whether it returns a value
		return lo.Ternary[int64](m.t.Has(feature.GFX940Insts) && s == systemScope, sc1, 0)
	case generation >= 12, m.t.Has(feature.GFX940Insts):
		return m.scopeBits(s)
	case kind != amdgpu.LoadAccess:
		return lo.Ternary[int64](generation == 11 && o.isVolatile, dlc, 0)
	case generation == 10 && s >= agentScope, generation == 11 && o.isVolatile:
		return glc | dlc
	}
	return lo.Ternary[int64](s >= agentScope || s == workgroupScope && generation >= 10, glc, 0)
}

// writeBack flushes the caches that the other threads of a scope cannot see into.
func (m *memoryModel) writeBack(r *rewriter, s scope) {
	switch {
	case m.t.Generation() >= 12 && (s == systemScope || s == agentScope && m.t.Has(feature.GFX1250Insts)):
		r.Emit(op.GLOBAL_WB, imm(m.scopeBits(s)))
	case m.t.Has(feature.GFX940Insts) && s >= agentScope:
		r.Emit(op.BUFFER_WBL2, imm(m.scopeBits(s)))
	case m.t.Has(feature.GFX90AInsts) && m.t.Generation() == 9 && s == systemScope:
		r.Emit(op.BUFFER_WBL2)
	default:
		return
	}
	m.pending = m.pending.With(counter.Store.On(m.t), 0)
}

// invalidate empties the caches that may hold older values than the other threads of a scope have written.
func (m *memoryModel) invalidate(r *rewriter, s scope) {
	switch generation := m.t.Generation(); {
	case generation >= 12:
		if m.scopeBits(s) != 0 {
			r.Emit(op.GLOBAL_INV, imm(m.scopeBits(s)))
		}
	case generation >= 10:
		if s >= agentScope {
			r.Emit(op.BUFFER_GL1_INV)
		}
		r.Emit(op.BUFFER_GL0_INV)
	case s == workgroupScope:
	case m.t.Has(feature.GFX940Insts):
		r.Emit(op.BUFFER_INV, imm(m.scopeBits(s)))
	case generation == 6:
		r.Emit(op.BUFFER_WBINVL1)
	default:
		if s == systemScope && m.t.Has(feature.GFX90AInsts) {
			r.Emit(op.BUFFER_INVL2)
		}
		r.Emit(op.BUFFER_WBINVL1_VOL)
	}
}

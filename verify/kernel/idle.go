package kernel

import (
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/op"
)

// An idleRun is code that starts with EXEC known to be 0.
type idleRun struct {
	from  flow.Site
	cause *amdgpu.Inst
}

// idleness spreads the knowledge that EXEC is 0. A block has it once all the edges to it have.
type idleness struct {
	*checker
	edges map[flow.Edge]bool
	runs  []idleRun
}

func (c *checker) checkIdleStores() {
	x := idleness{checker: c}
	for _, at := range c.sites[execWrites] {
		if c.emptiesExec(at) {
			x.runs = append(x.runs, idleRun{after(at), c.Inst(at)})
		}
	}
	for _, at := range c.sites[execTests] {
		x.followTest(at)
	}
	for i := 0; i < len(x.runs); i++ {
		x.follow(x.runs[i])
	}
}

// emptiesExec reports whether one of the census's writes of EXEC leaves no lane on. It may clear the second of two halves.
func (c *checker) emptiesExec(at flow.Site) bool {
	in := c.Inst(at)
	if !c.writesZero(at) {
		return false
	}
	if in.Desc().SavesEXEC() || resultOf(in).Contains(c.t.EXEC()) {
		return true
	}
	otherAt, other := c.lastWriter(at, amdgpu.EXEC)
	return other != nil && resultOf(other) != resultOf(in) && resultOf(other).Overlaps(amdgpu.EXEC) && c.writesZero(otherAt)
}

func (c *checker) writesZero(at flow.Site) bool {
	in := c.Inst(at)
	a, b := in.Arg(arg.Src0), in.Arg(arg.Src1)
	isZero := func(o amdgpu.Operand) bool {
		if o.Reg().Overlaps(amdgpu.EXEC) {
			return false
		}
		value, isKnown := c.movedConstant(at, o)
		return isKnown && value == 0
	}
	switch in.Desc().Base() {
	case op.S_MOV_B32, op.S_MOV_B64, op.S_AND_SAVEEXEC_B32, op.S_AND_SAVEEXEC_B64:
		return isZero(a)
	case op.S_AND_B32, op.S_AND_B64:
		return isZero(a) || isZero(b)
	case op.S_XOR_B32, op.S_XOR_B64, op.S_ANDN2_B32, op.S_ANDN2_B64:
		return a.Value() == b.Value()
	}
	return false
}

// followTest starts at the way on which a branch has found EXEC to be 0.
func (x *idleness) followTest(at flow.Site) {
	test := x.Inst(at)
	for _, e := range x.Succs[at.Block] {
		isOwn := e.Taken && e.Exit == int(at.Index)+1
		if e.Exit <= int(at.Index) || isOwn != (test.Op == op.S_CBRANCH_EXECZ) || x.restoresAtOnce(e.To) {
			continue
		}
		if x.mayEmptyExec(at) {
			x.add(e, test)
		}
	}
}

// restoresAtOnce spares the usual join any more work.
func (c *checker) restoresAtOnce(block int) bool {
	insts := c.Function.Blocks[block].Insts
	return len(insts) > 0 && c.writes(&insts[0], amdgpu.EXEC)
}

// mayEmptyExec reports whether lanes were switched off just before a test. Compilers also use such a test where they
// know its outcome, as a jump.
func (c *checker) mayEmptyExec(test flow.Site) bool {
	at, writer := c.lastWriter(test, amdgpu.EXEC)
	if writer == nil || at.Block != test.Block {
		return false
	}
	return !slices.Contains([]op.Code{op.S_OR_B32, op.S_OR_B64, op.S_OR_SAVEEXEC_B32, op.S_OR_SAVEEXEC_B64}, writer.Desc().Base())
}

func (x *idleness) add(e flow.Edge, cause *amdgpu.Inst) {
	if x.edges[e] || len(x.Preds[e.To]) > nearby || slices.Contains(x.entries, e.To) {
		return
	}
	if x.edges == nil {
		x.edges = map[flow.Edge]bool{}
	}
	x.edges[e] = true
	if !slices.ContainsFunc(x.Preds[e.To], func(other flow.Edge) bool { return x.isReached[other.From] && !x.edges[other] }) {
		x.runs = append(x.runs, idleRun{flow.Site{Block: int32(e.To)}, cause})
	}
}

// follow reports the first store of a run, or else passes its knowledge on.
func (x *idleness) follow(run idleRun) {
	insts := x.Function.Blocks[run.from.Block].Insts
	end := int(run.from.Index)
	for ; end < len(insts); end++ {
		in := &insts[end]
		if x.writes(in, amdgpu.EXEC) || hiddenBanks(in) != 0 || in.Op == op.S_CBRANCH_EXECZ || in.Op == op.S_CBRANCH_EXECNZ {
			break
		}
		if storesByLane(in.Desc()) {
			x.warnf(&idleStoreRule, in, amdgpu.NoReg, "this stores nothing, since EXEC is 0 on every path to it").
				see(run.cause, amdgpu.NoReg, "no lane is active after this").cure("restore EXEC first")
			return
		}
	}
	for _, e := range x.Succs[run.from.Block] {
		if e.Exit >= int(run.from.Index) && e.Exit <= end {
			x.add(e, run.cause)
		}
	}
}

func storesByLane(d *amdgpu.Desc) bool {
	a := d.Access()
	isStore := a.Kind == amdgpu.StoreAccess || a.Kind == amdgpu.AtomicAccess
	return isStore && (d.IsVMEM() || d.IsDS() || d.IsVGPRSpill()) && !a.Is(amdgpu.TensorAccess)
}

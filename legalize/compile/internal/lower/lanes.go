package lower

import (
	"cmp"
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/op"
)

// InactiveLanes protects the values that wait in lanes which are switched off, and returns the registers that must not be
// spilled. isSSA says whether the function came in SSA form.
//
// Where a branch on EXEC leads around the code that some lanes skip, each lane follows a path of the graph, and plain
// liveness is right. It is not where EXEC changes with no such branch, or where an instruction writes all lanes whatever
// EXEC is. There a write must not end the old value's life, so it also reads that value, by an operand marked Internal.
func InactiveLanes(f *amdgpu.Function, isSSA bool) (pinned []amdgpu.Reg) {
	l := &lanes{f: f, g: flow.NewGraph(f), isNarrowed: make([]bool, len(f.Blocks)), isRisky: make([]bool, len(f.Blocks))}
	l.survey()
	for block, b := range f.Blocks {
		for i := range b.Insts {
			for _, o := range b.Insts[i].Args {
				if o.Reg().IsVirtual() && l.needsRegister(&b.Insts[i], o, block) {
					pinned = append(pinned, o.Reg())
				}
			}
		}
	}
	if l.isUnstructured && (!isSSA || l.writesAllLanes) {
		l.guardAll()
	}
	l.guardRegions()
	return pinned
}

type lanes struct {
	f       *amdgpu.Function
	g       *flow.Graph
	regions []region
	// isNarrowed marks the blocks of the regions, and isUnstructured says that EXEC also changes in other ways.
	isNarrowed                     []bool
	isRisky                        []bool // the blocks that may write lanes which are switched off at their start
	isUnstructured, writesAllLanes bool
}

// A region is the code between a branch on EXEC and the block at which the lanes that it left out go on.
type region struct{ first, resume int }

func (l *lanes) survey() {
	isResume, isNarrowing := make([]bool, len(l.f.Blocks)), make([]bool, len(l.f.Blocks))
	for block, b := range l.f.Blocks {
		br, _ := flow.BranchOf(b)
		if br.When == flow.IfEXECZero {
			br = br.Reversed()
		}
		if br.When == flow.IfEXECNotZero {
			next := region{l.g.Position(br.Taken), l.g.Position(br.Otherwise)}
			l.regions, isNarrowing[block], isResume[next.resume] = append(l.regions, next), true, true
			if !l.isNarrowed[block] { // else it lies within one that is marked
				l.walk(next, func(block int) { l.isNarrowed[block] = true })
			}
		}
	}
	for block, b := range l.f.Blocks {
		l.surveyBlock(block, b.Insts, isNarrowing[block], isResume[block])
	}
}

// surveyBlock takes a write of EXEC as structured if no vector code parts it from its branch, or from its join.
func (l *lanes) surveyBlock(block int, insts []amdgpu.Inst, isNarrowing, isResume bool) {
	firstVector, lastVector := len(insts), -1
	for i := range insts {
		if usesLanes(l.f, &insts[i]) {
			firstVector, lastVector = min(firstVector, i), i
		}
	}
	for i := range insts {
		in := &insts[i]
		changesEXEC := writes(l.f.Target, in, amdgpu.EXEC)
		if ignoresEXEC(in) || changesEXEC && mayWakeAnyLane(in) {
			l.writesAllLanes, l.isRisky[block] = true, true
		}
		isStructured := isNarrowing && i > lastVector || isResume && i < firstVector && widens(l.f.Target, in)
		if changesEXEC && (!isStructured || mayWakeAnyLane(in)) {
			l.isUnstructured, l.isRisky[block] = true, true
		}
	}
}

func ignoresEXEC(in *amdgpu.Inst) bool {
	return in.Desc().Matrix().Rows != 0 || in.Desc().Base() == op.V_WRITELANE_B32
}

// mayWakeAnyLane reports whether a write of EXEC can do more than restore lanes that were saved.
func mayWakeAnyLane(in *amdgpu.Inst) bool {
	return slices.ContainsFunc(in.Args, amdgpu.Operand.IsImm) && in.Desc().IsSALU() ||
		slices.Contains([]op.Code{op.S_NOT_B32, op.S_NOT_B64, op.S_WQM_B32, op.S_WQM_B64}, in.Op)
}

func (l *lanes) walk(r region, visit func(block int)) {
	isSeen := map[int]bool{r.resume: true}
	for pending := []int{r.first}; len(pending) > 0; pending = pending[1:] {
		if block := pending[0]; !isSeen[block] {
			isSeen[block] = true
			visit(block)
			for _, e := range l.g.Succs[block] {
				pending = append(pending, e.To)
			}
		}
	}
}

// guard makes an instruction keep the inactive lanes of the vector results that are at risk.
func (l *lanes) guard(in *amdgpu.Inst, isAtRisk func(amdgpu.Reg) bool) {
	for _, o := range in.Args {
		old := o.Value().With(amdgpu.Implicit | amdgpu.Internal)
		if o.Is(amdgpu.Def) && o.Reg().IsVirtual() && isVector(l.f, o) && in.Op != op.IMPLICIT_DEF && !slices.Contains(in.Args, old) && isAtRisk(o.Reg()) {
			in.Args = append(slices.Clip(in.Args), old)
		}
	}
}

// IsGuard reports whether [InactiveLanes] added an operand, which means nothing once registers are allocated.
func IsGuard(o amdgpu.Operand) bool { return o.Is(amdgpu.Implicit) && o.Is(amdgpu.Internal) }

// guardRegions guards, in each region with a risky block, the registers that are read when the other lanes go on.
func (l *lanes) guardRegions() {
	if !slices.Contains(l.isRisky, true) {
		return
	}
	live := flow.NewLiveness(l.f, l.g)
	for _, r := range l.regions {
		var blocks []int
		isAtRisk := false
		l.walk(r, func(block int) {
			blocks = append(blocks, block)
			isAtRisk = isAtRisk || l.isRisky[block]
		})
		for _, block := range blocks {
			for i := 0; isAtRisk && i < len(l.f.Blocks[block].Insts); i++ {
				l.guard(&l.f.Blocks[block].Insts[i], func(reg amdgpu.Reg) bool { return live.IsLive(reg, r.resume, 0) })
			}
		}
	}
}

// guardAll guards each write that may not be its register's first under the same EXEC.
func (l *lanes) guardAll() {
	nest := l.g.Loops()
	first, last := make([]int, l.f.NumVirtuals()), make([]int, l.f.NumVirtuals())
	l.inStretches(func(in *amdgpu.Inst, _, stretch int) {
		for _, o := range in.Args {
			if r := o.Reg(); r.IsVirtual() {
				first[r.Number()], last[r.Number()] = cmp.Or(first[r.Number()], stretch), stretch
			}
		}
	})
	l.inStretches(func(in *amdgpu.Inst, block, stretch int) {
		l.guard(in, func(r amdgpu.Reg) bool {
			return stretch != first[r.Number()] || stretch != last[r.Number()] && nest.Depth(block) > 0
		})
	})
}

// inStretches visits each instruction with its block, and a number from 1 that changes with the block and with EXEC.
func (l *lanes) inStretches(visit func(in *amdgpu.Inst, block, stretch int)) {
	stretch := 0
	for block, b := range l.f.Blocks {
		stretch++
		for i := range b.Insts {
			if visit(&b.Insts[i], block, stretch); writes(l.f.Target, &b.Insts[i], amdgpu.EXEC) {
				stretch++
			}
		}
	}
}

// needsRegister reports whether a reload, which fills only the active lanes of only the part that is named, would not do.
func (l *lanes) needsRegister(in *amdgpu.Inst, o amdgpu.Operand, block int) bool {
	d := in.Desc()
	seesInactiveLanes := d.IsConvergent() && d.IsVALU() && !d.IsCompare() && in.Op != op.V_READFIRSTLANE_B32 || d.Matrix().Rows != 0
	isIndexed := o.Is(amdgpu.Implicit) && !d.IsReturn()
	return isIndexed || isVector(l.f, o) && (d.Base() == op.V_WRITELANE_B32 || seesInactiveLanes && (l.isNarrowed[block] || l.isUnstructured))
}

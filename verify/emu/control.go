package emu

import (
	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/op"
)

// decodeControl knows branches and returns, and the pseudo-instructions of per-lane control flow.
func decodeControl(d *amdgpu.Desc) handler {
	switch d.Base() {
	case op.S_BRANCH:
		return branchIf(func(*Wave) bool { return true })
	case op.S_CBRANCH_SCC0:
		return branchIf(func(w *Wave) bool { return !w.scc() })
	case op.S_CBRANCH_SCC1:
		return branchIf((*Wave).scc)
	case op.S_CBRANCH_VCCZ:
		return branchIf(func(w *Wave) bool { return w.readMask(w.f.Target.VCC().Operand()) == 0 })
	case op.S_CBRANCH_VCCNZ:
		return branchIf(func(w *Wave) bool { return w.readMask(w.f.Target.VCC().Operand()) != 0 })
	case op.S_CBRANCH_EXECZ:
		return branchIf(func(w *Wave) bool { return w.exec == 0 })
	case op.S_CBRANCH_EXECNZ, op.SI_WATERFALL_LOOP:
		return branchIf(func(w *Wave) bool { return w.exec != 0 })
	case op.SI_IF, op.SI_ELSE, op.SI_IF_BREAK, op.SI_LOOP, op.SI_END_CF:
		return (*Wave).runStructured
	case op.S_ENDPGM, op.SI_RETURN, op.SI_RETURN_TO_EPILOG, op.S_SETPC_B64_return:
		return func(w *Wave, _ *amdgpu.Inst) { w.next = ended }
	case op.S_SETPC_B64:
		return func(w *Wave, in *amdgpu.Inst) {
			const returnAddress = 30
			if w.next = ended; in.Args[0].Reg() != amdgpu.SGPR(returnAddress, 2) {
				w.fail(ErrUnsupported)
			}
		}
	}
	return nil
}

func branchIf(isTaken func(*Wave) bool) handler {
	return func(w *Wave, in *amdgpu.Inst) { w.jumpIf(isTaken(w), in) }
}

func (w *Wave) jumpIf(isTaken bool, in *amdgpu.Inst) {
	id, isBranch := in.BranchTarget()
	switch target, exists := w.position[id]; {
	case !isBranch || !exists:
		w.fail(ErrUnsupported)
	case isTaken:
		w.next = target
	}
}

func (w *Wave) scc() bool {
	value, ok := w.read(amdgpu.SCC.Operand(), &w.flags).agreed(w.exec)
	if !ok {
		w.fail(ErrLanesDisagree)
	}
	return value != 0
}

func (w *Wave) runStructured(in *amdgpu.Inst) {
	park := func(lanes uint64) uint64 {
		lanes &= w.exec
		w.setExec(w.exec &^ lanes)
		w.parked |= lanes
		return lanes
	}
	switch in.Op {
	case op.SI_IF:
		w.writeValue(in.Args[0], park(^w.readMask(in.Args[1])))
		w.jumpIf(w.exec == 0, in)
	case op.SI_ELSE:
		w.writeValue(in.Args[0], park(w.thenLanes))
		w.jumpIf(w.exec == 0, in)
	case op.SI_IF_BREAK:
		w.writeValue(in.Args[0], w.readMask(in.Args[1])&w.exec|w.readMask(in.Args[2]))
	case op.SI_LOOP:
		park(w.readMask(in.Args[0]))
		w.jumpIf(w.exec != 0, in)
	case op.SI_END_CF:
		w.setExec(w.exec | w.readMask(in.Args[0]))
	}
	w.clobber(amdgpu.SCC.Operand())
}

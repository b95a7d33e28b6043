package waitcnt

import (
	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/counter"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/op"
)

// On gfx1250 a memory operation may be replayed until its address is translated, and so holds all that it reads.

func isTranslation(e counter.Event) bool {
	return e == counter.VectorTranslation || e == counter.ScalarTranslation
}

// awaitTranslations ends the claims for which the hardware holds the current instruction by itself.
func (w *walker) awaitTranslations() {
	own := w.operation.Sources
	if !isTranslation(own) {
		if w.desc.IsSALU() && drainsTranslations(w.desc) {
			w.keep(func(p *pending) bool { return !isTranslation(p.event) })
		}
		return
	}
	// The two kinds are never under way together, and a vector load's result comes after earlier translations.
	var result span
	if own == counter.VectorTranslation && w.desc.NumResults() > 0 && len(w.inst.Args) > 0 {
		result = spanOf(w.inst.Args[0].Reg())
	}
	youngest := uint8(counter.None)
	for i := range w.pending {
		if p := &w.pending[i]; p.event == own && p.span.overlaps(result) {
			youngest = min(youngest, p.age)
		}
	}
	w.keep(func(p *pending) bool { return !isTranslation(p.event) || p.event == own && p.age < youngest })
	if w.desc.IsFLAT() && w.desc.IsAtomic() {
		w.findReplayedWith()
	}
}

// findReplayedWith finds the operations whose replay would run the current atomic twice.
func (w *walker) findReplayedWith() {
	for i := range w.pending {
		if p := &w.pending[i]; isTranslation(p.event) {
			w.addConflict(p, &atomicReplayRule, diag.Suspected, access{})
		}
	}
}

func drainsTranslations(d *amdgpu.Desc) bool {
	switch d.Base() {
	case op.S_TRAP, op.S_GETREG_B32, op.S_SETREG_B32, op.S_SETREG_IMM32_B32, op.S_SET_VGPR_MSB,
		op.S_GETREG_B32_const, op.S_SETREG_B32_mode, op.S_SETREG_IMM32_B32_mode,
		op.S_SENDMSG, op.S_SENDMSGHALT, op.S_SENDMSG_RTN_B32, op.S_SENDMSG_RTN_B64,
		op.S_BARRIER_WAIT, op.S_BARRIER_SIGNAL_M0, op.S_BARRIER_SIGNAL_ISFIRST_M0:
		return true
	}
	return d.IsBranch() || d.IsCall() || d.IsReturn()
}

// claimForReplay notes every register that the current instruction reads.
func (w *walker) claimForReplay() {
	held := pending{claim: reads, event: w.operation.Sources, completion: w.operation.Main}
	hold := func(r amdgpu.Reg) {
		if r.IsPhysical() && !r.IsNull() && r != amdgpu.FlatScratch {
			held.span = spanOf(r)
			w.add(held)
		}
	}
	specs := w.desc.Operands()
	for i, o := range w.inst.Args[:min(len(specs), len(w.inst.Args))] {
		if !o.Is(amdgpu.Def) && w.isRead(&specs[i]) {
			hold(o.Reg())
		}
	}
	for _, r := range w.desc.ImplicitUses(w.target) {
		hold(r)
	}
}

var replayRule = diag.Rule{
	ID:      "waitcnt/replay",
	Why:     "A memory operation may be replayed until xcnt shows its address translated, and then reads all its sources again.",
	Targets: "gfx1250, gfx1251",
	Source:  "measured with llc 22; LLVM 23 for the instructions that wait by themselves",
	Example: diag.Example{
		Processor: "gfx1250",
		Bad:       "global_load_b32 v0, v[2:3], off\nv_mov_b32 v2, 0",
		Good:      "global_load_b32 v0, v[2:3], off\ns_wait_xcnt 0x0\nv_mov_b32 v2, 0",
	},
}

var atomicReplayRule = diag.Rule{
	ID:      "waitcnt/atomic-replay",
	Why:     "A flat or global atomic may be replayed along with an earlier operation whose address is not yet translated.",
	Targets: "gfx1250, gfx1251; a warning, and an error under the strict profile",
	Source:  "LLVM's guide to the AMDGPU backend, on gfx125x's memory model",
	Example: diag.Example{
		Processor: "gfx1250",
		Bad:       "global_store_b32 v[2:3], v0, off\nglobal_atomic_add_u32 v[4:5], v1, off",
		Good:      "global_store_b32 v[2:3], v0, off\ns_wait_xcnt 0x0\nglobal_atomic_add_u32 v[4:5], v1, off",
	},
}

package rdna

import (
	"fmt"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/counter"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/amdgpu/pass"
	"github.com/siren/siren/hazard/internal/engine"
)

var surplusRule = diag.Rule{
	ID:      "hazard/surplus-depctr",
	Why:     "A field of s_waitcnt_depctr that ends no hazard only costs time; one that may order memory is left alone.",
	Targets: "GFX10 to GFX12; a note, on request",
	Source:  "the other rules for these targets",
	Example: diag.Example{
		Processor: "gfx1100",
		Bad:       "v_not_b32 v1, v0\ns_waitcnt_depctr depctr_va_vdst(0)\nv_not_b32 v2, v1",
		Good:      "v_not_b32 v1, v0\nv_not_b32 v2, v1",
	},
}

// surplus notes the fields of s_waitcnt_depctr that end no fact of any pattern, and returns the function without them.
func surplus(p *flow.Prepared, opts pass.Options) (trimmed *amdgpu.Function, notes []pass.Finding) {
	f, present := p.Function, kindsIn(p)
	if present == 0 {
		return f, nil
	}
	weaker, scratch := map[flow.Site][]amdgpu.Inst{}, &amdgpu.Function{Target: f.Target}
	useful := usefulWaits(p, present)
	unjudged := unjudgedFields(f)
	for block, b := range f.Blocks {
		for i := range b.Insts {
			in := &b.Insts[i]
			if in.Op != op.S_WAITCNT_DEPCTR {
				continue
			}
			at := flow.Site{Block: int32(block), Index: int32(i)}
			written, enough := counter.Of(f.Target, in), useful[at]
			for c := range unjudged.All() {
				enough = enough.With(c, written.Get(c))
			}
			if enough == written || opts.Skips(&surplusRule, in) {
				continue
			}
			note := engine.Note(&surplusRule, in, "no rule needs this wait", "remove it")
			if !enough.IsEmpty() {
				note.Message = fmt.Sprintf("this wait is stricter than any rule needs: %s would do", enough.Quote(f.Target))
				note.Cure = "change it to " + enough.Quote(f.Target)
			}
			notes, weaker[at] = append(notes, note), enough.Insts(scratch)
		}
	}
	return engine.Replace(f, weaker), notes
}

// usefulWaits returns the part of each wait that ends some fact.
func usefulWaits(p *flow.Prepared, present kind) map[flow.Site]counter.Wait {
	useful := map[flow.Site]counter.Wait{}
	m := newMachine(p, present, engine.ForCheck(pass.Options{Profile: diag.Strict}))
	m.onWait = func() {
		written := m.wait
		for c, value := range written.All() {
			m.wait = counter.For(c, value)
			for _, f := range m.facts {
				if !f.pattern.lasts(m, &f) {
					useful[m.site] = useful[m.site].With(c, value)
				}
			}
		}
		m.wait = written
	}
	m.solve()
	return useful
}

// unjudgedFields returns a wait on each counter that a function may need for a reason that the patterns do not know.
func unjudgedFields(f *amdgpu.Function) counter.Wait {
	fields := counter.For(counter.Hold, 0)
	for _, b := range f.Blocks {
		for i := range b.Insts {
			switch d := b.Insts[i].Desc(); {
			case d.Code() == op.S_GETREG_B32, d.Base() == op.S_SETREG_B32, d.Base() == op.S_SETREG_IMM32_B32:
				// Reads of status registers, and expert scheduling mode.
				fields = aluIdle()
			case d.MayStore() && !d.IsSALU(), d.Code() == op.S_BARRIER, d.Code() == op.S_BARRIER_WAIT:
				fields = fields.With(counter.VMEMVSrc, 0) // it orders memory within a compute unit
			}
		}
	}
	return fields
}

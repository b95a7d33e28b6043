package waitstate

import (
	"fmt"
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/feature"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/amdgpu/pass"
	"github.com/siren/siren/hazard/internal/engine"
)

func surplusRule() *diag.Rule {
	const write, read = "v_add_f32 v1, v2, v3\n", "\nv_mov_b32_dpp v4, v1 row_shr:1 row_mask:0xf bank_mask:0xf"
	return &diag.Rule{
		ID: "hazard/surplus-nop", Targets: "all", Source: "Every wait-state rule, under any profile",
		Why:     "Wait states that no rule needs only cost time.",
		Example: diag.Example{Processor: "gfx900", Bad: write + "s_nop 7" + read, Good: write + "s_nop 1" + read},
	}
}

// A trimmer shortens each s_nop of a copy of a function in turn, so that all its notes can be followed together.
type trimmer struct {
	// walk goes through the blocks; spread brings the entries that the two share up to date; probe tries a length.
	walk, spread, probe solver
	breaks              map[site]bool // each s_nop that must stay to end a clause
	original            *flow.Prepared
	opts                pass.Options
	findings            []pass.Finding
	removed             map[site][]amdgpu.Inst
}

// surplus notes each s_nop that is longer than any rule needs, and returns the function with the notes followed.
func surplus(p *flow.Prepared, opts pass.Options) (trimmed *amdgpu.Function, notes []pass.Finding) {
	if !p.Function.Target.IsKnown() {
		return p.Function, nil
	}
	f := p.Function.Clone()
	s := newSolver(&flow.Prepared{Graph: p.Graph, Function: f}, engine.ForCheck(pass.Options{Profile: diag.Strict}))
	s.mimic = opts.Profile == diag.LLVM22
	s.watchRows(s.book.all) // code that the function does not show may hold any consumer
	t := trimmer{walk: *s, spread: *s, probe: *s, original: p, opts: opts, removed: map[site][]amdgpu.Inst{}}
	t.probe.entry = make([][]event, len(f.Blocks))
	t.walk.solve()
	t.breaks = t.walk.clauseBreaks()
	t.walk.visited, t.walk.isFresh = nil, true
	for _, block := range p.Order[:p.NumReachable] {
		t.walk.Enter(block, &t.walk.entry[block])
		at := site{Block: int32(block)}
		for i, insts := 0, f.Blocks[block].Insts; i < len(insts) && !insts[i].Desc().NeverFallsThrough(); i++ {
			if insts[i].Op == op.S_NOP {
				t.walk.Transfer(at, i)
				at.Index = int32(i)
				t.trim(at)
			}
		}
	}
	return engine.Replace(f, t.removed), t.findings
}

// trim shortens the s_nop at which the walk stands.
func (t *trimmer) trim(at site) {
	f, in := t.walk.Function, t.original.Inst(at)
	if hasOtherPurpose(f, at) {
		return
	}
	present := f.Target.NopStates(in)
	t.setStates(at, 0)
	needed := t.probe.try(at, t.walk.live)
	if t.breaks[at] {
		needed = max(needed, 1)
	}
	if needed >= present || t.opts.Skips(rules().surplus, in) {
		t.setStates(at, present)
		return
	}
	t.setStates(at, needed)
	t.spread.carry(at, t.walk.live)
	finding := engine.Note(rules().surplus, in, fmt.Sprintf("s_nop gives %s, and no rule needs any", spellStates(present)), "remove this instruction")
	if needed > 0 {
		finding.Message = fmt.Sprintf("s_nop gives %s, and no rule needs more than %d", spellStates(present), needed)
		finding.Cure = fmt.Sprintf("`s_nop %d` would do", needed-1)
	} else {
		t.removed[at] = nil
	}
	t.findings = append(t.findings, finding)
}

// setStates makes an s_nop give so many wait states, which may be none.
func (t *trimmer) setStates(at site, states int) {
	t.walk.classes.set(at, silent.when(states == 0))
	t.walk.Inst(at).SetArg(arg.SImm16, amdgpu.Imm(int64(states-1)))
}

// try returns how many more wait states the events need at a place, and leaves the solver empty.
func (s *solver) try(at site, live []event) int {
	for _, block := range s.carry(at, live) {
		s.entry[block] = s.entry[block][:0]
	}
	needed := s.escaping
	for i := range s.found {
		needed = max(needed, s.found[i].missing())
	}
	return needed
}

// carry takes events from a place to wherever they reach, and returns the blocks whose entries that changed.
func (s *solver) carry(from site, live []event) (reached []int) {
	s.found, s.escaping = s.found[:0], 0
	s.trails.Reset()
	run := func(from site, live *[]event) {
		s.Enter(int(from.Block), live)
		for i := range s.live {
			s.live[i].trail = 0 // it is another solver's
		}
		s.Walk(from, s.Transfer, func(e flow.Edge) {
			if s.Join(&s.entry[e.To], e) {
				reached = append(reached, e.To)
			}
		})
	}
	run(from, &live)
	for i := 0; i < len(reached); i++ {
		run(site{Block: int32(reached[i])}, &s.entry[reached[i]])
	}
	return reached
}

// clauseBreaks picks enough of the function's s_nop instructions to end every clause that they end now.
func (s *solver) clauseBreaks() map[site]bool {
	breaks := map[site]bool{}
	for _, short := range s.clauseShortfalls(true) {
		var nops []site
		for _, part := range s.path(&short) {
			for at := (site{Block: part.block, Index: part.first}); at.Index < part.last; at.Index++ {
				if s.Inst(at).Op == op.S_NOP {
					nops = append(nops, at)
				}
			}
		}
		if len(nops) > 0 && !slices.ContainsFunc(nops, func(at site) bool { return breaks[at] }) {
			breaks[nops[len(nops)-1]] = true
		}
	}
	return breaks
}

// hasOtherPurpose reports whether an s_nop stands where the hardware wants the instruction itself, not its delay,
// or after code whose needs are unknown.
func hasOtherPurpose(f *amdgpu.Function, at site) bool {
	const prefetched, exportSequence = 16, 4
	insts := f.Blocks[at.Block].Insts
	after := func(distance int, is func(in amdgpu.Inst) bool) bool {
		return slices.ContainsFunc(insts[max(int(at.Index)-distance, 0):at.Index], is)
	}
	switch next := int(at.Index) + 1; {
	case after(prefetched, func(in amdgpu.Inst) bool { return in.Op == op.S_ICACHE_INV }):
		return true
	case after(longestWait, func(in amdgpu.Inst) bool { return in.Op == op.Invalid || in.Op == op.INLINEASM }):
		return true
	case f.Target.HasExtra(feature.DeallocVGPRsHazard) && next < len(insts) && insts[next].Op == op.S_SENDMSG:
		return true // before the message that frees the VGPRs
	}
	return f.Target.Has(feature.RequiredExportPriority) &&
		after(exportSequence, func(in amdgpu.Inst) bool { return in.Op == op.S_SETPRIO })
}

package waitstate

import (
	"fmt"
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/feature"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/hazard/internal/trace"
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
	opts                Options
	findings            []diag.Finding
	removed             map[trace.Site][]amdgpu.Inst
}

// Surplus notes each s_nop that is longer than any rule needs, and returns the function with the notes followed.
func Surplus(f *amdgpu.Function, opts Options) (trimmed *amdgpu.Function, notes []diag.Finding) {
	if f.Target.Has(feature.GFX1250Insts) {
		return f, nil // its rules are not all known
	}
	f = f.Clone()
	g := trace.NewGraph(f)
	w := newWindow(f.Target, diag.Strict)
	w.mimic = opts.Profile == diag.LLVM22
	s := newSolver(f, g, w)
	s.possible = w.book.all // code that the function does not show may hold any consumer
	t := trimmer{walk: *s, spread: *s, probe: *s, opts: opts, removed: map[trace.Site][]amdgpu.Inst{}}
	t.probe.entry = make([][]event, len(f.Blocks))
	t.walk.solve()
	t.breaks = t.walk.clauseBreaks()
	for _, block := range g.Order[:g.NumReachable] {
		t.walk.enter(t.walk.entry[block])
		at := site{block: int32(block)}
		for i, insts := 0, f.Blocks[block].Insts; i < len(insts) && !insts[i].Desc().NeverFallsThrough(); i++ {
			if insts[i].Op == op.S_NOP {
				at = t.walk.runTo(at, i, true)
				t.trim(at)
			}
		}
	}
	return trace.Replace(f, t.removed), t.findings
}

// trim shortens the s_nop at which the walk stands.
func (t *trimmer) trim(at site) {
	f, in := t.walk.f, t.walk.inst(at)
	if hasOtherPurpose(f, at) {
		return
	}
	present := nopStates(f.Target, in)
	t.setStates(at, 0)
	needed := t.probe.try(at, t.walk.live)
	if t.breaks[at] {
		needed = max(needed, 1)
	}
	if needed >= present || t.opts.skips(rules().surplus, in.Pos) {
		t.setStates(at, present)
		return
	}
	t.setStates(at, needed)
	t.spread.carry(at, t.walk.live)
	finding := diag.Finding{
		Rule: rules().surplus, Severity: diag.SeverityNote, At: in.Label(amdgpu.NoReg, ""),
		Message: fmt.Sprintf("s_nop gives %s, and no rule needs any", spellStates(present)), Cure: "remove this instruction",
	}
	if needed > 0 {
		finding.Message = fmt.Sprintf("s_nop gives %s, and no rule needs more than %d", spellStates(present), needed)
		finding.Cure = fmt.Sprintf("`s_nop %d` would do", needed-1)
	} else {
		t.removed[trace.Site{Block: at.block, Index: at.index}] = nil
	}
	t.findings = append(t.findings, finding)
}

// setStates makes an s_nop give so many wait states, which may be none.
func (t *trimmer) setStates(at site, states int) {
	t.walk.classes[at.block][at.index] = silent.when(states == 0)
	t.walk.inst(at).SetArg(arg.SImm16, amdgpu.Imm(int64(states-1)))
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
	s.found, s.hops, s.escaping = s.found[:0], s.hops[:0], 0
	mark := func(block int) { reached = append(reached, block) }
	s.enter(live)
	s.run(from, false, mark)
	for i := 0; i < len(reached); i++ {
		s.enter(s.entry[reached[i]])
		s.run(site{block: int32(reached[i])}, false, mark)
	}
	return reached
}

// clauseBreaks picks enough of the function's s_nop instructions to end every clause that they end now.
func (s *solver) clauseBreaks() map[site]bool {
	breaks := map[site]bool{}
	for _, short := range s.clauseShortfalls(true) {
		var nops []site
		for _, part := range s.path(&short) {
			for at := (site{part.block, part.first}); at.index < part.last; at.index++ {
				if s.inst(at).Op == op.S_NOP {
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
	insts := f.Blocks[at.block].Insts
	after := func(distance int, is func(in amdgpu.Inst) bool) bool {
		return slices.ContainsFunc(insts[max(int(at.index)-distance, 0):at.index], is)
	}
	switch next := int(at.index) + 1; {
	case after(prefetched, func(in amdgpu.Inst) bool { return in.Op == op.S_ICACHE_INV }):
		return true
	case after(longestWait, func(in amdgpu.Inst) bool { return in.Op == op.Invalid || in.Op == op.INLINEASM }):
		return true
	case f.Target.Generation() >= 11 && next < len(insts) && insts[next].Op == op.S_SENDMSG:
		return true // before the message that frees the VGPRs
	}
	return f.Target.Has(feature.RequiredExportPriority) &&
		after(exportSequence, func(in amdgpu.Inst) bool { return in.Op == op.S_SETPRIO })
}

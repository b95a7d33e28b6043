package legalize

import (
	"cmp"
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/edit"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/hazard"
)

// legalizePhysical repairs a copy of a function whose registers are allocated, one instruction at a time.
func legalizePhysical(f *amdgpu.Function, faulty faultyInsts, opts Options) *emitter {
	original, positions := numbered(f)
	live := &liveRegs{f: original, graph: flow.NewGraph(original), mayAsk: faulty.has}
	e := newEmitter(original.Clone(), live)
	e.scratch = &scratch{f: original, live: live, assumeUniform: opts.AssumeUniform, named: namedRegisters(original)}
	e.scratch.sgprRoom, _ = original.SGPRRoom()
	var edits edit.Plan
	for block, b := range e.f.Blocks {
		e.startBlock(b, faulty[block])
		for index := 0; index < len(b.Insts) && e.err == nil; index++ {
			in := &b.Insts[index]
			if !faulty.has(block, index) {
				e.forgetOverwritten(in)
				continue
			}
			live.seek(block, index)
			before, after := e.repairInPlace(in)
			edits.Insert(block, index, before...)
			edits.Insert(block, index+1, after...)
		}
	}
	if e.err == nil {
		edits.Apply(e.f)
		e.reachVGPRs(original)
	}
	if e.err == nil {
		e.addOwnWaits(original)
	}
	for _, b := range e.f.Blocks {
		for i := range b.Insts {
			b.Insts[i].Pos = positions[b.Insts[i].Pos]
		}
	}
	if e.err != nil {
		e.err.Pos = cmp.Or(positions[e.err.Pos], f.Pos)
	}
	return &e
}

// numbered returns a copy in which each instruction has a number for its position, and the positions by number.
// Findings tell instructions apart by position, which built code lacks and the lines of a macro share.
func numbered(f *amdgpu.Function) (*amdgpu.Function, []diag.Pos) {
	f = f.Clone()
	positions := make([]diag.Pos, 1, 1+f.NumInsts())
	for _, b := range f.Blocks {
		for i := range b.Insts {
			in := &b.Insts[i]
			in.Pos, positions = diag.Pos(len(positions)), append(positions, in.Pos)
		}
	}
	return f, positions
}

// repairInPlace makes an instruction legal, and returns those that must stand before and after it.
func (e *emitter) repairInPlace(in *amdgpu.Inst) (before, after []amdgpu.Inst) {
	e.out, e.at = e.out[:0], in.Pos
	if in.Is(amdgpu.UnknownVGPRs) {
		e.fail("its VGPRs depend on the path, through s_set_vgpr_msb, so no operand can be moved")
		return nil, nil
	}
	e.scratch.startInst(in)
	if in.Op == op.COPY {
		return e.readFirstLaneInPlace(in), nil
	}
	after = e.repair(in)
	before = slices.Clone(e.out)
	for _, next := range append([]amdgpu.Inst{*in}, after...) {
		e.forgetOverwritten(&next)
	}
	return before, after
}

// readFirstLaneInPlace turns a copy from vector to scalar registers into first-lane reads, and returns all but the last.
func (e *emitter) readFirstLaneInPlace(in *amdgpu.Inst) []amdgpu.Inst {
	to, from := in.Args[0], source(in.Args[1])
	if !e.scratch.assumeUniform || e.f.Bits(to) != e.f.Bits(from) || e.f.Bits(to) < dwordBits {
		e.fail("a copy to %s needs one value for the whole wave, but %s may hold a different one in each lane", to, from)
		return nil
	}
	for i := range to.Reg().Dwords() {
		e.add(op.V_READFIRSTLANE_B32, dword(to, i), dword(from, i))
	}
	last := len(e.out) - 1
	in.Op, in.Args, in.Flags = e.out[last].Op, e.out[last].Args, in.Flags|amdgpu.Rewritten
	e.stats.CopiesInserted++
	e.stats.CopiesDeleted++
	return slices.Clone(e.out[:last])
}

// reachVGPRs keeps s_set_vgpr_msb right. It selects by the place of an operand, which commuting and promotion change.
func (e *emitter) reachVGPRs(original *amdgpu.Function) {
	if !flow.ObeysVGPRMSBs(original) {
		return
	}
	edit.SetVGPRMSBs(e.f)
	for in := range flow.UnreachedVGPRs(e.f) {
		e.at = in.Pos
		e.fail("its repair needs another s_set_vgpr_msb, but the setting to restore after it depends on the path")
	}
}

// addOwnWaits cures the hazards that the repairs brought, and leaves those that the input had.
func (e *emitter) addOwnWaits(original *amdgpu.Function) {
	type breach struct {
		rule string
		at   diag.Pos
	}
	inherited := map[breach]bool{}
	for _, finding := range hazard.Check(original, hazard.Options{}) {
		inherited[breach{finding.Rule.ID, finding.At.Pos}] = true
	}
	isInherited := func(rule *diag.Rule, at diag.Pos) bool { return inherited[breach{rule.ID, at}] }
	e.at = 0
	result, err := hazard.Repair(e.f, hazard.Options{Skip: isInherited})
	if err != nil {
		e.fail("%v", err)
	}
	for _, finding := range result.Remaining {
		if finding.Severity == diag.SeverityError {
			e.at = finding.At.Pos
			e.fail("its repair would leave a hazard that no wait cures: %s", finding.Message)
		}
	}
}

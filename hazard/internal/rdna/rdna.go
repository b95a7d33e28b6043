// Package rdna finds and repairs the hazards that an event ends, as opposed to a number of wait states:
// those of GFX10 to GFX12, and GCN's two with VCCZ.
//
// Most rules are patterns, which one forward solver runs over all paths. The others concern neighbours in the layout.
package rdna

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/counter"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/amdgpu/pass"
	"github.com/siren/siren/hazard/internal/engine"
)

var patterns = [...]*pattern{
	&smemVCCZ, &partialVCC,
	&vmemSGPRWrite, &smemSGPRWrite, &cmpxPermlane, &execWrite, &ldsBranchVMEM,
	&ldsDirectVALU, &ldsDirectVMEM, &partialForwarding, &transUse, &matrixInput, &dualIssueInterlock,
	&maskWrite, &scalarReread,
	&transCoexecution, &matrixCoexecution, &matrixAccumulator,
	&statusRead, &modeWrite, &lostMSBs, &asyncArrival, &scratchBase, &entryClause,
}

var sequences = [...]*sequence{
	&exportPriority, &releaseVGPRs, &branchOffset, &nsaInClause, &longNSAAddress, &instructionPrefetch, &packedBroadcast,
}

// Pass returns the rules as a pass.
func Pass() pass.Pass {
	return pass.Pass{Rules: rules, RulesFor: rulesFor, Check: check, Repair: repair, Surplus: surplus}
}

func rules() []*diag.Rule {
	var rules []*diag.Rule
	for _, p := range patterns {
		rules = append(rules, &p.rule)
	}
	for _, s := range sequences {
		rules = append(rules, &s.rule)
	}
	return append(rules, &surplusRule)
}

// rulesFor returns the rules in which an opcode's class takes part on a target, at either end.
func rulesFor(t *amdgpu.Target, code op.Code) (rules []*diag.Rule) {
	d := amdgpu.Describe(code)
	own := kindOf(&amdgpu.Inst{Op: code}, d)
	if own == salu && d.IsSOPP() {
		return nil // it names no register
	}
	for _, p := range patterns {
		if own&cmp.Or(p.needs, p.producers|p.consumers) != 0 && p.applies(t) {
			rules = append(rules, &p.rule)
		}
	}
	for _, s := range sequences {
		if own&s.kinds != 0 && s.applies(t) {
			rules = append(rules, &s.rule)
		}
	}
	return rules
}

func check(p *flow.Prepared, opts pass.Options) (findings []pass.Finding) {
	present, judge := kindsIn(p), engine.ForCheck(opts)
	if slices.ContainsFunc(patterns[:], func(of *pattern) bool { return of.canOccur(p, present, judge) }) {
		m := newMachine(p, present, judge)
		for violations := range bySite(m.solve()) {
			findings = m.appendFindings(findings, violations)
		}
	}
	return append(findings, checkSequences(p, present, judge).findings...)
}

// kindsIn returns the kinds of instruction in a function, or none if the rules do not cover it.
func kindsIn(p *flow.Prepared) (present kind) {
	if !engine.Covers(p.Function) {
		return 0
	}
	for _, code := range p.Census().Opcodes {
		present |= kindOf(&amdgpu.Inst{Op: code}, amdgpu.Describe(code))
	}
	return present
}

// bySite yields the violations of one instruction after another.
func bySite(violations []violation) func(func([]violation) bool) {
	return func(yield func([]violation) bool) {
		for rest := violations; len(rest) > 0; {
			count := 1
			for count < len(rest) && rest[count].at == rest[0].at {
				count++
			}
			if !yield(rest[:count]) {
				return
			}
			rest = rest[count:]
		}
	}
}

// appendFindings gives one finding for each rule that an instruction breaks.
func (m *machine) appendFindings(findings []pass.Finding, violations []violation) []pass.Finding {
	for _, p := range m.patterns {
		var worst *violation
		var merged cure
		for i := range violations {
			if v := &violations[i]; v.pattern == p {
				if merged = merged.and(v.cure); worst == nil || v.severity > worst.severity {
					worst = v
				}
			}
		}
		if worst != nil {
			findings = append(findings, m.finding(worst, merged))
		}
	}
	return findings
}

func (m *machine) finding(v *violation, c cure) pass.Finding {
	p, consumer := v.pattern, m.code.Inst(v.at)
	f := engine.Breach(&p.rule, v.severity, consumer, engine.OperandWith(consumer, v.reg), p.consumerDoes)
	f.Message, f.Cure = strings.Replace(p.message, "%s", v.reg.String(), 1), p.advice
	if v.origin != beforeEntry {
		producer := m.code.Inst(v.origin)
		engine.Relate(&f, m.code, producer, engine.OperandWith(producer, v.reg), p.producerDoes, m.trails.Path(v.trail))
	}
	if m.set(consumer); m.leavesFunction() && primes(p) {
		f.Message = fmt.Sprintf("control leaves the function before the write of %s is known to be done", v.reg)
		f.At.Text = ""
	}
	if read := m.armingRead(v); read != nil {
		f.Related = append(f.Related, read.Label(engine.OperandWith(read, v.reg), "this earlier read arms the hazard"))
	}
	if p == &dualIssueInterlock {
		f.Remedy = awaitResults
	}
	if c == (cure{}) {
		return f
	}
	f.Insert, f.Remedy = c.assembly(m.target), c.insts
	f.Cure = fmt.Sprintf("insert %s before this instruction", quote(f.Insert))
	if c.nops > 1 && p != &modeWrite {
		f.Cure = fmt.Sprintf("insert %d `v_nop`, or as many other VALU operations, before this instruction", c.nops)
	}
	for waited, value := range c.wait.All() {
		if m.is(ldsDirect) && counter.CanTighten(m.target, consumer, waited) {
			f.Cure = fmt.Sprintf("set this instruction's %s to %d", ownField(m.target, waited), value)
		}
	}
	return f
}

// ownField names the operand by which a load from LDS waits for a counter.
func ownField(t *amdgpu.Target, c counter.Counter) string {
	if t.Generation() == 11 {
		return "wait_vdst"
	}
	return "wait_" + c.Name(t)
}

const measured = "measured with llc 22"

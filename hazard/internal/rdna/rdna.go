// Package rdna finds and repairs the hazards that an event ends, as opposed to a number of wait states:
// those of GFX10 to GFX12, and GCN's two with VCCZ.
//
// Most rules are patterns, which one forward solver runs over all paths. The others concern neighbours in the layout.
package rdna

import (
	"fmt"
	"slices"
	"strings"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/counter"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/hazard/internal/trace"
)

var patterns = [...]*pattern{
	&smemVCCZ, &partialVCC,
	&vmemSGPRWrite, &smemSGPRWrite, &cmpxPermlane, &execWrite, &ldsBranchVMEM,
	&ldsDirectVALU, &ldsDirectVMEM, &partialForwarding, &transUse, &matrixInput, &dualIssueInterlock,
	&maskWrite, &scalarReread,
}

var sequences = [...]*sequence{
	&exportPriority, &releaseVGPRs, &branchOffset, &nsaInClause, &longNSAAddress, &instructionPrefetch,
}

// Rules returns the rules that [Check] reports.
func Rules() []*diag.Rule {
	var rules []*diag.Rule
	for _, p := range patterns {
		rules = append(rules, &p.rule)
	}
	for _, s := range sequences {
		rules = append(rules, &s.rule)
	}
	return append(rules, &surplusRule)
}

// RulesFor returns the rules in which an opcode's class takes part on a target, at either end.
func RulesFor(t *amdgpu.Target, code op.Code) (rules []*diag.Rule) {
	d := amdgpu.Describe(code)
	own := kindOf(&amdgpu.Inst{Op: code}, d)
	if own == salu && d.IsSOPP() {
		return nil // it names no register
	}
	for _, p := range patterns {
		if own&(p.producers|p.consumers) != 0 && p.applies(t) {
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

// Options steer [Check] and [Repair].
type Options struct {
	Profile diag.Profile
	// Skip, if not nil, names the findings to leave alone.
	Skip func(*diag.Rule, diag.Pos) bool
}

func (o Options) skips(rule *diag.Rule, pos diag.Pos) bool { return o.Skip != nil && o.Skip(rule, pos) }

// Check reports each hazard at its consumer.
func Check(f *amdgpu.Function, opts Options) []diag.Finding {
	present := kindsIn(f)
	m := newMachine(f, present, opts)
	var findings []diag.Finding
	for violations := range bySite(m.solve()) {
		findings = m.appendFindings(findings, violations)
	}
	return append(findings, checkSequences(f, present, opts).findings...)
}

// kindsIn returns the kinds of instruction in a function, or none if the rules do not cover it.
func kindsIn(f *amdgpu.Function) (present kind) {
	if !trace.Covers(f) {
		return 0
	}
	for _, b := range f.Blocks {
		for i := range b.Insts {
			present |= kindOf(&b.Insts[i], b.Insts[i].Desc())
		}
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
func (m *machine) appendFindings(findings []diag.Finding, violations []violation) []diag.Finding {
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

func (m *machine) finding(v *violation, c cure) diag.Finding {
	p, consumer := v.pattern, m.graph.Inst(v.at)
	f := diag.Finding{
		Rule: &p.rule, Severity: v.severity, Message: strings.Replace(p.message, "%s", v.reg.String(), 1),
		At:      consumer.Label(operandWith(consumer, v.reg), p.consumerDoes),
		Related: []diag.Label{m.graph.Inst(v.origin).Label(operandWith(m.graph.Inst(v.origin), v.reg), p.producerDoes)},
		Cure:    p.advice,
	}
	f.Related = append(f.Related, m.graph.Branches(m.path(v))...)
	if m.set(consumer); m.leavesFunction() && primes(p) {
		f.Message = fmt.Sprintf("control leaves the function before the write of %s is known to be done", v.reg)
		f.At.Text = ""
	}
	if c == (cure{}) {
		return f
	}
	f.Insert = c.assembly(m.target)
	f.Cure = fmt.Sprintf("insert %s before this instruction", quote(f.Insert))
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

// operandWith returns the operand of an instruction that overlaps a register, or NoReg.
func operandWith(in *amdgpu.Inst, r amdgpu.Reg) amdgpu.Reg {
	if i := slices.IndexFunc(in.Args, func(o amdgpu.Operand) bool { return o.Reg().Overlaps(r) }); i >= 0 {
		return in.Args[i].Reg()
	}
	return amdgpu.NoReg
}

const measured = "measured with llc 22"

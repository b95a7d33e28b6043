package rdna

import (
	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/edit"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/amdgpu/pass"
	"github.com/siren/siren/hazard/internal/engine"
)

// A sequence is a rule on an instruction and its neighbours in the layout, which needs no solver.
type sequence struct {
	rule    diag.Rule
	basis   diag.Basis
	applies func(*amdgpu.Target) bool
	kinds   kind
	// check looks at the instruction at a position of the listing.
	check func(l *listing, i int)
}

// A listing is a function's instructions in layout order, without those that emit no code.
type listing struct {
	engine.Judge
	code  *flow.Prepared
	f     *amdgpu.Function
	insts []*amdgpu.Inst
	sites []flow.Site

	current  *sequence
	findings []pass.Finding
	repairs  edit.Plan
	// raised says that the wave's priority has been raised, or is about to be by a repair.
	raised bool
}

// checkSequences runs the sequence rules on a function that has the given kinds of instruction.
func checkSequences(p *flow.Prepared, present kind, judge engine.Judge) *listing {
	l := &listing{Judge: judge, code: p, f: p.Function}
	for _, l.current = range sequences {
		if present&l.current.kinds == 0 || !l.current.applies(l.f.Target) || l.Severity(l.current.basis) == diag.SeverityOff {
			continue
		}
		l.list()
		for i, in := range l.insts {
			if kindOf(in, in.Desc())&l.current.kinds != 0 {
				l.current.check(l, i)
			}
		}
	}
	return l
}

func (l *listing) list() {
	if l.insts != nil {
		return
	}
	l.insts, l.sites = make([]*amdgpu.Inst, 0, l.f.NumInsts()), make([]flow.Site, 0, l.f.NumInsts())
	for block, b := range l.f.Blocks {
		for i := range b.Insts {
			if edit.EmitsCode(&b.Insts[i]) {
				l.insts, l.sites = append(l.insts, &b.Insts[i]), append(l.sites, flow.Site{Block: int32(block), Index: int32(i)})
			}
		}
	}
}

// report adds a finding at a position, and reports whether it is to be repaired.
func (l *listing) report(i int, finding diag.Finding) bool {
	finding.Rule, finding.Severity = &l.current.rule, l.Severity(l.current.basis)
	if finding.At = l.insts[i].Label(amdgpu.NoReg, ""); l.Skips(finding.Rule, l.insts[i]) {
		return false
	}
	l.findings = append(l.findings, pass.Finding{Finding: finding, Inst: l.insts[i]})
	return finding.Severity == diag.SeverityError
}

func (l *listing) insertAfter(i int, in amdgpu.Inst) {
	l.repairs.Insert(int(l.sites[i].Block), int(l.sites[i].Index)+1, in)
}

func (l *listing) build(code op.Code, operand int64) amdgpu.Inst {
	return l.f.Build(code, amdgpu.Imm(operand))
}

func operandOf(in *amdgpu.Inst) int64 { return in.Arg(arg.SImm16).Imm() }

// Package verify decides whether instructions and functions are legal on their target.
//
// It covers what LLVM's assembler and machine verifier decide, and what both let through although the hardware
// cannot do it, such as an offset that loses its high bits. Waits and wait states are package hazard's business.
package verify

import (
	"fmt"
	"sync"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/amdgpu/pass"
)

// Check returns every breach of a rule in the function, one finding for each cause, and what it could not check.
func Check(f *amdgpu.Function) []diag.Finding {
	var findings []diag.Finding
	for _, finding := range check(flow.Prepare(f), nil) {
		findings = append(findings, finding.Finding)
	}
	return findings
}

// Pass returns [Check] and its rules as a pass.
func Pass() pass.Pass {
	pool := sync.Pool{New: func() any { return formsByTarget{} }}
	return pass.Pass{Rules: Rules, Check: func(p *flow.Prepared, _ pass.Options) []pass.Finding {
		forms, _ := pool.Get().(formsByTarget)
		defer pool.Put(forms)
		return check(p, forms.of(p.Function))
	}}
}

func check(p *flow.Prepared, plain *plainForms) []pass.Finding {
	f := p.Function
	c := checker{code: p, f: f, t: f.Target, plain: plain}
	if !f.Target.IsKnown() {
		c.reportUnknownTarget()
		return c.findings
	}
	for _, b := range f.Blocks {
		c.checkInsts(b.Insts)
	}
	c.checkVGPRMSBs()
	c.checkClauses()
	c.checkBudget()
	c.checkStructure()
	c.reportUnchecked()
	return c.findings
}

// A checker walks one function.
type checker struct {
	code     *flow.Prepared
	f        *amdgpu.Function
	t        *amdgpu.Target
	in       *amdgpu.Inst // the instruction that findings are about
	d        *amdgpu.Desc
	plain    *plainForms // may be nil
	reads    amdgpu.ScalarReads
	findings []pass.Finding

	hasWarnedOfPacked bool
}

func (c *checker) visit(in *amdgpu.Inst) { c.in, c.d = in, in.Desc() }

func (c *checker) checkInsts(insts []amdgpu.Inst) {
	for i := range insts {
		in := &insts[i]
		form := c.plain.of(in.Op)
		if form == nil || !form.admits(in.Args) {
			c.visit(in)
			c.checkInst()
			c.countUse()
			continue
		}
		for _, rule := range form.ownRules {
			c.visit(in)
			rule(c)
		}
	}
}

// checkInst applies the rules that concern one instruction. A step runs only if those that it relies on found nothing.
func (c *checker) checkInst() {
	if c.in.Op == op.Invalid || c.d.IsInlineAsm() {
		c.reportOpaque()
		return
	}
	if !c.t.Supports(c.in.Op) && !c.checkMissingOpcode() || !c.checkOperands() {
		return
	}
	var room [4]ownRule
	for _, rule := range c.appendOwnRules(room[:0]) {
		rule(c)
	}
}

// An ownRule concerns only some opcodes, and takes it that the current instruction's operands are well formed.
type ownRule func(*checker)

// appendOwnRules goes by the current opcode alone.
func (c *checker) appendOwnRules(rules []ownRule) []ownRule {
	switch d := c.d; {
	case d.IsVMEM(), d.IsSMEM(), d.IsDS(), d.Access().Is(amdgpu.TensorAccess):
		return append(rules, (*checker).checkMemory)
	case d.IsExport():
		return append(rules, (*checker).checkExport)
	case d.IsVALU():
		return c.appendVectorRules(rules)
	case d.IsSALU():
		return append(rules, (*checker).checkScalar)
	}
	return append(rules, (*checker).checkGeneric)
}

// A report is the newest finding, open for details.
type report struct{ *diag.Finding }

// errorf adds an error about the current instruction.
func (c *checker) errorf(rule *diag.Rule, format string, args ...any) report {
	c.findings = append(c.findings, pass.Finding{Inst: c.in, Finding: diag.Finding{
		Rule: rule, Severity: diag.SeverityError, Message: fmt.Sprintf(format, args...), At: c.in.Label(amdgpu.NoReg, ""),
	}})
	return report{&c.findings[len(c.findings)-1].Finding}
}

// compilerErrorf adds a finding for a rule that LLVM's verifier enforces and its assembler does not:
// an error in MIR, and a warning elsewhere.
func (c *checker) compilerErrorf(rule *diag.Rule, format string, args ...any) report {
	return c.errorf(rule, format, args...).onlyWarnIf(!c.f.IsMIR)
}

func (r report) as(severity diag.Severity) report {
	r.Severity = severity
	return r
}

func (r report) onlyWarnIf(condition bool) report {
	if condition {
		r.Severity = diag.SeverityWarning
	}
	return r
}

// on narrows the finding to an operand, if that is a register.
func (r report) on(o amdgpu.Operand) report {
	if o.Reg() != amdgpu.NoReg {
		r.At.Operand = o.Reg().String()
	}
	return r
}

func (r report) see(label diag.Label) report {
	r.Related = append(r.Related, label)
	return r
}

func (r report) cure(format string, args ...any) { r.Cure = fmt.Sprintf(format, args...) }

// Package kernel checks code against its launch: the registers, arguments, LDS and scratch memory that the descriptor
// and the metadata provide. It also warns of the slips that are usual in assembly.
//
// To run it with the other checks, use package verify/check.
package kernel

import (
	"fmt"
	"slices"
	"sync"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/launch"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/amdgpu/pass"
)

const dwordSize = 4

// Pass returns the rules of the group kernel/. It judges functions whose registers are allocated, and no fragments,
// since anything may come before and after those. Package race reports the breaches of kernel/lds-size.
func Pass() pass.Pass {
	checkers := sync.Pool{New: func() any { return new(checker) }}
	return pass.Pass{Rules: rules, Check: func(p *flow.Prepared, options pass.Options) []pass.Finding {
		c, _ := checkers.Get().(*checker)
		defer checkers.Put(c)
		return c.check(p, options)
	}}
}

// A checker judges one function at a time, and keeps its buffers for the next.
type checker struct {
	*flow.Prepared
	census
	t       *amdgpu.Target
	options pass.Options
	// launch is nil unless the function is a kernel with a descriptor. metadata then states nothing if there is none.
	launch   *launch.Descriptor
	metadata *launch.Metadata
	inputs   []amdgpu.LaunchInput
	findings []pass.Finding

	searcher searcher
	loads    []argumentLoad
	spare    []state
	states   []state
	topics   [op.Limit]topic // by opcode, as far as they have come up
}

func (c *checker) check(p *flow.Prepared, options pass.Options) []pass.Finding {
	f := p.Function
	if options.Profile == diag.LLVM22 || !f.Target.IsKnown() || f.Kind == amdgpu.Fragment ||
		f.NumInsts() == 0 || f.Stage() != amdgpu.StageAllocated {
		return nil
	}
	c.Prepared, c.t, c.options, c.launch, c.metadata, c.inputs, c.findings = p, f.Target, options, nil, nil, nil, nil
	if f.Kind == amdgpu.Kernel {
		c.launch = f.Launch()
	}
	c.takeCensus()
	if f.Kind == amdgpu.Kernel {
		c.checkKernel()
	}
	if !c.hasUnknownWords {
		c.checkCompares()
		c.checkCarries()
		c.checkInlineAsm()
		c.checkIdleStores()
	}
	return c.findings
}

func (c *checker) checkKernel() {
	c.checkEnd()
	if c.launch == nil {
		return
	}
	c.inputs = c.t.LaunchInputs(c.launch)
	c.checkDescriptor()
	scratch := c.findScratchAccesses()
	c.checkScratch(scratch)
	if !c.losesControl && !c.lacksPrologue() {
		c.checkArguments(scratch)
		c.checkUnset(scratch)
	}
}

// lacksPrologue reports whether a compiler has yet to lay out the stack, and to set up the registers that reach it.
func (c *checker) lacksPrologue() bool {
	return len(c.Function.Stack) > 0 && slices.ContainsFunc(c.Function.Blocks, func(b *amdgpu.Block) bool {
		return slices.ContainsFunc(b.Insts, func(in amdgpu.Inst) bool {
			return slices.ContainsFunc(in.Args, func(o amdgpu.Operand) bool { return o.Kind == amdgpu.KindStackSlot })
		})
	})
}

// input returns the first register that a field of the descriptor enables, or NoReg.
func (c *checker) input(field launch.Field) amdgpu.Reg {
	for _, input := range c.inputs {
		if input.Field == field {
			return input.Reg
		}
	}
	return amdgpu.NoReg
}

// A report is a finding that is open for details.
type report struct{ *pass.Finding }

// errorf adds an error about an instruction, or about its register r if that is not NoReg.
func (c *checker) errorf(rule *diag.Rule, in *amdgpu.Inst, r amdgpu.Reg, format string, args ...any) report {
	finding := pass.Finding{Inst: in, Finding: diag.Finding{
		Rule: rule, Severity: diag.SeverityError, Message: fmt.Sprintf(format, args...), At: label(in, r, ""),
	}}
	if c.options.Skips(rule, in) {
		return report{&finding}
	}
	c.findings = append(c.findings, finding)
	return report{&c.findings[len(c.findings)-1]}
}

// findf is like errorf for a finding that is an error only if it is certain, or under the strict profile.
func (c *checker) findf(isCertain bool, rule *diag.Rule, in *amdgpu.Inst, r amdgpu.Reg, format string, args ...any) report {
	found := c.errorf(rule, in, r, format, args...)
	if !isCertain {
		found.Severity = c.options.Profile.Severity(diag.Suspected)
	}
	return found
}

func (c *checker) warnf(rule *diag.Rule, in *amdgpu.Inst, r amdgpu.Reg, format string, args ...any) report {
	return c.findf(false, rule, in, r, format, args...)
}

// label marks the operand that a register is part of.
func label(in *amdgpu.Inst, r amdgpu.Reg, text string) diag.Label {
	if i := slices.IndexFunc(in.Args, func(o amdgpu.Operand) bool { return o.Reg().Contains(r) }); i >= 0 {
		r = in.Args[i].Reg()
	}
	return in.Label(r, text)
}

// see points at another instruction, if there is one.
func (r report) see(in *amdgpu.Inst, reg amdgpu.Reg, text string) report {
	if in != nil && in != r.Inst {
		r.Related = append(r.Related, label(in, reg, text))
	}
	return r
}

func (r report) cure(format string, args ...any) { r.Cure = fmt.Sprintf(format, args...) }

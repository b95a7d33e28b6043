// Package compile takes a function with virtual registers to finished machine code in one call.
//
// It legalizes, lowers what only a compiler knows, simplifies, allocates registers, shrinks, inserts the waits, and
// verifies the result. A separate checker proves each allocation. It compiles no calls, and does not schedule for latency.
package compile

import (
	"fmt"
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/launch"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/legalize"
	"github.com/siren/siren/legalize/compile/internal/lower"
	"github.com/siren/siren/legalize/compile/internal/simplify"
	"github.com/siren/siren/verify"
)

// Options steer [Function]. The zero value lets each lane keep its own value, and allows all registers.
type Options struct {
	// AssumeUniform is the promise of [legalize.Options], which LLVM's instruction selection makes.
	AssumeUniform bool
	// Occupancy is how many waves should fit on a SIMD. Values are spilled to keep within the registers that this leaves.
	Occupancy int
	// VGPRs and SGPRs, unless 0, limit the registers further. Where AGPRs share the file of the VGPRs, they count too.
	VGPRs, SGPRs int
}

// A Result says what a compiled function needs.
type Result struct {
	// VGPRs, AGPRs and SGPRs are one more than the highest register of each kind that the code names.
	VGPRs, AGPRs, SGPRs int
	Occupancy           int // how many waves fit on a SIMD, as far as registers decide
	ScratchBytes        int // for each lane
	// SpilledVGPRs and SpilledSGPRs count the spill slots, of 32 bits each.
	SpilledVGPRs, SpilledSGPRs int
	// Findings holds the warnings about the finished code, and what could not be checked in it.
	Findings []diag.Finding
}

// Function compiles a function in place. If it cannot, it returns a [*legalize.Error] and leaves the function as it was.
//
// The function is in SSA form, or writes its virtual registers many times. A kernel gets the counts of its registers
// and its scratch memory into its descriptor. A callable function keeps LLVM's calling convention.
func Function(f *amdgpu.Function, opts Options) (Result, error) {
	if err := f.Validate(); err != nil {
		return Result{}, &legalize.Error{Pos: f.Pos, Cause: err.Error()}
	}
	c := &compiler{f: f.Clone(), t: f.Target, opts: opts, isSSA: f.IsSSA}
	for _, step := range [...]func() error{c.accept, c.simplify, c.leaveSSA, c.allocate, c.finish} {
		if err := step(); err != nil {
			return Result{}, err
		}
	}
	*f = *c.f
	return c.result, nil
}

type compiler struct {
	f      *amdgpu.Function
	t      *amdgpu.Target
	opts   Options
	isSSA  bool               // whether the input was
	launch *launch.Descriptor // the kernel's own copy, or nil
	pinned []amdgpu.Reg
	result Result
}

func refuse(at diag.Pos, format string, args ...any) error {
	return &legalize.Error{Pos: at, Cause: fmt.Sprintf(format, args...)}
}

// wrap gives an error, which may be nil, the function's name and position.
func (c *compiler) wrap(err error) error {
	if err == nil {
		return nil
	}
	return refuse(c.f.Pos, "%s: %v", c.f.Name, err)
}

// accept refuses, by name, what is not compiled.
func (c *compiler) accept() error {
	f := c.f
	switch {
	case f.NumInsts() == 0:
		return refuse(f.Pos, "%s has no instructions", f.Name)
	case len(f.Stack) > 0 && f.IsMIR && !f.IsSSA && f.Stage() == amdgpu.StageAllocated: // its frame would be set up twice
		return refuse(f.Pos, "%s has its registers and its frame already: give MIR from instruction selection", f.Name)
	case c.opts.Occupancy < 0 || c.opts.Occupancy > c.t.MaxWaves():
		return refuse(f.Pos, "a SIMD of %s holds from 1 to %d waves, not %d", c.t.Processor(), c.t.MaxWaves(), c.opts.Occupancy)
	case f.Kind == amdgpu.Kernel && f.Launch() != nil:
		own := *f.Launch()
		c.launch, f.Descriptor = &own, nil
	}
	for _, b := range f.Blocks {
		if i := slices.IndexFunc(b.Insts, func(in amdgpu.Inst) bool { return in.Desc().IsCall() }); i >= 0 {
			return refuse(b.Insts[i].Pos, "%s makes a call, and calls are not compiled: inline the callee", f.Name)
		}
	}
	placeholder, _ := amdgpu.LookupSpecialReg("sp")
	for _, b := range f.Blocks {
		for i := range b.Insts {
			if err := c.acceptInst(&b.Insts[i], placeholder); err != nil {
				return err
			}
		}
	}
	return c.acceptStructure()
}

func (c *compiler) acceptInst(in *amdgpu.Inst, stackPlaceholder amdgpu.Reg) error {
	movesStack := func(o amdgpu.Operand) bool {
		return o.Is(amdgpu.Def) && (o.Reg() == stackPlaceholder || o.Reg() == stackPointer() && c.f.Kind == amdgpu.Callable)
	}
	switch d := in.Desc(); {
	case slices.ContainsFunc(in.Args, movesStack):
		return refuse(in.Pos, "%s has a dynamic stack, which is not compiled", c.f.Name)
	case d.IsInlineAsm():
		return refuse(in.Pos, "%s has inline assembly, which is not compiled", c.f.Name)
	case d.NeedsWQM() && c.f.Kind == amdgpu.Shader:
		return refuse(in.Pos, "%s needs whole-quad mode, which is not compiled", in.Op)
	case in.Op == op.Invalid && c.f.IsMIR:
		return refuse(in.Pos, "%s has generic opcodes: give its MIR after instruction selection", c.f.Name)
	case in.Op == op.V_SET_INACTIVE_B32, in.Op == op.BUNDLE, in.Op == op.Invalid, d.IsIndirectBranch():
		return c.unsupported(in)
	case len(in.Args) < len(d.Operands()):
		return refuse(in.Pos, "%s needs %d operands, but has %d", in.Op, len(d.Operands()), len(in.Args))
	case (in.Op == op.PHI || in.Op == op.REG_SEQUENCE) && len(in.Args)%2 == 0:
		return refuse(in.Pos, "%s needs its inputs in pairs", in.Op)
	case in.Op == op.PHI && !in.Args[0].Reg().IsVirtual():
		return refuse(in.Pos, "a PHI needs a virtual register for its result")
	}
	if i := slices.IndexFunc(in.Args, func(o amdgpu.Operand) bool {
		return o.Reg().IsVirtual() && o.Sub.BitOffset()+max(o.Sub.Bits(), 1) > c.f.Class(o.Reg()).Bits()
	}); i >= 0 {
		return refuse(in.Pos, "%s has no class, or no such part", in.Args[i])
	}
	return nil
}

func (c *compiler) unsupported(in *amdgpu.Inst) error {
	return refuse(in.Pos, "%s is not compiled for %s", in.Op, c.t.Processor())
}

// acceptStructure refuses broken blocks, PHIs and SSA form, on which the later steps rely.
func (c *compiler) acceptStructure() error {
	for _, finding := range verify.Check(c.f) {
		if finding.Severity == diag.SeverityError && slices.Contains([]string{"verify/block", "verify/phi", "verify/ssa"}, finding.Rule.ID) {
			return refuse(finding.At.Pos, "%s", finding.Message)
		}
	}
	return nil
}

// simplify leaves only legal machine instructions, copies and control flow, with as few of the copies as it can.
func (c *compiler) simplify() error {
	f := c.f
	legalized := func() error {
		_, err := legalize.Function(f, legalize.Options{AssumeUniform: c.opts.AssumeUniform})
		return err
	}
	return inOrder(
		func() error { return lower.Layout(f) },
		func() error { return lower.Notes(f, c.launchValue(launch.GroupSegmentSize)) },
		c.lowerStack,
		legalized,
		func() error { return lower.Layout(f) },
		always(f, lower.HoistJoins),
		func() error { return lower.Booleans(f) },
		func() error { return lower.Arithmetic(f) },
		always(f, simplify.Function), // the halves of a wide operation may be constants
		legalized,
		always(f, simplify.Function),
		always(f, simplify.Reorder),
	)
}

func (c *compiler) leaveSSA() error {
	f := c.f
	return inOrder(
		always(f, lower.Untie),
		func() error { return lower.Control(f) },
		always(f, lower.PHIs),
		func() error { return lower.Copies(f) },
		always(f, simplify.Function), // a copy of a constant becomes a move
		func() error { c.pinned = lower.InactiveLanes(f, c.isSSA); return nil },
	)
}

func inOrder(steps ...func() error) error {
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func always(f *amdgpu.Function, step func(*amdgpu.Function)) func() error {
	return func() error {
		step(f)
		return nil
	}
}

func (c *compiler) launchValue(field launch.Field) int {
	if c.launch == nil {
		return 0
	}
	return c.launch.Get(field)
}

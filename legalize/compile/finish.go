package compile

import (
	"errors"
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/edit"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/launch"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/hazard"
	"github.com/siren/siren/legalize/compile/internal/lower"
	"github.com/siren/siren/legalize/compile/internal/tighten"
	"github.com/siren/siren/legalize/rewrite"
	"github.com/siren/siren/verify"
)

// finish takes allocated code to what can be encoded and run.
func (c *compiler) finish() error {
	f := c.f
	return inOrder(
		func() error { return lower.HalfAccesses(f) },
		func() error { return lower.MemoryOrder(f) },
		func() error { return c.wrap(lower.Traps(f)) },
		c.keepMachineCode,
		always(f, lower.Branches),
		always(f, tighten.Moves),
		func() error { rewrite.Compact(f); return nil },
		always(f, tighten.Pairs),
		always(f, setReplayMode),
		always(f, edit.SetVGPRMSBs),
		c.repair,
		c.describe,
		func() error { return c.note(verify.Check(f)) },
	)
}

// setReplayMode starts a kernel by letting several groups of accesses be replayed, which the waits on xcnt assume.
func setReplayMode(f *amdgpu.Function) {
	const replayMode = 25<<6 | 1 // bit 25 of the first hardware register
	if f.Kind == amdgpu.Kernel && f.Target.Encodes(op.S_WAIT_XCNT) {
		f.InsertBlock(0).Insts = []amdgpu.Inst{f.Build(op.S_SETREG_IMM32_B32, amdgpu.Imm(1), amdgpu.Imm(replayMode))}
	}
}

// keepMachineCode drops a compiler's notes, and refuses any pseudo-instruction that is left.
func (c *compiler) keepMachineCode() error {
	for _, b := range c.f.Blocks {
		b.Insts = slices.DeleteFunc(b.Insts, func(in amdgpu.Inst) bool { return in.Desc().IsMeta() || in.Op == op.BUNDLE })
		for i := range b.Insts {
			in := &b.Insts[i]
			lower.IndexedMove(in)
			if in.Flags &^= amdgpu.Bundled; !c.t.Encodes(in.Op) {
				return c.unsupported(in)
			}
			for j := range in.Args {
				in.Args[j].Flags &^= amdgpu.Dead | amdgpu.Killed | amdgpu.Internal
			}
		}
	}
	return nil
}

// repair inserts the waits. They can put a branch out of reach, and the jump that replaces it can need more of them.
func (c *compiler) repair() error {
	c.f.IsMIR = true // only a compiler's code may have its operands moved
	defer func() { c.f.IsMIR = false }()
	for {
		repaired, err := hazard.Repair(c.f, hazard.Options{Profile: diag.Strict})
		if err != nil {
			return c.wrap(err)
		}
		relaxed, err := flow.Relax(c.f, amdgpu.NoReg)
		if errors.Is(err, flow.ErrNoScratch) {
			relaxed, err = flow.Relax(c.f, c.idleSGPRs())
		}
		switch {
		case err != nil:
			return refuse(c.f.Pos, "%s has a branch that does not reach its target: %v", c.f.Name, err)
		case relaxed > 0:
		case len(repaired.Remaining) > 0: // what is only suspected, and no wait cures, is no reason to refuse
			return c.note(hazard.Check(c.f, hazard.Options{}))
		default:
			return nil
		}
	}
}

// idleSGPRs returns four SGPRs in a row that the code never names, or NoReg.
func (c *compiler) idleSGPRs() amdgpu.Reg {
	const count = 4
	b, _ := c.newBudget() // allocating would have failed with its error
	for first := 0; first+count <= b.sgprs; first += count {
		r := amdgpu.SGPR(first, count)
		if b.allows(r) && b.allows(r.Slice(count-1, 1)) && !c.names(func(o amdgpu.Operand) bool { return r.Overlaps(o.Reg()) }) {
			return r
		}
	}
	return amdgpu.NoReg
}

// note keeps the findings that are no errors for the result.
func (c *compiler) note(findings []diag.Finding) error {
	for _, finding := range findings {
		if finding.Severity == diag.SeverityError {
			return refuse(finding.At.Pos, "the compiled code breaks %s: %s", finding.Rule.ID, finding.Message)
		}
	}
	c.result.Findings = append(c.result.Findings, findings...)
	return nil
}

// describe completes a kernel's descriptor and metadata.
func (c *compiler) describe() error {
	d := c.countRegisters()
	if c.f.Kind != amdgpu.Kernel {
		return nil
	}
	if c.f.Descriptor, d.Launch = d, c.launch; c.launch == nil {
		return nil
	}
	vgprs := max(d.VGPRs, d.AGPRs)
	var accumErr error
	if d.AccumOffset > 0 {
		accumErr = c.launch.Set(launch.AccumOffset, d.AccumOffset)
	}
	if d.AGPRs == 0 {
		d.AccumOffset = 0 // or the VGPRs up to it would count as used
	} else if d.AccumOffset > 0 {
		vgprs = d.AccumOffset + d.AGPRs
	}
	stated, err := c.launch.Metadata()
	if err := errors.Join(err, accumErr,
		c.launch.SetRegisters(vgprs, d.SGPRs+d.ReservedSGPRs), c.launch.Set(launch.PrivateSegmentSize, c.result.ScratchBytes)); err != nil {
		return c.wrap(err)
	}
	if stated != nil {
		m := *stated
		m.VGPRs, m.AGPRs, m.SGPRs, m.PrivateSegmentSize = vgprs, c.result.AGPRs, d.SGPRs+d.ReservedSGPRs, c.result.ScratchBytes
		c.launch.SetMetadata(func() (*launch.Metadata, error) { return &m, nil })
	}
	return nil
}

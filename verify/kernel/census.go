package kernel

import (
	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/launch"
	"github.com/siren/siren/amdgpu/op"
)

// A census lists the instructions that some rule is about, so that no rule needs a walk of its own to find them.
// It has only those that can run, in the order of the layout.
type census struct {
	entries   []int  // the blocks in which a wave can start
	isReached []bool // by block

	compares, carries, inlineAsm    []flow.Site
	execTests, execWrites, padding  []flow.Site
	scratch, buffers, flatStores    []flow.Site
	laneWrites, laneReads, settings []flow.Site
	// opaque instructions may read and write registers that they do not name.
	opaque []flow.Site
	// losesControl says that the graph lacks some edges.
	losesControl bool
	// hasUnknownWords says that what follows one may be only its second half.
	hasUnknownWords bool
	needsM0         bool // whether it is part of some address
}

func (c *checker) takeCensus() {
	c.findReached()
	for block, b := range c.Function.Blocks {
		if !c.isReached[block] {
			continue
		}
		for i := range b.Insts {
			in, at := &b.Insts[i], flow.Site{Block: int32(block), Index: int32(i)}
			if list := c.listFor(in); list != nil {
				*list = append(*list, at)
			}
			if in.Is(amdgpu.InlineAsm) {
				c.inlineAsm = append(c.inlineAsm, at)
			}
			if in.Is(amdgpu.Unresolved) && (in.Desc().IsBranch() || in.Desc().IsTerminator()) {
				c.losesControl = true
			}
		}
	}
}

// findReached also starts behind the header of a kernel that preloads arguments, where that only stops old firmware.
func (c *checker) findReached() {
	c.entries, c.isReached = []int{0}, make([]bool, len(c.Succs))
	if c.launch == nil || !c.launch.Has(launch.PreloadLength) || len(c.Succs) < 2 || len(c.Succs[0]) > 0 {
		for _, block := range c.Order[:c.NumReachable] {
			c.isReached[block] = true
		}
		return
	}
	c.entries, c.isReached[0], c.isReached[1] = append(c.entries, 1), true, true
	c.Solve(func(block int, mark func(int)) {
		for _, e := range c.Succs[block] {
			if c.isReached[block] && !c.isReached[e.To] {
				c.isReached[e.To] = true
				mark(e.To)
			}
		}
	})
}

func (c *checker) listFor(in *amdgpu.Inst) *[]flow.Site {
	d := in.Desc()
	if d.IsVMEM() || d.IsDS() {
		c.needsM0 = c.needsM0 || c.addressesByM0(d)
		return c.listForAccess(in, d)
	}
	if hiddenBanks(in) != 0 {
		c.needsM0, c.hasUnknownWords = true, c.hasUnknownWords || in.Op == op.Invalid
		return &c.opaque
	}
	switch d.Base() {
	case op.S_CBRANCH_EXECZ, op.S_CBRANCH_EXECNZ:
		return &c.execTests
	case op.S_MOV_B32, op.S_MOV_B64, op.S_AND_B32, op.S_AND_B64, op.S_XOR_B32, op.S_XOR_B64, op.S_ANDN2_B32, op.S_ANDN2_B64:
		if resultOf(in).Overlaps(amdgpu.EXEC) {
			return &c.execWrites
		}
	case op.S_AND_SAVEEXEC_B32, op.S_AND_SAVEEXEC_B64:
		return &c.execWrites
	case op.V_WRITELANE_B32, op.SI_SPILL_S32_TO_VGPR:
		return &c.laneWrites
	case op.V_READLANE_B32, op.SI_RESTORE_S32_FROM_VGPR:
		return &c.laneReads
	case op.S_CODE_END:
		return &c.padding
	case op.S_SETREG_B32, op.S_SETREG_IMM32_B32:
		return &c.settings
	default:
		if isCompare(d) {
			return &c.compares
		}
		if takesCarry(d) {
			return &c.carries
		}
	}
	return nil
}

func (c *census) listForAccess(in *amdgpu.Inst, d *amdgpu.Desc) *[]flow.Site {
	switch kind := d.Access().Kind; {
	case kind == amdgpu.NoAccess || len(in.Args) < len(d.Operands()):
		return nil
	case d.IsScratch():
		return &c.scratch
	case d.IsBuffer():
		return &c.buffers
	case kind != amdgpu.LoadAccess && d.IsFLAT() && !d.IsGlobal():
		return &c.flatStores
	}
	return nil
}

// isCompare also counts the tests of bits and of classes.
func isCompare(d *amdgpu.Desc) bool {
	switch d.Base() {
	case op.S_BITCMP0_B32, op.S_BITCMP1_B32, op.S_BITCMP0_B64, op.S_BITCMP1_B64,
		op.V_CMP_CLASS_F16_e64, op.V_CMP_CLASS_F32_e64, op.V_CMP_CLASS_F64_e64:
		return true
	}
	return d.IsCompare()
}

const allBanks = amdgpu.ScalarBank | amdgpu.VectorBanks

// hiddenBanks returns the banks in which an instruction may read and write other registers than it names.
func hiddenBanks(in *amdgpu.Inst) (banks amdgpu.Bank) {
	d := in.Desc()
	if in.Op == op.Invalid || d.IsInlineAsm() || d.IsCall() && !in.Is(amdgpu.Local) {
		return allBanks
	}
	for _, o := range in.Reach() {
		banks |= o.Reg().Bank()
	}
	if last := len(in.Args) - 1; last >= 0 && in.Args[last].Is(amdgpu.Indexed) {
		banks |= in.Args[last].Reg().Bank()
	}
	return banks
}

package kernel

import (
	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/launch"
	"github.com/siren/siren/amdgpu/op"
)

// A topic is a kind of instruction that some rule is about.
type topic uint8

const (
	unsorted topic = iota
	noTopic
	compares
	carries
	execTests
	execWrites
	padding
	laneWrites
	laneReads
	settings
	inlineAsm
	opaque // may read and write registers that they do not name
	scratchAccesses
	buffers
	flatStores
	numTopics

	// byOperands marks the opcodes whose instructions need a closer look.
	byOperands = numTopics
)

// A census lists the instructions of each topic, so that no rule needs a walk of its own to find them.
// It has only those that can run, in the order of the layout.
type census struct {
	entries   []int  // the blocks in which a wave can start
	isReached []bool // by block
	sites     [numTopics][]flow.Site
	// losesControl says that the graph lacks some edges.
	losesControl bool
	// hasUnknownWords says that what follows one may be only its second half.
	hasUnknownWords bool
	needsM0         bool // whether it is part of some address
	isRegular       bool // whether no instruction has a topic that its opcode cannot have
}

func (c *checker) takeCensus() {
	all := c.Census()
	c.census = census{sites: c.sites, isRegular: !all.HasIndexing && all.Flags&(amdgpu.InlineAsm|amdgpu.Unresolved) == 0}
	for topic := range c.sites {
		c.sites[topic] = c.sites[topic][:0]
	}
	c.findReached()
	for block, b := range c.Function.Blocks {
		if c.isReached[block] {
			c.sortBlock(int32(block), b.Insts)
		}
	}
}

func (c *checker) sortBlock(block int32, insts []amdgpu.Inst) {
	for i := c.nextWithTopic(insts, 0); i < len(insts); i = c.nextWithTopic(insts, i+1) {
		in, at := &insts[i], flow.Site{Block: block, Index: int32(i)}
		topic := c.topics[in.Desc().Code()]
		if topic == unsorted || topic == byOperands || in.Is(amdgpu.InlineAsm|amdgpu.Unresolved) || in.Extra != nil || isIndexed(in) {
			topic = c.lookCloser(in, at)
		}
		if topic != noTopic {
			c.sites[topic] = append(c.sites[topic], at)
		}
	}
}

// nextWithTopic passes over instructions that surely have none. It leaves their operands where they are, out of the cache.
func (c *checker) nextWithTopic(insts []amdgpu.Inst, i int) int {
	if !c.isRegular {
		return i
	}
	for i < len(insts) && insts[i].Op < op.Limit && c.topics[insts[i].Op] == noTopic {
		i++
	}
	return i
}

// lookCloser returns the topic of an instruction whose opcode is new, or does not tell it.
func (c *checker) lookCloser(in *amdgpu.Inst, at flow.Site) topic {
	d := in.Desc()
	if c.topics[d.Code()] == unsorted {
		c.topics[d.Code()] = topicOf(d)
	}
	if in.Is(amdgpu.InlineAsm) {
		c.sites[inlineAsm] = append(c.sites[inlineAsm], at)
	}
	c.losesControl = c.losesControl || in.Is(amdgpu.Unresolved) && (d.IsBranch() || d.IsTerminator())
	switch topic := c.topics[d.Code()]; {
	case d.IsVMEM() || d.IsDS():
		c.needsM0 = c.needsM0 || c.addressesByM0(d)
		return lo.Ternary(len(in.Args) < len(d.Operands()), noTopic, topicOfAccess(d))
	case hiddenBanks(in) != 0:
		c.needsM0, c.hasUnknownWords = true, c.hasUnknownWords || in.Op == op.Invalid
		return opaque
	case topic != byOperands:
		return topic
	}
	return lo.Ternary(mayEmptyMask(d) && resultOf(in).Overlaps(amdgpu.EXEC), execWrites, noTopic)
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

func topicOf(d *amdgpu.Desc) topic {
	switch d.Base() {
	case op.S_CBRANCH_EXECZ, op.S_CBRANCH_EXECNZ:
		return execTests
	case op.S_AND_SAVEEXEC_B32, op.S_AND_SAVEEXEC_B64:
		return execWrites
	case op.V_WRITELANE_B32, op.SI_SPILL_S32_TO_VGPR:
		return laneWrites
	case op.V_READLANE_B32, op.SI_RESTORE_S32_FROM_VGPR:
		return laneReads
	case op.S_CODE_END:
		return padding
	case op.S_SETREG_B32, op.S_SETREG_IMM32_B32:
		return settings
	}
	switch {
	case d.Code() == op.Invalid, d.IsInlineAsm(), d.IsCall(), mayEmptyMask(d), d.IsDS(), d.IsLDSTransfer(), d.IsVMEM() && topicOfAccess(d) != noTopic:
		return byOperands
	case isCompare(d):
		return compares
	case takesCarry(d):
		return carries
	}
	return noTopic
}

func mayEmptyMask(d *amdgpu.Desc) bool {
	switch d.Base() {
	case op.S_MOV_B32, op.S_MOV_B64, op.S_AND_B32, op.S_AND_B64, op.S_XOR_B32, op.S_XOR_B64, op.S_ANDN2_B32, op.S_ANDN2_B64:
		return true
	}
	return false
}

func topicOfAccess(d *amdgpu.Desc) topic {
	switch kind := d.Access().Kind; {
	case kind == amdgpu.NoAccess:
	case d.IsScratch():
		return scratchAccesses
	case d.IsBuffer():
		return buffers
	case kind != amdgpu.LoadAccess && d.IsFLAT() && !d.IsGlobal():
		return flatStores
	}
	return noTopic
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
	if isIndexed(in) {
		banks |= in.Args[len(in.Args)-1].Reg().Bank()
	}
	return banks
}

func isIndexed(in *amdgpu.Inst) bool {
	return len(in.Args) > 0 && in.Args[len(in.Args)-1].Is(amdgpu.Indexed)
}

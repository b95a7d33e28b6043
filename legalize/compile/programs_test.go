package compile_test

import (
	"math/rand/v2"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/build"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/legalize/compile"
)

// A crowd writes a random kernel that keeps many variables alive, as tuples, scalars and AGPRs, and assigns to them under
// every kind of control flow. At its end it stores them all.
type crowd struct {
	*compile.Kernel
	*rand.Rand
	t                *amdgpu.Target
	vectors, scalars []amdgpu.Operand
	lane             amdgpu.Operand
	mayMaskByHand    bool
}

func imm(value int) amdgpu.Operand { return amdgpu.Imm(int64(value)) }

func pick[T any](c *crowd, choices ...T) T { return choices[c.IntN(len(choices))] }

func newCrowd(t *amdgpu.Target, seed uint64, steps int) (*amdgpu.Function, error) {
	k, err := compile.NewKernel(t, compile.Signature{Name: "crowd", Parameters: []compile.Parameter{compile.Value("seed", 4)}})
	if err != nil {
		return nil, err
	}
	c := &crowd{Kernel: k, Rand: rand.New(rand.NewPCG(seed, 0)), t: t, lane: k.NewReg(amdgpu.VGPRBank, 32)}
	c.mayMaskByHand = c.IntN(3) == 0
	c.LaneID(c.lane)
	for range 3 + c.IntN(6) {
		c.declare(&c.scalars, amdgpu.ScalarBank, pick(c, 1, 1, 2, 4), k.Arguments[0])
		bank := lo.Ternary(t.HasReg(amdgpu.AGPR(0, 1)) && c.IntN(4) == 0, amdgpu.AGPRBank, amdgpu.VGPRBank)
		c.declare(&c.vectors, bank, pick(c, 1, 1, 1, 2, 3, 4), k.WorkItemID[0])
	}
	c.statements(steps, 2)
	c.storeAll()
	c.Return()
	return k.Function, k.Err()
}

func (c *crowd) declare(variables *[]amdgpu.Operand, bank amdgpu.Bank, dwords int, from amdgpu.Operand) {
	variable := c.NewReg(bank, 32*dwords)
	*variables = append(*variables, variable)
	for i := range dwords {
		c.Copy(c.part(variable, i, 1), c.Compute(lo.Ternary(bank == amdgpu.ScalarBank, op.S_XOR_B32, op.V_XOR_B32_e64), from, imm(int(c.Int32()))))
	}
}

func (c *crowd) part(variable amdgpu.Operand, first, count int) amdgpu.Operand {
	if 32*count == c.Function.Bits(variable) {
		return variable
	}
	return variable.Part(amdgpu.Dwords(first, count))
}

// some returns dwords of one of the variables, if one has that many.
func (c *crowd) some(variables []amdgpu.Operand, count int) (amdgpu.Operand, bool) {
	wide := lo.Filter(variables, func(v amdgpu.Operand, _ int) bool { return c.Function.Bits(v) >= 32*count })
	if len(wide) == 0 {
		return amdgpu.Operand{}, false
	}
	variable := pick(c, wide...)
	return c.part(variable, c.IntN(c.Function.Bits(variable)/32-count+1), count), true
}

func (c *crowd) vector() amdgpu.Operand { return lo.Must(c.some(c.vectors, 1)) }
func (c *crowd) scalar() amdgpu.Operand { return lo.Must(c.some(c.scalars, 1)) }

func (c *crowd) condition() amdgpu.Operand {
	return c.Compute(op.V_CMP_NE_U32_e64, imm(0), c.Compute(op.V_AND_B32_e64, imm(1<<c.IntN(5)), pick(c, c.lane, c.vector())))
}

func (c *crowd) statements(count, depth int) {
	for range count {
		if depth > 0 && c.IntN(5) == 0 {
			pick(c, c.divergentIf, c.divergentLoop, c.uniformLoop, c.maskByHand)(func() { c.statements(1+c.IntN(4), depth-1) })
		} else {
			pick(c, c.arithmetic, c.arithmetic, c.scalarArithmetic, c.copyTuple, c.swap, c.gather, c.crossLanes, c.shiftPair)()
		}
	}
}

func (c *crowd) arithmetic() {
	value := c.Compute(pick(c, op.V_XOR_B32_e64, op.V_SUB_CO_U32_e64, op.V_MUL_LO_U32_e64), c.vector(), pick(c, c.vector(), c.scalar()))
	c.Copy(c.vector(), c.Compute(op.V_BFI_B32_e64, pick(c, imm(0x0ff0f00f), c.vector()), value, c.vector()))
}

func (c *crowd) scalarArithmetic() {
	c.Emit(op.S_CMP_LT_U32, c.scalar(), c.scalar()) // spills must leave SCC alone
	c.Emit(op.S_ADDC_U32, c.scalar(), c.scalar(), c.scalar())
}

func (c *crowd) copyTuple() {
	count := 1 + c.IntN(3)
	if to, exists := c.some(c.vectors, count); exists {
		c.Copy(to, lo.Must(c.some(c.vectors, count)))
	}
}

func (c *crowd) swap() {
	variables := pick(c, c.vectors, c.scalars)
	x, y := lo.Must(c.some(variables, 1)), lo.Must(c.some(variables, 1))
	saved := c.NewReg(c.Function.Banks(x), 32)
	c.Copy(saved, x)
	c.Copy(x, y)
	c.Copy(y, saved)
}

func (c *crowd) gather() {
	if to := pick(c, c.vectors...); c.Function.Bits(to) > 32 {
		operands := []amdgpu.Operand{c.NewReg(amdgpu.VGPRBank, c.Function.Bits(to))}
		for i := range c.Function.Bits(to) / 32 {
			operands = append(operands, c.vector(), amdgpu.Dwords(i, 1).Operand())
		}
		c.Emit(op.REG_SEQUENCE, operands...)
		c.Copy(to, operands[0])
	}
}

func (c *crowd) shiftPair() {
	if from, exists := c.some(c.vectors, 2); exists && c.t.Encodes(op.V_LSHRREV_B64_e64) {
		c.Copy(lo.Must(c.some(c.vectors, 2)), c.Compute(op.V_LSHRREV_B64_e64, imm(1), from))
	}
}

// crossLanes writes and reads a lane whether or not it is active.
func (c *crowd) crossLanes() {
	lane, carrier := imm(c.IntN(c.t.WaveSize())), c.NewReg(amdgpu.VGPRBank, 32)
	c.Emit(op.IMPLICIT_DEF, carrier)
	c.Emit(op.V_WRITELANE_B32, carrier, c.scalar(), lane, carrier)
	c.Copy(c.scalar(), c.Compute(op.V_READLANE_B32, carrier, lane))
}

func (c *crowd) divergentIf(body func()) { c.If(c.condition(), body, pick(c, body, nil)) }

// divergentLoop also sets a register only in the loop, which each lane then reads as it left it.
func (c *crowd) divergentLoop(body func()) {
	left := c.Compute(op.V_AND_B32_e64, imm(3), c.vector())
	var last amdgpu.Operand
	c.Loop(func() amdgpu.Operand {
		body()
		last = c.Compute(op.V_NOT_B32_e64, c.vector())
		c.Add(left, left, imm(-1))
		again := c.NewMask()
		c.Compare(again, imm(0), build.Less, left)
		return again
	})
	c.Copy(c.vector(), last)
}

func (c *crowd) uniformLoop(body func()) {
	rounds := c.Compute(op.S_MOV_B32, imm(2))
	head := c.NewBlock()
	body()
	c.Emit(op.S_SUB_I32, rounds, rounds, imm(1))
	c.Emit(op.S_CMP_LG_U32, rounds, imm(0))
	flow.SetBranch(c.Function, c.Block, flow.JumpIf(flow.IfSCCNotZero, head.ID))
	c.NewBlock()
}

// maskByHand switches lanes off with no branch around the code that they skip.
func (c *crowd) maskByHand(body func()) {
	if !c.mayMaskByHand {
		body()
		return
	}
	saved := c.NewMask()
	c.Emit(c.t.ForWave(op.S_AND_SAVEEXEC_B32, op.S_AND_SAVEEXEC_B64), saved, c.condition())
	body()
	c.Copy(c.t.EXEC().Operand(), saved)
}

func (c *crowd) storeAll() {
	code := op.DS_WRITE_B32_gfx9
	if !c.t.Encodes(code) {
		code = op.DS_WRITE_B32
		c.Constant(amdgpu.M0.Operand(), -1)
	}
	address, offset := c.Compute(op.V_LSHLREV_B32_e64, imm(2), c.lane), 0
	for _, variable := range append(c.vectors, c.scalars...) {
		for i := range c.Function.Bits(variable) / 32 {
			c.Emit(code, address, c.part(variable, i, 1), imm(offset))
			offset += 4 * c.t.WaveSize()
		}
	}
}

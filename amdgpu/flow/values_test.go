package flow_test

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/alu"
	"github.com/siren/siren/amdgpu/amdgputest"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/op"
)

// atEnd returns what a register holds before the last instruction of a run.
func (r *flatRun) atEnd(reg amdgpu.Reg) flow.Value {
	r.add(op.S_ENDPGM, 0).resolve()
	last := len(r.f.Blocks) - 1
	return flow.Prepare(r.f).Values(reg, amdgpu.SCC).At(flow.Site{Block: int32(last), Index: int32(len(r.f.Blocks[last].Insts) - 1)}, reg)
}

func TestValuesFollowArithmeticAndJoins(t *testing.T) {
	s0, s1 := single(0), single(1)
	rangeOf := func(r *flatRun) [2]uint32 {
		low, high := r.atEnd(s0).Range()
		return [2]uint32{low, high}
	}
	run := func() *flatRun { return newFlatRun(t, amdgpu.Kernel) }
	assert.Equal(t, [2]uint32{1024, 1024}, rangeOf(run().add(op.S_MOV_B32, s1, 16).add(op.S_MUL_I32, s0, s1, 64)))
	assert.Equal(t, [2]uint32{8, 1028}, rangeOf(run().add(op.S_AND_B32, s0, s1, 255).add(op.S_LSHL_B32, s0, s0, 2).add(op.S_ADD_U32, s0, s0, 8)))
	assert.Equal(t, [2]uint32{3, 9}, rangeOf(run().add(op.S_MOV_B32, s0, 3).add(op.S_CBRANCH_VCCZ, 1).add(op.S_MOV_B32, s0, 9)))
	assert.Equal(t, [2]uint32{0, 99}, rangeOf(run().add(op.S_CMP_LT_U32, s0, 100).add(op.S_CBRANCH_SCC1, 1).add(op.S_MOV_B32, s0, 0)))
	assert.Equal(t, [2]uint32{0, 1<<32 - 1}, rangeOf(run().add(op.S_MOV_B32, s0, 0).add(op.S_ADD_U32, s0, s0, 4).add(op.S_CBRANCH_VCCZ, 0xfffe)))
	assert.Equal(t, [2]uint32{0, 1<<32 - 1}, rangeOf(run().add(op.S_MOV_B32, s0, 0).add(op.S_SWAPPC_B64, pair(30), pair(4))), "a callee may change it")
}

func TestValuesFollowAnArgumentThroughALane(t *testing.T) {
	v := amdgpu.VGPR(3, 1)
	spill := func() *flatRun {
		return newFlatRun(t, amdgpu.Kernel).add(op.S_ADD_U32, single(4), single(4), 16).add(op.V_WRITELANE_B32, v, single(4), 7)
	}
	from, offset, ok := spill().add(op.V_WRITELANE_B32, v, 0, 8).add(op.V_READLANE_B32, single(9), v, 7).atEnd(single(9)).Entry()
	require.True(t, ok)
	assert.Equal(t, single(4), from)
	assert.EqualValues(t, 16, offset)
	_, _, ok = spill().add(op.V_MOV_B32_e32, v, 0).add(op.V_READLANE_B32, single(9), v, 7).atEnd(single(9)).Entry()
	assert.False(t, ok)
}

func TestValuesOfLanes(t *testing.T) {
	v := amdgpu.VGPR(1, 1)
	address := newFlatRun(t, amdgpu.Kernel).add(op.V_LSHLREV_B32_e32, v, 2, amdgpu.VGPR(0, 1)).add(op.V_ADD_U32_e32, v, 64, v).atEnd(v)
	first, isKnown := address.InFirstWorkItem()
	_, isConstant := address.Constant()
	assert.True(t, isKnown && first == 64 && !isConstant)

	low, high := newFlatRun(t, amdgpu.Kernel).add(op.V_MOV_B32_e32, v, 50).add(op.S_MOV_B64, amdgpu.EXEC, pair(4)).
		add(op.V_MOV_B32_e32, v, 1).atEnd(v).Range()
	assert.Equal(t, [2]uint32{1, 50}, [2]uint32{low, high}, "inactive lanes keep what they had")
}

const numRandomRegs = 4

// randomScalarProgram computes with few registers and small numbers, so that its conditions depend on each other.
func randomScalarProgram(t *testing.T, random *rand.Rand) *amdgpu.Function {
	f := &amdgpu.Function{Target: amdgputest.Target(t, "gfx900"), Kind: amdgpu.Kernel}
	reg := func() amdgpu.Operand { return single(random.IntN(numRandomRegs)).Operand() }
	source := func() amdgpu.Operand {
		return [...]amdgpu.Operand{reg(), amdgpu.Imm(int64(random.IntN(6) - 1)), amdgpu.Imm(int64(smallOrEdge(random)))}[random.IntN(3)]
	}
	wide := func() amdgpu.Operand {
		return [...]amdgpu.Operand{pair(0).Operand(), pair(2).Operand(), amdgpu.VCC.Operand()}[random.IntN(3)]
	}
	pick := func(codes ...op.Code) op.Code { return codes[random.IntN(len(codes))] }
	count := 3 + random.IntN(6)
	for range count {
		b := f.NewBlock()
		for range random.IntN(3) {
			b.Insts = append(b.Insts, [...]amdgpu.Inst{
				f.Build(pick(op.S_MOV_B32, op.S_NOT_B32, op.S_ABS_I32), reg(), source()),
				f.Build(pick(op.S_ADD_U32, op.S_ADD_I32, op.S_SUB_U32, op.S_ADDC_U32, op.S_SUBB_U32, op.S_MUL_I32, op.S_CSELECT_B32), reg(), source(), source()),
				f.Build(pick(op.S_AND_B32, op.S_ANDN2_B32, op.S_OR_B32, op.S_XOR_B32, op.S_MIN_U32, op.S_MIN_I32), reg(), source(), source()),
				f.Build(pick(op.S_LSHL_B32, op.S_LSHR_B32, op.S_ASHR_I32, op.S_BFE_U32), reg(), reg(), source()),
				f.Build(pick(op.S_AND_B64, op.S_OR_B64, op.S_ANDN2_B64, op.S_CSELECT_B64, op.S_XOR_B64), wide(), wide(), wide()),
			}[random.IntN(5)])
		}
		if random.IntN(4) > 0 {
			b.Insts = append(b.Insts, f.Build(pick(op.S_CMP_EQ_U32, op.S_CMP_LG_I32, op.S_CMP_LT_U32, op.S_CMP_GE_I32, op.S_CMP_GT_I32, op.S_BITCMP1_B32), source(), source()))
		}
		branch := pick(op.S_CBRANCH_SCC0, op.S_CBRANCH_SCC1, op.S_CBRANCH_SCC1, op.S_CBRANCH_VCCZ)
		b.Insts = append(b.Insts, f.Build(branch, amdgpu.BlockID(random.IntN(count+1)).Operand()))
	}
	f.NewBlock().Insts = []amdgpu.Inst{f.Build(op.S_ENDPGM, amdgpu.Imm(0))}
	return f
}

func smallOrEdge(random *rand.Rand) uint32 {
	return [...]uint32{0, 0, 0, 1 << 31, 3 << 16, random.Uint32()}[random.IntN(6)] + uint32(random.IntN(6)-2)
}

// scalars runs a program on numbers.
type scalars map[amdgpu.Reg]uint32

func (s scalars) read(o amdgpu.Operand) (value uint64) {
	for i := range o.Reg().Dwords() {
		value |= uint64(s[o.Reg().Slice(i, 1)]) << (32 * i)
	}
	return value | uint64(o.Imm())
}

func (s scalars) run(t *testing.T, f *amdgpu.Function, in *amdgpu.Inst) {
	var x alu.Inst
	require.True(t, x.Decode(f, in))
	result, flag := x.Compute(&alu.Inputs{Sources: [3]uint64{s.read(x.Sources[0]), s.read(x.Sources[1])}, Flag: s[amdgpu.SCC] != 0})
	for i := range x.Result.Reg().Dwords() {
		s[x.Result.Reg().Slice(i, 1)] = uint32(result >> (32 * i))
	}
	if x.FlagOut.IsReg() {
		s[amdgpu.SCC] = map[bool]uint32{true: 1}[flag]
	}
}

func (s scalars) takes(branch op.Code) bool {
	if branch == op.S_CBRANCH_VCCZ {
		return s.read(amdgpu.VCC.Operand()) == 0
	}
	return (s[amdgpu.SCC] != 0) == (branch == op.S_CBRANCH_SCC1)
}

func TestValuesAndViewsAllowForEveryRun(t *testing.T) {
	const programs, runs, mostBlocks = 1500, 12, 25
	random, pruned := rand.New(rand.NewPCG(1, 2)), 0
	regs := []amdgpu.Reg{single(0), single(1), single(2), single(3), amdgpu.VCCLo, amdgpu.VCCHi}
	for range programs {
		f := randomScalarProgram(t, random)
		p, branches := flow.Prepare(f), map[*amdgpu.Inst]bool{}
		for _, b := range f.Blocks {
			branches[&b.Insts[len(b.Insts)-1]] = random.IntN(4) > 0
		}
		values, view := p.Values(append(regs, amdgpu.SCC)...), p.WithoutContradictions(branches, nil)
		if view != p {
			pruned++
		}
		for range runs {
			s := scalars{amdgpu.SCC: random.Uint32N(2)}
			for _, r := range regs {
				s[r] = smallOrEdge(random)
			}
			first := maps.Clone(s)
			for node, steps := 0, 0; steps < mostBlocks && len(view.Function.Blocks[node].Insts) > 0; steps++ {
				b := view.Function.Blocks[node]
				for _, r := range regs {
					v := values.At(flow.Site{Block: int32(b.ID)}, r)
					low, high := v.Range()
					from, offset, isArgument := v.Entry()
					require.True(t, low <= s[r] && s[r] <= high && (!isArgument || s[r] == first[from]+uint32(offset)), "%s in block %d of %s", r, b.ID, text{f})
				}
				last := len(b.Insts) - 1
				if b.Insts[last].Op == op.S_ENDPGM {
					break
				}
				for i := range last {
					s.run(t, f, &b.Insts[i])
				}
				edge := slices.IndexFunc(view.Succs[node], func(e flow.Edge) bool { return e.Taken == s.takes(b.Insts[last].Op) })
				require.GreaterOrEqual(t, edge, 0, "the view lacks an edge from block %d of %s", b.ID, text{f})
				node = view.Succs[node][edge].To
			}
		}
	}
	assert.Greater(t, pruned, programs/2)
}

func TestPartsOfAViewHaveOnlyItsEdges(t *testing.T) {
	type edge struct {
		from, to *amdgpu.Block
		isTaken  bool
	}
	edgesOf := func(p *flow.Prepared) []edge {
		return lo.Map(slices.Concat(p.Succs...), func(e flow.Edge, _ int) edge {
			return edge{p.Function.Blocks[e.From], p.Function.Blocks[e.To], e.Taken}
		})
	}
	const programs = 300
	random, shown := rand.New(rand.NewPCG(3, 4)), 0
	for range programs {
		f := randomScalarProgram(t, random)
		p := flow.Prepare(f)
		branches := lo.SliceToMap(f.Blocks, func(b *amdgpu.Block) (*amdgpu.Inst, bool) { return &b.Insts[len(b.Insts)-1], true })
		whole := p.WithoutContradictions(branches, nil)
		var parts [][]edge
		again := p.WithoutContradictions(branches, func(part *flow.Prepared) bool {
			parts = append(parts, edgesOf(part))
			return false
		})
		require.True(t, slices.Equal(edgesOf(whole), edgesOf(again)))
		for _, part := range parts {
			shown++
			require.True(t, lo.Every(edgesOf(whole), part))
			require.Same(t, p, p.WithoutContradictions(branches, func(*flow.Prepared) bool { return true }))
		}
	}
	assert.Greater(t, shown, programs/10)
}

// text prints a function, if a test fails.
type text struct{ *amdgpu.Function }

func (t text) String() (lines string) {
	for _, b := range t.Blocks {
		lines += "\n" + b.ID.Operand().String()
		for i := range b.Insts {
			lines += "\n  " + b.Insts[i].String()
		}
	}
	return lines
}

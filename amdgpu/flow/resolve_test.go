package flow_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/amdgputest"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/op"
)

// A flatRun is code under construction. Its instructions are all one word long, and their Pos is their index.
type flatRun struct {
	f    *amdgpu.Function
	code flow.Code
}

func newFlatRun(tb testing.TB, kind amdgpu.FunctionKind) *flatRun {
	f := &amdgpu.Function{Target: amdgputest.Target(tb, "gfx900"), Kind: kind}
	return &flatRun{f, flow.Code{Addresses: []uint64{0xffff_fff8}}} // addresses carry into their high word
}

// add takes registers, constants and operands.
func (r *flatRun) add(code op.Code, args ...any) *flatRun {
	operands := make([]amdgpu.Operand, len(args))
	for i, a := range args {
		switch a := a.(type) {
		case int:
			operands[i] = amdgpu.Imm(int64(a))
		case amdgpu.Reg:
			operands[i] = a.Operand()
		case amdgpu.Operand:
			operands[i] = a
		}
	}
	in := r.f.Build(code, operands...)
	in.Pos = diag.Pos(len(r.code.Insts))
	r.code.Addresses = append(r.code.Addresses, r.code.Addresses[len(r.code.Insts)]+4)
	r.code.Insts = append(r.code.Insts, in)
	return r
}

// resolve lists the jumps as "from>to", then the instructions that were left unresolved as "index?".
func (r *flatRun) resolve() []string {
	flow.Resolve(r.f, r.code)
	var found []string
	for _, edges := range flow.NewGraph(r.f).Succs {
		for _, e := range edges {
			if to := r.f.Blocks[e.To].Insts; e.Taken && len(to) > 0 {
				found = append(found, fmt.Sprint(r.f.Blocks[e.From].Insts[e.Exit-1].Pos, ">", to[0].Pos))
			}
		}
	}
	for in := range flow.Unresolved(r.f) {
		found = append(found, fmt.Sprint(in.Pos, "?"))
	}
	return found
}

func pair(first int) amdgpu.Reg   { return amdgpu.SGPR(first, 2) }
func single(first int) amdgpu.Reg { return amdgpu.SGPR(first, 1) }

func TestResolveBranches(t *testing.T) {
	r := newFlatRun(t, amdgpu.Kernel).add(op.S_NOP, 0).add(op.S_CBRANCH_SCC0, 0xfffe).add(op.S_CBRANCH_SCC1, 1).
		add(op.S_CBRANCH_VCCZ, 100).add(op.S_BRANCH, amdgpu.BlockID(1).Operand()).add(op.S_ENDPGM, 0)
	r.code.Labels = []flow.Label{{Index: 6, Name: "end"}, {Index: 3, Name: "again"}}
	assert.Equal(t, []string{"1>0", "2>4", "4>3", "3?"}, r.resolve())
	assert.Equal(t, "end", r.f.Blocks[len(r.f.Blocks)-1].Label)
	assert.Equal(t, 6, r.f.NumInsts())
}

func TestResolveSetOfTargets(t *testing.T) {
	r := newFlatRun(t, amdgpu.Kernel).add(op.S_GETPC_B64, pair(4)).add(op.S_ADD_U32, single(4), single(4), 24).
		add(op.S_CBRANCH_VCCZ, 1).add(op.S_ADDK_I32, single(4), single(4), 4).add(op.S_MOV_B64, pair(6), pair(4)).
		add(op.S_SETPC_B64, pair(6)).add(op.S_NOP, 0).add(op.S_NOP, 0).add(op.S_ENDPGM, 0)
	assert.Equal(t, []string{"2>4", "5>7", "5>8"}, r.resolve())
}

func TestResolveTableOfJumps(t *testing.T) {
	table := func(bound func(*flatRun)) []string {
		r := newFlatRun(t, amdgpu.Kernel)
		bound(r)
		r.add(op.S_LSHL_B32, single(0), single(0), 3).add(op.S_GETPC_B64, pair(4)).add(op.S_ADD_U32, single(4), single(4), single(0)).
			add(op.S_ADD_U32, single(4), single(4), 12).add(op.S_SETPC_B64, pair(4))
		for range 3 {
			r.add(op.S_NOP, 0).add(op.S_ENDPGM, 0)
		}
		return r.resolve()
	}
	assert.Equal(t, []string{"5>6", "5>8"}, table(func(r *flatRun) { r.add(op.S_AND_B32, single(0), single(0), 1) }))
	assert.Equal(t, []string{"1>12", "6>7", "6>9", "6>11"},
		table(func(r *flatRun) { r.add(op.S_CMP_GT_U32, single(0), 2).add(op.S_CBRANCH_SCC1, 10) }))
	assert.Equal(t, []string{"5?"}, table(func(r *flatRun) { r.add(op.S_NOP, 0) }))
}

func TestResolveLongBranchThatTestsItsSign(t *testing.T) {
	r := newFlatRun(t, amdgpu.Fragment)
	r.code.Labels = []flow.Label{{Index: 10, Name: "far"}}
	r.add(op.S_GETPC_B64, pair(0)).add(op.S_ADD_I32, single(8), r.f.NewSymbol(amdgpu.Symbol{Name: "far"}), 4).
		add(op.S_CMP_GE_I32, single(8), 0).add(op.S_CBRANCH_SCC1, 3).
		add(op.S_ABS_I32, single(8), single(8)).add(op.S_SUB_U32, single(0), single(0), single(8)).add(op.S_SETPC_B64, pair(0)).
		add(op.S_ADD_U32, single(0), single(0), single(8)).add(op.S_SETPC_B64, pair(0)).add(op.S_NOP, 0).add(op.S_ENDPGM, 0)
	assert.Equal(t, []string{"3>7", "8>10"}, r.resolve())
}

func callsOfOneSubroutine(tb testing.TB, calls int) *flatRun {
	r := newFlatRun(tb, amdgpu.Kernel)
	for i := range calls {
		r.add(op.S_CALL_B64, pair(30), calls-i)
	}
	return r.add(op.S_ENDPGM, 0).add(op.S_NOP, 0).add(op.S_SETPC_B64, pair(30))
}

func TestResolveSubroutine(t *testing.T) {
	r := callsOfOneSubroutine(t, 2)
	assert.ElementsMatch(t, []string{"0>3", "1>3", "4>1", "4>2"}, r.resolve())
	assert.True(t, r.f.Blocks[0].Insts[0].Is(amdgpu.Local))
	assert.Len(t, flow.NewGraph(r.f).Succs[0], 1, "a call does not fall through")
	assert.Len(t, callsOfOneSubroutine(t, 5000).resolve(), 2*5000)
}

func TestResolveTellsExitsApart(t *testing.T) {
	exit := func(kind amdgpu.FunctionKind, build func(*flatRun)) string {
		r := newFlatRun(t, kind)
		build(r)
		r.resolve()
		last := r.code.Insts[len(r.code.Insts)-1]
		kinds := []bool{last.Desc().IsReturn(), last.Is(amdgpu.TailCall), last.Is(amdgpu.Unresolved), true}
		return []string{"return", "tail call", "unresolved", "other"}[slices.Index(kinds, true)]
	}
	restored := func(r *flatRun) {
		r.add(op.V_READLANE_B32, single(30), amdgpu.VGPR(0, 1), 0).add(op.S_SETPC_B64, pair(30))
	}
	far := func(r *flatRun) {
		r.add(op.S_GETPC_B64, pair(4)).add(op.S_ADD_U32, single(4), single(4), 4096).add(op.S_SETPC_B64, pair(4))
	}
	throughTable := func(r *flatRun) {
		r.add(op.S_GETPC_B64, pair(4)).add(op.S_ADD_U32, single(4), single(4), r.f.NewSymbol(amdgpu.Symbol{Name: "g"})).
			add(op.S_LOAD_DWORDX2_IMM, pair(6), pair(4), 0).add(op.S_SETPC_B64, pair(6))
	}
	computed := func(r *flatRun) {
		r.add(op.S_GETPC_B64, pair(30)).add(op.S_ADD_U32, single(30), single(30), single(0)).add(op.S_SETPC_B64, pair(30))
	}
	spilled := func(r *flatRun) {
		r.add(op.V_WRITELANE_B32, amdgpu.VGPR(0, 1), single(30), 3).add(op.S_SWAPPC_B64, pair(30), pair(8)).
			add(op.V_READLANE_B32, single(4), amdgpu.VGPR(0, 1), 3).add(op.S_SETPC_B64, pair(4))
	}
	replaced := func(r *flatRun) { r.add(op.S_MOV_B64, pair(30), pair(4)).add(op.S_SETPC_B64, pair(30)) }
	assert.Equal(t, "return", exit(amdgpu.Callable, spilled))
	assert.Equal(t, "return", exit(amdgpu.Callable, func(r *flatRun) { r.add(op.S_SETPC_B64, pair(18)) }))
	assert.Equal(t, "tail call", exit(amdgpu.Callable, replaced))
	for _, distance := range []amdgpu.Operand{amdgpu.Imm(8), single(4).Operand()} {
		skipping := func(r *flatRun) { r.add(op.S_ADD_U32, single(30), single(30), distance).add(op.S_SETPC_B64, pair(30)) }
		assert.Equal(t, "unresolved", exit(amdgpu.Callable, skipping))
	}
	assert.Equal(t, "tail call", exit(amdgpu.Shader, far))
	passed := func(r *flatRun) { r.add(op.S_SETPC_B64, pair(4)) }
	assert.Equal(t, "return", exit(amdgpu.Callable, restored))
	assert.Equal(t, "unresolved", exit(amdgpu.Kernel, restored))
	assert.Equal(t, "tail call", exit(amdgpu.Callable, far))
	assert.Equal(t, "unresolved", exit(amdgpu.Kernel, far))
	assert.Equal(t, "tail call", exit(amdgpu.Callable, throughTable))
	assert.Equal(t, "unresolved", exit(amdgpu.Callable, computed))
	assert.Equal(t, "tail call", exit(amdgpu.Callable, passed))
	assert.Equal(t, "unresolved", exit(amdgpu.Fragment, passed))
}

func TestResolveJumpThroughTheLinkRegister(t *testing.T) {
	addressInto := func(first int) *flatRun {
		return newFlatRun(t, amdgpu.Callable).add(op.S_GETPC_B64, pair(first)).add(op.S_ADD_U32, single(first), single(first), 16).
			add(op.S_ADDC_U32, single(first+1), single(first+1), 0)
	}
	jump := func(r *flatRun) []string {
		return r.add(op.S_SETPC_B64, pair(30)).add(op.S_ENDPGM, 0).resolve()
	}
	assert.Empty(t, jump(addressInto(4).add(op.S_NOP, 0)), "a return")
	assert.Equal(t, []string{"4>5"}, jump(addressInto(30).add(op.S_NOP, 0)))
	assert.Equal(t, []string{"4>5"}, jump(addressInto(4).add(op.S_MOV_B64, pair(30), pair(4))))
}

func TestResolveSkippedCode(t *testing.T) {
	v := amdgpu.VGPR(0, 1)
	r := newFlatRun(t, amdgpu.Kernel).add(op.S_SETVSKIP, single(0), 0).add(op.V_MOV_B32_e32, v, 0).add(op.S_SETVSKIP, 0, 0).
		add(op.S_SETVSKIP, 1, 0).add(op.V_NOP_e32).add(op.S_NOP, 0).add(op.DS_READ_B32_gfx9, v, v).add(op.S_SETVSKIP, 0, 0)
	assert.Equal(t, []string{"0>2", "3?"}, r.resolve())
}

func TestResolveIndexedRegisters(t *testing.T) {
	v := func(n int) amdgpu.Reg { return amdgpu.VGPR(n, 1) }
	r := newFlatRun(t, amdgpu.Kernel).add(op.S_SET_GPR_IDX_ON, 3, 1).add(op.V_MOV_B32_e32, v(1), v(4)).
		add(op.S_SET_GPR_IDX_IDX, single(0)).add(op.V_MOV_B32_e32, v(1), v(4)).
		add(op.S_AND_B32, single(0), single(0), 4).add(op.S_SET_GPR_IDX_IDX, single(0)).add(op.V_MOV_B32_e32, v(1), v(4)).
		add(op.S_SET_GPR_IDX_OFF).add(op.V_MOV_B32_e32, v(1), v(4))
	assert.Empty(t, r.resolve())
	indexed := func(r amdgpu.Reg) amdgpu.Operand { return r.Operand().With(amdgpu.Implicit | amdgpu.Indexed) }
	assert.Contains(t, r.code.Insts[1].AppendUses(nil, r.f.Target), v(7))
	assert.Equal(t, []amdgpu.Operand{indexed(amdgpu.VGPR(5, 32)).With(amdgpu.Undef)}, r.code.Insts[3].Reach())
	assert.Equal(t, []amdgpu.Operand{indexed(v(4)), indexed(v(8))}, r.code.Insts[6].Reach())
	assert.Empty(t, r.code.Insts[8].Reach())
}

func BenchmarkResolveCalls(b *testing.B) {
	for _, calls := range []int{500, 5000} {
		b.Run(fmt.Sprint(calls), func(b *testing.B) {
			for b.Loop() {
				r := callsOfOneSubroutine(b, calls)
				flow.Resolve(r.f, r.code)
			}
		})
	}
}

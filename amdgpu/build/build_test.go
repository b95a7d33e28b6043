package build_test

import (
	"math"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/require"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/amdgputest"
	"github.com/siren/siren/amdgpu/build"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/verify/emu"
)

func checkCopyBetweenAllBanks(t *bench) {
	for to, dstBank := range t.banks() {
		for from, srcBank := range t.banks() {
			for _, dwords := range []int{1, 2, 3, 4, 8, 16} {
				for _, first := range [][2]int{{4, 8}, {8, 4}, {5, 4}, {4, 5}, {4, 4}, {5, 7}} {
					dst, src := dstBank(first[0], dwords), srcBank(first[1], dwords)
					b := t.builder()
					b.Function.IsMIR = first[0]%4 == 0 && first[1]%4 == 0 // MIR has no name for an odd scalar tuple
					if b.Copy(dst, src); to == 0 && from != 0 {
						require.ErrorIs(t, b.Err(), build.ErrIllegal)
						require.Empty(t, b.Block.Insts)
						continue
					}
					t.expect(b, dst, valueOf(src), nil)
				}
			}
		}
	}
}

func checkCopyConditions(t *bench) {
	for _, dst := range []amdgpu.Operand{s(3, 1), s(4, 2), v(1, 1), t.target.VCC().Operand()} {
		for bit := range uint64(2) {
			b := t.builder()
			b.Copy(dst, scc)
			t.expect(b, dst, valueOf(imm(int64(bit))), func(w *emu.Wave) { w.Set(amdgpu.SCC, bit) })
		}
	}
	for _, src := range []amdgpu.Operand{s(4, 1), s(4, 2)} {
		for _, held := range []uint64{0, 2, 1 << (src.Reg().Bits() - 1)} {
			b := t.builder()
			b.Copy(scc, src)
			t.expect(b, scc, valueOf(imm(int64(min(held, 1)))), func(w *emu.Wave) { w.Set(src.Reg(), held) })
		}
	}
	b, vcc := t.builder(), t.target.VCC().Operand()
	b.Copy(vcc, v(2, 1))
	t.expect(b, vcc, valueOf(imm(2)), func(w *emu.Wave) {
		w.Set(v(2, 1).Reg(), 0)
		w.SetLane(v(2, 1).Reg(), 1, 9)
	})
}

func checkCopyHalves(t *bench) {
	for _, to := range []amdgpu.SubReg{amdgpu.LowHalf, amdgpu.HighHalf} {
		for _, from := range []amdgpu.SubReg{amdgpu.LowHalf, amdgpu.HighHalf} {
			b := t.builder()
			if b.Copy(v(1, 1).Part(to), v(2, 1).Part(from)); t.target.Generation() < 8 {
				require.ErrorIs(t, b.Err(), build.ErrIllegal)
				continue
			}
			t.expect(b, v(1, 1), func(w *emu.Wave, _, lane int) uint64 {
				moved := w.Get(v(2, 1).Reg(), lane) >> from.BitOffset() & 0xffff
				return w.Get(v(1, 1).Reg(), lane)&^(0xffff<<to.BitOffset()) | moved<<to.BitOffset()
			}, nil)
		}
	}
}

func checkConstant(t *bench) {
	values := []int64{
		0, 64, 65, -17, -65, 0x7fff, 0x8000, 0x3f800000, 0x3e22f983, math.MinInt32, 0xff00, 0x12345678, math.MaxUint32,
		0x80000001, 1<<32 | 2, math.MinInt64, 0x3ff << 52, 0xffff << 24, 0x123456789abcdef0, 0x3f800000_3f800000,
	}
	for _, bank := range t.banks() {
		for _, dst := range []amdgpu.Operand{bank(3, 1), bank(4, 2), bank(4, 4)} {
			for _, value := range values {
				if dst.Reg().Dwords() == 1 {
					value = int64(int32(value))
				}
				t.both(valueOf(imm(value)), nil, func(b *build.Builder, o []amdgpu.Operand) { b.Constant(o[0], value) }, dst)
			}
		}
	}
}

func TestConstantAvoidsLiterals(t *testing.T) {
	target := amdgputest.Target(t, "gfx900")
	for dst, values := range map[amdgpu.Operand][]int64{
		s(0, 1): {-300, 1 << 31, 0xff0000}, v(0, 1): {1 << 31, -65}, s(0, 2): {math.MinInt64, 0xffff << 24, 0x3ff << 52},
	} {
		for _, value := range values {
			b := build.New(&amdgpu.Function{Target: target})
			b.Constant(dst, value)
			require.Len(t, b.Block.Insts, 1)
			require.Equal(t, 4, target.Size(&b.Block.Insts[0]), "%#x", value)
		}
	}
}

func checkSelect(t *bench) {
	cases := [][]amdgpu.Operand{
		{s(0, 1), scc, s(1, 1), imm(1000)}, {s(0, 1), scc, imm(999), imm(1000)}, {s(4, 4), scc, s(8, 4), s(12, 4)},
		{s(4, 2), scc, imm(-1 << 40), s(8, 2)}, {v(0, 1), scc, v(1, 1), s(2, 1)}, {v(4, 4), t.mask(20), v(2, 4), imm(-77)},
		{v(0, 2), t.mask(20), s(2, 2), s(4, 2)}, {v(0, 1), t.mask(20), imm(999), imm(1000)},
		{lo.LastOrEmpty(t.banks())(0, 2), t.mask(20), lo.LastOrEmpty(t.banks())(4, 2), v(6, 2)},
	}
	for _, c := range cases {
		for bit := range uint64(2) {
			want := func(w *emu.Wave, dword, lane int) uint64 {
				holds := lo.Ternary(c[1] == scc, bit, w.Get(c[1].Reg(), 0)>>lane&1) != 0
				return valueOf(lo.Ternary(holds, c[2], c[3]))(w, dword, lane)
			}
			t.both(want, func(w *emu.Wave) { w.Set(amdgpu.SCC, bit) }, func(b *build.Builder, o []amdgpu.Operand) {
				cost, err := b.SelectCost(o[0], o[1], o[2], o[3])
				require.NoError(t, err)
				start := len(b.Block.Insts)
				b.Select(o[0], o[1], o[2], o[3])
				require.Equal(t, cost, lo.CountBy(b.Block.Insts[start:], func(in amdgpu.Inst) bool { return in.Op != op.REG_SEQUENCE }))
			}, c...)
		}
	}
}

func checkCompare(t *bench) {
	for relation := build.Equal; relation <= build.BelowOrEqual; relation++ {
		for _, pair := range [][2]int64{{-1000, 1000}, {-1000, -1000}, {1000, -1000}} {
			x, y := pair[0], pair[1]
			holds := []bool{x == y, x != y, x < y, x <= y, uint64(x) < uint64(y), uint64(x) <= uint64(y)}[relation]
			for _, c := range [][]amdgpu.Operand{
				{scc, s(2, 1), s(4, 1)}, {scc, s(2, 2), imm(y)}, {t.mask(8), s(2, 1), s(4, 1)}, {t.mask(8), v(2, 2), imm(y)},
			} {
				if c[0] == scc && c[2].IsImm() && relation > build.NotEqual {
					continue
				}
				result := lo.Ternary(holds, lo.Ternary(c[0] == scc, 1, t.exec), 0)
				t.both(valueOf(imm(int64(result))), func(w *emu.Wave) {
					w.Set(c[1].Reg(), uint64(x))
					w.Set(amdgpu.SGPR(4, 1), uint64(y))
				}, func(b *build.Builder, o []amdgpu.Operand) { b.Compare(o[0], o[1], relation, o[2]) }, c...)
			}
		}
	}
}

func checkAdd(t *bench) {
	sources := []amdgpu.Operand{v(1, 1), s(2, 1), s(3, 1), imm(-5), imm(123456)}
	for _, x := range sources {
		for _, y := range sources {
			sum := func(w *emu.Wave, _, lane int) uint64 {
				return (valueOf(x)(w, 0, lane) + valueOf(y)(w, 0, lane)) & math.MaxUint32
			}
			t.both(sum, nil, func(b *build.Builder, o []amdgpu.Operand) { b.Add(o[0], o[1], o[2]) }, v(1, 1), x, y)
		}
	}
}

func checkLDSSpillAddress(t *bench) {
	want := func(_ *emu.Wave, _, lane int) uint64 { return uint64(512 + 8*64 + 4*lane) }
	t.both(want, nil, func(b *build.Builder, o []amdgpu.Operand) {
		thread := o[0]
		if thread.Reg().IsVirtual() {
			thread = b.NewReg(amdgpu.VGPRBank, 32)
		}
		b.LaneID(thread)
		b.LDSSpillAddress(o[0], thread, build.LDSFrame{Start: 512, Threads: 64}, 8)
	}, v(3, 1))
}

func checkReturn(t *bench) {
	for kind, code := range map[amdgpu.FunctionKind]op.Code{amdgpu.Kernel: op.S_ENDPGM, amdgpu.Callable: op.S_SETPC_B64_return} {
		b := t.builder()
		b.Function.Kind = kind
		b.Constant(v(0, 1), 7)
		b.Return(amdgpu.VGPR(0, 1))
		require.Equal(t, code, b.Block.Insts[1].Op)
		t.expect(b, v(0, 1), valueOf(imm(7)), nil)
	}
}

func TestFailureEmitsNothing(t *testing.T) {
	for name, c := range map[string]struct {
		processor string
		emit      func(*build.Builder)
		want      error
	}{
		"AGPR to AGPR":    {"gfx908", func(b *build.Builder) { b.Copy(a(0, 4), a(4, 4)) }, build.ErrNoScratch},
		"carry":           {"gfx803", func(b *build.Builder) { b.Add(v(0, 1), v(1, 1), v(2, 1)) }, build.ErrNoScratch},
		"second half":     {"gfx90a", func(b *build.Builder) { b.Constant(a(0, 2), 1000<<32) }, build.ErrNoScratch},
		"no AGPRs":        {"gfx900", func(b *build.Builder) { b.Copy(a(0, 1), v(0, 1)) }, build.ErrIllegal},
		"widths":          {"gfx900", func(b *build.Builder) { b.Copy(v(0, 2), v(4, 1)) }, build.ErrIllegal},
		"large constant":  {"gfx900", func(b *build.Builder) { b.Constant(v(0, 1), 1<<32) }, build.ErrIllegal},
		"no destination":  {"gfx900", func(b *build.Builder) { b.Copy(imm(1), imm(1)) }, build.ErrIllegal},
		"per-lane choice": {"gfx900", func(b *build.Builder) { b.Select(s(0, 1), s(2, 2), imm(0), imm(1)) }, build.ErrIllegal},
		"both overlaps":   {"gfx900", func(b *build.Builder) { b.Select(v(1, 2), s(2, 2), v(0, 2), v(2, 2)) }, build.ErrIllegal},
		"scalar order":    {"gfx900", func(b *build.Builder) { b.Compare(scc, s(0, 2), build.Less, s(2, 2)) }, build.ErrIllegal},
		"missing opcode":  {"gfx803", func(b *build.Builder) { b.Compute(op.V_ADD_U32_e32, v(0, 1), v(1, 1)) }, build.ErrIllegal},
		"too few":         {"gfx900", func(b *build.Builder) { b.Emit(op.V_ADD_U32_e32, v(0, 1)) }, build.ErrIllegal},
		"too many":        {"gfx900", func(b *build.Builder) { b.Emit(op.S_NOP, imm(0), imm(0)) }, build.ErrIllegal},
		"no slot":         {"gfx900", func(b *build.Builder) { b.Spill(3, v(0, 1)) }, build.ErrIllegal},
	} {
		t.Run(name, func(t *testing.T) {
			b := build.New(&amdgpu.Function{Target: amdgputest.Target(t, c.processor)})
			c.emit(b)
			b.Return()
			require.ErrorIs(t, b.Err(), c.want)
			require.Empty(t, b.Block.Insts)
		})
	}
}

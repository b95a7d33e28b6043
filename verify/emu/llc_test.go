package emu_test

import (
	"fmt"
	"math/bits"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/require"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/amdgputest"
	"github.com/siren/siren/encoding/mir"
	"github.com/siren/siren/verify/emu"
)

// An expression is a value in LLVM IR, and the same in Go as a function of the arguments.
type expression struct {
	name string
	eval func(args []uint64) uint64
}

// An irOperation is LLVM IR for a function of %A, %B and %C of the type T, which leaves its result in %R.
type irOperation struct {
	text string
	eval func(n number, a, b, c uint64) uint64
}

// A number is a width.
type number int

func (n number) cut(x uint64) uint64   { return x << (64 - n) >> (64 - n) }
func (n number) signed(x uint64) int64 { return int64(x) << (64 - n) >> (64 - n) }

func irOperations() []irOperation {
	const amount, divisor = "%R.n = and T %B, MASK; ", "%R.h = lshr T %B, 1; %R.n = or T %R.h, 1; "
	call := func(name, args string) string { return "%R = call T @llvm." + name + ".T(" + args + ")" }
	selects := func(relation string) string {
		return "%R.c = icmp " + relation + " T %A, %B; %R = select i1 %R.c, T %C, T %A"
	}
	return []irOperation{
		{"%R = add T %A, %B", func(_ number, a, b, _ uint64) uint64 { return a + b }},
		{"%R = sub T %A, %B", func(_ number, a, b, _ uint64) uint64 { return a - b }},
		{"%R = mul T %A, %B", func(_ number, a, b, _ uint64) uint64 { return a * b }},
		{"%R = and T %A, %B", func(_ number, a, b, _ uint64) uint64 { return a & b }},
		{"%R = or T %A, %B", func(_ number, a, b, _ uint64) uint64 { return a | b }},
		{"%R = xor T %A, %B", func(_ number, a, b, _ uint64) uint64 { return a ^ b }},
		{"%R = xor T %A, -1", func(_ number, a, _, _ uint64) uint64 { return ^a }},
		{"%R.n = xor T %B, -1; %R = and T %A, %R.n", func(_ number, a, b, _ uint64) uint64 { return a &^ b }},
		{"%R.n = lshr T %A, 3; %R = and T %R.n, 127", func(_ number, a, _, _ uint64) uint64 { return a >> 3 & 127 }},
		{"%R.n = shl T %A, 5; %R = ashr T %R.n, 9", func(n number, a, _, _ uint64) uint64 { return uint64(n.signed(a<<5) >> 9) }},
		{"%R.n = shl T %A, 2; %R = add T %R.n, %B", func(_ number, a, b, _ uint64) uint64 { return a<<2 + b }},
		{"%R.n = trunc T %A to i8; %R = sext i8 %R.n to T", func(_ number, a, _, _ uint64) uint64 { return uint64(int8(a)) }},
		{amount + "%R = shl T %A, %R.n", func(n number, a, b, _ uint64) uint64 { return a << (b % uint64(n)) }},
		{amount + "%R = lshr T %A, %R.n", func(n number, a, b, _ uint64) uint64 { return a >> (b % uint64(n)) }},
		{amount + "%R = ashr T %A, %R.n", func(n number, a, b, _ uint64) uint64 { return uint64(n.signed(a) >> (b % uint64(n))) }},
		{divisor + "%R = udiv T %A, %R.n", func(_ number, a, b, _ uint64) uint64 { return a / (b>>1 | 1) }},
		{divisor + "%R = srem T %A, %R.n", func(n number, a, b, _ uint64) uint64 { return uint64(n.signed(a) % int64(b>>1|1)) }},
		{"%R = sdiv T %A, 7", func(n number, a, _, _ uint64) uint64 { return uint64(n.signed(a) / 7) }},
		{selects("ult"), func(_ number, a, b, c uint64) uint64 { return lo.Ternary(a < b, c, a) }},
		{selects("sge"), func(n number, a, b, c uint64) uint64 { return lo.Ternary(n.signed(a) >= n.signed(b), c, a) }},
		{selects("ne"), func(_ number, a, b, c uint64) uint64 { return lo.Ternary(a != b, c, a) }},
		{call("umin", "T %A, T %B"), func(_ number, a, b, _ uint64) uint64 { return min(a, b) }},
		{call("smax", "T %A, T %B"), func(n number, a, b, _ uint64) uint64 { return uint64(max(n.signed(a), n.signed(b))) }},
		{call("abs", "T %A, i1 0"), func(n number, a, _, _ uint64) uint64 { return lo.Ternary(n.signed(a) < 0, -a, a) }},
		{call("usub.sat", "T %A, T %B"), func(_ number, a, b, _ uint64) uint64 { return a - min(a, b) }},
		{call("uadd.sat", "T %A, T %B"), func(n number, a, b, _ uint64) uint64 { return a + min(b, n.cut(^a)) }},
		{call("ctpop", "T %A"), func(_ number, a, _, _ uint64) uint64 { return uint64(bits.OnesCount64(a)) }},
		{call("ctlz", "T %A, i1 0"), func(n number, a, _, _ uint64) uint64 { return uint64(int(n) - bits.Len64(a)) }},
		{call("cttz", "T %A, i1 0"), func(n number, a, _, _ uint64) uint64 { return uint64(min(bits.TrailingZeros64(a), int(n))) }},
		{call("bitreverse", "T %A"), func(n number, a, _, _ uint64) uint64 { return bits.Reverse64(a) >> (64 - n) }},
		{call("bswap", "T %A"), func(n number, a, _, _ uint64) uint64 { return bits.ReverseBytes64(a) >> (64 - n) }},
		{call("fshr", "T %A, T %B, T %C"), func(n number, a, b, c uint64) uint64 {
			return b>>(c%uint64(n)) | a<<(uint64(n)-c%uint64(n))
		}},
		{
			"br label %R.in; R.in:; %R.n = and T %B, 7; br label %R.loop; R.loop:; %R.i = phi T [0, %R.in], [%R.j, %R.loop]; " +
				"%R.s = phi T [%A, %R.in], [%R, %R.loop]; %R.m = mul T %R.s, 3; %R = xor T %R.m, %C; %R.j = add T %R.i, 1; " +
				"%R.c = icmp ugt T %R.j, %R.n; br i1 %R.c, label %R.out, label %R.loop; R.out:",
			func(_ number, a, b, c uint64) uint64 {
				for range b&7 + 1 {
					a = a*3 ^ c
				}
				return a
			},
		},
		{
			"%R.c = icmp ult T %A, %B; br i1 %R.c, label %R.then, label %R.else; R.then:; %R.t = mul T %A, %C; br label %R.out; " +
				"R.else:; %R.e = sub T %C, %B; br label %R.out; R.out:; %R = phi T [%R.t, %R.then], [%R.e, %R.else]",
			func(_ number, a, b, c uint64) uint64 { return lo.Ternary(a < b, a*c, c-b) },
		},
	}
}

const numArguments = 3

// randomFunction writes a function of 64-bit arguments, which are in scalar registers if inreg is given.
func randomFunction(text *strings.Builder, random *rand.Rand, name, inreg string) func([]uint64) uint64 {
	n := number(16 << random.IntN(3))
	typ, operations := fmt.Sprint("i", n), irOperations()
	fmt.Fprintf(text, "define i64 @%s(i64 %[2]s %%a0, i64 %[2]s %%a1, i64 %[2]s %%a2) {\n", name, inreg)
	var values []expression
	for i := range numArguments {
		fmt.Fprintf(text, "%%v%d = %s i64 %%a%[1]d to %[3]s\n", i, lo.Ternary(n == 64, "bitcast", "trunc"), typ)
		values = append(values, expression{fmt.Sprintf("%%v%d", i), func(args []uint64) uint64 { return n.cut(args[i]) }})
	}
	for range 6 {
		o, a := operations[random.IntN(len(operations))], values[len(values)-1]
		b, c, result := values[random.IntN(len(values))], values[random.IntN(len(values))], fmt.Sprint("v", len(values))
		text.WriteString(strings.NewReplacer("; ", "\n", "%A", a.name, "%B", b.name, "%C", c.name, "MASK", fmt.Sprint(n-1),
			"R", result, "T", typ).Replace(o.text) + "\n")
		values = append(values, expression{"%" + result, func(args []uint64) uint64 {
			return n.cut(o.eval(n, a.eval(args), b.eval(args), c.eval(args)))
		}})
	}
	last := values[len(values)-1]
	fmt.Fprintf(text, "%%r = %s %s %s to i64\nret i64 %%r\n}\n", lo.Ternary(n == 64, "bitcast", "zext"), typ, last.name)
	return last.eval
}

func TestCompiledFunctionsGiveWhatGoComputes(t *testing.T) {
	targets := []*amdgpu.Target{amdgputest.Target(t, "gfx1030", 64)}
	for _, id := range []string{"gfx600", "gfx700", "gfx803", "gfx900", "gfx950", "gfx1010", "gfx1100", "gfx1201"} {
		targets = append(targets, amdgputest.Target(t, id))
	}
	for seed, target := range targets {
		t.Run(target.String(), func(t *testing.T) {
			random := rand.New(rand.NewPCG(uint64(seed), 0))
			var module strings.Builder
			expected := map[string]func([]uint64) uint64{}
			for i := range 40 {
				inreg := []string{"", "inreg"}[i%2]
				expected[fmt.Sprint(inreg, "f", i)] = randomFunction(&module, random, fmt.Sprint(inreg, "f", i), inreg)
			}
			for _, stage := range []string{"-stop-before=si-fix-sgpr-copies", "-stop-after=branch-relaxation"} {
				args := append(amdgputest.Flags(target), "-mtriple="+amdgputest.Triple(target), stage, "-o", "-")
				compiled := amdgputest.LLVM(t, "llc").Run(t, []byte(module.String()), args...)
				file, err := mir.Read(compiled, mir.Options{Target: amdgpu.TargetChoice{WaveSize: target.WaveSize()}})
				require.NoError(t, err)
				require.Len(t, file.Functions, len(expected))
				for _, f := range file.Functions {
					for range 4 {
						checkCall(t, f, random, expected[f.Name])
					}
				}
			}
		})
	}
}

func checkCall(t *testing.T, f *amdgpu.Function, random *rand.Rand, expected func([]uint64) uint64) {
	t.Helper()
	const firstScalarArgument = 16
	w, size, isScalar := emu.NewWave(f, random.Uint64()), f.Target.WaveSize(), strings.HasPrefix(f.Name, "inreg")
	args := make([][]uint64, size)
	for i := range numArguments {
		scalar := amdgpu.SGPR(firstScalarArgument+2*i, 2)
		if f.Target.Generation() >= 11 || f.Target.Processor() == "gfx950" { // no descriptor for the stack comes first
			scalar = amdgpu.SGPR([]int{0, 2, firstScalarArgument}[i], 2)
		}
		for lane := range args {
			args[lane] = append(args[lane], w.Get(lo.Ternary(isScalar, scalar, amdgpu.VGPR(2*i, 2)), lane))
		}
	}
	exec := random.Uint64()>>(64-size) | 1
	w.Set(f.Target.EXEC(), exec)
	require.NoError(t, w.Run(), f.Name)
	for lane := range size {
		if want, got := expected(args[lane]), w.Get(amdgpu.VGPR(0, 2), lane); exec>>lane&1 != 0 && want != got {
			var text strings.Builder
			require.NoError(t, mir.Write(&text, f))
			t.Fatalf("lane %d: %#x gives %#x, not %#x\n%s", lane, args[lane], got, want, &text)
		}
	}
}

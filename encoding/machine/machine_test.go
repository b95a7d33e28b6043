package machine_test

import (
	"encoding/binary"
	"encoding/hex"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/amdgputest"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/encoding/machine"
)

func conformance(tb testing.TB, processor string) []amdgputest.Sample {
	return amdgputest.Samples(tb, "../..", processor)
}

func TestConformanceBytesSurviveDecoding(t *testing.T) {
	for _, processor := range amdgputest.SampledProcessors() {
		f := &amdgpu.Function{Target: amdgputest.Target(t, processor)}
		for _, s := range conformance(t, processor) {
			in, size := machine.Decode(f, s.Code)
			code, err := machine.Append(nil, f.Target, &in)
			if err != nil || in.Op == op.Invalid || in.Extra != nil || !slices.Equal(code, s.Code) ||
				size != len(code) || size != f.Target.Size(&in) {
				t.Errorf("%s %x (%s) gave %s of size %d, then %x: %v", processor, s.Code, s.Text, &in, f.Target.Size(&in), code, err)
			}
		}
	}
}

func allTargets(tb testing.TB) []*amdgpu.Target {
	targets := make([]*amdgpu.Target, amdgpu.ISALimit)
	for _, name := range amdgpu.Processors() {
		for _, lanes := range []int{32, 64} {
			if t, err := amdgputest.Target(tb, name).WithWaveSize(lanes); err == nil {
				targets[t.ISA()] = t
			}
		}
	}
	return lo.Compact(targets)
}

func requireIdentity(t *testing.T, f *amdgpu.Function, code []byte) {
	in, size := machine.Decode(f, code)
	if len(code) < machine.WordSize {
		require.Equal(t, op.Invalid, in.Op)
		return
	}
	if again, err := machine.Append(nil, f.Target, &in); err != nil || !slices.Equal(again, code[:size]) {
		t.Fatalf("%s %x gave %s, then %x: %v", f.Target, code[:size], &in, again, err)
	}
}

func TestDamagedInstructionsSurviveDecoding(t *testing.T) {
	random, targets := rand.New(rand.NewPCG(1, 2)), allTargets(t)
	for _, processor := range amdgputest.SampledProcessors() {
		generation, samples := amdgputest.Target(t, processor).Generation(), conformance(t, processor)
		for _, target := range targets {
			if target.Generation() != generation {
				continue
			}
			f := &amdgpu.Function{Target: target}
			for _, s := range samples {
				code := binary.LittleEndian.AppendUint64(slices.Clone(s.Code), random.Uint64()>>random.IntN(64))
				for range random.IntN(4) {
					code[random.IntN(len(s.Code))] ^= 1 << random.IntN(8)
				}
				if random.IntN(4) == 0 {
					code[random.IntN(len(s.Code))] = 0xff - byte(random.IntN(2))
				}
				requireIdentity(t, f, code)
			}
		}
	}
}

func FuzzDecode(f *testing.F) {
	targets := allTargets(f)
	for _, processor := range amdgputest.SampledProcessors() {
		isa := amdgputest.Target(f, processor).ISA()
		index := slices.IndexFunc(targets, func(t *amdgpu.Target) bool { return t.ISA() == isa })
		for chunk := range slices.Chunk(conformance(f, processor), 500) {
			f.Add(uint8(index), chunk[0].Code)
		}
	}
	f.Fuzz(func(t *testing.T, isa uint8, code []byte) {
		requireIdentity(t, &amdgpu.Function{Target: targets[int(isa)%len(targets)]}, code)
	})
}

func TestStrayBitsAreDroppedByARewrite(t *testing.T) {
	f := &amdgpu.Function{Target: amdgputest.Target(t, "gfx900")}
	in, _ := machine.Decode(f, []byte{0xff, 0x04, 0x02, 0x3e, 0x34, 0x12, 0xcd, 0xab}) // junk above a 16-bit literal
	assert.Equal(t, "V_ADD_F16_e32 v1, 0x1234, v2", in.String())
	in.SetArg(arg.Src0, amdgpu.Imm(0x4321))
	code, err := machine.Append(nil, f.Target, &in)
	require.NoError(t, err)
	assert.Equal(t, "ff04023e21430000", hex.EncodeToString(code))
}

func TestAppendRefusesWhatFieldsCannotHold(t *testing.T) {
	f := &amdgpu.Function{Target: amdgputest.Target(t, "gfx900")}
	v, s := amdgpu.VGPR(1, 1).Operand(), amdgpu.SGPR(1, 1).Operand()
	negated := v
	negated.Mods = amdgpu.Neg
	for cause, in := range map[string]amdgpu.Inst{
		"src1 cannot be s1":        f.Build(op.V_ADD_F32_e32, v, v, s),
		"src1 cannot be 0x3e9":     f.Build(op.S_ADD_U32, s, amdgpu.Imm(1000), amdgpu.Imm(1001)),
		"src0 cannot be 0x3e8":     f.Build(op.V_ADD_F32_e64, v, amdgpu.Imm(1000), v),
		"offset cannot be 0x10000": f.Build(op.DS_READ_B32_gfx9, v, v, amdgpu.Imm(1<<16), amdgpu.Imm(0)),
		"src0 cannot be %3":        f.Build(op.S_MOV_B32, s, amdgpu.Virtual(3).Operand()),
		"modifiers":                f.Build(op.V_ADD_F32_e32, v, negated, v),
		"no machine instruction":   f.Build(op.COPY, v, v),
		"1 of its 2 operands":      f.NewInst(op.S_MOV_B32, s),
	} {
		_, err := machine.Append(nil, f.Target, &in)
		assert.ErrorContains(t, err, cause)
	}
}

func TestEveryMachineOpcodeHasAForm(t *testing.T) {
	for _, target := range allTargets(t) {
		for code := range op.All() {
			if !target.Encodes(code) {
				continue
			}
			if _, err := machine.Append(nil, target, &amdgpu.Inst{Op: code}); err != nil && strings.Contains(err.Error(), "no machine") {
				t.Error(err)
			}
		}
	}
}

func TestEncodeRefusesAFarBranch(t *testing.T) {
	f := &amdgpu.Function{Target: amdgputest.Target(t, "gfx900")}
	first, last := f.NewBlock(), f.NewBlock()
	first.Insts = append([]amdgpu.Inst{f.Build(op.S_BRANCH, last.ID.Operand())}, slices.Repeat([]amdgpu.Inst{f.Build(op.S_NOP)}, 1<<15)...)
	_, err := machine.Encode(f)
	require.ErrorContains(t, err, "cannot encode S_BRANCH")
	first.Insts = first.Insts[:1<<15]
	code, err := machine.Encode(f)
	require.NoError(t, err)
	assert.Equal(t, "ff7f82bf", hex.EncodeToString(code[:4]))
}

func ordinarySamples(tb testing.TB) []amdgputest.Sample {
	return slices.DeleteFunc(conformance(tb, "gfx942"), func(s amdgputest.Sample) bool { return strings.Contains(s.Text, "f8f6f4") })
}

func TestNoAllocationPerInstruction(t *testing.T) {
	f, samples := &amdgpu.Function{Target: amdgputest.Target(t, "gfx942")}, ordinarySamples(t)
	var buffer [32]byte
	allocations := testing.AllocsPerRun(1, func() {
		for _, s := range samples {
			in, _ := machine.Decode(f, s.Code)
			_, _ = machine.Append(buffer[:0], f.Target, &in)
		}
	})
	assert.Less(t, int(allocations), len(samples)/200)
}

func BenchmarkDecode(b *testing.B) {
	f, samples := &amdgpu.Function{Target: amdgputest.Target(b, "gfx942")}, ordinarySamples(b)
	for i := 0; b.Loop(); i++ {
		machine.Decode(f, samples[i%len(samples)].Code)
	}
}

func BenchmarkAppend(b *testing.B) {
	f := &amdgpu.Function{Target: amdgputest.Target(b, "gfx942")}
	var insts []amdgpu.Inst
	for _, s := range ordinarySamples(b) {
		in, _ := machine.Decode(f, s.Code)
		insts = append(insts, in)
	}
	var buffer [32]byte
	for i := 0; b.Loop(); i++ {
		_, _ = machine.Append(buffer[:0], f.Target, &insts[i%len(insts)])
	}
}

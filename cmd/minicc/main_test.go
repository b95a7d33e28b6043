package main

import (
	"bytes"
	"debug/elf"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/require"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/amdgputest"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/launch"
	"github.com/siren/siren/verify/check"
	"github.com/siren/siren/verify/emu"
)

type kernel func(id uint32, out, in []uint32, scalar uint32)

func TestKernels(t *testing.T) {
	for _, processor := range []string{"gfx803", "gfx942", "gfx1100", "gfx1201"} {
		for path, reference := range map[string]kernel{"collatz.go": collatz, "mix_test.go": mix} {
			t.Run(processor+"/"+path, func(t *testing.T) {
				f, err := compileFile([]string{processor, path})
				require.NoError(t, err)
				requireSameResults(t, f, reference)

				object := filepath.Join(t.TempDir(), "kernel.hsaco")
				require.NoError(t, writeObject(object, f))
				report, err := check.Paths(t.Context(), []string{object}, check.Options{Profile: diag.Strict})
				require.NoError(t, err)
				require.Empty(t, report.Findings)

				var assembly, code bytes.Buffer
				require.NoError(t, printCode(&assembly, f, false))
				require.NoError(t, printCode(&code, f, true))
				padded := fmt.Sprintf("%x", assemble(t, processor, assembly.Bytes()))
				require.Equal(t, padded[:code.Len()-1]+"\n", code.String())
			})
		}
	}
}

func requireSameResults(t *testing.T, f *amdgpu.Function, reference kernel) {
	// The output straddles a multiple of 4 GiB, so that addresses carry.
	const argumentsAt, outAt, inAt, scalar = 0x1000, 1<<32 - 64, 5 << 32, 45
	random, lanes := rand.New(rand.NewPCG(1, 2)), f.Target.WaveSize()
	for _, exec := range []uint64{1<<64 - 1, random.Uint64()} {
		w := emu.NewWave(f, exec)
		w.Set(f.Target.EXEC(), exec)
		for _, input := range f.Target.LaunchInputs(f.Launch()) {
			w.Set(input.Reg, lo.Ternary[uint64](input.Field == launch.KernargPointer, argumentsAt, 0))
		}
		for i, word := range []uint32{outAt, 0, 0, inAt >> 32, scalar} {
			w.Store(emu.Global, 0, argumentsAt+4*uint64(i), word)
		}
		in := make([]uint32, lanes)
		for lane := range in {
			in[lane] = random.Uint32N(200)
			w.SetLane(amdgpu.VGPR(0, 1), lane, uint64(lane))
			w.Store(emu.Global, 0, inAt+4*uint64(lane), in[lane])
			w.Store(emu.Global, 0, outAt+4*uint64(lane), in[lane])
		}
		require.NoError(t, w.Run())
		want := slices.Clone(in)
		for lane := range lanes {
			if exec>>lane&1 != 0 {
				reference(uint32(lane), want, in, scalar)
			}
			require.Equal(t, want[lane], w.Load(emu.Global, 0, outAt+4*uint64(lane)), "lane %d", lane)
		}
	}
}

func assemble(t *testing.T, processor string, assembly []byte) []byte {
	object := amdgputest.LLVM(t, "llvm-mc").Run(t, assembly, "-triple=amdgcn-amd-amdhsa", "-mcpu="+processor, "-filetype=obj")
	file, err := elf.NewFile(bytes.NewReader(object))
	require.NoError(t, err)
	code, err := file.Section(".text").Data()
	require.NoError(t, err)
	return code
}

func TestRefusals(t *testing.T) {
	for body, want := range map[string]string{
		"out[id] = id / 2": "k.go:2:11: the operator / is not supported here",
		"id = out":         "k.go:2:6: out is not a uint32 that this compiler knows",
		"id[0] = 1":        "k.go:2:1: id is not a slice",
		"for { }":          "k.go:2:1: a for takes only a condition",
		"if true { }":      "k.go:2:4: a condition must be a comparison",
		"return":           "k.go:2:1: this statement is not supported",
	} {
		_, err := translate(amdgputest.Target(t, "gfx942"), "k.go", []byte("package k; func k(id uint32, out []uint32) {\n"+body+"\n}"))
		require.EqualError(t, err, want)
	}
	_, err := compileFile([]string{"gfx600"})
	require.ErrorContains(t, err, "too old")
}

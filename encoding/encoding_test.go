package encoding_test

import (
	"bytes"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/encoding"
	"github.com/siren/siren/encoding/asm"
	"github.com/siren/siren/hazard"
	"github.com/siren/siren/legalize"
	"github.com/siren/siren/verify"
)

const (
	tooEarlyListing = `k.o:	file format elf64-amdgpu

Disassembly of section .text:

0000000000000000 <halve>:
	v_rcp_f32_e32 v1, v0        // 000000000000: 7E024500
	v_mul_f32_e32 v2, 0.5, v1   // 000000000004: 0A0402F0
	s_endpgm                    // 000000000008: BF810000
`
	tooEarlyMIR = `name: halve
body: |
  bb.0:
    $vgpr1 = V_RCP_F32_e32 $vgpr0, implicit $mode, implicit $exec
    $vgpr2 = V_MUL_F32_e32 1056964608, $vgpr1, implicit $mode, implicit $exec
    S_ENDPGM 0
`
	perLaneMIR = `name: k
body: |
  bb.0:
    %0:vgpr_32 = COPY $vgpr0
    %1:sreg_32 = COPY %0
    %2:sreg_32 = S_ADD_I32 %1, 77, implicit-def dead $scc
    $vgpr0 = COPY %2
    S_ENDPGM 0, implicit $vgpr0
`
)

func on(processor string) encoding.Options {
	return encoding.Options{Name: "input", Target: amdgpu.TargetChoice{ID: processor}}
}

func readUnit(input string, opts encoding.Options) (unit *encoding.Unit, err error) {
	for unit, err = range encoding.Read(strings.NewReader(input), int64(len(input)), opts) {
		break
	}
	return unit, err
}

func readSource(input string, opts encoding.Options) (*encoding.Source, error) {
	return encoding.ReadSource(strings.NewReader(input), int64(len(input)), opts)
}

func check(f *amdgpu.Function) []diag.Finding {
	return slices.Concat(verify.Check(f), hazard.Check(f, hazard.Options{}))
}

func TestEveryFormatIsToldByItsContent(t *testing.T) {
	for line, input := range map[int]string{3: tooEarly, 5: tooEarlyMIR, 7: tooEarlyListing} {
		for _, saved := range []string{input, "\uFEFF" + strings.ReplaceAll(input, "\n", "\r\n"), strings.ReplaceAll(input, "\n", "\r")} {
			unit, err := readUnit(saved, on("gfx942"))
			require.NoError(t, err)
			f, err := unit.Function(0, nil)
			require.NoError(t, err)
			findings := check(f)
			require.Len(t, findings, 1)
			assert.Equal(t, "hazard/trans-use", findings[0].Rule.ID)
			assert.Equal(t, line, unit.Locator.Locate(findings[0].At.Pos).Line)
		}
	}
}

func TestEditsKeepLineEnds(t *testing.T) {
	repaired := func(input string) string {
		source := lo.Must(readSource(input, on("gfx942")))
		lo.Must(hazard.Repair(source.Functions[0], hazard.Options{}))
		text := string(lo.Must(source.Bytes()))
		assert.Equal(t, text, strings.Join(lo.Must(source.Pieces()), ""))
		return text
	}
	for _, input := range []string{tooEarly, tooEarlyMIR} {
		for _, end := range []string{"\r\n", "\r"} {
			assert.Equal(t, strings.ReplaceAll(repaired(input), "\n", end), repaired(strings.ReplaceAll(input, "\n", end)))
		}
	}
}

func TestRefusals(t *testing.T) {
	for cause, input := range map[string]string{
		"the file is empty":        "",
		amdgpu.ErrNoCode.Error():   "; only a comment\n",
		"a listing can be checked": tooEarlyListing,
		"a binary can be checked":  string(lo.Must(os.ReadFile("codeobject/testdata/scale.o"))),
	} {
		_, err := readSource(input, on("gfx942"))
		var failure *diag.Error
		require.ErrorAs(t, err, &failure)
		require.ErrorContains(t, err, cause)
		assert.Equal(t, "input", failure.Location.File)
	}
	_, err := encoding.ReadSource(strings.NewReader(tooEarly), 1<<30, on("gfx942"))
	require.ErrorContains(t, err, "limit of 256 MiB")
}

func TestConcurrentChecksOfOneUnit(t *testing.T) {
	object := string(lo.Must(os.ReadFile("codeobject/testdata/scale.o")))
	for input, opts := range map[string]encoding.Options{tooEarly: on("gfx942"), tooEarlyMIR: on("gfx942"), tooEarlyListing: on("gfx942"), object: {}} {
		unit, err := readUnit(input, opts)
		require.NoError(t, err)
		requireSameInEveryGoroutine(t, func() (seen []string) {
			f := lo.Must(unit.Function(0, nil))
			for _, finding := range check(f) {
				seen = append(seen, finding.Message)
			}
			for _, in := range f.Blocks[0].Insts {
				seen = append(seen, unit.Locator.Locate(in.Pos).String(), asm.Format(f, &in))
			}
			return seen
		})
	}
}

func TestConcurrentEditsOfSeparateSources(t *testing.T) {
	requireSameInEveryGoroutine(t, func() (written []string) {
		for _, input := range []string{tooEarly, tooEarlyMIR, perLaneMIR} {
			source := lo.Must(readSource(input, on("gfx942")))
			lo.Must(legalize.Function(source.Functions[0], legalize.Options{}))
			if input != perLaneMIR {
				lo.Must(hazard.Repair(source.Functions[0], hazard.Options{}))
			}
			edited := lo.Must(source.Bytes())
			assert.False(t, bytes.Equal(source.Original(), edited))
			written = append(written, string(edited))
		}
		return written
	})
}

func requireSameInEveryGoroutine(t *testing.T, work func() []string) {
	t.Helper()
	var results [8][]string
	var workers sync.WaitGroup
	for i := range results {
		workers.Go(func() { results[i] = work() })
	}
	workers.Wait()
	require.NotEmpty(t, results[0])
	for _, result := range results {
		require.Equal(t, results[0], result)
	}
}

package machine_test

import (
	"encoding/hex"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/amdgputest"
	"github.com/siren/siren/encoding/asm"
	"github.com/siren/siren/encoding/machine"
)

// assembleHalves returns the lines that llvm-mc accepts for GFX12 with 16-bit registers, as it spells them.
func assembleHalves(t *testing.T, lines []string) (samples []amdgputest.Sample) {
	listing, _, _ := amdgputest.LLVM(t, "llvm-mc").Try([]byte(strings.Join(lines, "\n")+"\n"),
		"-triple=amdgcn-amd-amdhsa", "-mcpu=gfx1201", "-mattr=+real-true16", "-show-encoding")
	digits := strings.NewReplacer("0x", "", ",", "")
	for _, match := range regexp.MustCompile(`\t(.*\S) *; encoding: \[(.*)\]`).FindAllStringSubmatch(string(listing), -1) {
		code, err := hex.DecodeString(digits.Replace(match[2]))
		require.NoError(t, err)
		samples = append(samples, amdgputest.Sample{Code: code, Text: match[1]})
	}
	return samples
}

// The samples for GFX12 name no halves, since LLVM by default does not. These are GFX11's, and some that GFX12 added.
func TestHalfRegistersOnGFX12(t *testing.T) {
	lines := []string{
		"v_cvt_pk_f32_fp8 v[2:3], v4.h", "v_cvt_pk_f32_bf8_e64 v[2:3], v200.h", "v_cvt_pk_fp8_f32 v1.h, v2, v3",
		"v_cvt_pk_bf8_f32 v1.l, v2, v3", "v_minimum_f16 v1.h, v2.l, v3.h", "v_maximum3_f16 v1.l, v2.h, v3.l, v4.h",
	}
	half := regexp.MustCompile(`v\d+\.[lh]`)
	for _, s := range conformance(t, "gfx1100") {
		if half.MatchString(s.Text) {
			lines = append(lines, s.Text)
		}
	}
	samples := assembleHalves(t, lines)
	require.Greater(t, len(samples), len(lines)*3/4)
	f := &amdgpu.Function{Target: amdgputest.Target(t, "gfx1201")}
	var printed []string
	for _, s := range samples {
		file, err := asm.Read([]byte(s.Text), asm.Options{Target: amdgpu.TargetChoice{ID: "gfx1201"}})
		require.NoError(t, err)
		assert.Empty(t, file.Findings, s.Text)
		encoded, err := file.Encode()
		require.NoError(t, err)
		assert.Equal(t, [][]byte{s.Code}, encoded, s.Text)

		in, _ := machine.Decode(f, s.Code)
		text := asm.Format(f, &in)
		assert.Nil(t, in.Extra, "%s is decoded as %s, with stray bits", s.Text, text)
		if strings.Contains(s.Text, ".h") && !strings.Contains(text, "op_sel") {
			assert.Equal(t, s.Text, text)
		}
		printed = append(printed, text)
	}
	again := assembleHalves(t, printed)
	require.Len(t, again, len(samples))
	for i, s := range samples {
		assert.Equal(t, s.Code, again[i].Code, "%s is decoded as %s", s.Text, printed[i])
	}
}

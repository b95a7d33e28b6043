package asm_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/amdgputest"
	"github.com/siren/siren/encoding/asm"
	"github.com/siren/siren/encoding/machine"
)

// Every sample goes from text to text, from text to bytes, and from bytes to text.
func TestConformance(t *testing.T) {
	for _, processor := range append(amdgputest.SampledProcessors(), "gfx1170", "gfx1251") {
		samples := amdgputest.Samples(t, "../..", processor)
		file := read(t, processor, strings.Join(lo.Map(samples, func(s amdgputest.Sample, _ int) string { return s.Text }), "\n"))
		encoded, err := file.Encode()
		require.NoError(t, err)
		require.Len(t, encoded, len(samples))
		var faults []string
		each(file, func(f *amdgpu.Function, in *amdgpu.Inst) {
			faults = append(faults, conformanceFaults(f, in, encoded[0], samples[0])...)
			encoded, samples = encoded[1:], samples[1:]
		})
		assert.Empty(t, faults[:min(len(faults), 10)], "%s: %d faults", processor, len(faults))
	}
}

func conformanceFaults(f *amdgpu.Function, in *amdgpu.Inst, code []byte, s amdgputest.Sample) (faults []string) {
	hasLabel := slices.ContainsFunc(in.Args, func(o amdgpu.Operand) bool { return o.Kind == amdgpu.KindBlock })
	if text := asm.Format(f, in); text != s.Text && !hasLabel {
		faults = append(faults, fmt.Sprintf("%s is printed as %s", s.Text, text))
	}
	if !slices.Equal(code, s.Code) {
		faults = append(faults, fmt.Sprintf("%s is encoded as %x, not %x", s.Text, code, s.Code))
	}
	if decoded, _ := machine.Decode(f, s.Code); asm.Format(f, &decoded) != withoutLostClamp(f.Target, s.Text) {
		faults = append(faults, fmt.Sprintf("%s is decoded as %s", s.Text, asm.Format(f, &decoded)))
	}
	return faults
}

// withoutLostClamp makes the only exception: before GFX8, v_div_scale has no bit for the clamp that llvm-mc accepts.
func withoutLostClamp(t *amdgpu.Target, text string) string {
	if t.Generation() < 8 && strings.HasPrefix(text, "v_div_scale") {
		return strings.Replace(text, " clamp", "", 1)
	}
	return text
}

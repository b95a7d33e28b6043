package amdgpu_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/amdgputest"
)

func TestParseTarget(t *testing.T) {
	for id, want := range map[string]string{
		"GFX942":        "gfx942",
		"tonga":         "gfx802",
		"gfx940":        "gfx942",
		"gfx90a:xnack-": "gfx90a:xnack-",
		"amdgcn-amd-amdhsa--gfx90a:xnack+:sramecc-": "gfx90a:sramecc-:xnack+",
		"amdgcn-amd-amdhsa--gfx906+xnack+sram-ecc":  "gfx906:sramecc+:xnack+",
		"amdgcn-amd-amdhsa--gfx10-3-generic":        "gfx10-3-generic",
		"amdgpu9.42-amd-amdhsa-unknown-gfx942":      "gfx942",
		"amdgpu9.0a-amd-amdhsa--:xnack-":            "gfx90a:xnack-",
		"amdgpu11.7-amd-amdhsa--":                   "gfx11-7-generic",
		"gfx1100:xnack-":                            "gfx1100",
	} {
		assert.Equal(t, want, amdgputest.Target(t, id).String(), id)
	}
}

func TestParseTargetSaysWhatIsWrong(t *testing.T) {
	for id, want := range map[string]string{
		"gfx9420":        `did you mean "gfx942"?`,
		"":               "unknown processor",
		"gfx900:xnack":   "followed by + or -",
		"gfx1100:xnack+": "does not support xnack",
	} {
		_, err := amdgpu.ParseTarget(id)
		assert.ErrorContains(t, err, want, id)
	}
}

func TestWaveSizes(t *testing.T) {
	assert.Equal(t, amdgpu.VCC, amdgputest.Target(t, "gfx942").VCC())
	assert.Equal(t, amdgpu.VCCLo, amdgputest.Target(t, "gfx1100").VCC())
	assert.Equal(t, amdgpu.EXEC, amdgputest.Target(t, "gfx1100", 64).EXEC())
	_, err := amdgputest.Target(t, "gfx942").WithWaveSize(32)
	assert.ErrorContains(t, err, "gfx942 has no wave size 32")
}

func TestResolveCombinesTheUserAndTheInput(t *testing.T) {
	type choice = amdgpu.TargetChoice
	target, err := choice{ID: "gfx1010:xnack-"}.Resolve(choice{ID: "gfx1010", WaveSize: 64})
	require.NoError(t, err)
	assert.Equal(t, amdgpu.Off, target.XNACK())
	assert.Equal(t, 64, target.WaveSize())

	_, err = choice{}.Resolve(choice{})
	require.ErrorIs(t, err, amdgpu.ErrNoTarget)
	for _, stated := range []choice{{ID: "gfx1011"}, {ID: "gfx1010:xnack+"}, {WaveSize: 64}} {
		_, err = choice{ID: "gfx1010:xnack-", WaveSize: 32}.Resolve(stated)
		assert.ErrorContains(t, err, "the input is for")
	}
}

func TestWaitcntFieldsFollowTheGeneration(t *testing.T) {
	for processor, want := range map[string]int64{"gfx803": 0x0f7f, "gfx900": 0xcf7f, "gfx1030": 0xff7f, "gfx1100": 0xfff7} {
		assert.Equal(t, want, amdgputest.Target(t, processor).Waitcnt().None(), processor)
	}
	split := amdgputest.Target(t, "gfx900").Waitcnt().VM
	assert.Equal(t, int64(0x8003), split.Set(0, 35))
	assert.Equal(t, 35, split.Get(0x8f73))
}

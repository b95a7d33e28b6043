package flow_test

import (
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/encoding/asm"
)

func TestAWriteWithAllLanesOnEndsALife(t *testing.T) {
	const narrow, widen = "s_and_saveexec_b64 s[0:1], vcc; ", "s_or_b64 exec, exec, s[0:1]; "
	const writeAndRead = "v_mov_b32 v0, 1; s_mov_b64 exec, s[8:9]; ds_write_b32 v1, v0; s_endpgm"
	for before, isLive := range map[string]bool{
		"":                                   false,
		narrow:                               true,
		narrow + widen:                       false,
		narrow + narrow + widen:              true,
		narrow + "s_mov_b64 exec, -1; ":      false,
		narrow + "s_mov_b32 exec_lo, -1; ":   true,
		narrow + "s_mov_b32 s1, 0; " + widen: true,
		narrow + "s_cbranch_scc0 a; " + widen + "a:;":                                true,
		"v_cmpx_eq_u32 vcc, 0, v1;":                                                  true,
		"s_mov_b32 s2, -1; s_mov_b32 s3, -1; " + narrow + "s_mov_b64 exec, s[2:3]; ": false,
		narrow + "s_mov_b64 exec, 0xffffffff; ":                                      true,
	} {
		text := []byte(strings.ReplaceAll("s_mov_b64 exec, exec; "+before+writeAndRead, ";", "\n"))
		f := lo.Must(asm.Read(text, asm.Options{Target: amdgpu.TargetChoice{ID: "gfx900"}})).Functions[0]
		assert.Equal(t, isLive, flow.Prepare(f).TightLiveness().IsLive(amdgpu.VGPR(0, 1), 0, 0), before)
	}
}

func TestCountTakesAHalfForItsRegister(t *testing.T) {
	var s flow.RegSet
	s.Add(amdgpu.VGPR(30, 4))
	s.Add(amdgpu.VGPR(70, 1).Sub(amdgpu.HighHalf))
	s.Add(amdgpu.AGPR(0, 2))
	assert.Equal(t, 5, s.Count(amdgpu.VGPR(0, 1), 256))
	assert.Equal(t, 2, s.Count(amdgpu.VGPR(31, 1), 2))
	assert.Zero(t, s.Count(amdgpu.SGPR(0, 1), 102))
}

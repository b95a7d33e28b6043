package mir_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siren/siren/encoding/mir"
)

func TestLaunchHasTheRequiredWorkgroupSize(t *testing.T) {
	file, err := mir.Read(`--- |
  define amdgpu_kernel void @k() #0 !reqd_work_group_size !0 {
    ret void
  }
  attributes #0 = { "target-cpu"="gfx900" }
  !0 = !{i32 16, i32 8, i32 1}
...
---
name: k
machineFunctionInfo:
  argumentInfo:
    workItemIDX: { reg: '$vgpr0' }
body: |
  bb.0:
    S_ENDPGM 0
...
`, mir.Options{})
	require.NoError(t, err)
	metadata, err := file.Functions[0].Launch().Metadata()
	require.NoError(t, err)
	assert.Equal(t, [3]int{16, 8, 1}, metadata.RequiredWorkgroupSize)
}

package flow_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/flow"
)

func ExampleUniformity() {
	f := gfx900Body("%0:sreg_32 = COPY $vgpr0\n%1:sreg_32 = S_NOT_B32 %0")
	origin, _ := flow.NewUniformity(f, flow.NewGraph(f)).Origin(amdgpu.Virtual(1))
	fmt.Println(&origin.Inst, "reads", origin.Cause)
	// Output: COPY %0, v0 reads a physical vector register
}

// In each body, the lines that end in "!" are exactly those whose result is per-lane.
func TestUniformity(t *testing.T) {
	const prologue = `bb.0:
  %0:vgpr_32 = COPY $vgpr0 !
  %1:sreg_32 = COPY $sgpr0
  %2:vgpr_32 = V_NOT_B32_e32 %1
  %3:sreg_64 = V_CMP_EQ_U32_e64 %0, %1
`
	for name, body := range map[string]string{
		"data": `
  %4:sreg_32 = COPY %0 !
  S_CMP_EQ_U32 %4, 0
  %5:sreg_32 = S_CSELECT_B32 1, 2 !
  S_CMP_EQ_U32 %1, 0
  %6:sreg_32 = S_CSELECT_B32 1, 2
  %7:sreg_32_xm0 = V_READFIRSTLANE_B32 %0
  %8:sreg_32_xm0 = V_READLANE_B32 %0, %1
  %9:sreg_32_xm0 = V_READLANE_B32 %2, %4 !
  %10:vgpr_32 = V_MBCNT_LO_U32_B32_e64 -1, 0 !
  %11:vgpr_32 = DS_READ_B32_gfx9 %2, 0, 0
  %12:vgpr_32 = DS_ADD_RTN_U32_gfx9 %2, %2, 0, 0 !
  %13:vgpr_32 = SCRATCH_LOAD_DWORD %2, 0, 0 !`,
		"masks": `
  %4:vgpr_32 = V_CNDMASK_B32_e64 0, 0, 0, 1, %3 !
  %5:sreg_64 = V_CMP_CLASS_F32_e64 0, %2, 1
  %6:sreg_64 = S_AND_B64 %5, $exec
  %7:vgpr_32 = V_CNDMASK_B32_e64 0, 0, 0, 1, %6
  %8:sreg_64 = S_MOV_B64 5
  %9:vgpr_32 = V_CNDMASK_B32_e64 0, 0, 0, 1, %8 !
  %10:sreg_32 = S_BCNT1_I32_B64 %3
  V_CMP_EQ_U32_e32 %1, %0
  %11:vgpr_32 = V_CNDMASK_B32_e32 0, %2 !`,
		"a uniform loop under SI_IF": `
  %4:sreg_64 = SI_IF %3, %bb.3
bb.1:
  %5:vgpr_32 = PHI %2, %bb.0, %6, %bb.1
  %6:vgpr_32 = V_NOT_B32_e32 %5
  S_CMP_EQ_U32 %1, 0
  S_CBRANCH_SCC0 %bb.1
bb.2:
  %7:sreg_32 = S_NOT_B32 %1
  %8:sreg_32 = COPY %6
bb.3:
  %9:vgpr_32 = PHI %2, %bb.0, %6, %bb.2 !
  %10:sreg_32 = PHI %1, %bb.0, %7, %bb.2
  %11:sreg_32 = PHI %1, %bb.0, %8, %bb.2 !
  %12:vgpr_32 = PHI %2, %bb.0, %2, %bb.2`,
		"leaving a divergent loop": `
bb.1:
  %4:vgpr_32 = PHI %2, %bb.0, %5, %bb.3
  %5:vgpr_32 = V_NOT_B32_e32 %4
  %6:vgpr_32 = V_NOT_B32_e32 %4 !
  %7:sreg_64 = SI_IF %3, %bb.3
bb.2:
  %8:vgpr_32 = V_NOT_B32_e32 %5
bb.3:
  SI_END_CF %7
  SI_LOOP %3, %bb.1
bb.4:
  %9:vgpr_32 = COPY %6 !`,
		"a branch on a per-lane SCC": `
  %4:sreg_32 = COPY %0 !
  S_CMP_EQ_U32 %4, 0
bb.1:
  S_CBRANCH_SCC0 %bb.3
bb.2:
  %5:sreg_32 = S_MOV_B32 1
bb.3:
  %6:sreg_32 = PHI %1, %bb.1, %5, %bb.2 !`,
		"lanes that were off at the write": `
  %4:sreg_64 = S_AND_SAVEEXEC_B64 %3
  %5:vgpr_32 = V_MOV_B32_e32 1 !
  $exec = COPY %4
  %6:sreg_32 = COPY %5 !`,
	} {
		text := prologue + body
		f := gfx900Body(strings.ReplaceAll(text, " !", ""))
		u := flow.NewUniformity(f, flow.NewGraph(f))
		for line := range strings.SplitSeq(text, "\n") {
			var number int
			if _, err := fmt.Sscanf(strings.TrimSpace(line), "%%%d:", &number); err == nil {
				_, hasOrigin := u.Origin(amdgpu.Virtual(number))
				require.Equal(t, hasOrigin, !u.IsUniform(amdgpu.Virtual(number).Operand()))
				assert.Equal(t, strings.HasSuffix(line, "!"), hasOrigin, "%s: %s", name, line)
			}
		}
	}
}

func BenchmarkAnalysesOfNestedLoops(b *testing.B) {
	for _, depth := range []int{1000, 10000} {
		heads := lo.Times(depth, func(i int) string { return fmt.Sprintf("bb.%d:\n%%%d:vgpr_32 = V_NOT_B32_e32 $sgpr0", i, i) })
		latches := lo.Times(depth, func(i int) string {
			return fmt.Sprintf("bb.%d:\nDS_WRITE_B32 %%0, %%%d, 0, 0\nSI_LOOP $vcc, %%bb.%[2]d", depth+i, depth-1-i)
		})
		f := gfx900Body(strings.Join(append(heads, latches...), "\n") + fmt.Sprintf("\nbb.%d:\nSI_RETURN", 2*depth))
		g := flow.NewGraph(f)
		b.Run(fmt.Sprint("uniformity/", depth), func(b *testing.B) {
			for b.Loop() {
				flow.NewUniformity(f, g)
			}
		})
		b.Run(fmt.Sprint("liveness/", depth), func(b *testing.B) {
			for b.Loop() {
				flow.NewLiveness(f, g)
			}
		})
	}
}

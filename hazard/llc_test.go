package hazard_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/amdgputest"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/amdgpu/pass"
	"github.com/siren/siren/encoding/mir"
)

func TestStraightLineCodeGetsTheWaitStatesOfLLC(t *testing.T) {
	llc := amdgputest.LLVM(t, "llc")
	for _, processor := range append(amdgputest.GCN(), "gfx801:xnack+", "gfx90a:xnack-", "gfx942:xnack-", "gfx950:xnack-") {
		t.Run(processor, func(t *testing.T) {
			t.Parallel()
			target := amdgputest.Target(t, processor)
			g := newGenerator(target, seed())
			programs := lo.Times(200, func(int) *amdgpu.Function { return g.program(1, 40) })
			var text bytes.Buffer
			for i, f := range programs {
				// On gfx90a, llc rewrites some of these instead of padding them.
				f.Blocks[0].Insts = slices.DeleteFunc(f.Blocks[0].Insts, func(in amdgpu.Inst) bool {
					return slices.Contains([]op.Code{op.V_LSHLREV_B64_e64, op.V_LSHRREV_B64_e64, op.V_ASHRREV_I64_e64}, in.Op)
				})
				fmt.Fprintf(&text, "---\nname: k%d\nbody: |\n  bb.0:\n", i)
				for _, in := range f.Blocks[0].Insts {
					fmt.Fprintf(&text, "    %s%s\n", mir.Format(f, &in), memoryOperand(in.Desc()))
				}
				text.WriteString("...\n")
			}
			flags := append(amdgputest.Flags(target), "-mtriple=amdgcn--", "-x", "mir", "-run-pass=post-RA-hazard-rec", "-o", "-")
			padded, err := mir.Read(llc.Run(t, text.Bytes(), flags...), mir.Options{Target: amdgpu.TargetChoice{ID: processor}})
			require.NoError(t, err)
			require.Len(t, padded.Functions, len(programs))
			for i, f := range programs {
				if !slices.ContainsFunc(waitStateErrors(padded.Functions[i], diag.LLVM22), isOneShortOfTwenty) {
					waitStates.Repair(f, pass.Options{Profile: diag.LLVM22})
					assertSamePadding(t, padded.Functions[i], f)
				}
			}
		})
	}
}

// isOneShortOfTwenty recognizes a known fault of llc's: see testdata/llvm-faults/mfma-window.mir.
func isOneShortOfTwenty(f diag.Finding) bool {
	return strings.HasSuffix(f.Message, " 20") && strings.Contains(f.Message, "after 19 wait states")
}

func assertSamePadding(t *testing.T, want, got *amdgpu.Function) {
	t.Helper()
	if padding(want) == padding(got) {
		return
	}
	a, b := withStates(want), withStates(got)
	same := 0
	for strings.Fields(a[same])[0] == strings.Fields(b[same])[0] {
		same++
	}
	assert.Failf(t, "padding differs", "%s\nsiren: %s", strings.Join(a[max(same-6, 0):same+1], "\n"), b[same])
}

// withStates lists the instructions other than s_nop, each after the wait states that stand before it.
func withStates(f *amdgpu.Function) (lines []string) {
	states := 0
	for _, in := range f.Blocks[0].Insts {
		if states += statesOf(in); !isNop(in) {
			lines, states = append(lines, fmt.Sprint(states, " ", in.String())), 0
		}
	}
	return lines
}

// memoryOperand returns the note without which llc refuses an image instruction.
func memoryOperand(d *amdgpu.Desc) string {
	if !d.IsImage() || !d.MayLoad() && !d.MayStore() {
		return ""
	}
	return " :: (" + lo.Ternary(d.MayLoad(), "load ", "") + lo.Ternary(d.MayStore(), "store ", "") + "(s32))"
}

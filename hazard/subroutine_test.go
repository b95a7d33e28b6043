package hazard_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/require"

	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/hazard"
)

// routines is a main program and its subroutines, as lines. The line "call N" calls a later one.
type routines [][]string

func randomRoutines(r *rand.Rand) routines {
	const count = 4
	all := make(routines, count)
	for n := range all {
		for i := range 2 + r.IntN(6) {
			reg := r.IntN(4)
			line := []string{
				fmt.Sprintf("ds_read_b32 v%d, v9", reg),
				fmt.Sprintf("v_mov_b32 v10, v%d ; %d.%d", reg, n, i),
				fmt.Sprintf("s_waitcnt lgkmcnt(%d)", r.IntN(2)),
				"s_cbranch_vccz " + lo.Ternary(r.IntN(2) == 0, "start@", "end@"),
			}[r.IntN(4)]
			if n+1 < count && r.IntN(3) == 0 {
				line = fmt.Sprint("call ", n+1+r.IntN(count-n-1))
			}
			all[n] = append(all[n], line)
		}
	}
	return all
}

// write spells one routine, with labels that end in a suffix.
func (all routines) write(n int, suffix string, call func(callee int, site string) string) string {
	lines := lo.Map(all[n], func(line string, i int) string {
		if callee, ok := strings.CutPrefix(line, "call "); ok {
			return call(int(callee[0]-'0'), fmt.Sprint(suffix, "_", i))
		}
		return strings.ReplaceAll(line, "@", suffix)
	})
	return fmt.Sprintf("start%s:\n%s\nend%[1]s:", suffix, strings.Join(lines, "\n"))
}

func (all routines) inlined(n int, suffix string) string { return all.write(n, suffix, all.inlined) }

func (all routines) shared(isBranch bool) string {
	link := func(n int) string { return fmt.Sprintf("s[%d:%d]", 2*n, 2*n+1) }
	call := func(callee int, _ string) string {
		if isBranch {
			return fmt.Sprintf("s_getpc_b64 %s\ns_add_u32 s%d, s%[2]d, 8\ns_branch sub%d", link(callee), 2*callee, callee)
		}
		return fmt.Sprintf("s_call_b64 %s, sub%d", link(callee), callee)
	}
	text := all.write(0, "0", call) + "\ns_endpgm"
	for n := 1; n < len(all); n++ {
		if isCalled := strings.Contains(text, fmt.Sprint("sub", n)); isCalled {
			text += fmt.Sprintf("\nsub%d:\n%s\ns_setpc_b64 %s", n, all.write(n, fmt.Sprint(n), call), link(n))
		}
	}
	return text
}

func TestSubroutinesAreCheckedAsIfInlined(t *testing.T) {
	faultyLines := func(text string) (lines []string) {
		s := assemble(t, "gfx900", text)
		// One finding may stand for several instructions, which show once it is skipped.
		skipped := map[diag.Pos]bool{}
		for known := -1; known < len(skipped); {
			known = len(skipped)
			for _, f := range s.check(hazard.Options{Skip: func(_ *diag.Rule, pos diag.Pos) bool { return skipped[pos] }}) {
				skipped[f.At.Pos], lines = true, append(lines, s.Locator.Locate(f.At.Pos).Text)
			}
		}
		return lo.Uniq(lines)
	}
	r, faults := rand.New(rand.NewPCG(1, 2)), 0
	for i := range 2000 {
		all := randomRoutines(r)
		want, text := faultyLines(all.inlined(0, "0")+"\ns_endpgm"), all.shared(i%2 == 0)
		require.ElementsMatch(t, want, faultyLines(text), text)
		faults += len(want)
	}
	require.Greater(t, faults, 500)
}

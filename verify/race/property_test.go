package race_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/require"

	"github.com/siren/siren/verify/check"
)

var kernels = flag.Int("kernels", 40, "how many random kernels to compare with brute force")

// A generator writes small kernels. Each read has a register of its own from v16 on, and most are stored at the end.
type generator struct {
	*rand.Rand
	isSplit       bool // GFX12, with waves of 32 and split barriers
	labels, reads int
	depth         int
}

func (g *generator) pick(choices ...string) string { return choices[g.IntN(len(choices))] }

func (g *generator) either(gfx9, gfx12 string) string { return lo.Ternary(g.isSplit, gfx12, gfx9) }

func (g *generator) wait(count int) string {
	return fmt.Sprintf(g.either("s_waitcnt lgkmcnt(%d); ", "s_wait_dscnt %d; "), count)
}

// address returns code that sets v4, and the operands' offset.
func (g *generator) address() (code, offset string) {
	return g.pick(
		"v_mov_b32 v4, v1; ", "v_mov_b32 v4, v1; ", "v_mov_b32 v4, v1; ", "v_xor_b32 v4, 0x100, v1; ", "v_xor_b32 v4, 0x80, v1; ",
		"v_and_b32 v4, 0x7c, v1; ", "v_lshlrev_b32 v4, 3, v0; ", lo.Ternary(g.IntN(4) == 0, "v_and_b32 v4, 0x1fc, v3; ", "v_mov_b32 v4, 8; "),
	), g.pick("", "", " offset:4", " offset:2048", " offset:2048", " offset:4096")
}

func (g *generator) access() string {
	code, offset := g.address()
	switch value := g.pick("v0", "v3", "v4", "v5"); g.IntN(8) {
	case 0, 1, 2:
		g.reads++
		return code + fmt.Sprintf("%s v%d, v4%s; ", g.pick("ds_read_b32", "ds_read_b32", "ds_read_u8"), 15+g.reads, offset)
	case 3:
		return code + fmt.Sprintf("ds_add_u32 v4, %s%s; ", value, offset)
	case 4:
		if !g.isSplit {
			return "v_readfirstlane_b32 s9, v1; s_mov_b32 m0, s9; global_load_lds_dword v1, s[4:5]" + offset + "; " + g.pick("", "s_waitcnt vmcnt(0); ")
		}
		fallthrough
	default:
		return code + fmt.Sprintf(g.pick("ds_write_b32 v4, %s%s; ", "ds_write_b32 v4, %s%s; ", "ds_write_b16 v4, %s%s; "), value, offset)
	}
}

func (g *generator) step() string {
	g.labels++
	label := fmt.Sprint("l", g.labels)
	switch choice := g.IntN(16); {
	case choice < 7:
		return g.access()
	case choice < 11:
		return g.pick("", g.wait(1), g.wait(0), g.wait(0), g.wait(0)) + g.either("s_barrier; ", "s_barrier_signal -1; "+g.pick("", "", g.access())+"s_barrier_wait -1; ")
	case choice == 11 || g.depth > 0:
		return g.wait(g.IntN(2))
	case choice == 12:
		return fmt.Sprintf("v_cmpx_gt_u32 %s%d, %s; ", g.either("vcc, ", ""), 1+g.IntN(100), g.pick("v0", "v0", "v0", "v3")) + g.access() +
			g.either("s_mov_b64 exec, -1; ", "s_mov_b32 exec_lo, -1; ")
	case choice == 13:
		return "v_readfirstlane_b32 s9, v0; s_cmp_eq_u32 s9, 0; s_cbranch_scc" + g.pick("0 ", "1 ") + label + "; " + g.steps(2) + label + ":; "
	case choice == 14:
		return "s_cmp_eq_u32 s8, 0; s_cbranch_scc" + g.pick("0 ", "1 ") + label + "; " + g.steps(2) + label + ":; "
	}
	return "s_mov_b32 s10, 0; " + label + ":; " + g.steps(3) + "s_add_u32 s10, s10, 1; s_cmp_lt_u32 s10, 2; s_cbranch_scc1 " + label + "; "
}

func (g *generator) steps(most int) string {
	g.depth++
	defer func() { g.depth-- }()
	return strings.Join(lo.Times(1+g.IntN(most), func(int) string { return g.step() }), "")
}

func randomKernel(seed uint64) (k kernel, items int) {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 12))}
	g.isSplit = g.IntN(3) == 0
	items = lo.Ternary(g.isSplit, 96, 128)
	body := strings.Join(lo.Times(3+g.IntN(5), func(int) string { return g.step() }), "")
	start, end := "global_load_dword v3, v1, s[4:5]; v_mov_b32 v5, 7; "+g.either("s_waitcnt vmcnt(0); ", "s_wait_loadcnt 0; "), g.wait(0)
	for i := range g.reads {
		if start += fmt.Sprintf("v_mov_b32 v%d, 0; ", 16+i); g.IntN(6) > 0 {
			end += fmt.Sprintf("global_store_dword v1, v%d, s[6:7]; ", 16+i)
		}
	}
	return kernel{cpu: g.either("gfx950", "gfx1201"), code: start + body + end, size: fmt.Sprintf(".reqd_workgroup_size: [%d, 1, 1]", items)}, items
}

func witnessOf(t *testing.T, l check.Label) (m touch) {
	var lane int
	var verb string
	_, err := fmt.Sscanf(l.Note, "wave %d, lane %d %s byte %d", &m.wave, &lane, &verb, &m.address)
	require.NoError(t, err)
	m.line = l.Line
	return m
}

// A reported race must be reachable, a result that varies must be reported or undecided, and a repair must leave no
// access in flight.
func TestVerdictsAgreeWithBruteForce(t *testing.T) {
	const schedules = 40
	var reported, varying, clean int
	for seed := range uint64(*kernels) {
		k, items := randomKernel(seed)
		text := k.text()
		report := checked(t, text, check.Options{})
		findings := lo.Filter(ours(report), func(f check.Finding, _ int) bool { return strings.HasPrefix(f.At.Note, "wave ") })
		runs := tryInterleavings(t, text, items, schedules, seed)
		for _, f := range findings {
			reported++
			first, second := witnessOf(t, f.Related[0]), witnessOf(t, f.At)
			if !runs.sawBothOrders(first, second) { // some need a rare schedule
				runs = tryInterleavings(t, text, items, 10*schedules, seed)
			}
			require.True(t, runs.sawBothOrders(first, second), "seed %d: %s on line %d\n%s", seed, f.Message, f.At.Line, text)
		}
		isClean := len(findings) == 0 && report.LDSDecided == report.LDSAccesses
		require.False(t, runs.varies && isClean, "seed %d: the result varies\n%s", seed, text)
		varying, clean = varying+lo.Ternary(runs.varies, 1, 0), clean+lo.Ternary(isClean, 1, 0)
		require.NotRegexp(t, "error (in-flight|lds-load)", verdict(repaired(t, text, check.Options{}).Report), "seed %d\n%s", seed, text)
	}
	t.Logf("%d kernels: %d findings; %d vary, %d are clean", *kernels, reported, varying, clean)
	require.Greater(t, min(reported, varying, clean), *kernels/5, "the kernels are too alike to show much")
}

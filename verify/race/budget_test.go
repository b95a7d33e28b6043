package race_test

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/require"

	"github.com/siren/siren/amdgpu/pass"
	"github.com/siren/siren/verify/race"
)

// FuzzBudget runs out of work anywhere in a random kernel, which may loop for ever and have any words in it.
func FuzzBudget(f *testing.F) {
	for seed := range uint64(24) {
		f.Add(seed, uint16(seed*seed*5), []byte{}, uint8(0), seed%3 == 0)
	}
	f.Add(uint64(1), uint16(9000), []byte("\x00\x03\x02\x7e\x00\x00\x1a\xd8\x01\x00\x00\x00"), uint8(5), false)
	f.Fuzz(func(t *testing.T, seed uint64, budget uint16, words []byte, at uint8, spins bool) {
		k, _ := randomKernel(seed)
		lines := strings.Split(k.code, "; ")
		for word := range slices.Chunk(words[:min(len(words), 256)&^3], 4) {
			lines = slices.Insert(lines, min(int(at), len(lines)), fmt.Sprint(".long ", binary.LittleEndian.Uint32(word)))
			at++
		}
		k.code = "again:; " + strings.Join(lines, "; ") + lo.Ternary(spins, "; s_branch again", "")
		p := prepared(t, k.text())
		run := func(check pass.Pass) (findings []pass.Finding, counts pass.Counts) {
			findings = check.Check(p, pass.Options{Counts: &counts})
			return findings, counts
		}
		small := race.PassWithBudget(4 * int(budget))
		findings, counts := run(small)
		if _, ample := run(race.PassWithBudget(4*int(budget) + 200_000)); counts.LDSDecided < ample.LDSDecided {
			require.Contains(t, lo.Map(findings, func(f pass.Finding, _ int) string { return f.Rule.ID }), "race/budget", k.code)
		}
		small.Surplus(p, pass.Options{})
		again, recounted := run(small)
		require.Equal(t, counts, recounted, "the memory of one run has leaked into the next")
		require.Equal(t, messagesOf(findings), messagesOf(again))
	})
}

func messagesOf(findings []pass.Finding) []string {
	return lo.Map(findings, func(f pass.Finding, _ int) string { return f.Message })
}

func TestWorkGrowsWithTheCode(t *testing.T) {
	const count, workForEach = 3000, 2500
	for name, c := range map[string]struct{ piece, rule string }{
		"no barriers":       {piece: write + read("v1")},
		"many barriers":     {piece: write + sync + read("v2") + sync},
		"a race at the end": {write + read("v1"), "race/missing-barrier"},
	} {
		code := strings.Repeat(c.piece, count) + lo.Ternary(c.rule == "", "", read("v2"))
		var counts pass.Counts
		findings := race.PassWithBudget(count*workForEach).Check(prepared(t, kernel{code: code}.text()), pass.Options{Counts: &counts})
		require.Equal(t, counts.LDSAccesses, counts.LDSDecided, name)
		require.Equal(t, c.rule, strings.Join(lo.Map(findings, func(f pass.Finding, _ int) string { return f.Rule.ID }), " "), name)
	}
}

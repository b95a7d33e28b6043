package waitcnt_test

import (
	"regexp"
	"slices"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/amdgputest"
	"github.com/siren/siren/amdgpu/counter"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/hazard"
	"github.com/siren/siren/hazard/internal/hazardtest"
	"github.com/siren/siren/hazard/waitcnt"
)

func forCorpus(t *testing.T, test func(t *testing.T, processor, source string)) {
	for _, processor := range amdgputest.Processors() {
		t.Run(processor, func(t *testing.T) {
			for _, file := range amdgputest.Corpus(t, processor, amdgputest.Assembly) {
				test(t, processor, string(file.Data))
			}
		})
	}
}

// standsAlone reports whether a wait is the only one on its counters between some load and a read of its result.
func standsAlone(t *amdgpu.Target, insts []amdgpu.Inst, wait int) bool {
	for l := wait - 1; l >= 0; l-- {
		d := insts[l].Desc()
		if !d.MayLoad() || d.NumResults() == 0 {
			continue
		}
		c := counter.Load
		if d.IsDS() {
			c = counter.DS
		} else if d.IsSMEM() {
			c = counter.Scalar.On(t)
		}
		result := insts[l].Args[0].Reg()
		for i := l + 1; i < len(insts) && counter.Of(t, &insts[wait]).Has(c); i++ {
			in := &insts[i]
			if i > wait && slices.ContainsFunc(in.AppendUses(nil, t), result.Overlaps) {
				return true
			}
			if i != wait && counter.Of(t, in).Has(c) || in.Desc().IsCall() || slices.ContainsFunc(in.AppendDefs(nil, t), result.Overlaps) {
				break
			}
		}
	}
	return false
}

// isAtLimit tells the wait that LLVM uses once more operations follow a load than its counter holds.
func isAtLimit(t *amdgpu.Target, wait *amdgpu.Inst) bool {
	model := counter.NewModel(t)
	for c, value := range counter.Of(t, wait).All() {
		if value == int(model.Max(c))-1 {
			return true
		}
	}
	return false
}

func TestRemovedWaitsAreCaught(t *testing.T) {
	removed, caught, once := 0, 0, 0
	forCorpus(t, func(t *testing.T, processor, source string) {
		file := read(t, processor, source)
		for _, f := range file.Functions {
			for block, b := range f.Blocks {
				for i := range b.Insts {
					if !counter.IsWait(&b.Insts[i]) || !standsAlone(f.Target, b.Insts, i) {
						continue
					}
					without := hazardtest.Replaced(f, block, i)
					errors := len(errorsOf(without, diag.LLVM22))
					if removed++; errors > 0 {
						caught++
						once += lo.Ternary(errors == 1, 1, 0)
					} else {
						assert.True(t, isAtLimit(f.Target, &b.Insts[i]), "%s", file.Locator.Locate(b.Insts[i].Pos))
					}
				}
			}
		}
	})
	t.Logf("caught %d of %d, and %d by one error", caught, removed, once)
	require.GreaterOrEqual(t, 100*once, 90*caught)
	require.GreaterOrEqual(t, 100*caught, 99*removed)
}

func TestStrippedCodeIsRepairedWithNoMoreWaits(t *testing.T) {
	waitOrNop := regexp.MustCompile(`(?m)^\s*s_(wait|nop).*\n`)
	forCorpus(t, func(t *testing.T, processor, source string) {
		file := read(t, processor, waitOrNop.ReplaceAllString(source, ""))
		for _, f := range file.Functions {
			_, err := hazard.Repair(f, hazard.Options{Profile: diag.LLVM22})
			require.NoError(t, err)
		}
		repaired, err := file.Bytes()
		require.NoError(t, err)
		for _, f := range read(t, processor, string(repaired)).Functions {
			require.Empty(t, hazard.Check(f, hazard.Options{Profile: diag.LLVM22}))
		}
		target := file.Functions[0].Target
		amdgputest.LLVM(t, "llvm-mc").Run(t, repaired, "-triple="+amdgputest.Triple(target), "-mcpu="+processor, "-filetype=null")
		ours, theirs := hazardtest.CountWaits(file.Functions...), hazardtest.CountWaits(read(t, processor, source).Functions...)
		t.Logf("%d waits, against LLVM's %d", ours, theirs)
		assert.LessOrEqual(t, ours, theirs)
	})
}

func BenchmarkCheck(b *testing.B) {
	for _, processor := range []string{"gfx942", "gfx1201"} {
		for _, source := range amdgputest.Corpus(b, processor, amdgputest.Assembly) {
			functions := read(b, processor, string(source.Data)).Functions
			b.Run(source.Name, func(b *testing.B) {
				insts := 0
				for b.Loop() {
					for _, f := range functions {
						waitcnt.Check(f, waitcnt.Options{})
						insts += f.NumInsts()
					}
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(insts), "ns/inst")
			})
		}
	}
}

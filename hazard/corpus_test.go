package hazard_test

import (
	"bytes"
	"regexp"
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/amdgputest"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/amdgpu/pass"
	"github.com/siren/siren/hazard"
	"github.com/siren/siren/hazard/internal/hazardtest"
)

var likeLLVM = hazard.Options{Profile: diag.LLVM22}

type fileTest func(*testing.T, amdgputest.File, amdgpu.TargetChoice)

func forCorpus(t *testing.T, processors []string, stage amdgputest.Stage, test fileTest) {
	for _, processor := range processors {
		for _, file := range amdgputest.Corpus(t, processor, stage) {
			t.Run(file.Name, func(t *testing.T) { test(t, file, amdgpu.TargetChoice{ID: processor}) })
		}
	}
}

func TestCompilerOutputIsClean(t *testing.T) {
	for _, stage := range []amdgputest.Stage{amdgputest.Assembly, amdgputest.Final} {
		forCorpus(t, amdgputest.Processors(), stage, func(t *testing.T, file amdgputest.File, target amdgpu.TargetChoice) {
			assert.Empty(t, read(t, file.Name, file.Data, target).errors(likeLLVM))
		})
	}
}

// LLVM also pads between the stores that spill a register pair, where it takes the first store to write the pair.
// No rule asks for that, and only MIR shows the reason, so in assembly those are counted apart.
func TestShortenedNopsAreCaught(t *testing.T) {
	for _, stage := range []amdgputest.Stage{amdgputest.Assembly, amdgputest.Final} {
		caught, tried, inSpills := 0, 0, 0
		forCorpus(t, amdgputest.GCN(), stage, func(t *testing.T, file amdgputest.File, target amdgpu.TargetChoice) {
			s := read(t, file.Name, file.Data, target)
			isSpill := func(in amdgpu.Inst) bool { return strings.Contains(s.Locator.Locate(in.Pos).Text, "Folded Spill") }
			for _, f := range s.Functions {
				for at := range nops(f) {
					tried++
					insts := f.Blocks[at.block].Insts
					switch {
					case len(waitStateErrors(shortened(f, at, 1), diag.LLVM22)) > 0:
						caught++
					case at.index > 0 && at.index+1 < len(insts) && isSpill(insts[at.index-1]) && isSpill(insts[at.index+1]):
						inSpills++
					default:
						t.Logf("%s: not caught", s.Locator.Locate(insts[at.index].Pos))
					}
				}
			}
		})
		t.Logf("%s: caught %d of %d; %d others are within spills", stage, caught, tried, inSpills)
		assert.Greater(t, 100*caught, 98*(tried-inSpills))
	}
}

func TestRepairRestoresRemovedNops(t *testing.T) {
	nop := regexp.MustCompile(`(?m)^\s*s_nop .*\n`)
	ours, theirs := 0, 0
	forCorpus(t, amdgputest.GCN(), amdgputest.Assembly, func(t *testing.T, file amdgputest.File, target amdgpu.TargetChoice) {
		stripped := nop.ReplaceAll(file.Data, nil)
		text := read(t, file.Name, stripped, target).repair(t, likeLLVM)
		assert.True(t, bytes.Equal(stripped, nop.ReplaceAll(text, nil)), "repair changed other lines")

		repaired := read(t, file.Name, text, target)
		assert.Empty(t, repaired.errors(likeLLVM))
		assert.True(t, bytes.Equal(text, repaired.repair(t, likeLLVM)), "a second repair changed something")
		processor := amdgputest.Target(t, target.ID)
		amdgputest.LLVM(t, "llvm-mc").Run(t, text, "-triple="+amdgputest.Triple(processor), "-mcpu="+target.ID, "-filetype=null")

		ours += lo.SumBy(repaired.Functions, padding)
		theirs += lo.SumBy(read(t, file.Name, file.Data, target).Functions, padding)
	})
	t.Logf("%d wait states, where LLVM has %d", ours, theirs)
	assert.LessOrEqual(t, 100*ours, 101*theirs)
}

func TestVectorNopsAreMissedAndRestored(t *testing.T) {
	nop := regexp.MustCompile(`(?m)^\s*v_nop\b.*\n`)
	forCorpus(t, []string{"gfx1250"}, amdgputest.Assembly, func(t *testing.T, file amdgputest.File, target amdgpu.TargetChoice) {
		theirs := 0
		for _, f := range read(t, file.Name, file.Data, target).Functions {
			for block, b := range f.Blocks {
				for i := range b.Insts {
					if b.Insts[i].Op == op.V_NOP_e32 {
						theirs++
						assert.NotEmpty(t, hazard.Check(hazardtest.Replaced(f, block, i), likeLLVM), "%s: block %d, instruction %d", f.Name, block, i)
					}
				}
			}
		}
		text := read(t, file.Name, nop.ReplaceAll(file.Data, nil), target).repair(t, likeLLVM)
		assert.Empty(t, read(t, file.Name, text, target).errors(likeLLVM))
		assert.Len(t, nop.FindAll(text, -1), theirs)
		t.Logf("%d v_nop", theirs)
	})
}

func TestAllocatedMIRIsRepairedToClean(t *testing.T) {
	forCorpus(t, amdgputest.Processors(), amdgputest.Allocated, func(t *testing.T, file amdgputest.File, target amdgpu.TargetChoice) {
		text := read(t, file.Name, file.Data, target).repair(t, likeLLVM)
		assert.Empty(t, read(t, file.Name, text, target).errors(likeLLVM))
	})
}

func BenchmarkCheck(b *testing.B) {
	for _, processor := range []string{"gfx900", "gfx942", "gfx1100"} {
		for _, file := range amdgputest.Corpus(b, processor, amdgputest.Assembly) {
			functions := read(b, file.Name, file.Data, amdgpu.TargetChoice{ID: processor}).Functions
			measure(b, "all/"+file.Name, functions, func(f *amdgpu.Function) { hazard.Check(f, hazard.Options{}) })
			measure(b, "states/"+file.Name, functions, func(f *amdgpu.Function) { waitStates.Check(f, pass.Options{}) })
		}
	}
}

func measure(b *testing.B, name string, functions []*amdgpu.Function, work func(*amdgpu.Function)) {
	b.Run(name, func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			for _, f := range functions {
				work(f)
			}
		}
		insts := lo.SumBy(functions, (*amdgpu.Function).NumInsts)
		b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*insts), "ns/inst")
	})
}

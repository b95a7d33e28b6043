// Package hazardtest makes random programs from templates, for the tests of counters and of RDNA's hazards.
package hazardtest

import (
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/require"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/amdgputest"
	"github.com/siren/siren/amdgpu/counter"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/pass"
	"github.com/siren/siren/encoding/mir"
	"github.com/siren/siren/hazard/internal/engine"
)

// Programs returns a MIR file of random shaders with branches and loops. SIREN_CORPUS_SEED chooses others.
//
// A template is a line of MIR in which {v}, {s}, {v2} and such stand for few registers of that width,
// {mask} for a lane mask and {n} for a small number.
func Programs(t *amdgpu.Target, templates []string, count, mostBlocks int) []byte {
	seed, _ := strconv.ParseUint(os.Getenv("SIREN_CORPUS_SEED"), 10, 64)
	random := rand.New(rand.NewPCG(seed, uint64(t.ELFMachine())))
	placeholder := regexp.MustCompile(`\{\w+\}`)
	var ir, text strings.Builder
	for i := range count {
		fmt.Fprintf(&ir, "  define amdgpu_ps void @f%d() { ret void }\n", i)
		fmt.Fprintf(&text, "---\nname: f%d\nmachineFunctionInfo:\n  isEntryFunction: true\nbody: |\n", i)
		blocks := 1 + random.IntN(mostBlocks)
		for block := range blocks {
			fmt.Fprintf(&text, "  bb.%d:\n", block)
			for range random.IntN(2 + 20/blocks) {
				line := placeholder.ReplaceAllStringFunc(templates[random.IntN(len(templates))], func(name string) string {
					return fill(random, t, strings.Trim(name, "{}"))
				})
				fmt.Fprintf(&text, "    %s\n", line)
			}
			if block == blocks-1 {
				text.WriteString("    S_ENDPGM 0\n...\n")
			} else if random.IntN(4) > 0 {
				fmt.Fprintf(&text, "    S_CBRANCH_SCC0 %%bb.%d, implicit $scc\n", 1+random.IntN(blocks-1))
			}
		}
	}
	return []byte("--- |\n" + ir.String() + "...\n" + text.String())
}

func fill(random *rand.Rand, t *amdgpu.Target, name string) string {
	switch name {
	case "n":
		return strconv.Itoa(random.IntN(3))
	case "mask":
		if random.IntN(3) == 0 {
			return "$" + t.VCC().String()
		}
		name = fmt.Sprint("s", t.WaveSize()/32)
	}
	width, _ := strconv.Atoi(name[1:])
	width = max(width, 1)
	first := width * random.IntN(max(6/width, 2))
	var parts []string
	for i := range width {
		parts = append(parts, fmt.Sprint(name[:1], "gpr", first+i))
	}
	return "$" + strings.Join(parts, "_")
}

// Read returns the functions of a MIR file.
func Read(tb testing.TB, t *amdgpu.Target, text []byte) []*amdgpu.Function {
	tb.Helper()
	file, err := mir.Read(text, mir.Options{Name: "random.mir", Target: amdgpu.TargetChoice{ID: t.String(), WaveSize: t.WaveSize()}})
	require.NoError(tb, err)
	return file.Functions
}

// AfterLLC returns the functions of a MIR file after some of llc's passes.
func AfterLLC(tb testing.TB, t *amdgpu.Target, text []byte, flags ...string) []*amdgpu.Function {
	tb.Helper()
	flags = slices.Concat(flags, amdgputest.Flags(t), []string{"-mtriple=amdgcn--", "-x=mir", "-o", "-"})
	return Read(tb, t, amdgputest.LLVM(tb, "llc").Run(tb, text, flags...))
}

// Errors returns the findings that are errors.
func Errors(findings []diag.Finding) []diag.Finding {
	return slices.DeleteFunc(findings, func(f diag.Finding) bool { return f.Severity != diag.SeverityError })
}

// CountWaits returns the number of wait instructions in some functions.
func CountWaits(functions ...*amdgpu.Function) (count int) {
	for _, f := range functions {
		for _, b := range f.Blocks {
			for i := range b.Insts {
				if counter.IsWait(&b.Insts[i]) {
					count++
				}
			}
		}
	}
	return count
}

// Replaced returns a copy of a function with other instructions, or none, in place of one.
func Replaced(f *amdgpu.Function, block, index int, insts ...amdgpu.Inst) *amdgpu.Function {
	changed, b := *f, *f.Blocks[block]
	b.Insts = slices.Concat(b.Insts[:index], insts, b.Insts[index+1:])
	changed.Blocks = slices.Clone(f.Blocks)
	changed.Blocks[block] = &b
	return &changed
}

// Weakenings returns a copy of a function for each counter of each wait that was added to it, with that one count
// raised by 1, and a copy without each other instruction that was added.
func Weakenings(f *amdgpu.Function) (copies []*amdgpu.Function) {
	scratch := &amdgpu.Function{Target: f.Target}
	for block, b := range f.Blocks {
		for i := range b.Insts {
			if b.Insts[i].Pos != 0 {
				continue
			}
			wait := counter.Of(f.Target, &b.Insts[i])
			if wait.IsEmpty() {
				copies = append(copies, Replaced(f, block, i))
			}
			for c, value := range wait.All() {
				copies = append(copies, Replaced(f, block, i, wait.With(c, value+1).Insts(scratch)...))
			}
		}
	}
	return copies
}

// Text prints a function, if a test fails.
type Text struct{ *amdgpu.Function }

func (t Text) String() string {
	var text strings.Builder
	for _, b := range t.Blocks {
		fmt.Fprintf(&text, "\nbb.%d:", b.ID)
		for i := range b.Insts {
			fmt.Fprintf(&text, "\n%6d  %s", b.Insts[i].Pos, mir.Format(t.Function, &b.Insts[i]))
		}
	}
	return text.String()
}

// An Engine runs one pass on whole functions.
type Engine func() pass.Pass

// Check returns the pass's findings.
func (e Engine) Check(f *amdgpu.Function, opts pass.Options) []diag.Finding {
	return engine.Publish(e().Check(flow.Prepare(f), opts))
}

// Repair runs one round of the pass's repair.
func (e Engine) Repair(f *amdgpu.Function, opts pass.Options) (edits int) {
	return lo.Must(e().Repair(flow.Prepare(f), opts))
}

// Surplus returns the pass's notes.
func (e Engine) Surplus(f *amdgpu.Function, opts pass.Options) []diag.Finding {
	_, notes := e().Surplus(flow.Prepare(f), opts)
	return engine.Publish(notes)
}

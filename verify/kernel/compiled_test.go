package kernel_test

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/amdgputest"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/amdgpu/pass"
	"github.com/siren/siren/encoding"
	"github.com/siren/siren/verify/kernel"
)

func functionsOf(tb testing.TB, processor string, data []byte) (functions []*amdgpu.Function) {
	tb.Helper()
	for unit, err := range encoding.Read(bytes.NewReader(data), int64(len(data)), encoding.Options{Target: amdgpu.TargetChoice{ID: processor}}) {
		require.NoError(tb, err)
		for i := range unit.NumFunctions() {
			functions = append(functions, lo.Must(unit.Function(i, nil)))
		}
	}
	require.NotEmpty(tb, functions)
	return functions
}

func broken(functions ...*amdgpu.Function) (rules []string) {
	for _, f := range functions {
		for _, found := range kernel.Pass().Check(flow.Prepare(f), pass.Options{}) {
			rules = append(rules, found.Severity.String()+" "+found.Rule.ID)
		}
	}
	return rules
}

var (
	forms       = []amdgputest.Stage{amdgputest.Final, amdgputest.Assembly, amdgputest.Object}
	generations = []string{"gfx803", "gfx942", "gfx1201"}
)

func TestCompiledCodeIsClean(t *testing.T) {
	for _, processor := range amdgputest.Processors() {
		for _, stage := range forms {
			for _, file := range amdgputest.Corpus(t, processor, stage) {
				if stage == amdgputest.Object || strings.Contains(file.Name, "kernels") {
					assert.Empty(t, broken(functionsOf(t, processor, file.Data)...), file.Name)
				}
			}
		}
	}
}

// loneAddressWrites returns the instructions that alone write some register which an access has as its address.
func loneAddressWrites(f *amdgpu.Function) (sites []*amdgpu.Inst) {
	writers, addresses := map[amdgpu.Reg][]*amdgpu.Inst{}, []amdgpu.Reg{}
	each := func(r amdgpu.Reg) []amdgpu.Reg {
		return lo.Times(r.Dwords(), func(i int) amdgpu.Reg { return r.Resize(i+1).Slice(i, 1) })
	}
	for _, input := range f.Target.LaunchInputs(f.Launch()) {
		for _, r := range each(input.Reg) {
			writers[r] = []*amdgpu.Inst{nil, nil}
		}
	}
	for _, b := range f.Blocks {
		for i := range b.Insts {
			in := &b.Insts[i]
			if in.Desc().IsCall() || len(in.Reach()) > 0 {
				return nil
			}
			for _, r := range lo.FlatMap(in.AppendDefs(nil, f.Target), func(r amdgpu.Reg, _ int) []amdgpu.Reg { return each(r) }) {
				writers[r] = append(writers[r], in)
			}
			for j, spec := range in.Desc().Operands() {
				if spec.Role == amdgpu.RoleBase && in.Desc().Access().Kind != amdgpu.NoAccess {
					addresses = append(addresses, each(in.Args[j].Reg())...)
				}
			}
		}
	}
	return lo.Uniq(lo.FilterMap(addresses, func(r amdgpu.Reg, _ int) (*amdgpu.Inst, bool) {
		return lo.FirstOrEmpty(writers[r]), len(writers[r]) == 1
	}))
}

func TestDroppedWritesOfAddressesAreErrors(t *testing.T) {
	for _, processor := range generations {
		for _, stage := range forms {
			file, mutants := amdgputest.Corpus(t, processor, stage)[0], 0
			for _, f := range functionsOf(t, processor, file.Data) {
				if f.Kind != amdgpu.Kernel {
					continue
				}
				require.NotNil(t, f.Launch(), "%s of %s", f.Name, file.Name)
				for _, in := range loneAddressWrites(f) {
					original := *in
					*in = f.Build(op.S_NOP, amdgpu.Imm(0))
					assert.Contains(t, broken(f), "error kernel/unset-register", "%s without %s", file.Name, &original)
					*in, mutants = original, mutants+1
				}
			}
			assert.Positive(t, mutants, file.Name)
		}
	}
}

func TestPlantedBugs(t *testing.T) {
	for _, bug := range []struct{ name, pattern, replacement, want string }{
		{"no kernarg pointer", `kernarg_segment_ptr 1`, "kernarg_segment_ptr 0", "error kernel/unset-register"},
		{"too few arguments", `(kernarg_size|kernarg_segment_size:) +\d+`, "$1 4", "error kernel/argument-range"},
		{"a misaligned argument", `(s_load_\w+ .*), 0x0\b`, "$1, 0x2", "error kernel/argument-alignment"},
		{"half an argument further", `(s_load_\w+ s\[.*), 0x0\b`, "$1, 0x4", "error kernel/argument-astride"},
		{"no scratch", `(private_segment_fixed_size:?) +\d+`, "$1 0", "error kernel/scratch-segment"},
		{"stale metadata", `\.group_segment_fixed_size: +\d+`, ".group_segment_fixed_size: 0", "error kernel/metadata"},
		{"no alignment", `\.p2align\s+8`, ".p2align 2", "error kernel/entry-alignment"},
		{"no end", `s_endpgm`, "s_nop 0", "warning kernel/runs-off-end"},
		{"SCC overwritten", `(?m)^\s+s_cmp_.*`, "$0\ns_not_b32 s2, 0", "warning kernel/unread-compare"},
		{"a carry overwritten", `(?m)^\s+s_add(_co)?_u32 .*`, "$0\ns_not_b32 m0, 0", "warning kernel/wrong-carry"},
	} {
		for _, processor := range generations {
			source := amdgputest.Corpus(t, processor, amdgputest.Assembly)[0].Data
			mutant := regexp.MustCompile(bug.pattern).ReplaceAll(source, []byte(bug.replacement))
			assert.Contains(t, lo.Uniq(broken(functionsOf(t, processor, mutant)...)), bug.want, "%s on %s", bug.name, processor)
		}
	}
}

func TestInputsOfMIR(t *testing.T) {
	const ir = `define amdgpu_kernel void @k(ptr addrspace(1) inreg %p, i32 inreg %n) {
  %y = call i32 @llvm.amdgcn.workgroup.id.y()
  %z = call i32 @llvm.amdgcn.workitem.id.z()
  %a = add i32 %y, %n
  %b = mul i32 %a, %z
  %s = alloca [64 x i32], addrspace(5)
  store volatile i32 %b, ptr addrspace(5) %s
  store i32 %b, ptr addrspace(1) %p
  ret void
}`
	for _, processor := range []string{"gfx900", "gfx942", "gfx1100", "gfx1201"} {
		text := amdgputest.LLVM(t, "llc").Run(t, []byte(ir), "-mtriple=amdgcn-amd-amdhsa", "-mcpu="+processor, "-stop-after=branch-relaxation", "-o", "-")
		without := func(pattern, replacement string) []string {
			return broken(functionsOf(t, processor, regexp.MustCompile(pattern).ReplaceAll(text, []byte(replacement)))...)
		}
		assert.Empty(t, broken(functionsOf(t, processor, text)...), processor)
		assert.Equal(t, []string{"error kernel/unset-register"}, without(`workItemIDZ:.*`, ""), processor)
		assert.Equal(t, []string{"error kernel/scratch-segment"}, without(`stackSize: +\d+`, "stackSize: 0"), processor)
	}
}

func TestSkippedFindingsAreLeftOut(t *testing.T) {
	for _, rule := range kernel.Pass().Rules() {
		f := functionsOf(t, rule.Example.Processor, []byte(rule.Example.Bad))[0]
		assert.Empty(t, kernel.Pass().Check(flow.Prepare(f), pass.Options{Skip: func(r *diag.Rule, _ *amdgpu.Inst) bool { return r == rule }}))
	}
}

// Malformed instructions are for package verify to report.
func TestMalformedInstructionsDoNoHarm(t *testing.T) {
	eachCase(t, func(t *testing.T, c kernelCase, processors []string) {
		f := lo.LastOrEmpty(functionsOf(t, processors[0], []byte(c.source(t, processors[0]))))
		for _, b := range f.Blocks {
			for i := range b.Insts[:min(len(b.Insts), 16)] {
				in := &b.Insts[i]
				args := in.Args
				for j := range args {
					in.Args = args[:j]
					assert.NotPanics(t, func() { broken(f) }, "%s", in)
					for _, r := range []amdgpu.Reg{amdgpu.NoReg, amdgpu.SCC, amdgpu.VGPR(992, 32), amdgpu.AGPR(256, 32), amdgpu.VGPR(1, 1).Sub(amdgpu.HighHalf)} {
						in.Args = slices.Clone(args)
						in.Args[j].Set(r.Operand())
						assert.NotPanics(t, func() { broken(f) }, "%s", in)
					}
				}
				in.Args = args
			}
		}
	})
}

func BenchmarkCheck(b *testing.B) {
	prepared := lo.Map(functionsOf(b, "gfx942", amdgputest.Corpus(b, "gfx942", amdgputest.Object)[0].Data),
		func(f *amdgpu.Function, _ int) *flow.Prepared { return flow.Prepare(f) })
	check := kernel.Pass().Check
	for b.Loop() {
		for _, p := range prepared {
			check(p, pass.Options{})
		}
	}
	insts := lo.SumBy(prepared, func(p *flow.Prepared) int { return p.Function.NumInsts() })
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*insts), "ns/inst")
}

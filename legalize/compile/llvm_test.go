package compile_test

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/amdgputest"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/counter"
	"github.com/siren/siren/amdgpu/launch"
	"github.com/siren/siren/encoding/asm"
	"github.com/siren/siren/encoding/mir"
	"github.com/siren/siren/legalize/compile"
)

// bothWays returns the functions of some LLVM IR after instruction selection, and as llc finishes them.
func bothWays(t *testing.T, processor string, ir []byte) (selected, finished []*amdgpu.Function) {
	t.Helper()
	llc, flags := amdgputest.LLVM(t, "llc"), []string{"-mtriple=amdgcn-amd-amdhsa", "-mcpu=" + processor, "-o", "-"}
	file, err := mir.Read(llc.Run(t, ir, append(flags, "-stop-before=si-fix-sgpr-copies")...), mir.Options{Target: amdgpu.TargetChoice{ID: processor}})
	require.NoError(t, err)
	for _, f := range file.Functions {
		require.NoError(t, file.Declare(f))
	}
	reference, err := asm.Read(llc.Run(t, ir, flags...), asm.Options{})
	require.NoError(t, err)
	require.Len(t, reference.Functions, len(file.Functions))
	return file.Functions, reference.Functions
}

func fromOpenCL(t *testing.T, processor string, source []byte) []byte {
	t.Helper()
	module := amdgputest.LLVM(t, "clang").Run(t, source, "-x", "cl", "-cl-std=CL1.2", "--target=amdgcn-amd-amdhsa", "-mcpu="+processor,
		"-nogpulib", "-O2", "-c", "-emit-llvm", "-", "-o", "-")
	return amdgputest.LLVM(t, "llvm-extract").Run(t, module, "--delete", "--rfunc=^__clang_ocl_kern_imp", "-o", "-")
}

var asLLVMPromises = compile.Options{AssumeUniform: true}

func TestClangsKernels(t *testing.T) {
	const mostRatio = 1.4
	for _, processor := range []string{"gfx900", "gfx942", "gfx1100"} {
		t.Run(processor, func(t *testing.T) {
			t.Parallel()
			selected, finished := bothWays(t, processor, fromOpenCL(t, processor, lo.Must(os.ReadFile("testdata/kernels.cl"))))
			for i, theirs := range finished {
				ours, result := compileAndCompare(t, selected[i], asLLVMPromises)
				assert.LessOrEqual(t, float64(ours.NumInsts()), mostRatio*float64(theirs.NumInsts()), "instructions of %s", ours.Name)
				assert.LessOrEqual(t, float64(result.VGPRs), mostRatio*float64(theirs.Descriptor.VGPRs), "VGPRs of %s", ours.Name)
				selected[i] = ours
			}
			amdgputest.LLVM(t, "llvm-mc").Run(t, cleanAssembly(t, selected...), "-triple=amdgcn-amd-amdhsa", "-mcpu="+processor, "-filetype=null")
		})
	}
}

func TestDescriptorAndMetadataAreLLVMs(t *testing.T) {
	const source = `typedef struct { int a; char b; long c[2]; } S;
	kernel __attribute__((reqd_work_group_size(64, 2, 1)))
	void explicit(global int *p, local int *l, constant int *c, char x, int3 v, S s, double d) {
		l[0] = p[__builtin_amdgcn_workgroup_id_y() + __builtin_amdgcn_workitem_id_y()] = x + v.y + s.c[1] + c[0] + d;
	}
	kernel void hidden(global int *p, short n) {
		volatile int table[9];
		table[n] = __builtin_amdgcn_workgroup_size_x() + __builtin_amdgcn_workgroup_id_z();
		*p = table[*p];
	}`
	counts := []launch.Field{launch.VGPRBlocks, launch.SGPRBlocks, launch.AccumOffset, launch.PrefetchSize, launch.PrivateSegmentSize}
	for _, processor := range []string{"gfx803", "gfx1100", "gfx1201"} {
		selected, finished := bothWays(t, processor, fromOpenCL(t, processor, []byte(source)))
		for i, theirs := range finished {
			ours := selected[i]
			_, err := compile.Function(ours, asLLVMPromises)
			require.NoError(t, err)
			for field := range launch.Fields(ours.Target) {
				if !slices.Contains(counts, field) && theirs.Launch().IsKnown(field) {
					assert.Equal(t, theirs.Launch().Get(field), ours.Launch().Get(field), "%s of %s on %s", field, ours.Name, processor)
				}
			}
			want, got := *lo.Must(theirs.Launch().Metadata()), lo.Must(ours.Launch().Metadata())
			want.VGPRs, want.AGPRs, want.SGPRs, want.PrivateSegmentSize = got.VGPRs, got.AGPRs, got.SGPRs, got.PrivateSegmentSize
			assert.Equal(t, &want, got, "%s on %s", ours.Name, processor)
		}
	}
}

// cacheControl lists a function's vector memory instructions with their cache policies.
func cacheControl(f *amdgpu.Function) (lines []string) {
	for _, b := range f.Blocks {
		for _, in := range b.Insts {
			if in.Desc().IsVMEM() {
				lines = append(lines, regexp.MustCompile(`\b[vs]\[?\d[\d:\]]*|,|off`).ReplaceAllString(asm.Format(f, &in), ""), fmt.Sprint(in.Arg(arg.CachePolicy).Imm()))
			}
		}
	}
	return lines
}

func TestMemoryModelIsLLVMs(t *testing.T) {
	var ir strings.Builder
	define := func(statement string) {
		fmt.Fprintf(&ir, "define void @f%d(ptr addrspace(1) %%p) {\nstore i32 1, ptr addrspace(1) null\n%s\nret void\n}\n", ir.Len(), statement)
	}
	define("%v = load volatile i32, ptr addrspace(1) %p")
	define("store volatile i32 0, ptr addrspace(1) %p")
	for _, scope := range []string{`syncscope("wavefront")`, `syncscope("workgroup")`, `syncscope("agent")`, ""} {
		define("fence " + scope + " release")
		define("fence " + scope + " acquire")
		define("%v = load atomic i32, ptr addrspace(1) %p " + scope + " acquire, align 4")
		define("store atomic i32 0, ptr addrspace(1) %p " + scope + " release, align 4")
		define("%v = atomicrmw add ptr addrspace(1) %p, i32 1 " + scope + " seq_cst")
	}
	for _, processor := range []string{"gfx803", "gfx90a", "gfx942", "gfx1030", "gfx1100", "gfx1201", "gfx1250"} {
		selected, finished := bothWays(t, processor, []byte(ir.String()))
		for i, theirs := range finished {
			_, err := compile.Function(selected[i], asLLVMPromises)
			require.NoError(t, err)
			assert.Equal(t, cacheControl(theirs), cacheControl(selected[i]), "%s on %s", theirs.Name, processor)
			assert.Subset(t, awaited(selected[i]), awaited(theirs), "%s on %s", theirs.Name, processor)
		}
	}
}

// awaited lists, for each vector memory instruction, the earlier accesses that have surely ended.
func awaited(f *amdgpu.Function) (facts []string) {
	model, number := counter.NewModel(f.Target), 0
	pending, ended := map[int]counter.Counter{}, []int(nil)
	for _, in := range f.Blocks[0].Insts {
		for earlier, c := range pending {
			if counter.Of(f.Target, &in).Get(c) == 0 {
				ended = append(ended, earlier)
				delete(pending, earlier)
			}
		}
		if !in.Desc().IsVMEM() {
			continue
		}
		number++
		for _, earlier := range ended {
			facts = append(facts, fmt.Sprint(earlier, " ends before ", number))
		}
		if e := model.Raises(&in).Main; e != counter.NoEvent {
			pending[number] = model.Counter(e)
		}
	}
	return facts
}

func TestTrapStopsTheWave(t *testing.T) {
	const source = "kernel void k(global int *p) { if (p[__builtin_amdgcn_workitem_id_x()] == 3) __builtin_trap(); *p = 1; }"
	selected, _ := bothWays(t, "gfx1100", fromOpenCL(t, "gfx1100", []byte(source)))
	_, err := compile.Function(selected[0], asLLVMPromises)
	require.NoError(t, err)
	assert.Regexp(t, `(?s)s_cbranch_execnz.*s_endpgm.*s_trap 2.*MSG_RTN_GET_DOORBELL.*MSG_INTERRUPT.*s_sethalt 5\s+s_branch`, string(cleanAssembly(t, selected...)))
}

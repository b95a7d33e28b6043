package annotate_test

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/amdgputest"
	"github.com/siren/siren/verify/annotate"
)

func kernelWith(t *testing.T, processor string, vgprs, sgprs, lds, items int, more string) *annotate.Function {
	t.Helper()
	opts := on(processor)
	opts.Launch.Workgroup = [3]int{items, 1, 1}
	return annotated(t, fmt.Sprintf(`k:; s_endpgm; .rodata; .amdhsa_kernel k; .amdhsa_next_free_vgpr %d; .amdhsa_next_free_sgpr %d
		.amdhsa_group_segment_fixed_size %d; %s; .end_amdhsa_kernel`, vgprs, sgprs, lds, more), opts)
}

func TestWhatLimitsOccupancy(t *testing.T) {
	for want, f := range map[string]*annotate.Function{
		"3 of 8 waves per SIMD, limited by VGPRs; next step: 4 waves with 128 VGPRs (2 fewer)":      kernelWith(t, "gfx942", 130, 8, 0, 256, ".amdhsa_accum_offset 64"),
		"8 of 10 waves per SIMD, limited by SGPRs; next step: 10 waves with 80 SGPRs (6 fewer)":     kernelWith(t, "gfx900", 8, 80, 0, 256, ""),
		"3 of 10 waves per SIMD, limited by LDS; next step: 4 waves with 16384 bytes of LDS (1 few": kernelWith(t, "gfx900", 8, 8, 16385, 256, ""),
		"VGPRs and LDS; next step: 3 waves with 84 VGPRs (44 fewer) and 21504 bytes of LDS":         kernelWith(t, "gfx900", 128, 8, 32768, 256, ""),
		"8 of 10 waves per SIMD, limited by the workgroup's size; uses":                             kernelWith(t, "gfx900", 8, 8, 0, 1024, ""),
		"8 of 10 waves per SIMD, limited by barriers; uses":                                         kernelWith(t, "gfx900", 8, 8, 0, 128, ""),
		"16 of 16 waves per SIMD, limited by wave slots; uses":                                      kernelWith(t, "gfx1100", 8, 8, 0, 64, ""),
		"blocks of 512 bytes, which llc's occupancy leaves out; then only 9 waves fit":              kernelWith(t, "gfx900", 8, 8, 6200, 256, ""),
		"whole workgroups of 1024 that fit at once: 0":                                              kernelWith(t, "gfx900", 100, 8, 0, 1024, ""),
	} {
		assert.Contains(t, strings.Join(f.Summary(), "; "), want)
	}
}

// compareWithLLC holds the occupancy of some inputs against the comments of llc's assembly, which they do not get to see.
func compareWithLLC(t *testing.T, assembly []byte, objects ...[]byte) {
	t.Helper()
	want := map[string]int{}
	for _, m := range regexp.MustCompile(`(?s)\.set (\w+)\.num_vgpr,[^;]*; Kernel info:.*?; Occupancy: (\S+)`).FindAllSubmatch(assembly, -1) {
		want[string(m[1])] = lo.Must(strconv.Atoi(string(m[2])))
	}
	require.NotEmpty(t, want)
	opts := on()
	opts.SkipBanks, opts.Disable = true, []string{"race", "kernel"}
	for _, input := range append(objects, regexp.MustCompile(`;.*`).ReplaceAll(assembly, nil)) {
		kernels := lo.Filter(listed(t, string(input), opts).Functions, func(f *annotate.Function, _ int) bool { return f.Occupancy != nil })
		require.Len(t, kernels, len(want))
		for _, f := range kernels {
			if !isExplained(f, want[f.Name]) {
				assert.Equal(t, want[f.Name], f.Waves, "%s: %+v", f.Name, f.Limits)
			}
		}
	}
}

// isExplained allows for llc's table of SGPRs, which is not in the steps in which the hardware hands them out.
func isExplained(f *annotate.Function, llc int) bool {
	sgprs := f.Limits[1]
	isBetweenSteps := sgprs.Used > 80 && sgprs.Used <= 88 || sgprs.Used > 96 && sgprs.Used <= 100
	return isBetweenSteps && f.Waves == sgprs.Waves && llc == f.Waves+1
}

func TestOccupancyOfTheCorpusIsThatOfLLC(t *testing.T) {
	for _, processor := range amdgputest.Processors() {
		t.Run(processor, func(t *testing.T) {
			t.Parallel()
			compareWithLLC(t, amdgputest.Corpus(t, processor, amdgputest.Assembly)[0].Data, amdgputest.Corpus(t, processor, amdgputest.Object)[0].Data)
		})
	}
}

// The corpus's kernels are small. These lie all over the steps.
func TestOccupancyOfRandomKernelsIsThatOfLLC(t *testing.T) {
	for _, id := range []string{"gfx803", "gfx908", "gfx942", "gfx950", "gfx1010", "gfx1030/64", "gfx1100", "gfx1201/64", "gfx1250"} {
		t.Run(id, func(t *testing.T) {
			t.Parallel()
			processor, _, isWide := strings.Cut(id, "/")
			target := amdgputest.Target(t, processor, lo.Ternary(isWide, 64, 0))
			flags := append(amdgputest.Flags(target), "-mtriple="+amdgputest.Triple(target))
			assembly := amdgputest.LLVM(t, "llc").Run(t, randomKernels(target), flags...)
			compareWithLLC(t, assembly, amdgputest.LLVM(t, "llvm-mc").Run(t, assembly, append(amdgputest.Flags(target), "-triple="+amdgputest.Triple(target), "-filetype=obj")...))
		})
	}
}

func randomKernels(t *amdgpu.Target) (module []byte) {
	random := rand.New(rand.NewPCG(1, uint64(t.ISA())))
	below := func(limit int) int { return random.IntN(1 + limit>>random.IntN(4)) }
	for i := range 40 {
		items := 32 * (1 + below(31))
		mostVGPRs, _ := t.RegistersFor((items + 2*t.WaveSize() - 1) / (2 * t.WaveSize()))
		clobbers := fmt.Sprintf("~{v%d},~{s%d}", below(min(mostVGPRs, 256)/2-1), below(93))
		if t.HasReg(amdgpu.AGPR(0, 1)) {
			clobbers += fmt.Sprintf(",~{a%d}", below(min(mostVGPRs, 256)/2-1))
		}
		mode := lo.Ternary(t.Generation() >= 10 && i%4 == 0, `"target-features"="+cumode,+wavefrontsize`+strconv.Itoa(t.WaveSize())+`"`, "")
		module = fmt.Appendf(module, `@lds%d = addrspace(3) global [%d x i8] poison
define amdgpu_kernel void @k%[1]d() "amdgpu-flat-work-group-size"="1,%[3]d" %s {
  call void asm sideeffect "", "s,%s"(ptr addrspace(3) @lds%[1]d)
  ret void
}
`, i, 1+below(32<<10), items, mode, clobbers)
	}
	return module
}

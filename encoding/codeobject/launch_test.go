package codeobject_test

import (
	"bytes"
	"debug/elf"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/feature"
	"github.com/siren/siren/amdgpu/launch"
	"github.com/siren/siren/encoding/asm"
)

func readSource(tb testing.TB, source, processor string) []*amdgpu.Function {
	file, err := asm.Read(source, asm.Options{Target: amdgpu.TargetChoice{ID: processor}})
	require.NoError(tb, err)
	return file.Functions
}

// randomKernel sets about half of the fields that a target has.
func randomKernel(random *rand.Rand, t *amdgpu.Target, name string) string {
	var fields strings.Builder
	d := launch.New(t)
	for f := range launch.Fields(t) {
		value := random.IntN(1 << (1 + random.IntN(4)))
		isBound := lo.Contains([]launch.Field{launch.KernargSize, launch.UserSGPRs, launch.AccumOffset, launch.Wave32, launch.SharedVGPRBlocks}, f)
		isTooMany := f == launch.PreloadLength && d.EnabledUserSGPRs()+value > 16
		if f.Directive(t) != "" && !isBound && !isTooMany && random.IntN(3) > 0 && d.Set(f, value) == nil {
			fmt.Fprintln(&fields, f.Directive(t), value)
		}
	}
	vgprs := 8 + random.IntN(240)
	switch {
	case t.Has(feature.GFX90AInsts):
		fmt.Fprintln(&fields, ".amdhsa_accum_offset", 4+4*random.IntN(vgprs/4))
	case launch.SharedVGPRBlocks.Directive(t) != "" && vgprs < 100:
		fmt.Fprintln(&fields, ".amdhsa_wavefront_size32 0\n.amdhsa_shared_vgpr_count", random.IntN(4))
	case t.Generation() >= 10:
		fmt.Fprintln(&fields, ".amdhsa_wavefront_size32 1")
	case t.Generation() >= 7 && launch.FlatScratchInit.Directive(t) != "":
		fmt.Fprintln(&fields, ".amdhsa_reserve_flat_scratch", random.IntN(2))
	}
	return fmt.Sprintf(`.text
.p2align 8
%[1]s: s_endpgm
.rodata
.amdhsa_kernel %[1]s
%[2]s
.amdhsa_next_free_vgpr %[3]d
.amdhsa_next_free_sgpr %[4]d
.amdhsa_reserve_vcc %[5]d
.end_amdhsa_kernel
`, name, &fields, vgprs, random.IntN(lo.Ternary(t.Has(feature.SGPRInitBug), 90, 101)), random.IntN(2))
}

func descriptorsOf(functions []*amdgpu.Function) []string {
	return lo.Map(functions, func(f *amdgpu.Function, _ int) string {
		return fmt.Sprintf("%s %x", f.Name, f.Descriptor.Launch.Bytes())
	})
}

func TestDescriptorsAreThoseOfLLVM(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 2))
	for _, processor := range strings.Fields("gfx600 gfx700 gfx802 gfx803 gfx900 gfx908 gfx90a gfx942 gfx1010 gfx1030 gfx1100 gfx1201 gfx1250") {
		target := lo.Must(amdgpu.ParseTarget(processor))
		source := strings.Join(lo.Times(40, func(i int) string { return randomKernel(random, target, fmt.Sprint("k", i)) }), "")
		fromSource, fromObject := readSource(t, source, processor), readOne(t, assemble(t, source, "-mcpu="+processor)).Functions
		want := descriptorsOf(fromObject)
		require.Equal(t, want, descriptorsOf(fromSource), processor)
		for _, functions := range [][]*amdgpu.Function{fromSource, fromObject} {
			var text bytes.Buffer
			require.NoError(t, asm.Write(&text, functions...))
			require.Equal(t, want, descriptorsOf(readOne(t, assemble(t, text.String(), "-mcpu="+processor)).Functions), processor)
		}
	}
}

const kernelMetadata = `
.amdgpu_metadata
---
amdhsa.version: [1, 2]
amdhsa.kernels:
  - .name: another
    .symbol: k.kd
    .kernarg_segment_size: 0x14
    .kernarg_segment_align: 8
    .group_segment_fixed_size: 0
    .private_segment_fixed_size: 16
    .wavefront_size: 64
    .sgpr_count: 26  // a comment
    .vgpr_count: 16
    .max_flat_workgroup_size: 256
    .reqd_workgroup_size: [64, 2, 1]
    .vendor: {deep: [1, {a: b}]}
    .args:
      - { .offset: 0, .size: 8, .value_kind: global_buffer, .address_space: global, .name: !str n }
      - { .offset: 16, .size: 4, .value_kind: by_value, .name: "a\x3bb" }
...
.end_amdgpu_metadata
`

const bareKernel = ".p2align 8\ns_endpgm\nk: s_endpgm\n.rodata\n.amdhsa_kernel k\n.amdhsa_next_free_vgpr 1\n.amdhsa_next_free_sgpr 1\n.end_amdhsa_kernel\n"

func metadataOf(tb testing.TB, functions []*amdgpu.Function) *launch.Metadata {
	m, err := lo.LastOrEmpty(functions).Descriptor.Launch.Metadata()
	require.NoError(tb, err)
	return m
}

func TestMetadataOfHSA(t *testing.T) {
	t.Parallel()
	want := &launch.Metadata{
		Arguments: []launch.Argument{
			{Name: "n", Size: 8, Kind: "global_buffer", AddressSpace: "global"}, {Name: "a;b", Offset: 16, Size: 4, Kind: "by_value"},
		},
		KernargSize: 20, KernargAlignment: 8, PrivateSegmentSize: 16, WaveSize: 64, VGPRs: 16, AGPRs: launch.Unstated, SGPRs: 26,
		MaxWorkgroupSize: 256, RequiredWorkgroupSize: [3]int{64, 2, 1},
	}
	source := bareKernel + kernelMetadata
	functions := readSource(t, source, "gfx1100")
	assert.Equal(t, want, metadataOf(t, functions))
	assert.Equal(t, 64, functions[1].Target.WaveSize(), "the descriptor leaves it open")
	assert.Equal(t, 4, functions[1].Descriptor.Launch.EntryAlignment)
	assert.Equal(t, want, metadataOf(t, readSource(t, strings.ReplaceAll(source, "\n", "\r\n\t"), "gfx900")))
	assert.Nil(t, metadataOf(t, readSource(t, bareKernel, "gfx900")))
	_, err := readSource(t, strings.Replace(source, "[1, 2]", "[1, 2", 1), "gfx900")[1].Descriptor.Launch.Metadata()
	require.ErrorContains(t, err, "not valid YAML")

	var text bytes.Buffer
	require.NoError(t, asm.Write(&text, functions[1]))
	assert.Contains(t, text.String(), ".p2alignl 7, 0xbf9f0000\n\t.fill 96, 4, 0xbf9f0000\n", "the instruction cache reads ahead")
	assert.Equal(t, want, metadataOf(t, readSource(t, text.String(), "")))
	assert.Equal(t, want, metadataOf(t, readOne(t, assemble(t, text.String(), "-mcpu=gfx1100")).Functions))
	assert.Equal(t, want, metadataOf(t, readOne(t, link(t, assemble(t, source))).Functions))
}

func TestMetadataOfVersion2(t *testing.T) {
	functions := readSource(t, `
.amdgpu_hsa_kernel k
k: .amd_kernel_code_t
  granulated_workitem_vgpr_count = 1
  enable_sgpr_private_segment_buffer = 1
  enable_sgpr_kernarg_segment_ptr = 1
  user_sgpr_count = 7
  compute_pgm_rsrc2_tgid_y_en = 1
  enable_vgpr_workitem_id = 1
.end_amd_kernel_code_t
s_endpgm
.amd_amdgpu_hsa_metadata
Kernels:
  - Name: k
    Attrs: {ReqdWorkGroupSize: [512, 1, 1]}
    Args: [{Size: 4, Align: 4, ValueKind: ByValue}, {Size: 8, Align: 8, ValueKind: HiddenGlobalOffsetX}]
    CodeProps: {KernargSegmentSize: 16}
.end_amd_amdgpu_hsa_metadata`, "gfx803")
	m, k := metadataOf(t, functions), functions[0]
	assert.Equal(t, []launch.Argument{{Size: 4, Kind: "by_value"}, {Offset: 8, Size: 8, Kind: "hidden_global_offset_x"}}, m.Arguments)
	assert.Equal(t, []int{16, 512, launch.Unstated}, []int{m.KernargSize, m.RequiredWorkgroupSize[0], m.GroupSegmentSize})
	assert.Equal(t, "s[0:3] s[4:5] s7 v0 v1", inputsOf(k))
}

func inputsOf(f *amdgpu.Function) string {
	return strings.Join(lo.Map(f.Target.LaunchInputs(f.Descriptor.Launch), func(in amdgpu.LaunchInput, _ int) string {
		return in.Reg.String() + lo.Ternary(in.Bits > 0, fmt.Sprint(">>", in.Shift), "") +
			lo.Ternary(in.Field == launch.PreloadLength, fmt.Sprint("@", in.Index), "")
	}), " ")
}

func TestLaunchInputs(t *testing.T) {
	const common = ".amdhsa_user_sgpr_kernarg_segment_ptr 1\n.amdhsa_system_sgpr_workgroup_id_z 1\n.amdhsa_system_vgpr_workitem_id 1\n"
	for _, c := range []struct{ processor, fields, want string }{
		{"gfx900", "user_sgpr_dispatch_ptr 1\n.amdhsa_system_sgpr_private_segment_wavefront_offset 1", "s[0:1] s[2:3] s4 s5 s6 v0 v1"},
		{"gfx900", "user_sgpr_queue_ptr undefined", "v0 v1"},
		{"gfx942", "accum_offset 4\n.amdhsa_user_sgpr_kernarg_preload_length 2\n.amdhsa_user_sgpr_kernarg_preload_offset 1\n" +
			".amdhsa_enable_private_segment 1", "s[0:1] s2@4 s3@8 s4 s5 v0>>0 v0>>10"},
		{"gfx1100", "user_sgpr_count 14", "s[0:1] s14 s15 v0>>0 v0>>10"},
		{"gfx1201", "kernarg_size 8", "s[0:1] ttmp9 ttmp7>>16 v0>>0 v0>>10"},
	} {
		source := strings.Replace(bareKernel, ".end_", common+".amdhsa_"+c.fields+"\n.end_", 1)
		assert.Equal(t, c.want, inputsOf(readSource(t, source, c.processor)[1]), c.processor)
	}
}

func TestMetadataOfPAL(t *testing.T) {
	t.Parallel()
	const code = ".type first, @function\nfirst: s_setpc_b64 s[0:1]\n.type _amdgpu_ps_main, @function\n_amdgpu_ps_main: s_endpgm\n"
	block := func(yaml string) string {
		return ".amdgpu_pal_metadata\n---\namdpal.pipelines:\n- " + yaml + "\n...\n.end_amdgpu_pal_metadata\n"
	}
	for metadata, want := range map[string]string{
		block(".hardware_stages: {.cs: {.entry_point_symbol: first, .wavefront_size: 64, .vgpr_count: 9}, .ps: {.wavefront_size: 32}}"):     "shader 64 12, shader 32",
		block(".hardware_stages: {.cs: {.entry_point: first}}\n  .registers: {'0x2e12 (COMPUTE_PGM_RSRC1)': 0, 0x2c0a: 0, 0xa1b6: 0x8000}"): "shader 64, shader 32",
		".amd_amdgpu_pal_metadata 0x2c0a, 0, 0x10000026, 3": "callable 64, shader 64 4",
		"": "callable 32, shader 32",
	} {
		summary := func(functions []*amdgpu.Function) string {
			return strings.Join(lo.Map(functions, func(f *amdgpu.Function, _ int) string {
				text := fmt.Sprint(lo.Ternary(f.Kind == amdgpu.Shader, "shader ", "callable "), f.Target.WaveSize())
				if f.Descriptor != nil {
					text += fmt.Sprint(" ", f.Descriptor.VGPRs)
				}
				return text
			}), ", ")
		}
		assert.Equal(t, want, summary(readSource(t, code+metadata, "gfx1030")))
		assert.Equal(t, want, summary(readOne(t, assemble(t, code+metadata, "-triple=amdgcn--amdpal", "-mcpu=gfx1030")).Functions))
	}
}

func TestDamagedMetadataLeavesTheCode(t *testing.T) {
	object := assemble(t, bareKernel+kernelMetadata)
	note := lo.Must(elf.NewFile(bytes.NewReader(object))).Section(".note")
	object[note.Offset+4] -= 9 // its size
	_, err := lo.LastOrEmpty(readOne(t, object).Functions).Descriptor.Launch.Metadata()
	require.ErrorContains(t, err, "the metadata is damaged")
}

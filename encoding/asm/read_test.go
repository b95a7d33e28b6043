package asm_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/tools/txtar"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/encoding/asm"
)

func TestErrors(t *testing.T) {
	for source, want := range map[string]string{
		"v_nop\n  v_mvo_b32 v0, v1":       `k.s:2:3: unknown mnemonic "v_mvo_b32"; did you mean "v_mov_b32"?`,
		"s_branch nowhere":                `k.s:1:1: undefined label "nowhere"`,
		"s_mov_b32 s0, .Lgone-4":          `undefined label ".Lgone"`,
		"a:\na:":                          "k.s:2:1: a is already defined",
		"v_mov_b32 v[0, v1":               `k.s:1:14: expected "]"`,
		"v_mov_b32 v[n], v1":              `"n" has no value here`,
		"v_mov_b32 v5000, v1":             "no processor has the register v5000",
		"s_nop 1/0":                       "division by zero",
		"s_nop 12q":                       "is not a number",
		"ds_read_b32 v0, v1 ofset:4":      `unknown modifier "ofset"`,
		"v_nop\nv_nop\n.org 4":            ".org cannot go back to 4",
		"a = b + 1\nc = a\n.if c\n.endif": `k.s:3:5: "b" has no value here`,
		"v_nop\n/* open":                  "k.s:2:1: this comment is never closed",
		"v_nop\n.if 1\nv_nop":             "k.s:2:1: this conditional has no .endif",
		".rept 1\n\v\vx\n.endr\n\n":       `k.s:2:3: unknown mnemonic "x"`,
		".macro m a\n.set b, \\a\nx\n.endm\nm (/*\n*/1)": `k.s:3:1: unknown mnemonic "x"`,
		".else":                                ".else without .if",
		".macro m\nv_nop":                      "k.s:1:1: this .macro has no .endm",
		".macro m a:req\n.endm\nm":             "k.s:3:1: the macro m needs a value for a",
		".amdhsa_kernel k":                     "has no .end_amdhsa_kernel",
		".amdgpu_metadata\n---":                "has no .end_amdgpu_metadata",
		`.include "absent.inc"`:                `cannot find the included file "absent.inc"`,
		`.error "too wide"`:                    "too wide",
		`.amdgcn_target "gfx906"`:              "the input is for gfx906, but gfx900 was given",
		".macro m\nm\n.endm\nm":                "nested more than 256 deep",
		".rept 1<<40\n.endr":                   "expands to more than the limit",
		".rept 4000\n.rept 4000\n.endr\n.endr": "expands to more than the limit",
		"v_nop\n.fill 1<<30, 4, 0":             "more than the limit of 4194304 instructions",
		"s_nop " + strings.Repeat("(", 1000):   "nested more than 256 deep",
	} {
		_, err := asm.Read([]byte(source), asm.Options{Name: "k.s", Target: amdgpu.TargetChoice{ID: "gfx900"}})
		var failure *diag.Error
		require.ErrorAs(t, err, &failure, source)
		require.ErrorContains(t, err, want)
	}
	_, err := asm.Read([]byte("\ns_endpgm"), asm.Options{Name: "k.s"})
	require.ErrorIs(t, err, amdgpu.ErrNoTarget)
	assert.EqualError(t, err, "k.s:2:1: "+amdgpu.ErrNoTarget.Error())
}

func TestFunctions(t *testing.T) {
	const descriptor = ".amdhsa_kernel k\n.amdhsa_next_free_vgpr 1\n.amdhsa_next_free_sgpr 1\n.end_amdhsa_kernel\n"
	kinds := [...]string{amdgpu.Fragment: "fragment", amdgpu.Kernel: "kernel", amdgpu.Callable: "callable"}
	for source, want := range map[string]string{
		"; nothing":                                  "",
		"v_nop\nloop: s_branch loop":                 "fragment  2",
		"a: s_endpgm\nb: s_endpgm":                   "fragment a 2",
		".globl a, b\na: s_endpgm\nb: s_endpgm":      "fragment a 1, fragment b 1",
		".globl a, b\na: v_nop\nb: s_endpgm":         "fragment a 2",
		".globl a, b\na: x: s_endpgm\nb: s_branch x": "fragment a 2",
		".globl a, b\na: s_branch 0\nb: s_endpgm":    "fragment a 2",
		".type f,@function\nk: s_call_b64 s[30:31], f\ns_endpgm\nf: s_setpc_b64 s[30:31]\n" + descriptor: "kernel k 2, callable f 1",
		".type f,@function\nf: s_trap 2\n.size f, 4\nk: s_endpgm\n" + descriptor:                         "fragment f 1, kernel k 1",
		"a: v_nop\n.section .text.b,\"ax\"\nb: s_endpgm\n.text\ns_endpgm":                                "fragment a 2, fragment b 1",
		"k: s_endpgm\n.type t,@object\nt: .long 0\n.fill 96, 4, 0xbf800000":                              "fragment k 1",
		"k: s_endpgm\nt: .long 0xffffffff":                                                               "fragment k 1",
		"k: s_branch t\nt: .long 0xffffffff":                                                             "fragment k 2",
		"k:\n.amd_kernel_code_t\nis_ptr64 = 1\n.end_amd_kernel_code_t\ns_endpgm":                         "kernel k 1",
	} {
		functions := lo.Map(read(t, "gfx900", source).Functions, func(f *amdgpu.Function, _ int) string {
			return fmt.Sprint(kinds[f.Kind], " ", f.Name, " ", f.NumInsts())
		})
		assert.Equal(t, want, strings.Join(functions, ", "), source)
	}
}

func TestTargetAndWaveSizeMayComeLast(t *testing.T) {
	const source = `
a: v_cmp_eq_u32 vcc, v7, s9
s_endpgm
b: v_cmp_eq_u32 vcc_lo, v0, v1
s_endpgm
.amdhsa_kernel a
  .amdhsa_wavefront_size32 0
  .amdhsa_next_free_vgpr .amdgcn.next_free_vgpr
  .amdhsa_next_free_sgpr max(later, 2)
.end_amdhsa_kernel
.amdhsa_kernel b
  .amdhsa_wavefront_size32 1
.end_amdhsa_kernel
later = 10
.amdgcn_target "amdgcn-amd-amdhsa--gfx1010:xnack-"`
	for _, given := range []string{"", "gfx1010"} {
		file := read(t, given, source)
		a, b := file.Functions[0], file.Functions[1]
		assert.Equal(t, []any{"gfx1010:xnack-", 64, 32}, []any{a.Target.String(), a.Target.WaveSize(), b.Target.WaveSize()})
		assert.Equal(t, []int{8, 10}, []int{a.Descriptor.VGPRs, a.Descriptor.SGPRs})
		assert.Empty(t, findings(file))
	}
	assert.Equal(t, "gfx803", read(t, "", `.hsa_code_object_isa 8,0,3,"AMD","AMDGPU"`+"\ns_endpgm").Functions[0].Target.String())
}

func TestLocationsShowTheirExpansions(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "m.inc"), []byte("\n.macro m r\n/* a\nb */\n  v_mov_b32 \\r, 0 ; d\n.endm"), 0o600))
	source := "\ufeff.include \"m.inc\"\r\n.rept 1\r\n m v5\r\n.endr\r\n;;#ASMSTART\r\nl: v_nop ; c\r\n;;#ASMEND\r\nv_nop"
	file, err := asm.Read([]byte(source), asm.Options{Name: "k.s", Target: amdgpu.TargetChoice{ID: "gfx900"}, IncludeDirs: []string{dir}})
	require.NoError(t, err)
	var got []string
	each(file, func(_ *amdgpu.Function, in *amdgpu.Inst) {
		at := file.Locator.Locate(in.Pos)
		got = append(got, fmt.Sprint(filepath.Base(at.String()), at.Expansions, in.Is(amdgpu.InlineAsm), at.Text))
	})
	assert.Equal(t, []string{"m.inc:5:3[k.s:3:2 k.s:2:1] false  v_mov_b32 v5, 0 ; d", "k.s:6:4[] truel: v_nop ; c", "k.s:8:1[] falsev_nop"}, got)
}

func FuzzRead(f *testing.F) {
	archive, err := txtar.ParseFile("testdata/sources.txtar")
	require.NoError(f, err)
	processors := amdgpu.Processors()
	for _, source := range archive.Files {
		processor := strings.FieldsFunc(source.Name, func(c rune) bool { return c == ' ' || c == ':' })[0]
		for lines := range slices.Chunk(strings.SplitAfter(string(source.Data), "\n"), 12) {
			f.Add(uint8(slices.Index(processors, processor)), strings.Join(lines, ""))
		}
	}
	f.Fuzz(func(t *testing.T, processor uint8, source string) {
		if strings.Contains(strings.ToLower(source), ".inc") {
			t.Skip("it would read files")
		}
		opts := asm.Options{Target: amdgpu.TargetChoice{ID: processors[int(processor)%len(processors)]}}
		file, errs := asm.ReadAll(source, opts)
		for _, err := range errs {
			var failure *diag.Error
			require.ErrorAs(t, err, &failure)
		}
		if len(errs) > 0 {
			return
		}
		if len(formatted(file)) > 1000 {
			return
		}
		each(file, func(_ *amdgpu.Function, in *amdgpu.Inst) { file.Locate(in.Pos) })
		findings(file)
		if _, err := file.Object(); err != nil {
			var failure *diag.Error
			require.ErrorAs(t, err, &failure)
		}
		same, err := file.Bytes()
		require.NoError(t, err)
		require.Equal(t, source, string(same))
		for _, f := range file.Functions {
			for _, b := range f.Blocks {
				b.Insts = slices.Insert(b.Insts, len(b.Insts)/2, f.Build(op.S_SLEEP, amdgpu.Imm(1)))
			}
		}
		want := len(formatted(edit(file)))
		for _, write := range []func() ([]byte, error){file.Bytes, file.Expanded} {
			if text, err := write(); err == nil {
				again, err := asm.Read(text, opts)
				require.NoError(t, err)
				require.Len(t, formatted(again), want)
			}
		}
	})
}

func TestABranchIntoAnObjectIsUnresolved(t *testing.T) {
	const object = "\ns_endpgm\n.type d,@object\nd: .long 0x7e0c5705\ne: .long 0xbf810000\n"
	for source, want := range map[string]bool{
		"s_branch 1" + object:                 true,
		"s_cbranch_scc0 d" + object:           true,
		"s_branch e" + object + "s_endpgm":    true,
		"s_branch 0" + object:                 false,
		"s_branch f" + object + "f: s_endpgm": false,
	} {
		branch := read(t, "gfx900", source).Functions[0].Blocks[0].Insts[0]
		assert.Equal(t, want, branch.Is(amdgpu.Unresolved), source)
	}
}

func TestAShadersCodeTellsItsWaveSize(t *testing.T) {
	const metadata = "\n.amdgpu_pal_metadata\namdpal.pipelines:\n  - .hardware_stages:\n      .ps:\n        .entry_point_symbol: main\n"
	const end = ".end_amdgpu_pal_metadata\n"
	for code, want := range map[string]int{
		"v_cmp_lt_f32_e32 vcc, v0, v1":         64,
		"s_mov_b64 s[0:1], exec":               64,
		"v_cndmask_b32_e64 v0, v1, v2, s[0:1]": 64,
		"v_cmp_lt_f32_e32 vcc_lo, v0, v1":      32,
		"s_mov_b64 s[0:1], s[2:3]":             32,
	} {
		file := read(t, "gfx1100", "main: "+code+metadata+end)
		assert.Equal(t, want, file.Functions[0].Target.WaveSize(), code)
		assert.Empty(t, file.Findings, code)
	}
	stated := read(t, "gfx1100", "main: v_cmp_lt_f32_e32 vcc, v0, v1"+metadata+"        .wavefront_size: 32\n"+end)
	assert.Len(t, stated.Findings, 1)
}

func TestOverlayComesBeforeTheDisk(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "saved.inc"), []byte("s_nop 1\n"), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "edited.inc"), []byte("s_nop 7\n"), 0o600))
	unsaved := map[string]string{filepath.Join(dir, "edited.inc"): "s_nop 2\n", filepath.Join(dir, "new.inc"): "s_nop 3\n"}
	file, err := asm.Read(".include \"saved.inc\"\n.include \"edited.inc\"\n.include \"new.inc\"\n", asm.Options{
		Name: filepath.Join(dir, "k.s"), Target: amdgpu.TargetChoice{ID: "gfx900"},
		Overlay: func(path string) (string, bool) {
			text, found := unsaved[path]
			return text, found
		},
	})
	require.NoError(t, err)
	require.Equal(t, []string{"s_nop 1", "s_nop 2", "s_nop 3"}, formatted(file))
}

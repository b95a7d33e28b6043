package codeobject_test

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/edit"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/encoding/codeobject"
)

// withWaits adds an s_nop 7 before each instruction with an opcode.
func withWaits(before op.Code) func(*codeobject.Object) ([]byte, error) {
	return func(o *codeobject.Object) ([]byte, error) {
		m, err := o.Module()
		if err != nil {
			return nil, err
		}
		for _, f := range m.Functions {
			var plan edit.Plan
			for position, b := range f.Blocks {
				for i, in := range b.Insts {
					if in.Op == before {
						plan.Insert(position, i, f.Build(op.S_NOP, amdgpu.Imm(7)))
					}
				}
			}
			plan.Apply(f)
		}
		return o.Edited(m)
	}
}

const mark = "s_sleep 1"

func kernelWith(code, fields string) string {
	return ".text\n.globl k\n.p2align 8\n.type k, @function\nk:\n" + strings.ReplaceAll(code, "*", mark) + `
.size k, . - k
.rodata
.p2align 6
.amdhsa_kernel k
.amdhsa_next_free_vgpr 4
.amdhsa_next_free_sgpr 40
.amdhsa_accum_offset 4
` + fields + "\n.end_amdhsa_kernel\n"
}

const preloading = ".amdhsa_user_sgpr_kernarg_segment_ptr 1\n.amdhsa_user_sgpr_kernarg_preload_length 1"

// The result must be what the assembler and the linker make of the source with the same waits.
func TestEditsKeepWhatRefersToCode(t *testing.T) {
	t.Parallel()
	for name, source := range map[string]string{
		"branches": kernelWith("top: *\ns_cbranch_scc0 end\n*\ns_call_b64 s[4:5], sub\ns_cbranch_scc1 top\nend: *\ns_endpgm\n"+
			"sub: *\ns_setpc_b64 s[4:5]\ndead: *\ns_branch top", ""),
		"a long branch": kernelWith("back: *\ns_getpc_b64 s[4:5]\npc: *\ns_add_u32 s4, s4, back-pc\ns_addc_u32 s5, s5, -1\ns_setpc_b64 s[4:5]", ""),
		"a distance in a register": kernelWith("s_getpc_b64 s[4:5]\npc: s_add_i32 s6, far-pc-4, 4\ns_add_u32 s4, s4, s6\ns_addc_u32 s5, s5, 0\n"+
			"s_setpc_b64 s[4:5]\n*\nfar: s_getpc_b64 s[4:5]\nagain: s_add_i32 s6, last-again-4, 4\ns_abs_i32 s6, s6\ns_add_u32 s4, s4, s6\n"+
			"s_addc_u32 s5, s5, 0\ns_setpc_b64 s[4:5]\n*\nlast: s_endpgm", ""),
		"a table that looks like a branch": kernelWith("s_getpc_b64 s[4:5]\npc: s_add_u32 s4, s4, table-pc\ns_addc_u32 s5, s5, 0\n*\n"+
			"s_load_dword s6, s[4:5], s7\ns_endpgm\ntable: .long 0xbf82fffc", ""),
		"a second entry": kernelWith("*\ns_branch second\n.p2align 8\nsecond: *\ns_endpgm", preloading),
		"calls and data": kernelWith(`*
	s_getpc_b64 s[4:5]
	*
	s_add_u32 s4, s4, constant@rel32@lo+8+GROWTH
	s_addc_u32 s5, s5, constant@rel32@hi+16+GROWTH
	v_mov_b32 v0, s4
	s_getpc_b64 s[6:7]
	s_add_u32 s6, s6, f@rel32@lo+4
	s_addc_u32 s7, s7, f@rel32@hi+12
	s_swappc_b64 s[30:31], s[6:7]
	s_endpgm`, "") + `
constant: .long 1
	.text
	.p2align 8
	.fill 16*GROWTH, 4, 0xbf800000 // padding is added, never used up
	.type f, @function
f:	` + mark + `
	v_nop
	s_setpc_b64 s[30:31]
	.size f, . - f
	.section .text.g, "ax"
	.p2align 2
	.globl g
	.protected g
	.type g, @function
g:	s_branch f
	.section .data.rel.ro, "aw"
	.quad f, g
` + kernelMetadata,
	} {
		before := assemble(t, strings.ReplaceAll(source, "GROWTH", "0"), "-mcpu=gfx942")
		after := assemble(t, strings.NewReplacer("GROWTH", "4", mark, "s_nop 7\n"+mark).Replace(source), "-mcpu=gfx942")
		want := link(t, after)
		relocatable, err := withWaits(op.S_SLEEP)(objectIn(t, before))
		require.NoError(t, err, name)
		assert.Equal(t, meaningOf(t, want), meaningOf(t, link(t, relocatable)), name)
		linked, err := withWaits(op.S_SLEEP)(objectIn(t, link(t, before)))
		require.NoError(t, err, name)
		assert.Equal(t, meaningOf(t, want), meaningOf(t, linked), name)
	}
}

func TestEditsKeepAddendsInTheCode(t *testing.T) {
	t.Parallel()
	source := "s_getpc_b64 s[4:5]\n*\ns_add_u32 s4, s4, table@rel32@lo+%d\n*\nend: s_endpgm\n.rodata\n.long 1\ntable: .quad end"
	forPAL := func(addend int, marked string) []byte {
		return assemble(t, strings.ReplaceAll(fmt.Sprintf(source, addend), "*", marked), "-triple=amdgcn--amdpal")
	}
	result, err := withWaits(op.S_SLEEP)(objectIn(t, forPAL(8, mark)))
	require.NoError(t, err)
	assert.Equal(t, meaningOf(t, forPAL(12, "s_nop 7\n"+mark)), meaningOf(t, result))
	assert.Contains(t, meaningOf(t, result), "16 10  16\n")
}

// meaningOf leaves out the addresses of what follows the code, and the padding in it.
func meaningOf(tb testing.TB, linked []byte) string {
	f := fileOf(tb, linked)
	var text strings.Builder
	for _, s := range f.Sections {
		if s.Name != ".comment" {
			fmt.Fprintf(&text, "%s %s\n", s.Name, regexp.MustCompile("(000080bf)+").ReplaceAllString(fmt.Sprintf("%x", s.Data), " "))
		}
		for _, r := range s.Relocations {
			fmt.Fprintln(&text, r.Offset, r.Type, r.Symbol.Name, r.Addend)
		}
	}
	for _, s := range f.Symbols {
		fmt.Fprintln(&text, s.Name, s.Value, s.Size)
	}
	return text.String()
}

func TestInlineDistanceGrowsIntoALiteral(t *testing.T) {
	t.Parallel()
	source := kernelWith("s_getpc_b64 s[4:5]\ns_add_u32 s4, s4, 64\ns_addc_u32 s5, s5, 0\ns_setpc_b64 s[4:5]\n.rept 13\n*\n.endr\ns_endpgm", "")
	result, err := withWaits(op.S_SLEEP)(objectIn(t, link(t, assemble(t, source, "-mcpu=gfx942"))))
	require.NoError(t, err)
	assert.EqualValues(t, 64+13*4+4, instructions(readOne(t, result).Functions[0])[1].Args[2].Imm())
}

func TestWideDistanceStaysWide(t *testing.T) {
	t.Parallel()
	const source = ".type f, @function\nf: %s\ns_sleep 1\ns_get_pc_i64 s[0:1]\ns_add_nc_u64 s[0:1], s[0:1], table@rel64+4\ns_endpgm\n.rodata\ntable: .long 1"
	build := func(wait string) []byte { return link(t, assemble(t, fmt.Sprintf(source, wait), "-mcpu=gfx1250")) }
	result, err := withWaits(op.S_SLEEP)(objectIn(t, build("")))
	require.NoError(t, err)
	assert.Equal(t, meaningOf(t, build("s_nop 7")), meaningOf(t, result))
}

func TestEditsThatCannotBeMadeSafely(t *testing.T) {
	t.Parallel()
	for want, source := range map[string]string{
		"no longer reaches":          kernelWith("s_branch end\n*\n.fill 32766, 4, 0x7e000000\nend: s_endpgm", ""),
		"has no padding to give":     kernelWith("*\ns_branch second\n.fill 62, 4, 0x7e000000\nsecond: s_endpgm", preloading),
		"may depend on the distance": kernelWith("s_getpc_b64 s[4:5]\ns_add_u32 s4, s4, s0\ns_setpc_b64 s[4:5]\n*\ns_endpgm", ""),
		"is no known instruction":    kernelWith("*\n.long 0xffffffff\ns_endpgm", ""),
		"an edit falls into data":    kernelWith("s_getpc_b64 s[4:5]\ns_load_dwordx2 s[6:7], s[4:5], 12\ns_endpgm\nv_nop\n*\ns_endpgm", ""),
		"may span the edits":         kernelWith("s_getpc_b64 s[4:5]\ns_load_dword s6, s[4:5], s0\n*\ns_endpgm", ""),
	} {
		_, err := withWaits(op.S_SLEEP)(objectIn(t, link(t, assemble(t, source, "-mcpu=gfx942"))))
		require.ErrorContains(t, err, want)
	}
}

func TestBundlesAreRewritten(t *testing.T) {
	plain, opts := exampleBundle(t), codeobject.Options{Target: amdgpu.TargetChoice{ID: "gfx942"}}
	size := readOne(t, example(t)).Functions[0].NumInsts()
	for _, one := range [][]byte{plain, compress(t, 1, plain, len(plain)), compress(t, 2, plain, len(plain)), compress(t, 3, plain, len(plain))} {
		data := slices.Concat(one, make([]byte, 5), one, []byte{0})
		same, err := codeobject.Replace(data, opts, (*codeobject.Object).Bytes)
		require.NoError(t, err)
		assert.True(t, bytes.Equal(data, same))

		result, err := codeobject.Replace(data, opts, withWaits(op.S_ENDPGM))
		require.NoError(t, err)
		assert.Equal(t, data[:8], result[:8])
		modules, errs := readAll(result, "")
		require.Empty(t, errs)
		assert.ElementsMatch(t, []int{size, size, size + 1, size + 1}, lo.Map(modules, func(m *amdgpu.Module, _ int) int { return m.Functions[0].NumInsts() }))
	}
	_, err := codeobject.Replace(hostFile(t, ".hip_fatbin", string(plain)), opts, withWaits(op.S_ENDPGM))
	require.ErrorIs(t, err, codeobject.ErrNotReplaceable)
}

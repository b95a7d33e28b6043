package asm_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/amdgputest"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/encoding/asm"
)

// edit puts `s_nop 7` before each s_sleep and after each s_setprio, removes each s_icache_inv, and changes each s_trap.
func edit(file *asm.File) *asm.File {
	for _, f := range file.Functions {
		for _, b := range f.Blocks {
			var insts []amdgpu.Inst
			for _, in := range b.Insts {
				switch nop := f.Build(op.S_NOP, amdgpu.Imm(7)); in.Op {
				case op.S_SLEEP:
					insts = append(insts, nop, in)
				case op.S_SETPRIO:
					insts = append(insts, in, nop)
				case op.S_ICACHE_INV:
				case op.S_TRAP:
					in.SetArg(arg.SImm16, amdgpu.Imm(9))
					fallthrough
				default:
					insts = append(insts, in)
				}
			}
			b.Insts = insts
		}
	}
	return file
}

func TestBytes(t *testing.T) {
	const macro = ".macro two\ns_sleep 1\nv_nop\n.endm\n"
	for name, c := range map[string]struct{ source, want string }{
		"untouched":      {"\ufeffk:  v_nop /* c */ ; d\r\n\ts_endpgm", "\ufeffk:  v_nop /* c */ ; d\r\n\ts_endpgm"},
		"indent":         {"k:\n    s_sleep 1 ; why\n", "k:\n    s_nop 7\n    s_sleep 1 ; why\n"},
		"BOM and CRLF":   {"\ufeff\ts_sleep 1\r\n", "\ufeff\ts_nop 7\r\n\ts_sleep 1\r\n"},
		"after a label":  {"  v_nop\na: b: s_sleep 1", "  v_nop\na: b: s_nop 7\n  s_sleep 1"},
		"before a label": {" s_setprio 1 ; c\r\n.p2align 4\r\na: v_nop\r\n", " s_setprio 1 ; c\r\n s_nop 7\r\n.p2align 4\r\na: v_nop\r\n"},
		"at the end":     {" s_setprio 1 /* a\nb */", " s_setprio 1 /* a\nb */\n s_nop 7"},
		"changed":        {"x = 1\n s_trap x // c\n", "x = 1\n s_trap 9 // c ; was: s_trap x\n"},
		"removed":        {"a: s_icache_inv\r\n s_icache_inv\r\n s_icache_inv ; c\r\n v_nop", "a: \r\n  ; c\r\n v_nop"},
		"before a macro": {macro + " two\n", macro + " s_nop 7\n two\n"},
		"numeric offsets": {
			"s_cbranch_scc0 2\ns_sleep 1\nv_nop\ns_sleep 2\ns_branch -4\n",
			"s_cbranch_scc0 3\ns_nop 7\ns_sleep 1\nv_nop\ns_nop 7\ns_sleep 2\ns_branch 65530\n",
		},
		"offset across alignment": {
			"s_branch 3\ns_sleep 1\n.p2align 4\nv_nop\n", "s_branch 3\ns_nop 7\ns_sleep 1\n.p2align 4\nv_nop\n",
		},
		"words": {
			" .long 0xbf820002, 0xbf8e0001, 0xbf920001, 0xbf810000\n",
			" s_branch 3\n s_nop 7\n .long 0xbf8e0001\n s_trap 9\n .long 0xbf810000\n",
		},
		"offset of a load": {
			"s_getpc_b64 s[0:1]\ns_load_dword s2, s[0:1], 0x10\ns_sleep 1\ns_endpgm\n.long 7",
			"s_getpc_b64 s[0:1]\ns_load_dword s2, s[0:1], 0x14\ns_nop 7\ns_sleep 1\ns_endpgm\n.long 7",
		},
		"index into a table": {
			"s_getpc_b64 s[0:1]\ns_add_u32 s0, s0, 16\nv_mov_b32 v0, s0\ns_sleep 1\ns_endpgm\n.long 7",
			"s_getpc_b64 s[0:1]\ns_add_u32 s0, s0, 20\nv_mov_b32 v0, s0\ns_nop 7\ns_sleep 1\ns_endpgm\n.long 7",
		},
		"distance": {
			"s_getpc_b64 s[0:1]\ns_add_u32 s0, s0, 16\ns_addc_u32 s1, s1, 0\ns_setpc_b64 s[0:1]\ns_sleep 1\ns_endpgm",
			"s_getpc_b64 s[0:1]\ns_add_u32 s0, s0, 20\ns_addc_u32 s1, s1, 0\ns_setpc_b64 s[0:1]\ns_nop 7\ns_sleep 1\ns_endpgm",
		},
		"distance in a register": {
			"s_getpc_b64 s[0:1]\ns_mov_b32 s2, 16\ns_add_u32 s0, s0, s2\ns_setpc_b64 s[0:1]\ns_sleep 1\ns_endpgm",
			"s_getpc_b64 s[0:1]\ns_mov_b32 s2, 20\ns_add_u32 s0, s0, s2\ns_setpc_b64 s[0:1]\ns_nop 7\ns_sleep 1\ns_endpgm",
		},
		"distance between labels": {
			"s_getpc_b64 s[0:1]\na: s_add_u32 s0, s0, b-a\ns_setpc_b64 s[0:1]\ns_sleep 1\nb: s_endpgm",
			"s_getpc_b64 s[0:1]\na: s_add_u32 s0, s0, b-a\ns_setpc_b64 s[0:1]\ns_nop 7\ns_sleep 1\nb: s_endpgm",
		},
		"symbol plus offset": {
			"k: s_sleep 1\ns_mov_b32 s0, k@abs32@lo+4\n.data\n.quad k + 0x4, 4+k, k+0\n.globl a\na = k+4",
			"k: s_nop 7\ns_sleep 1\ns_mov_b32 s0, k@abs32@lo+8\n.data\n.quad k + 0x8, 4+k+4, k+0\n.globl a\na = k+8",
		},
		"offset in a relocation": {
			"s_getpc_b64 s[0:1]\ns_add_u32 s0, s0, t@rel32@lo+4\ns_add_u32 s2, s0, t@rel32@lo+16\nt:\ns_sleep 1\nv_nop",
			"s_getpc_b64 s[0:1]\ns_add_u32 s0, s0, t@rel32@lo+4\ns_add_u32 s2, s0, t@rel32@lo+20\nt:\ns_nop 7\ns_sleep 1\nv_nop",
		},
		"size": {"k:\ns_sleep 1\ns_endpgm\n.size k, 8", "k:\ns_nop 7\ns_sleep 1\ns_endpgm\n.size k, 12"},
		"table after alignment": {
			"s_getpc_b64 s[0:1]\ns_load_dword s2, s[0:1], 0x1c\ns_sleep 1\ns_endpgm\n.p2align 5\n.long 7\n.data\n.quad .+8",
			"s_getpc_b64 s[0:1]\ns_load_dword s2, s[0:1], 0x1c\ns_nop 7\ns_sleep 1\ns_endpgm\n.p2align 5\n.long 7\n.data\n.quad .+8",
		},
		"kernel alignment": {
			"s_sleep 1\ns_endpgm\n.fill 62, 4\nother:\nk:\ns_endpgm\n" + kernel(""),
			"s_nop 7\ns_sleep 1\ns_endpgm\n.fill 62, 4\n.p2align 8\nother:\nk:\ns_endpgm\n" + kernel(""),
		},
		"room up to .org": {"s_sleep 1\ns_endpgm\n.org 16\nv_nop", "s_nop 7\ns_sleep 1\ns_endpgm\n.org 16\nv_nop"},
		"subsections": {
			".text 1\ns_sleep 1\ns_branch -3\n.text 0\ns_sleep 2\n", ".text 1\ns_nop 7\ns_sleep 1\ns_branch 65531\n.text 0\ns_nop 7\ns_sleep 2\n",
		},
		"code before its kernel": {
			"g:\ns_sleep 1\ns_endpgm\nk:\ns_sleep 2\ns_branch -4\n" + kernel(""),
			"g:\ns_nop 7\ns_sleep 1\ns_endpgm\nk:\ns_nop 7\ns_sleep 2\ns_branch 65530\n" + kernel(""),
		},
		"relocation": {
			"s_getpc_b64 s[0:1]\ns_add_u32 s0, s0, g@rel32@lo+4\ns_sleep 1\ns_addc_u32 s1, s1, g@rel32@hi+16\n",
			"s_getpc_b64 s[0:1]\ns_add_u32 s0, s0, g@rel32@lo+4\ns_nop 7\ns_sleep 1\ns_addc_u32 s1, s1, g@rel32@hi+20\n",
		},
	} {
		text, err := edit(read(t, "gfx900", c.source)).Bytes()
		if assert.NoError(t, err, name) {
			assert.Equal(t, c.want, string(text), name)
		}
	}
}

func TestBytesDeclines(t *testing.T) {
	for source, cause := range map[string]string{
		"s_sleep 1\ns_endpgm\n.org 8":                                                                         ".org cannot go back",
		"k: s_sleep 1\ns_endpgm\n.fill 8-(.-k)":                                                               "k.s:3:7: after the edits the code before this is too long",
		"k: s_sleep 1\nv_nop\nlimit = k+4":                                                                    "k+4 counts bytes of code",
		"k: s_sleep 1\nb: v_nop\n.data\n.long (k+4-b)/4":                                                      "counts bytes of code",
		"k: s_sleep 1\nv_nop\n.data\n.rept 2\n.quad k+4\n.endr":                                               "k.s:5:7: k+4 counts bytes of code",
		"k: s_sleep 1\n.fill 62, 4, 0xbf800000\ne:\n.data\n.byte e-k":                                         "no longer fits in 8 bits",
		"k: s_sleep 1\n.if .-k != 4\n.error \"size\"\n.endif":                                                 "would not assemble: line 4",
		"s_sleep 1\nv_nop\n.reloc 4, R_AMDGPU_ABS32, x":                                                       "to which a .reloc refers",
		".rept 2\nv_nop\ns_sleep 1\n.endr":                                                                    "k.s:3:1: cannot insert `s_nop 7` inside a macro",
		".macro m\ns_trap 1\n.endm\nm":                                                                        "k.s:2:1: cannot change this instruction inside a macro",
		"s_getpc_b64 s[0:1]\nv_mov_b32 v0, s0\ns_sleep 1":                                                     "k.s:2:1: this uses an address in the code",
		"s_getpc_b64 s[0:1]\ns_add_u32 s0, s0, s4\ns_load_dword s2, s[0:1], 8\ns_sleep 1":                     "k.s:3:1: this uses an address in the code",
		".quad 0xbf8e0001bf800000":                                                                            "part of a larger piece of data",
		"a: s_sleep 1\n.if . - a > 4\nv_nop\n.endif":                                                          "depends on what was changed",
		"s_getpc_b64 s[0:1]\ns_add_u32 s0, s0, s2\ns_setpc_b64 s[0:1]\ns_sleep 1":                             "k.s:3:1: this jump may depend",
		"s_getpc_b64 s[0:1]\ns_lshl_b32 s2, 4, 2\ns_add_u32 s0, s0, s2\ns_setpc_b64 s[0:1]\ns_sleep 1\nv_nop": "k.s:4:1: the edits would move the target",
	} {
		_, err := edit(read(t, "gfx900", source)).Bytes()
		assert.ErrorContains(t, err, cause, source)
	}
}

func kernel(fields string) string {
	return ".rodata\n.amdhsa_kernel k\n.amdhsa_next_free_vgpr 8\n.amdhsa_next_free_sgpr 8\n" + fields + ".end_amdhsa_kernel\n"
}

func TestBytesKeepsTheSecondEntry(t *testing.T) {
	descriptor := kernel(".amdhsa_accum_offset 8\n.amdhsa_user_sgpr_kernarg_preload_length 1\n")
	for padding, want := range map[string]string{
		".fill 62, 4, 0xbf800000": ".fill 61, 4, 0xbf800000", ".space 2*124": ".space 2*124-4", ".p2align 8": ".p2align 8",
		".rept 62\ns_nop 0\n.endr": "",
	} {
		text, err := edit(read(t, "gfx942", "k:\ns_sleep 1\ns_branch m\n"+padding+"\nm: s_endpgm\n"+descriptor)).Bytes()
		if want == "" {
			require.ErrorContains(t, err, "would move the second entry of k")
		} else {
			assert.Equal(t, "k:\ns_nop 7\ns_sleep 1\ns_branch m\n"+want+"\nm: s_endpgm\n"+descriptor, string(text), err)
		}
	}
}

func TestExpanded(t *testing.T) {
	source := ".macro m n\nl\\@: v_mov_b32 v[base+\\n], 0 ; c\ns_sleep \\n\n.endm\n.irp n, 1, 2\nm \\n\n.endr\n"
	file, err := asm.Read([]byte(source), asm.Options{Target: amdgpu.TargetChoice{ID: "gfx900"}, Defines: map[string]int64{"base": 4}})
	require.NoError(t, err)
	text, err := edit(file).Expanded()
	require.NoError(t, err)
	assert.Equal(t, ".set base, 4\nl0:\n\tv_mov_b32 v[base+1], 0\n\ts_nop 7\n\ts_sleep 1\nl1:\n\tv_mov_b32 v[base+2], 0\n\ts_nop 7\n\ts_sleep 2\n", string(text))
}

func TestBytesRelaxesBranches(t *testing.T) {
	const reach = 32767
	for _, middle := range []string{"v_nop\n", "s_endpgm\n"} {
		half := strings.Repeat("v_nop\n", reach/2-1)
		source := "back: s_cbranch_scc0 far\n" + half + middle + half + "s_sleep 1\ns_cbranch_vccz back\nfar: s_endpgm\n"
		file := read(t, "gfx900", source)
		require.Empty(t, file.Findings)
		text, err := edit(file).Bytes()
		require.NoError(t, err)
		result := read(t, "gfx900", string(text))
		assert.Empty(t, result.Findings)
		lines := slices.DeleteFunc(formatted(result), func(line string) bool { return !strings.Contains(line, "branch") })
		assert.Subset(t, lines, []string{"s_branch far", "s_branch back"})
		assert.Len(t, lines, 4+2*strings.Count(middle, "v_nop"), "code that falls through needs a branch past each stop")
		amdgputest.LLVM(t, "llvm-mc").Run(t, text, "-triple=amdgcn", "-mcpu=gfx900", "-filetype=obj")
	}
}

func TestBytesKeepsAKernelWithARawDescriptorAligned(t *testing.T) {
	const descriptor = ".rodata\nk.kd: .fill 16\n.quad k-k.kd\n.fill 40\n"
	for _, declaration := range []string{"", ".type k,@function\n", ".globl k\n"} {
		before := declaration + "s_sleep 1\ns_endpgm\n.fill 62, 4\n"
		text, err := edit(read(t, "gfx900", before+"k: s_endpgm\n"+descriptor)).Bytes()
		require.NoError(t, err)
		assert.Equal(t, strings.Replace(before, "s_sleep", "s_nop 7\ns_sleep", 1)+".p2align 8\nk: s_endpgm\n"+descriptor, string(text))

		_, err = edit(read(t, "gfx900", before+".rept 1\nk: s_endpgm\n.endr\n"+descriptor)).Bytes()
		require.ErrorContains(t, err, "would move k off its 256-byte boundary")
	}
}

package asm_test

import (
	"bytes"
	"io"
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/tools/txtar"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/amdgputest"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/encoding/asm"
	"github.com/siren/siren/verify"
)

// findings returns what the reader and the verifier say of a file.
func findings(file *asm.File) []diag.Finding {
	all := file.Findings
	for _, f := range file.Functions {
		all = append(all, verify.Check(f)...)
	}
	return all
}

// The sources in testdata are written in every way that llvm-mc allows.
func TestSourcesReadToLLVMsBytes(t *testing.T) {
	archive, err := txtar.ParseFile("testdata/sources.txtar")
	require.NoError(t, err)
	for _, source := range archive.Files {
		processor, _, _ := strings.Cut(source.Name, " ")
		file := read(t, processor, string(source.Data))
		for _, finding := range findings(file) {
			t.Errorf("%s: %s: %s", source.Name, file.Locate(finding.At.Pos).Text, finding.Message)
		}
		object := assemble(t, file.Functions[0].Target, source.Data)
		assert.Empty(t, strings.Join(differences(t, file, object), "\n"), source.Name)
		expanded, err := file.Expanded()
		require.NoError(t, err)
		assert.True(t, bytes.Equal(object, assemble(t, file.Functions[0].Target, expanded)), "%s, expanded", source.Name)
	}
}

func TestMisfitsBecomeFindings(t *testing.T) {
	for _, c := range []struct{ processor, text, rule string }{
		{"gfx900", "v_add_f32 v0, v1, 0x1234", "verify/literal"},
		{"gfx900", "v_add_f32_e32 v0, v1, s2", "verify/register-bank"},
		{"gfx900", "v_add_f32 v0, s1, s2", "verify/constant-bus"},
		{"gfx900", "v_add_f64 v0, v[2:3], v[4:5]", "verify/register-width"},
		{"gfx90a", "v_add_f64 v[1:2], v[2:3], v[4:5]", "verify/register-alignment"},
		{"gfx900", "s_load_dwordx2 s[1:2], s[4:5], 0", "verify/register-alignment"},
		{"gfx900", "s_add_u32 s0, 100, 200", "verify/literal"},
		{"gfx900", "ds_read_b32 v0, v1 offset:65536", "verify/offset-range"},
		{"gfx900", "v_and_b32 v0, -v1, v2", "verify/modifier"},
		{"gfx803", "v_pk_add_f16 v0, v1, v2", "verify/opcode"},
		{"gfx900", "v_pk_add_f16 v0, -v1, v2", "verify/asm-modifier"},
		{"gfx900", "global_load_dword v0, v[2:3], off dlc", "verify/asm-modifier"},
		{"gfx900", "v_mov_b32 v0, v1 glc", "verify/asm-modifier"},
		{"gfx900", "v_mov_b32 v0, v1 row_shl:16", "verify/asm-modifier"},
		{"gfx900", "ds_read_b32 v0, v1 offset:4 offset:8", "verify/asm-modifier"},
		{"gfx900", "s_mov_b32 s0, s1, s2", "verify/asm-operand"},
		{"gfx900", "s_waitcnt vmcnt(64)", "verify/asm-operand"},
		{"gfx900", "v_add_f16 v0, 1e10, v1", "verify/asm-operand"},
		{"gfx803", "v_add_u32 v0, v1, v2", "verify/asm-operand"},
		{"gfx1030", "v_cmp_eq_u32_e32 vcc, v0, v1", "verify/asm-operand"},
		{"gfx1100", "v_add_f16 v0, v1, v2 op_sel:[0,1,1]", "verify/asm-modifier"},
		{"gfx1100", "v_and_b16 v0.h, v5, v2.l", "verify/asm-modifier"},
		{"gfx1100", "v_add_f64 v[0:1], |1000|, v[2:3]", "verify/asm-modifier"},
		{"gfx900", "v_add_u16 v0, 0x3f800000, v1", "verify/asm-operand"},
		{"gfx1100", "v_add_f16 v0.l, v1.l, v2.l op_sel:[1,0,0]", "verify/asm-modifier"},
		{"gfx1030", "v_permlane16_b32 v1, v2, s3, s4 op_sel:[0,0,1]", "verify/asm-modifier"},
		{"gfx1030", "s_waitcnt_depctr depctr_va_vdst(1) depctr_va_vdst(2)", "verify/asm-operand"},
		{"gfx1030", "s_branch 70000", "verify/asm-operand"},
		{"gfx900", "s_sendmsg sendmsg(MSG_SYSMSG)", "verify/asm-operand"},
		{"gfx900", "s_sendmsg sendmsg(MSG_GS_DONE, GS_OP_NOP, 0)", "verify/asm-operand"},
		{"gfx900", "v_mov_b32 v0, lit(s1)", "verify/asm-operand"},
		{"gfx803", "ds_swizzle_b32 v0, v1 offset:swizzle(FFT,3)", "verify/asm-modifier"},
		{"gfx1250", "v_dual_fma_f32 v0, |v1|, v2, v3 :: v_dual_mov_b32 v5, v8", "verify/modifier"},
		{"gfx1250", "tensor_load_to_lds s[0:3], s[4:11] r128", "verify/modifier"},
		{"gfx1250", "v_wmma_f32_16x16x128_f8f6f4 v[0:7], v[8:15], v[16:31], v[0:7]", "verify/mfma"},
		{"gfx1251", "v_mul_lo_u32 v0, v1, v2 row_shr:1", "verify/dpp"},
	} {
		rules := lo.Map(findings(read(t, c.processor, c.text)), func(f diag.Finding, _ int) string { return f.Rule.ID })
		assert.Contains(t, rules, c.rule, c.text)
	}
}

// These are spellings of older or newer assemblers, which llvm-mc 22 refuses.
func TestOtherSpellings(t *testing.T) {
	for _, c := range []struct{ processor, text, want string }{
		{"gfx900", "BUFFER_LOAD_DWORD V1, OFF, S[4:7], S2 OFFSET:4 GLC", "buffer_load_dword v1, off, s[4:7], s2 offset:4 glc"},
		{"gfx900", "S_WAITCNT\u00a0VMCNT(0)", "s_waitcnt vmcnt(0)"},
		{"gfx941", "v_mfma_f32_32x32x8f16 acc[0:15], v[0:1], v[2:3], 0", "v_mfma_f32_32x32x8_f16 a[0:15], v[0:1], v[2:3], 0"},
		{"gfx1201", "v_add_f16 v0.l, v1.l, v2.l", "v_add_f16_e32 v0.l, v1.l, v2.l"},
		{"gfx1201", "v_fma_f16 v0.h, v1.l, v2.h, v3.l", "v_fma_f16 v0.h, v1.l, v2.h, v3.l op_sel:[0,1,0,1]"},
	} {
		file := read(t, c.processor, c.text)
		assert.Equal(t, []string{c.want}, formatted(file))
		assert.Empty(t, findings(file), c.text)
	}
}

func TestDisassemblersSpellingIsKeptApart(t *testing.T) {
	f := read(t, "gfx1030", "v_cmp_eq_i16_e64 s0, 2.0, v1").Functions[0]
	assert.Equal(t, "v_cmp_eq_i16_e64 s0, 2.0, v1", asm.Format(f, &f.Blocks[0].Insts[0]))
	assert.Equal(t, "v_cmp_eq_i16_e64 s0, 0x4000, v1", asm.FormatAsDisassembled(f, &f.Blocks[0].Insts[0]))
}

func TestRuleExamples(t *testing.T) {
	for _, rule := range asm.Rules() {
		bad := read(t, rule.Example.Processor, rule.Example.Bad).Findings
		assert.Equal(t, []*diag.Rule{rule}, lo.Map(bad, func(f diag.Finding, _ int) *diag.Rule { return f.Rule }), rule.ID)
		assert.Empty(t, findings(read(t, rule.Example.Processor, rule.Example.Good)), rule.ID)
	}
}

func TestMnemonicsAndOpcodes(t *testing.T) {
	gfx900 := amdgputest.Target(t, "gfx900")
	assert.Contains(t, asm.Mnemonics(gfx900), "v_add_u32")
	assert.NotContains(t, asm.Mnemonics(gfx900), "v_add_nc_u32")
	assert.Contains(t, asm.Mnemonics(nil), "v_add_nc_u32")
	assert.Equal(t, []op.Code{op.V_ADD_U32_e64}, asm.Opcodes(gfx900, "V_ADD_U32_e64"))
	assert.Subset(t, asm.Opcodes(nil, "v_add_u32"), []op.Code{op.V_ADD_U32_e32, op.V_ADD_CO_U32_e32})
}

func TestWriteRefusesWhatIsNotMachineCode(t *testing.T) {
	f := &amdgpu.Function{Name: "f", Target: amdgputest.Target(t, "gfx900")}
	b := f.NewBlock()
	v0 := amdgpu.VGPR(0, 1).Operand()
	for _, in := range []amdgpu.Inst{f.Build(op.COPY, v0, v0), f.Build(op.V_MOV_B32_e32, v0, amdgpu.Virtual(0).Operand())} {
		b.Insts = []amdgpu.Inst{in}
		assert.ErrorContains(t, asm.Write(io.Discard, f), "is not a machine instruction of gfx900 on physical registers")
	}
}

package amdgpu_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/amdgputest"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/op"
)

func TestOperandFault(t *testing.T) {
	v := func(first, count int) amdgpu.Operand { return amdgpu.VGPR(first, count).Operand() }
	s := func(first, count int) amdgpu.Operand { return amdgpu.SGPR(first, count).Operand() }
	type operands = []amdgpu.Operand
	imm, v0, s0, s1 := amdgpu.Imm, v(0, 1), s(0, 1), s(1, 1)
	for name, c := range map[string]struct {
		processor string
		code      op.Code
		operands  operands // the last is judged
		want      amdgpu.Fault
	}{
		"one SGPR twice":          {"gfx900", op.V_ADD_F32_e64, operands{v0, s0, s0}, amdgpu.Legal},
		"two SGPRs on GCN":        {"gfx900", op.V_ADD_F32_e64, operands{v0, s0, s1}, amdgpu.ConstantBus},
		"two SGPRs on RDNA":       {"gfx1030", op.V_ADD_F32_e64, operands{v0, s0, s1}, amdgpu.Legal},
		"null is free":            {"gfx1030", op.V_FMA_F32_e64, operands{v0, s0, s1, amdgpu.Null.Operand()}, amdgpu.Legal},
		"64-bit shift on RDNA":    {"gfx1201", op.V_LSHLREV_B64_pseudo_e64, operands{v(0, 2), s0, s(2, 2)}, amdgpu.ConstantBus},
		"implicit VCC":            {"gfx900", op.V_DIV_FMAS_F32_e64, operands{v0, v0, v0, s0}, amdgpu.ConstantBus},
		"lane select in M0":       {"gfx900", op.V_WRITELANE_B32, operands{v0, s0, amdgpu.M0.Operand()}, amdgpu.Legal},
		"VOP3 literal on GCN":     {"gfx900", op.V_ADD_F32_e64, operands{v0, v0, imm(99)}, amdgpu.NeedsLiteral},
		"one literal twice":       {"gfx1030", op.V_ADD_F32_e64, operands{v0, imm(99), imm(99)}, amdgpu.Legal},
		"a literal at two widths": {"gfx1030", op.V_LSHLREV_B64_e64, operands{v(0, 2), imm(99), imm(99)}, amdgpu.ConstantBus},
		"two literals":            {"gfx900", op.S_ADD_U32, operands{s0, imm(99), imm(98)}, amdgpu.SecondLiteral},
		"1/(2π) on GFX7":          {"gfx700", op.V_ADD_F32_e64, operands{v0, v0, imm(0x3e22f983)}, amdgpu.NeedsLiteral},
		"1/(2π) on GFX8":          {"gfx803", op.V_ADD_F32_e64, operands{v0, v0, imm(0x3e22f983)}, amdgpu.Legal},
		"low bits of a double":    {"gfx900", op.V_FRACT_F64_e32, operands{v(0, 2), imm(int64(math.Float64bits(0.1)))}, amdgpu.LiteralRange},
		"constant in VOP2's src1": {"gfx900", op.V_ADD_F32_e32, operands{v0, v0, imm(1)}, amdgpu.WrongKind},
		"SGPR in GFX8's SDWA":     {"gfx803", op.V_MOV_B32_sdwa, operands{v0, s0}, amdgpu.WrongBank},
		"SGPR in GFX9's SDWA":     {"gfx900", op.V_MOV_B32_sdwa, operands{v0, s0}, amdgpu.Legal},
		"narrow tuple":            {"gfx900", op.S_MOV_B64, operands{s(0, 2), s0}, amdgpu.WrongWidth},
		"odd SGPR pair":           {"gfx900", op.S_MOV_B64, operands{s(0, 2), s(3, 2)}, amdgpu.Misaligned},
		"odd VGPR pair on GFX9":   {"gfx900", op.V_FRACT_F64_e32, operands{v(0, 2), v(3, 2)}, amdgpu.Legal},
		"odd VGPR pair on CDNA2":  {"gfx90a", op.V_FRACT_F64_e32, operands{v(0, 2), v(3, 2)}, amdgpu.Misaligned},
		"AGPR without MFMA":       {"gfx900", op.V_MOV_B32_e32, operands{v0, amdgpu.AGPR(0, 1).Operand()}, amdgpu.NoSuchRegister},
		"lds_direct in src1":      {"gfx900", op.V_ADD_F32_e64, operands{v0, v0, amdgpu.LDSDirect.Operand()}, amdgpu.NotInClass},
		"DS offset":               {"gfx900", op.DS_READ_B32_gfx9, operands{v0, v0, imm(1 << 16)}, amdgpu.OutOfRange},
	} {
		f := &amdgpu.Function{Target: amdgputest.Target(t, c.processor)}
		in, last := f.Build(c.code, c.operands...), len(c.operands)-1
		assert.Equal(t, c.want, f.OperandFault(&in, last, c.operands[last]), name)
	}
}

func TestVirtualOperandMustFitWhereverItIsAllocated(t *testing.T) {
	f := &amdgpu.Function{Target: amdgputest.Target(t, "gfx90a")}
	d := amdgpu.Describe(op.V_FRACT_F64_e32)
	fault := func(name string, part amdgpu.SubReg) amdgpu.Fault {
		class, _ := amdgpu.LookupClass(name)
		return f.PlaceFault(d, &d.Operands()[1], f.NewVirtual(class).Operand().Part(part))
	}
	assert.Equal(t, amdgpu.Legal, fault("vreg_64_align2", amdgpu.Whole))
	assert.Equal(t, amdgpu.Legal, fault("sgpr_128", amdgpu.Dwords(2, 2)))
	assert.Equal(t, amdgpu.Misaligned, fault("vreg_64", amdgpu.Whole))
	assert.Equal(t, amdgpu.Misaligned, fault("vreg_128_align2", amdgpu.Dwords(1, 2)))
	assert.Equal(t, amdgpu.Misaligned, fault("sgpr_128", amdgpu.Dwords(1, 2)))
	assert.Equal(t, amdgpu.WrongBank, fault("av_64_align2", amdgpu.Whole))
}

func TestEveryInlineCodeRoundTrips(t *testing.T) {
	for processor, want := range map[string]int{"gfx600": 89, "gfx900": 90, "gfx1100": 90} {
		target := amdgputest.Target(t, processor)
		for typ := amdgpu.Int16; typ <= amdgpu.PackedFloat32; typ++ {
			count := 0
			for code := range math.MaxUint8 {
				if value, ok := target.InlineValue(uint8(code), typ); ok {
					back, _ := target.InlineCode(value, typ)
					assert.Equal(t, uint8(code), back, "%s, type %d", processor, typ)
					count++
				}
			}
			assert.Equal(t, want, count, processor)
		}
	}
}

func TestOffsetRanges(t *testing.T) {
	for _, c := range []struct {
		processor string
		code      op.Code
		want      amdgpu.Range
	}{
		{"gfx600", op.S_LOAD_DWORD_IMM, amdgpu.Range{Max: 255}},
		{"gfx803", op.FLAT_LOAD_DWORD, amdgpu.Range{}},
		{"gfx900", op.BUFFER_LOAD_DWORD_OFFEN, amdgpu.Range{Max: 4095}},
		{"gfx900", op.GLOBAL_LOAD_DWORD, amdgpu.Range{Min: -4096, Max: 4095}},
		{"gfx1030", op.FLAT_LOAD_DWORD, amdgpu.Range{Max: 2047}},
		{"gfx1201", op.BUFFER_LOAD_DWORD_VBUFFER_OFFEN, amdgpu.Range{Max: 1<<23 - 1}},
	} {
		assert.Equal(t, c.want, amdgputest.Target(t, c.processor).FieldRange(c.code, arg.Offset), "%s %s", c.processor, c.code)
	}
}

package amdgpu_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/op"
)

func TestAccess(t *testing.T) {
	const load, store, atomic = amdgpu.LoadAccess, amdgpu.StoreAccess, amdgpu.AtomicAccess
	for code, want := range map[op.Code]amdgpu.Access{
		op.V_ADD_F32_e32:      {},
		op.DS_BPERMUTE_B32:    {},
		op.GLOBAL_WB:          {},
		op.GLOBAL_PREFETCH_B8: {Flags: amdgpu.Prefetch},
		op.DS_APPEND:          {Kind: amdgpu.OtherAccess},
		op.DS_READ_U8:         {Kind: load, Bytes: 1, Elements: 1},
		op.DS_READ_I8_D16_HI:  {Kind: load, Bytes: 1, Elements: 1, Number: amdgpu.SignedNumber, Half: amdgpu.HighHalf},
		op.DS_WRITE2ST64_B64:  {Kind: store, Bytes: 8, Elements: 2, Stride: 512},
		op.DS_WRXCHG2_RTN_B32: {Kind: atomic, Bytes: 4, Elements: 2, Stride: 4, Atomic: amdgpu.AtomicSwap},
		op.DS_READ_B96_TR_B6:  {Kind: load, Bytes: 12, Elements: 1, Flags: amdgpu.TransposedAccess},
		op.SI_SPILL_V96_SAVE:  {Kind: store, Bytes: 12, Elements: 1},

		op.GLOBAL_LOAD_LDS_DWORDX3:         {Kind: amdgpu.LoadToLDS, Bytes: 12, Elements: 1, Stride: 16},
		op.GLOBAL_STORE_ASYNC_FROM_LDS_B64: {Kind: amdgpu.StoreFromLDS, Bytes: 8, Elements: 1, Flags: amdgpu.AsyncAccess},
		op.BUFFER_LOAD_USHORT_TFE_OFFEN:    {Kind: load, Bytes: 2, Elements: 1, Buffer: amdgpu.ByOffset, Flags: amdgpu.WithStatus},
		op.FLAT_ATOMIC_SMIN_X2_RTN:         {Kind: atomic, Bytes: 8, Elements: 1, Number: amdgpu.SignedNumber, Atomic: amdgpu.AtomicMin},
	} {
		assert.Equal(t, want, *amdgpu.Describe(code).Access(), code)
	}
}

// The facts come from names and the classes from LLVM's descriptors, so each checks the other.
func TestAccessSizesFitTheDataRegisters(t *testing.T) {
	checked := 0
	for _, name := range []string{"gfx700", "gfx950", "gfx1201", "gfx1250"} {
		target, _ := amdgpu.ParseTarget(name)
		for code := range op.All() {
			d := amdgpu.Describe(code)
			a := d.Access()
			if !target.Supports(code) || a.Kind != amdgpu.LoadAccess || a.Bytes == 0 || d.Operands()[0].Class(target) == amdgpu.NoClass {
				continue
			}
			dwords := (int(a.Bytes)*int(a.Elements) + 3) / 4
			if a.Is(amdgpu.WithStatus) {
				dwords++
			}
			assert.Equal(t, dwords, (d.Operands()[0].Class(target).Bits()+31)/32, code)
			checked++
		}
	}
	assert.Greater(t, checked, 1000)
}

func TestFactsCoverTheirOpcodes(t *testing.T) {
	for code := range op.All() {
		d := amdgpu.Describe(code)
		hasData := slices.ContainsFunc(d.Operands(), func(spec amdgpu.OperandSpec) bool { return spec.Role == amdgpu.RoleData })
		if (d.IsVMEM() || d.IsSMEM()) && (hasData || d.NumResults() > 0 && d.MayLoad()) {
			assert.NotEqual(t, amdgpu.NoAccess, d.Access().Kind, code)
		}
		assert.Equal(t, d.Has(arg.Offset1), d.Access().Elements == 2, code)
		if (d.IsMFMA() || d.IsWMMA() || d.IsSWMMAC()) && d.Has(arg.VDst) {
			assert.NotZero(t, d.Matrix().Depth, code)
		}
		_, hasX := d.Related(amdgpu.DualX)
		_, hasY := d.Related(amdgpu.DualY)
		assert.Equal(t, d.IsVOPD(), hasX && hasY, code)
	}
}

func TestSized(t *testing.T) {
	sized := func(code op.Code, bytes int, isSigned bool) op.Code {
		result, _ := amdgpu.Describe(code).Sized(bytes, isSigned)
		return result
	}
	assert.Equal(t, op.GLOBAL_LOAD_SSHORT_SADDR, sized(op.GLOBAL_LOAD_DWORD_SADDR, 2, true))
	assert.Equal(t, op.BUFFER_STORE_DWORDX3_VBUFFER_OFFEN, sized(op.BUFFER_STORE_BYTE_VBUFFER_OFFEN, 12, false))
	assert.Equal(t, op.DS_READ_B32_gfx9, sized(op.DS_READ_B32_gfx9, 4, false))
	assert.Equal(t, op.Invalid, sized(op.FLAT_LOAD_DWORD, 32, false))
	assert.Equal(t, op.Invalid, sized(op.V_MOV_B32_e32, 4, false))
}

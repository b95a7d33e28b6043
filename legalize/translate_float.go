package legalize

import (
	"math"
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/op"
)

// floatRecipe serves the scalar floats of GFX11.5 and later. Most have a vector twin of the same name.
func floatRecipe(code op.Code) recipe {
	switch code {
	case op.S_FMAC_F32, op.S_FMAAK_F32, op.S_FMAMK_F32:
		return float(op.V_FMA_F32_e64)
	case op.S_CVT_PK_RTZ_F16_F32:
		return float(op.V_CVT_PKRTZ_F16_F32_e64)
	case op.S_CVT_HI_F32_F16:
		return func(x *translation) amdgpu.Operand {
			x.a = x.shift(logicalRight, x.a, imm(halfBits), dwordBits)
			return float(op.V_CVT_F32_F16_fake16_e64)(x)
		}
	}
	if vector, exists := amdgpu.Describe(code).Related(amdgpu.VectorForm); exists && !amdgpu.Describe(vector).IsCompare() {
		return float(vector)
	}
	return nil
}

func float(vector op.Code) recipe {
	return func(x *translation) amdgpu.Operand {
		result := x.temp(x.vgprs(dwordBits))
		twin := x.recast(x.in, vector)
		twin.Args[0].Set(result)
		for i, name := range [...]arg.Name{arg.Src0, arg.Src1, arg.Src2} {
			if place := twin.Desc().Index(name); place >= 0 {
				twin.Args[place].Set(x.sources()[i])
			}
		}
		x.emit(twin)
		// A scalar instruction clears the high half of a 16-bit result, and a vector one leaves it alone.
		if hasHalfResult(x.in.Op) && x.isHighHalfRead() {
			return x.and(imm(math.MaxUint16), result)
		}
		return result
	}
}

func hasHalfResult(code op.Code) bool {
	if code == op.S_CVT_F16_F32 || code == op.S_CVT_F32_F16 || code == op.S_CVT_HI_F32_F16 {
		return code == op.S_CVT_F16_F32
	}
	vector, _ := amdgpu.Describe(code).Related(amdgpu.VectorForm)
	return slices.ContainsFunc(amdgpu.Describe(vector).Operands(), func(spec amdgpu.OperandSpec) bool { return spec.Type == amdgpu.Float16 })
}

func (x *translation) isHighHalfRead() bool {
	result := x.in.Args[0].Reg()
	return !result.IsVirtual() || slices.ContainsFunc(x.plan.facts[result.Number()].uses, func(u use) bool {
		in := x.plan.insts[u.inst]
		specs := in.Desc().Operands()
		return u.place >= len(specs) || specs[u.place].Type != amdgpu.Float16 || in.Args[u.place].Mods&^(amdgpu.Neg|amdgpu.Abs) != 0 ||
			in.Desc().IsSDWA() || in.Op == op.S_CVT_HI_F32_F16
	})
}

package main

import (
	"go/ast"
	"go/token"
	"go/types"
	"strconv"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/build"
	"github.com/siren/siren/amdgpu/op"
)

const valueBits, pointerBits, elementShift = 32, 64, 2

func (t *translator) value(node ast.Expr) amdgpu.Operand {
	switch e := ast.Unparen(node).(type) {
	case *ast.BasicLit:
		if number, err := strconv.ParseUint(e.Value, 0, valueBits); err == nil {
			return amdgpu.Imm(int64(int32(number)))
		}
	case *ast.Ident:
		if variable := t.names[e.Name]; t.Function.Bits(variable) == valueBits {
			return variable
		}
	case *ast.CallExpr:
		if types.ExprString(e.Fun) == "uint32" && len(e.Args) == 1 {
			return t.value(e.Args[0])
		}
	case *ast.IndexExpr:
		return t.load(e)
	case *ast.BinaryExpr:
		return t.arithmetic(e, e.Op, t.value(e.X), t.value(e.Y))
	}
	return t.refuse(node, types.ExprString(node)+" is not a uint32 that this compiler knows")
}

func (t *translator) inVGPR(value amdgpu.Operand) amdgpu.Operand {
	copied := t.NewReg(amdgpu.VGPRBank, valueBits)
	t.Copy(copied, value)
	return copied
}

func (t *translator) arithmetic(node ast.Node, operator token.Token, x, y amdgpu.Operand) amdgpu.Operand {
	switch operator {
	case token.ADD:
		sum := t.NewReg(amdgpu.VGPRBank, valueBits)
		t.Add(sum, x, y)
		return sum
	case token.SUB:
		return t.Compute(op.V_SUB_CO_U32_e64, x, y)
	case token.MUL:
		return t.Compute(op.V_MUL_LO_U32_e64, x, y)
	case token.AND:
		return t.Compute(op.V_AND_B32_e64, x, y)
	case token.OR:
		return t.Compute(op.V_OR_B32_e64, x, y)
	case token.XOR:
		return t.Compute(op.V_XOR_B32_e64, x, y)
	case token.SHL:
		return t.Compute(op.V_LSHLREV_B32_e64, y, x)
	case token.SHR:
		return t.Compute(op.V_LSHRREV_B32_e64, y, x)
	}
	return t.refuse(node, "the operator "+operator.String()+" is not supported here")
}

var relations = map[token.Token]build.Comparison{
	token.EQL: build.Equal, token.NEQ: build.NotEqual,
	token.LSS: build.Below, token.LEQ: build.BelowOrEqual, token.GTR: build.Below, token.GEQ: build.BelowOrEqual,
}

// condition returns the mask of the lanes in which a comparison holds.
func (t *translator) condition(node ast.Expr) amdgpu.Operand {
	if e, ok := ast.Unparen(node).(*ast.BinaryExpr); ok {
		if relation, found := relations[e.Op]; found {
			mask, x, y := t.NewMask(), t.value(e.X), t.value(e.Y)
			if e.Op == token.GTR || e.Op == token.GEQ {
				x, y = y, x
			}
			t.Compare(mask, x, relation, y)
			return mask
		}
	}
	return t.refuse(node, "a condition must be a comparison")
}

func (t *translator) hasGlobalAccess() bool {
	return t.Function.Target.Supports(op.GLOBAL_LOAD_DWORD_SADDR)
}

func (t *translator) load(e *ast.IndexExpr) amdgpu.Operand {
	base, offset := t.element(e)
	if t.hasGlobalAccess() {
		return t.Compute(op.GLOBAL_LOAD_DWORD_SADDR, base, offset)
	}
	return t.Compute(op.FLAT_LOAD_DWORD, t.flatAddress(base, offset))
}

func (t *translator) store(e *ast.IndexExpr, value amdgpu.Operand) {
	if base, offset := t.element(e); t.hasGlobalAccess() {
		t.Emit(op.GLOBAL_STORE_DWORD_SADDR, offset, value, base)
	} else {
		t.Emit(op.FLAT_STORE_DWORD, t.flatAddress(base, offset), value)
	}
}

func (t *translator) element(e *ast.IndexExpr) (base, offset amdgpu.Operand) {
	if base = t.names[types.ExprString(e.X)]; t.Function.Bits(base) != pointerBits {
		t.refuse(e, types.ExprString(e.X)+" is not a slice")
	}
	return base, t.arithmetic(e, token.SHL, t.value(e.Index), amdgpu.Imm(elementShift))
}

func (t *translator) flatAddress(base, offset amdgpu.Operand) amdgpu.Operand {
	low, high := amdgpu.Dwords(0, 1), amdgpu.Dwords(1, 1)
	address, carry := t.NewReg(amdgpu.VGPRBank, pointerBits), t.NewMask()
	t.Emit(op.V_ADD_CO_U32_e64, address.Part(low), carry, base.Part(low), offset)
	t.Emit(op.V_ADDC_U32_e64, address.Part(high), t.NewMask(), base.Part(high), amdgpu.Imm(0), carry)
	return address
}

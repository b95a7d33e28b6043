package amdgpu

import (
	"math"

	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/feature"
	"github.com/siren/siren/amdgpu/op"
)

// A Range is the integers from Min to Max, both included.
type Range struct{ Min, Max int64 }

// Contains reports whether a value is in the range.
func (r Range) Contains(value int64) bool { return r.Min <= value && value <= r.Max }

func unsigned(bits int) Range   { return Range{0, 1<<bits - 1} }
func signed(bits int) Range     { return Range{-1 << (bits - 1), 1<<(bits-1) - 1} }
func eitherSign(bits int) Range { return Range{signed(bits).Min, unsigned(bits).Max} }
func unbounded() Range          { return Range{math.MinInt64, math.MaxInt64} }

// FieldRange returns the values that fit in an opcode's offset or control of the given name.
func (t *Target) FieldRange(code op.Code, name arg.Name) Range {
	const lastSelect, lastUnusedMode, lastAttribute = 6, 2, 32
	d := Describe(code)
	switch name {
	case arg.Offset:
		return t.offsetRange(d)
	case arg.SImm16:
		if d.IsSOPKUnsigned() && d.IsCompare() || code == op.S_ENDPGM {
			return unsigned(16)
		}
		return eitherSign(16)
	case arg.Imm:
		return eitherSign(32)
	case arg.Clamp, arg.GDS, arg.BoundControl, arg.High, arg.ValidMask, arg.Compressed, arg.Swizzled,
		arg.Unorm, arg.R128, arg.A16, arg.TFE, arg.LWE, arg.DA, arg.D16:
		return eitherSign(1) // MIR writes true as 1 or as -1
	case arg.WaitVSrc, arg.IndexKey16, arg.IndexKey32, arg.MatrixAScale, arg.MatrixBScale:
		return unsigned(1)
	case arg.OMod, arg.AttrChannel, arg.ByteSel, arg.IndexKey8, arg.MatrixAScaleFormat, arg.MatrixBScaleFormat:
		return unsigned(2)
	case arg.CBSZ, arg.BLGP, arg.WaitExp, arg.Dim, arg.MatrixAFormat, arg.MatrixBFormat:
		return unsigned(3)
	case arg.ABID, arg.RowMask, arg.BankMask, arg.DMask, arg.Enable, arg.WaitVDst, arg.ScaleSel:
		return unsigned(4)
	case arg.Attr:
		return Range{0, lastAttribute}
	case arg.ExportTarget:
		return unsigned(6)
	case arg.Format, arg.SData:
		return unsigned(7)
	case arg.Offset0, arg.Offset1:
		return unsigned(8)
	case arg.BitOp3:
		return eitherSign(8)
	case arg.DPP8:
		return unsigned(24)
	case arg.DstSel, arg.Src0Sel, arg.Src1Sel:
		return Range{0, lastSelect}
	case arg.DstUnused:
		return Range{0, lastUnusedMode}
	}
	return unbounded()
}

func (t *Target) offsetRange(d *Desc) Range {
	switch {
	case d.IsSMEM():
		return t.scalarOffsetRange(d)
	case d.IsFLAT():
		return t.flatOffsetRange(d)
	case d.IsDS():
		return unsigned(16)
	case d.IsBuffer() && t.Generation() >= 12:
		return unsigned(23)
	case d.IsBuffer():
		return unsigned(12)
	}
	return unbounded()
}

// scalarOffsetRange is in dwords before GFX8, and in bytes from then on.
func (t *Target) scalarOffsetRange(d *Desc) Range {
	switch generation := t.Generation(); {
	case generation <= 7 && t.support(d)&supportWords > 1:
		return unsigned(32) // GFX7's form with a literal
	case generation <= 7:
		return unsigned(8)
	case generation >= 12 && d.IsScalarBuffer():
		return unsigned(23)
	case generation >= 12:
		return signed(24)
	case generation == 8, d.IsScalarBuffer():
		return unsigned(20)
	}
	return signed(21)
}

func (t *Target) flatOffsetRange(d *Desc) Range {
	bits := 13
	switch generation := t.Generation(); {
	case !t.Has(feature.FlatInstOffsets):
		return Range{}
	case generation >= 12:
		return signed(24)
	case generation == 10:
		bits = 12
	}
	if d.IsSegmentSpecificFLAT() {
		return signed(bits)
	}
	return unsigned(bits - 1)
}

// fieldFault judges a place without a class or a value type: an offset, a control, or an operand of COPY and its kin.
func (t *Target) fieldFault(d *Desc, spec *OperandSpec, o Operand) Fault {
	switch {
	case o.Kind == KindNone, o.IsReg() && t.Encodes(d.code):
		return WrongKind
	case o.IsReg() && o.Reg().IsPhysical() && !o.Reg().IsSpecial() && !t.HasReg(o.Reg()):
		return NoSuchRegister
	case o.IsImm() && o.value != 0 && !t.FieldRange(d.code, spec.Name).Contains(o.value):
		return OutOfRange
	}
	return Legal
}

// Package lds says where in LDS an instruction's lanes go, for the interpreter and the race check.
package lds

import (
	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
)

// A Layout places element i of a lane at Address + (M0 & M0Mask) + LaneStride * lane + Offsets[i].
type Layout struct {
	Address    amdgpu.Operand // a VGPR, or absent
	M0Mask     uint32
	LaneStride int
	Offsets    [2]int
	Elements   int
	Bytes      int // of one element
}

// Touches reports whether an instruction reads or writes LDS, other than by a flat address or as a shader's parameters.
func Touches(in *amdgpu.Inst) bool {
	switch d := in.Desc(); d.Access().Kind {
	case amdgpu.NoAccess:
		return false
	case amdgpu.LoadToLDS, amdgpu.StoreFromLDS:
		return true
	default:
		return d.IsDS() && !d.IsAlwaysGDS() && in.Arg(arg.GDS).Imm() == 0
	}
}

// LayoutOf returns the layout of an instruction that touches LDS, and false where more than its operands decides it.
func LayoutOf(in *amdgpu.Inst) (Layout, bool) {
	const dwordBytes, transferMask, laneNumberMask = 4, 0x3ffff, 0xffff
	a := in.Desc().Access()
	l := Layout{Elements: int(a.Elements), Bytes: int(a.Bytes), Offsets: [2]int{int(in.Arg(arg.Offset).Imm())}}
	switch isTransfer := a.Kind == amdgpu.LoadToLDS || a.Kind == amdgpu.StoreFromLDS; {
	case a.Kind == amdgpu.OtherAccess, a.Is(amdgpu.FromSecondPlace | amdgpu.TensorAccess):
		return l, false
	case isTransfer && a.Is(amdgpu.AsyncAccess):
		if l.Address = in.Arg(arg.VDst); a.Kind == amdgpu.StoreFromLDS {
			l.Address = in.Arg(arg.VData)
		}
	case isTransfer: // a narrow element fills a dword
		l.M0Mask, l.LaneStride, l.Bytes = transferMask, int(a.Stride), max(l.Bytes, dwordBytes)
	case a.Is(amdgpu.ByLaneNumber):
		l.M0Mask, l.LaneStride = laneNumberMask, dwordBytes
	case a.Elements == 2:
		l.Address = in.Arg(arg.Addr)
		l.Offsets = [2]int{int(a.Stride) * int(in.Arg(arg.Offset0).Imm()), int(a.Stride) * int(in.Arg(arg.Offset1).Imm())}
	default:
		l.Address = in.Arg(arg.Addr)
	}
	return l, l.Bytes > 0
}

package kernel

import (
	"math"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/launch"
	"github.com/siren/siren/amdgpu/op"
)

// An argumentLoad reads the kernarg segment, at least on some path.
type argumentLoad struct {
	at           flow.Site
	offset, size int
}

// pointerOf returns the SGPRs in which an access has its pointer, or NoReg.
func pointerOf(in *amdgpu.Inst) amdgpu.Reg {
	switch d := in.Desc(); {
	case d.IsSMEM() && !d.IsScalarBuffer():
		return in.Arg(arg.SBase).Reg()
	case d.IsGlobal():
		return in.Arg(arg.SAddr).Reg()
	}
	return amdgpu.NoReg
}

func registerOffsetOf(in *amdgpu.Inst) amdgpu.Operand {
	if in.Desc().IsSMEM() {
		return in.Arg(arg.SOffset)
	}
	return in.Arg(arg.VAddr)
}

// argumentLoads guesses which loads read arguments, by going from the kernarg pointer to what reads it. The analysis of
// values takes many times longer than all the rest, so it is only asked to confirm a finding.
func (c *checker) argumentLoads() []argumentLoad {
	loads := c.loads[:0]
	const maxCopies = 8
	type holder struct {
		from   flow.Site
		low    amdgpu.Reg
		offset int
	}
	holders := []holder{{c.start(), c.input(launch.KernargPointer).Slice(0, 1), 0}}
	for i := 0; i < min(len(holders), maxCopies); i++ {
		h := holders[i]
		for _, at := range c.readers(h.from, h.low, math.MaxInt) {
			switch in := c.Inst(at); {
			case pointerOf(in) == h.low.Resize(2) && in.Desc().Access().Kind == amdgpu.LoadAccess:
				added, _ := c.movedConstant(at, registerOffsetOf(in))
				loads = append(loads, c.loadAt(at, h.offset+int(added)))
			case !resultOf(in).IsSGPR() || in.Arg(arg.Src0).Reg().Slice(0, 1) != h.low:
			case in.Op == op.S_MOV_B32, in.Op == op.S_MOV_B64,
				(in.Op == op.S_ADD_U32 || in.Op == op.S_ADD_U64) && in.Arg(arg.Src1).IsImm():
				added := int(int32(in.Arg(arg.Src1).Imm()))
				holders = append(holders, holder{after(at), resultOf(in).Slice(0, 1), h.offset + added})
			}
		}
	}
	c.loads = loads
	return loads
}

func (c *checker) loadAt(at flow.Site, base int) argumentLoad {
	in := c.Inst(at)
	offset := int(in.Arg(arg.Offset).Imm())
	if in.Desc().IsSMEM() && c.t.Generation() <= 7 {
		offset *= dwordSize
	}
	return argumentLoad{at, base + offset, int(in.Desc().Access().Bytes)}
}

// confirmLoads returns a test of whether one of some loads reads on every path what was guessed.
func (c *checker) confirmLoads(loads []argumentLoad) func(argumentLoad) bool {
	var regs []amdgpu.Reg
	for _, load := range loads {
		in := c.Inst(load.at)
		if regs = append(regs, pointerOf(in).Slice(0, 1)); registerOffsetOf(in).IsReg() {
			regs = append(regs, registerOffsetOf(in).Reg())
		}
	}
	values := c.Values(regs...)
	return func(load argumentLoad) bool {
		in := c.Inst(load.at)
		from, offset, isEntry := values.At(load.at, pointerOf(in).Slice(0, 1)).Entry()
		added, isKnown := constantIn(values, load.at, registerOffsetOf(in))
		return isEntry && isKnown && from == c.input(launch.KernargPointer).Slice(0, 1) && c.loadAt(load.at, int(offset)+int(added)) == load
	}
}

package kernel

import (
	"math"
	"slices"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/launch"
)

const privateBuffer = launch.PrivateSegmentBuffer

// A scratchAccess is an instruction that surely accesses the scratch memory of its lanes.
type scratchAccess struct {
	at           flow.Site
	offset, size int64
	isKnown      bool // whether offset is all of the address
}

func (c *checker) findScratchAccesses() []scratchAccess {
	sites := slices.Concat(c.sites[scratchAccesses], c.privateBufferAccesses())
	var offsets []amdgpu.Reg
	for _, at := range sites {
		if r := scalarOffsetOf(c.Inst(at)).Reg(); r != amdgpu.NoReg && !r.IsNull() && !slices.Contains(offsets, r) {
			offsets = append(offsets, r)
		}
	}
	var values *flow.Values
	if len(offsets) > 0 {
		values = c.Values(offsets...)
	}
	return lo.Map(sites, func(at flow.Site, _ int) scratchAccess {
		in := c.Inst(at)
		d := in.Desc()
		a := scratchAccess{at: at, offset: in.Arg(arg.Offset).Imm(), size: int64(d.Access().Bytes)}
		added, isKnown := constantIn(values, at, scalarOffsetOf(in))
		if d.IsBuffer() { // its soffset counts the bytes of a whole wave
			added /= int64(c.t.WaveSize())
		}
		a.offset += added
		a.isKnown = isKnown && a.size > 0 && !d.Has(arg.VAddr) && !d.IsLDSTransfer() && !d.Access().Is(amdgpu.BlockAccess)
		return a
	})
}

func scalarOffsetOf(in *amdgpu.Inst) amdgpu.Operand {
	if in.Desc().IsBuffer() {
		return in.Arg(arg.SOffset)
	}
	return in.Arg(arg.SAddr)
}

// constantIn returns the number in an operand, which is 0 for one that is absent. values must follow its register.
func constantIn(values *flow.Values, at flow.Site, o amdgpu.Operand) (int64, bool) {
	if o.Reg() == amdgpu.NoReg || o.Reg().IsNull() {
		return o.Imm(), o.IsImm() || o.IsReg() || o.Kind == amdgpu.KindNone
	}
	value, ok := values.At(at, o.Reg()).Constant()
	return int64(int32(value)), ok
}

// privateBufferAccesses returns those through the descriptor that the launch provides, known by its last dword.
// MIR says which they are.
func (c *checker) privateBufferAccesses() []flow.Site {
	if c.Function.IsMIR {
		return lo.Filter(c.sites[buffers], func(at flow.Site, _ int) bool {
			return lo.SomeBy(c.Inst(at).Memory(), func(m amdgpu.MemOperand) bool { return m.Space == amdgpu.PrivateSpace })
		})
	}
	provided := c.input(privateBuffer).Slice(3, 1)
	if provided == amdgpu.NoReg || len(c.sites[buffers]) == 0 || len(c.readers(c.start(), provided, math.MaxInt)) == 0 {
		return nil
	}
	lastDword := func(at flow.Site) amdgpu.Reg { return c.Inst(at).Arg(arg.SRsrc).Reg().Slice(3, 1) }
	values := c.Values(lo.Compact(lo.Uniq(lo.Map(c.sites[buffers], func(at flow.Site, _ int) amdgpu.Reg { return lastDword(at) })))...)
	return lo.Filter(c.sites[buffers], func(at flow.Site, _ int) bool {
		if lastDword(at) == amdgpu.NoReg {
			return false
		}
		from, _, ok := values.At(at, lastDword(at)).Entry()
		return ok && from == provided
	})
}

// checkScratch reports the first access that has no segment, or that lies outside it.
func (c *checker) checkScratch(accesses []scratchAccess) {
	d := c.launch
	if len(accesses) == 0 {
		return
	}
	first, size := c.Inst(accesses[0].at), int64(max(d.Get(launch.PrivateSegmentSize), c.metadata.PrivateSegmentSize))
	isFixed := d.IsKnown(launch.PrivateSegmentSize) && d.IsKnown(launch.DynamicStack) && !d.Has(launch.DynamicStack) && !c.metadata.UsesDynamicStack
	isEnabled := d.Has(launch.PrivateSegment) || !d.IsKnown(launch.PrivateSegment)
	switch enabler := launch.PrivateSegment.Directive(c.t); {
	case isFixed && size == 0:
		c.seeField(c.errorf(&scratchRule, first, amdgpu.NoReg, "this accesses scratch memory, but the descriptor asks for none"), launch.PrivateSegmentSize).
			cure("set %s to the bytes that each work-item needs%s", launch.PrivateSegmentSize, lo.Ternary(isEnabled, "", ", and "+enabler+" to 1"))
	case !isEnabled:
		c.seeField(c.errorf(&scratchRule, first, amdgpu.NoReg, "this accesses scratch memory, but the descriptor does not enable it"), launch.PrivateSegment).
			cure("set %s to 1", enabler)
	case isFixed:
		outside := lo.Filter(accesses, func(a scratchAccess, _ int) bool { return a.isKnown && a.offset+a.size > size })
		if len(outside) == 0 {
			return
		}
		needed := lo.Max(lo.Map(outside, func(a scratchAccess, _ int) int64 { return a.offset + a.size }))
		a := outside[0]
		c.seeField(c.errorf(&scratchRule, c.Inst(a.at), amdgpu.NoReg, "this accesses bytes %d to %d of scratch memory, but each work-item has only %d",
			a.offset, a.offset+a.size-1, size), launch.PrivateSegmentSize).cure("raise %s to at least %d", launch.PrivateSegmentSize, needed)
	}
}

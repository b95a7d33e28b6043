package kernel

import (
	"fmt"
	"math"
	"strings"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/launch"
	"github.com/siren/siren/amdgpu/op"
)

// A fault is what is wrong with a load, should the code use what it loads.
type fault struct {
	argumentLoad
	rule          *diag.Rule
	message, cure string
	garbage       amdgpu.Reg
	// isPlain says that no compiler loads this, even to throw it away.
	isPlain bool
	// onlyAsPointer says that the garbage is a sound value, but not the high half of an address.
	onlyAsPointer bool
	// isLowHalf says that it is the low half of a pointer. Other such pairs may be pointers that the metadata states too short.
	isLowHalf bool
}

func (c *checker) checkArguments(scratch []scratchAccess) {
	if c.input(launch.KernargPointer) == amdgpu.NoReg {
		c.checkLoadsThroughIDs()
		return
	}
	faults := c.findFaults()
	if len(faults) == 0 {
		return
	}
	notes := lo.Map(faults, func(f fault, _ int) note { return note{at: f.at, kind: spoils, reg: f.garbage, cause: badArgument} })
	faultOf := lo.KeyBy(faults, func(f fault) *amdgpu.Inst { return c.Inst(f.at) })
	sightings := c.newTracer(c.findSpills(scratch), notes).trace(func(s sighting) bool {
		f := faultOf[s.source]
		return !f.onlyAsPointer || s.isHighHalfOfPointer() && (s.user == s.in || f.isLowHalf && makesHighHalf(s.user))
	})
	uses := lo.GroupBy(sightings, func(s sighting) *amdgpu.Inst { return s.source })
	if faults = lo.Filter(faults, func(f fault, _ int) bool { return f.isPlain || uses[c.Inst(f.at)] != nil }); len(faults) == 0 {
		return
	}
	isConfirmed := c.confirmLoads(lo.Map(faults, func(f fault, _ int) argumentLoad { return f.argumentLoad }))
	for _, f := range faults {
		if in := c.Inst(f.at); isConfirmed(f.argumentLoad) {
			used, isUsed := lo.First(uses[in])
			if !isUsed {
				used, isUsed = c.useOnSomePath(f)
			}
			c.findf(isUsed, f.rule, in, amdgpu.NoReg, "%s", f.message).see(used.in, used.from, "used here").cure("%s", f.cure)
		}
	}
}

// useOnSomePath finds what a trace cannot: a use behind a join with a path that lacks the load.
func (c *checker) useOnSomePath(f fault) (sighting, bool) {
	for dword := range f.garbage.Dwords() {
		r := f.garbage.Slice(dword, 1)
		for _, at := range c.readers(after(f.at), r, nearby) {
			if in := c.Inst(at); useIn(in.Desc()) != moved && !in.Desc().IsMeta() && !c.savesLane(in) {
				return sighting{in: in, from: r}, true
			}
		}
	}
	return sighting{}, false
}

// maxSearches is for how many widened loads a whole kernel is searched, to spare it a trace.
const maxSearches = 8

func (c *checker) findFaults() (faults []fault) {
	searches := maxSearches
	for _, load := range c.argumentLoads() {
		f := fault{argumentLoad: load, garbage: resultOf(c.Inst(load.at))}
		if f.garbage != amdgpu.NoReg && f.size > 0 && (c.isPlainlyWrong(&f) || c.endsOutside(&f, &searches) || c.isAstride(&f)) {
			faults = append(faults, f)
		}
	}
	return faults
}

func (s sighting) isHighHalfOfPointer() bool {
	return s.dword == 1 && (s.use == describing || s.use == addressing && !s.in.Desc().IsBuffer())
}

// makesHighHalf recognizes what is done to the high half of a pointer: it gets only a carry, or is cut to fit a descriptor.
// Two numbers that are added to another pair of registers may well be an offset.
func makesHighHalf(in *amdgpu.Inst) bool {
	const addressBits = 0xffff
	has := func(constant int64) bool {
		return in.Arg(arg.Src0).Value() == amdgpu.Imm(constant) || in.Arg(arg.Src1).Value() == amdgpu.Imm(constant)
	}
	return takesCarry(in.Desc()) && has(0) || in.Op == op.S_AND_B32 && has(addressBits)
}

// segmentSize returns 0 if the size of the kernarg segment is not stated.
func (c *checker) segmentSize() int {
	return max(c.launch.Get(launch.KernargSize), c.metadata.KernargSize)
}

// isPlainlyWrong reports whether no compiler would load this, and if so fills in the fault, as do the next two.
func (c *checker) isPlainlyWrong(f *fault) bool {
	size, alignment := c.segmentSize(), min(f.size, dwordSize)
	switch first := c.argumentAt(f.offset); {
	case f.offset%alignment != 0 && c.Inst(f.at).Desc().IsSMEM():
		f.rule, f.cure = &argumentAlignmentRule, "check the offset; to get part of a dword, load all of it and shift"
		f.message = fmt.Sprintf("offset %#x of the arguments is no multiple of %d, so this loads from %#x", f.offset, alignment, f.offset&-alignment)
	case f.offset < 0:
		f.rule, f.cure = &argumentRangeRule, "check the offset"
		f.message = fmt.Sprintf("this loads from %d bytes before the arguments", -f.offset)
	case size > 0 && f.offset >= size:
		f.describeRange(size)
	case isPointer(first) && f.offset > first.Offset && f.offset+f.size > first.Offset+first.Size:
		f.rule, f.cure, f.garbage = &astrideRule, astrideCure, f.garbage.Slice(0, 1)
		f.message = fmt.Sprintf("this load starts in the middle of %s and runs on into %s", describe(first), c.describeAt(first.Offset+first.Size))
	default:
		return false
	}
	f.isPlain = true
	return true
}

// endsOutside is false for a load that was only widened, whose surplus nothing reads.
func (c *checker) endsOutside(f *fault, searches *int) bool {
	size := c.segmentSize()
	inside := (size - f.offset + dwordSize - 1) / dwordSize
	if size == 0 || inside >= f.garbage.Dwords() {
		return false
	}
	surplus := f.garbage.Slice(inside, f.garbage.Dwords()-inside)
	if *searches--; *searches >= 0 && len(c.readers(after(f.at), surplus, math.MaxInt)) == 0 {
		return false
	}
	f.garbage = surplus
	f.describeRange(size)
	return true
}

func (f *fault) describeRange(size int) {
	f.rule, f.cure = &argumentRangeRule, "check the offset, or declare the argument"
	f.message = fmt.Sprintf("this loads bytes %d to %d of the arguments, but there are only %d", f.offset, f.offset+f.size-1, size)
}

const astrideCure = "check the offset against the metadata"

// isAstride knows that compilers merge the loads of neighbours, and may load only one half of an argument.
func (c *checker) isAstride(f *fault) bool {
	for dword := 0; dword+1 < f.garbage.Dwords(); dword += 2 {
		low, high := f.offset+dword*dwordSize, f.garbage.Slice(dword+1, 1)
		second := c.argumentAt(low + dwordSize)
		if c.argumentAt(low) != second && (isPointer(second) || c.isNextPointer(after(f.at), high)) {
			f.rule, f.cure, f.garbage, f.onlyAsPointer, f.isLowHalf = &astrideRule, astrideCure, high, true, isPointer(second)
			f.message = fmt.Sprintf("the pointer that this loads lies astride %s and %s", c.describeAt(low), c.describeAt(low+dwordSize))
			return true
		}
	}
	return false
}

func isPointer(a *launch.Argument) bool { return a != nil && a.Kind == "global_buffer" }

// isNextPointer is a quick test that spares most kernels a trace: is a register next used as part of a pointer?
func (c *checker) isNextPointer(from flow.Site, high amdgpu.Reg) (isPointer bool) {
	c.explore(from, high, nearby, func(_ flow.Site, in *amdgpu.Inst, t touch) bool {
		isPointer = isPointer || t.isRead && (in.Desc().IsSMEM() || in.Desc().IsVMEM() && !in.Arg(arg.SOffset).Reg().Contains(high))
		return t == touch{}
	})
	return isPointer
}

// argumentAt returns nil for padding.
func (c *checker) argumentAt(offset int) *launch.Argument {
	for i := range c.metadata.Arguments {
		if a := &c.metadata.Arguments[i]; a.Offset <= offset && offset < a.Offset+a.Size {
			return a
		}
	}
	return nil
}

func (c *checker) describeAt(offset int) string {
	if a := c.argumentAt(offset); a != nil {
		return describe(a)
	}
	return fmt.Sprintf("the padding at %#x", offset)
}

func describe(a *launch.Argument) string {
	switch {
	case a.Name != "":
		return fmt.Sprintf("the argument %.40q at %#x", a.Name, a.Offset)
	case strings.HasPrefix(a.Kind, "hidden_"):
		return fmt.Sprintf("the argument %.40q at %#x", a.Kind, a.Offset)
	}
	return fmt.Sprintf("the argument at %#x", a.Offset)
}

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
		return !faultOf[s.source].onlyAsPointer || s.isHighHalfOfPointer()
	})
	uses := lo.GroupBy(sightings, func(s sighting) *amdgpu.Inst { return s.source })
	if faults = lo.Filter(faults, func(f fault, _ int) bool { return f.isPlain || uses[c.Inst(f.at)] != nil }); len(faults) == 0 {
		return
	}
	isConfirmed := c.confirmLoads(lo.Map(faults, func(f fault, _ int) argumentLoad { return f.argumentLoad }))
	for _, f := range faults {
		if in := c.Inst(f.at); isConfirmed(f.argumentLoad) {
			used, isUsed := lo.First(uses[in])
			c.findf(isUsed, f.rule, in, amdgpu.NoReg, "%s", f.message).see(used.in, used.from, "used here").cure("%s", f.cure)
		}
	}
}

// maxFaults bounds the searches for one kernel. Its further faults show once these are mended.
const maxFaults = 32

// findFaults leaves out a load that was only widened, if nothing reads its surplus.
func (c *checker) findFaults() (faults []fault) {
	tried := 0
	for _, load := range c.argumentLoads() {
		f, isFaulty := c.judge(load)
		if !isFaulty {
			continue
		}
		if f.isPlain || len(c.readers(after(f.at), f.garbage, math.MaxInt)) > 0 {
			faults = append(faults, f)
		}
		if tried++; tried == maxFaults {
			break
		}
	}
	return faults
}

func (s sighting) isHighHalfOfPointer() bool {
	return s.user == s.in && s.dword == 1 && (s.use == describing || s.use == addressing && !s.in.Desc().IsBuffer())
}

// segmentSize returns 0 if the size of the kernarg segment is not stated.
func (c *checker) segmentSize() int {
	return max(c.launch.Get(launch.KernargSize), c.metadata.KernargSize)
}

func (c *checker) judge(load argumentLoad) (fault, bool) {
	in := c.Inst(load.at)
	f := fault{argumentLoad: load, garbage: resultOf(in)}
	size, alignment := c.segmentSize(), min(load.size, dwordSize)
	// The dwords that start inside are the ones that a compiler may need.
	inside := (size - load.offset + dwordSize - 1) / dwordSize
	switch {
	case f.garbage == amdgpu.NoReg || load.size == 0:
		return f, false
	case in.Desc().IsSMEM() && load.offset%alignment != 0:
		f.rule, f.isPlain, f.cure = &argumentAlignmentRule, true, "check the offset; to get part of a dword, load all of it and shift"
		f.message = fmt.Sprintf("offset %#x of the arguments is no multiple of %d, so this loads from %#x", load.offset, alignment, load.offset&-alignment)
	case load.offset < 0:
		f.rule, f.isPlain, f.cure = &argumentRangeRule, true, "check the offset"
		f.message = fmt.Sprintf("this loads from %d bytes before the arguments", -load.offset)
	case size > 0 && inside < f.garbage.Dwords():
		f.rule, f.isPlain, f.cure = &argumentRangeRule, inside <= 0, "check the offset, or declare the argument"
		f.message = fmt.Sprintf("this loads bytes %d to %d of the arguments, but there are only %d", load.offset, load.offset+load.size-1, size)
		if inside > 0 {
			f.garbage = f.garbage.Slice(inside, f.garbage.Dwords()-inside)
		}
	default:
		return c.judgeAstride(f)
	}
	return f, true
}

// judgeAstride knows that compilers merge the loads of neighbours, and may load only one half of an argument.
func (c *checker) judgeAstride(f fault) (fault, bool) {
	const pointerSize, pointerKind = 8, "global_buffer"
	if f.size < pointerSize || f.offset%dwordSize != 0 || len(c.metadata.Arguments) == 0 {
		return f, false
	}
	f.rule, f.cure = &argumentBoundsRule, "check the offset against the metadata"
	if first, ok := c.argumentAt(f.offset); ok && first.Offset != f.offset && first.Size == pointerSize && first.Kind == pointerKind {
		f.garbage, f.isPlain = f.garbage.Slice(0, 1), true
		f.message = fmt.Sprintf("this load starts in the middle of %s and runs on into %s", describe(first), c.describeAt(f.offset+dwordSize))
		return f, true
	}
	for dword := 0; dword+1 < f.garbage.Dwords(); dword += 2 {
		low := f.offset + dword*dwordSize
		first, hasFirst := c.argumentAt(low)
		second, hasSecond := c.argumentAt(low + dwordSize)
		if !hasFirst && !hasSecond || first.Offset == second.Offset && hasFirst == hasSecond {
			continue
		}
		if high := f.garbage.Slice(dword+1, 1); second.Kind == pointerKind || c.isNextPointer(after(f.at), high) {
			f.garbage, f.onlyAsPointer = high, true
			f.message = fmt.Sprintf("the pointer that this loads lies astride %s and %s", c.describeAt(low), c.describeAt(low+dwordSize))
			return f, true
		}
	}
	return f, false
}

// isNextPointer is a quick test that spares most kernels a trace: is a register next used as part of a pointer?
func (c *checker) isNextPointer(from flow.Site, high amdgpu.Reg) (isPointer bool) {
	c.explore(from, nearby, func(_ flow.Site, in *amdgpu.Inst) bool {
		isRead, isWritten := c.touches(in, high)
		isPointer = isPointer || isRead && in.Desc().IsSMEM() || isRead && in.Desc().IsVMEM() && !in.Arg(arg.SOffset).Reg().Contains(high)
		return !isRead && !isWritten
	})
	return isPointer
}

func (c *checker) argumentAt(offset int) (launch.Argument, bool) {
	for i := range c.metadata.Arguments {
		if a := &c.metadata.Arguments[i]; a.Offset <= offset && offset < a.Offset+a.Size {
			return *a, true
		}
	}
	return launch.Argument{}, false
}

func (c *checker) describeAt(offset int) string {
	if a, ok := c.argumentAt(offset); ok {
		return describe(a)
	}
	return fmt.Sprintf("the padding at %#x", offset)
}

func describe(a launch.Argument) string {
	name := ""
	if a.Name != "" {
		name = fmt.Sprintf("%.40q ", a.Name)
	} else if strings.HasPrefix(a.Kind, "hidden_") {
		name = fmt.Sprintf("%.40q ", a.Kind)
	}
	return fmt.Sprintf("the argument %sat %#x", name, a.Offset)
}

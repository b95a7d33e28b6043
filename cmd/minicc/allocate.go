package main

import (
	"fmt"
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/flow"
)

// registerLimit is how many registers of each bank a kernel may use.
const registerLimit = 96

// An interval is the instructions, in layout order, from the first mention of a virtual register to the last.
type interval struct {
	virtual, physical amdgpu.Reg
	first, last       int
}

// allocate gives each virtual register a physical one, by linear scan. It never spills.
func allocate(f *amdgpu.Function) error {
	assigned := map[amdgpu.Reg]amdgpu.Reg{}
	var active []*interval
	for _, next := range intervals(f) {
		active = slices.DeleteFunc(active, func(other *interval) bool { return other.last < next.first })
		var taken flow.RegSet
		taken.Add(arguments)
		taken.Add(threadID)
		for _, other := range active {
			taken.Add(other.physical)
		}
		if next.physical = taken.Free(f.Class(next.virtual), registerLimit); next.physical == amdgpu.NoReg {
			return fmt.Errorf("the kernel needs too many registers of class %s", f.Class(next.virtual))
		}
		active, assigned[next.virtual] = append(active, next), next.physical
	}
	for _, b := range f.Blocks {
		for _, in := range b.Insts {
			for i, o := range in.Args {
				if o.Reg().IsVirtual() {
					in.Args[i].Set(assigned[o.Reg()].Sub(o.Sub).Operand())
				}
			}
		}
	}
	return nil
}

// intervals returns the intervals in the order of their starts.
func intervals(f *amdgpu.Function) []*interval {
	var all []*interval
	byRegister, blockStarts, now := map[amdgpu.Reg]*interval{}, map[amdgpu.BlockID]int{}, 0
	for _, b := range f.Blocks {
		blockStarts[b.ID] = now
		for _, in := range b.Insts {
			for _, o := range in.Args {
				if r := o.Reg(); r.IsVirtual() {
					if byRegister[r] == nil {
						byRegister[r] = &interval{virtual: r, first: now}
						all = append(all, byRegister[r])
					}
					byRegister[r].last = now
				}
			}
			target, isBranch := in.BranchTarget()
			if loopStart, isBackward := blockStarts[target]; isBranch && isBackward {
				extendOverLoop(all, loopStart, now)
			}
			now++
		}
	}
	return all
}

// extendOverLoop keeps what enters a loop alive to its end, since the next pass needs it again.
func extendOverLoop(all []*interval, start, end int) {
	for _, iv := range all {
		if iv.first < start && iv.last >= start {
			iv.last = end
		}
	}
}

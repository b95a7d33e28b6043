package emu

import (
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/op"
)

// A result is 32 bits that can be observed once a wave is over.
type result struct {
	name  fmt.Stringer
	lanes uint64
	// Either a register, which is found in each wave, or memory.
	register func(*Wave) place
	memory   location
}

func (r result) read(w *Wave, v *vector) *vector {
	if r.register != nil {
		return r.register(w).load(v)
	}
	v.lanes[r.memory.lane()], v.perLane = uint64(w.word(r.memory)), r.memory.space() == Scratch
	return v
}

// results yields what two finished waves should agree on.
func results(before, after *Wave, opts *Options) iter.Seq[result] {
	return func(yield func(result) bool) {
		for _, r := range slices.Concat(listedResults(before), physicalResults(before, after, opts.Ignore)) {
			if !yield(r) {
				return
			}
		}
		written := slices.AppendSeq(slices.Collect(maps.Keys(before.memory)), maps.Keys(after.memory))
		slices.Sort(written)
		for _, at := range slices.Compact(written) {
			if opts.IgnoreScratch && at.space() == Scratch {
				continue
			}
			if !yield(result{name: at, lanes: 1 << at.lane(), memory: at}) {
				return
			}
		}
	}
}

// returned returns the implicit operands of the instruction that ended the wave.
func (w *Wave) returned() []amdgpu.Operand {
	if w.next != ended {
		return nil
	}
	return w.last.Args[len(w.last.Desc().Operands()):]
}

// listedResults goes by position, since a rewrite may rename virtual registers.
func listedResults(before *Wave) (listed []result) {
	for position, o := range before.returned() {
		for i := range before.place(o).dwords() {
			name := o
			if before.f.Bits(o) > 32 {
				name = o.Part(amdgpu.Dwords(i, 1))
			}
			listed = append(listed, result{name: name, lanes: before.exec, register: func(w *Wave) place {
				if returned := w.returned(); position < len(returned) {
					return w.place(returned[position]).dword(i)
				}
				return place{}
			}})
		}
	}
	return listed
}

func physicalResults(before, after *Wave, ignored []amdgpu.Reg) (physical []result) {
	registers := []amdgpu.Reg{amdgpu.EXECLo, amdgpu.EXECHi}
	switch hasEnded := before.next == ended; {
	case before.f.NumVirtuals() > 0 && !hasEnded:
		registers = slices.DeleteFunc(slices.Clone(before.touched), func(r amdgpu.Reg) bool {
			return r == amdgpu.SCC || amdgpu.VCC.Contains(r) // before allocation, any rewrite may use them
		})
	case before.f.NumVirtuals() == 0 && (!hasEnded || before.last.Op != op.S_ENDPGM):
		registers = slices.Concat(before.touched, after.touched)
	}
	slices.Sort(registers)
	for _, r := range slices.Compact(registers) {
		if !slices.ContainsFunc(ignored, r.Overlaps) {
			find := func(w *Wave) place { return w.place(r.Operand()) }
			physical = append(physical, result{name: r, lanes: before.laneMask, register: find})
		}
	}
	return physical
}

package amdgpu

import (
	"github.com/siren/siren/amdgpu/feature"
	"github.com/siren/siren/amdgpu/launch"
)

// A LaunchInput is a value that a wave finds in a register when it starts.
type LaunchInput struct {
	Field launch.Field // the one that enables it, and so says what it is
	// Index is the dimension for [launch.WorkItemIDs], and the byte offset among the arguments for [launch.PreloadLength].
	Index int
	Reg   Reg
	// Shift and Bits place a value that shares its register with others. Bits is 0 for one that fills it.
	Shift, Bits int
}

// LaunchInputs returns the registers that a descriptor has the hardware set. It leaves out those that depend on a field
// that is not known, and user SGPRs past their stated count.
func (t *Target) LaunchInputs(d *launch.Descriptor) []LaunchInput {
	var inputs []LaunchInput
	next := 0
	for f := launch.PrivateSegmentBuffer; f <= launch.PrivateSegment && d.IsKnown(f) && d.IsKnown(launch.UserSGPRs); f++ {
		if f == launch.WorkgroupIDX {
			next = d.Get(launch.UserSGPRs)
		}
		count := d.SGPRs(f)
		if f < launch.WorkgroupIDX {
			count = min(count, d.Get(launch.UserSGPRs)-next)
		}
		switch {
		case f == launch.PreloadLength:
			for i := range count {
				inputs = append(inputs, LaunchInput{Field: f, Index: 4 * (d.Get(launch.PreloadOffset) + i), Reg: SGPR(next+i, 1)})
			}
		case count > 0:
			inputs = append(inputs, LaunchInput{Field: f, Reg: SGPR(next, count)})
		}
		next += count
	}
	if t.Has(feature.ArchitectedSGPRs) {
		inputs = append(inputs, LaunchInput{Field: launch.WorkgroupIDX, Reg: TTMP(9, 1)})
		for i, f := range []launch.Field{launch.WorkgroupIDY, launch.WorkgroupIDZ} {
			if d.Has(f) {
				inputs = append(inputs, LaunchInput{Field: f, Reg: TTMP(7, 1), Shift: 16 * i, Bits: 16})
			}
		}
	}
	if d.IsKnown(launch.WorkItemIDs) {
		for dimension := range min(d.Get(launch.WorkItemIDs), 2) + 1 {
			inputs = append(inputs, t.workItemID(dimension))
		}
	}
	return inputs
}

func (t *Target) workItemID(dimension int) LaunchInput {
	const packedBits = 10
	if t.Has(feature.PackedTid) {
		return LaunchInput{Field: launch.WorkItemIDs, Index: dimension, Reg: VGPR(0, 1), Shift: packedBits * dimension, Bits: packedBits}
	}
	return LaunchInput{Field: launch.WorkItemIDs, Index: dimension, Reg: VGPR(dimension, 1)}
}

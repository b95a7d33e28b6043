// Package counter models the hardware's counters: what raises them, in which order they drop, and the instructions that
// wait for them.
package counter

import (
	"fmt"
	"iter"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/feature"
)

// A Counter counts a wave's operations in flight.
type Counter uint8

// The memory counters, as GFX12 divides them, then the dependency counters of s_waitcnt_depctr.
const (
	Load        Counter = iota // vmcnt before GFX12
	Store                      // vscnt on GFX10 and GFX11
	Sample                     // GFX12 only
	BVH                        // GFX12 only
	Export                     // expcnt
	DS                         // lgkmcnt before GFX12
	Scalar                     // GFX12 only
	Async                      // copies between memory and LDS, on gfx1250
	Tensor                     // tensor copies, likewise
	Translation                // xcnt: addresses yet to be translated, likewise
	VALUVDst                   // VALU operations with VGPRs yet to write
	VALUSDst
	VALUSSrc
	VALUVCC
	VMEMVSrc // memory operations with sources yet to read
	SALUSDst
	Hold

	Count
)

// IsMemory reports whether the counter counts memory operations, as opposed to register dependencies.
func (c Counter) IsMemory() bool { return c < VALUVDst }

// On returns the counter that does the work of this one on a target.
func (c Counter) On(t *amdgpu.Target) Counter {
	switch {
	case t.HasExtra(feature.SplitCounters):
		return c
	case c == Sample, c == BVH, c == Store && t.Generation() < 10:
		return Load
	case c == Scalar:
		return DS
	}
	return c
}

// A layout says where each counter lies in s_waitcnt or s_waitcnt_depctr.
type layout [Count]amdgpu.WaitField

func layoutOf(t *amdgpu.Target) layout {
	w, d := t.Waitcnt(), t.Depctr()
	return layout{
		Load: w.VM, Export: w.Exp, DS: w.LGKM, VALUVDst: d.VALUVDst, VALUSDst: d.VALUSDst, VALUSSrc: d.VALUSSrc,
		VALUVCC: d.VALUVCC, VMEMVSrc: d.VMEMVSrc, SALUSDst: d.SALUSDst, Hold: d.Hold,
	}
}

func (l *layout) max(c Counter) int {
	switch c {
	case Store, Sample, Async, Tensor, Translation:
		return 63
	case BVH:
		return 7
	case Scalar:
		return 31
	}
	return l[c].Max()
}

// Name returns what a target's assembly calls the counter.
func (c Counter) Name(t *amdgpu.Target) string {
	if c.IsMemory() && !t.HasExtra(feature.SplitCounters) {
		return [VALUVDst]string{Load: "vmcnt", Store: "vscnt", Export: "expcnt", DS: "lgkmcnt"}[c.On(t)]
	}
	return [Count]string{
		"loadcnt", "storecnt", "samplecnt", "bvhcnt", "expcnt", "dscnt", "kmcnt", "asynccnt", "tensorcnt", "xcnt",
		"va_vdst", "va_sdst", "va_ssrc", "va_vcc", "vm_vsrc", "sa_sdst", "hold_cnt",
	}[c]
}

// Spell returns a value of the counter for messages, such as "vmcnt(1)".
func (c Counter) Spell(t *amdgpu.Target, value int) string {
	return fmt.Sprintf("%s(%d)", c.Name(t), value)
}

// None is the value of a counter that is not waited for. It is greater than any other.
const None = 0xff

// A Wait says how far each counter must drop. The zero value waits for nothing.
type Wait struct {
	strictness [Count]uint8 // None less the value
}

// For returns a wait for one counter.
func For(c Counter, value int) Wait { return Wait{}.With(c, value) }

// IsEmpty reports whether the wait is for nothing.
func (w Wait) IsEmpty() bool { return w == Wait{} }

// Get returns the value that a counter must reach, or None.
func (w Wait) Get(c Counter) int { return None - int(w.strictness[c]) }

// Has reports whether a counter is waited for.
func (w Wait) Has(c Counter) bool { return w.strictness[c] != 0 }

// With returns the wait with one counter's value replaced.
func (w Wait) With(c Counter, value int) Wait {
	w.strictness[c] = uint8(None - value)
	return w
}

// And returns the weakest wait that does the work of both.
func (w Wait) And(other Wait) Wait {
	for c, strictness := range other.strictness {
		w.strictness[c] = max(w.strictness[c], strictness)
	}
	return w
}

// All yields each counter that is waited for, with its value.
func (w Wait) All() iter.Seq2[Counter, int] {
	return func(yield func(Counter, int) bool) {
		for c := range Count {
			if w.Has(c) && !yield(c, w.Get(c)) {
				return
			}
		}
	}
}

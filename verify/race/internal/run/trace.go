// Package run takes the waves of one workgroup through a kernel, with known work-item IDs and unknown data, and records
// their accesses to LDS and their barriers. Waves run as one group for as long as they take the same branches.
package run

import (
	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/counter"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/verify/race/internal/expr"
)

// Waves is a set of the waves of a workgroup.
type Waves = uint32

// A Trace is what the waves did on one path. It is valid until the next path is run.
type Trace struct {
	Accesses []*Access
	// Timelines has one for each wave. Waves that never parted share theirs.
	Timelines []*Timeline
	Uses      []expr.Use
	// Global has the accesses to global memory, once for each count of barriers.
	Global []GlobalAccess
	Faults []PhaseFault
	// IsCut says that some wave was not followed to its end, and IsSpent that the budget was why.
	IsCut, IsSpent bool
	// IsRough says that a branch was guessed only because a sketch has left something out.
	IsRough bool
}

// A Kind is what an access does to LDS.
type Kind uint8

// The kinds.
const (
	Read Kind = iota
	Write
	Atomic
)

// An Access is one element of one instruction, as some waves ran it once.
type Access struct {
	Inst *amdgpu.Inst
	Site flow.Site
	Kind Kind
	// Element is 1 for the second address of an instruction that has two.
	Element uint8
	Waves   Waves
	// Each spot of the footprint, plus Offset, is the first of Bytes bytes.
	Footprint     *Footprint
	Offset, Bytes int32
	// First is the first byte that it touches, and End the one after its last, if it has some spot.
	First, End int64
	// Data is what is written, or the results of a read.
	Data [4]expr.Ref
	// IsWhole says that Data does not lie lane by lane and dword by dword.
	IsWhole bool
	// Visit is how often the waves have run the instruction before.
	Visit int32

	// The access may happen once its wave has passed Lo barriers, and until it signals more than Hi. It was issued
	// after Sent signals.
	Lo, Sent, Hi int32
	// Issue and Done are times on the wave's clock, which counts instructions.
	Issue, Done int32
	Queue       Queue
	Ordinal     int32 // in its queue, from 1
	// Before is what the wave had issued before it.
	Before Issued
}

// A Queue holds operations that complete in the order of their issue.
type Queue uint8

// The queues that may hold an access to LDS.
const (
	noQueue Queue = iota
	ldsQueue
	loadQueue
	storeQueue
	asyncQueue
	tensorQueue
	numQueues
)

var queueEvents = [numQueues]counter.Event{
	ldsQueue: counter.LDSAccess, loadQueue: counter.VMEMLoad, storeQueue: counter.VMEMStore,
	asyncQueue: counter.AsyncCopy, tensorQueue: counter.TensorCopy,
}

// Issued counts the operations that a wave has put into each queue.
type Issued [numQueues]int32

// A Timeline is the barriers and the guesses of a wave.
type Timeline struct {
	// Signals are those of the workgroup's barrier.
	Signals []Signal
	Named   []NamedEvent
	Guesses []Guess
	// HasDrifted says that the wave took a guess of its own, if only about a loop, that the waves before it did not.
	HasDrifted bool
	// FirstGuess is the time of the first guess of any kind, or 0.
	FirstGuess int32
}

// A Signal is the arrival at a barrier.
type Signal struct {
	Site   flow.Site
	Issued Issued
}

// A Guess is a branch whose way was assumed.
type Guess struct {
	Site        flow.Site
	IsTaken     bool
	Time, Waits int32
}

// A GlobalAccess is a load or a store after some barriers.
type GlobalAccess struct {
	Lo, Hi  int32
	IsStore bool
	// Pointers are the arguments that it may go through. It is all of them where that is not known.
	Pointers expr.Inputs
}

// WaitFor returns the weakest wait that completes an access, at a time when its wave has issued so much.
func (m *Machine) WaitFor(a *Access, issued *Issued) counter.Wait {
	c := m.counters[a.Queue]
	return counter.For(c, min(int(issued[a.Queue]-a.Ordinal), int(m.model.Max(c))-1))
}

// Package legalize makes every operand of a function legal without changing any value.
package legalize

import (
	"errors"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
)

// Options steer [Function]. The zero value lets each lane keep its own value, and chooses by cost.
type Options struct {
	// AssumeUniform is the promise that LLVM's instruction selection makes:
	// every VGPR-to-SGPR copy carries the same value in all lanes.
	AssumeUniform bool
	// ForceVALU moves the users of a uniform value to the vector ALU even where a copy back would cost less.
	ForceVALU bool
}

// Stats counts what [Function] did.
type Stats struct {
	Moved          int `json:"moved"`           // scalar instructions that became vector instructions
	CopiesInserted int `json:"copies_inserted"` // moves, copies and first-lane reads
	CopiesDeleted  int `json:"copies_deleted"`
	Commuted       int `json:"commuted"`
	Promoted       int `json:"promoted"` // instructions that took the VOP3 encoding
	Waterfalls     int `json:"waterfalls"`
}

// Add adds the counts of another function.
func (s *Stats) Add(other Stats) {
	s.Moved += other.Moved
	s.CopiesInserted += other.CopiesInserted
	s.CopiesDeleted += other.CopiesDeleted
	s.Commuted += other.Commuted
	s.Promoted += other.Promoted
	s.Waterfalls += other.Waterfalls
}

// An Error says why an instruction cannot be made legal.
type Error struct {
	Pos    diag.Pos // the instruction at fault
	Origin diag.Pos // where its per-lane value entered scalar code; 0 if that is not the cause
	Cause  string
}

func (e *Error) Error() string { return e.Cause }

// Function legalizes a function in place. If it cannot, it returns an [*Error] and leaves the function as it was.
func Function(*amdgpu.Function, Options) (Stats, error) {
	return Stats{}, errors.ErrUnsupported
}

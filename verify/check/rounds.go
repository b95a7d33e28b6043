package check

import (
	"cmp"
	"context"
	"fmt"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/hazard"
)

// mostRounds bounds a repair. One cure can call for another, but real code settles in two or three rounds.
const mostRounds = 16

// repairAll goes over the functions of one input until none changes, since a cure in one can matter to its callers.
func (c *checker) repairAll(functions []subject) (edits int, err error) {
	sieves, isSettled := make([]sieve, len(functions)), make([]bool, len(functions))
	for i, f := range functions {
		if f.Stage() != amdgpu.StageAllocated {
			return 0, fmt.Errorf("function %s: %w", f.Name, hazard.ErrVirtualRegisters)
		}
		sieves[i] = sieve{checker: c, subject: f}
	}
	for range mostRounds {
		before := edits
		for i := range sieves {
			if isSettled[i] {
				continue
			}
			made, err := sieves[i].repair()
			if err != nil {
				return 0, err
			}
			edits, isSettled[i] = edits+made, made == 0 && functions[i].Callee == nil
		}
		if edits == before {
			return edits, nil
		}
	}
	return 0, fmt.Errorf("errors remain after %d rounds of repair", mostRounds)
}

// repair lets the first pass that has something to cure do so.
func (s *sieve) repair() (edits int, err error) {
	opts := s.passOptions()
	opts.Skip = s.skips
	for _, p := range s.passes {
		if p.Repair == nil {
			continue
		}
		made, err := p.Repair(flow.Prepare(s.Function), opts)
		if err := cmp.Or(context.Cause(s.ctx), err); err != nil {
			return 0, err
		}
		if edits += made; made > 0 {
			break // the next round starts afresh, since what one pass has told another is void
		}
	}
	return edits, nil
}

package amdgpu

import (
	"cmp"
	"errors"
	"fmt"
)

// A TargetChoice is what a user, or an input, says about the target. Each part may be left out.
type TargetChoice struct {
	ID       string // as for [ParseTarget]
	WaveSize int
}

// ErrNoTarget is returned when neither the input nor the user names a processor.
var ErrNoTarget = errors.New("no target: the input names no processor and none was given")

// Resolve combines the user's choice with what an input states. It fails where they conflict.
func (c TargetChoice) Resolve(stated TargetChoice) (*Target, error) {
	if c.ID == "" && stated.ID == "" {
		return nil, ErrNoTarget
	}
	t, err := ParseTarget(cmp.Or(stated.ID, c.ID))
	if err != nil {
		return nil, err
	}
	chosen, err := ParseTarget(cmp.Or(c.ID, stated.ID))
	switch {
	case err != nil:
		return nil, err
	case t.name != chosen.name || !t.xnack.narrow(chosen.xnack) || !t.sramECC.narrow(chosen.sramECC):
		return nil, fmt.Errorf("the input is for %s, but %s was given", stated.ID, c.ID)
	case c.WaveSize != 0 && stated.WaveSize != 0 && c.WaveSize != stated.WaveSize:
		return nil, fmt.Errorf("the input is for wave size %d, but %d was given", stated.WaveSize, c.WaveSize)
	}
	return t.WithWaveSize(cmp.Or(stated.WaveSize, c.WaveSize, t.waveSize))
}

// narrow makes the setting agree with another, and reports whether it can.
func (s *Setting) narrow(other Setting) bool {
	if *s == Any {
		*s = other
	}
	return *s == other || other == Any
}

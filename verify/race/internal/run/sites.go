package run

import "github.com/siren/siren/amdgpu/flow"

// BySite has a value for each instruction of a program.
type BySite[T any] struct {
	first  []int32
	values []T
}

// NewBySite returns zero values.
func NewBySite[T any](p *Program) BySite[T] {
	return BySite[T]{p.firstInsts, make([]T, p.firstInsts[len(p.firstInsts)-1])}
}

// At returns the value of an instruction.
func (b BySite[T]) At(site flow.Site) *T { return &b.values[b.first[site.Block]+site.Index] }

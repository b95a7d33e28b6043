// Package slab hands out memory that is all given back at once, and then serves again.
package slab

// A Slab holds values that never move. The zero value is empty.
type Slab[T any] struct {
	chunks [][]T
	next   int // the first chunk that is not in use
	free   []T
}

const chunkSize = 256

// Take returns room for some values, which may hold old ones.
func (s *Slab[T]) Take(count int) []T {
	if len(s.free) < count || s.free == nil {
		if s.next == len(s.chunks) {
			s.chunks = append(s.chunks, nil)
		}
		if len(s.chunks[s.next]) < max(count, 1) {
			s.chunks[s.next] = make([]T, max(count, chunkSize<<min(s.next/2, 4)))
		}
		s.free, s.next = s.chunks[s.next], s.next+1
	}
	taken := s.free[:count:count]
	s.free = s.free[count:]
	return taken
}

// New returns room for one value, which may hold an old one.
func (s *Slab[T]) New() *T { return &s.Take(1)[0] }

// Reset takes everything back.
func (s *Slab[T]) Reset() { s.next, s.free = 0, nil }

// Zeros returns so many zero values, in the memory of a slice if they fit.
func Zeros[T any](old []T, count int) []T { return Extend(old[:0], count) }

// Extend appends zero values up to a length. Unlike append, it doubles even a large slice that is full.
func Extend[T any](values []T, length int) []T {
	if length > cap(values) {
		return append(make([]T, 0, max(length, 2*cap(values))), values...)[:length]
	}
	clear(values[len(values):length])
	return values[:length]
}

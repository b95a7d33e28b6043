package metadata

import (
	"iter"
	"math"

	"github.com/tinylib/msgp/msgp"

	"github.com/siren/siren/amdgpu/launch"
)

// A reader goes through MessagePack without building a tree. A value of another type than the one asked for is passed
// over, as is one that a loop's body leaves unread. After a fault it gives nothing more.
type reader struct {
	rest []byte
	text string // all of the input, so that its strings need no copies of their own
	err  error
}

func (r *reader) advance(rest []byte, err error) {
	if r.rest = rest; err != nil && r.err == nil {
		r.err = err
	}
	if r.err != nil {
		r.rest = nil
	}
}

func (r *reader) skip() { r.advance(msgp.Skip(r.rest)) }

// each calls read for a number of values, and passes over those that it leaves.
func (r *reader) each(count uint32, before func(), read func() bool) {
	for ; count > 0 && r.err == nil; count-- {
		before()
		left := len(r.rest)
		if !read() {
			return
		}
		if len(r.rest) == left {
			r.skip()
		}
	}
}

// elements yields the index of each element of an array, for the caller to read.
func (r *reader) elements() iter.Seq[int] {
	return func(yield func(int) bool) {
		count, rest, err := msgp.ReadArrayHeaderBytes(r.rest)
		if err != nil {
			r.skip()
			return
		}
		index := -1
		r.rest = rest
		r.each(count, func() { index++ }, func() bool { return yield(index) })
	}
}

// entries yields each key of a map, for the caller to read its value.
func entries[Key any](r *reader, readKey func() Key) iter.Seq[Key] {
	return func(yield func(Key) bool) {
		count, rest, err := msgp.ReadMapHeaderBytes(r.rest)
		if err != nil {
			r.skip()
			return
		}
		var key Key
		r.rest = rest
		r.each(count, func() { key = readKey() }, func() bool { return yield(key) })
	}
}

func (r *reader) keys() iter.Seq[string] { return entries(r, r.string) }

func (r *reader) string() string {
	value, rest, err := msgp.ReadStringZC(r.rest)
	if err != nil {
		r.skip()
		return ""
	}
	r.rest = rest
	end := len(r.text) - len(rest)
	return r.text[end-len(value) : end]
}

func (r *reader) number() int64 {
	value, rest, err := msgp.ReadInt64Bytes(r.rest)
	if err != nil {
		r.skip()
		return launch.Unstated
	}
	r.rest = rest
	return value
}

// count reads a number that is fit for arithmetic.
func (r *reader) count() int { return int(min(max(r.number(), launch.Unstated), math.MaxInt32)) }

func (r *reader) flag() bool {
	value, _, _ := msgp.ReadBoolBytes(r.rest)
	r.skip()
	return value
}

func (r *reader) dimensions() (sizes [3]int) {
	for i := range r.elements() {
		if i < len(sizes) {
			sizes[i] = max(r.count(), 0)
		}
	}
	return sizes
}

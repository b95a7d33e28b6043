package regalloc

import "slices"

// A tracer follows one value at a time from its reads back to its writes, in time proportional to its life.
type tracer struct {
	*allocator
	// earliest is, for each block, the first in the layout that it may lead to.
	earliest               []int32
	isWritten, isIn, isOut []value // by block: the last value of which that was true, plus one
	origins                int32

	blocks, pending []int32 // reused for each value
	life, room      []segment
}

func newTracer(a *allocator) *tracer {
	count := len(a.f.Blocks)
	t := &tracer{allocator: a, earliest: make([]int32, count), isWritten: make([]value, count), isIn: make([]value, count), isOut: make([]value, count)}
	lowest := int32(count)
	for block := count - 1; block >= 0; block-- {
		lowest = min(lowest, int32(block))
		for _, e := range a.p.Succs[block] {
			lowest = min(lowest, int32(e.To))
		}
		t.earliest[block] = lowest
	}
	for block, lowest := range t.earliest {
		t.earliest[block] = t.earliest[lowest]
	}
	return t
}

// trace returns a value's life, and whether it is strict: written once, on every path to its reads.
func (t *tracer) trace(v value, mentions []mention) (_ []segment, isStrict bool) {
	blocks, isStrict := t.findBlocks(v, mentions)
	life := t.life[:0]
	for _, block := range blocks {
		begin := func(at point) {
			if !isStrict || len(life) == 0 {
				t.origins++
			}
			life = append(life, segment{at, at + 1, t.origins})
		}
		if t.isIn[block] == v+1 {
			begin(t.first[block])
		}
		for ; len(mentions) > 0 && mentions[0].block == block; mentions = mentions[1:] {
			if m := mentions[0]; m.isWrite && (len(life) == 0 || life[len(life)-1].end <= m.at) {
				begin(m.at)
			} else {
				life[len(life)-1].end = m.at + 1
			}
		}
		if t.isOut[block] == v+1 {
			life[len(life)-1].end = t.first[block+1]
		}
	}
	t.life = life
	return t.keep(life), isStrict
}

// keep copies a life into storage that is allocated for many at once.
func (t *tracer) keep(life []segment) []segment {
	const slab = 256
	if len(t.room) < len(life) {
		t.room = make([]segment, max(slab, len(life)))
	}
	kept := t.room[:len(life):len(life)]
	t.room = t.room[copy(kept, life):]
	return kept
}

// findBlocks marks the blocks of a value's life, and returns them in order. A life starts no earlier than a write can
// have happened, so a register that only some paths set is not live all the way from the function's start.
func (t *tracer) findBlocks(v value, mentions []mention) (_ []int32, isStrict bool) {
	blocks, pending := t.blocks[:0], t.pending[:0]
	writes, earliest := 0, int32(len(t.earliest))
	for i, m := range mentions {
		if i == 0 || mentions[i-1].block != m.block {
			if blocks = append(blocks, m.block); !m.isWrite {
				t.isIn[m.block], pending = v+1, append(pending, m.block)
			}
		}
		if m.isWrite {
			t.isWritten[m.block], earliest, writes = v+1, min(earliest, t.earliest[m.block]), writes+1
		}
	}
	if int(v) < numCells {
		earliest = 0
	}
	isStrict = writes == 1
	for i := 0; i < len(pending); i++ {
		isStrict = isStrict && pending[i] != 0
		for _, e := range t.p.Preds[pending[i]] {
			from := int32(e.From)
			if from < earliest {
				isStrict = false
				continue
			}
			if t.isOut[from] = v + 1; t.isWritten[from] != v+1 && t.isIn[from] != v+1 {
				t.isIn[from], pending, blocks = v+1, append(pending, from), append(blocks, from)
			}
		}
	}
	slices.Sort(blocks)
	t.blocks, t.pending = blocks, pending
	return blocks, isStrict
}

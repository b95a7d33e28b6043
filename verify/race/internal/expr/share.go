package expr

import "github.com/siren/siren/verify/race/internal/slab"

// A memo is a node, or the result of an operation on masks, by the hash of how it was made.
type memo struct {
	key    uint64
	result Ref
}

// A lookup is a hash, and the youngest operand that went into it.
//
// A result is remembered in the node of that operand, which has just been in the cache and seldom has many users.
// One table for all would miss the cache at nearly every step.
type lookup struct {
	key      uint64
	youngest Ref
}

func (g *Graph) recall(l lookup) (Ref, bool) {
	switch users := &g.of(l.youngest).users; {
	case users[0].key == l.key:
		return users[0].result, true
	case users[1].key == l.key:
		return users[1].result, true
	case users[1].key == 0:
		return 0, false
	}
	return g.overflow.get(l.key)
}

func (g *Graph) remember(l lookup, result Ref) {
	switch users := &g.of(l.youngest).users; {
	case users[0].key == 0:
		users[0] = memo{l.key, result}
	case users[1].key == 0:
		users[1] = memo{l.key, result}
	default:
		g.overflow.put(l.key, result)
	}
}

// A memoTable is a map for keys that are hashes already, and not 0.
type memoTable struct {
	slots, spare []memo
	count        int
}

func (t *memoTable) reset(slots int) { t.slots, t.count = slab.Zeros(t.slots, slots), 0 }

func (t *memoTable) slot(key uint64) *memo {
	for i := key >> 32; ; i++ {
		if m := &t.slots[i&uint64(len(t.slots)-1)]; m.key == key || m.key == 0 {
			return m
		}
	}
}

func (t *memoTable) get(key uint64) (Ref, bool) {
	m := t.slot(key)
	return m.result, m.key != 0
}

func (t *memoTable) put(key uint64, result Ref) {
	if t.count++; 2*t.count > len(t.slots) {
		t.slots, t.spare = slab.Zeros(t.spare, 2*len(t.slots)), t.slots
		for _, m := range t.spare {
			if m.key != 0 {
				*t.slot(m.key) = m
			}
		}
	}
	*t.slot(key) = memo{key, result}
}

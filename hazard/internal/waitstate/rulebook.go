package waitstate

import (
	"math/bits"
	"slices"
	"sync"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
)

// A catalog holds every rule. It is built on first use, and constant from then on.
type catalog struct {
	distances                  []*rule
	clauseOverlap, clauseStore *rule
	surplus                    *diag.Rule
	books                      [numFamilies][diag.Strict + 1]func() *rulebook
}

var rules = sync.OnceValue(func() *catalog {
	c := &catalog{
		distances:     slices.Concat(scalarRules(), vectorRules(), memoryRules(), accumulatorRules(), matrixRules()),
		clauseOverlap: clauseOverlapRule(), clauseStore: clauseStoreRule(),
		surplus: surplusRule(),
	}
	for _, r := range c.waits() {
		r.publish()
	}
	for i := range c.books {
		for profile := range c.books[i] {
			c.books[i][profile] = sync.OnceValue(func() *rulebook { return newRulebook(c.distances, 1<<i, diag.Profile(profile)) })
		}
	}
	return c
})

func (c *catalog) waits() []*rule {
	return slices.Concat(c.distances, []*rule{c.clauseOverlap, c.clauseStore})
}

// A rowSet is a set of the rows of one rulebook.
type rowSet struct{ low, high uint64 }

func oneRow(i int) rowSet {
	if i < 64 {
		return rowSet{low: 1 << i}
	}
	return rowSet{high: 1 << (i - 64)}
}

func (s rowSet) and(t rowSet) rowSet     { return rowSet{s.low & t.low, s.high & t.high} }
func (s rowSet) or(t rowSet) rowSet      { return rowSet{s.low | t.low, s.high | t.high} }
func (s rowSet) without(t rowSet) rowSet { return rowSet{s.low &^ t.low, s.high &^ t.high} }
func (s rowSet) isEmpty() bool           { return s.low|s.high == 0 }

// pop returns the first row of a set that is not empty, and the others.
func (s rowSet) pop() (int, rowSet) {
	if s.low != 0 {
		return bits.TrailingZeros64(s.low), rowSet{s.low & (s.low - 1), s.high}
	}
	return 64 + bits.TrailingZeros64(s.high), rowSet{high: s.high & (s.high - 1)}
}

// A match is the rows whose producer something fits, and those whose consumer it fits.
type match struct{ starts, ends rowSet }

func (m match) and(n match) match { return match{m.starts.and(n.starts), m.ends.and(n.ends)} }
func (m match) or(n match) match  { return match{m.starts.or(n.starts), m.ends.or(n.ends)} }
func (m match) isEmpty() bool     { return m.starts.or(m.ends).isEmpty() }

// A rulebook is the rows that hold on one family under one profile, indexed so that a few masks pick them.
type rulebook struct {
	profile              diag.Profile
	rows                 []*row
	byClass, notClass    [64]match
	byAccess             [numRoles][numFiles]match
	byFile               [numFiles]match
	whole, writes, reads match // the sides that are about each kind of access
	implicitReads        match
	all                  rowSet
	apart                rowSet
	nearest, longest     rowSet // the rows with each quirk
	watched              class  // what some row asks about the instructions in between
}

func rulebookFor(t *amdgpu.Target, profile diag.Profile) *rulebook {
	return rules().books[familyOf(t).index()][min(profile, diag.Strict)]()
}

func newRulebook(all []*rule, on family, profile diag.Profile) *rulebook {
	b := &rulebook{profile: profile}
	for _, rule := range all {
		for i := range rule.rows {
			if r := &rule.rows[i]; r.on&on != 0 && profile.Severity(r.basis) != diag.SeverityOff {
				b.add(r)
			}
		}
	}
	return b
}

func (b *rulebook) add(r *row) {
	bit := oneRow(len(b.rows))
	b.rows, b.all = append(b.rows, r), b.all.or(bit)
	b.index(r.producer, match{starts: bit})
	b.index(r.consumer, match{ends: bit})
	b.watched |= r.across | r.endedBy
	if r.isApart {
		b.apart = b.apart.or(bit)
	}
	if r.quirks&nearestOnly != 0 {
		b.nearest = b.nearest.or(bit)
	}
	if r.quirks&longestOnTheWay != 0 {
		b.longest = b.longest.or(bit)
	}
}

func (b *rulebook) index(s side, m match) {
	if s.roles&itself != 0 {
		b.whole = b.whole.or(m)
	}
	if s.roles&anyWrite != 0 {
		b.writes = b.writes.or(m)
	}
	if s.roles&anyRead != 0 {
		b.reads = b.reads.or(m)
	}
	if s.roles&(implicitRead|laneMask) != 0 {
		b.implicitReads = b.implicitReads.or(m)
	}
	for i := range b.byClass {
		if s.is>>i&1 != 0 {
			b.byClass[i] = b.byClass[i].or(m)
		}
		if s.isNot>>i&1 != 0 {
			b.notClass[i] = b.notClass[i].or(m)
		}
	}
	for how := range b.byAccess {
		for where := range b.byAccess[how] {
			if s.roles>>how&1 != 0 && s.files>>where&1 != 0 {
				b.byAccess[how][where], b.byFile[where] = b.byAccess[how][where].or(m), b.byFile[where].or(m)
			}
		}
	}
}

func (b *rulebook) matchClass(c class) match {
	var is, isNot match
	for ; c != 0; c &= c - 1 {
		i := bits.TrailingZeros64(uint64(c))
		is, isNot = is.or(b.byClass[i]), isNot.or(b.notClass[i])
	}
	return match{is.starts.without(isNot.starts), is.ends.without(isNot.ends)}
}

// possible returns the rows for which code with instructions of these classes, and registers of these kinds, may hold both ends.
func (b *rulebook) possible(present class, files file) rowSet {
	var byClass, byFile match
	for ; present != 0; present &= present - 1 {
		byClass = byClass.or(b.byClass[bits.TrailingZeros64(uint64(present))])
	}
	for ; files != 0; files &= files - 1 {
		byFile = byFile.or(b.byFile[bits.TrailingZeros16(uint16(files))])
	}
	m := byClass.and(byFile)
	return m.starts.and(m.ends)
}

func (b *rulebook) matchAccess(how role, where file) match {
	return b.byAccess[bits.TrailingZeros16(uint16(how))][bits.TrailingZeros16(uint16(where))]
}

// reach returns the longest wait that any of the rows asks after a producer with so many passes.
func (b *rulebook) reach(rows rowSet, passes int8) int {
	longest := 0
	for i := 0; !rows.isEmpty(); {
		i, rows = rows.pop()
		longest = max(longest, b.rows[i].wait.after(passes))
	}
	return longest
}

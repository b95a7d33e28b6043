package regalloc

import (
	"cmp"
	"iter"
	"math"
	"slices"

	"github.com/samber/lo"
)

// An order says which bundles choose their registers first.
type order func(x, y *bundle) int

// packings are the orders that tend to need the fewest registers. None is always the best.
func packings() []order {
	return []order{
		func(x, y *bundle) int { return cmp.Or(wishFirst(x, y), widestFirst(x, y), earliestFirst(x, y)) },
		earliestFirst,
		func(x, y *bundle) int { return cmp.Or(wishFirst(x, y), widestFirst(x, y), y.length-x.length) },
		func(x, y *bundle) int { return cmp.Or(widestFirst(x, y), earliestFirst(x, y)) },
		func(x, y *bundle) int { return y.length - x.length },
	}
}

func earliestFirst(x, y *bundle) int { return cmp.Compare(x.start, y.start) }
func widestFirst(x, y *bundle) int   { return len(y.lives) - len(x.lives) }

// wishFirst also puts short lives first, so that most compares get VCC.
func wishFirst(x, y *bundle) int {
	rank := func(b *bundle) int { return lo.Ternary(len(b.wishes) > 0, b.length, math.MaxInt) }
	return cmp.Compare(rank(x), rank(y))
}

// dearestFirst leaves to the last what holds a register for long and uses it little.
func dearestFirst(x, y *bundle) int {
	switch {
	case x.isPinned && y.isPinned:
		return cmp.Or(widestFirst(x, y), y.length-x.length)
	case x.isPinned || y.isPinned:
		return lo.Ternary(x.isPinned, -1, 1)
	}
	return cmp.Compare(y.cost/float64(y.length+1), x.cost/float64(x.length+1))
}

// settle gives the scalar or the vector bundles cells from a set, or else spill slots, whose number it returns.
func (a *allocator) settle(isScalar bool, usable cellSet) (int, error) {
	// Each round's temporaries can displace more bundles. Setting ever more cells aside for them ends that soon.
	const freeRounds, mostDoublings = 4, 10
	bundles := lo.Filter(a.bundles, func(b *bundle, _ int) bool { return b.isScalar == isScalar })
	if a.pack(bundles, usable, isScalar) {
		return 0, nil
	}
	var spilled []*bundle
	for round := 0; ; round++ {
		failed := slices.Collect(a.assign(bundles, dearestFirst, usable, 1<<min(round, freeRounds+mostDoublings)>>freeRounds))
		if len(failed) == 0 {
			return giveSlots(spilled), nil
		}
		for _, b := range failed {
			if b.isPinned {
				return 0, a.shortage(b.start, lo.Ternary(isScalar, "SGPRs", "vector registers"))
			}
			b.slots = make([]int, len(b.lives))
		}
		spilled = append(spilled, failed...)
		bundles = slices.DeleteFunc(bundles, func(b *bundle) bool { return b.slots != nil || b.members == nil })
		bundles = append(bundles, a.makeTemporaries(isScalar)...)
	}
}

// pack assigns the bundles in the order that needs the fewest registers, and reports whether any order suffices.
// SGPRs seldom limit how many waves run, so for them the first will do.
func (a *allocator) pack(bundles []*bundle, usable cellSet, isScalar bool) bool {
	best, fewest := make([]cell, len(bundles)), math.MaxInt
	for _, o := range packings() {
		if !a.suffices(bundles, o, usable) {
			continue
		}
		if isScalar {
			return true
		}
		if vgprs, agprs := a.vectorsUsed(); vgprs+agprs < fewest {
			fewest = vgprs + agprs
			for i, b := range bundles {
				best[i] = b.cell
			}
		}
	}
	if fewest == math.MaxInt {
		return false
	}
	a.vacate()
	for i, b := range bundles {
		a.place(b, best[i])
	}
	return true
}

func (a *allocator) suffices(bundles []*bundle, o order, usable cellSet) bool {
	for range a.assign(bundles, o, usable, 0) {
		return false
	}
	return true
}

// vectorsUsed returns one more than the highest VGPR and AGPR that are taken.
func (a *allocator) vectorsUsed() (vgprs, agprs int) {
	return a.used.highest(vgprCell, agprCell), a.used.highest(agprCell, cell(numCells))
}

// vacate leaves taken only what the input itself names.
func (a *allocator) vacate() {
	for c := range a.used.all() {
		a.taken[c] = a.taken[c][:0]
	}
	a.used = cellSet{}
	for c := range a.named.all() {
		a.take(c, a.lives[c])
	}
}

func (a *allocator) take(c cell, life []segment) {
	if len(life) > 0 {
		a.taken[c].add(life)
		a.used.add(c)
	}
}

func (a *allocator) place(b *bundle, start cell) {
	b.cell = start
	for i, life := range b.lives {
		a.take(start+cell(i), life)
	}
}

// assign starts afresh, and yields the bundles that find no cells. Only pinned ones may take the first few of theirs.
func (a *allocator) assign(bundles []*bundle, o order, usable cellSet, setAside int) iter.Seq[*bundle] {
	return func(yield func(*bundle) bool) {
		a.vacate()
		a.ordered = append(a.ordered[:0], bundles...)
		slices.SortStableFunc(a.ordered, o)
		for _, b := range a.ordered {
			if b.cell = a.choose(b, &usable, lo.Ternary(b.isPinned, 0, setAside)); b.cell != noCell {
				a.place(b, b.cell)
			} else if !yield(b) {
				return
			}
		}
	}
}

func (a *allocator) choose(b *bundle, usable *cellSet, skipped int) cell {
	fits := func(start cell) bool {
		for i, life := range b.lives {
			if c := start + cell(i); !usable.has(c) || a.taken[c].overlaps(life, &a.crowded) {
				return false
			}
		}
		return true
	}
	for _, wish := range b.wishes {
		if skipped == 0 && b.starts.has(wish) && fits(wish) {
			return wish
		}
	}
	for start := range b.starts.all() {
		if skipped--; skipped < 0 && (start < vccCell || start >= vgprCell) && fits(start) {
			return start
		}
	}
	return noCell
}

// giveSlots lets lives that do not overlap share a slot, and returns the number of slots.
func giveSlots(spilled []*bundle) (count int) {
	type tenant struct {
		start, end point
		slot       *int
	}
	var tenants []tenant
	for _, b := range spilled {
		for i, life := range b.lives {
			if len(life) > 0 {
				tenants = append(tenants, tenant{life[0].start, life[len(life)-1].end, &b.slots[i]})
			}
		}
	}
	slices.SortStableFunc(tenants, func(x, y tenant) int { return cmp.Compare(x.start, y.start) })
	leaving := slices.SortedStableFunc(slices.Values(tenants), func(x, y tenant) int { return cmp.Compare(x.end, y.end) })
	for _, t := range tenants {
		if first := leaving[0]; first.start < t.start && first.end <= t.start {
			*t.slot, leaving = *first.slot, leaving[1:]
		} else {
			*t.slot, count = count, count+1
		}
	}
	return count
}

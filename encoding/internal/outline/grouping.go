package outline

import (
	"slices"

	"github.com/siren/siren/amdgpu"
)

// A grouping joins runs of parts. No run has two parts that must be entries.
type grouping struct {
	parts   []Part
	leaders []int // lead to the first part of a run
	last    []int // of the run that a part is the first of
	entries []int // how many of the parts before each must be entries
}

func newGrouping(parts []Part, links []link) *grouping {
	g := &grouping{parts: parts, leaders: make([]int, len(parts)), last: make([]int, len(parts)), entries: make([]int, len(parts)+1)}
	isEntered, isCalledFromAfar := make([]bool, len(parts)), make([]bool, len(parts))
	callsBack := make([]bool, len(parts))
	isLinked := map[[2]int]bool{}
	for _, l := range links { // calls come last
		if l.kind < call {
			isEntered[l.to], isLinked[[2]int{l.from, l.to}] = true, true
			callsBack[l.from] = callsBack[l.from] || l.kind == subroutine && l.to < l.from
		} else if !isLinked[[2]int{l.from, l.to}] {
			isCalledFromAfar[l.to] = true
		}
	}
	for i := range parts {
		p := &parts[i]
		p.IsCalled = p.IsCalled || isCalledFromAfar[i]
		g.leaders[i], g.last[i], g.entries[i+1] = i, i, g.entries[i]
		if p.isLaunched() || p.IsCalled || (p.Kind == amdgpu.Callable || callsBack[i]) && !isEntered[i] {
			g.entries[i+1]++
		}
	}
	for _, l := range links {
		if l.kind == branch || l.kind == subroutine || l.kind == fall && !g.isEntry(l.to) {
			g.join(min(l.from, l.to), max(l.from, l.to))
		}
	}
	return g
}

func (g *grouping) isEntry(i int) bool { return g.entries[i+1] > g.entries[i] }

func (g *grouping) first(i int) int {
	for g.leaders[i] != i {
		g.leaders[i] = g.leaders[g.leaders[i]]
		i = g.leaders[i]
	}
	return i
}

func (g *grouping) join(low, high int) {
	first, last := g.first(low), g.last[g.first(high)]
	if g.entries[last+1]-g.entries[first] > 1 {
		return
	}
	// What stands before an entry is laid out after it, so nothing may run from the one into the other.
	if entry := g.entryAmong(first, last); entry > first && (g.parts[entry-1].RunsOn || g.parts[last].RunsOn) {
		return
	}
	for next := g.last[first] + 1; next <= last; next = g.last[next] + 1 {
		g.leaders[next] = first
	}
	g.last[first] = last
}

func (g *grouping) entry(first int) int { return g.entryAmong(first, g.last[first]) }

func (g *grouping) entryAmong(first, last int) int {
	if before, found := slices.BinarySearch(g.entries[first+1:last+2], g.entries[first]+1); found {
		return first + before
	}
	return first
}

package codeobject

import (
	"cmp"
	"debug/dwarf"
	"slices"
	"sort"
	"sync"
)

// A lineIndex finds rows in DWARF's tables of lines, which can only be read from their start.
// It reads no further than it must, and keeps only places from which to read a few rows again.
type lineIndex struct {
	mutex   sync.Mutex
	data    *dwarf.Data
	units   *dwarf.Reader     // nil once all are read
	table   *dwarf.LineReader // nil between units
	row     dwarf.LineEntry   // the last that was read
	budget  int64             // of rows, against units that all share one large table
	rising  []*stretch        // those that lie above all before them, as nearly all do
	strayed []*stretch        // the others; by address once all are read
}

// A stretch is a few rows of one sequence.
type stretch struct {
	first dwarf.LineEntry
	rest  dwarf.LineReader
	end   uint64 // the first address that it does not cover
}

const addressesInStretch = 64

// rowAt returns the row that holds at an address, or the zero row. The answer does not depend on earlier calls.
func (x *lineIndex) rowAt(address uint64) dwarf.LineEntry {
	x.mutex.Lock()
	defer x.mutex.Unlock()
	for x.units != nil && x.risenTo() <= address {
		x.readOn()
	}
	if row, found := rowIn(x.rising, address); found {
		return row
	}
	for x.units != nil {
		x.readOn()
	}
	row, _ := rowIn(x.strayed, address)
	return row
}

func rowIn(stretches []*stretch, address uint64) (row dwarf.LineEntry, found bool) {
	i := sort.Search(len(stretches), func(i int) bool { return stretches[i].first.Address > address }) - 1
	if i < 0 || stretches[i].end <= address {
		return row, false
	}
	row, rest := stretches[i].first, stretches[i].rest
	for next := row; rest.Next(&next) == nil && next.Address <= address; {
		if next.Line > 0 || next.Address > row.Address { // a row without a line hides no other at its address
			row = next
		}
	}
	return row, true
}

func (x *lineIndex) risenTo() uint64 {
	if len(x.rising) == 0 {
		return 0
	}
	return x.rising[len(x.rising)-1].end
}

func (x *lineIndex) readOn() {
	switch {
	case x.table == nil:
		x.openUnit()
	case x.row.EndSequence:
		x.readRow()
	default:
		x.readStretch()
	}
}

func (x *lineIndex) openUnit() {
	unit, err := x.units.Next()
	if unit == nil || err != nil || unit.Tag == 0 {
		x.units = nil
		slices.SortStableFunc(x.strayed, func(a, b *stretch) int { return cmp.Compare(a.first.Address, b.first.Address) })
		return
	}
	x.units.SkipChildren()
	x.table, _ = x.data.LineReader(unit)
	x.row.EndSequence = true
}

func (x *lineIndex) readRow() {
	if x.budget--; x.budget < 0 || x.table.Next(&x.row) != nil {
		x.table, x.row.EndSequence = nil, true
	}
}

func (x *lineIndex) readStretch() {
	s := &stretch{first: x.row, rest: *x.table}
	for n := 0; n < addressesInStretch && !x.row.EndSequence; {
		last := x.row.Address
		if x.readRow(); x.row.Address != last {
			n++
		}
	}
	switch s.end = x.row.Address; {
	case s.end <= s.first.Address:
	case s.first.Address >= x.risenTo():
		x.rising = append(x.rising, s)
	default:
		x.strayed = append(x.strayed, s)
	}
}

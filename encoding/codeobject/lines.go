package codeobject

import (
	"cmp"
	"debug/dwarf"
	"slices"
	"sort"
	"sync"

	"github.com/samber/lo"
)

// A lineIndex finds source lines in DWARF's tables. Those can only be read from their start, so it reads no further
// than it must. Damage there is no reason to refuse the code, and only costs the rest of that table.
type lineIndex struct {
	data      *dwarf.Data
	codeStart uint64 // the lowest address of any code

	mutex   sync.Mutex
	units   *dwarf.Reader     // nil once all are read
	table   *dwarf.LineReader // nil between units
	budget  int64             // of rows, against units that all share one large table
	rows    sequence          // storage
	rising  []sequence        // those that lie above all before them, as nearly all do
	strayed []sequence        // the others; by address once all are read
}

// A sequence has the lines of one run of code, by address. The last one only marks the end.
type sequence []sourceLine

// A sourceLine holds from its address to the next one's. Line 0 is no line.
type sourceLine struct {
	address      uint64
	file         *dwarf.LineFile
	line, column int32
}

// at returns the line that holds at an address. The answer does not depend on earlier calls.
func (x *lineIndex) at(address uint64) sourceLine {
	x.mutex.Lock()
	defer x.mutex.Unlock()
	for x.units != nil && x.risenTo() <= address {
		x.readOn()
	}
	if line, found := lineIn(x.rising, address); found {
		return line
	}
	for x.units != nil {
		x.readOn()
	}
	line, _ := lineIn(x.strayed, address)
	return line
}

func lineIn(sequences []sequence, address uint64) (_ sourceLine, found bool) {
	i := sort.Search(len(sequences), func(i int) bool { return sequences[i][0].address > address }) - 1
	if i < 0 || sequences[i].end() <= address {
		return sourceLine{}, false
	}
	s := sequences[i]
	return s[sort.Search(len(s), func(i int) bool { return s[i].address > address })-1], true
}

func (s sequence) end() uint64 { return s[len(s)-1].address }

func (x *lineIndex) risenTo() uint64 {
	if len(x.rising) == 0 {
		return 0
	}
	return x.rising[len(x.rising)-1].end()
}

// readOn expects panics, since package dwarf has some for damaged input.
func (x *lineIndex) readOn() {
	var isRead bool
	if x.table != nil {
		if lo.Try0(func() { isRead = x.readSequence() }); !isRead {
			x.table = nil
		}
		x.keepSequence()
	} else if lo.Try0(func() { isRead = x.openUnit() }); !isRead {
		x.units = nil
		slices.SortStableFunc(x.strayed, func(a, b sequence) int { return cmp.Compare(a[0].address, b[0].address) })
	}
}

func (x *lineIndex) openUnit() bool {
	unit, err := x.units.Next()
	if unit == nil || err != nil || unit.Tag == 0 {
		return false
	}
	x.units.SkipChildren()
	x.table, _ = x.data.LineReader(unit)
	return true
}

// readSequence keeps one line for each address, and reports whether it came to the sequence's end.
func (x *lineIndex) readSequence() bool {
	x.rows = x.rows[:0]
	var row dwarf.LineEntry
	for ; !row.EndSequence && x.budget > 0 && x.table.Next(&row) == nil; x.budget-- {
		line := sourceLine{address: row.Address}
		if row.File != nil {
			line.file, line.line, line.column = row.File, int32(row.Line), int32(row.Column)
		}
		switch last := len(x.rows) - 1; {
		case last < 0 || x.rows[last].address < line.address:
			x.rows = append(x.rows, line)
		case x.rows[last].address == line.address && line.line > 0:
			x.rows[last] = line
		}
	}
	return row.EndSequence
}

// keepSequence passes over the code that a linker has discarded. Its lines stay, at address 0, and may reach into other code.
func (x *lineIndex) keepSequence() {
	switch {
	case len(x.rows) < 2 || x.rows[0].address < x.codeStart:
	case x.rows[0].address >= x.risenTo():
		x.rising = append(x.rising, slices.Clone(x.rows))
	default:
		x.strayed = append(x.strayed, slices.Clone(x.rows))
	}
}

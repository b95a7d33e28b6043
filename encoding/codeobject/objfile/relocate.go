package objfile

import (
	"cmp"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/samber/lo"
)

// A deferred is an address that only the loader can fill in.
type deferred struct {
	place
	symbol *Symbol
	addend int64
}

// isReplaceable reports whether the loader may take a symbol from another file.
func (l *linker) isReplaceable(s *Symbol) bool {
	return s != nil && l.isExported(s) && l.visibility(s) == elf.STV_DEFAULT
}

// movesWithFile reports whether a symbol's value is known only when the file is loaded.
func (l *linker) movesWithFile(s *Symbol) bool {
	p := l.placeOf(s)
	return l.isReplaceable(s) || p.output != nil && p.Flags&elf.SHF_ALLOC != 0
}

func (t RelocationType) usesGOT() bool { return t >= GOTPCRel && t <= GOTPCRel32Hi }

// deferRelocations makes the GOT, and lists what is left for the loader.
func (l *linker) deferRelocations() {
	for _, s := range l.Sections {
		in := l.places[s]
		if in.output == nil || in.Flags&elf.SHF_ALLOC == 0 {
			continue
		}
		for _, r := range s.Relocations {
			switch {
			case r.Type == Abs64 && l.movesWithFile(r.Symbol):
				l.deferred = append(l.deferred, deferred{place{in.output, in.start + r.Offset}, r.Symbol, r.Addend})
			case r.Type.usesGOT() && l.slots[r.Symbol].output == nil:
				l.addSlot(r.Symbol)
			}
		}
	}
}

func (l *linker) addSlot(s *Symbol) {
	var value uint64
	if l.slots[s] = (place{l.got, l.got.size()}); l.movesWithFile(s) {
		l.deferred = append(l.deferred, deferred{l.slots[s], s, 0})
	} else {
		value = l.valueOf(s)
	}
	l.got.Data = appendRecords(l.got.Data, []uint64{value})
}

// relocate fills in all that does not depend on where the file is loaded.
func (l *linker) relocate() error {
	for _, s := range l.Sections {
		in := l.places[s]
		if in.output == nil {
			continue
		}
		for _, r := range s.Relocations {
			at := place{in.output, in.start + r.Offset}
			value, err := l.evaluate(r, at)
			if err != nil {
				symbol := cmp.Or(r.Symbol, &Symbol{Name: "0"})
				return fmt.Errorf("%s+%#x refers to %q: %w", s.Name, r.Offset, cmp.Or(symbol.Name, cmp.Or(symbol.Section, s).Name), err)
			}
			copy(at.Data[at.start:][:r.Type.Size()], binary.LittleEndian.AppendUint64(nil, uint64(value)))
		}
	}
	return nil
}

var errTooFar = errors.New("the value does not fit")

func (l *linker) evaluate(r Relocation, at place) (int64, error) {
	value, isLoaded := int64(l.valueOf(r.Symbol))+r.Addend, at.Flags&elf.SHF_ALLOC != 0
	switch {
	case r.Type.usesGOT() && isLoaded:
		value = int64(l.slots[r.Symbol].address()) + r.Addend
	case r.Type == Abs64 && isLoaded && l.movesWithFile(r.Symbol):
		return 0, nil
	case (r.Type == Abs32 || r.Type == Abs32Lo || r.Type == Abs32Hi) && isLoaded && !r.Symbol.isAbsolute() && l.movesWithFile(r.Symbol):
		return 0, errors.New("its address is known only when it is loaded; use @rel32@lo and @rel32@hi")
	}
	distance := value - int64(at.address())
	fitting := func(value, lowest, highest int64) (int64, error) {
		return value, lo.Ternary(value < lowest || value > highest, errTooFar, nil)
	}
	switch r.Type {
	case Abs64, Abs32Lo:
		return value, nil
	case Abs32:
		return fitting(value, math.MinInt32, math.MaxUint32)
	case Abs32Hi:
		return value >> 32, nil
	case Rel64, Rel32Lo, GOTPCRel32Lo:
		return distance, nil
	case Rel32, GOTPCRel:
		return fitting(distance, math.MinInt32, math.MaxInt32)
	case Rel32Hi, GOTPCRel32Hi:
		return distance >> 32, nil
	case Rel16:
		return fitting(distance/4-1, math.MinInt16, math.MaxInt16)
	}
	return 0, fmt.Errorf("relocations of type %d are not known", r.Type)
}

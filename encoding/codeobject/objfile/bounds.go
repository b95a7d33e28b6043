package objfile

import (
	"cmp"
	"debug/elf"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"
)

// The tables of constructors and destructors, which a kernel of the compiler's making walks from bound to bound.
const constructors, destructors = ".init_array", ".fini_array"

// byPriority orders the parts of each of those tables by the number in their names. Other sections stay where they are.
func byPriority(sections []*Section) []*Section {
	sorted := slices.Clone(sections)
	for _, table := range []string{constructors, destructors} {
		isPart := func(s *Section, _ int) bool { return outputName(s.Name) == table }
		priority := func(s *Section) int {
			number, err := strconv.Atoi(strings.TrimPrefix(s.Name, table+"."))
			return lo.Ternary(err == nil, number, math.MaxInt)
		}
		parts := lo.Filter(sections, isPart)
		slices.SortStableFunc(parts, func(a, b *Section) int { return cmp.Compare(priority(a), priority(b)) })
		for i, s := range sections {
			if isPart(s, i) {
				sorted[i], parts = parts[0], parts[1:]
			}
		}
	}
	return sorted
}

// defineBounds gives their places to the undefined symbols that stand for the start or the end of a section.
func (l *linker) defineBounds() {
	for _, s := range l.Symbols {
		if s.Section != nil || s.Index != elf.SHN_UNDEF {
			continue
		}
		switch name, isEnd := boundedBy(s.Name); {
		case name == "":
		case l.withData(name) != nil:
			l.given[s] = place{l.withData(name), lo.Ternary(isEnd, l.withData(name).size(), 0)}
		case strings.HasPrefix(name, "."):
			l.given[s] = place{l.dynamic, 0} // a missing table is an empty one
		}
	}
}

// boundedBy returns the section that a symbol is named after, or "".
func boundedBy(symbol string) (section string, isEnd bool) {
	switch symbol {
	case "__init_array_start", "__init_array_end":
		return constructors, strings.HasSuffix(symbol, "end")
	case "__fini_array_start", "__fini_array_end":
		return destructors, strings.HasSuffix(symbol, "end")
	}
	for _, prefix := range []string{"__start_", "__stop_"} {
		if name, found := strings.CutPrefix(symbol, prefix); found && !strings.Contains(name, ".") {
			return name, prefix == "__stop_"
		}
	}
	return "", false
}

func (l *linker) withData(name string) *output { return l.byName[outputKey{name: name}] }

// visibility is a symbol's own, but for a bound that the linker defines: no other file may replace that.
func (l *linker) visibility(s *Symbol) elf.SymVis {
	if s.Index != elf.SHN_UNDEF || l.given[s].output == nil {
		return s.Visibility
	}
	section, _ := boundedBy(s.Name)
	return lo.Ternary(strings.HasPrefix(section, "."), elf.STV_HIDDEN, cmp.Or(s.Visibility, elf.STV_PROTECTED))
}

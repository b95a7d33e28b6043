package macro

import (
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/siren/siren/encoding/asm/internal/expr"
)

// A symbol is one definition of a name. Assigning to a name again makes another, if the old one has been captured.
type symbol struct {
	value                                     expr.Value
	pending                                   *Closure // gives the value, which was not known at the definition
	triedAt                                   int      // the number of definitions when pending was last evaluated
	isDefined, isLabel, isCaptured, isCounter bool
	assignedAs                                string // of a counter: the name by which the source has set it
}

type symbols struct {
	byName      map[string]*symbol
	definitions int
	evaluating  int
	// Mentions counts how often a symbol that the source defines has been looked up.
	Mentions int
}

// maxChain is how many symbols may be defined in terms of one another.
const maxChain = 1000

// Call implements [expr.Functions].
func (s *Stream) Call(name string, args []int64) (int64, bool) { return s.assembler.Call(name, args) }

func (s *Stream) capture(name string) *symbol {
	found := s.byName[name]
	if found == nil || found.isCounter {
		if v := s.Lookup(name); !v.Unknown {
			return &symbol{value: v, isDefined: true}
		}
		found = &symbol{}
		s.byName[name] = found
	}
	found.isCaptured = true
	return found
}

// Lookup returns the value that a name has now.
func (s *Stream) Lookup(name string) expr.Value {
	if found := s.byName[name]; found != nil {
		s.Mentions++
		return s.valueOf(found)
	}
	if name == "." {
		return s.assembler.Address()
	}
	n, ok := s.assembler.Predefined(name)
	return expr.Value{N: n, Unknown: !ok}
}

func (s *Stream) valueOf(found *symbol) expr.Value {
	if found.pending != nil && found.triedAt != s.definitions && s.evaluating < maxChain && s.Err == nil {
		s.charge(len(found.pending.text))
		found.triedAt = s.definitions
		s.evaluating++
		if found.value = found.pending.Value(); !found.value.Unknown {
			found.pending = nil
		}
		s.evaluating--
	}
	if !found.isDefined {
		return expr.Value{Unknown: true}
	}
	return found.value
}

// Missing implements [expr.Origins].
func (s *Stream) Missing(name string) string {
	seen := map[*symbol]bool{}
	var search func(name string, found *symbol) string
	search = func(name string, found *symbol) string {
		if found == nil || !found.isDefined {
			return name
		}
		if found.pending == nil || seen[found] || len(seen) > maxChain {
			return ""
		}
		seen[found] = true
		for _, used := range slices.Sorted(maps.Keys(found.pending.names)) {
			if missing := search(used, found.pending.names[used]); missing != "" {
				return missing
			}
		}
		return ""
	}
	return search(name, s.byName[name])
}

// Symbols yields each name that has been defined or used, in no order, with whether it is defined.
func (s *Stream) Symbols() iter.Seq2[string, bool] {
	return func(yield func(string, bool) bool) {
		for name, found := range s.byName {
			if (!found.isCounter || found.assignedAs == name) && !yield(name, found.isDefined) {
				return
			}
		}
	}
}

func (s *Stream) isDefined(name string) bool {
	if found := s.byName[name]; found != nil {
		return found.isDefined
	}
	// An assembler has either these or their successors, and sources that need them define them if it has not.
	_, ok := s.assembler.Predefined(name)
	return ok && !strings.HasPrefix(name, ".option.")
}

// Set gives a name a value.
func (s *Stream) Set(name string, value int64) { s.redefine(name).value = expr.Value{N: value} }

// A Counter is a symbol that the assembler raises, and that the source may read and assign.
type Counter struct{ symbol *symbol }

// NewCounter returns a counter at 0 that goes by each of the names.
func (s *Stream) NewCounter(names ...string) Counter {
	c := Counter{&symbol{isDefined: true, isCounter: true}}
	for _, name := range names {
		s.byName[name] = c.symbol
	}
	return c
}

// Raise makes the counter at least n.
func (c Counter) Raise(n int) { c.symbol.value.N = max(c.symbol.value.N, int64(n)) }

func (s *Stream) redefine(name string) *symbol {
	found := s.byName[name]
	if found != nil && found.isLabel {
		s.FailAt(s.start, "%s is already defined", name)
		return &symbol{}
	}
	if found == nil || found.isDefined && found.isCaptured {
		found = &symbol{}
		s.byName[name] = found
	}
	if s.definitions++; found.isCounter {
		found.assignedAs = name
	}
	found.isDefined, found.pending = true, nil
	return found
}

func (s *Stream) assign(name string) {
	if name == "." {
		s.FailAt(s.start, "assigning to . is not supported: use .org or .space")
		return
	}
	start := s.At
	value := s.Expression()
	var pending *Closure
	switch s.End(); {
	case s.Err != nil:
		value = expr.Value{Unknown: true}
	case !value.IsConstant():
		closure := s.CaptureAt(start, s.At)
		if s.assembler.Assign(name, closure); value.Unknown {
			pending = closure
		}
	}
	defined := s.redefine(name)
	defined.value, defined.pending = value, pending
}

// DefineLabel gives a name the current address.
func (s *Stream) DefineLabel(name string) {
	if _, isNumbered := expr.SmallNumber(name); isNumbered {
		// The label is what "1f" has meant so far, and what "1b" means from now on.
		defined := s.redefine(name + "f")
		defined.value = s.assembler.Label(name)
		s.byName[name+"b"] = defined
		delete(s.byName, name+"f")
		return
	}
	if name == "." || s.isDefined(name) {
		rest := s.At
		s.FailAt(s.start, "%s is already defined", name)
		s.At = rest
		return
	}
	defined := s.redefine(name)
	defined.value, defined.isLabel = s.assembler.Label(name), true
}

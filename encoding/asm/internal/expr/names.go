package expr

import (
	"slices"
	"strings"
)

// Functions is a [Scope] that also evaluates the functions that depend on the target.
type Functions interface {
	Call(name string, args []int64) (int64, bool)
}

// Relocations is a [Scope] that also has values for names with a suffix, such as "@rel32@lo".
type Relocations interface {
	Relocate(name, suffix string) Value
}

// Origins is a [Scope] that knows why a name has no value.
type Origins interface {
	// Missing returns the undefined name that a name depends on, which may be itself. It is empty if there is none.
	Missing(name string) string
}

func (s *Scanner) failForLackOf(at int, name string) {
	missing := name
	if origins, ok := s.Scope.(Origins); ok {
		missing = origins.Missing(name)
	}
	if s.Err != nil {
		return
	}
	if missing == "" {
		s.FailAt(at, "%.64q has no value here: its definition gives no number", name)
	} else {
		s.FailAt(at, "%.64q has no value here: it must be defined earlier or with -D", missing)
	}
	s.Err.Kind = NoValue
}

func (s *Scanner) symbol() Value {
	start := s.At
	name := s.Name()
	if s.At < len(s.Text) && s.Text[s.At] == '@' {
		return s.relocation(name)
	}
	if isFunction(name) && s.Accept('(') {
		return s.call(name)
	}
	v := s.Scope.Lookup(name)
	if !v.Unknown {
		return v
	}
	if s.unknown = name; strings.HasPrefix(s.Text[s.At:], "(") && s.Err == nil {
		s.FailAt(start, "unknown function %.64q", name)
		s.Err.Kind = Unfamiliar
	}
	return v
}

func (s *Scanner) relocation(name string) Value {
	start := s.At
	for s.Accept('@') {
		s.Word()
	}
	if scope, ok := s.Scope.(Relocations); ok {
		return scope.Relocate(name, strings.ToLower(strings.TrimSpace(s.Text[start:s.At])))
	}
	return Value{Unknown: true}
}

func isFunction(name string) bool {
	return slices.Contains([]string{"max", "min", "or", "alignto", "totalnumvgprs", "extrasgprs", "occupancy", "instprefsize"}, name)
}

// call evaluates the functions with which LLVM sums up the resources of a kernel and its callees.
// Those that depend on the target are left to the scope.
func (s *Scanner) call(name string) Value {
	var args []int64
	var v Value
	for more := true; more; more = s.Accept(',') {
		arg := s.Expression()
		args, v = append(args, arg.N), combine("|", v, arg)
	}
	s.Expect(')')
	switch functions, ok := s.Scope.(Functions); {
	case name == "max":
		v.N = slices.Max(args)
	case name == "min":
		v.N = slices.Min(args)
	case name == "alignto" && len(args) == 2 && args[1] > 0:
		v.N = (args[0] + args[1] - 1) / args[1] * args[1]
	case name == "or":
	case ok:
		v.N, ok = functions.Call(name, args)
		v.Unknown = v.Unknown || !ok
	default:
		v.Unknown = true
	}
	return v
}

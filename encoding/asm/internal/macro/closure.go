package macro

import (
	"slices"
	"strings"

	"github.com/siren/siren/encoding/asm/internal/expr"
)

// A Closure is an expression whose names keep the meaning that they had where it was written.
type Closure struct {
	Place  Place // of the expression, or else of its statement
	stream *Stream
	text   string
	names  map[string]*symbol
}

// Capture returns an expression of the current statement, for evaluation at the end.
func (s *Stream) Capture(text string) *Closure {
	c := &Closure{Place: s.Here(), stream: s, text: text, names: map[string]*symbol{}}
	c.Value()
	return c
}

// CaptureAt is like [Stream.Capture], for a part of the current line.
func (s *Stream) CaptureAt(start, end int) *Closure {
	text := strings.TrimLeft(s.Text[start:end], " \t\r\v")
	c, start := s.Capture(strings.TrimRight(text, " \t\r\v")), end-len(text)
	c.Place = s.Span(start, start+len(c.text))
	return c
}

// Text returns the expression as it was written.
func (c *Closure) Text() string { return c.text }

// Value evaluates the expression with what has been defined so far.
func (c *Closure) Value() expr.Value { return c.evaluate(expr.Scanner{Scope: c}) }

func (c *Closure) evaluate(scanner expr.Scanner) expr.Value {
	scanner.Text = c.text
	v := scanner.Expression()
	v.Unknown = v.Unknown || scanner.Err != nil
	return v
}

// Symbol returns the value of one of the expression's names, or of any other name as it stands now.
func (c *Closure) Symbol(name string) expr.Value {
	if captured := c.names[name]; captured != nil {
		return c.stream.valueOf(captured)
	}
	return c.stream.Lookup(name)
}

// Undefined returns the names in the expression that have no definition, sorted.
func (c *Closure) Undefined() (names []string) {
	for name, captured := range c.names {
		if !captured.isDefined {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// Lookup implements [expr.Scope].
func (c *Closure) Lookup(name string) expr.Value {
	if c.names[name] == nil {
		c.names[name] = c.stream.capture(name)
	}
	return c.stream.valueOf(c.names[name])
}

// Relocate implements [expr.Relocations].
func (c *Closure) Relocate(name, _ string) expr.Value {
	c.Lookup(name)
	return expr.Value{Unknown: true}
}

// Call implements [expr.Functions].
func (c *Closure) Call(name string, args []int64) (int64, bool) { return c.stream.Call(name, args) }

// A Step leads from an address to another by a constant number of bytes, as k+16 does.
type Step struct {
	Section  int
	From, To int64
}

// Steps returns those that the expression takes, and its value if suffixes such as @abs32@lo are left out.
func (c *Closure) Steps() (steps []Step, address expr.Value) {
	var minuend expr.Value // of the latest distance between addresses: a-b+16 steps from a
	address = c.evaluate(expr.Scanner{Scope: unrelocated{c}, OnSum: func(left, right expr.Value, subtracts bool) {
		if left.IsConstant() && !subtracts {
			left, right = right, left
		}
		if left.Section != 0 && right.Section != 0 {
			minuend = left
		} else if left.Section == 0 && left.Placed {
			left = minuend
		}
		if subtracts {
			right.N = -right.N
		}
		if left.Section != 0 && !left.Unknown && right.IsConstant() {
			steps = append(steps, Step{left.Section, left.N, left.N + right.N})
		}
	}})
	return steps, address
}

type unrelocated struct{ *Closure }

func (u unrelocated) Relocate(name, suffix string) expr.Value {
	v := u.Lookup(name)
	v.Unknown = v.Unknown || strings.HasPrefix(suffix, "@got") // what is added to that stays in the table
	return v
}

// A Term is a symbol that an expression adds or subtracts, and that only a linker can place.
type Term struct {
	Name, Suffix string
	Value        expr.Value
	IsSubtracted bool
}

// Terms splits the expression into a constant and symbols. It fails if it does more with them than to add and subtract.
func (c *Closure) Terms() (constant int64, terms []Term, ok bool) {
	p := &probe{Closure: c, raised: -1}
	base := c.evaluate(expr.Scanner{Scope: p})
	constant = base.N
	for p.raised = range p.terms {
		term := p.terms[p.raised]
		change := c.evaluate(expr.Scanner{Scope: p}).N - base.N
		if change != 0 && change != probeStep && change != -probeStep {
			return 0, nil, false
		}
		if term.IsSubtracted = change < 0; change != 0 {
			constant, terms = constant-change/probeStep*term.Value.N, append(terms, term)
		}
	}
	return constant, terms, !base.Unknown
}

// probeStep has bits in every byte, so that a mask or a shift shows.
const probeStep = 0x0123_4567_89ab_cdef

// A probe evaluates an expression with plain numbers for its symbols, to see what a change of one does.
type probe struct {
	*Closure
	terms  []Term
	raised int
}

func (p *probe) Lookup(name string) expr.Value { return p.Relocate(name, "") }

func (p *probe) Relocate(name, suffix string) expr.Value {
	v := p.Closure.Lookup(name)
	if v.IsNumber() && suffix == "" {
		return v
	}
	i := slices.IndexFunc(p.terms, func(t Term) bool { return t.Name == name && t.Suffix == suffix })
	if i < 0 {
		i, p.terms = len(p.terms), append(p.terms, Term{Name: name, Suffix: suffix, Value: v})
	}
	if i == p.raised {
		v.N += probeStep
	}
	return expr.Value{N: v.N}
}

package rdna

import (
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/hazard/internal/trace"
)

// A pattern is a rule of the form: this instruction, then that one, unless something else came between.
// The solver keeps a fact for each occurrence that has begun and has not ended.
type pattern struct {
	rule    diag.Rule
	applies func(*amdgpu.Target) bool

	producers kind
	// start calls begin for each occurrence that the current instruction begins.
	start func(*machine)
	// lasts carries a fact over the current instruction, and reports whether it still holds.
	lasts func(*machine, *fact) bool

	consumers kind
	// check calls violate if the current instruction completes an occurrence.
	check func(*machine, *fact)
	// message says what is wrong. A %s stands for the register.
	message string
	// producerDoes and consumerDoes label the two ends.
	producerDoes, consumerDoes string
	// advice says what to change where there is no cure.
	advice string
}

// A fact is an occurrence of a pattern that is under way.
type fact struct {
	progress
	origin trace.Site
	via    int32 // which of the block's predecessors it came from, or trace.Local
}

// progress is all that tells facts apart. Each pattern says what the fields mean to it.
type progress struct {
	pattern      *pattern
	reg, other   amdgpu.Reg
	count, phase uint8
	basis        diag.Basis
}

// A state is the facts that hold on some path to a point.
type state struct {
	facts []fact
	// primed holds the scalar registers that a VALU has read, where that makes a later write of them a hazard.
	primed scalarSet
}

func (s *state) find(p progress) int {
	for i := range s.facts {
		if f := &s.facts[i]; f.reg == p.reg && f.progress == p {
			return i
		}
	}
	return -1
}

// join adds what arrives from a predecessor, and reports whether that is news.
func (s *state) join(arriving *state, via int32) bool {
	primed, known := s.primed, len(s.facts)
	s.primed = primed.union(arriving.primed)
	for _, f := range arriving.facts {
		if f.via = via; s.find(f.progress) < 0 {
			s.facts = append(s.facts, f)
		}
	}
	return s.primed != primed || len(s.facts) > known
}

// A violation is a completed occurrence.
type violation struct {
	fact
	at       trace.Site
	severity diag.Severity
	cure     cure
}

// A machine runs the patterns over a function.
type machine struct {
	Options
	graph    *trace.Graph
	patterns []*pattern

	entries    []state       // by block
	violations [][]violation // by block
	// planned holds cures that count as applied, though the violations that they cure are still noted.
	planned map[trace.Site]cure
	// onWait, if not nil, sees each wait instruction before it takes effect.
	onWait func()

	state
	step
	site    trace.Site
	current *pattern
	begun   []fact
	dsNops  int             // in a row
	scratch amdgpu.Function // holds the instructions of cures
}

// newMachine returns a machine with the patterns that can occur in a function that has the given kinds.
func newMachine(f *amdgpu.Function, present kind, opts Options) *machine {
	m := &machine{Options: opts, step: step{target: f.Target}, scratch: amdgpu.Function{Target: f.Target}}
	for _, p := range patterns {
		if present&p.producers != 0 && present&p.consumers != 0 && p.applies(f.Target) {
			m.patterns = append(m.patterns, p)
		}
	}
	if len(m.patterns) > 0 {
		m.graph = trace.NewGraph(f)
		m.entries, m.violations = make([]state, len(f.Blocks)), make([][]violation, len(f.Blocks))
		if f.Kind == amdgpu.Callable && f.Target.Generation() >= 12 {
			m.entries[0].primed = allScalars
		}
	}
	return m
}

// solve returns the violations in layout order. After each error it goes on as if the cure had been applied.
func (m *machine) solve() []violation {
	if len(m.patterns) == 0 {
		return nil
	}
	// What is primed decides both what begins and what ends, so facts count only once that is known.
	if first := m.sweep(); len(first) == 0 || !slices.ContainsFunc(m.patterns, primes) {
		return first
	}
	return m.sweep()
}

func primes(p *pattern) bool { return p == &maskWrite || p == &scalarReread }

func (m *machine) sweep() []violation {
	for block := range m.entries {
		m.entries[block].facts = m.entries[block].facts[:0]
	}
	m.graph.Solve(m.walk)
	return slices.Concat(m.violations...)
}

// walk runs a block, and marks the successors that learn something new.
func (m *machine) walk(block int, mark func(int)) {
	m.facts, m.primed = append(m.facts[:0], m.entries[block].facts...), m.entries[block].primed
	m.site, m.dsNops, m.violations[block] = trace.Site{Block: int32(block)}, 0, m.violations[block][:0]
	insts, exits := m.graph.Function.Blocks[block].Insts, m.graph.Exits(m.site)
	for ; ; m.site.Index++ {
		atEnd := int(m.site.Index) == len(insts)
		if atEnd && m.planned != nil {
			m.apply(m.planned[m.site])
		} else if !atEnd {
			m.visit(&insts[m.site.Index])
		}
		for ; len(exits) > 0 && (atEnd || exits[0].Taken && exits[0].After <= m.site.Index+1); exits = exits[1:] {
			if m.entries[exits[0].To].join(&m.state, exits[0].Via) {
				mark(int(exits[0].To))
			}
		}
		if atEnd {
			return
		}
		if m.desc.NeverFallsThrough() {
			m.facts = m.facts[:0]
		}
	}
}

func (m *machine) visit(in *amdgpu.Inst) {
	m.set(in)
	found := &m.violations[m.site.Block]
	earlier := len(*found)
	for i := range m.facts {
		if f := &m.facts[i]; m.is(f.pattern.consumers) {
			f.pattern.check(m, f)
		}
	}
	if len(*found) > earlier || m.planned != nil {
		m.apply(curesOf((*found)[earlier:]).and(m.planned[m.site]))
		m.set(in)
	}
	if m.onWait != nil && !m.wait.IsEmpty() {
		m.onWait()
	}
	m.run()
}

// apply runs the instructions of a cure.
func (m *machine) apply(c cure) {
	for _, in := range c.insts(&m.scratch) {
		m.set(&in)
		m.run()
	}
}

// run carries the state over the current instruction.
func (m *machine) run() {
	if m.kind == 0 {
		return
	}
	kept := 0
	for i := range m.facts {
		f := &m.facts[i]
		phase, basis := f.phase, f.basis
		if !f.pattern.lasts(m, f) {
			continue
		}
		if hasTwin := (f.phase != phase || f.basis != basis) && m.find(f.progress) < kept; hasTwin {
			continue
		}
		if kept != i {
			m.facts[kept] = *f
		}
		kept++
	}
	m.facts = m.facts[:kept]
	for _, m.current = range m.patterns {
		if m.is(m.current.producers) {
			m.current.start(m)
		}
	}
	for _, f := range m.begun {
		if i := m.find(f.progress); i >= 0 {
			m.facts[i] = f
		} else {
			m.facts = append(m.facts, f)
		}
	}
	m.begun = m.begun[:0]
}

// begin starts an occurrence of the current pattern at the current instruction.
func (m *machine) begin(p progress) {
	if p.pattern = m.current; m.Profile.Severity(p.basis) != diag.SeverityOff {
		m.begun = append(m.begun, fact{p, m.site, trace.Local})
	}
}

// violate notes that the current instruction completes an occurrence. The basis counts where it is not Established.
func (m *machine) violate(f *fact, basis diag.Basis, c cure) {
	severity := min(m.Profile.Severity(f.basis), m.Profile.Severity(basis))
	if severity != diag.SeverityOff && !m.skips(&f.pattern.rule, m.Pos) {
		m.violations[m.site.Block] = append(m.violations[m.site.Block], violation{*f, m.site, severity, c})
	}
}

// path returns the edges between the two ends of a violation, the last one first.
func (m *machine) path(v *violation) []flow.Edge {
	if v.via == trace.Local {
		return nil
	}
	return m.graph.Path(v.origin, v.at.Block, func(block int32) int32 {
		facts := m.entries[block].facts
		if i := slices.IndexFunc(facts, func(f fact) bool { return f.pattern == v.pattern && f.origin == v.origin }); i >= 0 {
			return facts[i].via
		}
		return trace.Local
	})
}

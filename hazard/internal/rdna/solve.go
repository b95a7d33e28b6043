package rdna

import (
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/feature"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/hazard/internal/engine"
)

// A pattern is a rule of the form: this instruction, then that one, unless something else came between.
// The solver keeps a fact for each occurrence that has begun and has not ended.
type pattern struct {
	rule    diag.Rule
	applies func(*amdgpu.Target) bool

	// needs, if set, is a kind without which a function cannot have an occurrence.
	needs kind
	// mayOccur, if set, is a closer test of that.
	mayOccur func(*flow.Census) bool
	// atEntry, if set, tells the functions at whose entry an occurrence begins.
	atEntry func(*amdgpu.Function) bool

	producers kind
	// mayStart, if set, is a quick test for the producer at the machine's site, which is not the current instruction yet.
	// It returns false if start would do nothing that matters.
	mayStart func(*machine, *amdgpu.Inst) bool
	// start calls begin for each occurrence that the current instruction begins.
	start func(*machine)
	// lasts carries a fact over the current instruction, and reports whether it still holds.
	lasts func(*machine, *fact) bool

	consumers kind
	// check calls violate if the current instruction completes an occurrence.
	check func(*machine, *fact)
	// arms, if set, tells the earlier read of a register without which a write of it would be no producer.
	arms func(*step, amdgpu.Reg) bool
	// message says what is wrong. A %s stands for the register.
	message string
	// producerDoes and consumerDoes label the two ends.
	producerDoes, consumerDoes string
	// advice says what to change where there is no cure.
	advice string
}

// canOccur reports whether the pattern needs looking for in a function that has the given kinds.
func (p *pattern) canOccur(code *flow.Prepared, present kind, judge engine.Judge) bool {
	hasKinds := (present&p.producers != 0 || p.atEntry != nil) && present&p.consumers != 0 && present&p.needs == p.needs
	return hasKinds && p.applies(code.Function.Target) && (p.mayOccur == nil || p.mayOccur(code.Census())) &&
		(judge.Profile != diag.LLVM22 || !isUnguarded(code.Function, p))
}

// A fact is an occurrence of a pattern that is under way.
type fact struct {
	progress
	origin flow.Site
	trail  engine.Trail
}

// beforeEntry is the origin of a fact that has no producer in the function.
var beforeEntry = flow.Site{Index: -1}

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
	// undisputed holds those of them on which all sources agree.
	undisputed scalarSet
}

func (s *state) find(p progress) int {
	for i := range s.facts {
		if f := &s.facts[i]; f.reg == p.reg && f.progress == p {
			return i
		}
	}
	return -1
}

// A violation is a completed occurrence.
type violation struct {
	fact
	at       flow.Site
	severity diag.Severity
	cure     cure
}

// A machine runs the patterns over a function.
type machine struct {
	engine.Judge
	code      *flow.Prepared
	trails    engine.Trails
	patterns  []*pattern
	producers kind // of any of them

	entries    []state       // by block
	violations [][]violation // by block
	// planned holds cures that count as applied, though the violations that they cure are still noted.
	planned map[flow.Site]cure
	// onWait, if not nil, sees each wait instruction before it takes effect.
	onWait      func()
	armingReads map[write]*amdgpu.Inst

	state
	step
	site    flow.Site
	current *pattern
	begun   []fact
	dsNops  int             // in a row
	scratch amdgpu.Function // holds the instructions of cures
}

// newMachine returns a machine with the patterns that can occur in a function that has the given kinds.
func newMachine(code *flow.Prepared, present kind, judge engine.Judge) *machine {
	f := code.Function
	m := &machine{Judge: judge, code: code, step: step{target: f.Target}, scratch: amdgpu.Function{Target: f.Target}}
	for _, p := range patterns {
		if p.canOccur(code, present, judge) {
			m.patterns, m.producers = append(m.patterns, p), m.producers|p.producers
		}
	}
	if len(m.patterns) > 0 {
		m.entries, m.violations = make([]state, len(f.Blocks)), make([][]violation, len(f.Blocks))
		if f.Kind == amdgpu.Callable && f.Target.HasExtra(feature.SGPRRereadHazard) && !cullsAtCalls(f) {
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

func primes(p *pattern) bool { return p.arms != nil }

func (m *machine) sweep() []violation {
	for block := range m.entries {
		m.entries[block].facts = m.entries[block].facts[:0]
	}
	for _, p := range m.patterns {
		if p.atEntry != nil && p.atEntry(m.code.Function) {
			m.entries[0].facts = append(m.entries[0].facts, fact{progress: progress{pattern: p}, origin: beforeEntry})
		}
	}
	flow.Forward(m.code, m.entries, m)
	return slices.Concat(m.violations...)
}

// Enter starts a block afresh.
func (m *machine) Enter(block int, entry *state) {
	m.state = state{append(m.facts[:0], entry.facts...), entry.primed, entry.undisputed}
	m.desc, m.dsNops, m.violations[block] = nil, 0, m.violations[block][:0]
}

// Transfer runs some instructions.
func (m *machine) Transfer(from flow.Site, end int) {
	insts := m.code.Function.Blocks[from.Block].Insts
	for m.site = from; int(m.site.Index) < end; m.site.Index++ {
		if m.desc != nil && m.desc.NeverFallsThrough() {
			m.facts = m.facts[:0]
		}
		in := &insts[m.site.Index]
		if len(m.facts) > 0 || m.planned != nil || m.onWait != nil || m.mayStart(in) {
			m.visit(in)
		}
	}
}

func (m *machine) mayStart(in *amdgpu.Inst) bool {
	if kind := kindOf(in, in.Desc()); kind&m.producers != 0 {
		for _, p := range m.patterns {
			if kind&p.producers != 0 && (p.mayStart == nil || p.mayStart(m, in)) {
				return true
			}
		}
	}
	return false
}

// Join hands the state along an edge, past a cure that is planned at the end of the block.
func (m *machine) Join(entry *state, e flow.Edge) bool {
	if m.planned != nil && !e.Taken {
		m.apply(m.planned[m.site])
	}
	old := *entry
	entry.primed, entry.undisputed = old.primed.union(m.primed), old.undisputed.union(m.undisputed)
	for _, f := range m.facts {
		if entry.find(f.progress) < 0 {
			f.trail = m.trails.Extend(f.trail, e)
			entry.facts = append(entry.facts, f)
		}
	}
	return entry.primed != old.primed || entry.undisputed != old.undisputed || len(entry.facts) > len(old.facts)
}

func (m *machine) visit(in *amdgpu.Inst) {
	m.set(in)
	if !m.touchesScalars() {
		m.scalars, m.knowsScalars = scalarUse{}, true
	}
	found := &m.violations[m.site.Block]
	earlier := len(*found)
	for i := range m.facts {
		if f := &m.facts[i]; m.is(f.pattern.consumers) {
			f.pattern.check(m, f)
		}
	}
	if len(*found) > earlier || m.planned != nil {
		for _, v := range (*found)[earlier:] {
			if i := m.find(v.progress); v.severity == diag.SeverityNote && i >= 0 {
				m.facts = slices.Delete(m.facts, i, i+1) // it gets no cure, and counts once
			}
		}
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
	if p.pattern = m.current; m.Severity(p.basis) != diag.SeverityOff {
		m.begun = append(m.begun, fact{progress: p, origin: m.site})
	}
}

// violate notes that the current instruction completes an occurrence. The basis counts where it is not Established.
func (m *machine) violate(f *fact, basis diag.Basis, c cure) {
	severity := min(m.Severity(f.basis), m.Severity(basis))
	if severity != diag.SeverityOff && !m.Skips(&f.pattern.rule, m.Inst) {
		m.violations[m.site.Block] = append(m.violations[m.site.Block], violation{*f, m.site, severity, c})
	}
}

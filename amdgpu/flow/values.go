package flow

import "github.com/siren/siren/amdgpu"

// Values says what some registers hold throughout a function. It serves one goroutine at a time.
type Values struct {
	m        *machine
	entries  []state // by block
	ranks    []int32
	needs    needs
	numAsked int // the first cells; the others are their sources
}

// maxStored bounds the values that are kept for the starts of blocks. Past it, nothing is known.
const maxStored = 1 << 21

// Values follows some physical registers, and whatever they are computed from, through arithmetic, copies and spills
// into lanes. With SCC among them, the conditions of branches narrow them too. Its cost grows with their number.
func (p *Prepared) Values(regs ...amdgpu.Reg) *Values {
	m := newMachine(p.Function)
	for _, r := range regs {
		m.addRegister(r)
		m.hasVectors = m.hasVectors || r.Bank()&amdgpu.VectorBanks != 0
	}
	return p.solveValues(m)
}

func (p *Prepared) solveValues(m *machine) *Values {
	if m.hasVectors {
		m.addRegister(p.Function.Target.EXEC())
	}
	var asked cellSet
	numAsked := len(m.slots)
	for cell := range m.slots {
		asked.add(cell)
	}
	followsBranches := m.cellAt(amdgpu.SCC) >= 0
	m.addSources(p.Function.Target, backward(p.Function), false)
	v := &Values{m: m, entries: make([]state, len(p.Succs)), ranks: p.ranks(), numAsked: numAsked}
	v.needs = m.findNeeds(p, asked, func(*amdgpu.Inst) bool { return followsBranches })
	if len(v.entries)*len(m.slots) > 0 && len(v.entries)*len(m.slots) <= maxStored {
		for _, block := range p.Order[p.NumReachable:] {
			v.entries[block].values = make([]Value, len(m.slots))
		}
		v.entries[0] = m.atEntry()
		Forward(p, v.entries, (*valueAnalysis)(v))
	}
	m.at.Block = -1
	return v
}

// ranks returns where each block stands in the graph's order.
func (g *Graph) ranks() []int32 {
	ranks := make([]int32, len(g.Order))
	for rank, block := range g.Order {
		ranks[block] = int32(rank)
	}
	return ranks
}

// At returns what a 32-bit part of one of the registers holds before the instruction at a site. It is fastest in the order of the code.
func (v *Values) At(at Site, r amdgpu.Reg) Value {
	if cell := v.m.cellAt(r); cell < 0 || cell >= v.numAsked || !v.moveTo(at) {
		return Value{}
	}
	return v.m.read(r.Operand(), 0)
}

// moveTo reports whether a path reaches the site.
func (v *Values) moveTo(at Site) bool {
	a := (*valueAnalysis)(v)
	if at.Block != v.m.at.Block || at.Index < v.m.at.Index {
		a.Enter(int(at.Block), &v.entries[at.Block])
	}
	a.Transfer(v.m.at, int(at.Index))
	return v.m.fallsThrough()
}

// A valueAnalysis takes all paths to a block together.
type valueAnalysis Values

func (a *valueAnalysis) Enter(block int, entry *state) {
	a.m.enter(entry, Site{Block: int32(block)}, beforeEntry)
}

func (a *valueAnalysis) Transfer(from Site, end int) { a.m.transferNeeded(&a.needs, from, end) }

func (a *valueAnalysis) Join(entry *state, e Edge) (changed bool) {
	a.m.leave(e.Taken, func() { changed = a.m.join(entry, a.ranks[e.To] <= a.ranks[e.From]) })
	return changed
}

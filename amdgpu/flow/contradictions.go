package flow

import (
	"slices"

	"github.com/siren/siren/amdgpu"
)

// These bound a view without contradictions: the copies of one block, and the instructions in all copies, as a number
// that any function gets, a multiple of its own, and a most. Past them, paths are taken together again.
const maxCopies, baseCopied, copiedPerInst, maxCopied = 32, 1 << 12, 4, 1 << 16

// WithoutContradictions returns a view that lacks paths which cannot run, because they pass one of the given branches
// in a way that earlier branches and constants rule out. In doubt a path stays. It returns p if it finds no such path.
//
// While a large view grows, isEnough is now and then shown a part of it, unless it is nil. A caller that only asks
// whether some paths stay returns true once it sees them, and gets p.
func (p *Prepared) WithoutContradictions(branches map[*amdgpu.Inst]bool, isEnough func(part *Prepared) bool) *Prepared {
	f := p.Function
	x := exploration{p: p, machine: newMachine(f), ranks: p.ranks(), copies: make([][]int, len(f.Blocks))}
	x.namesResults = true
	for in := range backward(f) {
		if r, _ := testedBy(f.Target, in); branches[in] {
			x.addRegister(r)
		}
	}
	if x.addSources(f.Target, backward(f), true); len(x.slots) == 0 {
		return p
	}
	x.needs = x.findNeeds(p, cellSet{}, func(in *amdgpu.Inst) bool { return branches[in] })
	x.budget = f.NumInsts() + min(baseCopied+copiedPerInst*f.NumInsts(), maxCopied)
	x.state = x.atEntry()
	x.arrive(0, false)
	for _, block := range p.Order[p.NumReachable:] {
		clear(x.values)
		x.arrive(block, false)
	}
	for node, nextShown := 0, len(f.Blocks); node < len(x.blocks); node++ {
		if node == nextShown && isEnough != nil {
			if nextShown *= 4; isEnough(x.view()) {
				return p
			}
		}
		x.explore(node)
	}
	if !x.hasPruned {
		return p
	}
	return x.view()
}

// An exploration makes a copy of a block, a node, for each state in which it is reached.
type exploration struct {
	p *Prepared
	*machine
	ranks  []int32
	needs  needs
	copies [][]int // by block, its nodes

	blocks    []int   // by node
	entries   []state // by node
	edges     []Edge
	arriving  state // storage
	budget    int
	hasPruned bool
}

func (x *exploration) view() *Prepared {
	blocks := make([]*amdgpu.Block, len(x.blocks))
	for node, block := range x.blocks {
		blocks[node] = x.f.Blocks[block]
	}
	return NewView(x.f, blocks, x.edges)
}

func (x *exploration) explore(node int) {
	block := x.blocks[node]
	x.enter(&x.entries[node], Site{Block: int32(block)}, x.ranks[block])
	x.p.Walk(x.at, x.transfer, func(e Edge) {
		count := len(x.edges)
		x.leave(e.Taken, func() {
			x.arriving.set(&x.state)
			e.From, e.To = node, x.arrive(e.To, x.ranks[e.To] <= x.ranks[block])
			x.edges = append(x.edges, e)
			x.state, x.arriving = x.arriving, x.state
		})
		x.hasPruned = x.hasPruned || count == len(x.edges)
	})
}

// arrive returns the node for a block in the current state, of which it keeps only what can matter there.
func (x *exploration) arrive(block int, mayLoop bool) int {
	x.forget(block, mayLoop, false)
	find := func() int {
		return slices.IndexFunc(x.copies[block], func(node int) bool {
			known := &x.entries[node]
			return slices.Equal(known.facts, x.facts) && slices.EqualFunc(known.values, x.values, Value.equals)
		})
	}
	i := find()
	if i < 0 && (len(x.copies[block]) >= maxCopies || x.budget <= 0) {
		x.forget(block, mayLoop, true)
		i = find()
	}
	if i >= 0 {
		return x.copies[block][i]
	}
	x.copies[block], x.blocks = append(x.copies[block], len(x.blocks)), append(x.blocks, block)
	x.entries = append(x.entries, state{slices.Clone(x.values), slices.Clone(x.facts)})
	x.budget -= 1 + len(x.f.Blocks[block].Insts)
	return len(x.blocks) - 1
}

// forget drops what no branch asks for and, on the way back to the head of a loop, what the next trip makes anew.
func (x *exploration) forget(block int, mayLoop, everything bool) {
	rank := x.ranks[block]
	isStale := func(s symbol) bool { return everything || mayLoop && s != noSymbol && x.infos[s].born >= rank }
	var held uint64
	for cell := range x.values {
		switch v := &x.values[cell]; {
		case !x.needs.atStart[block].has(cell), everything:
			*v = Value{}
		case isStale(v.symbol) || mayLoop && v.born >= rank:
			*v = Value{}
			fallthrough
		default:
			if _, isNamed := v.identity(); !isNamed {
				v.term, v.born = term{symbol: x.opaque(Site{int32(block), -1}, cell, rank)}, rank
			}
			held |= x.infos[v.symbol].roots
		}
	}
	x.facts = slices.DeleteFunc(x.facts, func(t test) bool {
		return isStale(t.a.symbol) || isStale(t.b.symbol) || (x.infos[t.a.symbol].roots|x.infos[t.b.symbol].roots)&^held != 0
	})
}

package legalize

import (
	"iter"
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/op"
)

// An instID numbers the instructions of a function in layout order.
type instID int32

// A value is a virtual register, under its own number, or one write of SCC or M0.
type value int32

const (
	noValue value = -1
	// mergedValue stands for SCC or M0 where different writes of it meet.
	mergedValue value = -2
)

// A use is one read of a value.
type use struct {
	inst  instID
	place int // in Args, or one of the following
}

// The places of implicit reads and writes.
const (
	sccPlace = -1 - iota
	m0Place
)

// followed are the physical registers whose values are followed like those of virtual ones, by -1-place.
var followed = [...]amdgpu.Reg{amdgpu.SCC, amdgpu.M0}

type followedValues [len(followed)]value

// A dataflow links each value of a function to the instructions that write and read it.
type dataflow struct {
	f     *amdgpu.Function
	graph *flow.Graph

	insts []instFacts
	first []instID // by block, and one more for the end
	facts []valueFacts
}

type instFacts struct {
	*amdgpu.Inst
	before, written followedValues
}

type valueFacts struct {
	writers []instID
	uses    []use
	// isMerged says that a reader of SCC or M0 may see this write or another, depending on the path.
	isMerged bool
}

func newDataflow(f *amdgpu.Function, graph *flow.Graph) *dataflow {
	d := &dataflow{f: f, graph: graph, insts: make([]instFacts, 0, f.NumInsts()), facts: make([]valueFacts, f.NumVirtuals())}
	for _, b := range f.Blocks {
		d.first = append(d.first, instID(len(d.insts)))
		for i := range b.Insts {
			d.insts = append(d.insts, d.describe(&b.Insts[i]))
		}
	}
	d.first = append(d.first, instID(len(d.insts)))
	for k := range followed {
		d.follow(k)
	}
	const usualUses = 2
	writers, uses := make([]instID, len(d.facts)), make([]use, usualUses*len(d.facts))
	for v := range d.facts {
		d.facts[v].writers, d.facts[v].uses = writers[v:v:v+1], uses[usualUses*v:][:0:usualUses]
	}
	for id := range instID(len(d.insts)) {
		for _, v := range d.outputs(id) {
			d.facts[v].writers = append(d.facts[v].writers, id)
		}
		for place, v := range d.inputs(id) {
			d.facts[v].uses = append(d.facts[v].uses, use{id, place})
		}
	}
	return d
}

func (d *dataflow) describe(in *amdgpu.Inst) instFacts {
	facts := instFacts{Inst: in}
	for k, r := range followed {
		facts.written[k] = noValue
		if writes(d.f.Target, in, r) {
			facts.written[k], d.facts = value(len(d.facts)), append(d.facts, valueFacts{})
		}
	}
	return facts
}

func writes(t *amdgpu.Target, in *amdgpu.Inst, r amdgpu.Reg) bool {
	return slices.ContainsFunc(in.Desc().ImplicitDefs(t), r.Overlaps) ||
		slices.ContainsFunc(in.Args, func(o amdgpu.Operand) bool { return o.Is(amdgpu.Def) && r.Overlaps(o.Reg()) })
}

// follow works out which write of a followed register each instruction sees.
func (d *dataflow) follow(k int) {
	entry := slices.Repeat([]value{noValue}, len(d.f.Blocks))
	exit := slices.Clone(entry)
	d.graph.Solve(func(block int, mark func(int)) {
		current := entry[block]
		for id := d.first[block]; id < d.first[block+1]; id++ {
			in := &d.insts[id]
			if in.before[k] = current; in.written[k] != noValue {
				current = in.written[k]
			}
		}
		exit[block] = current
		for _, e := range d.graph.Succs[block] {
			if old := entry[e.To]; current != noValue && current != old && old != mergedValue {
				entry[e.To] = current
				if old != noValue {
					entry[e.To] = mergedValue
				}
				mark(e.To)
			}
		}
	})
	d.markMerged(k, exit)
}

// markMerged marks the writes of a followed register that are read after they meet another.
func (d *dataflow) markMerged(k int, exit []value) {
	visited := make([]bool, len(d.f.Blocks))
	var visit func(block int)
	visit = func(block int) {
		if visited[block] {
			return
		}
		visited[block] = true
		for _, e := range d.graph.Preds[block] {
			if v := exit[e.From]; v == mergedValue {
				visit(e.From)
			} else if v != noValue {
				d.facts[v].isMerged = true
			}
		}
	}
	var regs []amdgpu.Reg
	for block := range d.f.Blocks {
		for _, in := range d.insts[d.first[block]:d.first[block+1]] {
			if in.before[k] != mergedValue {
				break
			}
			if regs = in.AppendUses(regs[:0], d.f.Target); slices.Contains(regs, followed[k]) {
				visit(block)
			}
		}
	}
}

// blockEnd returns the first instruction after the block that holds the given one.
func (d *dataflow) blockEnd(id instID) instID {
	next, _ := slices.BinarySearch(d.first, id+1)
	return d.first[next]
}

// valueAt returns the value that an instruction reads in a place, or a negative one.
func (d *dataflow) valueAt(u use) value {
	in := &d.insts[u.inst]
	if u.place < 0 {
		return in.before[-1-u.place]
	}
	r := in.Args[u.place].Reg()
	if d.f.Class(r) != amdgpu.NoClass {
		return value(r.Number())
	}
	if k := slices.Index(followed[:], r); k >= 0 {
		return in.before[k]
	}
	return noValue
}

func (d *dataflow) operandAt(u use) amdgpu.Operand {
	if u.place < 0 {
		return followed[-1-u.place].Operand()
	}
	return d.insts[u.inst].Args[u.place]
}

// inputs yields the places and values that an instruction reads.
func (d *dataflow) inputs(id instID) iter.Seq2[int, value] {
	return func(yield func(int, value) bool) {
		in := &d.insts[id]
		var implicit [len(followed)]bool
		for k, r := range followed {
			implicit[k] = slices.Contains(in.Desc().ImplicitUses(d.f.Target), r)
		}
		for place, o := range in.Args {
			if !o.IsReg() || o.Is(amdgpu.Def|amdgpu.DebugUse) {
				continue
			}
			if k := slices.Index(followed[:], o.Reg()); k >= 0 && (o.Is(amdgpu.Implicit) || o.Reg() == amdgpu.SCC) {
				implicit[k] = true
			} else if v := d.valueAt(use{id, place}); v >= 0 && !yield(place, v) {
				return
			}
		}
		for k, v := range in.before {
			if implicit[k] && v >= 0 && !yield(-1-k, v) {
				return
			}
		}
	}
}

// reads reports whether an instruction reads SCC or M0 without naming it.
func (d *dataflow) reads(u use) bool {
	for place := range d.inputs(u.inst) {
		if place == u.place {
			return true
		}
	}
	return false
}

// outputs yields the places and values that an instruction writes.
func (d *dataflow) outputs(id instID) iter.Seq2[int, value] {
	return func(yield func(int, value) bool) {
		in := &d.insts[id]
		for place, o := range in.Args {
			if o.Is(amdgpu.Def) && d.f.Class(o.Reg()) != amdgpu.NoClass && !yield(place, value(o.Reg().Number())) {
				return
			}
		}
		for k, v := range in.written {
			if v != noValue && !yield(-1-k, v) {
				return
			}
		}
	}
}

// writerOf returns the only instruction that writes a virtual register, or nil.
func (d *dataflow) writerOf(o amdgpu.Operand) *amdgpu.Inst {
	if r := o.Reg(); r.IsVirtual() && r.Number() < d.f.NumVirtuals() && len(d.facts[r.Number()].writers) == 1 {
		return d.insts[d.facts[r.Number()].writers[0]].Inst
	}
	return nil
}

// constantIn returns the constant that an operand is, or that was moved into it.
func (d *dataflow) constantIn(o amdgpu.Operand) (amdgpu.Operand, bool) {
	if in := d.writerOf(o); in != nil && o.Sub == amdgpu.Whole && in.Args[0].Sub == amdgpu.Whole {
		switch in.Op {
		case op.S_MOV_B32, op.S_MOV_B64, op.S_MOV_B64_IMM_PSEUDO, op.V_MOV_B32_e32, op.V_MOV_B64_PSEUDO:
			o = in.Args[1]
		}
	}
	return o.Value(), o.IsImm()
}

package flow

import (
	"cmp"
	"slices"
	"sort"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/op"
)

const wordSize = 4

// Code is a flat run of instructions, as a reader finds it.
//
// A branch names its target by its encoded offset, as a constant; or by the block ID i, for Labels[i]; or by a symbol
// that lies outside the run.
type Code struct {
	Insts []amdgpu.Inst
	// Addresses holds where each instruction starts, in rising order, and then where the last one ends.
	// If it is nil, the instructions follow each other from 0.
	Addresses []uint64
	Labels    []Label
	// Entry is the index of the instruction at which execution starts. If it is not 0, it has a label, nothing falls
	// into it or off the end, and the code before it is laid out last.
	Entry int
	// GOT holds the addresses that the loader puts in the global offset table, by the addresses of their slots.
	GOT map[uint64]uint64
	// Leaves, if set, hears of each place outside the run that a call, or a jump through registers, is found to reach.
	Leaves func(from int, to Destination)
	// Buffers, if set, spares [Resolve] some memory by keeping it from one call to the next.
	Buffers *Buffers
}

// Buffers are what [Resolve] needs only while it runs. The zero value is ready to use.
type Buffers struct {
	starts    []bool
	branches  []branch
	entrances []entrance
}

// A Label names the place before an instruction, or after the last.
type Label struct {
	Index int
	Name  string
	Pos   diag.Pos
}

// Resolve fills a function that has no blocks yet with the code, whose instructions it keeps and edits.
// The function's Target and Kind must be set. Labels[i] becomes the block with ID i.
//
// Branches get blocks for targets. Jumps and calls through registers are followed by their values: those that
// stay in the function get the flag [amdgpu.Local], a jump to another function gets [amdgpu.TailCall], and a return
// becomes S_SETPC_B64_return. What s_setvskip may skip gets an edge around it. An indexed register whose index is known
// is added as an implicit operand; for any other, see [amdgpu.Inst.Reach]. Whatever is left gets [amdgpu.Unresolved]; see [Unresolved].
func Resolve(f *amdgpu.Function, code Code) {
	if code.Buffers == nil {
		code.Buffers = new(Buffers)
	}
	r := &resolver{Code: code, function: f, starts: zeroed(code.Buffers.starts, len(code.Insts)+1), branches: code.Buffers.branches[:0], targets: map[int][]int{}}
	defer func() { code.Buffers.starts, code.Buffers.branches = r.starts, r.branches }()
	if len(r.Addresses) != len(r.Insts)+1 {
		r.layOut()
	}
	r.Entry = min(max(r.Entry, 0), len(r.Insts))
	for label := range r.Labels {
		r.starts[r.labelIndex(label)] = true
	}
	jumps, hasIndexing := r.scan()
	found := r.followJumps(jumps)
	r.makeBlocks()
	if found != nil {
		found.findSubroutines()
	}
	r.putEntryFirst()
	resolveVGPRMSBs(f)
	if hasIndexing {
		resolveIndexing(f)
	}
}

// scan finds where blocks start, and returns the jumps and calls that need a search.
func (r *resolver) scan() (jumps []int, hasIndexing bool) {
	var straight [1 << 8]op.Code // opcodes that leave control alone, as most do
	for i := nextOutside(r.Insts, 0, &straight); i < len(r.Insts); i = nextOutside(r.Insts, i+1, &straight) {
		switch in := &r.Insts[i]; {
		case in.Op == op.S_GETPC_B64:
			r.readsPC = true
		case in.Op == op.S_SETVSKIP:
			r.bypassSkipped(i)
		case isIndirect(in), in.Op == op.S_CALL_B64:
			jumps = append(jumps, i)
			r.findTarget(i)
		case in.Op == op.S_CBRANCH_I_FORK, in.Op == op.S_CBRANCH_G_FORK, in.Op == op.S_CBRANCH_JOIN:
			in.Flags |= amdgpu.Unresolved
			r.findTarget(i)
		case in.Op == op.S_RFE_B64, in.Op == op.S_RFE_RESTORE_B64:
			r.leadTo(i, nil)
		case in.Desc().IsTerminator():
			r.starts[i+1] = true
			r.findTarget(i)
		case len(in.Args) >= len(in.Desc().Operands()):
			straight[uint8(in.Op)] = in.Op
			fallthrough
		default:
			hasIndexing = hasIndexing || in.Op == op.S_SET_GPR_IDX_ON || indexedByM0(in) != 0
		}
	}
	return jumps, hasIndexing
}

// nextOutside returns the position of the first instruction from i on whose opcode a table lacks, or their number.
func nextOutside(insts []amdgpu.Inst, i int, table *[1 << 8]op.Code) int {
	for i < len(insts) && table[uint8(insts[i].Op)] == insts[i].Op {
		i++
	}
	return i
}

// A resolver goes by the indices of instructions. The index after the last stands for the end of the code.
type resolver struct {
	Code
	function *amdgpu.Function
	readsPC  bool
	starts   []bool        // whether a block starts here
	branches []branch      // in the order of the code
	targets  map[int][]int // the successors of each instruction whose block must list them

	labelIndices map[string]int // built when a symbol is first met
}

// A branch is an operand that names an instruction.
type branch struct{ from, operand, to int }

func (r *resolver) layOut() {
	r.Addresses = make([]uint64, len(r.Insts)+1)
	for i := range r.Insts {
		r.Addresses[i+1] = r.Addresses[i] + uint64(max(r.function.Target.Size(&r.Insts[i]), wordSize))
	}
}

// indexAt finds an instruction by the low word of its address.
func (r *resolver) indexAt(address uint32) (int, bool) {
	first := r.Addresses[0]
	return slices.BinarySearch(r.Addresses, first+uint64(address-uint32(first)))
}

func (r *resolver) labelIndex(label int) int { return min(max(r.Labels[label].Index, 0), len(r.Insts)) }

// findTarget notes where an instruction's branch operand leads, if it has one.
func (r *resolver) findTarget(from int) {
	in := &r.Insts[from]
	operand := in.Desc().TargetIndex()
	if operand < 0 || operand >= len(in.Args) {
		return
	}
	to, found := 0, false
	switch o := in.Args[operand]; o.Kind {
	case amdgpu.KindImm:
		to, found = r.indexAt(r.branchAddress(from, o))
	case amdgpu.KindBlock:
		if found = o.Block() >= 0 && int(o.Block()) < len(r.Labels); found {
			to = r.labelIndex(int(o.Block()))
		}
	}
	switch {
	case found && (in.Op != op.S_CALL_B64 || r.isSubroutine(to)):
		r.starts[to] = true
		r.branches = append(r.branches, branch{from, operand, to})
	case in.Op != op.S_CALL_B64:
		in.Flags |= amdgpu.Unresolved
	}
}

func (r *resolver) branchAddress(from int, offset amdgpu.Operand) uint32 {
	return uint32(r.Addresses[from]) + wordSize + uint32(int16(offset.Imm()))*wordSize
}

// isSubroutine reports whether a call to this place is not the function calling itself, or the one after it.
func (r *resolver) isSubroutine(index int) bool {
	return index < len(r.Insts) && (index != r.Entry || r.function.Kind != amdgpu.Callable)
}

func (r *resolver) branchTarget(from int) (to int, found bool) {
	i, found := slices.BinarySearchFunc(r.branches, from, func(b branch, from int) int { return b.from - from })
	if !found {
		return 0, false
	}
	return r.branches[i].to, true
}

// leadTo ends a block with the instruction, and gives it exactly these successors.
func (r *resolver) leadTo(from int, targets []int) {
	r.starts[from+1], r.targets[from] = true, targets
	for _, to := range targets {
		r.starts[to] = true
	}
}

// bypassSkipped adds the path on which the vector instructions after an s_setvskip do nothing.
// An edge says that exactly only if they form one run, in straight code.
func (r *resolver) bypassSkipped(from int) {
	in := &r.Insts[from]
	value, bit := in.Arg(arg.Src0), in.Arg(arg.Src1)
	if value.IsImm() && (value.Imm() == 0 || bit.IsImm() && uint32(value.Imm())>>(bit.Imm()&31)&1 == 0) {
		return
	}
	var first, end, count int
	var hasBranch, hasMemory bool
	for i := from + 1; i < len(r.Insts) && r.Insts[i].Op != op.S_SETVSKIP; i++ {
		d := r.Insts[i].Desc()
		hasBranch = hasBranch || d.IsBranch() || d.IsCall()
		if !d.IsScalarUnit() {
			first, end, count = cmp.Or(first, i), i+1, count+1
			hasMemory = hasMemory || d.IsVMEM() || d.IsDS()
		}
	}
	switch {
	case count > 0 && count == end-first && !hasBranch && !r.Insts[first-1].Desc().IsTerminator():
		r.leadTo(first-1, []int{first, end})
	case hasMemory:
		in.Flags |= amdgpu.Unresolved
	}
}

func (r *resolver) makeBlocks() {
	f := r.function
	count := lo.Count(r.starts, true) + 2 // with the first and the last, which are not settled yet
	f.Blocks = slices.Grow(f.Blocks, count+len(r.Labels))
	labelled := make(map[int][]*amdgpu.Block, len(r.Labels))
	for i, label := range r.Labels {
		b, index := f.NewBlock(), r.labelIndex(i)
		b.Label, b.Pos = label.Name, label.Pos
		labelled[index] = append(labelled[index], b)
	}
	end := len(r.Insts)
	r.starts[end] = labelled[end] != nil || r.isTarget(end)
	r.starts[0] = true
	layout, entrances := make([]*amdgpu.Block, 0, count+len(r.Labels)), slices.Grow(r.Buffers.entrances[:0], count)
	for start, next := 0, 0; start <= end && r.starts[start]; start = next {
		for next = start + 1; next < end && !r.starts[next]; {
			next++
		}
		first := len(layout)
		if layout = append(layout, labelled[start]...); len(layout) == first {
			layout = append(layout, f.NewBlock())
		}
		layout[len(layout)-1].Insts = slices.Clip(r.Insts[start:min(next, end)])
		entrances = append(entrances, entrance{start, layout[first].ID})
	}
	f.Blocks, r.Buffers.entrances = layout, entrances
	r.link(func(index int) amdgpu.BlockID {
		return entrances[sort.Search(len(entrances)-1, func(i int) bool { return entrances[i].index >= index })].block
	})
}

// An entrance is the first block that starts at an instruction.
type entrance struct {
	index int
	block amdgpu.BlockID
}

func (r *resolver) putEntryFirst() {
	blocks, first := r.function.Blocks, 0
	for skipped := 0; skipped < r.Entry; first++ {
		skipped += len(blocks[first].Insts)
	}
	if first > 0 {
		r.function.Blocks = slices.Concat(blocks[first:], blocks[:first])
	}
}

func (r *resolver) isTarget(index int) bool {
	for _, targets := range r.targets {
		if slices.Contains(targets, index) {
			return true
		}
	}
	return slices.ContainsFunc(r.branches, func(b branch) bool { return b.to == index })
}

// link turns the indices of instructions into the blocks that start there.
func (r *resolver) link(blockAt func(index int) amdgpu.BlockID) {
	for _, b := range r.branches {
		if o := &r.Insts[b.from].Args[b.operand]; o.Kind != amdgpu.KindBlock {
			*o = blockAt(b.to).Operand()
			r.Insts[b.from].Flags |= amdgpu.NumericTarget
		}
	}
	last := -1
	for _, b := range r.function.Blocks {
		last += len(b.Insts)
		if targets, listed := r.targets[last]; listed && len(b.Insts) > 0 {
			b.Succs = make([]amdgpu.BlockID, len(targets))
			for i, to := range targets {
				b.Succs[i] = blockAt(to)
			}
		}
	}
}

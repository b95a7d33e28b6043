package asm

import (
	"slices"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/op"
)

// A distance is a constant that is added to the program counter, or to an address that was derived from it.
type distance struct {
	function     *amdgpu.Function
	origin, user *amdgpu.Inst // the s_getpc_b64, and the instruction that has the constant
	operand      int
	from, to     int64          // the addresses before and after the addition, as they were read
	symbol       *amdgpu.Symbol // instead of from and to: a relocation whose offset makes up for the way from origin
}

// A tracer follows the low word of the program counter from register to register.
type tracer struct {
	*File
	function  *amdgpu.Function
	graph     *flow.Graph
	origin    *amdgpu.Inst
	seen      map[trace]bool
	steps     int
	distances []distance
	escape    *amdgpu.Inst   // the first that reaches an unknown place from an address among the instructions
	addresses map[int64]bool // of the function's instructions
}

// A trace is a register that holds an address before an instruction.
type trace struct {
	block, index int
	reg          amdgpu.Reg
	address      int64
	isInexact    bool // whether something unknown has been added to it
}

// maxTraceSteps limits the instructions that are looked at for one function.
const maxTraceSteps = 1 << 25

// findDistances fails for a function whose jumps depend on the layout in a way that it cannot follow.
func (f *File) findDistances(functions []*amdgpu.Function) ([]distance, error) {
	t := &tracer{File: f}
	for _, function := range functions {
		t.function, t.graph, t.addresses, t.steps = function, nil, nil, 0
		for position, b := range function.Blocks {
			for i := range b.Insts {
				if in := &b.Insts[i]; in.Op == op.S_GETPC_B64 && f.isInstruction(in.Pos) && !t.findRelocations(b.Insts[i:]) {
					t.follow(in, position, i)
				}
			}
		}
		if t.graph == nil || !f.isResized(function) {
			continue
		}
		for in := range flow.Unresolved(function) {
			if in.Op == op.S_SETPC_B64 || in.Op == op.S_SWAPPC_B64 {
				return nil, f.errorAt(in.Pos, "this jump may depend on the distances between instructions, which the edits would change")
			}
		}
		if t.steps > maxTraceSteps {
			return nil, f.errorAt(t.origin.Pos, "this address has too many uses to keep them right after the edits")
		}
	}
	if t.escape != nil && slices.ContainsFunc(functions, f.isResized) {
		return nil, f.errorAt(t.escape.Pos, "this uses an address in the code, with an offset that may span the edits and cannot be rewritten")
	}
	return t.distances, nil
}

// isResized reports whether the instructions of a function no longer fill exactly the room that they had.
func (f *File) isResized(function *amdgpu.Function) bool {
	var previous diag.Pos
	for in := range instructions(function) {
		if !f.isInstruction(in.Pos) || int(f.sites[in.Pos].size) != max(function.Target.Size(in), wordSize) ||
			previous != 0 && slices.ContainsFunc(f.sites[min(previous+1, in.Pos):in.Pos], site.isInstruction) {
			return true
		}
		previous = in.Pos
	}
	return false
}

// findRelocations notes the relocations that go with the s_getpc_b64 at the start of a run, and reports whether it has any.
// A pass that has changed one is trusted to have kept it right.
func (t *tracer) findRelocations(run []amdgpu.Inst) (found bool) {
	const maxGap = 16
	for i := 1; i < min(len(run), maxGap) && run[i].Op != op.S_GETPC_B64; i++ {
		in := &run[i]
		e, ok := t.expressions[in.Pos]
		symbol := parseSymbol(e.text)
		if !ok || symbol.Relocation == amdgpu.NoRelocation || symbol.Relocation >= amdgpu.Abs32Lo {
			continue
		}
		if found = true; !in.Is(amdgpu.Rewritten) {
			t.distances = append(t.distances, distance{function: t.function, origin: &run[0], user: in, operand: e.operand, symbol: &symbol})
		}
	}
	return found
}

func (t *tracer) follow(origin *amdgpu.Inst, block, index int) {
	if t.graph == nil {
		t.graph, t.addresses = flow.NewGraph(t.function), map[int64]bool{}
		for in := range instructions(t.function) {
			if t.isInstruction(in.Pos) {
				t.addresses[t.addressOf(in.Pos)] = true
			}
		}
	}
	t.origin, t.seen = origin, map[trace]bool{}
	work := []trace{{block, index + 1, origin.Args[0].Reg().Resize(1), t.addressOf(origin.Pos) + wordSize, false}}
	for len(work) > 0 && t.steps <= maxTraceSteps {
		next := work[len(work)-1]
		if work = work[:len(work)-1]; !t.seen[next] {
			t.seen[next] = true
			work = t.walk(work, next)
		}
	}
}

// walk follows a register to the end of its block, and adds to the work what comes of it.
func (t *tracer) walk(work []trace, at trace) []trace {
	const stepsPerBlock = 8
	t.steps += stepsPerBlock
	insts := t.function.Blocks[at.block].Insts
	var defs []amdgpu.Reg
	for i := at.index; i < len(insts); i++ {
		t.steps++
		in := &insts[i]
		if next, ok := t.derive(in, at); ok {
			next.index, next.reg = i+1, in.Args[0].Reg().Resize(1)
			work = append(work, next)
		}
		if defs = in.AppendDefs(defs[:0], t.function.Target); slices.ContainsFunc(defs, at.reg.Overlaps) {
			return work
		}
	}
	for _, e := range t.graph.Succs[at.block] {
		work = append(work, trace{e.To, 0, at.reg, at.address, at.isInexact})
	}
	return work
}

// derive notes how an instruction uses the traced address, and returns the address that it computes from it, if any.
func (t *tracer) derive(in *amdgpu.Inst, at trace) (trace, bool) {
	d := in.Desc()
	source := slices.IndexFunc(in.Args, func(o amdgpu.Operand) bool { return !o.Is(amdgpu.Def) && o.Reg().Resize(1) == at.reg })
	switch {
	case source < 0, d.Base() == op.V_WRITELANE_B32: // which is how a return address is spilled
		return at, false
	case d.IsSMEM():
		t.noteAccess(in, at)
		return at, false
	case !d.IsSALU():
		t.noteEscape(in, at.address)
		return at, false
	case d.NumResults() == 0 || d.IsCall():
		return at, false
	}
	switch in.Op {
	case op.S_MOV_B32, op.S_MOV_B64, op.S_CMOV_B32, op.S_CMOV_B64, op.S_CSELECT_B32, op.S_CSELECT_B64:
		return at, true
	}
	sign, constant := signOf(in.Op), slices.IndexFunc(in.Args, amdgpu.Operand.IsImm)
	if at.isInexact || sign == 0 || constant < 0 || sign < 0 && constant < source || !t.isInstruction(in.Pos) {
		at.isInexact = true
		return at, true
	}
	value := int64(int32(in.Args[constant].Imm()))
	if in.Op == op.S_ADDK_I32 {
		value = int64(int16(value))
	}
	at.address = t.noteDistance(in, constant, at.address, sign*value)
	return at, at.address >= 0 && at.address <= t.endOf(t.origin.Pos)
}

// noteAccess handles a scalar load, whose offset is a distance like any other.
func (t *tracer) noteAccess(in *amdgpu.Inst, at trace) {
	offset, index := in.Desc().Index(arg.Offset), in.Arg(arg.SOffset).Reg()
	if offset >= 0 && in.Args[offset].IsImm() && !at.isInexact && t.isInstruction(in.Pos) {
		at.address = t.noteDistance(in, offset, at.address, in.Args[offset].Imm()*bytesPerUnit(t.function.Target, in))
	}
	if at.isInexact || index != amdgpu.NoReg && !index.IsNull() {
		t.noteEscape(in, at.address)
	}
}

func (t *tracer) noteDistance(in *amdgpu.Inst, operand int, from, length int64) (to int64) {
	// An expression of labels looks after itself.
	if _, isSymbolic := t.expressions[in.Pos]; !isSymbolic {
		t.distances = append(t.distances, distance{function: t.function, origin: t.origin, user: in, operand: operand, from: from, to: from + length})
	}
	return from + length
}

// noteEscape passes over an address that has already reached a table: what is added to it stays within that.
func (t *tracer) noteEscape(in *amdgpu.Inst, address int64) {
	if t.escape == nil && t.addresses[address] {
		t.escape = in
	}
}

// bytesPerUnit returns how far an instruction moves an address for each 1 in its constant.
func bytesPerUnit(t *amdgpu.Target, in *amdgpu.Inst) int64 {
	if in.Desc().IsSMEM() {
		return lo.Ternary[int64](t.Generation() < 8, wordSize, 1)
	}
	return signOf(in.Op)
}

func signOf(code op.Code) int64 {
	switch code {
	case op.S_ADD_U32, op.S_ADD_I32, op.S_ADDK_I32, op.S_ADD_U64:
		return 1
	case op.S_SUB_U32, op.S_SUB_I32, op.S_SUB_U64:
		return -1
	}
	return 0
}

// endOf returns the size of the section that holds a site.
func (f *File) endOf(pos diag.Pos) int64 { return int64(f.sectionSizes[f.sites[pos].section-1]) }

// correctDistances gives each constant the value that the new layout asks for.
func (l *layout) correctDistances(distances []distance) error {
	wanted := map[*amdgpu.Operand]int64{}
	for _, d := range distances {
		o := &d.user.Args[d.operand]
		counter, oldCounter := l.address(d.origin)+wordSize, l.original.addressOf(d.origin.Pos)+wordSize
		if d.symbol != nil {
			l.correctRelocation(d, l.address(d.user)-counter-(l.original.addressOf(d.user.Pos)-oldCounter))
			continue
		}
		from := lo.Ternary(d.from == oldCounter, counter, l.moved(d.origin, d.from))
		value := (l.moved(d.origin, d.to) - from) / bytesPerUnit(d.function.Target, d.user)
		if d.user.Desc().IsSMEM() && !d.function.Target.FieldRange(d.user.Op, arg.Offset).Contains(value) {
			return l.original.errorAt(d.user.Pos, "after the edits this offset no longer reaches")
		}
		if earlier, ok := wanted[o]; ok && earlier != value {
			return l.original.errorAt(d.user.Pos, "this distance is added to several addresses, which the edits would move by different amounts")
		}
		wanted[o] = value
		if bits := lo.Ternary(d.user.Op == op.S_ADDK_I32, 16, 32); (value-o.Imm())<<(64-bits) != 0 {
			o.Set(amdgpu.Imm(value))
			d.user.Flags |= amdgpu.Rewritten
			l.isSettled = false
		}
	}
	return nil
}

func (l *layout) correctRelocation(d distance, growth int64) {
	symbol, o := *d.symbol, &d.user.Args[d.operand]
	symbol.Offset += growth
	if written := l.result.expressions[l.twins[d.user].Pos]; parseSymbol(written.text) != symbol {
		o.Set(d.function.NewSymbol(symbol))
		d.user.Flags |= amdgpu.Rewritten
		l.isSettled = false
	}
}

package asm

import (
	"slices"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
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
}

// A trace is a register that holds an address before an instruction.
type trace struct {
	block, index int
	reg          amdgpu.Reg
	address      int64
}

// maxTraceSteps limits the instructions that are looked at for one function.
const maxTraceSteps = 1 << 25

// findDistances fails for a function whose jumps depend on the layout in a way that it cannot follow.
func (f *File) findDistances(functions []*amdgpu.Function) ([]distance, error) {
	t := &tracer{File: f}
	for _, function := range functions {
		t.function, t.graph, t.steps = function, nil, 0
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
		t.graph = flow.NewGraph(t.function)
	}
	t.origin, t.seen = origin, map[trace]bool{}
	work := []trace{{block, index + 1, origin.Args[0].Reg().Resize(1), t.addressOf(origin.Pos) + wordSize}}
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
		if address, ok := t.derive(in, at); ok {
			work = append(work, trace{at.block, i + 1, in.Args[0].Reg().Resize(1), address})
		}
		if defs = in.AppendDefs(defs[:0], t.function.Target); slices.ContainsFunc(defs, at.reg.Overlaps) {
			return work
		}
	}
	for _, e := range t.graph.Succs[at.block] {
		work = append(work, trace{e.To, 0, at.reg, at.address})
	}
	return work
}

// derive returns the address that an instruction computes from the traced one, if it does.
func (t *tracer) derive(in *amdgpu.Inst, at trace) (int64, bool) {
	if !in.Desc().IsSALU() || len(in.Args) < 2 {
		return 0, false
	}
	source := 1 + slices.IndexFunc(in.Args[1:], func(o amdgpu.Operand) bool { return o.Reg().Resize(1) == at.reg })
	constant := slices.IndexFunc(in.Args, amdgpu.Operand.IsImm)
	if source == 0 {
		return 0, false
	}
	switch in.Op {
	case op.S_MOV_B32, op.S_MOV_B64, op.S_CMOV_B32, op.S_CMOV_B64, op.S_CSELECT_B32, op.S_CSELECT_B64:
		return at.address, true
	}
	sign := signOf(in.Op)
	if sign == 0 || constant < 0 || sign < 0 && constant < source || !t.isInstruction(in.Pos) {
		return 0, false
	}
	value := int64(int32(in.Args[constant].Imm()))
	if in.Op == op.S_ADDK_I32 {
		value = int64(int16(value))
	}
	to := at.address + sign*value
	// An expression of labels looks after itself.
	if _, isSymbolic := t.expressions[in.Pos]; !isSymbolic {
		t.distances = append(t.distances, distance{origin: t.origin, user: in, operand: constant, from: at.address, to: to})
	}
	return to, to >= 0 && to <= t.endOf(t.origin.Pos)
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
		value := signOf(d.user.Op) * (l.moved(d.origin, d.to) - from)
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

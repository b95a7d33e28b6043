package asm

import (
	"cmp"
	"slices"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/encoding/internal/distance"
)

// A span is a distance in a function, or else a relocation whose offset makes up for the way from its origin.
type span struct {
	distance.Distance
	function *amdgpu.Function
	symbol   *amdgpu.Symbol
}

// A tracer collects the spans of a file.
type tracer struct {
	*File
	function  *amdgpu.Function
	distances []span
}

// Address implements [distance.Source].
func (t *tracer) Address(in *amdgpu.Inst) (int64, bool) {
	if !t.isInstruction(in.Pos) {
		return 0, false
	}
	return t.addressOf(in.Pos), true
}

// IsSymbolic implements [distance.Source].
func (t *tracer) IsSymbolic(in *amdgpu.Inst) bool {
	_, isSymbolic := t.expressions[in.Pos]
	return isSymbolic
}

// InSection implements [distance.Source].
func (t *tracer) InSection(in *amdgpu.Inst, address int64) bool {
	return address >= 0 && address <= t.endOf(in.Pos)
}

// maxAddressLength bounds the instructions from an s_getpc_b64 to the last that completes its address.
const maxAddressLength = 16

// findDistances fails for a function whose jumps depend on the layout in a way that it cannot follow.
func (f *File) findDistances(functions []*amdgpu.Function) ([]span, error) {
	t := &tracer{File: f}
	var escape *amdgpu.Inst
	for _, t.function = range functions {
		found, err := t.trace()
		if err != nil {
			return nil, err
		}
		for _, d := range found.Distances {
			t.distances = append(t.distances, span{Distance: d, function: t.function})
		}
		escape = cmp.Or(escape, t.firstAmongCode(found.Escapes))
	}
	if escape != nil && slices.ContainsFunc(functions, f.isResized) {
		return nil, f.errorAt(escape.Pos, "this uses an address in the code, with an offset that may span the edits and cannot be rewritten")
	}
	return t.distances, nil
}

func (t *tracer) trace() (*distance.Tracer, error) {
	found := &distance.Tracer{Source: t, Function: t.function}
	var exhausted *amdgpu.Inst
	for position, b := range t.function.Blocks {
		for i := range b.Insts {
			if in := &b.Insts[i]; in.Op == op.S_GETPC_B64 && t.isInstruction(in.Pos) && !t.findRelocations(b.Insts[i:]) && !found.Follow(position, i) {
				exhausted = in
			}
		}
	}
	if found.Graph == nil || !t.isResized(t.function) {
		return found, nil
	}
	for in := range flow.Unresolved(t.function) {
		if in.Op == op.S_SETPC_B64 || in.Op == op.S_SWAPPC_B64 {
			return nil, t.errorAt(in.Pos, "this jump may depend on the distances between instructions, which the edits would change")
		}
	}
	if exhausted != nil {
		return nil, t.errorAt(exhausted.Pos, "this address has too many uses to keep them right after the edits")
	}
	return found, nil
}

// firstAmongCode passes over an address that has already reached a table: what is added to it stays within that.
func (t *tracer) firstAmongCode(escapes []distance.Escape) *amdgpu.Inst {
	if len(escapes) == 0 {
		return nil
	}
	addresses := map[int64]bool{}
	for in := range instructions(t.function) {
		if address, isRead := t.Address(in); isRead {
			addresses[address] = true
		}
	}
	first, _ := lo.Find(escapes, func(e distance.Escape) bool { return addresses[e.Address] })
	return first.Inst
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
	for i := 1; i < min(len(run), maxAddressLength) && run[i].Op != op.S_GETPC_B64; i++ {
		in := &run[i]
		e, ok := t.expressions[in.Pos]
		if !ok {
			continue
		}
		symbol := parseSymbol(e.Text())
		if symbol.Relocation == amdgpu.NoRelocation || symbol.Relocation >= amdgpu.Abs32Lo {
			continue
		}
		if found = true; !in.Is(amdgpu.Rewritten) {
			t.distances = append(t.distances, span{distance.Distance{Origin: &run[0], User: in, Operand: e.operand}, t.function, &symbol})
		}
	}
	return found
}

// endOf returns the size of the section that holds a site.
func (f *File) endOf(pos diag.Pos) int64 {
	return int64(f.reader.sections[f.sites[pos].section-1].address)
}

// correctDistances gives each constant the value that the new layout asks for.
func (l *layout) correctDistances(distances []span) error {
	wanted := map[*amdgpu.Operand]int64{}
	for _, d := range distances {
		o := &d.User.Args[d.Operand]
		counter, oldCounter := l.address(d.Origin)+wordSize, l.original.addressOf(d.Origin.Pos)+wordSize
		if d.symbol != nil {
			l.correctRelocation(d, l.address(d.User)-counter-(l.original.addressOf(d.User.Pos)-oldCounter))
			continue
		}
		from := lo.Ternary(d.From == oldCounter, counter, l.moved(l.original.sites[d.Origin.Pos].section, d.From))
		value := d.Constant(from, l.moved(l.original.sites[d.Origin.Pos].section, d.To))
		if d.User.Desc().IsSMEM() && !d.function.Target.FieldRange(d.User.Op, arg.Offset).Contains(value) {
			return l.original.errorAt(d.User.Pos, "after the edits this offset no longer reaches")
		}
		if earlier, ok := wanted[o]; ok && earlier != value {
			return l.original.errorAt(d.User.Pos, "this distance is added to several addresses, which the edits would move by different amounts")
		}
		wanted[o] = value
		if bits := lo.Ternary(d.User.Op == op.S_ADDK_I32, 16, 32); (value-o.Imm())<<(64-bits) != 0 {
			o.Set(amdgpu.Imm(value))
			d.User.Flags |= amdgpu.Rewritten
			l.isSettled = false
		}
	}
	return nil
}

func (l *layout) correctRelocation(d span, growth int64) {
	symbol, o := *d.symbol, &d.User.Args[d.Operand]
	symbol.Offset += growth + l.addends[d.User.Pos]
	if written, ok := l.result.expressions[l.twins[d.User].Pos]; !ok || parseSymbol(written.Text()) != symbol {
		o.Set(d.function.NewSymbol(symbol))
		d.User.Flags |= amdgpu.Rewritten
		l.isSettled = false
	}
}

package asm

import (
	"encoding/binary"
	"math"
	"slices"
	"strconv"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/encoding/asm/internal/expr"
	"github.com/siren/siren/encoding/asm/internal/macro"
	"github.com/siren/siren/encoding/machine"
)

const wordSize = machine.WordSize

// data is the numbers that stand among code and have not been decoded yet.
type data struct {
	bytes    []byte
	places   []macro.Place // of each word
	isPacked bool          // whether some are not the numbers of a .long
}

// emit adds a number to the current section.
func (r *reader) emit(value uint64, width int, place macro.Place) {
	s := r.current
	if !s.inObject {
		s.data.bytes = binary.LittleEndian.AppendUint64(s.data.bytes, value)[:len(s.data.bytes)+width]
		for len(s.data.places)*wordSize < len(s.data.bytes) {
			s.data.places = append(s.data.places, place)
		}
		s.data.isPacked = s.data.isPacked || width != wordSize
		r.limit(len(s.data.places))
	}
	s.address += uint32(width)
}

// readNumbers reads the list of .long and its kin. A number's place starts at the directive or at its comma.
func (r *reader) readNumbers(width int) {
	for start := r.StatementStart(); !r.Done(); {
		v := r.Expression()
		end := r.At
		for end > start && expr.IsSpace(r.Text[end-1]) {
			end--
		}
		if v.IsNumber() {
			r.emit(uint64(v.N), width, r.Span(start, end))
		} else {
			r.emitUnknown(width, r.Span(start, end))
		}
		if start = r.At; !r.Done() {
			r.Expect(',')
		}
	}
}

// emitUnknown adds a number that is not known yet. It may be an instruction's literal, but cannot be checked as one itself.
func (r *reader) emitUnknown(width int, place macro.Place) { r.emit(math.MaxUint64, width, place) }

func (r *reader) readStrings(isTerminated bool) {
	for more := !r.Done(); more; more = r.Accept(',') {
		text := r.Quoted()
		if unquoted, err := strconv.Unquote(`"` + text + `"`); err == nil {
			text = unquoted
		}
		if isTerminated {
			text += "\x00"
		}
		if !runsOn(r.current.insts) {
			r.skip(uint64(len(text)))
			continue
		}
		for _, b := range []byte(text) {
			r.emit(uint64(b), 1, r.Here())
		}
	}
}

func (r *reader) readFill() {
	count, width, value := r.Int(), int64(1), int64(0)
	if r.Accept(',') {
		width = r.IntIn(0, 8)
	}
	if r.Accept(',') {
		value = r.Int()
	}
	r.fill(count, int(width), uint64(uint32(value)))
}

func (r *reader) readSpace() {
	count, value := r.Int(), int64(0)
	if r.Accept(',') {
		value = r.Int()
	}
	r.fill(count, 1, uint64(value))
}

// fill repeats a number. Where execution cannot get to it, that is padding.
func (r *reader) fill(count int64, width int, value uint64) {
	if count = min(count, math.MaxInt32); count <= 0 || width == 0 {
		return
	}
	s := r.current
	if len(s.data.bytes)%wordSize == 0 {
		r.decodeData()
	}
	if len(s.data.bytes) == 0 && (len(s.insts) == 0 && value == 0 || len(s.insts) > 0 && !continues(&s.insts[len(s.insts)-1])) {
		r.skip(uint64(count) * uint64(width))
		return
	}
	for place := r.Here(); count > 0 && r.Err == nil; count-- {
		r.emit(value, width, place)
		s.data.isPacked = !s.inObject
	}
}

// continues reports whether execution may go on to what follows an instruction.
func continues(in *amdgpu.Inst) bool {
	d := in.Desc()
	return !d.NeverFallsThrough() && !d.IsReturn() && in.Op != op.S_SETPC_B64 && in.Op != op.S_CODE_END
}

// decodeData turns the numbers since the last label or instruction into instructions.
func (r *reader) decodeData() {
	s := r.current
	if len(s.data.bytes) == 0 || r.target() == nil {
		return
	}
	r.arena.Target = r.target()
	address := s.address - uint32(len(s.data.bytes))
	for at := 0; at+wordSize <= len(s.data.bytes); {
		in, size := machine.Decode(&r.arena, s.data.bytes[at:])
		pos := r.addSite(s.data.places[at/wordSize], lo.Ternary(s.data.isPacked, packedSite, wordSite), address+uint32(at), size)
		if size > wordSize {
			r.file.moreWords[pos] = s.data.places[at/wordSize+1 : (at+size)/wordSize]
		}
		r.add(&in, pos)
		at += size
	}
	s.data = data{bytes: s.data.bytes[:0]}
}

// dropTables removes the numbers that stand among mnemonics where execution cannot get. They are data, not code.
func (f *File) dropTables(function *amdgpu.Function) {
	isData := func(in amdgpu.Inst) bool { return f.sites[in.Pos].kind != mnemonicSite }
	isTable := func(b *amdgpu.Block) bool { return len(b.Insts) > 0 && lo.EveryBy(b.Insts, isData) }
	hasMnemonics := func(b *amdgpu.Block) bool { return !lo.EveryBy(b.Insts, isData) }
	if !slices.ContainsFunc(function.Blocks, isTable) || !slices.ContainsFunc(function.Blocks, hasMnemonics) {
		return
	}
	graph := flow.NewGraph(function)
	for _, position := range graph.Order[:graph.NumReachable] {
		if slices.ContainsFunc(function.Blocks[position].Insts, func(in amdgpu.Inst) bool { return in.Is(amdgpu.Unresolved) }) {
			return // it may lead anywhere
		}
	}
	for _, position := range graph.Order[graph.NumReachable:] {
		// What other code falls or branches into stays, even if nothing here calls that code.
		isEntered := slices.ContainsFunc(graph.Preds[position], func(e flow.Edge) bool { return hasMnemonics(function.Blocks[e.From]) })
		if b := function.Blocks[position]; isTable(b) && !isEntered {
			for _, in := range b.Insts {
				f.sites[in.Pos].kind = otherSite
			}
			b.Insts, b.Succs = nil, []amdgpu.BlockID{}
		}
	}
}

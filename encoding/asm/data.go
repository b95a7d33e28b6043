package asm

import (
	"encoding/binary"
	"math"
	"slices"
	"sort"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/encoding/asm/internal/expr"
	"github.com/siren/siren/encoding/asm/internal/macro"
	"github.com/siren/siren/encoding/internal/disasm"
	"github.com/siren/siren/encoding/machine"
)

const wordSize = machine.WordSize

// data is the numbers that stand among code and have not been decoded yet.
type data struct {
	bytes    []byte
	places   []macro.Place // of each word
	isPacked bool          // whether some are not the numbers of a .long
}

// layoutDirective reads the directives that take up room.
func (r *reader) layoutDirective(name string) bool {
	if r.current.isSkipped {
		return dataWidth(name) > 0 || slices.Contains(otherData[:], name)
	}
	isLayout := r.paddingDirective(name) || r.dataDirective(name)
	if !r.current.isCode {
		r.deferFault()
	}
	return isLayout
}

// otherData is what debug information has besides numbers of a fixed width.
var otherData = [...]string{".ascii", ".asciz", ".string", ".uleb128", ".sleb128", ".zero", ".space", ".fill", ".p2align", ".align", ".balign"}

func (r *reader) dataDirective(name string) bool {
	var read func() []byte
	switch name {
	case ".ascii":
		read = r.readString
	case ".asciz", ".string":
		read = func() []byte { return append(r.readString(), 0) }
	case ".float", ".single":
		read = func() []byte { return littleEndian(uint64(math.Float32bits(float32(r.readFloat()))), wordSize) }
	case ".double":
		read = func() []byte { return littleEndian(math.Float64bits(r.readFloat()), 8) }
	case ".uleb128":
		read = func() []byte { return binary.AppendUvarint(nil, uint64(r.Int())) }
	case ".sleb128":
		read = func() []byte { return appendSignedLEB(nil, r.Int()) }
	case ".octa":
		read = r.readOcta
	case ".base64":
		read = r.readBase64
	case ".incbin":
		read = r.readBinary
	default:
		width := dataWidth(name)
		if width > 0 {
			r.readNumbers(width)
		}
		return width > 0
	}
	for more := !r.Done(); more; more = r.Accept(',') {
		r.addBytes(read())
	}
	r.End()
	return true
}

func dataWidth(directive string) int {
	switch directive {
	case ".byte", ".1byte":
		return 1
	case ".short", ".hword", ".2byte", ".value":
		return 2
	case ".long", ".int", ".4byte":
		return wordSize
	case ".quad", ".8byte":
		return 8
	}
	return 0
}

// addBytes adds data that is code only if execution runs into it.
func (r *reader) addBytes(bytes []byte) {
	s := r.current
	if len(s.data.bytes) == 0 && len(s.insts) > 0 && !disasm.RunsOn(s.insts) {
		r.pad(1, bytes)
		return
	}
	r.emit(bytes, r.Here())
	s.data.isPacked = len(s.data.bytes) > 0
}

// emit adds bytes to the current section.
func (r *reader) emit(bytes []byte, place macro.Place) {
	s := r.current
	if last := len(s.content) - 1; last < 0 || s.content[last].count != 1 || s.content[last].address+uint32(len(s.content[last].bytes)) != s.address {
		s.content = append(s.content, run{address: s.address, count: 1})
	}
	last := &s.content[len(s.content)-1]
	last.bytes, s.address = append(last.bytes, bytes...), s.address+uint32(len(bytes))
	if s.isCode && !s.inObject {
		s.data.bytes = append(s.data.bytes, bytes...)
		for len(s.data.places)*wordSize < len(s.data.bytes) {
			s.data.places = append(s.data.places, place)
		}
		s.data.isPacked = s.data.isPacked || len(bytes) != wordSize
		r.limit(len(s.data.places))
	}
}

// trimmedSpan returns the place of what has been read since an offset.
func (r *reader) trimmedSpan(start int) macro.Place {
	end := r.At
	for end > start && expr.IsSpace(r.Text[end-1]) {
		end--
	}
	return r.Span(start, end)
}

// readNumbers reads the list of .long and its kin. A number's place starts at the directive or at its comma.
// One that is not known yet has all bits set: it may be an instruction's literal, but cannot be checked as one itself.
func (r *reader) readNumbers(width int) {
	var buffer [8]byte
	for start := r.StatementStart(); !r.Done(); {
		first := r.At
		v := r.Expression()
		if r.Err == nil && !r.Done() && r.Peek() != ',' { // before half of an expression becomes code
			r.Expect(',')
		}
		if r.Err != nil {
			return
		}
		if !v.IsConstant() {
			r.uses = append(r.uses, use{Closure: r.CaptureAt(first, r.At), kind: dataUse, at: r.Address(), width: width})
		} else if !fitsWidth(v.N, width) {
			r.refuse(r.Span(first, first), "this number does not fit in %d bits", 8*width)
		}
		binary.LittleEndian.PutUint64(buffer[:], lo.Ternary(v.IsNumber(), uint64(v.N), math.MaxUint64))
		r.emit(buffer[:width], r.trimmedSpan(start))
		start = r.At
		r.Accept(',')
	}
}

func fitsWidth(n int64, width int) bool {
	return width == 8 || n >= -1<<(8*width-1) && n < 1<<(8*width)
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

// markBranchesIntoData leaves unresolved each branch into the bytes under an @object label, which are not decoded.
func (r *reader) markBranchesIntoData(s *section, code flow.Code) {
	if len(s.objects) == 0 {
		return
	}
	for i := range code.Insts {
		in := &code.Insts[i]
		if index := in.Desc().TargetIndex(); index >= 0 && index < len(in.Args) && in.Args[index].IsImm() &&
			r.isInObject(s, disasm.BranchDestination(code.Addresses[i], in.Args[index].Imm())) {
			in.Flags |= amdgpu.Unresolved
		}
	}
}

// isInObject reports whether an @object label lies at an address or before it, with no instruction between.
func (r *reader) isInObject(s *section, address uint64) bool {
	if address >= uint64(s.address) {
		return false
	}
	after := sort.Search(len(s.objects), func(i int) bool { return uint64(s.objects[i]) > address })
	return after > 0 && r.instAt(s, uint64(s.objects[after-1])) == r.instAt(s, address+1)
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

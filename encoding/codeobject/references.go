package codeobject

import (
	"encoding/binary"
	"slices"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/encoding/internal/distance"
	"github.com/siren/siren/encoding/machine"
)

// A reference is a constant in an instruction that spans a stretch of code.
type reference struct {
	distance.Distance
	target   *amdgpu.Target
	isBranch bool
}

// A survey finds the references of one function of the original.
type survey struct {
	*rewriter
	*movement
	f          *amdgpu.Function
	graph      *flow.Graph
	references []reference
	tables     map[diag.Pos]bool // the places among its code that it reads
	readsPC    bool
}

// Address implements [distance.Source].
func (s *survey) Address(in *amdgpu.Inst) (int64, bool) {
	return int64(s.addressOf(uint64(in.Pos))), true
}

// IsSymbolic implements [distance.Source].
func (s *survey) IsSymbolic(in *amdgpu.Inst) bool {
	_, size := s.decodeAt(s.f.Target, in.Pos)
	return s.isRelocated(in.Pos, size)
}

// InSection implements [distance.Source].
func (s *survey) InSection(_ *amdgpu.Inst, address int64) bool {
	return uint64(address)-s.section.Addr <= s.section.Size
}

// correctReferences lays the code out, until every constant has room for its new value.
func (r *rewriter) correctReferences() error {
	var references []reference
	for _, f := range r.original {
		s := survey{rewriter: r, movement: r.movementAt(uint64(f.Pos)), f: f, tables: map[diag.Pos]bool{}}
		if s.movement == nil {
			continue
		}
		if err := s.run(); err != nil {
			return err
		}
		references = append(references, s.references...)
	}
	for isSettled := false; !isSettled; {
		for _, m := range r.movements {
			if stuck := m.plan(); stuck != 0 {
				return r.decline(diag.Pos(stuck), "this kernel preloads its arguments, and has no padding to give for the edits before its second entry")
			}
		}
		isSettled = true
		wanted := map[diag.Pos]int64{}
		for i := range references {
			hasGrown, err := r.correct(&references[i], wanted)
			if err != nil {
				return err
			}
			isSettled = isSettled && !hasGrown
		}
	}
	for _, m := range r.movements {
		m.plan() // with the last constants, which moved nothing
	}
	return nil
}

func (s *survey) run() error {
	s.graph = flow.NewGraph(s.f)
	tracer := distance.Tracer{Source: s, Function: s.f, Graph: s.graph}
	for position, b := range s.f.Blocks {
		for i := range b.Insts {
			in := &b.Insts[i]
			s.readsPC = s.readsPC || in.Op == op.S_GETPC_B64 || in.Op == op.S_ADD_PC_I64 || in.Desc().IsCall() && in.Is(amdgpu.Local)
			if in.Op == op.S_GETPC_B64 && !tracer.Follow(position, i) {
				return s.decline(in.Pos, "this address has too many uses to keep them right after the edits")
			}
		}
	}
	for _, d := range tracer.Distances {
		if s.references = append(s.references, reference{Distance: d, target: s.f.Target}); d.User.Desc().IsSMEM() {
			s.tables[diag.Pos(s.offsetOf(uint64(d.To)))] = true
		}
	}
	escapes := map[diag.Pos]*amdgpu.Inst{}
	for _, e := range tracer.Escapes {
		if pos := diag.Pos(s.offsetOf(uint64(e.Address))); s.InSection(nil, e.Address) && pos != s.f.Pos {
			s.tables[pos], escapes[pos] = true, e.Inst
		}
	}
	return s.walk(escapes)
}

// walk notes the branches, and declines what the edits would break. Code that nothing reaches is kept right too, but
// for what the function reads as data.
func (s *survey) walk(escapes map[diag.Pos]*amdgpu.Inst) error {
	isReached := make([]bool, len(s.f.Blocks))
	for _, position := range s.graph.Order[:s.graph.NumReachable] {
		isReached[position] = true
	}
	isData := false
	for position, b := range s.f.Blocks {
		for i := range b.Insts {
			in := &b.Insts[i]
			isData = !isReached[position] && (isData || s.startsTable(in))
			switch {
			case isData && s.isEdited(in.Pos):
				return s.decline(in.Pos, "an edit falls into data that the code reads")
			case isData:
			case isReached[position] && escapes[in.Pos] != nil && len(s.resized) > 0:
				return s.decline(escapes[in.Pos].Pos, "this uses an address in the code, with an offset that may span the edits")
			case isReached[position] && in.Op == op.Invalid && s.resized[s.f]:
				return s.decline(in.Pos, "this word is no known instruction, so it may depend on distances that the edits change")
			case isLostJump(in) && s.readsPC && len(s.resized) > 0:
				return s.decline(in.Pos, "this jump may depend on the distances between instructions, which the edits would change")
			default:
				s.noteBranch(in)
			}
		}
	}
	return nil
}

func isLostJump(in *amdgpu.Inst) bool {
	d := in.Desc()
	return in.Is(amdgpu.Unresolved) && d.TargetIndex() < 0 && (d.IsBranch() || d.IsCall() || d.NeverFallsThrough())
}

func (s *survey) startsTable(in *amdgpu.Inst) bool {
	if len(s.tables) == 0 {
		return false
	}
	_, size := s.decodeAt(s.f.Target, in.Pos)
	return slices.ContainsFunc(lo.Range(size), func(i int) bool { return s.tables[in.Pos+diag.Pos(i)] })
}

func (s *survey) isEdited(pos diag.Pos) bool {
	return slices.ContainsFunc([]slot{atLabel, inPlace}, func(in slot) bool {
		_, exists := s.edits[spot{uint64(pos), in}]
		return exists
	})
}

func (s *survey) noteBranch(in *amdgpu.Inst) {
	operand, unit := in.Desc().TargetIndex(), int64(machine.WordSize)
	if in.Op == op.S_ADD_PC_I64 {
		operand, unit = 0, 1
	}
	if operand < 0 || s.IsSymbolic(in) {
		return
	}
	raw, size := s.decodeAt(s.f.Target, in.Pos)
	if !raw.Args[operand].IsImm() {
		return
	}
	address, _ := s.Address(in)
	from := address + int64(size)
	d := distance.Distance{Origin: in, User: in, Operand: operand, From: from, To: from + unit*raw.Args[operand].Imm(), Unit: unit}
	s.references = append(s.references, reference{d, s.f.Target, true})
}

// movedAddress returns the new value of an address that code in a section has computed.
func (r *rewriter) movedAddress(m *movement, address int64) int64 {
	if r.isLinked && uint64(address)-m.section.Addr > m.section.Size {
		return lo.Ternary(address < 0, address, int64(r.address(uint64(address), atLabel)))
	}
	return int64(r.within(m.section, uint64(address), atLabel))
}

// correct gives a constant the value that the layout asks for, and reports whether its instruction grew by that.
func (r *rewriter) correct(ref *reference, wanted map[diag.Pos]int64) (hasGrown bool, err error) {
	pos, m := ref.User.Pos, r.movementAt(uint64(ref.User.Pos))
	at := spot{uint64(pos), inPlace}
	in, size := r.decodeAt(ref.target, pos)
	earlier, isReplaced := m.edits[at]
	current := lo.Ternary(isReplaced, len(earlier.added), size)

	from, origin := r.movedAddress(m, ref.From), m.addressOf(uint64(ref.Origin.Pos))
	if ref.isBranch || ref.From == int64(origin)+machine.WordSize { // the counter is the end of its own instruction
		from = int64(r.within(m.section, origin, inPlace)) + int64(lo.Ternary(ref.isBranch, current, machine.WordSize))
	}
	value := ref.Constant(from, r.movedAddress(m, ref.To))
	if other, exists := wanted[pos]; exists && other != value {
		return false, r.decline(pos, "this distance is added to several addresses, which the edits would move by different amounts")
	}
	if wanted[pos] = value; value == ref.Constant(ref.From, ref.To) && !isReplaced {
		return false, nil
	}
	code, fits := withConstant(ref, in, value, current)
	if !fits || len(code) < current {
		return false, r.decline(pos, "after the edits this no longer reaches its target")
	}
	m.edits[at], r.corrected[pos] = splice{size, code}, true
	return len(code) > current, nil
}

func withConstant(ref *reference, in amdgpu.Inst, value int64, size int) (code []byte, fits bool) {
	d, constant := in.Desc(), amdgpu.Imm(value)
	switch {
	case d.TargetIndex() >= 0, in.Op == op.S_ADDK_I32:
		if int64(int16(value)) != value {
			return nil, false
		}
		code, err := machine.Append(nil, ref.target, &in)
		if err == nil {
			binary.LittleEndian.PutUint16(code, uint16(value))
		}
		return code, err == nil
	case d.IsSMEM():
		if !ref.target.FieldRange(in.Op, arg.Offset).Contains(value) {
			return nil, false
		}
	case size > machine.WordSize: // a literal keeps its width
		wide := lo.Ternary(size > 2*machine.WordSize, amdgpu.WideLiteral, 0)
		constant = constant.With(in.Args[ref.Operand].Flags | amdgpu.ForcedLiteral | wide)
	}
	in.Args[ref.Operand] = constant
	code, err := machine.Append(nil, ref.target, &in)
	return code, err == nil
}

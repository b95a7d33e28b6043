package asm

import (
	"cmp"
	"debug/elf"
	"math"
	"regexp"
	"slices"
	"sync"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/encoding/asm/internal/expr"
	"github.com/siren/siren/encoding/asm/internal/macro"
	"github.com/siren/siren/encoding/codeobject/objfile"
)

// relocationTypes gives the type that each suffix asks for.
var relocationTypes = map[string]objfile.RelocationType{
	"@gotpcrel": objfile.GOTPCRel, "@gotpcrel32@lo": objfile.GOTPCRel32Lo, "@gotpcrel32@hi": objfile.GOTPCRel32Hi,
	"@rel32@lo": objfile.Rel32Lo, "@rel32@hi": objfile.Rel32Hi, "@rel64": objfile.Rel64,
	"@abs32@lo": objfile.Abs32Lo, "@abs32@hi": objfile.Abs32Hi, "@abs64": objfile.Abs64,
}

// A hole is bytes that an expression fills.
type hole struct {
	*macro.Closure
	section    int
	address    int64
	width      int
	isRelative bool // to the hole itself, without the expression saying so
	isBranch   bool
}

// subtraction finds a minus that is no sign. LLVM takes an operand that has one for an address, and any other for a distance.
var subtraction = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[\w)"]\s*-`) })

func (a *assembly) addRelocations() {
	for _, u := range a.uses {
		if u.kind == dataUse {
			a.fillHole(hole{Closure: u.Closure, section: u.at.Section, address: u.at.N, width: u.width})
		}
	}
	for _, f := range a.file.Functions {
		for in := range instructions(f) {
			if e, ok := a.file.expressions[in.Pos]; ok && !e.Value().IsNumber() {
				a.relocateOperand(f.Target, in, e)
			}
		}
	}
	for _, s := range a.outputs {
		slices.SortStableFunc(s.Relocations, func(a, b objfile.Relocation) int { return cmp.Compare(a.Offset, b.Offset) })
	}
}

func (a *assembly) relocateOperand(t *amdgpu.Target, in *amdgpu.Inst, e expression) {
	at := a.file.sites[in.Pos]
	h := hole{Closure: e.Closure, section: int(at.section), address: int64(at.address), isRelative: true}
	switch o := in.Args[e.operand]; {
	case in.Desc().TargetIndex() == e.operand:
		h.width, h.isBranch = objfile.Rel16.Size(), true
	case o.Is(amdgpu.ForcedLiteral):
		h.width, h.isRelative = lo.Ternary(o.Is(amdgpu.WideLiteral), 8, wordSize), !subtraction().MatchString(e.Text())
		h.address += int64(t.Size(in) - h.width)
	default:
		a.failAt(in.Pos, "%s is not a number that this source defines, and only a literal can be left to the linker", e.Text())
		return
	}
	a.fillHole(h)
}

func (a *assembly) fillHole(h hole) {
	out := a.outputs[h.section-1]
	value, relocation, cause := a.evaluate(h)
	switch {
	case cause != "":
	case out.Data == nil:
		cause = "cannot stand in a section of zeros"
	case !fitsWidth(value, h.width):
		cause = "does not fit in its place"
	}
	if cause != "" {
		a.errs = append(a.errs, &diag.Error{Location: a.Locate(h.Place), Cause: h.Text() + " " + cause})
		return
	}
	if copy(out.Data[h.address:], littleEndian(uint64(value), h.width)); relocation.Type != 0 {
		out.Relocations = append(out.Relocations, relocation)
	}
}

// evaluate returns what goes into a hole and what the linker must add, or else what is wrong.
func (a *assembly) evaluate(h hole) (value int64, r objfile.Relocation, cause string) {
	if v := h.Value(); v.IsNumber() {
		return v.N, r, ""
	}
	term, addend, isRelative, cause := a.reduce(h)
	info := cmp.Or(a.symbols[term.Name], &symbolInfo{})
	isNear := isRelative && term.Suffix == "" && !term.Value.Unknown && term.Value.Section == h.section && !info.isGlobal
	r = objfile.Relocation{Offset: uint64(h.address), Type: relocationType(h, term.Suffix, isRelative)}
	switch {
	case cause != "":
		return 0, r, cause
	case isNear && h.isBranch:
		words, _ := branchOffset(h.address, term.Value.N+addend)
		return words, objfile.Relocation{}, ""
	case isNear:
		return term.Value.N + addend - h.address, objfile.Relocation{}, ""
	case r.Type == 0 || r.Type.Size() > h.width:
		return 0, r, "needs a kind of relocation that does not exist"
	case term.Value.IsNumber() && (r.Type == objfile.Abs32Lo || r.Type == objfile.Abs32Hi):
		return (term.Value.N + addend) >> lo.Ternary(r.Type == objfile.Abs32Hi, 32, 0) & math.MaxUint32, objfile.Relocation{}, ""
	}
	r.Symbol, r.Addend = a.symbolFor(term.Name, term.Value, addend, r.Type >= objfile.GOTPCRel && r.Type <= objfile.GOTPCRel32Hi)
	return lo.Ternary[int64](h.isBranch, -1, 0), r, ""
}

// reduce brings an expression into the only form that a linker takes: a symbol plus a number, perhaps less the hole's address.
func (a *assembly) reduce(h hole) (term macro.Term, addend int64, isRelative bool, cause string) {
	const maxAliases = 16
	addend, terms, isSum := h.Terms()
	subtracted, added := lo.FilterReject(terms, func(t macro.Term, _ int) bool { return t.IsSubtracted })
	if !isSum || len(added) != 1 || len(subtracted) > 1 ||
		len(subtracted) == 1 && (subtracted[0].Value.Unknown || subtracted[0].Value.Section != h.section) {
		if undefined := h.Undefined(); len(undefined) > 0 {
			return term, 0, false, "needs the value of " + undefined[0] + ", which is not defined"
		}
		return term, 0, false, "is more than a symbol plus a number, so no linker can work it out"
	}
	if term, isRelative = added[0], h.isRelative; len(subtracted) == 1 {
		addend, isRelative = addend+h.address-subtracted[0].Value.N, true
	}
	for range maxAliases {
		info := a.symbols[term.Name]
		if !term.Value.Unknown || info == nil || info.definition == nil {
			break
		}
		if more, inner, ok := info.definition.Terms(); ok && len(inner) == 1 && !inner[0].IsSubtracted {
			addend, term = addend+more, macro.Term{Name: inner[0].Name, Suffix: cmp.Or(term.Suffix, inner[0].Suffix), Value: inner[0].Value}
		}
	}
	if start, isSection := a.sectionStart(term.Name); isSection && term.Value.Unknown {
		term.Value = start
	}
	if term.Value.Unknown && a.named[term.Name] == nil {
		cause = "needs the value of " + cmp.Or(a.Missing(term.Name), term.Name) + ", which is not defined"
	}
	return term, addend, isRelative, cause
}

// relocationType returns 0 where there is none.
func relocationType(h hole, suffix string, isRelative bool) objfile.RelocationType {
	switch {
	case suffix != "":
		return relocationTypes[suffix]
	case h.isBranch:
		return objfile.Rel16
	case h.width == wordSize:
		return lo.Ternary(isRelative, objfile.Rel32, objfile.Abs32)
	}
	return lo.Ternary(isRelative, objfile.Rel64, objfile.Abs64)
}

// symbolFor returns how a relocation reaches a place: a local one by way of its section, unless the linker must know
// which string or which entry of a table is meant.
func (a *assembly) symbolFor(name string, v expr.Value, addend int64, needsName bool) (*objfile.Symbol, int64) {
	s := a.named[name]
	switch {
	case v.Unknown || s != nil && s.Binding != elf.STB_LOCAL:
		return s, addend
	case v.Section == 0:
		return nil, v.N + addend
	}
	in := a.outputs[v.Section-1]
	if !needsName && (in.Flags&elf.SHF_MERGE == 0 || addend == 0) {
		return a.object.SectionSymbol(in), v.N + addend
	}
	if s == nil || s.Section != in || s.Value != uint64(v.N) {
		s = &objfile.Symbol{Name: name, Section: in, Value: uint64(v.N)}
		a.addSymbol(s)
	}
	return s, addend
}

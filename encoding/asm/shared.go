package asm

import (
	"sort"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/encoding/internal/outline"
)

// WithSharedCode returns one of the file's functions as it was read, with the code of others into which it branches, or
// in which it calls a subroutine. That is for checking, not for editing. Where there is none, it returns the function.
func (f *File) WithSharedCode(function *amdgpu.Function) *amdgpu.Function {
	if whole := f.shared[function]; whole != nil {
		return whole()
	}
	return function
}

// members copies the code of the functions that share some, before linking gives their operands labels.
func (r *reader) members(s *section, functions []outline.Function) map[int]outline.Member {
	members := map[int]outline.Member{}
	for _, i := range lo.Uniq(lo.FlatMap(functions, func(f outline.Function, _ int) []int { return f.Shares })) {
		parts := functions[i].Parts
		m := outline.Member{Owner: &amdgpu.Function{}, Code: r.codeBetween(s, parts[0].Start, parts[len(parts)-1].End)}
		m.Code.Insts = lo.Map(m.Code.Insts, func(in amdgpu.Inst, _ int) amdgpu.Inst { return in.Clone() })
		first := r.instAt(s, parts[0].Start)
		for _, ref := range s.referencesIn(first, len(m.Code.Insts)) {
			if symbol, v := ref.target(); !v.IsNumber() && (v.Unknown || v.Section != s.number) {
				m.Code.Insts[ref.inst-first].Args[ref.operand].Set(m.Owner.NewSymbol(symbol))
			}
		}
		members[i] = m
	}
	return members
}

// referencesIn returns those of some instructions, from the one with an index.
func (s *section) referencesIn(first, count int) []reference {
	before := func(inst int) int {
		return sort.Search(len(s.references), func(i int) bool { return s.references[i].inst >= inst })
	}
	return s.references[before(first):before(first+count)]
}

package edit

import (
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/op"
)

const (
	clauseLengthMask = 0x3f // holds one less than the length
	shortestClause   = 2
)

// splitClauses returns the instructions, with each hard clause cut where one was added: a clause may hold no wait.
func (r revision) splitClauses() []amdgpu.Inst {
	if !slices.ContainsFunc(r.insts, func(in amdgpu.Inst) bool { return in.Op == op.S_CLAUSE }) {
		return r.insts
	}
	result := make([]amdgpu.Inst, 0, len(r.insts))
	for i := 0; i < len(r.insts); i++ {
		in := &r.insts[i]
		if in.Op == op.S_CLAUSE {
			if last, added := r.follow(i, int(in.Arg(arg.SImm16).Imm()&clauseLengthMask)+1); added > 0 {
				result, i = r.appendPieces(result, i, last+1), last
				continue
			}
		}
		result = append(result, *in)
	}
	return result
}

// appendPieces appends the clause that starts at header, with an s_clause for each piece long enough to need one.
func (r revision) appendPieces(result []amdgpu.Inst, header, end int) []amdgpu.Inst {
	options := r.insts[header].Arg(arg.SImm16).Imm() &^ clauseLengthMask
	for start := header + 1; start < end; {
		stop, length := start, 0
		for ; stop < end && !r.added[stop]; stop++ {
			if EmitsCode(&r.insts[stop]) {
				length++
			}
		}
		if length >= shortestClause {
			clause := r.insts[header].Clone()
			clause.SetArg(arg.SImm16, amdgpu.Imm(options|int64(length-1)))
			if start > header+1 {
				clause.Pos, clause.Flags = 0, clause.Flags&amdgpu.Bundled
			}
			result = append(result, clause)
		}
		stop = min(stop+1, end)
		result, start = append(result, r.insts[start:stop]...), stop
	}
	return result
}

package listing

import (
	"cmp"
	"slices"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/encoding/internal/disasm"
	"github.com/siren/siren/encoding/internal/outline"
	"github.com/siren/siren/encoding/machine"
)

// divide returns the functions of the pieces. Control does not cross what certainly opens one.
func (r *reader) divide(pieces []piece, t *amdgpu.Target) (functions []*amdgpu.Function) {
	for len(pieces) > 0 {
		count := 1
		for count < len(pieces) && pieces[count].opening <= labelOrFunction {
			count++
		}
		functions, pieces = append(functions, r.divideSection(pieces[:count], t)...), pieces[count:]
	}
	return functions
}

func (r *reader) divideSection(pieces []piece, t *amdgpu.Target) []*amdgpu.Function {
	s := outline.Section{Code: func(p *outline.Part) (*amdgpu.Function, flow.Code) { return r.decode(pieces, []outline.Part{*p}, t) }}
	for i, p := range pieces {
		if i == 0 || p.opening != continuation {
			s.Parts = append(s.Parts, outline.Part{Index: i, Start: p.address, Kind: lo.Ternary(p.opening == shader, amdgpu.Shader, amdgpu.Fragment)})
		}
		s.Parts[len(s.Parts)-1].End = p.end()
	}
	entries := map[uint64]*amdgpu.Function{}
	return lo.FilterMap(s.Functions(), func(found outline.Function, _ int) (*amdgpu.Function, bool) {
		f, run := r.decode(pieces, found.Parts, t)
		if len(run.Insts) == 0 {
			return nil, false
		}
		entry := &found.Parts[found.Entry]
		for _, p := range found.Parts {
			at, _ := slices.BinarySearch(run.Addresses[:len(run.Insts)-1], p.Start)
			name := lo.Ternary(p.IsSplit, "", disasm.Demangle(pieces[p.Index].name))
			if p.Start == entry.Start {
				f.Name, f.Pos, run.Entry = name, run.Insts[at].Pos, at
			}
			if len(found.Parts) > 1 {
				run.Labels = append(run.Labels, flow.Label{Index: at, Name: name})
			}
		}
		if found.RunsInto != nil {
			run.Insts[len(run.Insts)-1].Flags |= amdgpu.Unresolved
		}
		f.Kind, entries[entry.Start] = lo.Ternary(entry.IsCalled, amdgpu.Callable, kindOf(pieces[entry.Index].opening, run.Insts)), f
		outline.Resolve(f, run, func(to flow.Destination) *amdgpu.Function { return lo.Ternary(to.HasAddress, entries[to.Address], nil) })
		return f, true
	})
}

// decode returns the instructions of some parts, and a function without blocks that holds their operands.
func (r *reader) decode(pieces []piece, parts []outline.Part, t *amdgpu.Target) (*amdgpu.Function, flow.Code) {
	f, start, end := &amdgpu.Function{Target: t}, parts[0].Start, parts[len(parts)-1].End
	var run flow.Code
	var decoder machine.Decoder
	decoder.Use(f)
	for _, p := range pieces[parts[0].Index:] {
		if p.address >= end {
			break
		}
		first, pos := len(run.Insts), p.firstPos
		if from, to := max(start, p.address), min(end, p.end()); from < to {
			disasm.Append(&run, &decoder, p.code[from-p.address:to-p.address], from)
		}
		for i := first; i < len(run.Insts); i++ {
			for int(pos)+1 < len(r.sites) && r.sites[pos+1].address > r.sites[pos].address && r.sites[pos+1].address <= run.Addresses[i] {
				pos++
			}
			if run.Insts[i].Pos = pos; r.sites[pos].isUnread {
				run.Insts[i].Args = nil
			}
		}
	}
	if cmp.Or(r.Target.WaveSize, r.stated.WaveSize) == 0 {
		if wide, ok := disasm.WiderTarget(t, run.Insts); ok {
			return r.decode(pieces, parts, wide)
		}
	}
	return f, run
}

// kindOf tells a kernel from a callable function by how it ends, since a listing does not say.
func kindOf(o opening, insts []amdgpu.Inst) amdgpu.FunctionKind {
	has := func(code op.Code) bool {
		return slices.ContainsFunc(insts, func(in amdgpu.Inst) bool { return in.Op == code })
	}
	// A callable function starts by waiting for what its caller left in flight.
	startsWithWait := len(insts) > 0 && (insts[0].Op == op.S_WAITCNT || insts[0].Op == op.S_WAIT_LOADCNT_DSCNT)
	switch {
	case o == shader:
		return amdgpu.Shader
	case o == fragment:
		return amdgpu.Fragment
	case disasm.CanReturn(insts) && (startsWithWait || !has(op.S_ENDPGM)):
		return amdgpu.Callable
	case has(op.S_ENDPGM):
		return amdgpu.Kernel
	}
	return amdgpu.Fragment
}

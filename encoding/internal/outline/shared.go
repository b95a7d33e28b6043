package outline

import (
	"slices"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/encoding/internal/disasm"
)

// mostSharing bounds the functions that are checked as one. Past it, the paths between them stay unchecked.
const mostSharing = 8

// share notes for each function the others into which it branches, or in which it calls a subroutine.
func share(functions []Function, functionOf []int, links []link) {
	exits := map[int][]link{} // between functions
	for _, l := range links {
		if from, to := functionOf[l.from], functionOf[l.to]; l.kind != fall && from != to {
			exits[from] = append(exits[from], link{from, to, l.kind})
		}
	}
	for own := range exits {
		if members := membersOf(own, exits); len(members) > 1 {
			functions[own].Shares = members
		}
	}
}

// membersOf also takes in the callees that lie between the others, since a run of code has no holes to call into.
func membersOf(own int, exits map[int][]link) []int {
	for members := []int{own}; len(members) <= mostSharing; slices.Sort(members) {
		isMissing := func(l link) bool {
			return !slices.Contains(members, l.to) && (l.kind < call || members[0] < l.to && l.to < members[len(members)-1])
		}
		next, found := lo.Find(lo.FlatMap(members, func(from, _ int) []link { return exits[from] }), isMissing)
		if !found {
			return members
		}
		members = append(members, next.to)
	}
	return nil
}

// A Member is the code of a function as [Section.Code] gives it, with the function that has its symbols.
type Member struct {
	Owner *amdgpu.Function
	Code  flow.Code
}

// ResolveShared returns a function like own that also has what it reaches of the other members, for checking.
// It starts at an address, and has copies of the instructions.
func ResolveShared(own *amdgpu.Function, entry uint64, members []Member, find func(flow.Destination) *amdgpu.Function) *amdgpu.Function {
	f := &amdgpu.Function{Name: own.Name, Kind: own.Kind, Target: own.Target, Descriptor: own.Descriptor, Pos: own.Pos}
	var code flow.Code
	for _, m := range members {
		code.Addresses, code.GOT = append(code.Addresses[:len(code.Insts)], m.Code.Addresses...), m.Code.GOT
		for _, in := range m.Code.Insts {
			code.Insts = append(code.Insts, copyInst(f, m.Owner, in))
		}
		if len(m.Code.Insts) > 0 && disasm.RunsOn(m.Code.Insts) { // and not into the next member
			code.Insts[len(code.Insts)-1].Flags |= amdgpu.Unresolved
		}
	}
	code.Entry, _ = slices.BinarySearch(code.Addresses, entry)
	code.Labels = []flow.Label{{Index: code.Entry, Name: f.Name}}
	Resolve(f, code, find)

	isOwn := map[diag.Pos]bool{}
	for _, b := range own.Blocks {
		for i := range b.Insts {
			isOwn[b.Insts[i].Pos] = true
		}
	}
	graph := flow.NewGraph(f)
	for _, position := range graph.Order[graph.NumReachable:] {
		if b := f.Blocks[position]; len(b.Insts) == 0 || !isOwn[b.Insts[0].Pos] {
			b.Insts, b.Succs, b.Subroutine = nil, []amdgpu.BlockID{}, nil
		}
	}
	return f
}

func copyInst(f, owner *amdgpu.Function, in amdgpu.Inst) amdgpu.Inst {
	in = in.Clone()
	for i, o := range in.Args {
		if o.Kind == amdgpu.KindSymbol {
			in.Args[i].Set(f.NewSymbol(owner.Symbol(o)))
		}
	}
	return in
}

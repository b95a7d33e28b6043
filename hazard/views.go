package hazard

import (
	"slices"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/pass"
)

// The engines take every path through a graph for one that runs. Views of the function give them better graphs:
// with callers kept apart, with the ends of callees, and without paths that contradict themselves.

// A verdict is the findings that hold in some view.
type verdict struct {
	opts pass.Options
	// local holds the findings without a producer. They go by the layout, which views do not keep.
	local, onPaths []pass.Finding
	view           *flow.Prepared
	plain          []pass.Finding // what the engines find without a view
	callees        callees
}

// checkViews returns the findings on the paths that can run.
func checkViews(p *flow.Prepared, opts pass.Options) []pass.Finding {
	v := judge(p, opts, true)
	return slices.Insert(v.onPaths, 0, v.local...)
}

// judge makes only the views that can change something. LLVM 22 neither looks into callees nor at conditions.
func judge(p *flow.Prepared, opts pass.Options, dropsImpossible bool) *verdict {
	findings := checkPaths(p, opts)
	v := &verdict{opts: opts, view: p, plain: findings}
	seesCallees := opts.Profile != diag.LLVM22 && p.Function.Callee != nil
	if len(findings) == 0 && !seesCallees {
		return v
	}
	view := withCallersApart(p)
	if seesCallees {
		view, v.callees = withCallees(view, mostNesting)
	}
	if v.onPaths = findings; slices.ContainsFunc(findings, isLocal) {
		v.local, v.onPaths = lo.FilterReject(findings, func(f pass.Finding, _ int) bool { return isLocal(f) })
	}
	v.moveTo(view)
	if opts.Profile != diag.LLVM22 && dropsImpossible {
		v.dropImpossible()
	}
	v.doubtBehindUncheckedJumps()
	return v
}

func isLocal(f pass.Finding) bool { return f.Producer == nil }

func (v *verdict) moveTo(view *flow.Prepared) {
	if view != v.view {
		v.view, v.onPaths = view, v.findIn(view)
	}
}

func (v *verdict) findIn(view *flow.Prepared) []pass.Finding {
	return worstOfEach(slices.DeleteFunc(checkPaths(view, v.opts), func(f pass.Finding) bool {
		return isLocal(f) || v.callees.areInOneCall(f.Producer, f.Inst)
	}))
}

// These bound how often a path that cannot run is replaced by another, and after how many instructions in views.
const mostRefinements, mostRefined = 8, 1 << 15

// dropImpossible takes apart the paths that pass the branches which the findings cite, until they cite no new ones.
// Findings that are only counted do not pay for that.
func (v *verdict) dropImpossible() {
	whole, cited := v.view, map[*amdgpu.Inst]bool{}
	for round, spent := 0, 0; round < mostRefinements && spent < mostRefined; round++ {
		known := len(cited)
		for _, f := range v.onPaths {
			for _, branch := range lo.Ternary(f.IsDisputed, nil, f.Branches) {
				cited[branch] = true
			}
		}
		if len(cited) == known || v.opts.IsCancelled() {
			return
		}
		refined := whole.WithoutContradictions(cited, v.standsIn)
		if refined == whole || v.standsIn(refined) {
			return
		}
		v.moveTo(refined)
		spent += refined.Function.NumInsts()
	}
}

// standsIn reports whether another view has the path of every finding, so that the engines need not run again.
func (v *verdict) standsIn(other *flow.Prepared) bool {
	blocks, others := v.view.Function.Blocks, other.Function.Blocks
	copies := lo.GroupBy(lo.Range(len(others)), func(block int) *amdgpu.Block { return others[block] })
	return lo.EveryBy(v.onPaths, func(f pass.Finding) bool {
		if len(f.Path) == 0 || f.IsDisputed {
			return true
		}
		reached := copies[blocks[f.Path[0].From]]
		for _, step := range f.Path {
			reached = lo.Uniq(lo.FlatMap(reached, func(from, _ int) []int {
				return lo.FilterMap(other.Succs[from], func(e flow.Edge, _ int) (int, bool) {
					return e.To, others[e.To] == blocks[step.To] && e.Exit == step.Exit && e.Taken == step.Taken
				})
			}))
		}
		return len(reached) > 0
	})
}

func endsInUncheckedJump(b *amdgpu.Block) bool {
	last, ok := lo.Last(b.Insts)
	return ok && last.Is(amdgpu.Unresolved) && (last.Desc().IsIndirectBranch() || last.Is(amdgpu.Local))
}

// doubtBehindUncheckedJumps makes warnings of the errors that only such a jump leads to.
func (v *verdict) doubtBehindUncheckedJumps() {
	f := v.view.Function
	isError := func(f pass.Finding) bool { return f.Severity == diag.SeverityError }
	if !slices.ContainsFunc(v.onPaths, isError) || !slices.ContainsFunc(f.Blocks, endsInUncheckedJump) {
		return
	}
	blocks, numbers := []int{0}, map[int]int{0: 0}
	var edges []flow.Edge
	for from := 0; from < len(blocks); from++ {
		for _, e := range lo.Ternary(endsInUncheckedJump(f.Blocks[blocks[from]]), nil, v.view.Succs[blocks[from]]) {
			if !lo.HasKey(numbers, e.To) {
				numbers[e.To], blocks = len(blocks), append(blocks, e.To)
			}
			e.From, e.To = from, numbers[e.To]
			edges = append(edges, e)
		}
	}
	sure := v.findIn(flow.NewView(f, lo.Map(blocks, func(block, _ int) *amdgpu.Block { return f.Blocks[block] }), edges))
	v.onPaths = slices.Clone(v.onPaths) // they may still be the plain ones
	for i := range v.onPaths {
		if doubtful := &v.onPaths[i]; isError(*doubtful) {
			doubtful.Severity = diag.SeverityWarning
			doubtful.Message += ", if a jump that is not checked leads here"
		}
	}
	v.onPaths = worstOfEach(append(sure, v.onPaths...))
}

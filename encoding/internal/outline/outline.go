// Package outline finds the functions in a section of code, for the readers of source, objects and listings alike.
//
// Symbols only suggest where a function starts. Code between which control passes is one function, unless it passes
// by a calling convention, or the function would then have two entries.
package outline

import (
	"cmp"
	"slices"
	"sort"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/flow"
)

// A Part is the code from one symbol to the next.
type Part struct {
	Index      int // the reader's own
	Start, End uint64
	// Kind is Callable for any symbol of a function that is not launched, and Fragment where nothing is said.
	Kind       amdgpu.FunctionKind
	IsSized    bool // whether its symbol says that it ends here
	IsNameless bool
	IsData     bool // unless control gets there
	IsCalled   bool // by a convention
	IsSplit    bool // whether it is not the reader's part, but the rest of that from a place that is called
	RunsOn     bool // whether execution may go on to the next part
}

func (p *Part) isLaunched() bool { return p.Kind == amdgpu.Kernel || p.Kind == amdgpu.Shader }

// A Section is parts in the order of their addresses.
type Section struct {
	Parts []Part
	// IsCompiled says that a compiler wrote it. That ends a function without a return where control cannot get.
	IsCompiled bool
	// Code returns the instructions of a part, with numbers for the distances within the section, and a function
	// that has their target and their symbols. They are not changed, and are not used after the next call.
	Code func(*Part) (*amdgpu.Function, flow.Code)
	// Stops, if set, is a quick way to learn that execution does not get past the end of a part.
	Stops func(*Part) bool
}

// A Function is parts that must be checked together.
type Function struct {
	Parts []Part
	Entry int // among the parts
	// RunsInto is the entry of another function, if execution may go on to that from the last part.
	RunsInto *Part
	// IsClosed says that a compiler has ended it, and so knows that control does not get past its end.
	IsClosed bool
	// Shares lists the functions whose code this one may run, itself among them, if there are others. See [ResolveShared].
	Shares []int
}

// Functions groups the parts. It leaves out data to which control does not get.
func (s *Section) Functions() []Function {
	var links []link
	if s.mayBeLinked() {
		links = s.explore()
	}
	g := newGrouping(s.Parts, links)
	var functions []Function
	functionOf := make([]int, len(s.Parts))
	for first := 0; first < len(s.Parts); first = g.last[first] + 1 {
		last := g.last[first]
		f := Function{Parts: s.Parts[first : last+1], Entry: g.entry(first) - first, IsClosed: s.IsCompiled && s.Parts[last].IsSized}
		if s.Parts[last].RunsOn && s.Parts[last].Kind != amdgpu.Shader { // which may be meant to run into an epilog
			f.RunsInto = &s.Parts[last+1]
		}
		if first < last || !s.Parts[first].IsData {
			for i := first; i <= last; i++ {
				functionOf[i] = len(functions)
			}
			functions = append(functions, f)
		}
	}
	share(functions, functionOf, links)
	return functions
}

// mayBeLinked spares the commonest sections a look at their code.
func (s *Section) mayBeLinked() bool {
	isLoose := func(p Part) bool { return !p.IsSized || p.IsNameless }
	isOpen := func(p Part) bool { return !p.isLaunched() || s.Stops == nil || !s.Stops(&p) }
	return len(s.Parts) > 1 && (!s.IsCompiled || slices.ContainsFunc(s.Parts, isLoose)) && slices.ContainsFunc(s.Parts, isOpen)
}

// partAt returns -1 for an address outside the parts and the padding between them.
func (s *Section) partAt(address uint64) int {
	if last := len(s.Parts) - 1; address > s.Parts[last].End {
		return -1
	}
	return sort.Search(len(s.Parts), func(i int) bool { return s.Parts[i].Start > address }) - 1
}

// A link is a way from one part to another.
type link struct {
	from, to int
	kind     exitKind
}

// explore returns the links. It first splits the parts where others call into them.
func (s *Section) explore() []link {
	const maxSplittings = 4 // each finds the callees of the callees before
	known := map[[2]uint64]*survey{}
	for round := 0; ; round++ {
		surveys := make([]*survey, len(s.Parts))
		for i := range s.Parts {
			p := &s.Parts[i]
			extent := [2]uint64{p.Start, p.End}
			if p.IsData {
				known[extent] = &survey{}
			} else if known[extent] == nil {
				known[extent] = s.survey(p)
			}
			surveys[i] = known[extent]
		}
		if round == maxSplittings || !s.split(surveys) {
			return s.links(surveys)
		}
	}
}

// split starts a part at each place inside one that another part calls, and reports whether there was any.
func (s *Section) split(surveys []*survey) bool {
	var starts []uint64
	for _, found := range surveys {
		for _, e := range found.exits {
			if to := s.partAt(e.to); e.kind == call && to >= 0 && s.Parts[to].Start < e.to && e.to < s.Parts[to].End {
				starts = append(starts, e.to)
			}
		}
	}
	slices.Sort(starts)
	starts = slices.Compact(starts)
	parts := make([]Part, 0, len(s.Parts)+len(starts))
	for _, p := range s.Parts {
		for ; len(starts) > 0 && starts[0] < p.End; starts = starts[1:] {
			rest := Part{Index: p.Index, Start: starts[0], End: p.End, IsSized: p.IsSized, IsSplit: true}
			p.End, p.IsSized = rest.Start, false
			parts, p = append(parts, p), rest
		}
		parts = append(parts, p)
	}
	hasGrown := len(parts) > len(s.Parts)
	s.Parts = parts
	return hasGrown
}

func (s *Section) links(surveys []*survey) (links []link) {
	isEntered := make([]bool, len(s.Parts))
	for from, found := range surveys {
		for _, e := range found.exits {
			to := s.partAt(e.to)
			if to < 0 || to == from {
				continue
			}
			kind := e.kind
			if kind == tailCall && (e.to != s.Parts[to].Start || s.Parts[to].IsData) {
				kind = branch
			}
			links = append(links, link{from, to, kind})
			surveys[to].reach, isEntered[to] = max(surveys[to].reach, e.to), true
		}
	}
	for i := range s.Parts {
		if p := &s.Parts[i]; p.IsData && (isEntered[i] || i > 0 && s.Parts[i-1].RunsOn) {
			surveys[i], p.IsData = s.survey(p), false
		}
		if s.Parts[i].RunsOn = i+1 < len(s.Parts) && s.runsOn(i, surveys[i]); s.Parts[i].RunsOn {
			links = append(links, link{i, i + 1, fall})
		}
	}
	// Falling through comes first, since nothing else can stand for it.
	slices.SortStableFunc(links, func(a, b link) int { return cmp.Compare(a.kind, b.kind) })
	return links
}

// runsOn takes a symbol's size for the end of the code only where a compiler would have put it there.
func (s *Section) runsOn(i int, found *survey) bool {
	p, next := &s.Parts[i], &s.Parts[i+1]
	if !found.isOpen || found.reach < found.tail {
		return false
	}
	return !p.IsSized || !found.mayNotReturn && (!s.IsCompiled || next.IsNameless)
}

package asm

import (
	"cmp"
	"slices"
	"sort"

	"github.com/samber/lo"
	"github.com/sourcegraph/conc/iter"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/encoding/internal/disasm"
	"github.com/siren/siren/encoding/internal/metadata"
	"github.com/siren/siren/encoding/internal/outline"
)

// A piece is the code from one symbol to the next.
type piece struct {
	firstInst, firstLabel int
	entry                 *label // nil for code before the first symbol
	info                  symbolInfo
}

// A draft is a function whose operands are known, but whose code is not in blocks yet.
type draft struct {
	function *amdgpu.Function
	section  int
	code     flow.Code
	isClosed bool
	members  []outline.Member // if it shares code
}

// An entrance is an address in a section.
type entrance struct {
	section int
	address uint64
}

// finish turns the sections into functions.
func (r *reader) finish() *File {
	f := r.file
	f.Locator = f
	isScattered := len(r.sections) > len(r.headers)
	r.mergeSubsections()
	taken := r.measureDistances()
	var drafts []draft
	functions := map[entrance]*amdgpu.Function{}
	for _, s := range r.sections {
		for _, d := range r.divide(s, taken) {
			drafts, f.Functions = append(drafts, d), append(f.Functions, d.function)
			functions[entrance{s.number, d.code.Addresses[d.code.Entry]}] = d.function
			functions[entrance{s.number, uint64(f.addressOf(d.function.Pos))}] = d.function
			isScattered = isScattered || d.code.Entry > 0
		}
	}
	labels := r.labelEntrances()
	finder := func(section int) func(flow.Destination) *amdgpu.Function {
		return func(to flow.Destination) *amdgpu.Function {
			return functions[lo.Ternary(to.HasAddress, entrance{section, to.Address}, labels[to.Symbol])]
		}
	}
	iter.ForEach(drafts, func(d *draft) { r.makeBlocks(*d, finder(d.section)) })
	f.shared = map[*amdgpu.Function]func() *amdgpu.Function{}
	for _, d := range lo.Filter(drafts, func(d draft, _ int) bool { return d.members != nil }) {
		f.shared[d.function] = func() *amdgpu.Function {
			return outline.ResolveShared(d.function, d.code.Addresses[d.code.Entry], d.members, finder(d.section))
		}
	}
	slices.SortStableFunc(f.Functions, func(a, b *amdgpu.Function) int { return cmp.Compare(a.Pos, b.Pos) })
	if isScattered {
		f.rank()
	}
	return f
}

// labelEntrances returns where the symbols lie that a call may name.
func (r *reader) labelEntrances() map[string]entrance {
	entrances := map[string]entrance{}
	for _, s := range r.sections {
		for _, ref := range s.references {
			if o := s.insts[ref.inst].Args[ref.operand]; o.Kind == amdgpu.KindSymbol {
				name := parseSymbol(ref.Text()).Name
				if v := ref.Symbol(name); !v.Unknown {
					entrances[name] = entrance{v.Section, uint64(v.N)}
				}
			}
		}
	}
	return entrances
}

func (f *File) rank() {
	f.ranks = make([]diag.Pos, len(f.sites))
	var next diag.Pos
	for _, function := range f.Functions {
		for _, b := range function.Blocks {
			if next++; b.Pos != 0 {
				f.ranks[b.Pos] = next
			}
			for i := range b.Insts {
				next++
				f.ranks[b.Insts[i].Pos] = next
			}
		}
	}
}

// split starts a piece at each symbol of a function or a kernel, and at each global symbol.
func (r *reader) split(s *section) []piece {
	pieces := []piece{{}}
	for i := range s.labels {
		l := &s.labels[i]
		info := r.symbols[l.name]
		if info == nil || !info.isFunction && !info.isGlobal && info.kernel == nil || info.isObject {
			continue
		}
		next := piece{l.index, i, l, *info}
		switch last := &pieces[len(pieces)-1]; {
		case last.firstInst < l.index, last.info.size != nil && last.info.size.Value().N == 0:
			pieces = append(pieces, next)
		case last.info.kernel == nil && (!last.info.isFunction || info.kernel != nil): // two names for one place
			last.entry, last.info = l, *info
		}
	}
	return pieces
}

func (p *piece) kind() amdgpu.FunctionKind {
	switch {
	case p.info.kernel != nil && p.info.kernel.shader == nil:
		return amdgpu.Kernel
	case p.info.kernel != nil, p.entry != nil && metadata.IsStageName(p.entry.name):
		return amdgpu.Shader
	case p.info.isFunction:
		return amdgpu.Callable
	}
	return amdgpu.Fragment
}

// divide returns the functions of a section. The entrances are those that other sections or tables refer to.
func (r *reader) divide(s *section, taken map[entrance]bool) (drafts []draft) {
	if len(s.insts) == 0 {
		return nil
	}
	pieces := r.split(s)
	s.objects = lo.FilterMap(s.labels, func(l label, _ int) (uint32, bool) {
		info := r.symbols[l.name]
		return r.file.sites[l.pos].address, info != nil && info.isObject
	})
	isCompiled := len(r.idents) > 0 || slices.ContainsFunc(r.headers, func(h *header) bool { return disasm.IsCompilersSection(h.name) })
	whole := outline.Section{IsCompiled: isCompiled, Code: func(p *outline.Part) (*amdgpu.Function, flow.Code) {
		return &amdgpu.Function{Target: r.firstTarget}, r.codeBetween(s, p.Start, p.End)
	}}
	for i, p := range pieces {
		part := outline.Part{Index: i, End: uint64(s.address), Kind: p.kind(), IsSized: p.info.size != nil}
		if p.entry != nil {
			part.Start = uint64(r.file.addressOf(p.entry.pos))
			part.IsCalled = taken[entrance{s.number, part.Start}]
		}
		if i > 0 {
			whole.Parts[i-1].End = part.Start
		}
		whole.Parts = append(whole.Parts, part)
	}
	// A label at the end of a function belongs to it, unless it is the next one's symbol or follows that.
	labelAt := func(p *outline.Part) int {
		if !p.IsSplit {
			return pieces[p.Index].firstLabel
		}
		return sort.Search(len(s.labels), func(i int) bool { return uint64(r.file.addressOf(s.labels[i].pos)) >= p.Start })
	}
	functions := whole.Functions()
	members := r.members(s, functions)
	for i, found := range functions {
		labels := s.labels[labelAt(&found.Parts[0]):]
		if i+1 < len(functions) {
			labels = s.labels[labelAt(&found.Parts[0]):labelAt(&functions[i+1].Parts[0])]
		}
		if d, hasCode := r.draft(s, found, pieces, labels); hasCode {
			for _, other := range found.Shares {
				d.members = append(d.members, members[other])
			}
			drafts = append(drafts, d)
		}
	}
	return drafts
}

// instAt returns the index of the first instruction at an address or after it.
func (r *reader) instAt(s *section, address uint64) int {
	return sort.Search(len(s.order), func(i int) bool { return uint64(r.file.addressOf(s.order[i])) >= address })
}

func (r *reader) codeBetween(s *section, start, end uint64) flow.Code {
	first, next := r.instAt(s, start), r.instAt(s, end)
	code := flow.Code{Insts: s.insts[first:next:next], Addresses: make([]uint64, next-first+1)}
	for i := range code.Insts {
		at := &r.file.sites[code.Insts[i].Pos]
		code.Addresses[i], code.Addresses[i+1] = uint64(at.address), uint64(at.address)+uint64(at.size)
	}
	return code
}

func (r *reader) draft(s *section, found outline.Function, pieces []piece, labels []label) (d draft, hasCode bool) {
	entry, start := &found.Parts[found.Entry], found.Parts[0].Start
	code, first := r.codeBetween(s, start, found.Parts[len(found.Parts)-1].End), r.instAt(s, start)
	if len(code.Insts) == 0 {
		return draft{}, false
	}
	code.Entry = min(r.instAt(s, entry.Start)-first, len(code.Insts)-1)
	code.Labels = lo.Map(labels, func(l label, _ int) flow.Label { return flow.Label{Index: l.index - first, Name: l.name, Pos: l.pos} })
	f := r.newFunction(lo.Ternary(entry.IsSplit, piece{}, pieces[entry.Index]), entry.IsCalled, code)
	if next := found.RunsInto; next != nil {
		name := "the next function"
		if p := pieces[next.Index]; !next.IsSplit {
			name = lo.Ternary(next.Kind == amdgpu.Kernel, "the kernel ", "the function ") + p.entry.name
		}
		r.file.report(&fallThroughRule, &code.Insts[len(code.Insts)-1], "execution runs on into "+name)
	}
	r.markBranchesIntoData(s, code)
	l := linker{File: r.file, function: f, section: s.number, code: code}
	for _, ref := range s.referencesIn(first, len(code.Insts)) {
		l.resolve(&s.insts[ref.inst], ref)
	}
	return draft{function: f, section: s.number, code: code, isClosed: found.IsClosed}, true
}

func (r *reader) makeBlocks(d draft, find func(flow.Destination) *amdgpu.Function) {
	outline.Resolve(d.function, d.code, find)
	if r.file.dropTables(d.function); d.isClosed {
		outline.Close(d.function)
	}
	for _, b := range d.function.Blocks {
		b.Align = r.alignments[b.Pos]
	}
}

func (r *reader) newFunction(p piece, isCalled bool, code flow.Code) *amdgpu.Function {
	f := &amdgpu.Function{Target: r.firstTarget, Kind: p.kind(), Pos: code.Insts[code.Entry].Pos}
	if p.entry != nil {
		f.Name, f.Pos, f.Target = p.entry.name, p.entry.pos, cmp.Or(p.entry.target, f.Target)
	} else if l, found := lo.Find(code.Labels, func(l flow.Label) bool { return l.Index == code.Entry }); found && !isLocal(l.Name) {
		f.Name, f.Pos = l.Name, l.Pos
	}
	switch {
	case p.info.kernel != nil:
		r.declare(f, p.info.kernel, p.entry.pos)
	case metadata.IsStageName(f.Name):
		f.Kind = amdgpu.Shader
	default:
		f.Kind = disasm.KindOf(f.Kind, isCalled, code.Insts)
	}
	return f
}

package asm

import (
	"cmp"
	"slices"
	"strings"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/encoding/asm/internal/expr"
	"github.com/siren/siren/encoding/internal/disasm"
	"github.com/siren/siren/encoding/internal/metadata"
	"github.com/siren/siren/encoding/internal/parallel"
)

// A piece is a part of a section that becomes one function. It lasts until the next piece.
type piece struct {
	firstInst, firstLabel int
	entry                 *label // nil for code before the first symbol
	info                  symbolInfo
}

func isLocal(name string) bool { return strings.HasPrefix(name, ".L") || isNumbered(name) }

func isNumbered(name string) bool { return name != "" && expr.IsDigit(name[0]) }

// finish turns the sections into functions.
func (r *reader) finish() (*File, error) {
	f := r.file
	f.Locator, f.assumed = f, r.assumed
	var drafts []draft
	for _, s := range r.sections {
		f.sectionSizes = append(f.sectionSizes, s.address)
		if len(s.insts) == 0 {
			continue
		}
		pieces := append(r.join(s, r.split(s)), piece{firstInst: len(s.insts), firstLabel: len(s.labels)})
		references := s.references
		for i, p := range pieces[:len(pieces)-1] {
			next := pieces[i+1]
			count, _ := slices.BinarySearchFunc(references, next.firstInst, func(ref reference, end int) int { return ref.inst - end })
			if p.firstInst < next.firstInst {
				d, err := r.link(s, p, next, references[:count])
				if err != nil {
					return nil, err
				}
				drafts, f.Functions = append(drafts, d), append(f.Functions, d.function)
			}
			references = references[count:]
		}
	}
	parallel.For(len(drafts), func(i int) { r.makeBlocks(drafts[i]) })
	slices.SortStableFunc(f.Functions, func(a, b *amdgpu.Function) int { return cmp.Compare(a.Pos, b.Pos) })
	return f, nil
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

// join puts pieces together between which control falls through or branches. A kernel always starts a function.
func (r *reader) join(s *section, pieces []piece) []piece {
	if len(pieces) == 1 {
		return pieces
	}
	// reach[i] is the last piece that must be in one function with piece i.
	reach := make([]int, len(pieces))
	link := func(a, b int) { reach[min(a, b)] = max(reach[min(a, b)], a, b) }
	for i := range pieces[1:] {
		if !r.fallsOutOf(s, pieces[i], pieces[i+1]) {
			continue
		}
		if link(i, i+1); pieces[i+1].info.kernel != nil {
			r.file.report(&fallThroughRule, &s.insts[pieces[i+1].firstInst-1], "execution runs on into the kernel "+pieces[i+1].entry.name)
		}
	}
	for from, address := range r.branches(s) {
		to := r.pieceAt(pieces, address)
		isEntry := pieces[to].entry != nil && r.file.sites[pieces[to].entry.pos].address == address
		if in := &s.insts[from]; !isEntry || !followsConvention(in) {
			link(r.pieceAt(pieces, r.file.sites[in.Pos].address), to)
		}
	}
	joined, last := pieces[:1], reach[0]
	for i := 1; i < len(pieces); i++ {
		if i > last || pieces[i].info.kernel != nil {
			joined = append(joined, pieces[i])
		}
		last = max(last, reach[i])
	}
	return joined
}

// followsConvention tells a compiler's call from that of a subroutine, whose code must be checked with its caller's.
func followsConvention(in *amdgpu.Inst) bool {
	return in.Desc().IsCall() && in.Args[0].Reg() == amdgpu.SGPR(30, 2)
}

func (r *reader) pieceAt(pieces []piece, address uint32) int {
	i, _ := slices.BinarySearchFunc(pieces[1:], address, func(p piece, address uint32) int {
		if r.file.sites[p.entry.pos].address <= address {
			return -1
		}
		return 1
	})
	return i
}

// fallsOutOf reports whether execution may run from one piece into the next.
// A compiler ends a function without a return where it knows that control does not get there, and states its size.
func (r *reader) fallsOutOf(s *section, p, next piece) bool {
	if p.info.size != nil {
		return false
	}
	return runsOn(s.insts[p.firstInst:next.firstInst])
}

// runsOn reports whether execution may get past the end of some code, padding aside.
func runsOn(insts []amdgpu.Inst) bool {
	for i := len(insts) - 1; i >= 0; i-- {
		if in := &insts[i]; in.Op != op.S_NOP && in.Op != op.Invalid {
			return continues(in)
		}
	}
	return len(insts) > 0
}

// branches yields the index of each direct branch or call within a section, with the address of its target.
func (r *reader) branches(s *section) func(yield func(int, uint32) bool) {
	return func(yield func(int, uint32) bool) {
		references := s.references
		for i := range s.insts {
			in := &s.insts[i]
			d := in.Desc()
			if !d.IsBranch() && !d.IsCall() || d.TargetIndex() < 0 {
				continue
			}
			for len(references) > 0 && references[0].inst < i {
				references = references[1:]
			}
			v := expr.Value{N: in.Args[d.TargetIndex()].Imm()}
			if len(references) > 0 && references[0].inst == i {
				v = references[0].Value()
			}
			if v.IsNumber() {
				v = expr.Value{N: branchDestination(r.file.addressOf(in.Pos), v.N), Section: s.number}
			}
			if !v.Unknown && v.Section == s.number && v.N >= 0 && !yield(i, uint32(v.N)) {
				return
			}
		}
	}
}

// A draft is a function whose operands are known, but whose code is not in blocks yet.
type draft struct {
	function *amdgpu.Function
	code     flow.Code
}

func (r *reader) link(s *section, p, next piece, references []reference) (draft, error) {
	code := flow.Code{Insts: s.insts[p.firstInst:next.firstInst:next.firstInst]}
	code.Addresses = make([]uint64, len(code.Insts)+1)
	for i := range code.Insts {
		at := &r.file.sites[code.Insts[i].Pos]
		code.Addresses[i], code.Addresses[i+1] = uint64(at.address), uint64(at.address)+uint64(at.size)
	}
	labels := s.labels[p.firstLabel:next.firstLabel]
	code.Labels = make([]flow.Label, len(labels))
	for i, l := range labels {
		code.Labels[i] = flow.Label{Index: l.index - p.firstInst, Name: l.name, Pos: l.pos}
	}
	f := r.newFunction(p, code)
	l := linker{File: r.file, function: f, section: s.number, code: code}
	for _, ref := range references {
		if err := l.resolve(&s.insts[ref.inst], ref); err != nil {
			return draft{}, err
		}
	}
	return draft{f, code}, nil
}

func (r *reader) makeBlocks(d draft) {
	flow.Resolve(d.function, d.code)
	r.file.dropTables(d.function)
	for _, b := range d.function.Blocks {
		b.Align = r.alignments[b.Pos]
	}
}

func (r *reader) newFunction(p piece, code flow.Code) *amdgpu.Function {
	f := &amdgpu.Function{Target: r.firstTarget, Pos: code.Insts[0].Pos}
	if p.entry != nil {
		f.Name, f.Pos, f.Target = p.entry.name, p.entry.pos, cmp.Or(p.entry.target, f.Target)
	} else if len(code.Labels) > 0 && code.Labels[0].Index == 0 && !isLocal(code.Labels[0].Name) {
		f.Name, f.Pos = code.Labels[0].Name, code.Labels[0].Pos
	}
	switch {
	case p.info.kernel != nil:
		r.declare(f, p.info.kernel, p.entry.pos)
	case metadata.IsStageName(f.Name):
		f.Kind = amdgpu.Shader
	case p.info.isFunction && disasm.CanReturn(code.Insts):
		f.Kind = amdgpu.Callable
	}
	return f
}

func (f *File) report(rule *diag.Rule, in *amdgpu.Inst, message string) {
	severity := diag.SeverityError
	if rule == &fallThroughRule {
		severity = diag.SeverityUnchecked
	}
	f.Findings = append(f.Findings, diag.Finding{Rule: rule, Severity: severity, Message: message, At: in.Label(amdgpu.NoReg, "")})
}

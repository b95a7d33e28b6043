package asm

import (
	"cmp"
	"slices"
	"strings"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/encoding/asm/internal/macro"
)

// A patcher turns the differences between functions and their source into changes of its text.
type patcher struct {
	*File // the source
	*rewriter
	code     string // the source without comments
	lineEnd  string
	indent   string // for where the neighbour's does not say
	changes  []change
	isKept   []bool         // by Pos
	isCut    map[int32]bool // the numbers of a list that are replaced, or that start a new list, by offset
	reopened []macro.Place  // the numbers that must start a new list, if they stay
	err      error

	function *amdgpu.Function
	labels   map[amdgpu.BlockID]string
}

// A change replaces a span of the text.
type change struct {
	start, end int32
	text       string
}

func (r *rewriter) patch() (string, error) {
	p := &patcher{
		File: r.source, rewriter: r, code: r.source.sources.Code(), lineEnd: "\n", indent: "\t",
		isKept: make([]bool, len(r.source.sites)), isCut: map[int32]bool{},
	}
	if i := strings.IndexAny(p.text, "\r\n"); i >= 0 && p.text[i] == '\r' {
		p.lineEnd = p.text[i:][:1+strings.Count(p.text[i:min(i+2, len(p.text))], "\n")]
	}
	if i := slices.IndexFunc(p.sites, func(s site) bool { return s.isInstruction() && s.InRoot() && p.startsLine(s.Place) }); i >= 0 {
		p.indent = p.indentAt(p.sites[i].Place)
	}
	for _, f := range r.functions {
		p.patchFunction(f)
	}
	for pos, s := range p.sites {
		if s.isInstruction() && !p.isKept[pos] {
			p.replace(diag.Pos(pos), "")
		}
	}
	for _, pos := range r.realigned {
		start := p.sites[pos].Start
		p.changes = append(p.changes, change{start, start, ".p2align 8" + p.lineEnd})
	}
	for place, n := range r.amendments {
		p.changes = append(p.changes, change{place.Start, place.End, plus(p.code[place.Start:place.End], n)})
	}
	for _, place := range p.reopened {
		if !p.isCut[place.Start] {
			p.isCut[place.Start] = true
			p.changes = append(p.changes, change{place.Start, place.Start + 1, p.lineEnd + p.indentAt(place) + ".long"})
		}
	}
	return p.apply(), p.err
}

func (p *patcher) apply() string {
	slices.SortStableFunc(p.changes, func(a, b change) int { return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(a.end, b.end)) })
	var text strings.Builder
	done := int32(0)
	for _, c := range p.changes {
		text.WriteString(p.text[done:max(done, c.start)])
		text.WriteString(c.text)
		done = max(done, c.end)
	}
	return text.String() + p.text[done:]
}

func (p *patcher) patchFunction(f *amdgpu.Function) {
	p.function, p.labels = f, map[amdgpu.BlockID]string{}
	for _, b := range f.Blocks {
		if b.Label != "" && !isNumbered(b.Label) {
			p.labels[b.ID] = quoteName(b.Label)
		}
	}
	var last diag.Pos // the latest label or instruction that stays
	var added []string
	for _, b := range f.Blocks {
		if p.original.follows(b.Pos, last) {
			p.insert(added, last, b.Pos)
			last, added = b.Pos, nil
		} else if label := p.labels[b.ID]; label != "" {
			added = append(added, label+":")
		}
		for i := range b.Insts {
			switch in := &b.Insts[i]; {
			case !takesRoom(in):
			case !p.original.follows(in.Pos, last) || !p.sites[in.Pos].isInstruction() || p.isKept[in.Pos]:
				added = append(added, p.format(in))
			default:
				p.insert(added, last, in.Pos)
				if last, added, p.isKept[in.Pos] = in.Pos, nil, true; in.Is(amdgpu.Rewritten) {
					p.replace(in.Pos, p.format(in))
					p.recallSymbols(in)
				}
			}
		}
	}
	p.insert(added, last, 0)
}

// format spells an instruction as the source would: with its expression or its offset.
// The offset of a nameless block is 0 until the layout is known.
func (p *patcher) format(in *amdgpu.Inst) string {
	e, hasExpression := p.original.expressions[in.Pos]
	shown := in.Clone()
	for i, o := range in.Args {
		if offset, ok := p.offsets[&in.Args[i]]; ok {
			shown.Args[i] = amdgpu.Imm(offset)
		} else if hasExpression && o.Is(amdgpu.ForcedLiteral) && o.Value() == e.value {
			shown.Args[i].Set(p.function.NewOpaque(e.Text()))
		}
	}
	text, ok := appendInst(nil, p.function, &shown, func(id amdgpu.BlockID) string { return cmp.Or(p.labels[id], "0") })
	if !ok || !isAssemblable(p.function.Target, in) {
		p.fail(in.Pos, "%s cannot be written as assembly for %s", in, p.function.Target.Processor())
	}
	return string(text)
}

// recallSymbols keeps in a comment what a changed instruction said with symbols and now says with numbers.
func (p *patcher) recallSymbols(in *amdgpu.Inst) {
	place := p.sites[in.Pos].Place
	if _, isKept := p.original.expressions[in.Pos]; in.Is(amdgpu.Symbolic) && !isKept && place.InRoot() {
		end, old := p.endOfLine(place.End), strings.Join(strings.Fields(p.sources.TextAt(place)), " ")
		p.changes = append(p.changes, change{end, end, " ; was: " + old})
	}
}

func (p *patcher) fail(pos diag.Pos, format string, args ...any) {
	if p.err == nil {
		p.err = p.original.errorAt(pos, format, args...)
	}
}

func (p *patcher) failInside(pos diag.Pos, edit string) {
	if p.sites[pos].InRoot() {
		p.fail(pos, "cannot %s here: the instruction is part of a larger piece of data", edit)
	} else {
		p.fail(pos, "cannot %s inside a macro, a repetition or an included file without changing its other uses: "+
			"make the change by hand, or write the expanded source with --expand", edit)
	}
}

// insert adds lines between two sites, either of which may be missing.
func (p *patcher) insert(lines []string, after, before diag.Pos) {
	if len(lines) == 0 {
		return
	}
	// Before a label there may be alignment, which is for the label.
	canFollow, canPrecede := after != 0 && p.isBoundary(after+1), before != 0 && p.isBoundary(before)
	switch {
	case canPrecede && (p.sites[before].isInstruction() || !canFollow):
		p.insertBefore(lines, p.sources.Root(p.sites[before].Place))
	case canFollow && p.continuesList(after+1):
		p.insertBefore(lines, p.sites[after+1].Place)
	case canFollow:
		p.insertAfter(lines, p.sources.Root(p.lastPlace(after)))
	default:
		p.failInside(cmp.Or(before, after), "insert `"+lines[0]+"`")
	}
}

func (p *patcher) lastPlace(pos diag.Pos) macro.Place {
	if more := p.moreWords[pos]; more != nil {
		return more[len(more)-1]
	}
	return p.sites[pos].Place
}

func (p *patcher) continuesList(pos diag.Pos) bool {
	return int(pos) < len(p.sites) && p.sites[pos].InRoot() && p.code[p.sites[pos].Start] == ','
}

// isBoundary reports whether the text of the source itself can be cut between a site and the one before it.
func (p *patcher) isBoundary(pos diag.Pos) bool {
	if pos <= 1 || int(pos) >= len(p.sites) {
		return true
	}
	return p.sources.Root(p.sites[pos].Place) != p.sources.Root(p.lastPlace(pos-1)) &&
		(p.sites[pos].kind != packedSite || !p.continuesList(pos))
}

func (p *patcher) insertBefore(lines []string, place macro.Place) {
	indent := p.indentAt(place)
	text := strings.Join(lines, p.lineEnd+indent) + p.lineEnd + indent
	if p.code[place.Start] == ',' {
		text = p.lineEnd + indent + strings.Join(lines, p.lineEnd+indent)
		p.reopened = append(p.reopened, place)
	}
	p.changes = append(p.changes, change{place.Start, place.Start, text})
}

func (p *patcher) insertAfter(lines []string, place macro.Place) {
	indent := p.indentAt(place)
	if p.code[place.End-1] == ':' {
		indent = p.indent
	}
	text := p.lineEnd + indent + strings.Join(lines, p.lineEnd+indent)
	end := p.endOfLine(place.End)
	if strings.TrimSpace(p.code[place.End:end]) != "" {
		end, text = place.End, text+p.lineEnd
	}
	p.changes = append(p.changes, change{end, end, text})
}

// replace puts other text, or none, in the place of an instruction.
func (p *patcher) replace(pos diag.Pos, text string) {
	places := append([]macro.Place{p.sites[pos].Place}, p.moreWords[pos]...)
	if p.sites[pos].kind == packedSite || slices.ContainsFunc(places, func(place macro.Place) bool { return !place.InRoot() }) {
		p.failInside(pos, "change this instruction")
		return
	}
	if p.continuesList(pos + 1) {
		p.reopened = append(p.reopened, p.sites[pos+1].Place)
	}
	for _, place := range places {
		c := change{place.Start, place.End, text}
		switch end := p.endOfLine(place.End); {
		case text != "" && p.code[place.Start] == ',':
			c.text = p.lineEnd + p.indentAt(place) + text
		case text == "" && p.startsLine(place) && strings.TrimSpace(p.text[place.End:end]) == "":
			c.start, c.end = p.startOfLine(place.Start), end+int32(strings.IndexByte(p.code[end:], '\n'))+1
		}
		p.changes, p.isCut[place.Start], text = append(p.changes, c), true, ""
	}
}

func (p *patcher) startOfLine(offset int32) int32 {
	start := strings.LastIndexByte(p.code[:offset], '\n') + 1
	if start == 0 && strings.HasPrefix(p.text, macro.ByteOrderMark) {
		start = len(macro.ByteOrderMark)
	}
	return int32(start)
}

// endOfLine returns the offset of the next line end that is not inside a comment.
func (p *patcher) endOfLine(offset int32) int32 {
	if length := strings.IndexAny(p.code[offset:], "\r\n"); length >= 0 {
		return offset + int32(length)
	}
	return int32(len(p.code))
}

func (p *patcher) startsLine(place macro.Place) bool {
	return strings.Trim(p.text[p.startOfLine(place.Start):place.Start], " \t") == ""
}

func (p *patcher) indentAt(place macro.Place) string {
	if p.startsLine(place) {
		return p.text[p.startOfLine(place.Start):place.Start]
	}
	return p.indent
}

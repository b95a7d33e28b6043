package listing

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/encoding/internal/disasm"
	"github.com/siren/siren/encoding/machine"
)

// maxRepeats bounds the instructions that the repeats of one listing stand for.
const maxRepeats = 1 << 20

// A piece is code at consecutive addresses, with no symbol inside.
type piece struct {
	name     string // of the symbol at its start
	opening  opening
	address  uint64
	code     []byte
	firstPos diag.Pos // its lines have the sites from here on
}

func (p *piece) end() uint64 { return p.address + uint64(len(p.code)) }

// An opening says what a piece starts.
type opening uint8

const (
	continuation opening = iota
	labelOrFunction
	function
	shader
	fragment
)

// A gatherer collects the words of a listing.
type gatherer struct {
	*reader
	pieces     []piece
	next       piece // what the lines since the last instruction say about the next piece
	previous   line  // the last instruction
	isSkipping bool  // a section of data
	repeats    int
}

func (r *reader) readWords() (*amdgpu.Module, error) {
	g := &gatherer{reader: r, next: piece{opening: fragment}}
	for l := range lines(r.text) {
		if err := g.take(l); err != nil {
			return nil, err
		}
	}
	t, err := r.target()
	if err != nil {
		return nil, err
	}
	m := &amdgpu.Module{Locator: r}
	for _, pieces := range divide(g.pieces, t) {
		m.Functions = append(m.Functions, r.decode(pieces, t))
	}
	return m, nil
}

func (g *gatherer) take(l *line) error {
	follows := g.previous.size > 0 && l.number == g.previous.number+1
	switch {
	case l.kind == sectionLine:
		g.isSkipping, g.next = !strings.Contains(l.text, "text"), piece{opening: fragment}
	case g.isSkipping:
	case l.kind == shaderLine:
		g.next = piece{name: l.text, opening: shader}
	case l.kind == functionLine:
		g.next = piece{name: l.text, opening: fragment}
	case l.kind == symbolLine:
		g.takeSymbol(l.text)
	case l.kind == repeatLine && follows:
		count, err := strconv.Atoi(l.text)
		if err != nil || count < 0 || count > maxRepeats-g.repeats {
			return g.errorAt(l.number, "cannot repeat an instruction %s times: the limit is %d in all", l.text, maxRepeats)
		}
		for g.repeats += count; count > 0; count-- {
			g.add(&g.previous)
		}
	case l.kind == instructionLine && l.size > 0:
		g.add(l)
	case l.kind == instructionLine && follows:
		return g.errorAt(l.number, "this instruction lacks its words, and in a listing they are what counts")
	default:
		g.noteTarget(l)
	}
	return nil
}

func (g *gatherer) takeSymbol(name string) {
	switch {
	case name == "BB0": // ACO's first block
		g.next = piece{name: "shader", opening: shader}
	case isLabel(name) || g.next.name != "":
	case g.next.opening == continuation:
		g.next = piece{name: name, opening: labelOrFunction}
	default:
		g.next = piece{name: name, opening: function}
	}
}

// isLabel recognises the names that tools give to the targets of branches, and those of sections.
func isLabel(name string) bool {
	stem := strings.TrimRight(name, "0123456789_")
	return strings.HasPrefix(name, ".") || strings.HasPrefix(name, "label_") ||
		stem != name && slices.Contains([]string{"BB", "LBB", "L", "_L"}, stem)
}

func (g *gatherer) add(l *line) {
	var end uint64
	if len(g.pieces) > 0 {
		end = g.pieces[len(g.pieces)-1].end()
	}
	address := end
	if l.hasAddress {
		address = l.address
	}
	if address < end || address-end > maxGap {
		g.next.opening = max(g.next.opening, function)
	}
	if g.next.opening != continuation || address != end {
		g.next.address, g.next.firstPos = address, diag.Pos(len(g.sites))
		g.pieces, g.next = append(g.pieces, g.next), piece{}
	}
	last := &g.pieces[len(g.pieces)-1]
	last.code, g.previous = append(last.code, l.code[:l.size]...), *l
	g.sites = append(g.sites, site{address, int32(l.number), l.hasAddress})
}

// maxGap is the most that may be left out of one function.
const maxGap = 1 << 20

// divide groups pieces into functions. A symbol starts one unless control falls into it, or a branch passes over it.
func divide(pieces []piece, t *amdgpu.Target) [][]piece {
	var groups [][]piece
	var starts []int // of each group
	var reach uint64 // the furthest target of a branch so far
	isEnded, scratch := true, &amdgpu.Function{}
	for i := range pieces {
		p := &pieces[i]
		if p.opening > labelOrFunction || p.opening == labelOrFunction && isEnded && reach < p.address {
			starts, reach = append(starts, i), 0
		}
		scratch.Reset()
		scratch.Target = t
		var lowest uint64
		lowest, reach, isEnded = survey(p, scratch, reach, isEnded)
		for first := &pieces[starts[len(starts)-1]]; lowest < first.address && first.opening == labelOrFunction; {
			starts = starts[:len(starts)-1]
			first = &pieces[starts[len(starts)-1]]
		}
	}
	for i, start := range starts {
		groups = append(groups, pieces[start:lo.NthOr(starts, i+1, len(pieces))])
	}
	return groups
}

// survey returns the lowest and highest target of a branch, and whether control stops at the end of the piece.
func survey(p *piece, scratch *amdgpu.Function, reach uint64, wasEnded bool) (lowest, highest uint64, isEnded bool) {
	lowest, highest, isEnded = p.address, reach, wasEnded
	for offset, unpadded := 0, disasm.Unpadded(p.code); offset < unpadded; {
		in, size := machine.Decode(scratch, p.code[offset:])
		offset, isEnded = offset+size, in.Desc().NeverFallsThrough()
		if i := in.Desc().TargetIndex(); i >= 0 {
			target := p.address + uint64(int64(offset)+in.Args[i].Imm()*machine.WordSize)
			lowest, highest = min(lowest, target), max(highest, target)
		}
	}
	return lowest, highest, isEnded
}

func (r *reader) decode(pieces []piece, t *amdgpu.Target) *amdgpu.Function {
	f := &amdgpu.Function{Name: disasm.Demangle(pieces[0].name), Target: t, Pos: pieces[0].firstPos}
	var run flow.Code
	for _, p := range pieces {
		first, pos := len(run.Insts), p.firstPos
		disasm.Append(&run, f, p.code, p.address)
		for i := first; i < len(run.Insts); i++ {
			for int(pos)+1 < len(r.sites) && r.sites[pos+1].address > r.sites[pos].address && r.sites[pos+1].address <= run.Addresses[i] {
				pos++
			}
			run.Insts[i].Pos = pos
		}
	}
	if cmp.Or(r.Target.WaveSize, r.stated.WaveSize) == 0 {
		if wide, ok := disasm.WiderTarget(t, run.Insts); ok {
			return r.decode(pieces, wide)
		}
	}
	f.Kind = kindOf(pieces[0].opening, run.Insts)
	flow.Resolve(f, run)
	return f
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

package listing

import (
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/encoding/asm"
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
	findings   []diag.Finding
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
	return &amdgpu.Module{Locator: r, Functions: r.divide(g.pieces, t), Findings: g.findings}, nil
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
		g.addUnread(l)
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
	g.sites = append(g.sites, site{address, int32(l.number), l.hasAddress, false})
}

// addUnread reports an instruction that lacks its words, and lets a word that is no instruction stand for it.
func (g *gatherer) addUnread(l *line) {
	l.size, l.hasAddress = copy(l.code[:], "\xff\xff\xff\xff"), false
	g.add(l)
	g.sites[len(g.sites)-1].isUnread = true
	rule, _ := lo.Find(asm.Rules(), func(r *diag.Rule) bool { return r.ID == "verify/asm-unread" })
	g.findings = append(g.findings, diag.Finding{
		Rule: rule, Severity: diag.SeverityUnchecked, At: diag.Label{Pos: diag.Pos(len(g.sites) - 1)},
		Message: "this instruction lacks its words, and in a listing they are what counts",
	})
}

// maxGap is the most that may be left out of one function.
const maxGap = 1 << 20

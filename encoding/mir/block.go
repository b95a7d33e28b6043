package mir

import (
	"slices"
	"strconv"
	"strings"

	"github.com/siren/siren/amdgpu"
)

const (
	successorsKey = "successors:"
	liveInsKey    = "liveins:"
)

// A header is the lines that start a block: its label, its successors and its live-in registers.
type header struct {
	span
	succs         []amdgpu.BlockID
	probabilities []string // of each successor; empty where none is given
	liveIns       []amdgpu.Reg
}

// A reference is a mention of a block, which may be defined further on.
type reference struct {
	block  amdgpu.BlockID
	offset int
}

func (r *reader) readBody(body span) {
	r.body = body
	r.insts = make([]amdgpu.Inst, 0, strings.Count(r.src.slice(body), "\n")+1)
	var starts []int // of each block, in r.insts
	var layout []*amdgpu.Block
	bundleStart := -1
	for l := range r.src.lines(body) {
		if r.err != nil {
			return
		}
		if l.isTrivia() {
			continue
		}
		r.begin(l)
		if r.at("bb.") || layout == nil {
			r.checkClosed(bundleStart)
			starts, layout = append(starts, len(r.insts)), append(layout, r.readLabel(l))
		}
		switch b := layout[len(layout)-1]; {
		case r.rest == "":
		case r.at(successorsKey) || r.at(liveInsKey):
			if len(r.insts) > starts[len(starts)-1] {
				r.failAt(l.first, "successors and liveins must come before the block's instructions")
			}
			r.readList(b, l)
		case bundleStart >= 0 && r.acceptByte('}'):
			bundleStart = -1
		default:
			bundleStart = r.readMember(l, bundleStart)
		}
		r.expectEnd()
	}
	r.checkClosed(bundleStart)
	r.finishBlocks(layout, append(starts, len(r.insts)))
}

// readMember reads an instruction, and returns the offset of the bundle that is open after it, or -1.
func (r *reader) readMember(l line, bundleStart int) int {
	if r.instIndent == "" {
		r.instIndent = r.src.text[l.start:l.first]
	}
	in := r.readInst()
	if bundleStart >= 0 {
		in.Flags |= amdgpu.Bundled
	} else if r.acceptByte('{') {
		bundleStart = l.first
	}
	r.insts = append(r.insts, in)
	return bundleStart
}

func (r *reader) checkClosed(bundleStart int) {
	if bundleStart >= 0 {
		r.failAt(bundleStart, `the bundle has no closing "}"`)
	}
}

func (r *reader) finishBlocks(layout []*amdgpu.Block, starts []int) {
	for i, b := range layout {
		b.Insts = r.insts[starts[i]:starts[i+1]:starts[i+1]]
	}
	r.f.Blocks = layout
	for _, ref := range r.references {
		if r.blocks[ref.block] == nil && r.err == nil {
			r.failAt(ref.offset, "there is no block bb.%d%s", ref.block, r.cutOffHint())
		}
	}
}

func (r *reader) cutOffHint() string {
	if r.isClosed || r.standalone {
		return ""
	}
	return ": is the file cut off?"
}

// readLabel reads a line such as "bb.3.loop (align 16):".
func (r *reader) readLabel(l line) *amdgpu.Block {
	var id amdgpu.BlockID
	var attributes string
	if r.at("bb.") {
		id = r.blockNumber("bb.")
		if r.at("(") {
			attributes = r.enclosed()
		}
		r.expect(":")
		r.expectEnd()
	} else if !r.standalone {
		r.expected(`a block label such as "bb.0:"`)
	}
	if r.blocks[id] != nil {
		r.failAt(l.first, "block bb.%d is defined twice", id)
	}
	for r.f.NumBlockIDs() <= int(id) {
		r.f.NewBlock()
	}
	b := r.f.Blocks[id]
	b.Pos = position(l.first)
	if _, bytes, found := strings.Cut(attributes, "align "); found {
		b.Align, _ = strconv.Atoi(leadingDigits(bytes))
	}
	r.blocks[id], r.headers[b.Pos] = b, &header{span: l.span}
	return b
}

func (r *reader) blockNumber(prefix string) amdgpu.BlockID {
	return amdgpu.BlockID(r.numbered(prefix, r.maxNumber()))
}

// numbered reads a name such as %bb.3.loop or %stack.0.buffer, and returns its number.
func (r *reader) numbered(prefix string, limit int) int {
	start := r.offset()
	digits, _, _ := strings.Cut(strings.TrimPrefix(r.name(), prefix), ".")
	number, err := strconv.Atoi(digits)
	if err != nil || number < 0 || number > limit {
		r.failAt(start, "expected a number from 0 to %d after %s", limit, prefix)
		return 0
	}
	return number
}

func (r *reader) blockReference() amdgpu.BlockID {
	offset := r.offset()
	id := r.blockNumber("%bb.")
	r.references = append(r.references, reference{id, offset})
	return id
}

func (r *reader) readList(b *amdgpu.Block, l line) {
	h := r.headers[b.Pos]
	h.end = l.end
	readItem := r.readLiveIn
	if !r.accept(liveInsKey) && r.accept(successorsKey) {
		readItem = r.readSuccessor
		if h.succs == nil {
			h.succs = []amdgpu.BlockID{}
		}
	}
	for more := r.rest != ""; more; more = r.acceptByte(',') {
		readItem(h)
	}
	b.Succs, b.LiveIns = slices.Clone(h.succs), slices.Clone(h.liveIns)
}

func (r *reader) readSuccessor(h *header) {
	h.succs = append(h.succs, r.blockReference())
	probability := ""
	if r.at("(") {
		probability = r.enclosed()
	}
	h.probabilities = append(h.probabilities, probability)
}

func (r *reader) readLiveIn(h *header) {
	h.liveIns = append(h.liveIns, r.physical())
	if r.acceptByte(':') {
		r.integer() // the lanes that are live
	}
}

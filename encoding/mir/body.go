package mir

import (
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/op"
)

const indentStep = "  "

// A bodyWriter writes a function's blocks. It copies from the source what has not changed, and the comments between.
type bodyWriter struct {
	printer
	src    *source
	read   *original
	cursor int // comments before this offset have been written
	// What has been written is the pieces, then a part of the source, then out.
	pieces []string
	kept   span

	labelIndent, instIndent string
	addedPHI, addedVirtual  bool
	hasReclassed            bool // whether some register has another class than in the source
}

func newBodyWriter(src *source, read *original, f *amdgpu.Function) *bodyWriter {
	w := &bodyWriter{printer: printer{f: f, virtuals: read.virtuals}, src: src, read: read, cursor: read.body.start}
	w.labelIndent = strings.Repeat(" ", read.indent) + indentStep
	for l := range src.lines(read.body) {
		if !l.isTrivia() {
			w.labelIndent = src.text[l.start:l.first]
			break
		}
	}
	if w.instIndent = read.instIndent; w.instIndent == "" {
		w.instIndent = w.labelIndent + indentStep
	}
	for number, v := range read.virtuals {
		w.hasReclassed = w.hasReclassed || v.class != f.Class(amdgpu.Virtual(number))
	}
	return w
}

func (w *bodyWriter) writeBlocks() []string {
	tracksLiveness := w.standalone || w.src.scalar(w.read.document, "tracksRegLiveness").value == "true"
	liveIns := completeLiveIns(w.f, func(b *amdgpu.Block) bool { return tracksLiveness && w.read.headers[b.Pos] == nil })
	for i, b := range w.f.Blocks {
		if h := w.read.headers[b.Pos]; h != nil {
			w.oldHeader(b, h)
		} else {
			w.newHeader(b, liveIns[i], i == 0)
		}
		w.writeInsts(b.Insts)
	}
	w.skipTo(w.read.body.end)
	w.flush()
	return w.pieces
}

func (w *bodyWriter) flush() {
	w.pieces, w.kept, w.out = append(w.pieces, w.src.slice(w.kept), string(w.out)), span{}, w.out[:0]
}

// skipTo passes over the source, of which it keeps only comments and blank lines.
func (w *bodyWriter) skipTo(offset int) {
	if offset <= w.cursor {
		return
	}
	for l := range w.src.lines(span{w.cursor, offset}) {
		if l.isTrivia() {
			w.copy(l.span)
		}
	}
	w.cursor = max(w.cursor, offset)
}

func (w *bodyWriter) copy(part span) {
	w.startLine("")
	if len(w.out) > 0 || w.kept.end != part.start {
		w.flush()
		w.kept.start = part.start
	}
	w.kept.end, w.cursor = part.end, max(w.cursor, part.end)
}

// startLine also ends the line before, if that was the last of a file without a final line break.
func (w *bodyWriter) startLine(indent string) {
	if len(w.out) > 0 && w.out[len(w.out)-1] != '\n' || len(w.out) == 0 && w.kept.end > 0 && w.src.text[w.kept.end-1] != '\n' {
		w.endLine()
	}
	w.print(indent)
}

func (w *bodyWriter) endLine() { w.print(w.src.newline) }

func (w *bodyWriter) newHeader(b *amdgpu.Block, liveIns []amdgpu.Reg, isFirst bool) {
	if !isFirst {
		w.startLine(w.src.newline)
	}
	w.number(w.labelIndent+"bb.", int64(b.ID))
	if b.Align > 0 {
		w.number(" (align ", int64(b.Align))
		w.print(")")
	}
	w.print(":", w.src.newline)
	w.writeSuccessors(b.Succs, nil)
	w.writeLiveIns(liveIns)
}

func (w *bodyWriter) oldHeader(b *amdgpu.Block, h *header) {
	newSuccs := !slices.Equal(b.Succs, h.succs) || (b.Succs == nil) != (h.succs == nil)
	newLiveIns := !slices.Equal(b.LiveIns, h.liveIns)
	w.skipTo(h.start)
	for l := range w.src.lines(h.span) {
		isStale := newSuccs && strings.HasPrefix(l.text, successorsKey) || newLiveIns && strings.HasPrefix(l.text, liveInsKey)
		if !isStale {
			w.copy(l.span)
		}
		if l.start == h.start && newSuccs {
			w.writeSuccessors(b.Succs, h.probabilities)
		}
	}
	if newLiveIns {
		w.writeLiveIns(b.LiveIns)
	}
	w.cursor = max(w.cursor, h.end)
	if l := w.src.lineAt(h.end); w.cursor == h.end && h.end < w.read.body.end && l.text == "" {
		w.copy(l.span)
	}
}

// writeSuccessors keeps the probabilities if there are as many as before. Successors without any are equally likely.
func (w *bodyWriter) writeSuccessors(succs []amdgpu.BlockID, probabilities []string) {
	if succs == nil {
		return
	}
	w.startLine(w.instIndent + successorsKey)
	for i, id := range succs {
		w.number(lo.Ternary(i == 0, " %bb.", ", %bb."), int64(id))
		if len(probabilities) == len(succs) && probabilities[i] != "" {
			w.print("(", probabilities[i], ")")
		}
	}
	w.endLine()
}

func (w *bodyWriter) writeLiveIns(regs []amdgpu.Reg) {
	if len(regs) == 0 {
		return
	}
	w.startLine(w.instIndent + liveInsKey)
	for i, reg := range regs {
		w.print(lo.Ternary(i == 0, " ", ", "), reg.MIRName())
	}
	w.endLine()
}

func (w *bodyWriter) writeInsts(insts []amdgpu.Inst) {
	isBundled := func(i int) bool { return i > 0 && i < len(insts) && insts[i].Is(amdgpu.Bundled) }
	for i := range insts {
		if w.standalone && isDebug(insts[i].Op) && !isBundled(i) {
			continue
		}
		w.writeInst(&insts[i], isBundled(i), !isBundled(i) && isBundled(i+1))
		if isBundled(i) && !isBundled(i+1) {
			w.closeBundle()
		}
	}
}

func (w *bodyWriter) writeInst(in *amdgpu.Inst, isBundled, opensBundle bool) {
	indent, comment := w.instIndent, ""
	if isBundled {
		indent += indentStep
	}
	if l, found := w.sourceLine(in.Pos); found {
		w.skipTo(l.start)
		var code string
		code, comment = cutComment(l.text)
		if strings.HasSuffix(code, "{") == opensBundle && w.isUnchanged(in, code) {
			w.copy(l.span)
			return
		}
		indent, w.cursor = w.src.text[l.start:l.first], max(w.cursor, l.end)
	}
	w.startLine(indent)
	w.inst(in)
	if opensBundle {
		w.print(" {")
	}
	w.print(comment, w.src.newline)
	w.addedPHI = w.addedPHI || in.Op == op.PHI
	w.addedVirtual = w.addedVirtual || slices.ContainsFunc(in.Args, func(o amdgpu.Operand) bool { return o.Reg().IsVirtual() })
}

func (w *bodyWriter) sourceLine(pos diag.Pos) (line, bool) {
	offset := offsetOf(pos)
	if offset < w.read.body.start || offset >= w.read.body.end {
		return line{}, false
	}
	return w.src.lineAround(offset), true
}

func (w *bodyWriter) isUnchanged(in *amdgpu.Inst, code string) bool {
	if in.Is(amdgpu.Rewritten) || w.read.unreadable[in.Pos] {
		return false
	}
	for _, o := range in.Args {
		if reg := o.Reg(); w.hasReclassed && reg.IsVirtual() && reg.Number() < len(w.virtuals) {
			was := w.virtuals[reg.Number()].class
			if was != w.f.Class(reg) && strings.Contains(code, was.String()) {
				return false
			}
		}
	}
	return true
}

func (w *bodyWriter) closeBundle() {
	for l := range w.src.lines(span{w.cursor, w.read.body.end}) {
		if strings.HasPrefix(l.text, "}") {
			w.skipTo(l.start)
			w.copy(l.span)
			return
		}
		if !l.isTrivia() {
			break
		}
	}
	w.startLine(w.instIndent)
	w.print("}", w.src.newline)
}

package mir

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
)

// An edit replaces a part of the source.
type edit struct {
	span
	text string
}

// A rewriter collects the edits that bring the YAML around a body into line with its function.
type rewriter struct {
	*bodyWriter
	edits []edit
}

// rewrite returns the pieces of a part of the source, with the changes made to the one function in it.
func rewrite(src *source, part span, read *original, f *amdgpu.Function) []string {
	if read.generic != nil {
		return []string{src.slice(part)}
	}
	w := rewriter{bodyWriter: newBodyWriter(src, read, f)}
	body := read.body
	if _, found := read.section("body"); found {
		for _, piece := range w.writeBlocks() { // the first replaces the body, and the others follow it
			w.edits, body.start = append(w.edits, edit{body, piece}), body.end
		}
	}
	w.updateProperties()
	w.updateRegisters()
	w.updateStack()
	w.renumberScavengedSlot()

	slices.SortStableFunc(w.edits, func(a, b edit) int { return a.start - b.start })
	pieces := make([]string, 0, 2*len(w.edits)+1)
	for _, e := range w.edits {
		pieces = append(pieces, src.text[part.start:e.start], e.text)
		part.start = e.end
	}
	return append(pieces, src.slice(part))
}

func (w *rewriter) updateProperties() {
	set := func(key string, value bool) {
		if stated := w.src.scalar(w.read.document, key); stated.value != "" {
			w.edits = append(w.edits, edit{stated.span, strconv.FormatBool(value)})
		}
	}
	if w.f.IsSSA != w.read.isSSA {
		set("isSSA", w.f.IsSSA)
	}
	if w.addedPHI {
		set("noPhis", false)
	}
	if w.addedVirtual {
		set("noVRegs", false)
	}
}

// updateRegisters corrects the list of registers, if there is one. Without it, their classes stand inline.
func (w *rewriter) updateRegisters() {
	var added []string
	for number := range w.f.NumVirtuals() {
		class := w.f.Class(amdgpu.Virtual(number))
		switch {
		case class == amdgpu.NoClass:
		case number >= len(w.virtuals):
			added = append(added, registerEntry(number, class))
		case class != w.virtuals[number].class && w.virtuals[number].declared != span{}:
			w.edits = append(w.edits, edit{w.virtuals[number].declared, class.String()})
		}
	}
	if _, found := w.read.section("registers"); found {
		w.extendList("registers", added)
	}
}

func registerEntry(number int, class amdgpu.RegClass) string {
	return "{ id: " + strconv.Itoa(number) + ", class: " + class.String() + " }"
}

func (w *rewriter) updateStack() {
	added := maps.Clone(w.f.Stack)
	for _, slot := range w.read.stack {
		delete(added, slot)
	}
	fixed, others := stackEntries(added)
	w.extendList("fixedStack", fixed)
	w.extendList("stack", others)
}

func stackEntries(objects map[amdgpu.StackSlot]amdgpu.StackObject) (fixed, others []string) {
	for _, slot := range slices.Sorted(maps.Keys(objects)) {
		o := objects[slot]
		entry := fmt.Sprintf("{ id: %d, type: %s, offset: %d, size: %d, alignment: %d, stack-id: %s }",
			stackID(slot), lo.Ternary(o.IsSpill, "spill-slot", "default"), o.Offset, o.Size, max(o.Align, 1),
			lo.Ternary(o.ID == amdgpu.SGPRSpillStack, "sgpr-spill", "default"))
		if slot.IsFixed() {
			fixed = append(fixed, entry)
		} else {
			others = append(others, entry)
		}
	}
	slices.Reverse(fixed)
	return fixed, others
}

// extendList adds entries to a top-level list, in the style that the list has.
func (w *rewriter) extendList(key string, entries []string) {
	if len(entries) == 0 {
		return
	}
	margin, newline := strings.Repeat(" ", w.read.indent), w.src.newline
	insert := func(offset int, text string) { w.edits = append(w.edits, edit{span{offset, offset}, text}) }
	list, found := w.read.section(key)
	if !found {
		insert(w.read.sections[0].end, margin+key+":"+newline+blockList(margin+indentStep, entries, newline))
		return
	}
	indent := margin + indentStep
	for l := range w.src.lines(list) {
		if strings.HasPrefix(l.text, "[") {
			isEmpty := strings.HasPrefix(strings.TrimSpace(w.src.text[l.first+1:list.end]), "]")
			insert(l.first+1, strings.Join(entries, ", ")+lo.Ternary(isEmpty, "", ", "))
			return
		}
		if !l.isTrivia() {
			indent = w.src.text[l.start:l.first]
			break
		}
	}
	insert(list.end, lo.Ternary(w.src.text[list.end-1] == '\n', "", newline)+blockList(indent, entries, newline))
}

func blockList(indent string, entries []string, newline string) string {
	return indent + "- " + strings.Join(entries, newline+indent+"- ") + newline
}

// renumberScavengedSlot works around llc, which prints scavengeFI with the slot's ID but reads it as a position.
func (w *rewriter) renumberScavengedSlot() {
	slots := slices.DeleteFunc(slices.Clone(w.read.stack), amdgpu.StackSlot.IsFixed)
	if len(slots) == 0 {
		return
	}
	info, _ := w.read.section("machineFunctionInfo")
	for f := range w.src.fields(info) {
		if f.key != "scavengeFI" {
			continue
		}
		id, err := strconv.Atoi(strings.TrimPrefix(f.value, "%stack."))
		if index := slices.Index(slots, amdgpu.StackSlot(id)); err == nil && id >= len(slots) && index >= 0 {
			w.edits = append(w.edits, edit{f.span, "%stack." + strconv.Itoa(index)})
		}
	}
}

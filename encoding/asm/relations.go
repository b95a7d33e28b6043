package asm

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/feature"
	"github.com/siren/siren/amdgpu/launch"
	"github.com/siren/siren/encoding/asm/internal/expr"
	"github.com/siren/siren/encoding/asm/internal/macro"
)

// A use is an expression outside the instructions that is more than a constant.
type use struct {
	*macro.Closure
	kind   useKind
	symbol string     // that it is the value or the size of
	at     expr.Value // of data
	width  int
}

type useKind uint8

const (
	dataUse useKind = iota
	symbolUse
	sizeUse
)

const dependsOnEdits = "the edited source does not read as intended: a macro or a directive depends on what was changed"

// keepRelations amends what says where something lies by a number of bytes, and fails where it cannot.
func (l *layout) keepRelations() error {
	for _, keep := range []func() error{l.keepLaunchAlignment, l.keepSecondEntries, l.keepOperands, l.keepUses} {
		if err := keep(); err != nil || !l.isSettled {
			return err
		}
	}
	for i, g := range l.gaps {
		if g.isNegative && !l.source.reader.gaps[i].isNegative {
			return l.source.errorIn(l.source.reader.gaps[i].count, "after the edits the code before this is too long for the room that it leaves")
		}
	}
	for _, s := range l.source.reader.sections {
		if s.hasRelocations && s.isCode && slices.ContainsFunc(l.moves, func(m move) bool { return int(m.section) == s.number && m.from != m.to }) {
			return l.original.errorAt(0, "the edits would move the code to which a .reloc refers")
		}
	}
	return nil
}

const launchAlignment = 256

// keepLaunchAlignment aligns an entry that was aligned only by the size of what precedes it.
func (l *layout) keepLaunchAlignment() error {
	known := len(l.realigned)
	for _, entry := range l.original.launchEntries() {
		if l.original.addressOf(entry.pos)%launchAlignment != 0 || l.result.addressOf(l.labels[entry.pos])%launchAlignment == 0 {
			continue
		}
		// Other names for the entry stay with it.
		pos, sites := entry.pos, l.source.sites
		for sites[pos-1].kind == labelSite && sites[pos-1].address == sites[pos].address && sites[pos-1].section == sites[pos].section &&
			!isLocal(l.source.sources.TextAt(sites[pos-1].Place)) {
			pos--
		}
		if slices.Contains(l.realigned[known:], pos) {
			continue
		}
		if !sites[pos].InRoot() || slices.Contains(l.realigned, pos) {
			return l.original.errorAt(entry.pos, "the edits would move %s off its %d-byte boundary: put `.p2align 8` before it", entry.name, launchAlignment)
		}
		l.realigned, l.isSettled = append(l.realigned, pos), false
	}
	return nil
}

// launchEntries returns the labels at which a launch may start. A descriptor that is written as data shows by its name.
func (f *File) launchEntries() (entries []label) {
	for _, function := range f.Functions {
		if info := f.reader.symbols[function.Name]; function.Kind != amdgpu.Callable && info != nil && (info.isGlobal || info.kernel != nil) {
			entries = append(entries, label{name: function.Name, pos: function.Pos})
		}
	}
	for _, s := range f.reader.sections {
		entries = append(entries, lo.Filter(s.labels, func(l label, _ int) bool {
			return !isLocal(l.name) && f.reader.Lookup(l.name+".kd").Section != 0
		})...)
	}
	return entries
}

// keepSecondEntries takes from the padding what has been added to the prologue of a kernel with preloaded arguments.
// Hardware that preloads them enters the kernel after that.
func (l *layout) keepSecondEntries() error {
	for _, f := range l.original.Functions {
		if f.Kind != amdgpu.Kernel || !f.Target.Has(feature.GFX90AInsts) || !l.original.preloads(f) {
			continue
		}
		at := l.original.sites[f.Pos]
		second := int64(at.address) + launchAlignment
		excess := l.moved(at.section, second) - l.result.addressOf(l.labels[f.Pos]) - launchAlignment
		if excess == 0 {
			continue
		}
		i := slices.IndexFunc(l.source.reader.gaps, func(g gap) bool {
			return g.section == at.section && int64(g.end) == second && g.width > 0 && excess%int64(g.width) == 0
		})
		if i < 0 || excess > int64(l.gaps[i].end-l.gaps[i].start) || !l.amend(l.source.reader.gaps[i].count, -excess/int64(l.gaps[i].width)) {
			return l.original.errorAt(f.Pos, "the edits would move the second entry of %s, which must lie %d bytes after the first, "+
				"since it preloads arguments", f.Name, launchAlignment)
		}
	}
	return nil
}

// preloads does not ask the function's descriptor, which is nil where its counts are not known.
func (f *File) preloads(kernel *amdgpu.Function) bool {
	fields, _ := f.reader.symbols[kernel.Name].kernel.encode(kernel.Target)
	return fields.Get(launch.PreloadLength) > 0
}

func (l *layout) keepUses() error {
	before, after := l.source.reader.uses, l.result.reader.uses
	if len(before) != len(after) {
		return l.original.errorAt(0, dependsOnEdits)
	}
	for i, u := range before {
		change, canAmend := l.strain(u.Closure, after[i].Closure, 0, 0)
		switch v, old := after[i].Value(), u.Value(); {
		case u.kind == sizeUse && old.IsConstant():
			change, canAmend = l.growth(u.symbol, old.N)+old.N-v.N, true
		case u.kind == symbolUse: // one that is not exported may be a limit, and not a place
			canAmend = canAmend && l.source.reader.symbols[u.symbol].isGlobal
		case u.kind == dataUse && v.IsNumber() && !fitsWidth(v.N, u.width) && fitsWidth(old.N, u.width):
			return l.source.errorIn(u.Place, "after the edits this no longer fits in %d bits", 8*u.width)
		}
		if change != 0 && (!canAmend || !l.amend(u.Place, change)) {
			return l.source.errorIn(u.Place, spansEdits, u.Text())
		}
	}
	return nil
}

const spansEdits = "%s counts bytes of code that the edits would change: use a label instead"

// growth returns how much has been added to the bytes that a symbol's size covers.
func (l *layout) growth(symbol string, size int64) int64 {
	before, after := l.source.reader.Lookup(symbol), l.result.reader.Lookup(symbol)
	if before.Unknown || size <= 0 || !l.spansCode(macro.Step{Section: before.Section, From: before.N, To: before.N + size}) {
		return 0
	}
	return l.moved(int32(before.Section), before.N+size-1) + 1 - after.N - size
}

func (l *layout) keepOperands() error {
	for _, f := range l.functions {
		for in := range instructions(f) {
			before, isWritten := l.original.expressions[in.Pos]
			after, isKept := l.result.expressions[l.twins[in].Pos]
			if !isWritten || !isKept || in.Args[before.operand].Kind == amdgpu.KindBlock {
				continue
			}
			change, canAmend := l.strain(before.Closure, after.Closure, before.bias, after.bias)
			if change == 0 {
				continue
			}
			if !canAmend {
				return l.original.errorAt(in.Pos, spansEdits, before.Text())
			}
			in.Args[before.operand].Set(f.NewOpaque(plus(after.Text(), change)))
			in.Flags |= amdgpu.Rewritten
			l.addends[in.Pos] += change
			l.isSettled = false
		}
	}
	return nil
}

// strain returns what an expression lacks to lead to the same code as before, and whether adding that mends it.
func (l *layout) strain(before, after *macro.Closure, oldBias, newBias int64) (change int64, canAmend bool) {
	steps, old := before.Steps()
	newSteps, now := after.Steps()
	if len(steps) == 0 {
		return 0, false
	}
	if old.Section != 0 && !old.Unknown {
		whole := macro.Step{Section: old.Section, From: steps[0].From, To: old.N - oldBias}
		if whole.To < whole.From && oldBias > 0 || !l.spansCode(whole) { // the bias is in another operand
			return 0, false
		}
		return l.moved(int32(whole.Section), whole.To) + newBias - now.N, true
	}
	for i, step := range steps[:min(len(steps), len(newSteps))] {
		if l.spansCode(step) {
			change = cmp.Or(change, l.moved(int32(step.Section), step.To)-newSteps[i].To)
		}
	}
	return change, false
}

// spansCode reports whether a step passes over an instruction, and stays in its section.
func (l *layout) spansCode(step macro.Step) bool {
	r := l.original.reader
	if step.Section == 0 || step.To < 0 || step.To > int64(r.sections[step.Section-1].address) {
		return false
	}
	s := r.sections[step.Section-1]
	between := s.order[r.instAt(s, uint64(max(min(step.From, step.To), 0))):r.instAt(s, uint64(max(step.From, step.To)))]
	return slices.ContainsFunc(between, l.original.isInstruction)
}

// amend adds to an expression of the source, if that stands outside all macros.
func (l *layout) amend(place macro.Place, change int64) bool {
	if place.InRoot() {
		l.amendments[place] += change
		l.isSettled = false
	}
	return place.InRoot()
}

// finalNumber matches an expression that is a number, or that ends by adding one.
var finalNumber = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(.*[\w)"]\s*\+\s*)?(\d\w*)$`) })

// plus returns the text of an expression with a number added.
func plus(text string, n int64) string {
	if parts := finalNumber().FindStringSubmatch(text); parts != nil {
		if old, ok := expr.Integer(parts[2]); ok && old+n >= 0 {
			return parts[1] + lo.Ternary(strings.HasPrefix(parts[2], "0x"), fmt.Sprintf("%#x", old+n), strconv.FormatInt(old+n, 10))
		}
	}
	return fmt.Sprintf("%s%+d", text, n)
}

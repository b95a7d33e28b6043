package main

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"
)

// A comparison works out a supplement. It takes from the later release only what that adds, since the two also
// differ in the operands and the unused bits of many opcodes, and siren keeps to LLVM 22 for those.
type comparison struct {
	earlier, later *model
	numbers        map[string]int // of the earlier opcodes and the supplement's, by name
	// names, types and modeClasses lead from the later numbers to the earlier ones.
	names, types, modeClasses map[int]int
	supplement
}

func makeSupplement(earlier *probe) (*supplement, error) {
	later, err := openProbe(23)
	if err != nil {
		return nil, err
	}
	var c comparison
	var earlierErr, laterErr error
	c.earlier, earlierErr = loadRelease(earlier)
	c.later, laterErr = loadRelease(later)
	if err := errors.Join(earlierErr, laterErr); err != nil {
		return nil, err
	}
	if err := errors.Join(c.earlier.loadProcessors(), c.later.loadProcessors()); err != nil {
		return nil, err
	}
	c.alignNumbers()
	for _, p := range c.later.processors {
		if err := c.addProcessor(p); err != nil {
			return nil, fmt.Errorf("%s: %w", p.Name, err)
		}
	}
	return &c.supplement, nil
}

// alignNumbers learns what the later numbers mean from the opcodes that both releases have.
func (c *comparison) alignNumbers() {
	c.numbers = map[string]int{}
	for number, o := range c.earlier.opcodes {
		c.numbers[o.Name] = number
	}
	names, types, modeClasses := map[[2]int]int{}, map[[2]int]int{}, map[[2]int]int{}
	for _, o := range c.later.opcodes {
		number, isShared := c.numbers[o.Name]
		if was := c.earlier.opcodes[number].Operands; isShared && len(was) == len(o.Operands) {
			for i, now := range o.Operands {
				names[[2]int{now.NameNumber, was[i].NameNumber}]++
				types[[2]int{now.Type, was[i].Type}]++
				if now.ClassByMode && was[i].ClassByMode {
					modeClasses[[2]int{now.Class, was[i].Class}]++
				}
			}
		}
	}
	c.names, c.types, c.modeClasses = commonest(names), commonest(types), commonest(modeClasses)
	// Each half of a packed 64-bit operand reads a constant as a plain one does.
	const packedInt64, packedFloat64, int64Type, float64Type = 24, 28, 14, 17
	c.types[packedInt64], c.types[packedFloat64] = int64Type, float64Type
}

// commonest maps the first of each pair to the second that it was counted with most often.
func commonest(counts map[[2]int]int) map[int]int {
	pairs := slices.SortedFunc(maps.Keys(counts), func(a, b [2]int) int { return cmp.Or(counts[a]-counts[b], a[1]-b[1]) })
	return lo.SliceToMap(pairs, func(pair [2]int) (int, int) { return pair[0], pair[1] })
}

func (c *comparison) addProcessor(p *processor) error {
	like := c.earlier.processorNamed(p.Name)
	isNew := like == nil
	if isNew {
		like = c.nearest(p)
	}
	added := laterProcessor{processor: *p, Additions: map[int]addition{}}
	if like == nil {
		c.Processors = append(c.Processors, added)
		return nil
	}
	likeNow := c.later.processorNamed(like.Name)
	added.Like = like.Name
	added.Gained, added.Lost = lo.Difference(p.features, likeNow.features)
	for _, wave := range p.waveSizes() {
		a, err := c.addition(p, like.isas[wave], likeNow.isas[wave])
		if err != nil {
			return err
		}
		if len(a.Matches)+len(a.Removed) > 0 {
			added.Additions[wave] = a
		}
	}
	if isNew || len(added.Additions) > 0 {
		c.Processors = append(c.Processors, added)
	}
	return nil
}

// nearest returns the earlier processor of the same generation with the closest version, if there is one.
func (c *comparison) nearest(p *processor) *processor {
	return lo.MinBy(lo.Filter(c.earlier.processors, func(other *processor, _ int) bool {
		return other.Major == p.Major && !strings.Contains(other.Name, "generic")
	}), func(a, b *processor) bool { return a.distance(p) < b.distance(p) })
}

func (p *processor) distance(other *processor) int {
	difference := 256*(p.Minor-other.Minor) + p.Stepping - other.Stepping
	return max(difference, -difference)
}

// addition returns how a processor differs from an ISA, given that ISA in both releases.
func (c *comparison) addition(p *processor, was, now *isa) (a addition, err error) {
	own := p.isas[was.wave]
	reals := func(set *isa) map[int]match { return lo.KeyBy(set.Matches, func(row match) int { return row.Real }) }
	owned, shared := reals(own), reals(now)
	if c.earlier.processorNamed(p.Name) != nil { // it keeps all that it has, and gains only new mnemonics
		d, err := c.earlier.dialectOf(was)
		if err != nil {
			return a, err
		}
		known := lo.Assign(d.Aliases, lo.SliceToMap(was.Matches, func(row match) (string, string) { return row.Mnemonic, "" }))
		maps.DeleteFunc(shared, func(_ int, row match) bool { return !lo.HasKey(known, row.Mnemonic) })
	}
	for _, encoded := range slices.Sorted(maps.Keys(shared)) {
		if number, isKnown := c.numbers[c.later.opcodes[encoded].Name]; isKnown && !lo.HasKey(owned, encoded) {
			a.Removed = append(a.Removed, number)
		}
	}
	added := lo.OmitByKeys(owned, lo.Keys(shared))
	if len(added) == 0 {
		return a, nil
	}
	number := func(later int) int {
		number, importErr := c.opcode(c.later.opcodes[later], own)
		err = cmp.Or(err, importErr)
		return number
	}
	a.Matches = lo.FilterMap(own.Matches, func(row match, _ int) (match, bool) {
		if !lo.HasKey(added, row.Real) {
			return row, false
		}
		return match{row.Mnemonic, row.Variant, number(row.Real)}, true
	})
	for _, l := range own.Lowerings {
		if lo.HasKey(added, l.Real) {
			a.Lowerings = append(a.Lowerings, lowering{number(l.Pseudo), number(l.Real), l.Latency})
		}
	}
	return a, errors.Join(err, c.addLayouts(&a, own, added), c.addDialect(&a, own, now, added))
}

func (c *comparison) numberOf(later int) int { return c.numbers[c.later.opcodes[later].Name] }

func (c *comparison) addLayouts(a *addition, own *isa, added map[int]match) error {
	layouts, err := c.later.layoutsOfReals(own, added)
	for _, l := range layouts {
		l.Real, l.Twin = c.numberOf(l.Real), c.numberOf(l.Twin)
		if *l.Disassembled >= 0 {
			*l.Disassembled = c.numberOf(*l.Disassembled)
		}
		a.Layouts = append(a.Layouts, l)
	}
	return err
}

func (m *model) layoutsOfReals(set *isa, reals map[int]match) ([]probedLayout, error) {
	all, err := ask[[]probedLayout](m.probe, layoutsQuestion, set.processor.Name, set.switches())
	return lo.Filter(all, func(l probedLayout, _ int) bool { return lo.HasKey(reals, l.Real) }), err
}

func (c *comparison) addDialect(a *addition, own, like *isa, added map[int]match) error {
	d, ownErr := c.later.dialectOf(own)
	shared, sharedErr := c.later.dialectOf(like)
	a.Dialect.Forms = map[int]printedForm{}
	var used []int
	for _, encoded := range slices.Sorted(maps.Keys(added)) {
		form := d.Forms[encoded]
		if !slices.Contains(used, form.Template) {
			used, a.Dialect.Templates = append(used, form.Template), append(a.Dialect.Templates, d.Templates[form.Template])
		}
		a.Dialect.Forms[c.numberOf(encoded)] = printedForm{form.Mnemonic, slices.Index(used, form.Template)}
	}
	a.Dialect.Aliases = lo.OmitBy(lo.MapValues(lo.Assign(shared.Aliases, d.Aliases), func(_, alias string) string { return d.Aliases[alias] }),
		func(alias, meaning string) bool { return shared.Aliases[alias] == meaning })
	// Where an instruction was renamed, an alias may hide the old one instead of its being removed.
	for _, row := range like.Matches {
		if a.Dialect.Aliases[row.Mnemonic] != "" {
			a.Removed = lo.Union(a.Removed, []int{c.numberOf(row.Real)})
		}
	}
	a.Dialect.Registers, a.Dialect.Messages = lo.OmitByKeys(d.Registers, lo.Keys(shared.Registers)), lo.OmitByKeys(d.Messages, lo.Keys(shared.Messages))
	return errors.Join(ownErr, sharedErr)
}

// opcode returns the number of a later opcode, and adds it to the supplement if it is new.
func (c *comparison) opcode(o *opcode, set *isa) (int, error) {
	if number, isKnown := c.numbers[o.Name]; isKnown {
		if !o.isPseudo() && number < len(c.earlier.opcodes) && len(c.earlier.opcodes[number].Operands) != len(o.Operands) {
			return 0, fmt.Errorf("the releases give %s different operands", o.Name)
		}
		return number, nil
	}
	translated := *o
	translated.Operands, translated.OperandsOf, translated.Related = nil, 0, nil
	for i, later := range o.Operands {
		operand, ok := c.operand(later, set)
		if !ok {
			return 0, fmt.Errorf("LLVM 22 has nothing like operand %d of %s: %+v", i, o.Name, later)
		}
		translated.Operands = append(translated.Operands, operand)
	}
	c.numbers[o.Name] = len(c.earlier.opcodes) + len(c.Opcodes)
	c.Opcodes = append(c.Opcodes, &translated)
	return c.numbers[o.Name], nil
}

func (c *comparison) operand(later operand, set *isa) (o operand, ok bool) {
	o = later
	o.NameNumber, o.Type = c.names[later.NameNumber], c.types[later.Type]
	ok = lo.HasKey(c.names, later.NameNumber) && lo.HasKey(c.types, later.Type)
	if slot, isShared := c.modeClasses[later.Class]; later.ClassByMode && isShared {
		o.Class = slot
	} else if laterClass := c.later.classOf(set, later); laterClass != nil {
		o.Class, o.ClassByMode = slices.IndexFunc(c.earlier.classes, func(known class) bool { return known.Name == laterClass.Name }), false
		ok = ok && o.Class >= 0
	}
	return o, ok
}

package main

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/samber/lo"
)

// A dialect is how the assembler of one ISA writes things.
type dialect struct {
	Forms                        map[int]printedForm // by real opcode
	Templates                    [][]word
	Aliases                      map[string]string
	Registers, Messages, Formats map[int]string
}

type printedForm struct {
	Mnemonic string
	Template int
}

func (m *model) dialectOf(set *isa) (dialect, error) {
	if set.processor == nil {
		return dialect{}, nil
	}
	d, err := ask[dialect](m.probe, syntaxQuestion, set.processor.Name, set.switches())
	added := set.added.Dialect
	d.Forms = lo.Assign(d.Forms, lo.MapValues(added.Forms, func(f printedForm, _ int) printedForm {
		return printedForm{f.Mnemonic, len(d.Templates) + f.Template}
	}))
	d.Templates = append(d.Templates, added.Templates...)
	d.Aliases = lo.OmitByValues(lo.Assign(d.Aliases, added.Aliases), []string{""})
	d.Registers, d.Messages = lo.Assign(added.Registers, d.Registers), lo.Assign(added.Messages, d.Messages)
	return d, err
}

// A spelling is one way to write one of siren's opcodes.
type spelling struct {
	mnemonic, suffix string
	variant          int
	opcode           *opcode
	items            string // one row a line
	read, printed    bool
}

// An isaSet collects which ISAs have each row of a table, and the order in which the rows came.
type isaSet[Row comparable] struct {
	rows []Row
	isas map[Row]uint64
}

func (s *isaSet[Row]) add(row Row, set *isa) {
	if s.isas == nil {
		s.isas = map[Row]uint64{}
	}
	if s.isas[row] == 0 {
		s.rows = append(s.rows, row)
	}
	s.isas[row] |= 1 << set.index
}

type namedValue struct {
	value int
	name  string
}

func writeSyntax(s *source, m *model) error {
	dialects := make([]dialect, len(m.isas))
	err := inParallel(len(m.isas), func(i int) (err error) {
		dialects[i], err = m.dialectOf(m.isas[i])
		return err
	})
	if err != nil {
		return err
	}
	var spellings isaSet[spelling]
	var words pool
	words.add(`""`)
	for _, set := range m.isas {
		for _, row := range m.spellings(set, &dialects[set.index], &words) {
			spellings.add(row, set)
		}
	}
	writeForms(s, &spellings)
	s.array("words", "string", words.rows)
	writeNamedValues(s, m, "hardwareRegisters", func(i int) map[int]string {
		return lo.MapValues(dialects[i].Registers, func(text string, _ int) string {
			return regexp.MustCompile(`HW_REG\w+`).FindString(text)
		})
	})
	writeNamedValues(s, m, "messages", func(i int) map[int]string {
		// The printer ignores unused bits, so several values share a name. It means the lowest.
		lowest := lo.UniqBy(slices.Sorted(maps.Keys(dialects[i].Messages)), func(v int) string { return dialects[i].Messages[v] })
		return lo.PickByKeys(dialects[i].Messages, lowest)
	})
	writeNamedValues(s, m, "bufferFormats", func(i int) map[int]string {
		return lo.MapValues(dialects[i].Formats, func(text string, _ int) string {
			return strings.Trim(strings.TrimPrefix(text, "format:"), "[]")
		})
	})
	return nil
}

var mnemonicSuffix = regexp.MustCompile(`(_e64_dpp|_e32|_e64|_sdwa|_dpp)$`)

// spellings lists what an ISA's assembler accepts, in the order in which it tries them, then what is only printed.
func (m *model) spellings(set *isa, d *dialect, words *pool) []spelling {
	numbers := map[*opcode]int{}
	type shape struct{ template, encodedOperands, operands int } // all that decides the items
	known := map[shape]string{}
	spell := func(encoded, o *opcode) spelling {
		form := d.Forms[numbers[encoded]]
		suffix := mnemonicSuffix.FindString(form.Mnemonic)
		key := shape{form.Template, encoded.OperandsOf, o.OperandsOf}
		items, isKnown := known[key]
		if !isKnown {
			items = templateItems(d.Templates[form.Template], encoded, o, words)
			known[key] = items
		}
		return spelling{mnemonic: strings.TrimSuffix(form.Mnemonic, suffix), suffix: suffix, opcode: o, items: items}
	}
	aliases := lo.GroupBy(slices.Sorted(maps.Keys(d.Aliases)), func(alias string) string { return d.Aliases[alias] })
	var rows []spelling
	for _, match := range set.Matches {
		encoded := m.opcodes[match.Real]
		numbers[encoded] = match.Real
		row := spell(encoded, set.readAs[encoded])
		row.variant, row.read = match.Variant, true
		printed := row.mnemonic
		for _, name := range append([]string{strings.TrimSuffix(match.Mnemonic, "_e32")}, aliases[match.Mnemonic]...) {
			row.mnemonic, row.printed = name, name == printed && set.encodedAs[row.opcode] == encoded
			row.read = d.Aliases[name] == "" || name != match.Mnemonic // an alias hides a mnemonic
			rows = append(rows, row)
		}
	}
	isPrinted := lo.SliceToMap(lo.Filter(rows, func(row spelling, _ int) bool { return row.printed }),
		func(row spelling) (*opcode, bool) { return row.opcode, true })
	for _, o := range slices.SortedFunc(maps.Keys(set.encodedAs), byName) {
		if encoded := set.encodedAs[o]; !encoded.isPseudo() && !isPrinted[o] {
			row := spell(encoded, o)
			row.printed = true
			rows = append(rows, row)
		}
	}
	return rows
}

var (
	variantNames = []string{"plain", "vop3", "sdwa", "sdwa", "dpp", "vop3DPP"}
	suffixNames  = map[string]string{
		"": "anyVariant", "_e32": "plain", "_e64": "vop3", "_sdwa": "sdwa", "_dpp": "dpp", "_e64_dpp": "vop3DPP",
	}
)

func writeForms(s *source, spellings *isaSet[spelling]) {
	sorted := slices.SortedStableFunc(slices.Values(spellings.rows), func(a, b spelling) int {
		return cmp.Or(strings.Compare(a.mnemonic, b.mnemonic), a.variant-b.variant, a.opcode.Size-b.opcode.Size)
	})
	var mnemonics strings.Builder
	var items pool
	var rows []string
	var printed []int
	start := 0
	for i, row := range sorted {
		if i == 0 || row.mnemonic != sorted[i-1].mnemonic {
			start = mnemonics.Len()
			mnemonics.WriteString(row.mnemonic + "\n")
		}
		run := lo.Compact(strings.Split(row.items, "\n"))
		rows = append(rows, fmt.Sprintf("{%#x, %d, %d, %d, %d, %d, %s, %s, %t} // %s", spellings.isas[row], start,
			len(row.mnemonic), row.opcode.code, items.add(run...), len(run), variantNames[row.variant],
			suffixNames[row.suffix], row.read, row.opcode.Name))
		if row.printed {
			printed = append(printed, i)
		}
	}
	slices.SortStableFunc(printed, func(a, b int) int { return sorted[a].opcode.code - sorted[b].opcode.code })
	s.line("const mnemonics = `%s`\n", &mnemonics)
	s.longArray("forms", "form", len(rows), rows)
	s.array("printedForms", "uint16", lo.Map(lo.Chunk(printed, 16), func(row []int, _ int) string {
		return strings.ReplaceAll(strings.Trim(fmt.Sprint(row), "[]"), " ", ", ")
	}))
	s.array("items", "item", items.rows)
}

func writeNamedValues(s *source, m *model, table string, names func(isa int) map[int]string) {
	var all isaSet[namedValue]
	for _, set := range m.isas {
		for value, name := range names(set.index) {
			all.add(namedValue{value, name}, set)
		}
	}
	slices.SortFunc(all.rows, func(a, b namedValue) int { return cmp.Or(a.value-b.value, strings.Compare(a.name, b.name)) })
	s.array(table, "namedValue", lo.Map(all.rows, func(row namedValue, _ int) string {
		return fmt.Sprintf("{%#x, %d, %q}", all.isas[row], row.value, row.name)
	}))
}

package main

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/samber/lo"
)

// An operationName is the name of an ALU operation, taken apart: V_PK_MAD_U16 is a packed MAD on U16.
type operationName struct {
	stem           string
	result, source string // the first and the last type in the name, such as U16
	details        []string
}

var typeWord = regexp.MustCompile(`^[BUIF]\d+$`)

// writeOperations lists what each ALU operation computes, for package alu.
func writeOperations(s *source, m *model) error {
	var rows, stems []string
	for _, o := range m.kept {
		isMatrix := lo.Some(o.traits, []string{"mai", "wmma", "swmmac"}) && !slices.Contains(o.traits, "accumulatorMove")
		isALU := strings.HasPrefix(o.Name, "S_") || strings.HasPrefix(o.Name, "V_")
		if o.base != o || !isALU || isMatrix || lo.Some(o.traits, []string{"vopd", "smem"}) {
			continue
		}
		n := parseOperation(o.Name)
		if n.source == "" || n.stem == "" {
			continue
		}
		stems = append(stems, n.stem)
		rows = append(rows, fmt.Sprintf("{%d, stem%s, %s, %s, %s} // %s", o.code, n.stem, formatOf(n.result), formatOf(n.source),
			lo.CoalesceOrEmpty(strings.Join(n.details, " | "), "0"), o.Name))
	}
	slices.Sort(stems)
	s.line("const (\n_ stem = iota\nstem%s\n)\n", strings.Join(slices.Compact(stems), "\nstem"))
	s.array("mnemonics", "mnemonic", rows)
	return nil
}

func formatOf(word string) string { return fmt.Sprintf("format{'%c', %s}", word[0], word[1:]) }

func parseOperation(name string) (n operationName) {
	words := strings.Split(name, "_")
	unit, words := words[0], words[1:]
	if unit == "S" {
		n.details = append(n.details, "scalarUnit")
	}
	if detail, ok := map[string]string{"PK": "packed", "S": "scalarResult"}[words[0]]; ok && len(words) > 1 {
		n.details, words = append(n.details, detail), words[1:]
	}
	if slices.Contains(words, "PSEUDO") {
		n.details = append(n.details, "pseudo")
	}
	types := lo.Filter(words, func(word string, _ int) bool { return typeWord.MatchString(word) })
	n.result, n.source = lo.FirstOrEmpty(types), lo.LastOrEmpty(types)
	words = slices.DeleteFunc(words, func(word string) bool {
		return typeWord.MatchString(word) || word != strings.ToUpper(word) || slices.Contains([]string{"PSEUDO", "IMM", "DPP", "NUM"}, word)
	})
	n.stem = strings.Join(words, "_")
	switch first, last := lo.FirstOrEmpty(words), lo.LastOrEmpty(words); {
	case slices.Contains([]string{"S_UADDO_PSEUDO", "S_USUBO_PSEUDO", "S_ADD_CO_PSEUDO", "S_SUB_CO_PSEUDO"}, name):
		n.result, n.source = "U32", "U32"
	case last == "SAVEEXEC", last == "WREXEC":
		n.stem, n.details = first, append(n.details, lo.Ternary(last == "SAVEEXEC", "setsExec | savesExec", "setsExec"))
	case last == "CLASS":
		n.stem = "CLASS"
	case strings.HasPrefix(first, "CMP") && len(words) == 2:
		n.stem, n.details = "CMP", append(n.details, outcomesOf(last)...)
	}
	return n
}

// outcomesOf returns the outcomes of a comparison for which a relation, such as NGE, holds.
func outcomesOf(relation string) []string {
	all := []string{"less", "equal", "greater", "unordered"}
	outcomes := map[string][]string{
		"F": {}, "LT": {"less"}, "EQ": {"equal"}, "LE": {"less", "equal"}, "GT": {"greater"}, "LG": {"less", "greater"},
		"NE": {"less", "greater"}, "GE": {"equal", "greater"}, "O": all[:3], "U": all[3:], "T": all, "TRU": all,
	}
	if listed, ok := outcomes[relation]; ok {
		return listed
	}
	return lo.Without(all, outcomes[strings.TrimPrefix(relation, "N")]...)
}

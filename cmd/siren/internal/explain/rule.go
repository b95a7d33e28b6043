// Package explain words what siren knows of a rule or an instruction, for `siren explain` and for editors.
package explain

import (
	"fmt"
	"strings"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu/diag"
)

// Rule returns Markdown that also reads well as plain text; the rule reference is made of these.
func Rule(rule *diag.Rule) string {
	text := fmt.Sprintf("## %s\n\n%s\n\n- Targets: %s\n- Source: %s\n", rule.ID, rule.Why, rule.Targets, rule.Source)
	for _, row := range rule.Rows() {
		text += describeRow(row)
	}
	example := rule.Example
	if example.Bad == "" {
		return text
	}
	where := example.Processor + lo.Ternary(example.Wave == 0, "", fmt.Sprint(" in wave", example.Wave)) +
		lo.Ternary(example.IsMIR, ", as MIR", "")
	text += fmt.Sprintf("\nBad, on %s:\n\n%s", where, indented(example.Bad))
	if example.Good != "" {
		text += "\nGood:\n\n" + indented(example.Good)
	}
	return text
}

func describeRow(row diag.Row) string {
	text := fmt.Sprintf("- Case: %s (%s; %v)\n  - For: %s\n", row.Case, row.Targets, row.Basis, row.For)
	if row.Against != "" {
		text += "  - Against: " + row.Against + "\n"
	}
	return text
}

func indented(code string) string {
	var text strings.Builder
	for line := range strings.Lines(strings.TrimSpace(code)) {
		text.WriteString(strings.TrimRight("    "+strings.TrimSpace(line), " ") + "\n")
	}
	return text.String()
}

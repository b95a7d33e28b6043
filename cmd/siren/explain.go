package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"

	"github.com/samber/lo"
	"github.com/spf13/cobra"

	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/verify/check"
)

func newExplainCommand() *cobra.Command {
	var target targetFlags
	command := &cobra.Command{
		Use:               "explain [flags] [RULE|MNEMONIC]",
		Short:             "Describe a rule or an instruction; with no argument, list the rules",
		Long:              "Explain describes a rule, or a mnemonic on the processor that --mcpu names. With no argument, it lists the rules of all processors.",
		Example:           "  siren explain hazard/trans-use\n  siren explain --mcpu gfx942 v_mfma_f32_16x16x16_f16",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completions(ruleIDs),
		RunE: func(_ *cobra.Command, args []string) error {
			if err := target.validate(); err != nil {
				return err
			}
			if len(args) == 0 {
				return listRules(os.Stdout)
			}
			return explain(os.Stdout, args[0], &target)
		},
	}
	target.register(command)
	return command
}

func explain(w io.Writer, topic string, target *targetFlags) error {
	rules, err := check.Rules(topic)
	switch {
	case err == nil:
		_, err := io.WriteString(w, strings.Join(lo.Map(rules, describeRule), "\n"))
		return err
	case strings.Contains(topic, "_") || strings.HasPrefix(strings.ToLower(topic), "exp") && !strings.Contains(topic, "-"):
		return explainMnemonic(w, strings.ToLower(topic), target)
	}
	return err
}

func listRules(w io.Writer) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, rule := range allRules() {
		fmt.Fprintf(table, "%s\t%s\n", rule.ID, rule.Targets)
	}
	return table.Flush()
}

// describeRule returns Markdown that also reads well as plain text; the rule reference is made of these.
func describeRule(rule *diag.Rule, _ int) string {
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

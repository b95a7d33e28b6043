package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"

	"github.com/samber/lo"
	"github.com/spf13/cobra"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/cmd/siren/internal/explain"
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
			return explainTopic(os.Stdout, args[0], &target)
		},
	}
	target.register(command)
	return command
}

func explainTopic(w io.Writer, topic string, target *targetFlags) error {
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

func describeRule(rule *diag.Rule, _ int) string { return explain.Rule(rule) }

func explainMnemonic(w io.Writer, mnemonic string, flags *targetFlags) (err error) {
	var t *amdgpu.Target
	if flags.ID != "" {
		if t, err = flags.required(); err != nil {
			return err
		}
	}
	text, err := explain.Mnemonic(mnemonic, t)
	if err == nil {
		_, err = io.WriteString(w, text)
	}
	return err
}

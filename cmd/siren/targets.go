package main

import (
	"fmt"
	"os"
	"strings"
	"text/tabwriter"

	"github.com/samber/lo"
	"github.com/spf13/cobra"

	"github.com/siren/siren/amdgpu"
)

func newTargetsCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "targets",
		Short: "List the processors that --mcpu takes",
		Long: `Targets lists the processors that --mcpu takes, with their wave sizes and settings.
A setting follows the name with + or -, as in gfx90a:xnack-.`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
			fmt.Fprintln(table, "PROCESSOR\tWAVE SIZES\tSETTINGS")
			for _, name := range amdgpu.Processors() {
				t, err := amdgpu.ParseTarget(name)
				if err != nil {
					return err
				}
				fmt.Fprintf(table, "%s\t%s\t%s\n", name, waveSizes(t), settings(t))
			}
			return table.Flush()
		},
	}
}

func waveSizes(t *amdgpu.Target) string {
	return strings.Join(lo.FilterMap([]int{32, 64}, func(lanes, _ int) (string, bool) {
		_, err := t.WithWaveSize(lanes)
		return fmt.Sprint(lanes), err == nil
	}), ", ")
}

func settings(t *amdgpu.Target) string {
	names := lo.Compact([]string{
		lo.Ternary(t.SRAMECC() == amdgpu.Unsupported, "", "sramecc"),
		lo.Ternary(t.XNACK() == amdgpu.Unsupported, "", "xnack"),
	})
	return lo.CoalesceOrEmpty(strings.Join(names, ", "), "-")
}

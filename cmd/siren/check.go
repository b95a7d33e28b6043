package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/siren/siren/verify/check"
)

type checkCommand struct {
	input         inputFlags
	rules         ruleFlags
	output        formatFlags
	surplus       bool
	limit         uint
	source        sourceFlags
	writeBaseline string
}

func newCheckCommand() *cobra.Command {
	var c checkCommand
	command := &cobra.Command{
		Use:   "check [flags] [PATH...]",
		Short: "Report hazards, missing waits, races, illegal instructions and wrong launches",
		Long: `Check reads assembly, MIR, listings, code objects and host libraries, telling them apart by content.
A folder is searched, and - is standard input. With --mcpu given several times, it checks for each target.
A siren.toml in the folder of a file or above it gives what the flags do not. Without a path, its whole folder is checked.`,
		Example: "  siren check --mcpu gfx942 kernel.s\n  siren check --format sarif build/ > siren.sarif",
		RunE:    func(command *cobra.Command, paths []string) error { return c.run(command.Context(), paths) },
	}
	c.input.register(command)
	c.rules.register(command)
	c.output.register(command)
	c.source.register(command)
	flags := command.Flags()
	flags.BoolVar(&c.surplus, "surplus", false, "also note each wait that is longer than any rule needs, and each barrier that orders nothing")
	flags.UintVar(&c.limit, "max-findings", 0, "print at most `N` findings; the counts stay exact")
	flags.StringVar(&c.writeBaseline, "write-baseline", "", "record today's findings in `FILE`, and accept them")
	command.MarkFlagsMutuallyExclusive("baseline", "no-baseline", "write-baseline")
	return command
}

func (c *checkCommand) run(ctx context.Context, paths []string) error {
	if len(paths) == 0 && c.source.stdinName != "" {
		paths = []string{standardStream}
	}
	options, optionsErr := c.rules.options(&c.input)
	if err := errors.Join(optionsErr, c.source.apply(&options, paths), c.guardBaseline()); err != nil {
		return err
	}
	options.Surplus, options.RecordBaseline = c.surplus, c.writeBaseline != ""
	style := c.output.style(os.Stdout)
	style.MaxFindings = int(c.limit)

	bar := showProgress(os.Stderr)
	options.Stdin, options.Progress = os.Stdin, bar.set
	report, err := check.Stream(ctx, bar.around(os.Stdout), style, paths, options)
	bar.stop()
	if err != nil {
		return err
	}
	for _, err := range report.Unreadable {
		complain(err)
	}
	if report.Baseline != nil {
		if err := writeBaseline(c.writeBaseline, report.Baseline); err != nil {
			return err
		}
	}
	return verdict(report)
}

// guardBaseline refuses to write over anything else, since a forgotten argument would cost the first source.
func (c *checkCommand) guardBaseline() error {
	if info, err := os.Stat(c.writeBaseline); err == nil && info.Mode().IsRegular() && info.Size() > 0 {
		if _, err := check.ReadBaseline(c.writeBaseline); err != nil {
			return fmt.Errorf("--write-baseline replaces only a baseline: %w", err)
		}
	}
	return nil
}

func writeBaseline(path string, baseline *check.Baseline) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return fileError(path, err)
	}
	text, err := baseline.At(path).Bytes()
	if err != nil {
		return err
	}
	return writeOutput(path, text)
}

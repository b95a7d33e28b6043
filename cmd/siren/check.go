package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/siren/siren/verify/check"
)

type checkCommand struct {
	input                   inputFlags
	rules                   ruleFlags
	output                  formatFlags
	surplus                 bool
	limit                   uint
	baseline, writeBaseline string
}

func newCheckCommand() *cobra.Command {
	var c checkCommand
	command := &cobra.Command{
		Use:   "check [flags] PATH...",
		Short: "Report hazards, missing waits and illegal instructions",
		Long: `Check reads assembly, MIR, listings, code objects and host libraries, telling them apart by content.
A folder is searched, and - is standard input. With --mcpu given several times, it checks for each target.`,
		Example: "  siren check --mcpu gfx942 kernel.s\n  siren check --format sarif build/ > siren.sarif",
		RunE:    func(command *cobra.Command, paths []string) error { return c.run(command.Context(), paths) },
	}
	c.input.register(command)
	c.rules.register(command)
	c.output.register(command)
	flags := command.Flags()
	flags.BoolVar(&c.surplus, "surplus", false, "also note each wait that is longer than any rule needs, and each barrier that orders nothing")
	flags.UintVar(&c.limit, "max-findings", 0, "print at most `N` findings; the counts stay exact")
	flags.StringVar(&c.baseline, "baseline", "", "leave out the findings that are recorded in `FILE`")
	flags.StringVar(&c.writeBaseline, "write-baseline", "", "record today's findings in `FILE`, and accept them")
	command.MarkFlagsMutuallyExclusive("baseline", "write-baseline")
	return command
}

func (c *checkCommand) run(ctx context.Context, paths []string) error {
	if len(paths) == 0 {
		return errors.New("check takes at least one file or folder, or - for standard input")
	}
	options, optionsErr := c.rules.options(&c.input)
	baseline, baselineErr := c.openBaseline()
	if err := errors.Join(optionsErr, baselineErr); err != nil {
		return err
	}
	options.Surplus, options.Baseline, options.RecordBaseline = c.surplus, baseline, c.writeBaseline != ""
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

// openBaseline returns nil if none is to be read.
func (c *checkCommand) openBaseline() (*check.Baseline, error) {
	if c.baseline != "" {
		return readBaseline(c.baseline)
	}
	// A forgotten argument would otherwise cost the first source.
	if info, err := os.Stat(c.writeBaseline); err == nil && info.Mode().IsRegular() && info.Size() > 0 {
		if _, err := readBaseline(c.writeBaseline); err != nil {
			return nil, fmt.Errorf("--write-baseline replaces only a baseline: %w", err)
		}
	}
	return nil, nil
}

func readBaseline(path string) (*check.Baseline, error) {
	name, text, err := readFile(path)
	if err != nil {
		return nil, err
	}
	baseline, err := check.ParseBaseline(text)
	if err != nil {
		return nil, fileError(name, err)
	}
	return baseline, nil
}

func writeBaseline(path string, baseline *check.Baseline) error {
	text, err := baseline.Bytes()
	if err != nil {
		return err
	}
	return writeOutput(path, text)
}

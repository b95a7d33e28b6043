package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/samber/lo"
	"github.com/spf13/cobra"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/cmd/siren/internal/report"
	"github.com/siren/siren/encoding"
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
A folder is searched, and - is standard input.`,
		Example: "  siren check --mcpu gfx942 kernel.s\n  siren check --format sarif build/ > siren.sarif",
		RunE:    func(_ *cobra.Command, paths []string) error { return c.run(paths) },
	}
	c.input.register(command)
	c.rules.register(command)
	c.output.register(command)
	flags := command.Flags()
	flags.BoolVar(&c.surplus, "surplus", false, "also note each wait that is longer than any rule needs")
	flags.UintVar(&c.limit, "max-findings", 0, "print at most `N` findings; the counts stay exact")
	flags.StringVar(&c.baseline, "baseline", "", "leave out the findings that are recorded in `FILE`")
	flags.StringVar(&c.writeBaseline, "write-baseline", "", "record today's findings in `FILE`, and accept them")
	command.MarkFlagsMutuallyExclusive("baseline", "write-baseline")
	return command
}

func (c *checkCommand) run(paths []string) error {
	if len(paths) == 0 {
		return errors.New("check takes at least one file or folder, or - for standard input")
	}
	options, optionsErr := c.input.options()
	checker, checkerErr := c.rules.checker()
	baseline, baselineErr := c.openBaseline()
	if err := errors.Join(optionsErr, checkerErr, baselineErr); err != nil {
		return err
	}
	checker.hazards.Surplus, checker.baseline = c.surplus, baseline

	jobs := findJobs(paths)
	bar := &progress{total: lo.SumBy(jobs, func(j job) int64 { return j.size })}
	stop := bar.show(os.Stderr)
	r := c.output.newReport(os.Stdout)
	r.Limit = int(c.limit)
	inOrder(jobs, func(j job, emit func(outcome)) { checker.checkFile(j, options, bar, emit) }, func(o outcome) {
		if len(o.findings) == 0 {
			o.addTo(r)
			return
		}
		bar.whileHidden(func() {
			o.addTo(r)
			r.Flush()
		})
	})
	stop()

	if r.Files == 0 && len(r.Unreadable) == 0 {
		r.Unreadable = append(r.Unreadable, errors.New("found no AMDGPU code to check"))
	}
	for _, err := range r.Unreadable {
		complain(err)
	}
	// A baseline that lacks some file's findings must not replace a whole one.
	if c.writeBaseline != "" && len(r.Unreadable) == 0 {
		if err := writeBaseline(c.writeBaseline, baseline); err != nil {
			return err
		}
	}
	return conclude(r)
}

func (c *checker) checkFile(j job, options encoding.Options, bar *progress, emit func(outcome)) {
	if j.err != nil {
		emit(outcome{unreadable: []error{j.err}})
		return
	}
	in, err := openInput(j.path)
	if err != nil {
		emit(outcome{unreadable: []error{err}})
		return
	}
	defer in.Close()
	metered := bar.meter(in.SectionReader)
	defer metered.finish()

	var file outcome
	options.Name = in.name
	for unit, err := range encoding.Read(metered, in.Size(), options) {
		switch {
		case err == nil:
			c.checkUnit(unit, emit)
			file.files = 1
		case !j.isSearched || !errors.Is(err, amdgpu.ErrNoCode): // a build folder also holds host code
			file.unreadable = append(file.unreadable, withFlagHint(err))
		}
	}
	emit(file)
}

// openBaseline returns nil if the flags ask for none.
func (c *checkCommand) openBaseline() (*report.Baseline, error) {
	switch {
	case c.baseline != "":
		return readBaseline(c.baseline)
	case c.writeBaseline == "":
		return nil, nil
	}
	// A forgotten argument would otherwise cost the first source.
	if info, err := os.Stat(c.writeBaseline); err == nil && info.Mode().IsRegular() && info.Size() > 0 {
		if _, err := readBaseline(c.writeBaseline); err != nil {
			return nil, fmt.Errorf("--write-baseline replaces only a baseline: %w", err)
		}
	}
	return report.NewBaseline(), nil
}

func readBaseline(path string) (*report.Baseline, error) {
	name, text, err := readFile(path)
	if err != nil {
		return nil, err
	}
	baseline, err := report.ParseBaseline(text)
	if err != nil {
		return nil, fileError(name, err)
	}
	return baseline, nil
}

func writeBaseline(path string, baseline *report.Baseline) error {
	text, err := baseline.Bytes()
	if err != nil {
		return err
	}
	return writeOutput(path, text)
}

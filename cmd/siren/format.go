package main

import (
	"os"

	"github.com/fatih/color"
	"github.com/spf13/cobra"

	"github.com/siren/siren/verify/check"
)

// formatFlags say how to print a report.
type formatFlags struct {
	format, color choice
	all           bool
}

func (f *formatFlags) register(command *cobra.Command) {
	f.format.register(command, "format", "how to print findings", "text", "json", "sarif")
	f.registerColor(command)
	command.Flags().BoolVar(&f.all, "all", false, "print every finding in text, not a few of each pattern")
}

func (f *formatFlags) registerColor(command *cobra.Command) {
	f.color.register(command, "color", "when to colour text; auto means on a terminal, unless NO_COLOR is set", "auto", "always", "never")
}

func (f *formatFlags) style(w *os.File) check.Style {
	return check.Style{
		Format: check.Format(f.format.value), All: f.all, Version: version(),
		Color: f.color.value == "always" || f.color.value == "auto" && !color.NoColor && isTerminal(w),
	}
}

// verdict returns the error that ends a command whose report has been printed.
func verdict(r *check.Report) error {
	switch {
	case len(r.Unreadable) > 0:
		return exitCode(exitUnreadable)
	case !r.IsClean():
		return exitCode(exitFindings)
	}
	return nil
}

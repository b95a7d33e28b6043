package main

import (
	"os"

	"github.com/fatih/color"
	"github.com/spf13/cobra"

	"github.com/siren/siren/cmd/siren/internal/report"
)

// formatFlags say how to print a report.
type formatFlags struct{ format, color choice }

func (f *formatFlags) register(command *cobra.Command) {
	f.format.register(command, "format", "how to print findings", "text", "json", "sarif")
	f.color.register(command, "color", "when to colour text; auto means on a terminal, unless NO_COLOR is set", "auto", "always", "never")
}

func (f *formatFlags) newReport(w *os.File) *report.Report {
	switch f.format.value {
	case "json":
		return report.NewJSON(w)
	case "sarif":
		return report.NewSARIF(w, version())
	}
	return report.NewText(w, f.color.value == "always" || f.color.value == "auto" && !color.NoColor && isTerminal(w))
}

// print writes the whole report of one file, and returns the error that ends the command.
func (f *formatFlags) print(o outcome, w *os.File) error {
	r := f.newReport(w)
	r.Files = 1
	o.addTo(r)
	return conclude(r)
}

// conclude ends a report, and returns the error that ends the command.
func conclude(r *report.Report) error {
	switch err := r.Close(); {
	case err != nil:
		return err
	case len(r.Unreadable) > 0:
		return exitCode(exitUnreadable)
	case !r.IsClean():
		return exitCode(exitFindings)
	}
	return nil
}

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

// print writes a report, and returns the error that ends the command.
func (f *formatFlags) print(r *report.Report, w *os.File) error {
	if err := f.write(r, w); err != nil {
		return err
	}
	switch {
	case len(r.Unreadable) > 0:
		return exitCode(exitUnreadable)
	case !r.IsClean():
		return exitCode(exitFindings)
	}
	return nil
}

func (f *formatFlags) write(r *report.Report, w *os.File) error {
	switch f.format.value {
	case "json":
		return r.WriteJSON(w)
	case "sarif":
		return r.WriteSARIF(w, version())
	}
	if r.Files == 0 {
		return nil // nothing was read, and the reasons are on standard error
	}
	return r.WriteText(w, f.color.value == "always" || f.color.value == "auto" && !color.NoColor && isTerminal(w))
}

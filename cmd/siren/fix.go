package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/siren/siren/cmd/siren/internal/report"
	"github.com/siren/siren/hazard"
)

type fixCommand struct {
	input  inputFlags
	rules  ruleFlags
	edit   editFlags
	output formatFlags
}

func newFixCommand() *cobra.Command {
	var c fixCommand
	command := &cobra.Command{
		Use:   "fix [flags] FILE",
		Short: "Insert the waits that assembly or MIR lacks",
		Long: `Fix cures each error that a wait can cure, with the least waiting, and leaves every other byte alone.
It then checks its own result, and reports on standard error what remains.`,
		Example: "  siren fix --mcpu gfx942 kernel.s --diff\n  siren fix kernel.s -w",
		Args:    oneFile,
		RunE:    func(_ *cobra.Command, args []string) error { return c.run(args[0]) },
	}
	c.input.register(command)
	c.rules.register(command)
	c.edit.register(command)
	c.output.register(command)
	return command
}

func (c *fixCommand) run(path string) error {
	checker, err := c.rules.checker()
	if err != nil {
		return err
	}
	e, err := c.edit.open(path, &c.input)
	if err != nil {
		return err
	}
	options := checker.hazards
	edits := 0
	for _, f := range e.Functions {
		options.Skip = checker.newSieve(f, e.Locator).drops
		repaired, err := hazard.Repair(f, options)
		if err != nil {
			return fileError(e.options.Name, err)
		}
		edits += repaired.Edits
	}
	result, err := e.result()
	if err != nil {
		return c.decline(checker, e, err)
	}
	repaired, err := e.reread(result)
	if err != nil {
		return err
	}
	if err := e.write(result); err != nil {
		return err
	}
	remaining := checker.checkWhole(repaired.Unit())
	if len(remaining.findings) > 0 || c.output.format.value != "text" {
		return c.output.print(remaining, os.Stderr)
	}
	if isTerminal(os.Stderr) {
		fmt.Fprintf(os.Stderr, "%s: %s; no error remains\n", report.Printable(e.options.Name), report.Count(edits, "edit"))
	}
	return nil
}

// decline says why the cures cannot be written, and gives them as advice.
func (c *fixCommand) decline(checker *checker, e *edit, reason error) error {
	e.output = ""
	untouched, err := e.reread(e.Original())
	if err != nil {
		return err
	}
	if err := c.output.print(checker.checkWhole(untouched.Unit()), os.Stderr); err != nil && !errors.Is(err, exitCode(exitFindings)) {
		return err
	}
	return fail(reason)
}

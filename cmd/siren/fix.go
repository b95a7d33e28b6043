package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/encoding/codeobject"
	"github.com/siren/siren/verify/check"
)

type fixCommand struct {
	input  inputFlags
	rules  ruleFlags
	edit   editFlags
	output formatFlags
	source sourceFlags
}

func newFixCommand() *cobra.Command {
	var c fixCommand
	command := &cobra.Command{
		Use:   "fix [flags] FILE",
		Short: "Insert the waits that assembly, MIR or a binary lacks",
		Long: `Fix cures each error that a wait can cure, with the least waiting. In a text it leaves every other byte alone.
In a code object or an offload bundle it moves the code, and all that refers to it.
It then checks its own result, and reports on standard error what remains.
It goes by siren.toml and its baseline, as check does. With --mcpu given several times, it cures for all targets.`,
		Example: "  siren fix --mcpu gfx942 kernel.s --diff\n  siren fix kernel.s -w",
		RunE: func(command *cobra.Command, args []string) error {
			if len(args) == 0 && c.source.stdinName != "" {
				args = []string{standardStream}
			}
			if err := oneFile(command, args); err != nil {
				return err
			}
			return c.run(command.Context(), args[0])
		},
	}
	c.input.register(command)
	c.rules.register(command)
	c.edit.register(command)
	c.output.register(command)
	c.source.register(command)
	return command
}

func (c *fixCommand) run(ctx context.Context, path string) error {
	options, err := c.rules.options(&c.input)
	if err := errors.Join(err, c.source.apply(&options, []string{path})); err != nil {
		return err
	}
	name, original, err := c.edit.read(path)
	if err != nil {
		return err
	}
	name = cmp.Or(c.source.stdinName, name)
	if codeobject.Sniff(original) && (c.edit.diff || c.edit.isForTerminal()) {
		return errors.New("the result is a binary, which cannot be shown: give -o FILE or -w")
	}
	repair := check.RepairOptions{Options: options, Expand: c.edit.expand}
	if c.edit.output != standardStream {
		repair.OutputName = c.edit.output
	}
	repaired, err := check.Repair(ctx, name, original, repair)
	if err != nil {
		return err
	}
	if repaired.Declined == nil {
		if err := c.edit.save(name, original, repaired.Data); err != nil {
			return err
		}
	}
	if err := c.print(name, repaired); err != nil {
		return err
	}
	if repaired.Declined != nil {
		return fail(repaired.Declined)
	}
	return verdict(repaired.Report)
}

// print says what remains. If that is nothing, only a terminal is told.
func (c *fixCommand) print(name string, repaired *check.Repaired) error {
	style := c.output.style(os.Stderr)
	if len(repaired.Findings) > 0 || style.Format != check.Text {
		return repaired.Write(os.Stderr, style)
	}
	done := fmt.Sprintf("%s: %s; no error remains", check.Printable(name), diag.Counted(repaired.Edits, "edit"))
	switch {
	case repaired.Disputed > 0:
		fmt.Fprintf(os.Stderr, "%s; %s left, which --profile strict cures\n", done, diag.Counted(repaired.Disputed, "disputed place"))
	case isTerminal(os.Stderr):
		fmt.Fprintln(os.Stderr, done)
	}
	return nil
}

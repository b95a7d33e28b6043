package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/samber/lo"
	"github.com/spf13/cobra"

	"github.com/siren/siren/verify/annotate"
)

type annotateCommand struct {
	input         inputFlags
	rules         ruleFlags
	source        sourceFlags
	style         formatFlags
	functions     []string
	free, surplus bool
	output        string
}

func newAnnotateCommand() *cobra.Command {
	var c annotateCommand
	command := &cobra.Command{
		Use:   "annotate [flags] FILE",
		Short: "List code with its counters, live registers, bank conflicts and occupancy",
		Long: `Annotate lists any input that check reads, with its findings and with what an author would count by hand:
the operations in flight, what each wait waits for, live registers, bank conflicts, the issue slots of loops, and occupancy.
It counts from the code and measures nothing. Findings do not change its exit code.
It goes by siren.toml and its baseline, as check does.`,
		Example: "  siren annotate --mcpu gfx942 kernel.s\n  siren annotate --format html kernel.hsaco -o kernel.html",
		Args:    oneFile,
		RunE:    func(command *cobra.Command, args []string) error { return c.run(command.Context(), args[0]) },
	}
	c.input.register(command)
	c.rules.register(command)
	c.source.register(command)
	c.style.format.register(command, "format", "how to print the listing", "text", "json", "html")
	c.style.registerColor(command)
	flags := command.Flags()
	flags.StringArrayVar(&c.functions, "function", nil, "list only the functions whose names contain `TEXT`")
	flags.BoolVar(&c.free, "free", false, "also list the free registers before each instruction")
	flags.BoolVar(&c.surplus, "surplus", false, "also note what no rule needs, and where a wait could move down or become a ladder of counts")
	flags.StringVarP(&c.output, "output", "o", "", "write to `FILE`")
	return command
}

func (c *annotateCommand) run(ctx context.Context, path string) error {
	options, optionsErr := c.rules.options(&c.input)
	if err := errors.Join(optionsErr, c.source.apply(&options, []string{path}), c.guardInput(path)); err != nil {
		return err
	}
	if options.Surplus = c.surplus; len(c.functions) > 0 {
		options.Only = func(name string) bool {
			return lo.SomeBy(c.functions, func(part string) bool { return strings.Contains(name, part) })
		}
	}
	name, data, err := readFile(path)
	if err != nil {
		return err
	}
	listing, err := annotate.Bytes(ctx, cmp.Or(c.source.stdinName, name), data, annotate.Options{Options: options, Free: c.free})
	if err != nil {
		return err
	}
	unreadable := listing.Report.Unreadable
	switch {
	case len(listing.Functions) > 0:
		unreadable = append(unreadable, c.write(listing))
	case len(unreadable) == 0 && len(c.functions) > 0:
		return fmt.Errorf("%s: no function has %s in its name", listing.Name, strings.Join(c.functions, " or "))
	case len(unreadable) == 0:
		return fmt.Errorf("%s: there is no code that siren can read; `siren check` says why", listing.Name)
	}
	return errors.Join(unreadable...)
}

// guardInput refuses to write a listing over the code that it lists.
func (c *annotateCommand) guardInput(path string) error {
	input, inputErr := os.Stat(path)
	if output, err := os.Stat(c.output); err == nil && inputErr == nil && os.SameFile(input, output) {
		return fmt.Errorf("-o %s would replace the input with its listing", c.output)
	}
	return nil
}

func (c *annotateCommand) write(listing *annotate.Listing) error {
	return streamOutput(c.output, func(out io.Writer) error { return c.print(out, listing) })
}

func (c *annotateCommand) print(out io.Writer, listing *annotate.Listing) error {
	switch c.style.format.value {
	case "json":
		return listing.WriteJSON(out)
	case "html":
		return listing.WriteHTML(out)
	}
	return listing.WriteText(out, c.style.style(os.Stdout).Color && (c.output == "" || c.style.color.value == "always"))
}

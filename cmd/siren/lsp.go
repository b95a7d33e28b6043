package main

import (
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/siren/siren/cmd/siren/internal/lsp"
	"github.com/siren/siren/verify/check"
)

func newLSPCommand() *cobra.Command {
	var input inputFlags
	var rules ruleFlags
	command := &cobra.Command{
		Use:   "lsp [flags]",
		Short: "Serve an editor, as a language server on standard input and output",
		Long: `Lsp shows findings as you type, cures them as quick fixes, explains what is under the cursor,
shows what is in flight on each line, and goes to labels and macros. An editor starts it.
Each file has the settings of its siren.toml. Flags win over those, as they do for check.`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			options, err := rules.options(&input)
			if err != nil {
				return err
			}
			if _, err := check.Bytes(command.Context(), "", nil, options); err != nil { // before each file gets the blame
				return err
			}
			err = lsp.Serve(command.Context(), os.Stdin, os.Stdout, options, version())
			if errors.Is(err, lsp.ErrNoShutdown) {
				return fail(err)
			}
			return err
		},
	}
	input.register(command)
	rules.register(command)
	command.Flags().Bool("stdio", true, "has no effect; some editors pass it")
	return command
}

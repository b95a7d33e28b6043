// Command siren checks, repairs and compiles AMDGPU machine code.
package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/siren/siren/verify/check"
)

// The exit codes.
const (
	exitClean      = 0
	exitFindings   = 1 // errors were found, or something went unchecked
	exitUnreadable = 2 // wrong usage or unreadable input
)

// An exitCode ends a command that has already said why.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprint("exit code ", int(c)) }

func main() {
	os.Exit(run())
}

func run() int {
	paceCollector()
	err := newRootCommand().Execute()
	if code, ok := errors.AsType[exitCode](err); ok {
		return int(code)
	}
	if err != nil {
		complain(err)
		return exitUnreadable
	}
	return exitClean
}

func complain(err error) {
	fmt.Fprintln(os.Stderr, "siren:", check.Printable(err.Error()))
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "siren",
		Short: "Check, repair and compile AMDGPU machine code",
		Long: `siren checks, repairs and compiles AMDGPU machine code. It finds missing waits, races between waves, code that
does not fit its launch, and illegal operands. It reads assembly, MIR, listings and binaries.
Start with "siren check FILE".

Exit codes: 0 no error; 1 errors found, or something unchecked; 2 wrong usage or unreadable input.`,
		Version:       version(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetFlagErrorFunc(func(command *cobra.Command, err error) error {
		return fmt.Errorf("%w\nRun '%s --help' for usage", err, command.CommandPath())
	})
	root.AddCommand(newCheckCommand(), newFixCommand(), newAnnotateCommand(), newLegalizeCommand(), newCompileCommand(), newAsmCommand(), newDisasmCommand(),
		newExtractCommand(), newExplainCommand(), newLSPCommand(), newTargetsCommand())
	return root
}

// oneFile is cobra.ExactArgs(1) with a message that says what is wanted.
func oneFile(command *cobra.Command, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("%s takes one file, or - for standard input, but got %d", command.Name(), len(args))
	}
	return nil
}

// fail reports what is wrong with an input that could be read.
func fail(reasons ...error) error {
	for _, reason := range reasons {
		complain(reason)
	}
	return exitCode(exitFindings)
}

package main

import (
	"encoding/hex"
	"errors"
	"slices"

	"github.com/samber/lo"
	"github.com/spf13/cobra"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/encoding/asm"
	"github.com/siren/siren/verify"
)

type asmCommand struct {
	input  inputFlags
	hex    bool
	emit   choice
	output string
}

func newAsmCommand() *cobra.Command {
	var c asmCommand
	command := &cobra.Command{
		Use:   "asm [flags] FILE",
		Short: "Assemble a source into a code object or bare machine code",
		Long: `Asm assembles a source. With --emit object it writes a relocatable object, as llvm-mc does, and with --emit hsaco
a code object that a runtime loads, as lld makes of that. Otherwise it writes only the instructions: without --hex,
s_nop fills the room between two of them, so that branches stay right.
It reports every bad line and every illegal instruction, and then writes nothing.`,
		Example: "  siren asm --mcpu gfx942 --hex kernel.s\n  siren asm --emit hsaco kernel.s -o kernel.hsaco",
		Args:    oneFile,
		RunE:    func(_ *cobra.Command, args []string) error { return c.run(args[0]) },
	}
	c.input.register(command)
	command.Flags().BoolVar(&c.hex, "hex", false, "print one line of hexadecimal bytes for each instruction, in memory order")
	command.Flags().StringVarP(&c.output, "output", "o", "", "write the result to `FILE` instead of standard output")
	c.emit.register(command, "emit", "what to write (bare instructions, an object for a linker, or one for a runtime)", "code", "object", "hsaco")
	command.MarkFlagsMutuallyExclusive("hex", "emit")
	return command
}

func (c *asmCommand) run(path string) error {
	options, err := c.input.options()
	if err != nil {
		return err
	}
	name, text, err := readText(path)
	if err != nil {
		return err
	}
	options.Name = name
	file, unread := asm.ReadAll(text, asm.Options(options))
	if file == nil {
		return giveUp(exitUnreadable, unread...)
	}
	if err := c.refuse(file, unread); err != nil {
		return err
	}
	output, err := c.assemble(file)
	if err != nil {
		return giveUp(lo.Ternary(errors.Is(err, amdgpu.ErrNoTarget), exitUnreadable, exitFindings), err)
	}
	return writeOutput(c.output, output)
}

// refuse reports every line that cannot be encoded. It is worse that one cannot be read than that one is illegal.
func (c *asmCommand) refuse(file *asm.File, unread []error) error {
	hasError := lo.Keyify(lo.Map(unread, func(err error, _ int) int {
		located, _ := errors.AsType[*diag.Error](err)
		return located.Location.Line
	}))
	for _, f := range file.Findings { // an unknown directive is no error to the reader
		if f.Rule.ID == "verify/asm-unread" && !lo.HasKey(hasError, file.Locate(f.At.Pos).Line) {
			unread = append(unread, errorAt(file.Locator, f.At.Pos, f.Message))
		}
	}
	findings := slices.Clone(file.Findings)
	for _, f := range file.Functions {
		findings = append(findings, unencodable(f)...)
	}
	if c.emit.value != "code" { // an object has its numbers as they are written
		findings = slices.DeleteFunc(findings, func(f diag.Finding) bool { return file.IsData(f.At.Pos) })
	}
	if reasons := slices.Concat(unread, among(findings, diag.SeverityError, file.Locator)); len(reasons) > 0 {
		return giveUp(lo.Ternary(len(unread) > 0, exitUnreadable, exitFindings), reasons...)
	}
	return nil
}

// giveUp reports each reason on a line of its own, also those that are joined.
func giveUp(code int, reasons ...error) error {
	for _, reason := range reasons {
		if joined, ok := reason.(interface{ Unwrap() []error }); ok { //nolint:errorlint // only the outermost is a list of reasons
			_ = giveUp(code, joined.Unwrap()...)
		} else {
			complain(withFlagHint(reason))
		}
	}
	return exitCode(code)
}

func (c *asmCommand) assemble(file *asm.File) ([]byte, error) {
	switch {
	case c.hex:
		codes, err := file.Encode()
		return lo.FlatMap(codes, func(code []byte, _ int) []byte { return append(hex.AppendEncode(nil, code), '\n') }), err
	case c.emit.value == "code":
		return file.Image()
	}
	object, err := file.Object()
	if err != nil {
		return nil, err
	}
	output, err := lo.Ternary(c.emit.value == "object", object.Relocatable, object.Linked)()
	if err != nil {
		return nil, fileError(file.Locate(0).File, err)
	}
	if file.HasCallFrames() {
		warn(file.Locate(0).File, "call frames (.cfi_*) are left out, so a debugger cannot unwind these functions")
	}
	return output, nil
}

// unencodable leaves it to check whether the processor and the kernel have the registers that are encoded,
// and whether the instructions go together.
func unencodable(f *amdgpu.Function) []diag.Finding {
	return slices.DeleteFunc(verify.Check(f), func(found diag.Finding) bool {
		return found.Severity != diag.SeverityError ||
			slices.Contains([]string{"verify/register", "verify/kernel-registers", "verify/clause", "verify/block", "verify/vgpr-msb"}, found.Rule.ID)
	})
}

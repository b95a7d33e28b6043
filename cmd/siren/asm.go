package main

import (
	"encoding/hex"
	"slices"

	"github.com/spf13/cobra"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/encoding/asm"
	"github.com/siren/siren/verify"
)

type asmCommand struct {
	input  inputFlags
	hex    bool
	output string
}

func newAsmCommand() *cobra.Command {
	var c asmCommand
	command := &cobra.Command{
		Use:   "asm [flags] FILE",
		Short: "Encode assembly as bare machine code",
		Long: `Asm encodes each instruction of a source, in order. It writes no ELF file and no data: without --hex,
s_nop fills the room between two instructions, so that branches stay right.
If some instruction is illegal, it says why and writes nothing.`,
		Example: "  siren asm --mcpu gfx942 --hex kernel.s\n  siren asm kernel.s -o kernel.bin",
		Args:    oneFile,
		RunE:    func(_ *cobra.Command, args []string) error { return c.run(args[0]) },
	}
	c.input.register(command)
	command.Flags().BoolVar(&c.hex, "hex", false, "print one line of hexadecimal bytes for each instruction, in memory order")
	command.Flags().StringVarP(&c.output, "output", "o", "", "write the result to `FILE` instead of standard output")
	return command
}

func (c *asmCommand) run(path string) error {
	options, err := c.input.options()
	if err != nil {
		return err
	}
	name, text, err := readFile(path)
	if err != nil {
		return err
	}
	options.Name = name
	file, err := asm.Read(text, asm.Options(options))
	if err != nil {
		return withFlagHint(err)
	}
	if reasons := among(illegalInstructions(&file.Module), diag.SeverityError, file.Locator); len(reasons) > 0 {
		return fail(reasons...)
	}
	if !c.hex {
		image, err := file.Image()
		if err != nil {
			return fail(err)
		}
		return writeOutput(c.output, image)
	}
	codes, err := file.Encode()
	if err != nil {
		return fail(err)
	}
	var lines []byte
	for _, code := range codes {
		lines = append(hex.AppendEncode(lines, code), '\n')
	}
	return writeOutput(c.output, lines)
}

// illegalInstructions leaves it to check whether the processor and the kernel have the registers that are encoded.
func illegalInstructions(m *amdgpu.Module) []diag.Finding {
	findings := slices.Clone(m.Findings)
	for _, f := range m.Functions {
		findings = append(findings, verify.Check(f)...)
	}
	return slices.DeleteFunc(findings, func(f diag.Finding) bool {
		return f.Rule.ID == "verify/register" || f.Rule.ID == "verify/kernel-registers"
	})
}

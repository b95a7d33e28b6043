package main

import (
	"bufio"
	"bytes"
	"debug/elf"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/samber/lo"
	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/encoding"
	"github.com/siren/siren/encoding/asm"
	"github.com/siren/siren/encoding/codeobject"
	"github.com/siren/siren/encoding/codeobject/objfile"
	"github.com/siren/siren/encoding/machine"
	"github.com/siren/siren/verify/check"
)

type disasmCommand struct {
	target   targetFlags
	hex, raw bool
	output   string

	out       *bufio.Writer
	undecoded int
}

func newDisasmCommand() *cobra.Command {
	var c disasmCommand
	command := &cobra.Command{
		Use:   "disasm [flags] FILE",
		Short: "Print machine code as assembly",
		Long: `Disasm prints a code object, or those in a bundle or a host library, as a source that assembles to the same code,
descriptors, metadata, data and symbols. What it cannot carry over, it names on standard error.
A word that is no instruction is printed as .long, and the exit code is then 1.`,
		Example: "  siren disasm kernel.hsaco\n  echo 010080bf | siren disasm --mcpu gfx942 --hex -",
		Args:    oneFile,
		RunE:    func(_ *cobra.Command, args []string) error { return c.run(args[0]) },
	}
	c.target.register(command)
	command.Flags().BoolVar(&c.hex, "hex", false, "read lines of hexadecimal bytes, in memory order")
	command.Flags().BoolVar(&c.raw, "raw", false, "read bare machine code")
	command.Flags().StringVarP(&c.output, "output", "o", "", "write the result to `FILE` instead of standard output")
	command.MarkFlagsMutuallyExclusive("hex", "raw")
	return command
}

func (c *disasmCommand) run(path string) error {
	if err := c.target.validate(); err != nil {
		return err
	}
	in, err := openInput(path)
	if err != nil {
		return err
	}
	defer in.Close()
	var text bytes.Buffer // for a file, which is written whole or not at all
	c.out = bufio.NewWriter(lo.Ternary[io.Writer](c.output == "", os.Stdout, &text))
	switch {
	case c.hex:
		err = c.printHex(in)
	case c.raw:
		err = c.printRaw(in)
	default:
		err = c.printObjects(in)
	}
	if err = errors.Join(err, c.out.Flush()); err == nil && c.output != "" {
		err = writeOutput(c.output, text.Bytes())
	}
	if err != nil || c.undecoded == 0 {
		return err
	}
	return fail(fileError(in.Name, fmt.Errorf("%s could not be decoded", diag.Counted(c.undecoded, "word"))))
}

func (c *disasmCommand) printHex(in *encoding.File) error {
	t, err := c.target.required()
	if err != nil {
		return err
	}
	text, err := in.Bytes()
	if err != nil {
		return err
	}
	if text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), text); err != nil {
		return fileError(in.Name, err)
	}
	place := diag.Location{File: in.Name}
	for line := range strings.Lines(string(text)) {
		place.Line++
		code, err := hex.DecodeString(strings.Join(strings.Fields(line), ""))
		if err == nil {
			err = c.printCode(t, code)
		}
		if err != nil {
			return &diag.Error{Location: place, Cause: strings.TrimPrefix(err.Error(), "encoding/hex: ")}
		}
	}
	return nil
}

func (c *disasmCommand) printRaw(in *encoding.File) error {
	t, err := c.target.required()
	if err != nil {
		return err
	}
	code, err := in.Bytes()
	if err != nil {
		return err
	}
	if err := c.printCode(t, code); err != nil {
		return fileError(in.Name, err)
	}
	return nil
}

func (c *disasmCommand) printCode(t *amdgpu.Target, code []byte) error {
	if len(code)%machine.WordSize != 0 {
		return fmt.Errorf("%s, which is not a whole number of words", diag.Counted(len(code), "byte"))
	}
	for f := (&amdgpu.Function{Target: t}); len(code) > 0; {
		in, size := machine.Decode(f, code)
		c.count(&in)
		fmt.Fprintln(c.out, asm.FormatAsDisassembled(f, &in))
		code = code[size:]
	}
	return nil
}

func (c *disasmCommand) printObjects(in *encoding.File) error {
	head, _ := io.ReadAll(io.NewSectionReader(in, 0, int64(codeobject.SniffLength))) // a fault shows when the rest is read
	if len(head) > 0 && !codeobject.Sniff(head) {
		return fileError(in.Name, errors.New("neither an ELF file nor an offload bundle; for bare code use --hex or --raw"))
	}
	objects := 0
	for object, err := range codeobject.Objects(in, in.Size(), codeobject.Options{Name: in.Name, Target: c.target.TargetChoice}) {
		if err != nil {
			return err
		}
		if objects++; objects == 2 {
			warn(in.Name, "it holds several code objects, and each must be assembled on its own")
		}
		if err := c.printObject(in.Name, object); err != nil {
			return err
		}
	}
	return nil
}

func (c *disasmCommand) printObject(name string, object *codeobject.Object) error {
	file, err := object.File()
	if err != nil {
		return c.printFunctions(name, object, "only the code and the kernels' settings are carried over: "+err.Error())
	}
	if hasHeader := func(s *objfile.Symbol) bool { return s.Type == elf.STT_LOOS }; slices.ContainsFunc(file.Symbols, hasHeader) {
		return c.printFunctions(name, object, "this object is in an old format, so only its code and its kernels' settings are carried over")
	}
	losses, err := asm.Disassemble(c.out, file, func(run *amdgpu.Function) []diag.Finding {
		c.countAll(run)
		return unencodable(run)
	})
	if err != nil {
		return fileError(name, err)
	}
	for _, loss := range losses {
		warn(name, loss)
	}
	return nil
}

func (c *disasmCommand) printFunctions(name string, object *codeobject.Object, loss string) error {
	module, err := object.Module()
	if err != nil {
		return err
	}
	for _, f := range module.Functions {
		c.countAll(f)
	}
	if err := asm.Write(c.out, module.Functions...); err != nil {
		return fileError(name, err)
	}
	warn(name, loss)
	return nil
}

func warn(name, text string) {
	fmt.Fprintf(os.Stderr, "siren: %s: warning: %s\n", check.Printable(name), check.Printable(text))
}

func (c *disasmCommand) count(in *amdgpu.Inst) {
	if in.Op == op.Invalid {
		c.undecoded++
	}
}

func (c *disasmCommand) countAll(f *amdgpu.Function) {
	for _, b := range f.Blocks {
		for i := range b.Insts {
			c.count(&b.Insts[i])
		}
	}
}

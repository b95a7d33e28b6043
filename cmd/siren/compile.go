package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/samber/lo"
	"github.com/spf13/cobra"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/encoding/asm"
	"github.com/siren/siren/encoding/codeobject"
	"github.com/siren/siren/encoding/mir"
	"github.com/siren/siren/legalize/compile"
	"github.com/siren/siren/verify/check"
	"github.com/siren/siren/verify/emu"
)

type compileCommand struct {
	target          targetFlags
	options         compile.Options
	emit            choice
	functions       []string
	output          string
	stats, validate bool
}

func newCompileCommand() *cobra.Command {
	var c compileCommand
	command := &cobra.Command{
		Use:   "compile [flags] FILE.mir",
		Short: "Compile MIR with virtual registers to assembly or a code object",
		Long: `Compile takes MIR from instruction selection to finished code: it legalizes, allocates registers, inserts the waits
and verifies the result. Each kernel gets its descriptor and metadata from machineFunctionInfo and the embedded IR.
If some function cannot be compiled, it says why and writes nothing.`,
		Example: "  siren compile --assume-uniform kernel.isel.mir\n  siren compile --assume-uniform --emit hsaco kernel.isel.mir -o kernel.hsaco",
		Args:    oneFile,
		RunE:    func(_ *cobra.Command, args []string) error { return c.run(args[0]) },
	}
	c.target.register(command)
	c.emit.register(command, "emit", "what to write", "asm", "object", "hsaco")
	flags := command.Flags()
	flags.BoolVar(&c.options.AssumeUniform, "assume-uniform", false, "promise that each VGPR-to-SGPR copy carries one value in all lanes, as LLVM's do")
	flags.IntVar(&c.options.Occupancy, "occupancy", 0, "use so few registers that `N` waves fit on a SIMD")
	flags.IntVar(&c.options.VGPRs, "vgprs", 0, "use at most `N` VGPRs")
	flags.IntVar(&c.options.SGPRs, "sgprs", 0, "use at most `N` SGPRs")
	flags.StringSliceVar(&c.functions, "function", nil, "compile only the function `NAME`; may be repeated")
	flags.StringVarP(&c.output, "output", "o", "", "write the result to `FILE` instead of standard output")
	flags.BoolVar(&c.stats, "stats", false, "list what each function needs on standard error")
	flags.BoolVar(&c.validate, "validate", false, "run each function before and after in an interpreter, and compare all lanes")
	return command
}

// A compilation is what became of one function.
type compilation struct {
	compile.Result
	err, unchecked error
}

func (c *compileCommand) run(path string) error {
	file, functions, err := c.read(path)
	if err != nil {
		return err
	}
	if failures := among(file.Findings, diag.SeverityError, file.Locator); len(failures) > 0 {
		return fail(failures...)
	}
	done := eachInParallel(functions, func(f *amdgpu.Function) compilation { return c.compile(file, f) })
	if failures := lo.FilterMap(done, func(d compilation, _ int) (error, bool) { return d.err, d.err != nil }); len(failures) > 0 {
		return fail(failures...)
	}
	result, err := c.encode(functions)
	if err != nil {
		return fail(errorAt(file.Locator, 0, err.Error()))
	}
	if err := writeOutput(c.output, result); err != nil {
		return err
	}
	return c.report(functions, done, file.Locator)
}

func (c *compileCommand) compile(file *mir.File, f *amdgpu.Function) (done compilation) {
	if done.err = file.Declare(f); done.err != nil {
		return done
	}
	before := *f // compiling replaces the function, and changes nothing that it held
	switch done.Result, done.err = compile.Function(f, c.options); {
	case done.err != nil:
		done.err = locateRefusal(done.err, file.Locator)
	case c.validate:
		opts := emu.Options{AssumeUniform: c.options.AssumeUniform, IgnoreScratch: true}
		done.err, done.unchecked = compare(&before, f, opts, "compiling", file.Locator)
	}
	return done
}

func (c *compileCommand) read(path string) (*mir.File, []*amdgpu.Function, error) {
	if err := c.target.validate(); err != nil {
		return nil, nil, err
	}
	if min(c.options.Occupancy, c.options.VGPRs, c.options.SGPRs) < 0 {
		return nil, nil, errors.New("--occupancy, --vgprs and --sgprs cannot be negative")
	}
	name, text, err := readText(path)
	if err != nil {
		return nil, nil, err
	}
	file, err := mir.Read(text, mir.Options{Name: name, Target: c.target.TargetChoice})
	if err != nil {
		return nil, nil, withFlagHint(err)
	}
	names := lo.Map(file.Functions, func(f *amdgpu.Function, _ int) string { return f.Name })
	if missing := lo.Without(c.functions, names...); len(missing) > 0 {
		return nil, nil, fmt.Errorf("%s has no function %s%s", name, missing[0], diag.Suggest(missing[0], slices.Values(names)))
	}
	return file, lo.Filter(file.Functions, func(f *amdgpu.Function, _ int) bool {
		return len(c.functions) == 0 || slices.Contains(c.functions, f.Name)
	}), nil
}

func readText(path string) (name, text string, err error) {
	in, err := openInput(path)
	if err != nil {
		return "", "", err
	}
	defer in.Close()
	text, err = in.Text()
	return in.Name, text, err
}

func (c *compileCommand) encode(functions []*amdgpu.Function) ([]byte, error) {
	if c.emit.value == "asm" {
		var text bytes.Buffer
		err := asm.Write(&text, functions...)
		return text.Bytes(), err
	}
	object, err := codeobject.Assemble(functions...)
	switch {
	case err != nil:
		return nil, err
	case c.emit.value == "object":
		return object.Relocatable()
	}
	return object.Linked()
}

func (c *compileCommand) report(functions []*amdgpu.Function, done []compilation, source diag.Locator) error {
	var unchecked []error
	for i, d := range done {
		if c.stats {
			fmt.Fprintf(os.Stderr, "%s: %d instructions, %d VGPRs, %d AGPRs, %d SGPRs, occupancy %d, %d bytes of scratch, spilled %d VGPRs and %d SGPRs\n",
				check.Printable(functions[i].Name), functions[i].NumInsts(), d.VGPRs, d.AGPRs, d.SGPRs, d.Occupancy, d.ScratchBytes, d.SpilledVGPRs, d.SpilledSGPRs)
		}
		for _, warning := range among(d.Findings, diag.SeverityWarning, source) {
			complain(warning)
		}
		unchecked = append(unchecked, lo.Compact(append(among(d.Findings, diag.SeverityUnchecked, source), d.unchecked))...)
	}
	if len(unchecked) > 0 {
		return fail(unchecked...)
	}
	return nil
}

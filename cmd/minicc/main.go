// Minicc is a small compiler that shows the library at work. It uses only exported names.
//
//	minicc [-hex | -o FILE.hsaco] PROCESSOR [FILE.go]
//
// It compiles a Go function to a kernel, and prints the assembly or the machine code, or writes a code object. Without a
// file it compiles collatz.go. The function's first parameter is the thread's number, and the others are slices or
// scalars of uint32. Its body may use assignments, if, for with a condition, and + - * & | ^ << >>, with shifts below 32.
//
// The kernel takes a pointer for each slice and a value for each scalar, and runs in workgroups of 64 threads.
package main

import (
	_ "embed"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/google/renameio/v2/maybe"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/encoding/asm"
	"github.com/siren/siren/encoding/codeobject"
	"github.com/siren/siren/encoding/machine"
	"github.com/siren/siren/legalize/compile"
)

//go:embed collatz.go
var sample []byte

func main() {
	log.SetFlags(0)
	asHex := flag.Bool("hex", false, "print machine code instead of assembly")
	object := flag.String("o", "", "write a code object to this `file` instead")
	flag.Parse()
	f, err := compileFile(flag.Args())
	switch {
	case err != nil:
	case *object != "":
		err = writeObject(*object, f)
	default:
		err = printCode(os.Stdout, f, *asHex)
	}
	if err != nil {
		log.Fatal("minicc: ", err)
	}
}

func compileFile(args []string) (*amdgpu.Function, error) {
	if len(args) < 1 || len(args) > 2 {
		return nil, errors.New("usage: minicc [-hex | -o FILE.hsaco] PROCESSOR [FILE.go]")
	}
	target, err := amdgpu.ParseTarget(args[0])
	name, source := "collatz.go", sample
	if err == nil && len(args) == 2 {
		name = args[1]
		source, err = os.ReadFile(name)
	}
	if err != nil {
		return nil, err
	}
	f, err := translate(target, name, source)
	if err == nil {
		_, err = compile.Function(f, compile.Options{})
	}
	return f, err
}

func printCode(out io.Writer, f *amdgpu.Function, asHex bool) error {
	if !asHex {
		return asm.Write(out, f)
	}
	code, err := machine.Encode(f)
	if err == nil {
		_, err = fmt.Fprintf(out, "%x\n", code)
	}
	return err
}

func writeObject(path string, f *amdgpu.Function) error {
	object, err := codeobject.Assemble(f)
	if err != nil {
		return err
	}
	linked, err := object.Linked()
	if err != nil {
		return err
	}
	return maybe.WriteFile(path, linked, 0o666)
}

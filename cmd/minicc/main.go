// Minicc is a small compiler that shows the library at work. It uses only exported names.
//
//	minicc [-hex] PROCESSOR [FILE.go]
//
// It compiles a Go function to a kernel, and prints the assembly or the machine code. Without a file it compiles
// collatz.go. The function's first parameter is the thread's number, and the others are slices or scalars of uint32.
// Its body may use assignments, if, for with a condition, and + - * & | ^ << >>, with shifts below 32.
//
// The kernel expects its arguments at the address in s[0:1], eight bytes each, and the thread's number in v0.
// Minicc writes no kernel descriptor to ask for them.
package main

import (
	_ "embed"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/build"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/encoding/asm"
	"github.com/siren/siren/encoding/machine"
	"github.com/siren/siren/hazard"
	"github.com/siren/siren/legalize"
	"github.com/siren/siren/legalize/rewrite"
	"github.com/siren/siren/verify"
)

//go:embed collatz.go
var sample []byte

func main() {
	log.SetFlags(0)
	asHex := flag.Bool("hex", false, "print machine code instead of assembly")
	flag.Parse()
	if err := run(os.Stdout, flag.Args(), *asHex); err != nil {
		log.Fatal("minicc: ", err)
	}
}

func run(out io.Writer, args []string, asHex bool) error {
	if len(args) < 1 || len(args) > 2 {
		return errors.New("usage: minicc [-hex] PROCESSOR [FILE.go]")
	}
	target, err := amdgpu.ParseTarget(args[0])
	name, source := "collatz.go", sample
	if err == nil && len(args) == 2 {
		name = args[1]
		source, err = os.ReadFile(name)
	}
	if err != nil {
		return err
	}
	f, err := compile(target, name, source)
	if err != nil {
		return err
	}
	if !asHex {
		return asm.Write(out, f)
	}
	code, err := machine.Encode(f)
	if err == nil {
		_, err = fmt.Fprintf(out, "%x\n", code)
	}
	return err
}

func compile(target *amdgpu.Target, name string, source []byte) (*amdgpu.Function, error) {
	f, err := translate(target, name, source)
	if err != nil {
		return nil, err
	}
	if _, err := legalize.Function(f, legalize.Options{}); err != nil {
		return nil, err
	}
	if err := allocate(f); err != nil {
		return nil, err
	}
	if err := (&build.Builder{Function: f}).Expand(); err != nil {
		return nil, err
	}
	rewrite.Compact(f)
	repaired, err := hazard.Repair(f, hazard.Options{Profile: diag.Strict})
	if err != nil {
		return nil, err
	}
	if findings := append(verify.Check(f), repaired.Remaining...); len(findings) > 0 {
		return nil, fmt.Errorf("the kernel breaks %s: %s", findings[0].Rule.ID, findings[0].Message)
	}
	return f, nil
}

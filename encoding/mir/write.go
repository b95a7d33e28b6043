package mir

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/feature"
)

// Write writes functions as a file that llc accepts, with a module that gives their targets and calling conventions.
// References to LLVM IR, such as debug information, are left out; [File.Bytes] keeps them.
func Write(w io.Writer, functions ...*amdgpu.Function) error {
	for _, f := range functions {
		if err := f.Validate(); err != nil {
			return err
		}
	}
	names := lo.Map(functions, func(f *amdgpu.Function, i int) string {
		return lo.Ternary(f.Name == "", fmt.Sprint("function", i), f.Name)
	})
	if len(lo.Uniq(names)) < len(names) {
		return errors.New("two functions have the same name")
	}
	var out bytes.Buffer
	writeModule(&out, functions, names)
	for i, f := range functions {
		writeDocument(&out, f, names[i])
	}
	_, err := out.WriteTo(w)
	return err
}

func writeModule(out *bytes.Buffer, functions []*amdgpu.Function, names []string) {
	// HSA has no shaders, and needs the flat addressing that GFX6 lacks.
	triple := "amdgcn-amd-amdhsa"
	globals := map[string]bool{}
	for _, f := range functions {
		if f.Kind == amdgpu.Shader || f.Target.Generation() == 6 {
			triple = "amdgcn-mesa-mesa3d"
		}
		collectGlobals(globals, f)
	}
	fmt.Fprintf(out, "--- |\n  target triple = %q\n", triple)
	for i, f := range functions {
		convention := map[amdgpu.FunctionKind]string{amdgpu.Kernel: "amdgpu_kernel ", amdgpu.Shader: "amdgpu_ps "}[f.Kind]
		fmt.Fprintf(out, "  define %svoid %s() \"target-cpu\"=%q \"target-features\"=%q { unreachable }\n",
			convention, globalName(names[i]), f.Target.Processor(), features(f.Target))
		delete(globals, globalName(names[i]))
	}
	for _, name := range slices.Sorted(maps.Keys(globals)) {
		fmt.Fprintf(out, "  %s = external addrspace(1) global i8\n", name)
	}
	out.WriteString("...\n")
}

func collectGlobals(globals map[string]bool, f *amdgpu.Function) {
	for _, b := range f.Blocks {
		for i := range b.Insts {
			for _, o := range b.Insts[i].Args {
				if o.Kind == amdgpu.KindSymbol && isGlobal(f.Symbol(o).Name) {
					globals[globalName(f.Symbol(o).Name)] = true
				}
			}
		}
	}
}

func features(t *amdgpu.Target) string {
	setting := func(s amdgpu.Setting, name string) string {
		return map[amdgpu.Setting]string{amdgpu.On: ",+" + name, amdgpu.Off: ",-" + name}[s]
	}
	return fmt.Sprint("+wavefrontsize", t.WaveSize(), setting(t.XNACK(), "xnack"), setting(t.SRAMECC(), "sramecc"))
}

func writeDocument(out *bytes.Buffer, f *amdgpu.Function, name string) {
	var registers []string
	for number := range f.NumVirtuals() {
		if class := f.Class(amdgpu.Virtual(number)); class != amdgpu.NoClass {
			registers = append(registers, registerEntry(number, class))
		}
	}
	fmt.Fprintf(out, "---\nname: '%s'\ntracksRegLiveness: true\n", strings.ReplaceAll(name, "'", "''"))
	writeList := func(key string, entries []string) {
		if len(entries) > 0 {
			out.WriteString(key + ":\n" + blockList(indentStep, entries, "\n"))
		}
	}
	fixed, others := stackEntries(f.Stack)
	writeList("registers", registers)
	writeList("fixedStack", fixed)
	writeList("stack", others)
	fmt.Fprintf(out, "machineFunctionInfo:\n  isEntryFunction: %t\n", f.Kind == amdgpu.Kernel || f.Kind == amdgpu.Shader)
	if f.Kind == amdgpu.Callable || len(f.Stack) > 0 && f.Kind == amdgpu.Fragment {
		writeStackRegisters(out, f.Target)
	}
	body := newBodyWriter(newSource("", ""), &original{document: &document{}}, f)
	body.standalone = true
	fmt.Fprintf(out, "body: |\n%s...\n", strings.Join(body.writeBlocks(), ""))
}

// writeStackRegisters names the registers through which the calling convention lets a function reach its stack.
func writeStackRegisters(out *bytes.Buffer, t *amdgpu.Target) {
	if !t.Has(feature.ArchitectedFlatScratch) {
		out.WriteString("  scratchRSrcReg: '$sgpr0_sgpr1_sgpr2_sgpr3'\n")
	}
	out.WriteString("  frameOffsetReg: '$sgpr33'\n  stackPtrOffsetReg: '$sgpr32'\n")
}

package asm

import (
	"cmp"
	"debug/elf"
	"slices"
	"strings"

	"github.com/siren/siren/amdgpu/launch"
	"github.com/siren/siren/encoding/asm/internal/expr"
	"github.com/siren/siren/encoding/asm/internal/macro"
)

// directive reads a directive that is not the macro language's own.
func (r *reader) directive(name string) {
	if field, ok := strings.CutPrefix(name, ".amdhsa_"); ok && r.kernel != nil {
		r.readField(r.kernel, field)
		if t := r.target(); t != nil && !slices.Contains(countFields[:], field) {
			if _, exists := launch.FieldNamed(t, field); !exists {
				r.passOver(name)
			}
		}
		return
	}
	if r.sectionDirective(name) || r.symbolDirective(name) || r.layoutDirective(name) {
		return
	}
	switch name {
	case ".amdgcn_target", ".amd_amdgpu_isa":
		r.stateTarget(r.Quoted())
	case ".hsa_code_object_isa":
		r.stateVersion()
	case ".amdhsa_kernel":
		r.kernel = r.openKernel(r.Name())
	case ".end_amdhsa_kernel":
		r.closeKernel()
	case ".amd_kernel_code_t":
		r.cannotWrite(name)
		r.readKernelCode()
	case ".amdgpu_metadata", ".amdgpu_pal_metadata", ".amd_amdgpu_hsa_metadata", ".amdgpu_code_object_metadata":
		r.addNote(note{directive: name, place: r.Here(), text: r.readMetadata(name)})
	case ".amd_amdgpu_pal_metadata":
		r.addNote(note{directive: name, place: r.Here(), registers: r.readRegisters()})
	case ".amdhsa_code_object_version":
		r.objectVersion = int(r.Int())
	case ".ident":
		r.idents = append(r.idents, string(r.readString()))
	case ".amdgpu_runtime_metadata", ".amdgpu_info":
		r.cannotWrite(name)
		r.Block(".end_"+name[1:], func() {})
	case ".reloc":
		r.cannotWrite(name)
		r.current.hasRelocations = true
	case ".weakref", ".symver", ".hsa_code_object_version", ".amdgpu_hsa_module_global", ".amdgpu_hsa_program_global":
		r.cannotWrite(name)
	default:
		if !r.debugDirective(name) && !saysNothingOfCode(name) {
			r.passOver(name)
		}
	}
}

func saysNothingOfCode(directive string) bool {
	switch directive {
	case ".line", ".addrsig", ".addrsig_sym", ".print", ".warning", ".version", ".extern", ".cg_profile", ".lto_discard",
		".no_dead_strip", ".list", ".nolist":
		return true
	}
	return false
}

// passOver leaves out a directive that a later assembler may know, with the block that it opens.
func (r *reader) passOver(name string) {
	if r.Err != nil {
		return
	}
	r.FailAt(r.StatementStart(), "unknown directive or macro %.64s", name)
	r.Err.Kind = expr.Unfamiliar
	if closing := ".end_" + name[1:]; r.Closes(closing) {
		r.Block(closing, func() {})
	}
}

// A note is metadata for the runtime.
type note struct {
	directive string
	place     macro.Place
	text      string
	registers []uint32
}

func (r *reader) addNote(n note) { r.notes = append(r.notes, n) }

// closeKernel makes room for the descriptor, whose fields may depend on what follows.
func (r *reader) closeKernel() {
	if r.kernel == nil {
		return
	}
	code, name := r.info(r.kernel.name), r.kernel.name+descriptorSuffix
	isGlobal := code.isGlobal || !code.isLocal && r.Lookup(r.kernel.name).Unknown // as any symbol is until it is defined
	*r.info(name) = symbolInfo{
		isObject: true, isGlobal: isGlobal, isWeak: code.isWeak, visibility: code.visibility, storage: &storage{size: launch.DescriptorSize},
	}
	code.visibility = cmp.Or(code.visibility, elf.STV_PROTECTED) // nothing may replace what a descriptor leads to
	r.descriptors, r.kernel = append(r.descriptors, descriptor{r.kernel, r.Address()}), nil
	r.DefineLabel(name)
	r.skip(launch.DescriptorSize)
}

const descriptorSuffix = ".kd"

// A descriptor is where that of a kernel lies.
type descriptor struct {
	*kernel
	address expr.Value
}

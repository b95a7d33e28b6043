package asm

import (
	"math"
	"strings"
)

// directive reads a directive that is not the macro language's own.
func (r *reader) directive(name string) {
	if field, ok := strings.CutPrefix(name, ".amdhsa_"); ok && r.kernel != nil {
		r.readField(r.kernel, field)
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
		r.kernel = nil
	case ".amd_kernel_code_t":
		r.readKernelCode()
	case ".amdgpu_metadata", ".amdgpu_pal_metadata", ".amd_amdgpu_hsa_metadata", ".amdgpu_code_object_metadata":
		r.readMetadata(name)
	case ".amd_amdgpu_pal_metadata":
		r.readRegisters()
	case ".amdgpu_runtime_metadata":
		r.Block(".end_"+name[1:], func() {})
	default:
		if !saysNothingOfCode(name) {
			r.FailAt(r.StatementStart(), "unknown directive or macro %.64s", name)
		}
	}
}

func saysNothingOfCode(directive string) bool {
	switch directive {
	case ".file", ".loc", ".loc_label", ".line", ".ident", ".addrsig", ".addrsig_sym", ".print", ".warning", ".version",
		".protected", ".hidden", ".internal", ".local", ".extern", ".weakref", ".symver", ".comm", ".common", ".lcomm",
		".reloc", ".cg_profile", ".lto_discard", ".no_dead_strip", ".list", ".nolist",
		".amdhsa_code_object_version", ".hsa_code_object_version", ".amdgpu_lds",
		".amdgpu_hsa_module_global", ".amdgpu_hsa_program_global":
		return true
	}
	return strings.HasPrefix(directive, ".cfi_")
}

func (r *reader) symbolDirective(name string) bool {
	switch name {
	case ".globl", ".global", ".weak":
		for more := true; more; more = r.Accept(',') {
			r.info(r.Name()).isGlobal = true
		}
	case ".type":
		info := r.info(r.Name())
		kind := strings.ToLower(r.Rest())
		info.isFunction, info.isObject = strings.Contains(kind, "func"), strings.Contains(kind, "object")
	case ".size":
		info := r.info(r.Name())
		if r.Expect(','); info.isFunction {
			info.size = r.Capture(r.Rest())
		}
	case ".amdgpu_hsa_kernel":
		if symbol := r.Name(); r.info(symbol).kernel == nil {
			r.openKernel(symbol)
		}
	default:
		return false
	}
	return true
}

func (r *reader) sectionDirective(name string) bool {
	switch name {
	case ".text", ".hsatext":
		r.switchTo(r.section(".text", true))
	case ".data", ".rodata", ".bss", ".tdata", ".tbss", ".hsadata_global_agent", ".hsadata_global_program",
		".hsarodata_readonly_agent":
		r.switchTo(r.section(name, false))
	case ".section", ".pushsection":
		if name == ".pushsection" {
			r.stack = append(r.stack, [2]*section{r.current, r.previous})
		}
		r.switchTo(r.readSection())
	case ".popsection", ".previous":
		if name == ".previous" && r.previous != nil {
			r.switchTo(r.previous)
		} else if last := len(r.stack) - 1; name == ".popsection" && last >= 0 {
			r.switchTo(r.stack[last][0])
			r.previous, r.stack = r.stack[last][1], r.stack[:last]
		} else {
			r.FailAt(r.StatementStart(), "%s has no section to return to", name)
		}
	default:
		return false
	}
	return true
}

func (r *reader) readSection() *section {
	name, attributes, _ := strings.Cut(r.Rest(), ",")
	name = strings.Trim(name, " \t\"")
	flags, rest, _ := strings.Cut(attributes, ",")
	isCode := name == ".text" || strings.HasPrefix(name, ".text.") || strings.Contains(attributes, "#execinstr") ||
		strings.Contains(flags, `"`) && strings.Contains(flags, "x")
	// A group or a unique number makes another section of the same name.
	if _, distinction, _ := strings.Cut(rest, ","); isCode {
		name += distinction
	}
	return r.section(name, isCode)
}

func (r *reader) section(name string, isCode bool) *section {
	s := r.sectionsByName[name]
	if s == nil {
		s = &section{number: len(r.sections) + 1, isCode: isCode}
		r.sections, r.sectionsByName[name] = append(r.sections, s), s
	}
	return s
}

func (r *reader) switchTo(s *section) {
	r.decodeData()
	r.current, r.previous = s, r.current
}

const maxAlignmentBits = 31

// layoutDirective reads the directives that take up room. They matter only among code.
func (r *reader) layoutDirective(name string) bool {
	var read func()
	switch name {
	case ".p2align", ".p2alignw", ".p2alignl":
		read = func() { r.align(1 << r.IntIn(0, maxAlignmentBits)) }
	case ".align", ".balign", ".balignw", ".balignl":
		read = func() { r.align(uint64(max(r.IntIn(0, 1<<maxAlignmentBits), 1))) }
	case ".org":
		read = func() { r.skip(uint64(max(r.Expression().N-int64(r.current.address), 0))) }
	case ".fill":
		read = r.readFill
	case ".space", ".skip", ".zero":
		read = r.readSpace
	case ".ascii", ".asciz", ".string":
		read = func() { r.readStrings(name != ".ascii") }
	case ".float", ".single", ".double", ".octa", ".uleb128", ".sleb128", ".incbin", ".base64":
		read = func() { r.FailAt(r.StatementStart(), "%s is not supported among code", name) }
	default:
		width := dataWidth(name)
		if width == 0 {
			return false
		}
		read = func() { r.readNumbers(width) }
	}
	if r.current.isCode {
		read()
	}
	return true
}

func dataWidth(directive string) int {
	switch directive {
	case ".byte", ".1byte":
		return 1
	case ".short", ".hword", ".2byte", ".value":
		return 2
	case ".long", ".int", ".4byte":
		return wordSize
	case ".quad", ".8byte":
		return 8
	}
	return 0
}

func alignUp(n, alignment uint64) uint64 { return (n + alignment - 1) / alignment * alignment }

// align leaves a gap. Its s_nop padding is not counted as wait states, since any edit before it may remove them.
func (r *reader) align(alignment uint64) {
	address := uint64(r.current.address)
	gap := alignUp(address, alignment) - address
	if r.Accept(',') && r.Peek() != ',' {
		r.Int()
	}
	if !r.Accept(',') || gap <= uint64(r.Int()) {
		r.skip(gap)
		r.current.alignment = int(alignment)
	}
}

func (r *reader) skip(bytes uint64) {
	if bytes > 0 {
		r.decodeData()
	}
	if bytes > math.MaxInt32-uint64(r.current.address) {
		r.FailAt(r.StatementStart(), "the section grows past the limit of 2 GiB")
		return
	}
	r.current.address += uint32(bytes)
}

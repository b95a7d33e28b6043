package codeobject_test

import (
	"bytes"
	"debug/elf"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/amdgputest"
	"github.com/siren/siren/amdgpu/launch"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/encoding/codeobject"
	"github.com/siren/siren/encoding/codeobject/objfile"
)

func objectIn(tb testing.TB, data []byte) *codeobject.Object {
	for object, err := range codeobject.Objects(bytes.NewReader(data), int64(len(data)), codeobject.Options{}) {
		require.NoError(tb, err)
		return object
	}
	return nil
}

func fileOf(tb testing.TB, data []byte) *objfile.File {
	f, err := objectIn(tb, data).File()
	require.NoError(tb, err)
	return f
}

// everyKindOfReference has a symbol of each visibility, reached in each way, and sections of every class.
const everyKindOfReference = `
	.globl k, replaceable, protected, hidden
	.protected protected
	.hidden hidden
	.weak missing
	.p2align 8
	.type k, @function
k:	s_getpc_b64 s[0:1]
	s_add_u32 s0, s0, replaceable@gotpcrel32@lo+4
	s_addc_u32 s1, s1, replaceable@gotpcrel32@hi+12
	s_add_u32 s0, s0, hidden@gotpcrel32@lo+4
	s_add_u32 s0, s0, missing@gotpcrel32@lo+4
	s_add_u32 s0, s0, protected@rel32@lo+4
	s_add_u32 s0, s0, table@rel32@lo+4
	s_addc_u32 s1, s1, table@rel32@hi+12
	s_add_u32 s0, s0, __init_array_start@gotpcrel32@lo+4
	s_add_u32 s0, s0, __init_array_end@rel32@lo+4
	s_cbranch_scc0 other
inner:	s_endpgm
	.section .text.other, "axG", @progbits, other, comdat
	.p2align 2
other:	s_endpgm
	.rodata
	.p2align 6
	.amdhsa_kernel k
	.amdhsa_next_free_vgpr 1
	.amdhsa_next_free_sgpr 2
	.end_amdhsa_kernel
table:	.long inner - table
	.data
replaceable: .quad protected + 8
protected: .quad replaceable + 4, inner
	.section .data.rel.ro, "aw"
hidden:	.quad 1
	.quad __start_list, __stop_list
	.section .init_array, "aw", @init_array
	.quad other
	.section .init_array.100, "aw", @init_array
	.quad inner
	.section .init_array.7, "aw", @init_array
	.quad k
	.section list, "a"
	.long 1
	.bss
	.zero 100
	.comm common, 8, 64
` + kernelMetadata

// describe returns what a loader or a debugger sees of an ELF file.
func describe(tb testing.TB, data []byte) string {
	path := filepath.Join(tb.TempDir(), "k")
	require.NoError(tb, os.WriteFile(path, data, 0o600))
	text := string(amdgputest.LLVM(tb, "llvm-readelf").Run(tb, nil, "-lrdnW", "--dyn-syms", "--hash-table", "--gnu-hash-table", path))
	text += string(amdgputest.LLVM(tb, "llvm-nm").Run(tb, nil, "-S", path))
	file, err := elf.NewFile(bytes.NewReader(data))
	require.NoError(tb, err)
	text += fmt.Sprintf("%x %x\n", data[:16], data[48:52])
	for _, s := range file.Sections {
		if content, _ := s.Data(); s.Type == elf.SHT_PROGBITS && s.Name != ".comment" {
			text += fmt.Sprintf("%s %v %#x %d %x\n", s.Name, s.Flags, s.Addr, s.Addralign, content)
		}
	}
	return strings.Join(lo.Reject(strings.Split(text, "\n"), func(line string, _ int) bool {
		return strings.Contains(line, "   None   ") || strings.HasPrefix(line, "Relocation section") // other tools add other things
	}), "\n")
}

func TestWrittenObjectsAreThoseOfLLVM(t *testing.T) {
	t.Parallel()
	for _, args := range [][]string{{"-mattr=-xnack", "-g"}, {"-mcpu=gfx11-generic"}} {
		object := assemble(t, everyKindOfReference, args...)
		want := describe(t, link(t, object))
		f := fileOf(t, object)
		relocatable, err := f.Relocatable()
		require.NoError(t, err)
		assert.Equal(t, want, describe(t, link(t, relocatable)))
		linked, err := f.Linked()
		require.NoError(t, err)
		assert.Equal(t, want, describe(t, linked))
	}
}

func TestLinkedObjectIsLinkedAgain(t *testing.T) {
	first, err := fileOf(t, example(t)).Linked()
	require.NoError(t, err)
	second, err := fileOf(t, first).Linked()
	require.NoError(t, err)
	assert.Equal(t, first, second)
}

func TestWritingFailsByName(t *testing.T) {
	for want, change := range map[string]func(*objfile.File, *objfile.Section){
		`undefined symbols "a", "b"`: func(f *objfile.File, code *objfile.Section) {
			for _, name := range []string{"a", "b", "a"} {
				f.Symbols = append(f.Symbols, &objfile.Symbol{Name: name, Binding: elf.STB_GLOBAL})
				code.Relocations = append(code.Relocations, objfile.Relocation{Type: objfile.Rel32Lo, Symbol: lo.LastOrEmpty(f.Symbols)})
			}
		},
		`.text+0x4 refers to ".text": its address is known only when it is loaded`: func(f *objfile.File, code *objfile.Section) {
			code.Relocations = []objfile.Relocation{{Offset: 4, Type: objfile.Abs32Lo, Symbol: f.SectionSymbol(code)}}
		},
		"does not fit": func(f *objfile.File, code *objfile.Section) {
			code.Relocations = []objfile.Relocation{{Type: objfile.Rel16, Symbol: f.SectionSymbol(code), Addend: 1 << 20}}
		},
		"lies past its end": func(_ *objfile.File, code *objfile.Section) {
			code.Relocations = []objfile.Relocation{{Offset: 1 << 63}}
		},
		"no power of two": func(_ *objfile.File, code *objfile.Section) { code.Align = 3 },
		"past the limit":  func(_ *objfile.File, code *objfile.Section) { code.Align = 1 << 40 },
		"version 2":       func(f *objfile.File, _ *objfile.Section) { f.Version = 2 },
		"no target":       func(f *objfile.File, _ *objfile.Section) { f.Target = nil },
	} {
		f := fileOf(t, example(t))
		change(f, lo.FindOrElse(f.Sections, nil, func(s *objfile.Section) bool { return s.Name == ".text" }))
		_, err := f.Linked()
		require.ErrorContains(t, err, want)
	}
}

func ExampleAssemble() {
	t, _ := amdgpu.ParseTarget("gfx1100")
	fields := launch.New(t)
	_ = fields.Set(launch.GroupSegmentSize, 1024)
	fields.SetMetadata(func() (*launch.Metadata, error) { return launch.NewMetadata(), nil })
	k := &amdgpu.Function{Name: "k", Target: t, Kind: amdgpu.Kernel, Descriptor: t.KernelDescriptorOf(fields)}
	k.NewBlock().Insts = []amdgpu.Inst{k.Build(op.S_ENDPGM, amdgpu.Imm(0))}

	f, _ := codeobject.Assemble(k)
	data, _ := f.Linked()
	for m, err := range codeobject.Read(bytes.NewReader(data), int64(len(data)), codeobject.Options{}) {
		if err != nil {
			fmt.Println(err)
			continue
		}
		k := m.Functions[0]
		stated, _ := k.Descriptor.Launch.Metadata()
		fmt.Println(k.Name, k.Target, k.Descriptor.Launch.Get(launch.GroupSegmentSize), stated.GroupSegmentSize)
	}
	// Output: k gfx1100 1024 1024
}

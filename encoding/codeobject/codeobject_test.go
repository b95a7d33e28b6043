package codeobject_test

import (
	"bytes"
	"compress/zlib"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/amdgputest"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/encoding/codeobject"
)

func readAll(data []byte, target string) (modules []*amdgpu.Module, errs []error) {
	opts := codeobject.Options{Name: "k.o", Target: amdgpu.TargetChoice{ID: target}}
	for m, err := range codeobject.Read(bytes.NewReader(data), int64(len(data)), opts) {
		if err != nil {
			errs = append(errs, err)
		} else {
			modules = append(modules, m)
		}
	}
	return modules, errs
}

func readOne(tb testing.TB, data []byte) *amdgpu.Module {
	modules, errs := readAll(data, "")
	require.Empty(tb, errs)
	require.Len(tb, modules, 1)
	return modules[0]
}

func assemble(tb testing.TB, source string, args ...string) []byte {
	args = append([]string{"-triple=amdgcn-amd-amdhsa", "-mcpu=gfx900", "-filetype=obj", "-o", "-"}, args...)
	return amdgputest.LLVM(tb, "llvm-mc").Run(tb, []byte(source), args...)
}

func link(tb testing.TB, object []byte, args ...string) []byte {
	path := filepath.Join(tb.TempDir(), "k.o")
	require.NoError(tb, os.WriteFile(path, object, 0o600))
	return amdgputest.LLVM(tb, "ld.lld").Run(tb, nil, append(args, "-shared", path, "-o", "-")...)
}

// example is testdata/scale.s, assembled.
func example(tb testing.TB) []byte {
	data, err := os.ReadFile("testdata/scale.o")
	require.NoError(tb, err)
	return data
}

const flagsOffset, abiVersionOffset = 48, elf.EI_ABIVERSION

func withFlags(object []byte, abiVersion byte, flags uint32) []byte {
	object = slices.Clone(object)
	object[abiVersionOffset] = abiVersion
	binary.LittleEndian.PutUint32(object[flagsOffset:], flags)
	return object
}

func TestTargetComesFromTheHeader(t *testing.T) {
	for want, object := range map[string][]byte{
		"gfx90a:sramecc+:xnack-": withFlags(example(t), 3, 0xe3f),
		"gfx942":                 withFlags(example(t), 2, 0x54b), // gfx941
		"gfx906:xnack-":          withFlags(example(t), 1, 0x22f),
		"gfx803":                 withFlags(example(t), 0, 0x2a),
	} {
		assert.Equal(t, want, readOne(t, object).Functions[0].Target.String())
	}
}

func TestVersion2(t *testing.T) {
	object := assemble(t, `
	.type k, @function
k:	.fill 2, 8, 0
	.quad 256
	.fill 3, 8, 0
	.long 0x42
	.org 256
	s_endpgm
	.section .note, "a", @note
	.long 4, 16, 3
	.asciz "AMD"
	.long 0, 9, 0, 1`)
	file, err := elf.NewFile(bytes.NewReader(object))
	require.NoError(t, err)
	const symbolSize, infoOffset = 24, 4
	object[file.Section(".symtab").Offset+symbolSize+infoOffset] = byte(elf.STT_LOOS)
	f := readOne(t, withFlags(object, 0, 0x2)).Functions[0]
	assert.Equal(t, "gfx900", f.Target.String())
	assert.Equal(t, &amdgpu.KernelDescriptor{VGPRs: 12, SGPRs: 16, WaveSize: 64, Rounded: true, Launch: f.Descriptor.Launch}, f.Descriptor)
	assert.Equal(t, 1, f.NumInsts())
}

func TestDescriptorGivesTheWaveSize(t *testing.T) {
	source := "k: s_endpgm\n.rodata\n.amdhsa_kernel k\n.amdhsa_next_free_vgpr 9\n.amdhsa_next_free_sgpr 1\n.end_amdhsa_kernel"
	for lanes, vgprs := range map[int]int{32: 16, 64: 12} {
		f := readOne(t, assemble(t, source, "-mcpu=gfx1100", fmt.Sprint("-mattr=+wavefrontsize", lanes))).Functions[0]
		assert.Equal(t, lanes, f.Target.WaveSize())
		assert.Equal(t, &amdgpu.KernelDescriptor{VGPRs: vgprs, SGPRs: 106, WaveSize: lanes, Rounded: true, Launch: f.Descriptor.Launch}, f.Descriptor)
	}
}

const calls = `
	.globl unsized, far, inside
	.protected inside, far
	.type unsized, @function
unsized:
	s_getpc_b64 s[4:5]
	s_add_u32 s4, s4, far@rel32@lo+4
	s_addc_u32 s5, s5, far@rel32@hi+12
	s_swappc_b64 s[30:31], s[4:5]
	s_getpc_b64 s[4:5]
	s_add_u32 s4, s4, inside@rel32@lo+4
	s_setpc_b64 s[4:5]
inside:
	s_getpc_b64 s[4:5]
	s_add_u32 s4, s4, external@gotpcrel32@lo+4
	s_load_dwordx2 s[4:5], s[4:5], 0
	s_setpc_b64 s[4:5]
	.p2align 8
	.type table, @object
table:	.long -1
	.size table, 4
	.section .text.far, "ax"
	.type far, @function
far:	s_setpc_b64 s[30:31]
	.size far, 4
	s_endpgm`

func TestSymbolsAndRelocations(t *testing.T) {
	object := assemble(t, calls, "-g")
	for _, data := range [][]byte{object, link(t, object)} {
		m := readOne(t, data)
		var got []string
		for _, f := range m.Functions {
			got = append(got, f.Name[:3], fmt.Sprint(f.NumInsts()))
			for in := range flow.Unresolved(f) {
				t.Error("unresolved:", in)
			}
		}
		assert.Equal(t, []string{"uns", "11", "far", "1", ".te", "1"}, got)
		insts := instructions(m.Functions[0])
		assert.Equal(t, []amdgpu.InstFlags{0, amdgpu.Local, amdgpu.TailCall}, []amdgpu.InstFlags{insts[3].Flags, insts[6].Flags, insts[10].Flags})
		for line, in := range map[int]*amdgpu.Inst{9: insts[3], 24: instructions(m.Functions[1])[0]} {
			l := m.Locator.Locate(in.Pos)
			assert.Equal(t, line, l.Line)
			assert.NotEmpty(t, l.DebugFile)
			assert.Contains(t, strings.Split(calls, "\n")[line-1], l.Text)
		}
	}
}

func bundle(objects map[string][]byte) []byte {
	const alignment = 4096
	table := binary.LittleEndian.AppendUint64([]byte("__CLANG_OFFLOAD_BUNDLE__"), uint64(len(objects)))
	var contents []byte
	for id, object := range objects {
		for _, n := range []int{alignment + len(contents), len(object), len(id)} {
			table = binary.LittleEndian.AppendUint64(table, uint64(n))
		}
		table, contents = append(table, id...), append(contents, object...)
	}
	return slices.Concat(table, make([]byte, alignment-len(table)), contents)
}

func exampleBundle(tb testing.TB) []byte {
	return bundle(map[string][]byte{
		"host-x86_64-unknown-linux-gnu-":         nil,
		"hipv4-amdgcn-amd-amdhsa--gfx942":        example(tb),
		"hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-": withFlags(example(tb), 3, 0x63f),
	})
}

// compress uses zlib for version 1, and zstd for the others.
func compress(tb testing.TB, version uint16, plain []byte, claimed int) []byte {
	var packed bytes.Buffer
	method := min(version-1, 1)
	if method == 0 {
		w := zlib.NewWriter(&packed)
		_, _ = w.Write(plain)
		require.NoError(tb, w.Close())
	} else {
		packed.Write(zstd.EncodeTo(nil, plain))
	}
	sizes := map[uint16]any{
		1: uint32(claimed), 2: []uint32{24 + uint32(packed.Len()), uint32(claimed)}, 3: []uint64{32 + uint64(packed.Len()), uint64(claimed)},
	}[version]
	data := []byte("CCOB")
	for _, field := range []any{version, method, sizes, uint64(0), packed.Bytes()} {
		data, _ = binary.Append(data, binary.LittleEndian, field)
	}
	return data
}

func targetsIn(tb testing.TB, data []byte, choice string) []string {
	require.True(tb, codeobject.Sniff(data[:codeobject.SniffLength]))
	modules, errs := readAll(data, choice)
	require.Empty(tb, errs)
	var targets []string
	for _, m := range modules {
		targets = append(targets, m.Functions[0].Target.String())
	}
	return targets
}

func TestBundles(t *testing.T) {
	plain := exampleBundle(t)
	for _, data := range [][]byte{plain, compress(t, 1, plain, len(plain)), compress(t, 2, plain, len(plain)), compress(t, 3, plain, len(plain))} {
		assert.ElementsMatch(t, []string{"gfx942", "gfx90a:xnack-"}, targetsIn(t, data, ""))
		assert.Equal(t, []string{"gfx90a:xnack-", "gfx90a:xnack-"}, targetsIn(t, slices.Concat(data, make([]byte, 99), data), "gfx90a"))
		_, errs := readAll(data, "gfx90a:xnack+")
		assert.EqualError(t, errs[0], "k.o: the file has no AMDGPU instructions for gfx90a:xnack+, only for gfx90a:xnack-, gfx942")
	}
}

func TestHostLibrary(t *testing.T) {
	plain, path := exampleBundle(t), filepath.Join(t.TempDir(), "bundles")
	require.NoError(t, os.WriteFile(path, slices.Concat(plain, make([]byte, 7), compress(t, 3, plain, len(plain))), 0o600))
	host := func(source string) []byte {
		return link(t, assemble(t, source, "-triple=x86_64-linux", "-mcpu=x86-64"))
	}
	assert.Equal(t, []string{"gfx942", "gfx942"}, targetsIn(t, host(fmt.Sprintf(".section .hip_fatbin, \"a\"\n.incbin %q", path)), "gfx942"))
	_, errs := readAll(host("ret"), "")
	assert.ErrorContains(t, errs[0], "none in .hip_fatbin")
}

func TestOneBadObjectDoesNotStopTheOthers(t *testing.T) {
	modules, errs := readAll(bundle(map[string][]byte{"hip--gfx942": example(t), "hip--gfx900": []byte("BC\xc0\xde")}), "")
	assert.Len(t, modules, 1)
	assert.ErrorContains(t, errs[0], "in the entry for gfx900: it is no code object")
}

func TestErrors(t *testing.T) {
	plain := exampleBundle(t)
	var header elf.Header64
	require.NoError(t, binary.Read(bytes.NewReader(example(t)), binary.LittleEndian, &header))
	const flagsOffset = 8 // in a section's header
	narrow, compressedNames := slices.Clone(example(t)), slices.Clone(example(t))
	narrow[elf.EI_CLASS] = byte(elf.ELFCLASS32)
	binary.LittleEndian.PutUint64(compressedNames[header.Shoff+uint64(header.Shstrndx*header.Shentsize)+flagsOffset:], uint64(elf.SHF_COMPRESSED))
	for want, data := range map[string][]byte{
		"R600 is not supported":     narrow,
		"sections are compressed":   compressedNames,
		"the file is empty":         nil,
		"unknown processor 0xfe":    withFlags(example(t), 3, 0xfe),
		"no target":                 withFlags(example(t), 0, 0),
		"past the limit":            compress(t, 3, plain, 1<<40),
		"cut off or inconsistent":   compress(t, 3, plain, 100),
		"has no AMDGPU instruction": bundle(nil),
		"expected a code object":    []byte("text"),
	} {
		_, errs := readAll(data, "")
		require.Len(t, errs, 1, want)
		require.ErrorContains(t, errs[0], want)
	}
	_, errs := readAll(example(t), "gfx900")
	assert.ErrorContains(t, errs[0], "is for gfx942, but gfx900 was given")
}

func TestEveryCutIsAnError(t *testing.T) {
	plain := exampleBundle(t)
	for _, data := range [][]byte{example(t), plain, compress(t, 2, plain, len(plain))} {
		for size := codeobject.SniffLength; size < len(data); size += 7 {
			_, errs := readAll(data[:size], "")
			require.NotEmpty(t, errs, size)
			require.ErrorContains(t, errs[0], "cut off", size)
		}
	}
}

func FuzzRead(f *testing.F) {
	plain := exampleBundle(f)
	f.Add(example(f))
	f.Add(lo.Must(fileOf(f, example(f)).Linked()))
	f.Add(plain)
	f.Add(compress(f, 1, plain, len(plain)))
	f.Add(compress(f, 3, plain, len(plain)))
	f.Add(library(true, example(f)))
	f.Add(hostFile(f, ".llvm.offloading", string(offloadBinary(2, "amdgcn-amd-amdhsa", "gfx942", example(f)))))
	f.Fuzz(func(_ *testing.T, data []byte) {
		modules, _ := readAll(data, "")
		for _, m := range modules {
			for _, function := range m.Functions {
				flow.NewGraph(function)
				m.Locator.Locate(function.Pos)
				if descriptor := function.Launch(); descriptor != nil {
					_, _ = descriptor.Metadata()
				}
			}
		}
		_, _ = codeobject.Replace(data, codeobject.Options{}, func(o *codeobject.Object) ([]byte, error) {
			if file, err := o.File(); err == nil {
				_, _ = file.Linked()
			}
			return withWaits(op.S_ENDPGM)(o)
		})
	})
}

func BenchmarkDecoder(b *testing.B) {
	data := amdgputest.Corpus(b, "gfx942", amdgputest.CodeObject)[1].Data
	var d codeobject.Decoder
	insts := 0
	for b.Loop() {
		for object, err := range codeobject.Objects(bytes.NewReader(data), int64(len(data)), codeobject.Options{}) {
			require.NoError(b, err)
			for i := range object.NumFunctions() {
				f, _ := d.Decode(object, i)
				insts += f.NumInsts()
			}
		}
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(insts), "ns/inst")
}

func Example() {
	data, _ := os.ReadFile("testdata/scale.o")
	for m, err := range codeobject.Read(bytes.NewReader(data), int64(len(data)), codeobject.Options{Name: "scale.o"}) {
		if err != nil {
			fmt.Println(err)
			continue
		}
		f := m.Functions[0]
		l := m.Locator.Locate(f.Blocks[0].Insts[1].Pos)
		fmt.Printf("%s for %s\n%s: %s, from line %d\n", f.Name, f.Target, l, l.Text, l.Line)
	}
	// Output:
	// scale(float*) for gfx942
	// scale.o:0x8: v_lshlrev_b32_e32 v0, 2, v0, from line 6
}

func TestCalleeIsTheModulesOwnFunction(t *testing.T) {
	m := readOne(t, assemble(t, "s_call_b64 s[30:31], f\ns_endpgm\n.type f,@function\nf: s_setpc_b64 s[30:31]", "-mcpu=gfx900"))
	require.Len(t, m.Functions, 2)
	assert.Same(t, m.Functions[1], m.Functions[0].Callee(&m.Functions[0].Blocks[0].Insts[0]))
}

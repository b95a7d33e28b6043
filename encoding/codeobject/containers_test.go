package codeobject_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/encoding/codeobject"
	"github.com/siren/siren/encoding/codeobject/objfile"
)

// hostFile returns an ELF file for x86-64 with sections, given by name and content in turn.
func hostFile(tb testing.TB, sections ...string) []byte {
	const machineOffset, progBits, x86 = 18, 1, 62
	f := objfile.File{Target: lo.Must(amdgpu.ParseTarget("gfx900"))}
	for pair := range slices.Chunk(sections, 2) {
		f.Sections = append(f.Sections, &objfile.Section{Name: pair[0], Type: progBits, Data: []byte(pair[1])})
	}
	data, err := f.Relocatable()
	require.NoError(tb, err)
	data[machineOffset] = x86
	return data
}

func memberHeader(name string, size int) string { return fmt.Sprintf("%-48s%-10d`\n", name, size) }

func library(isBSD bool, members ...[]byte) []byte {
	data := []byte("!<arch>\n")
	for i, member := range members {
		name := fmt.Sprintf("m%d.o/", i)
		if isBSD {
			name, member = "#1/8", slices.Concat(fmt.Appendf(nil, "m%d.o\x00\x00\x00\x00", i), member)
		}
		data = slices.Concat(data, []byte(memberHeader(name, len(member))), member, make([]byte, len(member)%2))
	}
	return data
}

func offloadBinary(version int, triple, processor string, image []byte) []byte {
	texts, stride := []string{"triple", triple, "arch", processor}, min(version, 2)+1
	offset := 72 + 2*8*stride
	var rows []uint64
	for i, text := range texts {
		if rows, offset = append(rows, uint64(offset)), offset+len(text)+1; i%2 == 1 && version >= 2 {
			rows = append(rows, uint64(len(text)))
		}
	}
	header := []uint64{0xad10ff10 | uint64(version)<<32, uint64(offset + len(image)), 32, lo.Ternary[uint64](version == 1, 40, 1)}
	data, _ := binary.Append(nil, binary.LittleEndian, slices.Concat(header, []uint64{1, 72, 2, uint64(offset), uint64(len(image))}, rows))
	return slices.Concat(data, []byte(strings.Join(texts, "\x00")+"\x00"), image)
}

// outcome lists the targets that were read, with "?" for code that could not be, "none" for no code and "!" for a damaged file.
func outcome(data []byte, opts codeobject.Options) string {
	var parts []string
	for object, err := range codeobject.Objects(bytes.NewReader(data), int64(len(data)), opts) {
		switch {
		case err == nil:
			parts = append(parts, object.Target.Processor())
		case errors.Is(err, codeobject.ErrUnreadable):
			parts = append(parts, "?")
		default:
			parts = append(parts, lo.Ternary(errors.Is(err, amdgpu.ErrNoCode), "none", "!"))
		}
	}
	return strings.Join(parts, " ")
}

func TestCodeIsFoundInEveryContainer(t *testing.T) {
	const triple = "amdgcn-amd-amdhsa"
	object, generic, unknown := example(t), withFlags(example(t), 4, 0x100055f), withFlags(example(t), 3, 0xfe)
	one := func(id string, content []byte) []byte {
		return bundle(map[string][]byte{"hipv4-" + triple + "--" + id: content})
	}
	plain, bitcode, junk := one("gfx942", object), []byte("BC\xc0\xde...."+triple), "\x00junk CCOB \x7fELF __CLANG_OFFLOAD_BUNDLE__\x00"
	zlib, zstd := compress(t, 1, plain, len(plain)), compress(t, 2, plain, len(plain))
	zstd1 := slices.Concat([]byte("CCOB\x01\x00\x01\x00"), zstd[12:])
	for name, c := range map[string]struct {
		data         []byte
		choice, want string
	}{
		"a host file without any": {hostFile(t, ".rodata", junk), "", "none"},
		"other data":              {[]byte(junk), "", "none"},
		"host bitcode":            {library(false, []byte("BC\xc0\xde x86_64")), "", "none"},
		"another device":          {offloadBinary(1, "nvptx64-nvidia-cuda", "sm_70", []byte("ptx")), "", "none"},
		"embedded as data":        {hostFile(t, ".rodata", junk+string(object)+"x"+string(zstd), ".text", string(plain)), "", "gfx942 gfx942 gfx942"},
		"appended":                {slices.Concat(hostFile(t), object), "", "gfx942"},
		"across two windows":      {slices.Concat(make([]byte, 1<<18-2), object, make([]byte, 1<<19), object), "", "gfx942 gfx942"},
		"two sections":            {hostFile(t, ".hip_fatbin", string(plain), ".hip_fatbin", string(zstd)), "", "gfx942 gfx942"},
		"after version 1":         {slices.Concat(zlib, plain, zstd1, zstd, zlib), "", "gfx942 gfx942 gfx942 gfx942 gfx942"},
		"after junk":              {hostFile(t, ".hip_fatbin", "junk"+string(plain)), "", "? gfx942"},
		"BSD":                     {library(true, object, hostFile(t, ".hip_fatbin", string(plain))), "", "gfx942 gfx942"},
		"nested libraries":        {library(false, library(true, object)), "", "gfx942"},
		"COFF":                    {library(false, slices.Concat([]byte("\x64\x86"), plain)), "", "gfx942"},
		"COFF, not linked":        {library(false, []byte("\x64\x86 __CLANG_OFFLOAD_BUNDLE__hip-"+triple)), "", "?"},
		"bitcode":                 {library(false, bitcode, object), "", "? gfx942"},
		"bitcode in a section":    {hostFile(t, "__CLANG_OFFLOAD_BUNDLE__hip-"+triple+"--gfx942", string(bitcode)), "", "?"},
		"GCC's, not linked":       {hostFile(t, ".gnu.offload_lto_.opts", "-O2"), "", "?"},
		"a damaged member":        {library(false, object[:200], object), "", "? gfx942"},
		"a damaged header":        {slices.Concat(library(false, object), []byte(junk), object), "", "gfx942 ? gfx942"},
		"a damaged file":          {object[:200], "", "!"},
		"an unknown processor":    {unknown, "", "?"},
		"an unknown entry":        {slices.Concat(one("gfx9999", unknown), plain), "gfx942", "? gfx942"},
		"an entry with no name":   {slices.Concat(one("", object), one("amdgcnspirv", []byte("\x03\x02\x23\x07"))), "gfx942", "gfx942 ?"},
		"generic, in a bundle":    {one("gfx9-4-generic", generic), "gfx950:xnack-", "gfx9-4-generic"},
		"generic, alone":          {generic, "gfx942", "gfx9-4-generic"},
		"generic, for others":     {one("gfx9-4-generic", generic), "gfx90a", "none"},
		"offload binaries":        {slices.Concat(offloadBinary(1, triple, "gfx942", object), offloadBinary(2, triple, "gfx942", zstd)), "", "gfx942 gfx942"},
		"offloaded bitcode":       {hostFile(t, ".llvm.offloading", string(offloadBinary(2, triple, "gfx942", bitcode))), "", "?"},
		"offloaded, for others":   {offloadBinary(2, triple, "gfx942", bitcode), "gfx900", "none"},
		"a newer offload binary":  {offloadBinary(3, triple, "gfx942", object), "", "?"},
		"nested past the limit":   {lo.Reduce(lo.Range(9), func(inner []byte, _, _ int) []byte { return library(false, inner) }, object), "", "?"},
		"damaged past the limit":  {hostFile(t, ".data", strings.Repeat(string(object[:64]), 65)), "", strings.Repeat("? ", 64) + "?"},
	} {
		assert.Equal(t, c.want, outcome(c.data, codeobject.Options{Target: amdgpu.TargetChoice{ID: c.choice}}), name)
		if c.choice == "" {
			assert.Equal(t, c.want != "none", codeobject.Holds(bytes.NewReader(c.data), int64(len(c.data))), name)
		}
	}
}

func TestThinLibrary(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "k.o"), example(t), 0o600))
	thin := "!<thin>\n" + memberHeader("//", 12) + "k.o/\ngone/\n\n" + memberHeader("/0", 1000) + memberHeader("/5", 1000)
	assert.Equal(t, "gfx942 ?", outcome([]byte(thin), codeobject.Options{Name: filepath.Join(dir, "thin.a")}))
}

func TestLineFeedsAfterAMemberArePadding(t *testing.T) {
	modules, errs := readAll(library(true, append(exampleBundle(t), "\n\n\n"...)), "")
	assert.Empty(t, errs)
	assert.NotEmpty(t, modules)
}

package asm_test

import (
	"bytes"
	"debug/elf"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siren/siren/amdgpu/amdgputest"
	"github.com/siren/siren/encoding/asm"
	"github.com/siren/siren/encoding/codeobject"
	"github.com/siren/siren/encoding/codeobject/objfile"
	"github.com/siren/siren/verify"
)

func write(t *testing.T, source []byte, form func(*objfile.File) ([]byte, error)) []byte {
	t.Helper()
	object, err := read(t, "", string(source)).Object()
	require.NoError(t, err)
	data, err := form(object)
	require.NoError(t, err)
	return data
}

func open(t *testing.T, data []byte) *codeobject.Object {
	t.Helper()
	for object, err := range codeobject.Objects(bytes.NewReader(data), int64(len(data)), codeobject.Options{}) {
		require.NoError(t, err)
		return object
	}
	return nil
}

// contents lists the sections, relocations and symbols of an object, without debug information.
func contents(t *testing.T, data []byte) (lines []string) {
	t.Helper()
	file, err := open(t, data).File()
	require.NoError(t, err)
	place := func(s *objfile.Symbol) string { return s.Name + " in " + lo.FromPtr(s.Section).Name }
	for _, s := range file.Sections {
		if strings.HasPrefix(s.Name, ".debug") {
			continue
		}
		lines = append(lines, fmt.Sprintf("%s %v %v %#x %d %d %x", s.Name, s.Type, s.Flags, s.Address, s.Align, s.Size, s.Data))
		for _, r := range s.Relocations {
			lines = append(lines, fmt.Sprint(s.Name, r.Offset, r.Type, place(r.Symbol), r.Addend))
		}
	}
	for _, s := range file.Symbols {
		if s.Type != elf.STT_SECTION {
			lines = append(lines, fmt.Sprint(place(s), s.Index, s.Value, s.Size, s.Type, s.Binding, s.Visibility))
		}
	}
	slices.Sort(lines)
	return append(lines, fmt.Sprint(file.Target, file.OS, file.Version))
}

func sample(t *testing.T) []byte {
	t.Helper()
	source, err := os.ReadFile("testdata/object.s")
	require.NoError(t, err)
	return source
}

func TestObjectIsLLVMs(t *testing.T) {
	for _, source := range [][]byte{sample(t), amdgputest.Corpus(t, "gfx1100", amdgputest.Assembly)[0].Data} {
		theirs := assemble(t, read(t, "", string(source)).Functions[0].Target, source)
		assert.Equal(t, contents(t, theirs), contents(t, write(t, source, (*objfile.File).Relocatable)))
	}
}

func TestObjectHasItsLines(t *testing.T) {
	for _, first := range []string{"", `.file 0 "/src" "main.c"` + "\n"} {
		const unit = ".section .debug_abbrev\n.byte 1, 0x11, 0, 0x10, 0x17, 0, 0, 0\n" +
			".section .debug_info\n.long 12\n.short 4\n.long .debug_abbrev\n.byte 8, 1\n.long .debug_line\n.section .debug_line\n"
		object := open(t, write(t, slices.Concat([]byte(first), sample(t), []byte(unit)), (*objfile.File).Linked))
		f, err := new(codeobject.Decoder).Decode(object, 0)
		require.NoError(t, err)
		start, end := object.Locate(f.Pos), object.Locate(f.Pos+48)
		assert.Equal(t, []any{"/src/k.c", 7, 3, 2}, []any{start.DebugFile, start.Line, start.Column, end.Line})
	}
}

func TestObjectNamesWhatItCannotWrite(t *testing.T) {
	for source, cause := range map[string]string{
		".data\n.long (x+1)*2":                 "k.s:2:7: (x+1)*2 needs the value of x, which is not defined",
		"a: v_nop\n.data\n.long a>>2":          "no linker can work it out",
		"s_movk_i32 s0, x":                     "x is not a number that this source defines",
		".data\n.short x":                      "a kind of relocation that does not exist",
		".data\n.byte 256":                     "does not fit in 8 bits",
		".data\n.float x":                      "k.s:2:8: expected a floating-point number",
		".bss\n.long 1":                        "can hold only zeros",
		".size k, x\nk:":                       "the size of k is not a number",
		".amdhsa_kernel k\n.end_amdhsa_kernel": "needs .amdhsa_next_free_vgpr",
		".symver a, b":                         "cannot write an object with .symver",
		".amdhsa_kernel k\n.amdhsa_ieee_mode 1\n.amdhsa_ieee_mode 0\n.end_amdhsa_kernel": ".amdhsa_ieee_mode is given again",
		".later":             "unknown directive",
		".data\n.zero 1<<30": "past the limit of 512 MiB",
	} {
		_, err := read(t, "gfx900", source).Object()
		assert.ErrorContains(t, err, cause, source)
	}
}

func TestObjectNeedsMetadataThatARuntimeReads(t *testing.T) {
	const argument = ".args: [{.offset: 0, .size: %s, .value_kind: %s}]\n    .name: k"
	for cause, change := range map[string][2]string{
		"in line 4 of the metadata, an entry of amdhsa.kernels lacks .symbol": {".symbol:", ".simbol:"},
		"amdhsa.version is not a list of 2":                                   {"[1, 2]", "[1]"},
		".vgpr_count is not a whole number":                                   {"count: 12", "count: later"},
		".name is not a string":                                               {".name: k", ".name: 7"},
		".size is not a whole number":                                         {".name: k", fmt.Sprintf(argument, "[4]", "by_value")},
		".value_kind is not a kind of argument":                               {".name: k", fmt.Sprintf(argument, "4", "hidden_size")},
	} {
		_, err := read(t, "", strings.Replace(string(sample(t)), change[0], change[1], 1)).Object()
		assert.ErrorContains(t, err, cause)
	}
}

func disassemble(t *testing.T, data []byte) (text []byte, losses []string) {
	t.Helper()
	file, err := open(t, data).File()
	require.NoError(t, err)
	var out bytes.Buffer
	losses, err = asm.Disassemble(&out, file, verify.Check)
	require.NoError(t, err)
	return out.Bytes(), losses
}

func TestDisassemblyAssemblesToTheSameObject(t *testing.T) {
	for _, form := range []func(*objfile.File) ([]byte, error){(*objfile.File).Linked, (*objfile.File).Relocatable} {
		original := write(t, sample(t), form)
		text, losses := disassemble(t, original)
		assert.Equal(t, []string{"debug information is left out"}, losses)
		assert.Equal(t, contents(t, original), contents(t, write(t, text, form)))
		for _, symbolic := range []string{"@rel32@lo+", "table@gotpcrel32@hi+12", ".amdhsa_group_segment_fixed_size 320", ".amdgpu_metadata"} {
			assert.Contains(t, string(text), symbolic)
		}
		assert.Equal(t, contents(t, write(t, text, (*objfile.File).Relocatable)), contents(t, assemble(t, open(t, original).Target, text)))
	}
}

func TestDisassemblyNamesEveryAddress(t *testing.T) {
	const wide = "s_get_pc_i64 s[0:1]\ns_add_nc_u64 s[0:1], s[0:1], %s\n"
	source := ".amdgcn_target \"amdgcn-amd-amdhsa--gfx1250\"\nf: .fill 8, 4, 0xbf800000\n"
	for _, place := range []string{"f@rel64+4", "table@rel64+4", "table@rel64-4", "end@rel64+4", "first@gotpcrel+4", "second@gotpcrel+4"} {
		source += fmt.Sprintf(wide, place)
	}
	source += "s_endpgm\n.rodata\ntable: .long 1\nend:\n.data\nfirst: second: .long 2"
	original := write(t, []byte(source), (*objfile.File).Linked)
	text, losses := disassemble(t, original)
	assert.Empty(t, losses)
	assert.Equal(t, contents(t, original), contents(t, write(t, text, (*objfile.File).Linked)))
	assert.Regexp(t, `(?s)f@rel64\+4.*table@rel64\+4.*table@rel64-4.*end@rel64\+4`, string(text))

	// A label at the very place follows an edit.
	text, _ = disassemble(t, write(t, []byte(source+"\n.section .text.g,\"ax\"\n"+fmt.Sprintf(wide, "f@rel64+4")), (*objfile.File).Relocatable))
	assert.Contains(t, string(text), ".L0_0@rel64+4")
}

func TestDisassemblyNamesLostFlags(t *testing.T) {
	const machineOffset, gfx940 = 48, 0x40
	data := write(t, sample(t), (*objfile.File).Linked)
	data[machineOffset] = gfx940
	_, losses := disassemble(t, data)
	assert.Contains(t, losses, "no directive gives the ELF header's flags 0x640: they will be 0x64c, for gfx942:xnack-")
}

func TestDisassemblyKeepsNamesText(t *testing.T) {
	object, err := read(t, "", string(sample(t))).Object()
	require.NoError(t, err)
	for _, s := range object.Symbols {
		s.Name += lo.Ternary(s.Name == "table", "\x1b[2J\u009b\u202e\xff\"\n.long 1", "")
	}
	data, err := object.Relocatable()
	require.NoError(t, err)
	text, losses := disassemble(t, data)
	assert.Regexp(t, `^[\t\n -~]*$`, string(text))
	assert.Contains(t, strings.Join(losses, "\n"), `is written as "table\x1b`)
	assert.Len(t, contents(t, write(t, text, (*objfile.File).Relocatable)), len(contents(t, data)))
}

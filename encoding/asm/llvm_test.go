package asm_test

import (
	"bytes"
	"debug/elf"
	"fmt"
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/amdgputest"
	"github.com/siren/siren/encoding/asm"
	"github.com/siren/siren/encoding/machine"
)

func assemble(tb testing.TB, t *amdgpu.Target, text []byte) []byte {
	tb.Helper()
	flags := append(amdgputest.Flags(t), "-triple="+amdgputest.Triple(t), "-filetype=obj")
	return amdgputest.LLVM(tb, "llvm-mc").Run(tb, text, flags...)
}

// differences lists the instructions whose bytes are not those at their address in an object's .text.
func differences(tb testing.TB, file *asm.File, object []byte) (faults []string) {
	tb.Helper()
	parsed, err := elf.NewFile(bytes.NewReader(object))
	require.NoError(tb, err)
	code, err := parsed.Section(".text").Data()
	require.NoError(tb, err)
	encoded, err := file.Encode()
	if err != nil {
		return []string{err.Error()}
	}
	each(file, func(_ *amdgpu.Function, in *amdgpu.Inst) {
		ours, address := encoded[0], min(file.AddressOf(in.Pos), len(code))
		encoded = encoded[1:]
		if in.Desc().IsSALU() && strings.Contains(file.Locate(in.Pos).Text, "@rel32") {
			ours = ours[:machine.WordSize] // the reader links within a function, and llvm-mc leaves that for later
		}
		if theirs := code[address:min(address+len(ours), len(code))]; !bytes.Equal(ours, theirs) {
			at := file.Locate(in.Pos)
			faults = append(faults, fmt.Sprintf("%s: %s gives %x, not %x", at, at.Text, ours, theirs))
		}
	})
	return faults[:min(len(faults), 10)]
}

func TestCorpusReadsToLLVMsBytes(t *testing.T) {
	for _, processor := range amdgputest.Processors() {
		for i, source := range amdgputest.Corpus(t, processor, amdgputest.Assembly) {
			file := read(t, "", string(source.Data))
			assert.Empty(t, file.Findings, source.Name)
			assert.Empty(t, differences(t, file, assemble(t, file.Functions[0].Target, source.Data)), source.Name)
			assert.Len(t, file.Functions, bytes.Count(source.Data, []byte(",@function")), source.Name)
			for _, f := range file.Functions {
				isKernel := i == 0 && f.Name != "gather"
				assert.Equal(t, lo.Ternary(isKernel, amdgpu.Kernel, amdgpu.Callable), f.Kind, f.Name)
				assert.Equal(t, isKernel, f.Descriptor != nil, f.Name)
			}
		}
	}
}

func TestWriteGivesTheSameCode(t *testing.T) {
	for _, processor := range []string{"gfx803", "gfx942", "gfx1100", "gfx1201"} {
		for _, source := range amdgputest.Corpus(t, processor, amdgputest.Assembly) {
			file := read(t, "", string(source.Data))
			var text bytes.Buffer
			require.NoError(t, asm.Write(&text, file.Functions...))
			again := read(t, "", text.String())
			assert.Empty(t, differences(t, again, assemble(t, file.Functions[0].Target, text.Bytes())), source.Name)
			require.Len(t, again.Functions, len(file.Functions))
			for i, f := range file.Functions {
				want, _ := machine.Encode(f)
				got, err := machine.Encode(again.Functions[i])
				require.NoError(t, err)
				assert.True(t, bytes.Equal(want, got), f.Name)
				assert.Equal(t, f.Kind, again.Functions[i].Kind, f.Name)
			}
		}
	}
}

// Without suffixes, the reader must choose the encodings that llvm-mc chooses.
func TestEncodingsAreChosenAsLLVMDoes(t *testing.T) {
	suffixes := strings.NewReplacer("_e64_dpp ", " ", "_e32 ", " ", "_e64 ", " ", "_sdwa ", " ", "_dpp ", " ")
	for _, processor := range []string{"gfx700", "gfx803", "gfx950", "gfx1030", "gfx1100", "gfx1201"} {
		var text strings.Builder
		for _, s := range amdgputest.Samples(t, "../..", processor) {
			if plain := suffixes.Replace(s.Text); plain != s.Text {
				text.WriteString(plain + "\n")
			}
		}
		file := read(t, processor, text.String())
		assert.Empty(t, file.Findings, processor)
		assert.Empty(t, differences(t, file, assemble(t, file.Functions[0].Target, []byte(text.String()))), processor)
	}
}

func BenchmarkRead(b *testing.B) {
	source := amdgputest.Corpus(b, "gfx942", amdgputest.Assembly)[1]
	b.SetBytes(int64(len(source.Data)))
	b.ReportAllocs()
	for b.Loop() {
		if _, err := asm.Read(source.Data, asm.Options{}); err != nil {
			b.Fatal(err)
		}
	}
}

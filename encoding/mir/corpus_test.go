package mir_test

import (
	"bytes"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/amdgputest"
	"github.com/siren/siren/encoding/mir"
)

func eachStage(t *testing.T, processors []string, test func(*testing.T, *amdgpu.Target, amdgputest.File)) {
	for _, processor := range processors {
		for _, stage := range []amdgputest.Stage{amdgputest.Selected, amdgputest.Allocated, amdgputest.Final} {
			for _, file := range amdgputest.Corpus(t, processor, stage) {
				t.Run(file.Name, func(t *testing.T) { test(t, amdgputest.Target(t, processor), file) })
			}
		}
	}
}

func read(tb testing.TB, text string) *mir.File {
	tb.Helper()
	file, err := mir.Read([]byte(text), mir.Options{Name: "test.mir"})
	require.NoError(tb, err)
	return file
}

func written(tb testing.TB, file *mir.File) string {
	tb.Helper()
	text, err := file.Bytes()
	require.NoError(tb, err)
	return string(text)
}

func markRewritten(file *mir.File) {
	for _, f := range file.Functions {
		for _, b := range f.Blocks {
			for i := range b.Insts {
				b.Insts[i].Flags |= amdgpu.Rewritten
			}
		}
	}
}

// requireSameLines compares two texts, where lines that differ must be equal once tolerated has been applied.
func requireSameLines(t *testing.T, want, got string, tolerated func(string) string) {
	t.Helper()
	wantLines, gotLines := strings.Split(want, "\n"), strings.Split(got, "\n")
	for i := range min(len(wantLines), len(gotLines)) {
		if wantLines[i] != gotLines[i] {
			require.Equal(t, tolerated(wantLines[i]), tolerated(gotLines[i]), "line %d", i+1)
		}
	}
	require.Len(t, gotLines, len(wantLines))
}

func TestCorpusRoundTrips(t *testing.T) {
	unreadable := regexp.MustCompile(`(implicit[a-z -]* \$vcc)_lo|(scavengeFI:).*`)
	withoutUnreadable := func(line string) string { return unreadable.ReplaceAllString(line, "$1$2") }
	optional := regexp.MustCompile(`(%stack\.\d+)\.[\w.]+|(%\d+)(:\w+|\(\w+\))+| /\*.*?\*/`)
	eachStage(t, amdgputest.Processors(), func(t *testing.T, target *amdgpu.Target, source amdgputest.File) {
		file := read(t, string(source.Data))
		require.Empty(t, file.Findings)
		for _, f := range file.Functions {
			require.Equal(t, target.ISA(), f.Target.ISA())
			require.Equal(t, strings.Contains(source.Name, "isel"), f.IsSSA)
		}
		requireSameLines(t, string(source.Data), written(t, file), withoutUnreadable)

		markRewritten(file)
		requireSameLines(t, string(source.Data), written(t, file), func(line string) string {
			return optional.ReplaceAllString(withoutUnreadable(line), "$1$2")
		})
	})
}

func TestLLCReadsWhatIsWritten(t *testing.T) {
	llc := amdgputest.LLVM(t, "llc")
	eachStage(t, []string{"gfx600", "gfx942", "gfx1201"}, func(t *testing.T, target *amdgpu.Target, source amdgputest.File) {
		if target.Generation() == 6 && strings.Contains(source.Name, "isel") {
			return // llc's verifier rejects its own $private_rsrc_reg
		}
		file := read(t, string(source.Data))
		markRewritten(file)
		flags := append(amdgputest.Flags(target), "-x=mir", "-run-pass=none", "-filetype=null")
		llc.Run(t, []byte(written(t, file)), flags...)

		var fresh bytes.Buffer
		require.NoError(t, mir.Write(&fresh, file.Functions...))
		llc.Run(t, fresh.Bytes(), flags...)
		for i, f := range read(t, fresh.String()).Functions {
			require.Equal(t, file.Functions[i].Kind, f.Kind)
			require.Equal(t, file.Functions[i].Stack, f.Stack)
			require.Equal(t, file.Functions[i].NumInsts(), f.NumInsts())
		}
	})
}

func BenchmarkReadAndWrite(b *testing.B) {
	text := amdgputest.Corpus(b, "gfx942", amdgputest.Selected)[1].Data
	b.SetBytes(int64(len(text)))
	b.ReportAllocs()
	for b.Loop() {
		file, err := mir.Read(text, mir.Options{})
		require.NoError(b, err)
		_, err = file.Bytes()
		require.NoError(b, err)
	}
}

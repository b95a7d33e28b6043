package verify_test

import (
	"compress/gzip"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/amdgputest"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/encoding/asm"
	"github.com/siren/siren/verify"
)

func readAssembly(tb testing.TB, processor string, file amdgputest.File) *amdgpu.Module {
	tb.Helper()
	read, err := asm.Read(file.Data, asm.Options{Name: file.Name, Target: amdgpu.TargetChoice{ID: processor}})
	require.NoError(tb, err)
	return &read.Module
}

func isError(f diag.Finding, _ int) bool { return f.Severity == diag.SeverityError }

func TestCompiledAssemblyIsLegal(t *testing.T) {
	for _, processor := range amdgputest.Processors() {
		for _, file := range amdgputest.Corpus(t, processor, amdgputest.Assembly) {
			m := readAssembly(t, processor, file)
			assert.Empty(t, describe(m, check(m)))
		}
	}
}

// conformance returns a line for every opcode of a processor, and the size that llvm-mc gives each.
func conformance(tb testing.TB, processor string) (lines []string, sizes []int) {
	tb.Helper()
	file, err := os.Open("../testdata/conformance/" + processor + ".tsv.gz")
	require.NoError(tb, err)
	defer file.Close()
	unpacked, err := gzip.NewReader(file)
	require.NoError(tb, err)
	text, err := io.ReadAll(unpacked)
	require.NoError(tb, err)
	for row := range strings.Lines(string(text)) {
		hex, line, _ := strings.Cut(strings.TrimSpace(row), "\t")
		lines, sizes = append(lines, line), append(sizes, len(hex)/2)
	}
	return lines, sizes
}

func TestEveryOpcodeIsLegalAndHasItsSize(t *testing.T) {
	for _, processor := range amdgputest.SampledProcessors() {
		lines, sizes := conformance(t, processor)
		m := readAssembly(t, processor, amdgputest.File{Name: processor, Data: []byte(strings.Join(lines, "\n"))})
		assert.Empty(t, describe(m, lo.Reject(lo.Filter(check(m), isError), func(f diag.Finding, _ int) bool {
			// GFX11 dropped lds_direct. llvm-mc rejects it everywhere but in a dual-issued pair.
			// It also takes formats of scales that LLVM 23 rejects.
			text := m.Locator.Locate(f.At.Pos).Text
			return f.At.Operand == amdgpu.LDSDirect.String() && strings.HasPrefix(text, "v_dual") ||
				f.Rule.ID == "verify/mfma" && strings.Contains(text, "MATRIX_SCALE_FMT_E5M3")
		})))

		var wrong []string
		count := 0
		for _, f := range m.Functions {
			for _, b := range f.Blocks {
				for _, in := range b.Insts {
					if f.Target.Size(&in) != sizes[count] {
						wrong = append(wrong, lines[count])
					}
					count++
				}
			}
		}
		assert.Len(t, lines, count)
		assert.Empty(t, lo.Slice(wrong, 0, 10), processor)
	}
}

func BenchmarkCheck(b *testing.B) {
	for _, processor := range []string{"gfx942", "gfx1100"} {
		b.Run(processor, func(b *testing.B) {
			m := readAssembly(b, processor, amdgputest.Corpus(b, processor, amdgputest.Assembly)[1])
			b.ReportAllocs()
			for b.Loop() {
				for _, f := range m.Functions {
					verify.Check(f)
				}
			}
			insts := lo.SumBy(m.Functions, (*amdgpu.Function).NumInsts)
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*insts), "ns/inst")
		})
	}
}

func TestCases(t *testing.T) {
	for _, path := range []string{
		"testdata/reports.txtar", "testdata/gfx1250.txtar", "../testdata/cases/syntax.txtar", "../testdata/cases/gfx1250-verify.txtar",
	} {
		archive, err := txtar.ParseFile(path)
		require.NoError(t, err)
		require.NotEmpty(t, archive.Files)
		for _, file := range archive.Files {
			processor := strings.Fields(string(file.Data))[2] // of "; mcpu: NAME"
			m := readAssembly(t, processor, amdgputest.File{Name: file.Name, Data: file.Data})
			findings := check(m)
			if strings.HasSuffix(file.Name, ".good.s") {
				assert.Empty(t, describe(m, findings))
			} else if assert.Len(t, findings, 1, file.Name) {
				assert.Contains(t, m.Locator.Locate(findings[0].At.Pos).Text, "<- here", file.Name)
				assert.Contains(t, file.Name, map[diag.Severity]string{
					diag.SeverityError: ".bad.", diag.SeverityWarning: ".warning.", diag.SeverityUnchecked: ".unchecked.",
				}[findings[0].Severity])
			}
		}
	}
}

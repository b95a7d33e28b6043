package legalize_test

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"testing"

	"github.com/google/renameio/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/amdgputest"
	"github.com/siren/siren/encoding/mir"
	"github.com/siren/siren/legalize"
)

const (
	afterLLVMsPass  = "-start-after=si-fix-sgpr-copies"
	beforeLLVMsPass = "-start-before=si-fix-sgpr-copies"
)

func TestCorpusCompilesAsShortAsWithLLVMsPass(t *testing.T) {
	const allowedRatio = 1.01
	for _, processor := range slices.Concat(amdgputest.GCN(), amdgputest.RDNA()) {
		t.Run(processor, func(t *testing.T) {
			t.Parallel()
			target := amdgputest.Target(t, processor)
			for _, input := range amdgputest.Corpus(t, processor, amdgputest.Selected) {
				file := readMIR(t, target, input.Data)
				reference := referenceLength(t, target, resumable(text(t, file)))
				for _, f := range file.Functions {
					legalizeAndCheck(t, f, legalize.Options{AssumeUniform: true})
				}
				length := countInstructions(compile(t, target, resumable(text(t, file)), afterLLVMsPass))
				t.Logf("%s: %d instructions, LLVM %d, ratio %.4f", input.Name, length, reference, float64(length)/float64(reference))
				assert.LessOrEqual(t, float64(length), allowedRatio*float64(reference), input.Name)
			}
		})
	}
}

func readMIR(t testing.TB, target *amdgpu.Target, source []byte) *mir.File {
	t.Helper()
	file, err := mir.Read(source, mir.Options{Target: amdgpu.TargetChoice{ID: target.String()}})
	require.NoError(t, err)
	return file
}

func text(t testing.TB, file *mir.File) []byte {
	t.Helper()
	source, err := file.Bytes()
	require.NoError(t, err)
	return source
}

// resumable empties the functions that llc prints but cannot read back: its verifier rejects their stand-in registers.
func resumable(source []byte) []byte {
	const separator = "\n---\n"
	documents := bytes.Split(source, []byte(separator))
	for i, document := range documents {
		if _, body, _ := bytes.Cut(document, []byte("\nbody:")); bytes.Contains(body, []byte(", $private_rsrc_reg,")) {
			name, _, _ := bytes.Cut(document, []byte("\n"))
			documents[i] = fmt.Appendf(nil, "%s\nbody: |\n  bb.0:\n    S_ENDPGM 0\n...\n", name)
		}
	}
	return bytes.Join(documents, []byte(separator))
}

func llcFlags(target *amdgpu.Target, start string) []string {
	return append(amdgputest.Flags(target), "-mtriple="+amdgputest.Triple(target), start, "-x", "mir", "-verify-machineinstrs", "-o", "-")
}

func compile(t testing.TB, target *amdgpu.Target, source []byte, start string) []byte {
	t.Helper()
	return amdgputest.LLVM(t, "llc").Run(t, source, llcFlags(target, start)...)
}

func countInstructions(assembly []byte) int {
	return len(regexp.MustCompile(`(?m)^\t[a-z]+_\w+`).FindAllIndex(assembly, -1))
}

// referenceLength returns how many instructions LLVM makes with its own pass. It is slow, so the answer is cached.
func referenceLength(t testing.TB, target *amdgpu.Target, source []byte) int {
	t.Helper()
	compiler, err := os.Stat(string(amdgputest.LLVM(t, "llc")))
	require.NoError(t, err)
	cache, err := os.UserCacheDir()
	require.NoError(t, err)
	key := sha256.Sum256(fmt.Appendf(nil, "%s %d %s", target, compiler.ModTime().Unix(), source))
	path := filepath.Join(cache, "siren-corpus", fmt.Sprintf("%x.length", key[:8]))
	known, _ := os.ReadFile(path)
	length, err := strconv.Atoi(string(known))
	if err != nil {
		length = countInstructions(compile(t, target, source, beforeLLVMsPass))
		require.NoError(t, renameio.WriteFile(path, []byte(strconv.Itoa(length)), 0o600))
	}
	return length
}

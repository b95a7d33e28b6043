package amdgputest

import (
	"bufio"
	"compress/gzip"
	"encoding/hex"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// A Sample is an instruction as bytes and as LLVM spells it.
type Sample struct {
	Code []byte
	Text string
}

// SampledProcessors returns the processors for which siren's source tree has samples.
func SampledProcessors() []string {
	return slices.DeleteFunc(Processors(), func(name string) bool { return name == "gfx906" })
}

// Samples returns a processor's samples from testdata/conformance, given the way to the root of siren's source tree.
func Samples(tb testing.TB, root, processor string) []Sample {
	tb.Helper()
	check := func(err error) {
		if err != nil {
			tb.Fatal(err)
		}
	}
	file, err := os.Open(filepath.Join(root, "testdata", "conformance", processor+".tsv.gz"))
	check(err)
	defer file.Close()
	text, err := gzip.NewReader(file)
	check(err)
	var samples []Sample
	lines := bufio.NewScanner(text)
	for lines.Scan() {
		digits, assembly, _ := strings.Cut(lines.Text(), "\t")
		code, err := hex.DecodeString(digits)
		check(err)
		samples = append(samples, Sample{code, assembly})
	}
	check(lines.Err())
	return samples
}

package main

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siren/siren/amdgpu/amdgputest"
)

func probeOf22(t *testing.T) *probe {
	t.Helper()
	amdgputest.LLVM(t, "llvm-config")
	amdgputest.LLVM(t, "clang++")
	p, err := openProbe(22)
	require.NoError(t, err)
	return p
}

func TestCommittedTablesAreWhatLLVMGives(t *testing.T) {
	m, err := loadTables(probeOf22(t))
	require.NoError(t, err)
	for _, table := range tables() {
		generated, err := table.generate(m)
		require.NoError(t, err)
		committed, err := os.ReadFile(filepath.Join("..", "..", table.path))
		require.NoError(t, err)
		assert.True(t, bytes.Equal(generated, committed), "%s is stale: run `go run ./cmd/isagen`", table.path)
	}
}

func TestCommittedSupplementIsWhatLLVM23Gives(t *testing.T) {
	if _, err := exec.LookPath("llvm-config-23"); err != nil {
		t.Skip("needs llvm-23-dev")
	}
	made, err := makeSupplement(probeOf22(t))
	require.NoError(t, err)
	committed, err := committedSupplement()
	require.NoError(t, err)
	madeText, err := json.Marshal(made)
	require.NoError(t, err)
	committedText, err := json.Marshal(committed)
	require.NoError(t, err)
	assert.True(t, bytes.Equal(madeText, committedText), "stale: run `go run ./cmd/isagen %s`", supplementFile)
}

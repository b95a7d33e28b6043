package main

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siren/siren/amdgpu/amdgputest"
)

func TestCommittedTablesAreWhatLLVMGives(t *testing.T) {
	amdgputest.LLVM(t, "llvm-config")
	amdgputest.LLVM(t, "clang++")
	p, err := buildProbe()
	require.NoError(t, err)
	m, err := loadModel(p)
	require.NoError(t, err)
	for _, table := range tables() {
		generated, err := table.generate(m)
		require.NoError(t, err)
		committed, err := os.ReadFile(filepath.Join("..", "..", table.path))
		require.NoError(t, err)
		assert.True(t, bytes.Equal(generated, committed), "%s is stale: run `go run ./cmd/isagen`", table.path)
	}
}

package amdgputest_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siren/siren/amdgpu/amdgputest"
)

func TestCorpusHoldsKernelsAndLibraryFunctions(t *testing.T) {
	files := amdgputest.Corpus(t, "gfx942", amdgputest.Listing)
	require.Len(t, files, 2)
	assert.Contains(t, string(files[0].Data), "v_mfma_")
	assert.Contains(t, string(files[1].Data), "s_setpc_b64")
}

package annotate_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/siren/siren/amdgpu/amdgputest"
	"github.com/siren/siren/verify/annotate"
)

func TestALargeInputIsRefusedUnread(t *testing.T) {
	_, err := annotate.Bytes(t.Context(), "k.s", make([]byte, 64<<20+1), on("gfx942"))
	require.ErrorContains(t, err, "at most 64 MiB")
}

func TestTooManyInstructionsAreRefused(t *testing.T) {
	const source = ".type k,@function\nk: .fill 4000000, 4, 0xbf800000\ns_endpgm"
	object := amdgputest.LLVM(t, "llvm-mc").Run(t, []byte(source), "-triple=amdgcn-amd-amdhsa", "-mcpu=gfx942", "-filetype=obj", "-o", "-")
	_, err := annotate.Bytes(t.Context(), "k.o", object, on("gfx942"))
	require.ErrorContains(t, err, "at most 4000000 instructions")
}

package annotate_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/siren/siren/verify/annotate"
)

func TestALargeInputIsRefusedUnread(t *testing.T) {
	_, err := annotate.Bytes(t.Context(), "k.s", make([]byte, 64<<20+1), on("gfx942"))
	require.ErrorContains(t, err, "at most 64 MiB")
}

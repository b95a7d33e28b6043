package metadata_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tinylib/msgp/msgp"

	"github.com/siren/siren/encoding/internal/metadata"
)

func TestStringsStayStrings(t *testing.T) {
	for _, text := range []string{"", "n", "True", "12", "0x1f", "1e5", "null", "~", "a: b", "%d; // #\n", "/* '\"\\", "\x1b[2J\u202e", "é", ".end_amdgpu_metadata"} {
		packed := msgp.AppendString(msgp.AppendString(msgp.AppendMapHeader(nil, 1), text), text)
		yaml, err := metadata.ToYAML(packed)
		require.NoError(t, err)
		assert.NotRegexp(t, `[;#/\x1b\x{80}-\x{10ffff}]|\n\.end`, yaml, "an assembler or a terminal would take it for its own")
		again, err := metadata.FromYAML(yaml)
		require.NoError(t, err, yaml)
		assert.Equal(t, packed, again, yaml)
	}
}

func TestValuesSurviveBothWays(t *testing.T) {
	packed, err := metadata.FromYAML("z: [-1, 0xffffffffffffffff, 1.5, 2.0, true, !nil '', [], {}]\n0x10 (NAME): 1\n9: 2")
	require.NoError(t, err)
	text, err := metadata.ToYAML(packed)
	require.NoError(t, err)
	assert.Equal(t, "---\n9: 2\n16: 1\nz:\n  - -1\n  - 18446744073709551615\n  - 1.5\n  - 2.0\n  - true\n  - !nil \"\"\n  - []\n  - {}\n...\n", text)
	for size := range len(packed) {
		_, err := metadata.Decode(packed[:size])
		require.Error(t, err, size)
	}
}

func TestUnboundedInputIsRefused(t *testing.T) {
	_, err := metadata.FromYAML("a: &a [1, 2]\nb: [*a, *a]")
	require.ErrorContains(t, err, "line 2 of the metadata has an alias")
	_, err = metadata.ToYAML(slices.Repeat(msgp.AppendArrayHeader(nil, 1), 1000))
	require.ErrorContains(t, err, "past the limit")
	_, err = metadata.Decode(msgp.AppendMapHeader(nil, 1<<31))
	require.ErrorContains(t, err, "damaged")
}

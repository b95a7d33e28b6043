package metadata_test

import (
	"slices"
	"testing"

	"github.com/samber/lo"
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

	large := make([]byte, 64<<20+1)
	for _, err := range []error{lo.T2(metadata.Decode(large)).B, lo.T2(metadata.ToYAML(large)).B, lo.T2(metadata.Parse(string(large))).B} {
		require.ErrorContains(t, err, "limit of 64 MiB")
	}
}

// FuzzRead takes any bytes for YAML and for MessagePack. What is packed from YAML must be readable.
func FuzzRead(f *testing.F) {
	for _, text := range []string{
		"amdhsa.version: [1, 2]\namdhsa.kernels:\n- {.name: k, .symbol: k.kd, .reqd_workgroup_size: [64, 1, 1], .wavefront_size: 64,\n" +
			"  .args: [{.offset: 0, .size: 8, .value_kind: global_buffer}], .uses_dynamic_stack: false}",
		"amdpal.pipelines:\n- .hardware_stages: {.cs: {.entry_point: k, .wavefront_size: 32}}\n  .registers: {0x2e13 (COMPUTE_PGM_RSRC2): 0x90}",
	} {
		f.Add([]byte(text))
		f.Add(lo.Must(metadata.FromYAML(text)))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _ = metadata.Decode(data)
		_, _ = metadata.ToYAML(data)
		_, _ = metadata.ForHSA(string(data))
		if packed, err := metadata.FromYAML(string(data)); err == nil {
			_, err = metadata.Decode(packed)
			require.NoError(t, err)
		}
	})
}

package lsp

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	faulty  = "k:\n  v_rcp_f32 v1, v0\n  v_mul_f32 v2, v1, v3\n  s_endpgm\n"
	project = "[[files]]\nmatch = '**/*.s'\nmcpu = 'gfx942'\ninclude = 'inc'\n"
)

func example(name string) string {
	return string(lo.Must(os.ReadFile(filepath.Join("..", "..", "..", "..", "testdata", "examples", name))))
}

func TestPositionsAreUTF16OnAnyLineEnds(t *testing.T) {
	for _, end := range []string{"\n", "\r\n", "\r"} {
		edit(t, on("gfx942"), func(c *client) {
			const name = "ä b#%.s"
			c.open(name, strings.ReplaceAll(byteOrderMark+"k: v_rcp_f32 v1, v0\n/*é😀*/ v_mul_f32 v2, v1, v3\ns_endpgm", "\n", end))
			shown := c.shown(name)
			require.Len(c, shown, 1)
			assert.Equal(c, within(1, 22, 24), shown[0].Range)
			assert.Equal(c, location{c.uri(name), within(0, 14, 16)}, shown[0].Related[0].Location)

			c.change(name, contentChange{&shown[0].Range, "v4"}, contentChange{new(within(1, 26, 99)), "v1"})
			assert.Equal(c, within(1, 26, 28), c.shown(name)[0].Range)
			c.apply(name, request[[]codeAction](c, "codeAction", name, 1, 0)[0])
			assert.Empty(c, c.shown(name))
		})
	}
}

func TestHalfWrittenLinesHideNothingElse(t *testing.T) {
	edit(t, on("gfx900", "gfx942"), func(c *client) {
		c.open("k.s", "")
		assert.Empty(c, c.shown("k.s"))
		for _, typed := range []string{"v_ad", "v_add_f32 v[1:", ".macro m", `.include "`, "/* so"} {
			c.change("k.s", contentChange{Text: faulty + typed})
			assert.Equal(c, []string{"2 hazard/trans-use", "4 verify/asm-unread"}, places(c.shown("k.s")), typed)
			c.apply("k.s", request[[]codeAction](c, "codeAction", "k.s", 2, 0)[0])
			assert.Equal(c, []string{"5 verify/asm-unread"}, places(c.shown("k.s")), typed)
		}
		c.change("k.s", contentChange{Text: "v_add_f32 v0, v1, v2, v3\ns_endpgm"})
		require.Len(c, c.shown("k.s"), 1)
		assert.Contains(c, c.shown("k.s")[0].Message, "(for gfx900, gfx942)")
		c.close("k.s")
		assert.Empty(c, c.shown("k.s"))
	})
}

func TestTheProjectIsFollowed(t *testing.T) {
	edit(t, on(), func(c *client) {
		c.open("src/k.s", faulty)
		assert.Contains(c, c.shown("src/k.s")[0].Message, "no target is known")

		c.write("siren.toml", project)
		c.notify("workspace/didChangeWatchedFiles", `{}`)
		assert.Equal(c, []string{"2 hazard/trans-use"}, places(c.shown("src/k.s")))

		c.open("siren.toml", project+"disabel = 'trans-use'\n")
		assert.Equal(c, within(4, 0, 21), c.shown("siren.toml")[0].Range)
		assert.Equal(c, `siren.toml:5: unknown key "disabel"`, c.shown("src/k.s")[0].Message[:35])
		c.change("siren.toml", contentChange{new(within(4, 5, 7)), "le"})
		assert.Empty(c, c.shown("siren.toml"))
		assert.Empty(c, c.shown("src/k.s"))
		c.close("siren.toml")
		assert.Len(c, c.shown("src/k.s"), 1)

		c.write("siren.toml", "baseline = 'known.json'\n"+project)
		c.write("known.json", `{"siren_baseline": 1, "findings": [
			{"file": "src/k.s", "function": "k", "rule": "hazard/trans-use", "instruction": "v_mul_f32 v2, v1, v3", "count": 1}]}`)
		c.change("src/k.s", contentChange{Text: "\n" + faulty})
		assert.Empty(c, c.shown("src/k.s"), "an editor that watches no files")
	})
}

func TestIncludedFiles(t *testing.T) {
	const (
		source = ".include \"outer.inc\"\nk:\n  scale v2\n.include \"body.inc\"\n  s_endpgm\n"
		macros = ".macro scale to\n  v_rcp_f32 v1, v0\n  v_mul_f32 \\to, v1, v3\n.endm\n"
		body   = "v_rcp_f32 v5, v0\nv_mul_f32 v6, v5, v3\nscale v7\n"
	)
	edit(t, on(), func(c *client) {
		for name, content := range map[string]string{
			"siren.toml": project, "src/k.s": source, "inc/outer.inc": `.include "macros.inc"`, "inc/macros.inc": macros, "inc/body.inc": body,
		} {
			c.write(name, content)
		}
		c.open("inc/macros.inc", macros)
		assert.Equal(c, within(2, 2, 23), c.shown("inc/macros.inc")[0].Range, "opened alone")
		c.open("inc/body.inc", body)
		assert.Equal(c, []string{"1 hazard/trans-use", "2 hazard/trans-use"}, places(c.shown("inc/body.inc")))

		c.open("src/k.s", source)
		shown := c.shown("src/k.s")
		assert.Equal(c, []string{"2 hazard/trans-use", "3 hazard/trans-use", "3 hazard/trans-use"}, places(shown))
		assert.Equal(c, location{c.uri("inc/macros.inc"), within(2, 17, 19)}, shown[0].Related[0].Location)
		assert.Contains(c, shown[1].Message, "body.inc:2: ")

		c.change("inc/macros.inc", contentChange{new(within(2, 0, 0)), "s_nop 0\n"})
		c.apply("inc/body.inc", request[[]codeAction](c, "codeAction", "inc/body.inc", 1, 0)[0])
		for _, name := range []string{"src/k.s", "inc/macros.inc", "inc/body.inc"} {
			assert.Empty(c, c.shown(name), "%s, with unsaved cures", name)
		}
		c.close("inc/macros.inc")
		assert.Len(c, c.shown("src/k.s"), 2)

		c.open("inc/new.inc", "scale v1\n")
		assert.Equal(c, severityInformation, c.shown("inc/new.inc")[0].Severity, "nothing includes it")
		c.change("src/k.s", contentChange{new(within(4, 0, 0)), ".include \"new.inc\"\n"})
		assert.Equal(c, []string{"0 hazard/trans-use"}, places(c.shown("inc/new.inc")))
	})
}

func TestTheRaceCheckFollowsAndIsCancelled(t *testing.T) {
	racy := example("reverse.s")
	edit(t, on(), func(c *client) {
		c.open("k.s", racy)
		assert.Empty(c, c.shownNow("k.s"))
		for range 20 {
			c.change("k.s", contentChange{Text: racy})
		}
		shown := c.shown("k.s")
		require.Len(c, shown, 1)
		assert.Contains(c, shown[0].Code, "race/")
		assert.Equal(c, 1, lo.CountBy(c.history, func(p publishParams) bool { return len(p.Diagnostics) > 0 }))
		assert.True(c, slices.IsSorted(lo.Map(c.history, func(p publishParams, _ int) int { return *p.Version })))

		line := shown[0].Range.Start.Line
		c.change("k.s", contentChange{new(within(line, 999, 999)), " ; siren:ignore race"})
		assert.Empty(c, c.shownNow("k.s"))
		assert.Empty(c, c.shown("k.s"))

		const loadToLDS = "v_readfirstlane_b32 s0, v1\ns_mov_b32 m0, s0\ns_nop 0\nglobal_load_lds_dword v1, s[2:3]\ns_barrier"
		c.change("k.s", contentChange{Text: strings.Replace(racy, "ds_write_b32 v1, v3", loadToLDS, 1)})
		require.Equal(c, "race/in-flight", c.shown("k.s")[0].Code)
		c.apply("k.s", request[[]codeAction](c, "codeAction", "k.s", 0, 0)[0])
		assert.Empty(c, c.shown("k.s"))
	})
}

func TestLimits(t *testing.T) {
	edit(t, on("gfx942"), func(c *client) {
		c.open("many.s", strings.Repeat("v_add_f32 v0, s0, s1\n", mostShown+5)+"s_endpgm")
		assert.Equal(c, "5 more findings are not shown", c.shownNow("many.s")[mostShown].Message)
	})
	a := analysis{text: newText("", "", 0, strings.Repeat("x", maxTextSize+1))}
	assert.Contains(t, a.checkFirst().shown[0].Message, "limit is 16 MiB")
}

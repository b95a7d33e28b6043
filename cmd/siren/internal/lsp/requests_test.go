package lsp

import (
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAQuickFixCuresItsLineAndKeepsBranchOffsets(t *testing.T) {
	const source = "k:\n\ts_cbranch_scc1 2\n\tv_rcp_f32 v1, v0\n\tv_mul_f32 v2, v1, v3\n\tds_read_b32 v4, v0\n\tv_not_b32 v5, v4\n\ts_endpgm\n"
	edit(t, on("gfx942"), func(c *client) {
		c.open("k.s", source)
		actions := request[[]codeAction](c, "codeAction", "k.s", 0, 0)
		require.Equal(c, []string{"Insert `s_nop 0` before line 4", "Insert `s_waitcnt lgkmcnt(0)` before line 6", "Insert all missing waits"},
			lo.Map(actions, func(a codeAction, _ int) string { return a.Title }))
		assert.Contains(c, encoded(actions[0].Edit), "s_cbranch_scc1 3")
		c.apply("k.s", actions[0])
		assert.Equal(c, []string{"6 waitcnt/read"}, places(c.shown("k.s")))

		c.change("k.s", contentChange{Text: source})
		c.apply("k.s", actions[2])
		assert.Empty(c, c.shown("k.s"))
		assert.Empty(c, request[[]codeAction](c, "codeAction", "k.s", 0, 0))
	})
}

func TestAQuickFixStaysInsideALoop(t *testing.T) {
	edit(t, on("gfx942"), func(c *client) {
		c.open("k.s", "k:\nloop: v_not_b32 v5, v4\nds_read_b32 v4, v0\ns_cbranch_scc1 loop\ns_endpgm\nv_")
		c.apply("k.s", request[[]codeAction](c, "codeAction", "k.s", 1, 0)[0])
		assert.NotContains(c, strings.Join(places(c.shown("k.s")), " "), "waitcnt")
	})
}

const loads = `k:
  global_load_dword v1, v0, s[0:1]
  global_load_dword v2, v0, s[2:3] ; siren:ignore trans-use, unused-ignore -- see waitcnt/read
  ds_read_b32 v3, v0
  s_waitcnt vmcnt(1)
  V_NOT_B32 v4, v2
  s_endpgm
`

func TestHover(t *testing.T) {
	edit(t, on("gfx942"), func(c *client) {
		c.open("k.s", loads)
		at := func(line, character int) string {
			return lo.FromPtr(request[*hover](c, "hover", "k.s", line, character)).Contents.Value
		}
		assert.Contains(c, at(3, 4), "ds_read_b32 on gfx942")
		assert.Contains(c, at(5, 4), "v_not_b32 on gfx942")
		assert.Contains(c, at(5, 17), "## waitcnt/read")
		assert.Contains(c, at(2, 52), "## hazard/trans-use")
		assert.Contains(c, at(2, 90), "## waitcnt/read")
		assert.Contains(c, at(4, 15), "vmcnt 2, lgkmcnt 1")
		assert.Contains(c, at(4, 4), "text\nline 2: global_load_dword v1, v0, s[0:1]\n```")
		assert.Empty(c, at(0, 0)+at(3, 15)+at(99, 99)+at(-1, -1))
		assert.Nil(c, request[*hover](c, "hover", "closed.s", 0, 0))
	})
}

func TestHints(t *testing.T) {
	edit(t, on("gfx942"), func(c *client) {
		c.open("k.s", loads)
		hints := request[[]inlayHint](c, "inlayHint", "k.s", 3, 0)
		assert.Equal(c, []string{"vmcnt 2", "vmcnt 2, lgkmcnt 1", "vmcnt 1, lgkmcnt 1", "vmcnt 1, lgkmcnt 1"},
			lo.Map(hints, func(h inlayHint, _ int) string { return h.Label }))
		assert.Equal(c, position{3, 20}, hints[0].Position)
	})
}

func TestDefinitions(t *testing.T) {
	const source = `.include "macros.inc"
/* .Lloop:
.Lloop: */ k: .Lloop: ; .Lloop:
1: step TILE
1: s_cbranch_scc0 1b
  s_cbranch_scc1 .Lloop
  s_branch 1f
1: s_endpgm
`
	edit(t, on("gfx942"), func(c *client) {
		c.write("macros.inc", ".macro steps\n.endm\n.MACRO step, n\ns_nop \\n\n.endm\nTILE = 4\n")
		c.open("k.s", source)
		for at, want := range map[position]location{
			{0, 12}: {URI: c.uri("macros.inc")},
			{3, 4}:  {c.uri("macros.inc"), within(2, 7, 11)},
			{3, 9}:  {c.uri("macros.inc"), within(5, 0, 4)},
			{4, 19}: {c.uri("k.s"), within(4, 0, 1)},
			{5, 23}: {c.uri("k.s"), within(2, 14, 20)},
			{6, 11}: {c.uri("k.s"), within(7, 0, 1)},
		} {
			assert.Equal(c, []location{want}, request[[]location](c, "definition", "k.s", at.Line, at.Character), at)
		}
		assert.Empty(c, request[[]location](c, "definition", "k.s", 6, 4))
	})
}

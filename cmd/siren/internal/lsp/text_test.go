package lsp

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/require"
)

func TestChangesToLinesAreChangesToTheWhole(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	someText := func(most int) string {
		return strings.Join(lo.Times(random.IntN(most), func(int) string { return []string{"a", "😀", "\r", "\n"}[random.IntN(4)] }), "")
	}
	somewhere := func() position { return position{random.IntN(12) - 1, random.IntN(5) - 1} }
	for range 2000 {
		original := newText("", "", 0, someText(30))
		changes := lo.Times(4, func(int) contentChange { return contentChange{&span{somewhere(), somewhere()}, someText(4)} })
		want := lo.Reduce(changes, func(t *text, change contentChange, _ int) *text { return t.replaced(*change.Range, change.Text) }, original)
		require.Equal(t, want, original.changed(0, changes...))
	}
}

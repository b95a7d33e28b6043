package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const rulesPreface = `# Rules

This page lists every [rule](glossary.md#rule), with its reason, its source, and an example of bad and good code.
` + "`siren explain RULE`" + ` prints one entry.

The rules come from documents and compilers, not from runs on hardware. Where the sources disagree, a rule has several
cases. [Evidence](hazards.md#evidence) explains their standings, such as "established" and "disputed".

The page is generated from the rules themselves, by ` + "`go test ./cmd/siren -update`" + `.

`

func TestRuleReferenceIsCurrent(t *testing.T) {
	path := filepath.Join(checkout, "docs", "rules.md")
	want := rulesPreface + strings.Join(lo.Map(allRules(), describeRule), "\n")
	if *update {
		require.NoError(t, os.WriteFile(path, []byte(want), 0o600))
	}
	got, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, want, string(got), "run `go test ./cmd/siren -update`")
}

func TestEveryRuleIsExplained(t *testing.T) {
	for _, rule := range allRules() {
		assert.Regexp(t, `^(verify|hazard|waitcnt|kernel|race)/[a-z0-9-]+$`, rule.ID)
		assert.NotContains(t, []string{rule.Why, rule.Targets, rule.Source}, "", rule.ID)
	}
}

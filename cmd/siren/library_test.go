package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestDocumentedProgramDoesWhatTheCommandDoes(t *testing.T) {
	page, err := os.ReadFile(filepath.Join("..", "..", "docs", "checking.md"))
	require.NoError(t, err)
	program := regexp.MustCompile("(?s)```go\n(.*?)```").FindStringSubmatch(string(page))[1]
	require.LessOrEqual(t, strings.Count(program, "\n"), 20)

	folder := t.TempDir()
	source := filepath.Join(folder, "main.go")
	require.NoError(t, os.WriteFile(source, []byte(program), 0o600))
	output, err := exec.Command("go", "build", "-ldflags=-s -w", "-o", filepath.Join(folder, "program"), source).CombinedOutput()
	require.NoError(t, err, "%s", output)
	t.Setenv("PATH", folder+string(filepath.ListSeparator)+os.Getenv("PATH"))
	runScripts(t, "library")
}

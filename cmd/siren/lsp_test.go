package main

import (
	"os"
	"os/exec"
	"testing"
)

func TestScriptsWithNeovim(t *testing.T) {
	switch _, err := exec.LookPath("nvim"); {
	case err == nil:
		runScripts(t, "neovim")
	case os.Getenv("CI") == "true":
		t.Fatalf("Neovim is required in CI: %v", err)
	default:
		t.Skipf("needs Neovim: %v", err)
	}
}

package amdgpu

import (
	"errors"

	"github.com/siren/siren/amdgpu/diag"
)

// A Module is the functions of one input, with the means to find their instructions in it.
type Module struct {
	Functions []*Function
	Locator   diag.Locator
	// Findings holds what the reader noticed that the functions cannot show:
	// an operand that no form of its instruction takes, or a value too large for its field.
	Findings []diag.Finding
}

// ErrNoCode is returned for a sound input that holds no instruction for the target.
var ErrNoCode = errors.New("the file has no AMDGPU instructions")

package check

import (
	"os"
	"path/filepath"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/encoding"
	"github.com/siren/siren/verify/check/internal/baseline"
	"github.com/siren/siren/verify/check/internal/spelling"
)

// A Baseline has the findings that a code base is known to have. It knows them by their text, so lines may move.
// It is never changed, and so serves any number of checks, for any target. The zero value accepts nothing.
type Baseline struct{ ledger *baseline.Ledger }

// ReadBaseline reads the file of a baseline, which then serves from any working folder. An error is a [*diag.Error].
func ReadBaseline(path string) (*Baseline, error) {
	file, err := encoding.Open(path, nil)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := file.Bytes()
	if err != nil {
		return nil, err
	}
	b, err := ParseBaseline(data)
	if err != nil {
		return nil, &diag.Error{Location: diag.Location{File: path}, Cause: err.Error(), Err: err}
	}
	return b.At(path), nil
}

// ParseBaseline reads what [Baseline.Bytes] writes, in this release or in an earlier one.
func ParseBaseline(data []byte) (*Baseline, error) {
	ledger, err := baseline.Parse(data)
	if err != nil {
		return nil, err
	}
	return &Baseline{ledger}, nil
}

// At returns the baseline as one that is kept in a file. It names sources from that file's folder, not the working folder.
func (b *Baseline) At(path string) *Baseline {
	if info, err := os.Stat(path); path == "-" || err == nil && !info.Mode().IsRegular() { // a stream is in no folder
		return b
	}
	return &Baseline{b.entries().In(filepath.Dir(spelling.Real(path)))}
}

// Bytes returns the baseline as JSON, sorted so that it changes little in version control.
func (b *Baseline) Bytes() ([]byte, error) { return b.entries().Bytes() }

func (b *Baseline) entries() *baseline.Ledger {
	return lo.CoalesceOrEmpty(b.ledger, baseline.Recorder())
}

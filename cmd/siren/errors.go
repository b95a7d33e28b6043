package main

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
)

func fileError(path string, err error) error {
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		err = failed.Err
	}
	return &diag.Error{Location: diag.Location{File: path}, Cause: err.Error()}
}

func errorAt(source diag.Locator, pos diag.Pos, cause string) error {
	return &diag.Error{Location: source.Locate(pos), Cause: cause}
}

// among returns the findings of one severity as errors.
func among(findings []diag.Finding, severity diag.Severity, source diag.Locator) []error {
	return lo.FilterMap(findings, func(f diag.Finding, _ int) (error, bool) {
		return errorAt(source, f.At.Pos, fmt.Sprintf("%s [%s]", f.Message, f.Rule.ID)), f.Severity == severity
	})
}

// withFlagHint adds to a reader's error the flag that would cure it.
func withFlagHint(err error) error {
	located, ok := errors.AsType[*diag.Error](err)
	if !ok || !errors.Is(err, amdgpu.ErrNoTarget) {
		return err
	}
	return &diag.Error{Location: located.Location, Cause: located.Cause + "; use --mcpu"}
}

package check

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/encoding/codeobject"
)

var staleDebugInfoRule = diag.Rule{
	ID:      "verify/stale-debug-info",
	Why:     "A repair of a binary moves its code, but not the line tables and call frames that describe it.",
	Targets: "all", Source: "siren's own limits",
}

func isBinary(data []byte) bool {
	return codeobject.Sniff(data) || bytes.IndexByte(data, 0) >= 0 && codeobject.Holds(bytes.NewReader(data), int64(len(data)))
}

// repairBinary declines as a whole, so that a result has no object that looks repaired and is not.
func (c *checker) repairBinary(name string, data []byte, target amdgpu.TargetChoice) (*Repaired, error) {
	if c.Baseline != nil {
		c.ledger = c.Baseline.entries().Copy()
	}
	var repaired Repaired
	result, err := codeobject.Replace(data, codeobject.Options{Name: name, Target: target}, func(o *codeobject.Object) ([]byte, error) {
		m, err := o.Module()
		if err != nil {
			return nil, err
		}
		functions := lo.Map(m.Functions, func(f *amdgpu.Function, _ int) subject { return subject{Function: f, source: o} })
		shared := c.cureShared(functions, func(i int) *amdgpu.Function {
			whole, _ := new(codeobject.Decoder).DecodeWithSharedCode(o, i) // the module has shown that all can be read
			return whole
		})
		edits, err := c.repairAll(functions)
		if err != nil {
			return nil, &diag.Error{Location: diag.Location{File: name}, Cause: err.Error(), Err: err}
		}
		if edits += shared; edits == 0 {
			return o.Bytes()
		}
		repaired.Edits, repaired.hasStaleDebugInfo = repaired.Edits+edits, repaired.hasStaleDebugInfo || o.HasDebugInfo()
		edited, err := o.Edited(m)
		if err != nil {
			repaired.Declined = fmt.Errorf("%w; the code for %s cannot be moved safely, so nothing was written", err, o.Target)
		}
		return edited, err
	})
	switch {
	case repaired.Declined != nil:
		return &Repaired{Declined: repaired.Declined}, nil //nolint:nilerr // to decline is a result, which carries its reason
	case errors.Is(err, codeobject.ErrNotReplaceable):
		return nil, fmt.Errorf("%w: take its code objects out with `siren extract FILE -o FOLDER`, and repair those", err)
	case err != nil:
		return nil, withHint(err, 0)
	}
	repaired.Data = result
	return &repaired, nil
}

// noteStaleDebugInfo adds a warning to the check of the result, if one is due.
func (c *checker) noteStaleDebugInfo(name string, r *Repaired) {
	if !r.hasStaleDebugInfo {
		return
	}
	var o outcome
	c.reportAt(&o, Finding{
		Rule: &staleDebugInfoRule, Severity: diag.SeverityWarning, At: Label{Location: diag.Location{File: name}},
		Message: "the code has moved, so its debug information is stale: a debugger or a profiler may show wrong lines",
	})
	r.add(o.Summary)
	r.Findings = slices.Concat(r.Findings, o.findings)
}

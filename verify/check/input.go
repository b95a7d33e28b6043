package check

import (
	"errors"
	"io"
	"slices"

	"github.com/samber/lo"
	"github.com/sourcegraph/conc/iter"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/encoding"
	"github.com/siren/siren/encoding/codeobject"
)

// An input is the content of a file.
type input struct {
	io.ReaderAt
	name       string
	size       int64
	isSearched bool
	units      *[]*encoding.Unit // if set, collects what is read
}

func (c *checker) readOptions(name string, target amdgpu.TargetChoice) encoding.Options {
	return encoding.Options{Name: name, Target: target, IncludeDirs: c.IncludeDirs, Defines: c.Defines, Overlay: c.Overlay, WorkingDir: c.WorkingDir}
}

func (c *checker) checkInput(in input, emit func(*outcome)) {
	var file outcome // all of a text, and of a binary what is said of it as a whole
	var text *encoding.Unit
	var unread []error   // GPU code that cannot be read
	var refusals []error // for the targets for which nothing was read
	for _, target := range c.choices {
		var faults []error
		isRead := false
		for unit, err := range encoding.Read(in, in.size, c.readOptions(in.name, target)) {
			if unit != nil && in.units != nil {
				*in.units = append(*in.units, unit)
			}
			switch {
			case c.ctx.Err() != nil:
				return
			case errors.Is(err, codeobject.ErrUnreadable):
				isRead, unread = true, append(unread, err)
			case err != nil:
				faults = append(faults, err)
			case unit.Text() == "":
				isRead = true
				c.checkUnit(unit, emit)
			default:
				isRead, text = true, unit
				file.add(c.checkText(unit))
			}
		}
		if isRead {
			file.Files, file.unreadable = 1, append(file.unreadable, faults...)
		} else {
			refusals = append(refusals, faults...)
		}
	}
	if len(refusals) > 0 && (file.Files == 0 || c.needsTarget(in)) {
		file.unreadable = append(file.unreadable, refusals...)
	}
	if in.isSearched { // a build folder also holds host code
		file.unreadable = slices.DeleteFunc(file.unreadable, func(err error) bool { return errors.Is(err, amdgpu.ErrNoCode) })
	}
	file.unreadable = lo.Map(lo.UniqBy(file.unreadable, error.Error), withHint)
	for _, err := range lo.UniqBy(unread, error.Error) {
		c.reportAt(&file, unreadCode(in.name, err))
	}
	if text != nil {
		c.checkIgnores(in.name, text, &file)
	}
	emit(&file)
}

var unreadCodeRule = diag.Rule{
	ID:      "verify/unread-code",
	Why:     "GPU code that is bitcode, damaged or for an unknown processor cannot be checked, so its file is not known to be clean.",
	Targets: "all", Source: "siren's own limits",
}

func unreadCode(name string, err error) Finding {
	f := Finding{Rule: &unreadCodeRule, Severity: diag.SeverityUnchecked, Message: err.Error(), At: Label{Location: diag.Location{File: name}}}
	if located, ok := errors.AsType[*diag.Error](err); ok {
		f.Message = located.Cause
	}
	return f
}

// needsTarget reports whether an input names no target. One that does is right to refuse all others.
func (c *checker) needsTarget(in input) bool {
	for _, err := range encoding.Read(in, in.size, c.readOptions(in.name, amdgpu.TargetChoice{})) {
		return errors.Is(err, amdgpu.ErrNoTarget)
	}
	return false
}

// withHint adds to a reader's error the flag that would cure it.
func withHint(err error, _ int) error {
	located, ok := errors.AsType[*diag.Error](err)
	if !ok || !errors.Is(err, amdgpu.ErrNoTarget) {
		return err
	}
	return &diag.Error{Location: located.Location, Cause: located.Cause + "; use --mcpu, or give it an mcpu in siren.toml", Err: err}
}

func (c *checker) checkText(unit *encoding.Unit) *outcome {
	var whole outcome
	c.checkUnit(unit, whole.add)
	c.doubtTarget(unit, &whole)
	if len(c.choices) > 1 {
		for i, f := range whole.findings {
			whole.findings[i].Message += " (for " + f.Target + ")"
		}
	}
	return &whole
}

// checkUnit emits the outcome of one batch of functions after another, so that findings do not pile up.
func (c *checker) checkUnit(unit *encoding.Unit, emit func(*outcome)) {
	const batchSize = 512
	var lineages []lineage
	if c.ledger != nil && c.ledger.IsOfFirstRelease() {
		lineages = newLineages(unit.NumFunctions())
	}
	for first := 0; first < unit.NumFunctions(); first += batchSize {
		var batch outcome
		members := lo.RangeFrom(first, min(batchSize, unit.NumFunctions()-first))
		// They are started in order, so one may wait for the lineage of an earlier one.
		for _, o := range iter.Map(members, func(i *int) *outcome { return c.checkMember(unit, *i, lineages) }) {
			batch.add(o)
		}
		emit(&batch)
	}
}

func (c *checker) checkMember(unit *encoding.Unit, index int, lineages []lineage) *outcome {
	var own *lineage
	if lineages != nil {
		own = &lineages[index]
		defer close(own.done)
	}
	if c.ctx.Err() != nil {
		return &outcome{}
	}
	decoder := c.decoders.Get().(*codeobject.Decoder)
	defer c.decoders.Put(decoder)
	f, err := unit.Function(index, decoder)
	if err != nil {
		return &outcome{unreadable: []error{err}}
	}
	if own != nil {
		own.name, own.isEntry = f.Name, f.Kind == amdgpu.Kernel || f.Kind == amdgpu.Shader
	}
	if c.Only != nil && !c.Only(f.Name) {
		return &outcome{}
	}
	return c.checkFunction(subject{f, unit.Locator, unit.Text() != "", unit.Findings(index), own})
}

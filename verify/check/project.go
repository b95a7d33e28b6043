package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/verify/check/internal/baseline"
	"github.com/siren/siren/verify/check/internal/project"
	"github.com/siren/siren/verify/check/internal/spelling"
)

// For returns the options with what its siren.toml adds for a file, which need not exist. Every check does that by itself:
// this is for reading the file in the same way. The error joins a [*diag.Error] for each fault in siren.toml.
func (o Options) For(name string) (Options, error) {
	p := newProjects(o)
	return p.options(p.find(name))
}

func (o Options) settings() project.Settings {
	return project.Settings{
		Targets: lo.Compact(o.Targets), WaveSize: o.WaveSize, IncludeDirs: o.IncludeDirs, Defines: o.Defines,
		Launch: o.Launch, Profile: o.Profile, HasProfile: o.HasProfile || o.Profile != diag.Default, Disable: o.Disable,
	}
}

func (o Options) with(s project.Settings) Options {
	o.Targets, o.WaveSize, o.IncludeDirs, o.Defines = s.Targets, s.WaveSize, s.IncludeDirs, s.Defines
	o.Launch, o.Profile, o.HasProfile, o.Disable = s.Launch, s.Profile, s.HasProfile, s.Disable
	return o
}

func validate(s project.Settings) error {
	_, err := newChecker(context.Background(), Options{}.with(s))
	return err
}

// projects holds the project files of one run, with their baselines.
type projects struct {
	project.Finder
	given     Options
	baselines map[string]*Baseline // by real path
	ledgers   map[*Baseline]*baseline.Ledger
	checkers  map[likeFiles]*checker
}

// likeFiles are those that have the same settings.
type likeFiles struct {
	project  *project.Project
	sections string
}

func newProjects(given Options) *projects {
	return &projects{
		Finder: project.Finder{Validate: validate, Overlay: given.Overlay}, given: given,
		baselines: map[string]*Baseline{}, ledgers: map[*Baseline]*baseline.Ledger{}, checkers: map[likeFiles]*checker{},
	}
}

func (p *projects) find(name string) project.Member {
	if p.given.NoProject || name == "" || name == baseline.Unnamed {
		return project.Member{}
	}
	return p.Find(name)
}

// root returns the folder of the project that the working folder is in.
func (p *projects) root() (string, error) {
	if !p.given.NoProject {
		if here := p.Of(spelling.Real(".")); here != nil || p.Err() != nil {
			return spelling.Short(lo.FromPtr(here).Folder), p.Err()
		}
	}
	return "", errors.New("check takes at least one file or folder, or - for standard input, unless a " + project.FileName + " is in the working folder or above it")
}

func (p *projects) options(m project.Member) (Options, error) {
	opts := p.given
	opts.NoProject = true
	if err := p.Err(); err != nil || m.Project == nil {
		return opts, err
	}
	own, given := m.Settings(), opts.settings()
	if len(given.Targets) > 0 && validate(project.Settings{Targets: given.Targets, WaveSize: own.WaveSize}) != nil {
		own.WaveSize = 0 // it was meant for the targets that are overridden
	}
	opts = opts.with(own.Overridden(given))
	opts.WorkingDir = cmp.Or(opts.WorkingDir, spelling.Short(m.Folder)) // so that the result is the same from any folder
	if m.Baseline == "" || opts.Baseline != nil || opts.RecordBaseline {
		return opts, nil
	}
	path := spelling.Real(m.Baseline)
	if p.baselines[path] == nil {
		known, err := ReadBaseline(m.Baseline)
		if err != nil {
			return opts, fmt.Errorf("%w (%s names this baseline, and `siren check --write-baseline %s` writes it)", err, m.Name, m.Baseline)
		}
		p.baselines[path] = known
	}
	opts.Baseline = p.baselines[path]
	return opts, nil
}

// checker returns the one for a file. All that have the same baseline share its entries.
func (p *projects) checker(run *checker, name string) (*checker, error) {
	m := p.find(name)
	if m.Project == nil {
		return run, p.Err()
	}
	like := likeFiles{m.Project, fmt.Sprint(m.Sections())}
	if c := p.checkers[like]; c != nil {
		return c, nil
	}
	opts, err := p.options(m)
	if err != nil {
		return nil, err
	}
	c, err := newChecker(run.ctx, opts)
	if err != nil {
		return nil, &diag.Error{Location: diag.Location{File: m.Name}, Cause: fmt.Sprintf("for %s, %v", name, err), Err: err}
	}
	c.ledger = cmp.Or(run.ledger, p.ledgers[opts.Baseline], c.ledger)
	p.checkers[like], p.ledgers[opts.Baseline] = c, c.ledger
	return c, nil
}

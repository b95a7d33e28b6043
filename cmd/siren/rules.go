package main

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"
	"github.com/spf13/cobra"

	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/amdgpu/pass"
	"github.com/siren/siren/verify/check"
)

// ruleFlags say which rules apply, and what they may know of a launch.
type ruleFlags struct {
	profile   choice
	disabled  []string
	workgroup string
	lds       int
	noProject bool
	isGiven   func(flag string) bool
}

func (r *ruleFlags) register(command *cobra.Command) {
	r.profile.register(command, "profile", "which rules count: llvm22 is only what LLVM 22 guards against, and strict makes every known rule an error", "default", "llvm22", "strict")
	flags := command.Flags()
	flags.StringSliceVar(&r.disabled, "disable", nil, "turn off `RULES`: IDs, groups such as waitcnt, or patterns with *")
	flags.StringVar(&r.workgroup, "workgroup", "", "the size of a workgroup, as `X[,Y[,Z]]`, for kernels that do not state it")
	flags.IntVar(&r.lds, "lds", 0, "the `BYTES` of LDS that the launch adds to those of the descriptor")
	flags.BoolVar(&r.noProject, "no-project", false, "read no siren.toml")
	r.isGiven = flags.Changed
	complete(command, "disable", ruleIDs)
}

func (r *ruleFlags) options(in *inputFlags) (check.Options, error) {
	profile, profileErr := diag.ParseProfile(r.profile.value)
	launch, launchErr := r.launch()
	defines, definesErr := in.parseDefines()
	return check.Options{
		Targets: in.target.ids, WaveSize: in.target.WaveSize, IncludeDirs: in.includeDirs, Defines: defines,
		Launch: launch, Profile: profile, HasProfile: r.isGiven("profile"), Disable: r.disabled, NoProject: r.noProject,
	}, errors.Join(profileErr, launchErr, definesErr)
}

func (r *ruleFlags) launch() (pass.Launch, error) {
	launch := pass.Launch{LDS: r.lds, HasLDS: r.isGiven("lds")}
	if !r.isGiven("workgroup") {
		return launch, nil
	}
	launch.Workgroup = [3]int{1, 1, 1}
	for i, text := range strings.SplitN(r.workgroup, ",", len(launch.Workgroup)) {
		size, err := strconv.Atoi(strings.TrimSpace(text))
		if err != nil || size < 1 {
			return launch, fmt.Errorf("--workgroup %s: want X[,Y[,Z]], each at least 1", r.workgroup)
		}
		launch.Workgroup[i] = size
	}
	return launch, nil
}

func allRules() []*diag.Rule { return lo.Must(check.Rules()) }

func ruleIDs() []string {
	return lo.Map(allRules(), func(rule *diag.Rule, _ int) string { return rule.ID })
}

// sourceFlags say what standard input stands for, and which of an input's findings are known.
type sourceFlags struct {
	stdinName, baseline string
	noBaseline          bool
}

func (s *sourceFlags) register(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVar(&s.stdinName, "stdin-filename", "", "treat standard input as the file at `PATH`: for findings, includes, siren.toml and the baseline")
	flags.StringVar(&s.baseline, "baseline", "", "leave out the findings that are recorded in `FILE`")
	flags.BoolVar(&s.noBaseline, "no-baseline", false, "do not use the baseline that siren.toml names")
	command.MarkFlagsMutuallyExclusive("baseline", "no-baseline")
}

func (s *sourceFlags) apply(options *check.Options, paths []string) (err error) {
	if options.StdinName = s.stdinName; s.stdinName != "" && !slices.Contains(paths, standardStream) {
		return errors.New("--stdin-filename names standard input, so give - as the path")
	}
	switch {
	case s.noBaseline:
		options.Baseline = new(check.Baseline)
	case s.baseline == standardStream:
		options.Baseline, err = readPipedBaseline()
	case s.baseline != "":
		options.Baseline, err = check.ReadBaseline(s.baseline)
	}
	return err
}

func readPipedBaseline() (*check.Baseline, error) {
	name, text, err := readFile(standardStream)
	if err != nil {
		return nil, err
	}
	baseline, err := check.ParseBaseline(text)
	if err != nil {
		return nil, fileError(name, err)
	}
	return baseline, nil
}

package main

import (
	"errors"
	"fmt"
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
	isGiven   func(flag string) bool
}

func (r *ruleFlags) register(command *cobra.Command) {
	r.profile.register(command, "profile", "whose word to take where the sources of rules disagree", "default", "llvm22", "strict")
	flags := command.Flags()
	flags.StringSliceVar(&r.disabled, "disable", nil, "turn off `RULES`: IDs, groups such as waitcnt, or patterns with *")
	flags.StringVar(&r.workgroup, "workgroup", "", "the size of a workgroup, as `X[,Y[,Z]]`, for kernels that do not state it")
	flags.IntVar(&r.lds, "lds", 0, "the `BYTES` of LDS that the launch adds to those of the descriptor")
	r.isGiven = flags.Changed
	complete(command, "disable", ruleIDs)
}

func (r *ruleFlags) options(in *inputFlags) (check.Options, error) {
	profile, profileErr := diag.ParseProfile(r.profile.value)
	launch, launchErr := r.launch()
	defines, definesErr := in.parseDefines()
	return check.Options{
		Targets: in.target.ids, WaveSize: in.target.WaveSize, IncludeDirs: in.includeDirs, Defines: defines,
		Launch: launch, Profile: profile, Disable: r.disabled,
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

package main

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"
	"github.com/spf13/cobra"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/encoding"
)

// A choice is a flag that takes one of a few words. The first is its default.
type choice struct {
	words []string
	value string
}

func (c *choice) String() string { return c.value }
func (c *choice) Type() string   { return strings.Join(c.words, "|") }

func (c *choice) Set(word string) error {
	if word = strings.ToLower(word); !slices.Contains(c.words, word) {
		return fmt.Errorf("want one of %s%s", strings.Join(c.words, ", "), diag.Suggest(word, slices.Values(c.words)))
	}
	c.value = word
	return nil
}

func (c *choice) register(command *cobra.Command, name, usage string, words ...string) {
	c.words, c.value = words, words[0]
	command.Flags().Var(c, name, usage)
	complete(command, name, func() []string { return words })
}

func complete(command *cobra.Command, flag string, words func() []string) {
	cobra.CheckErr(command.RegisterFlagCompletionFunc(flag, completions(words)))
}

func completions(words func() []string) cobra.CompletionFunc {
	return func(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
		return words(), cobra.ShellCompDirectiveNoFileComp
	}
}

// targetFlags say which processor the code is for.
type targetFlags struct {
	amdgpu.TargetChoice // whole once validated
	ids                 []string
}

func (t *targetFlags) register(command *cobra.Command) {
	command.Flags().StringSliceVar(&t.ids, "mcpu", nil, "the `TARGET`, such as gfx942 or gfx90a:xnack-, where the input names none")
	command.Flags().Func("wave", "the wave `SIZE`, 32 or 64, where the input names none", t.setWaveSize)
	complete(command, "mcpu", amdgpu.Processors)
	complete(command, "wave", func() []string { return []string{"32", "64"} })
}

func (t *targetFlags) setWaveSize(text string) error {
	switch size, err := strconv.Atoi(text); {
	case err != nil || !slices.Contains([]int{0, 32, 64}, size):
		return fmt.Errorf("--wave takes 32 or 64, not %s", text)
	case t.WaveSize != 0 && t.WaveSize != size:
		return fmt.Errorf("--wave is already %d, and a run has one wave size", t.WaveSize)
	default:
		t.WaveSize = size
		return nil
	}
}

// validate refuses wrong flags once, before any file gets the blame.
func (t *targetFlags) validate() error {
	if ids := lo.Uniq(t.ids); len(ids) > 1 {
		return fmt.Errorf("--mcpu is given %d targets, %s, and only check and fix take more than one", len(ids), strings.Join(ids, " and "))
	}
	if t.ID = lo.FirstOrEmpty(t.ids); t.ID == "" {
		return nil
	}
	_, err := t.Resolve(amdgpu.TargetChoice{})
	return err
}

// required returns the target for a command whose input cannot name one.
func (t *targetFlags) required() (*amdgpu.Target, error) {
	if t.ID == "" {
		return nil, errors.New("no target: give one with --mcpu")
	}
	return t.Resolve(amdgpu.TargetChoice{})
}

// inputFlags say how to read an input.
type inputFlags struct {
	target      targetFlags
	includeDirs []string
	defines     []string
}

func (in *inputFlags) register(command *cobra.Command) {
	in.target.register(command)
	command.Flags().StringArrayVarP(&in.includeDirs, "include", "I", nil, "search `DIR` for .include files")
	command.Flags().StringArrayVarP(&in.defines, "define", "D", nil, "define an assembler symbol, as `NAME=VALUE`")
}

func (in *inputFlags) options() (encoding.Options, error) {
	defines, err := in.parseDefines()
	err = errors.Join(err, in.target.validate())
	return encoding.Options{Target: in.target.TargetChoice, IncludeDirs: in.includeDirs, Defines: defines}, err
}

func (in *inputFlags) parseDefines() (map[string]int64, error) {
	defines := map[string]int64{}
	for _, define := range in.defines {
		name, text, hasValue := strings.Cut(define, "=")
		if !hasValue {
			text = "1"
		}
		value, err := strconv.ParseInt(text, 0, 64)
		if err != nil || name == "" {
			return nil, fmt.Errorf("-D %s: want NAME=VALUE, with an integer value", define)
		}
		defines[name] = value
	}
	return defines, nil
}

package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"github.com/spf13/cobra"

	"github.com/siren/siren/encoding"
)

// editFlags say where an edited source goes.
type editFlags struct {
	output                string
	inPlace, diff, expand bool
}

func (e *editFlags) register(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVarP(&e.output, "output", "o", "", "write the result to `FILE` instead of standard output")
	flags.BoolVarP(&e.inPlace, "write", "w", false, "write the result back to the input")
	flags.BoolVar(&e.diff, "diff", false, "print a patch instead of the result")
	flags.BoolVar(&e.expand, "expand", false, "expand macros and includes, so that edits inside them can be written")
	command.MarkFlagsMutuallyExclusive("output", "write", "diff")
}

// An edit is a source on its way from the input to the output.
type edit struct {
	*encoding.Source
	editFlags
	options encoding.Options
}

func (e *editFlags) open(path string, flags *inputFlags) (*edit, error) {
	if e.inPlace && path == standardStream {
		return nil, errors.New("-w needs a file, not standard input")
	}
	options, err := flags.options()
	if err != nil {
		return nil, err
	}
	in, err := openInput(path)
	if err != nil {
		return nil, err
	}
	defer in.Close()
	options.Name = in.name
	source, err := encoding.ReadSource(in, in.Size(), options)
	if err != nil {
		return nil, withFlagHint(err)
	}
	return &edit{source, *e, options}, nil
}

func (e *edit) result() ([]byte, error) {
	if e.expand {
		return e.Expanded()
	}
	return e.Bytes()
}

// reread reads an edited text as its next reader will: only that proves that it says what was meant.
func (e *edit) reread(text []byte) (*encoding.Source, error) {
	options := e.options
	if e.output != "" && e.output != standardStream {
		options.Name = e.output
		options.IncludeDirs = append([]string{filepath.Dir(e.options.Name)}, options.IncludeDirs...)
	}
	source, err := encoding.ReadSource(bytes.NewReader(text), int64(len(text)), options)
	if err != nil {
		return nil, fmt.Errorf("the result cannot be read back, so it was not written: %w", err)
	}
	return source, nil
}

func (e *edit) write(result []byte) error {
	name := e.options.Name
	switch {
	case e.diff:
		if strings.Contains(name, " ") {
			name += "\t" // or patch would end the name at the space
		}
		_, err := os.Stdout.WriteString(udiff.Unified(name, name, string(e.Original()), string(result)))
		return err
	case e.inPlace && bytes.Equal(result, e.Original()):
		return nil // keep the time stamp, so that nothing is rebuilt
	case e.inPlace:
		return writeOutput(name, result)
	}
	return writeOutput(e.output, result)
}

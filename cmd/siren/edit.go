package main

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"
	"os"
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

func (e *editFlags) validate(path string) error {
	if e.inPlace && path == standardStream {
		return errors.New("-w needs a file, not standard input")
	}
	return nil
}

// read returns the name and the contents of the file that is to be edited.
func (e *editFlags) read(path string) (name string, data []byte, err error) {
	if err := e.validate(path); err != nil {
		return "", nil, err
	}
	return readFile(path)
}

func (e *editFlags) isForTerminal() bool {
	return !e.inPlace && isStandardOutput(e.output) && isTerminal(os.Stdout)
}

// save puts the result of editing a file where the flags say.
func (e *editFlags) save(name string, original, result []byte) error {
	switch {
	case e.diff:
		if strings.Contains(name, " ") {
			name += "\t" // or patch would end the name at the space
		}
		_, err := os.Stdout.WriteString(udiff.Unified(name, name, string(original), string(result)))
		return err
	case e.inPlace && bytes.Equal(result, original):
		return nil // keep the time stamp, so that nothing is rebuilt
	case e.inPlace:
		return writeOutput(name, result)
	}
	return writeOutput(e.output, result)
}

// An edit is a source on its way from the input to the output.
type edit struct {
	*encoding.Source
	editFlags
	name string
}

func (e *editFlags) open(path string, flags *inputFlags) (*edit, error) {
	options, err := flags.options()
	if err := cmp.Or(err, e.validate(path)); err != nil {
		return nil, err
	}
	in, err := openInput(path)
	if err != nil {
		return nil, err
	}
	defer in.Close()
	options.Name = in.Name
	source, err := encoding.ReadSource(in, in.Size(), options)
	if err != nil {
		return nil, withFlagHint(err)
	}
	return &edit{source, *e, options.Name}, nil
}

// result returns the edited text in pieces.
func (e *edit) result() ([]string, error) {
	if !e.expand {
		return e.Pieces()
	}
	text, err := e.Expanded()
	return []string{string(text)}, err
}

// write joins the pieces, and copies the original, only where the two must be compared.
func (e *edit) write(pieces []string) error {
	if e.diff || e.inPlace {
		return e.save(e.name, e.Original(), []byte(strings.Join(pieces, "")))
	}
	return streamOutput(e.output, func(w io.Writer) error {
		const bufferSize = 64 << 10
		out := bufio.NewWriterSize(w, bufferSize)
		for _, piece := range pieces {
			_, _ = out.WriteString(piece) // out keeps the error
		}
		return out.Flush()
	})
}

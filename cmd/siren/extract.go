package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/samber/lo"
	"github.com/spf13/cobra"

	"github.com/siren/siren/encoding/codeobject"
	"github.com/siren/siren/verify/check"
)

type extractCommand struct {
	target targetFlags
	folder string
}

func newExtractCommand() *cobra.Command {
	var c extractCommand
	command := &cobra.Command{
		Use:   "extract [flags] FILE -o FOLDER",
		Short: "Take the code objects out of a host program, a library or a bundle",
		Long: `Extract writes each code object of a binary to a file of its own, and prints its path.
The files are named after the input, their place among the objects, and their target.`,
		Example: "  siren extract --mcpu gfx942 librocrand.so -o objects",
		Args:    oneFile,
		RunE:    func(_ *cobra.Command, args []string) error { return c.run(args[0]) },
	}
	c.target.register(command)
	command.Flags().StringVarP(&c.folder, "output", "o", "", "the `FOLDER` to write to, which is made if it is missing")
	cobra.CheckErr(command.MarkFlagRequired("output"))
	return command
}

func (c *extractCommand) run(path string) error {
	if err := c.target.validate(); err != nil {
		return err
	}
	in, err := openInput(path)
	if err != nil {
		return err
	}
	defer in.Close()
	var unread []error
	count, base := 0, strings.Trim(filepath.Base(in.Name), "<>")
	for object, err := range codeobject.Objects(in, in.Size(), codeobject.Options{Name: in.Name, Target: c.target.TargetChoice}) {
		if err != nil {
			unread = append(unread, err)
			continue
		}
		count++
		if err := c.save(object, fmt.Sprintf("%s.%d.%s", base, count, strings.ReplaceAll(object.Target.String(), ":", "_"))); err != nil {
			return err
		}
	}
	return errors.Join(unread...)
}

func (c *extractCommand) save(object *codeobject.Object, name string) error {
	data, err := object.Bytes()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(c.folder, 0o777); err != nil {
		return fileError(c.folder, err)
	}
	path := filepath.Join(c.folder, name+lo.Ternary(object.IsLinked(), ".co", ".o"))
	if err := writeOutput(path, data); err != nil {
		return err
	}
	_, err = fmt.Println(check.Printable(path))
	return err
}

package report

import (
	"bufio"
	"bytes"
	"errors"

	"github.com/siren/siren/verify/internal/escape"
)

// A jsonArray prints the first field of an object one element at a time, so that no report has to fit in memory.
type jsonArray struct {
	out     *bufio.Writer
	opening string // the document up to the array's bracket
	indent  string // of the object
	started bool
	encoded bytes.Buffer
	err     error
}

func appendElement[Element any](a *jsonArray, element Element) {
	if a.started {
		a.opening = ","
	}
	a.started = true
	a.encoded.Reset()
	a.encoded.WriteString(a.opening + "\n" + a.indent + "    ")
	a.err = errors.Join(a.err, escape.AppendJSON(&a.encoded, a.indent+"    ", element))
	_, _ = a.out.Write(bytes.TrimSuffix(a.encoded.Bytes(), []byte("\n"))) // out keeps the error
}

// endObject closes the array, and prints the other fields of its object and then the rest of the document.
func endObject[Fields any](a *jsonArray, fields Fields, closing string) error {
	if a.started {
		a.opening = "\n" + a.indent + "  "
	}
	a.encoded.Reset()
	err := escape.AppendJSON(&a.encoded, a.indent, fields)
	_, _ = a.out.WriteString(a.opening + "]," + string(bytes.TrimPrefix(a.encoded.Bytes(), []byte("{"))) + closing)
	return errors.Join(a.err, err)
}

package annotate

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"io"

	"github.com/samber/lo"

	"github.com/siren/siren/verify/check"
	"github.com/siren/siren/verify/internal/escape"
)

// jsonVersion changes only when a field is removed or changes its meaning.
const jsonVersion = 1

// WriteJSON prints the listing as one object. Its member "check" is the report of `siren check`.
func (l *Listing) WriteJSON(w io.Writer) error {
	var report bytes.Buffer
	if err := l.Report.Write(&report, check.Style{Format: check.JSON}); err != nil {
		return err
	}
	document := struct {
		Version   int             `json:"version"`
		File      string          `json:"file"`
		Functions []*Function     `json:"functions"`
		Check     json.RawMessage `json:"check"`
	}{jsonVersion, l.Name, l.Functions[:0], report.Bytes()}
	out := bufio.NewWriter(w)
	err := writeAround(out, "", document, "functions", l.Functions, func(indent string, f *Function) error {
		bare := *f
		bare.Instructions = f.Instructions[:0]
		var encoded bytes.Buffer
		return writeAround(out, indent, &bare, "instructions", f.Instructions, func(indent string, in Instruction) error {
			encoded.Reset()
			err := escape.AppendJSON(&encoded, indent, &in)
			_, _ = out.Write(bytes.TrimSuffix(encoded.Bytes(), []byte("\n"))) // out keeps the error
			return err
		})
	})
	_ = out.WriteByte('\n')
	return cmp.Or(err, out.Flush())
}

// writeAround prints an object with elements in one of its arrays, which is empty. It has them printed one by one, since
// the whole text would take several times the memory of the listing.
func writeAround[Object, Element any](out *bufio.Writer, indent string, object Object, array string, elements []Element,
	write func(indent string, element Element) error,
) error {
	var encoded bytes.Buffer
	if err := escape.AppendJSON(&encoded, indent, object); err != nil {
		return err
	}
	// No string can pose as the key, since none holds a line break.
	key := "\n" + indent + `  "` + array + `": [`
	text := bytes.TrimSuffix(encoded.Bytes(), []byte("\n"))
	if len(elements) > 0 {
		start := bytes.Index(text, []byte(key)) + len(key)
		_, _ = out.Write(text[:start])
		for i, element := range elements {
			_, _ = out.WriteString(lo.Ternary(i > 0, ",\n", "\n") + indent + "    ")
			if err := write(indent+"    ", element); err != nil {
				return err
			}
		}
		_, _ = out.WriteString("\n" + indent + "  ")
		text = text[start:]
	}
	_, err := out.Write(text)
	return err
}

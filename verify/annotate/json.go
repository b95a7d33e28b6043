package annotate

import (
	"bytes"
	"encoding/json"
	"io"

	"github.com/siren/siren/verify/check"
	"github.com/siren/siren/verify/internal/escape"
)

// jsonVersion changes only when a field is removed or changes its meaning.
const jsonVersion = 1

// WriteJSON prints the listing as one object. Its member "check" is the report of `siren check`.
func (l *Listing) WriteJSON(w io.Writer) error {
	var report, out bytes.Buffer
	if err := l.Report.Write(&report, check.Style{Format: check.JSON}); err != nil {
		return err
	}
	document := struct {
		Version   int             `json:"version"`
		File      string          `json:"file"`
		Functions []*Function     `json:"functions"`
		Check     json.RawMessage `json:"check"`
	}{jsonVersion, l.Name, l.Functions, report.Bytes()}
	if err := escape.AppendJSON(&out, "", document); err != nil {
		return err
	}
	_, err := out.WriteTo(w)
	return err
}

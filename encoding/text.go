package encoding

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unsafe"

	"github.com/sourcegraph/conc/iter"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxTextSize bounds a text input, which is held in memory. The largest known sources have a few megabytes.
const maxTextSize = 256 << 20

// readAll returns a string because the readers would have to copy bytes.
// It reads parts side by side, since the time goes to the first touch of each page.
func readAll(r io.ReaderAt, size int64, opts Options) (string, error) {
	const partSize = 256 << 10
	switch {
	case size <= 0:
		return "", opts.failure(errors.New("the file is empty"))
	case size > maxTextSize:
		return "", opts.failure(fmt.Errorf("the file is larger than the limit of %d MiB for text", maxTextSize>>20))
	}
	text := make([]byte, size)
	parts := slices.Collect(slices.Chunk(text, partSize))
	lengths, errs := make([]int, len(parts)), make([]error, len(parts))
	iter.ForEachIdx(parts, func(i int, part *[]byte) { lengths[i], errs[i] = r.ReadAt(*part, int64(i)*partSize) })
	length := 0
	for i, err := range errs {
		if length += lengths[i]; errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return "", opts.failure(err)
		}
	}
	return unsafe.String(&text[0], length), nil // nothing else holds the bytes
}

// withoutByteOrderMark also converts UTF-16.
func withoutByteOrderMark(text string, opts Options) (string, error) {
	if !strings.HasPrefix(text, "\xff\xfe") && !strings.HasPrefix(text, "\xfe\xff") {
		return strings.TrimPrefix(text, "\uFEFF"), nil
	}
	text, _, err := transform.String(unicode.BOMOverride(transform.Nop), text)
	if err != nil {
		return "", opts.failure(err)
	}
	return text, nil
}

// A textInput is a text whose format is known.
type textInput struct {
	original        string
	lines           string // the same with line feeds, where its lines all end in a carriage return alone
	endsLinesWithCR bool
	format          format
}

func newTextInput(text string) textInput {
	in := textInput{original: text, lines: text, endsLinesWithCR: !strings.ContainsRune(text, '\n') && strings.ContainsRune(text, '\r')}
	if in.endsLinesWithCR {
		in.lines = strings.ReplaceAll(text, "\r", "\n")
	}
	in.format = detect(in.lines)
	return in
}

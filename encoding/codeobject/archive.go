package codeobject

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// The first bytes of a static library, and of a thin one, which has only the paths of its members.
const archiveMagic, thinMagic = "!<arch>\n", "!<thin>\n"

// An archive is a static library in the form of GNU, BSD or Windows.
type archive struct {
	data      *io.SectionReader
	isThin    bool
	offset    int64 // of the next member
	longNames *io.SectionReader
}

// walkArchive reads the members of a static library.
func (w *walker) walkArchive(data *io.SectionReader) error {
	a := archive{data: data, isThin: hasMagic(data, thinMagic), offset: int64(len(archiveMagic)), longNames: inMemory(nil)}
	if a.isThin && w.depth > 0 {
		return errors.New("it is a thin library within another file")
	}
	named := map[string]bool{}
	for a.offset < data.Size() {
		start := a.offset
		name, member, err := a.next()
		switch {
		case err != nil:
			// What follows the damage may still be whole.
			if err := w.report(fmt.Sprintf("the static library at offset %#x", start), err); err != nil {
				return err
			}
			return w.search(data, start)
		case name == "" || a.isThin && named[name]:
			continue
		case a.isThin:
			named[name] = true
			member, err = readMember(w.Name, name)
		}
		if err == nil {
			err = w.walkNested(member)
		}
		if err := w.report(fmt.Sprintf("the member %q", name), err); err != nil {
			return err
		}
	}
	return nil
}

// next returns a member, with no name if it is one of the library's own tables.
func (a *archive) next() (name string, content *io.SectionReader, err error) {
	const headerSize, nameEnd, sizeStart, sizeEnd = 60, 16, 48, 58
	errDamaged := errors.New("it is cut off or inconsistent")
	header := string(headOf(rest(a.data, a.offset)))
	name = strings.TrimRight(header[:nameEnd], " ")
	size, err := strconv.ParseUint(strings.TrimSpace(header[sizeStart:sizeEnd]), 10, 64)
	isTable := name == "/" || name == "//" || name == "/SYM64/" || name == "/<ECSYMBOLS>/"
	if a.isThin && !isTable {
		size = 0
	}
	if err != nil || !fits(uint64(a.offset+headerSize), size, uint64(a.data.Size())) {
		return "", nil, errDamaged
	}
	content = section(a.data, uint64(a.offset+headerSize), size)
	a.offset += headerSize + int64(size+size%2)
	if name == "//" {
		a.longNames = content
	}
	if isTable {
		return "", nil, nil
	}
	if length, err := strconv.ParseUint(strings.TrimPrefix(name, "#1/"), 10, 32); err == nil && name[0] == '#' {
		name, content = firstName(section(content, 0, length)), rest(content, int64(length))
	} else if offset, err := strconv.ParseUint(strings.TrimPrefix(name, "/"), 10, 32); err == nil && name[0] == '/' {
		name = firstName(rest(a.longNames, int64(offset)))
	}
	return cmp.Or(strings.TrimSuffix(name, "/"), "?"), content, nil
}

func firstName(names *io.SectionReader) string {
	const maxPath = 1 << 12
	text, _ := io.ReadAll(section(names, 0, maxPath)) // a name serves only for messages and paths, which then fail
	if end := bytes.IndexAny(text, "\x00\n"); end >= 0 {
		text = text[:end]
	}
	return string(text)
}

// readMember reads a member of a thin library whole, since its objects outlive the walk.
func readMember(library, path string) (*io.SectionReader, error) {
	if !filepath.IsAbs(path) {
		path = filepath.Join(filepath.Dir(library), path)
	}
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular() || info.Size() > maxExpanded:
		return nil, fmt.Errorf("it is not a regular file of at most %d bytes", maxExpanded)
	case info.Size() == 0:
		return inMemory(nil), nil
	}
	content, err := os.ReadFile(path)
	return inMemory(content), err
}

package codeobject

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"maps"

	"github.com/siren/siren/amdgpu/launch"
	"github.com/siren/siren/encoding/codeobject/objfile"
	"github.com/siren/siren/encoding/internal/metadata"
)

// The kinds of note that belong to the owner "AMD".
const (
	isaNote          = 3
	yamlNote         = 10 // HSA's metadata in version 2
	palRegistersNote = 12
)

// findNotes returns the content of each note of a kind.
func findNotes(file *elf.File, owner string, kind uint32) [][]byte {
	var found [][]byte
	var end uint64
	for _, section := range file.Sections {
		if section.Type != elf.SHT_NOTE || section.Offset < end { // sections that overlap would multiply the work
			continue
		}
		end = section.Offset + section.Size
		notes := make([]byte, section.Size)
		n, _ := section.ReadAt(notes, 0)
		found = appendNotes(found, notes[:n], owner, kind)
	}
	return found
}

func appendNotes(found [][]byte, notes []byte, owner string, kind uint32) [][]byte {
	padded := func(size uint32) uint64 { return (uint64(size) + 3) &^ 3 }
	for {
		var header struct{ OwnerSize, ContentSize, Kind uint32 }
		n, err := binary.Decode(notes, binary.LittleEndian, &header)
		start := uint64(n) + padded(header.OwnerSize)
		if err != nil || start > uint64(len(notes)) {
			return found
		}
		// A note that is cut off is returned as far as it goes, so that its reader says so.
		content := notes[start:]
		if header.Kind == kind && string(bytes.TrimRight(notes[n:start], "\x00")) == owner {
			found = append(found, content[:min(uint64(header.ContentSize), uint64(len(content)))])
		}
		notes = content[min(padded(header.ContentSize), uint64(len(content))):]
	}
}

// readMetadata joins all notes, of which a linked object has one for each of its sources.
func (o *Object) readMetadata() (*metadata.Document, error) {
	forms := []struct {
		owner string
		kind  uint32
		read  func([]byte) (*metadata.Document, error)
	}{
		{"AMDGPU", objfile.MetadataNote, metadata.Decode},
		{"AMD", yamlNote, func(text []byte) (*metadata.Document, error) {
			return metadata.Parse(string(bytes.TrimRight(text, "\x00")))
		}},
		{"AMD", palRegistersNote, func(content []byte) (*metadata.Document, error) {
			pairs := make([]uint32, len(content)/4)
			_, err := binary.Decode(content, binary.LittleEndian, pairs)
			return metadata.FromRegisters(pairs), err
		}},
	}
	all := &metadata.Document{Kernels: map[string]*launch.Metadata{}}
	for _, form := range forms {
		notes := findNotes(o.file, form.owner, form.kind)
		for _, note := range notes {
			d, err := form.read(note)
			if err != nil {
				return nil, err
			}
			maps.Copy(all.Kernels, d.Kernels)
			all.Shaders = append(all.Shaders, d.Shaders...)
		}
		if len(notes) > 0 {
			break
		}
	}
	return all, nil
}

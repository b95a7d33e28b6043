package baseline

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/samber/lo"

	"github.com/siren/siren/verify/check/internal/spelling"
)

// Unnamed is what standard input is called, which is in no folder.
const Unnamed = "<stdin>"

// In returns the ledger as one that is kept in a real folder, from which its entries name their files.
func (b *Ledger) In(folder string) *Ledger {
	return &Ledger{counts: b.counts, functions: b.functions, files: b.files, revision: b.revision, folder: folder, isRecording: b.isRecording}
}

// portableName returns the one name that a file has, however its path is spelt.
func (b *Ledger) portableName(path string) string {
	if path == Unnamed || path == "" {
		return spelt(path)
	}
	folder := lo.CoalesceOrEmpty(b.folder, spelling.Real("."))
	paths := slices.Collect(spelling.All(path))
	for _, path := range paths {
		if name, isInside := spelling.Below(folder, path); isInside {
			return spelt(name)
		}
	}
	// A baseline outside of a checkout also serves another checkout of the same code.
	if checkout := checkoutOf(paths[0]); checkout != "" {
		if _, isInside := spelling.Below(checkout, folder); !isInside {
			folder = checkout
		}
	}
	name, _ := spelling.Below(folder, paths[0])
	return spelt(name)
}

// checkoutOf returns the outermost folder of a Git checkout that holds a file, or "".
func checkoutOf(path string) (checkout string) {
	for folder := range spelling.Folders(filepath.Dir(path)) {
		if _, err := os.Lstat(filepath.Join(folder, ".git")); err == nil {
			checkout = folder
		}
	}
	return checkout
}

// entryName returns the name under which a ledger that was read has a file.
func (b *Ledger) entryName(path string) string {
	name, isKnown := b.names[path]
	if isKnown {
		return name
	}
	if name = b.portableName(path); b.revision < portableRevision && !b.files[name] {
		name, _ = lo.Find(b.formerNames(path), func(name string) bool { return b.files[name] })
	}
	b.names[path] = name
	return name
}

// formerNames returns how a command may have spelt a file, which is all that earlier revisions recorded.
// It most likely ran where this one does, or in the baseline's folder or above it.
func (b *Ledger) formerNames(path string) []string {
	here, resolved := spelling.Real("."), spelling.Real(path)
	names := []string{spelt(path), spelt(resolved)}
	for _, folder := range slices.AppendSeq([]string{here}, spelling.Folders(lo.CoalesceOrEmpty(b.folder, here))) {
		name, _ := spelling.Below(folder, resolved)
		names = append(names, spelt(name))
	}
	return names
}

package main

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A job is a file to check.
type job struct {
	path       string
	size       int64
	isSearched bool // found in a folder, not named by the user
	err        error
}

// searchedExtensions are those of the files that are checked in a folder. Included files are checked where they are used.
const searchedExtensions = ".s .asm .amdgcn .isa .mir .dis .disasm .lst .o .a .co .hsaco .so .hipfb .elf .out"

// findJobs lists the named files and those in the named folders.
func findJobs(paths []string) []job {
	var jobs []job
	for _, path := range paths {
		switch info, err := os.Stat(path); {
		case path == standardStream || err != nil:
			jobs = append(jobs, job{path: path})
		case info.IsDir():
			jobs = append(jobs, searchFolder(path)...)
		default:
			jobs = append(jobs, job{path: path, size: info.Size()})
		}
	}
	return jobs
}

func searchFolder(folder string) []job {
	var jobs []job
	extensions := strings.Fields(searchedExtensions)
	// Every error becomes a job, so the walk itself cannot fail.
	_ = fs.WalkDir(os.DirFS(folder), ".", func(name string, entry fs.DirEntry, err error) error {
		path := filepath.Join(folder, name)
		switch {
		case err != nil:
			jobs = append(jobs, job{err: fileError(path, err)})
		case entry.IsDir() && name != "." && strings.HasPrefix(entry.Name(), "."):
			return fs.SkipDir
		case slices.Contains(extensions, strings.ToLower(filepath.Ext(name))), isVersionedLibrary(entry):
			if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
				jobs = append(jobs, job{path: path, size: info.Size(), isSearched: true})
			}
		}
		return nil
	})
	if len(jobs) == 0 {
		return []job{{err: fileError(folder, fmt.Errorf("the folder has no file that ends in one of %s", searchedExtensions))}}
	}
	return jobs
}

func isVersionedLibrary(entry fs.DirEntry) bool {
	return entry.Type().IsRegular() && strings.Contains(entry.Name(), ".so.")
}

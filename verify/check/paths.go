package check

import (
	"cmp"
	"errors"
	"os"

	"github.com/samber/lo"

	"github.com/siren/siren/encoding"
	"github.com/siren/siren/verify/check/internal/baseline"
	"github.com/siren/siren/verify/check/internal/ordered"
	"github.com/siren/siren/verify/check/internal/search"
	"github.com/siren/siren/verify/check/internal/spelling"
)

// A job is a file to check.
type job struct {
	search.File
	name       string
	isSearched bool // found in a folder, not named by the user
	checker    *checker
}

func (c *checker) findJobs(paths []string) (jobs []job, err error) {
	p := newProjects(c.Options)
	if len(paths) == 0 {
		root, err := p.root()
		if err != nil {
			return nil, err
		}
		paths = []string{root}
	}
	for _, path := range paths {
		switch info, err := os.Stat(path); {
		case path == "-" && c.Stdin != nil:
			jobs = append(jobs, job{File: search.File{Path: path}, name: cmp.Or(c.StdinName, baseline.Unnamed)})
		case err != nil:
			jobs = append(jobs, job{File: search.File{Path: path}, name: path})
		case info.IsDir():
			for _, file := range search.Folder(path, lo.Ternary[search.Guide](c.NoProject, nil, p)) {
				jobs = append(jobs, job{File: file, name: file.Path, isSearched: true})
			}
		default:
			jobs = append(jobs, job{File: search.File{Path: path, Size: info.Size()}, name: path})
		}
	}
	if len(paths) > 1 { // or a file that is named twice would use up its baseline
		jobs = lo.UniqBy(jobs, func(j job) search.File { return search.File{Path: spelling.Real(j.Path), Err: j.Err} })
	}
	for i := range jobs {
		if jobs[i].checker, err = p.checker(c, jobs[i].name); err != nil {
			return nil, err
		}
	}
	return jobs, p.Err()
}

func (c *checker) checkPaths(paths []string, emit func(*outcome)) error {
	jobs, err := c.findJobs(paths)
	if err != nil {
		return err
	}
	meter := progress{tell: c.Progress, total: lo.SumBy(jobs, func(j job) int64 { return j.Size })}
	isAllPassedOver := true
	ordered.Stream(jobs, func(j job, emit func(*outcome)) { j.checker.checkFile(j, &meter, emit) }, func(o *outcome) {
		isAllPassedOver = isAllPassedOver && o.Files+len(o.unreadable) == 0
		emit(o)
	})
	if isAllPassedOver {
		emit(&outcome{unreadable: []error{errors.New("found no AMDGPU code to check")}})
	}
	return nil
}

func (c *checker) checkFile(j job, meter *progress, emit func(*outcome)) {
	if j.Err != nil || c.ctx.Err() != nil {
		emit(&outcome{unreadable: []error{errors.Join(j.Err, c.ctx.Err())}})
		return
	}
	file, err := encoding.Open(j.Path, c.Stdin)
	if err != nil {
		emit(&outcome{unreadable: []error{err}})
		return
	}
	defer file.Close()
	metered := &meteredFile{file: file, progress: meter}
	metered.left.Store(j.Size)
	defer metered.count(j.Size) // whatever was skipped
	c.checkInput(input{ReaderAt: metered, name: j.name, size: file.Size(), isSearched: j.isSearched}, emit)
}

package check

import (
	"io"
	"sync/atomic"
)

// A progress counts the bytes of input that have been dealt with.
type progress struct {
	tell  func(done, total int64) // may be nil
	total int64
	done  atomic.Int64
}

// A meteredFile adds what is read of it to a progress, which thus also moves within one large library.
type meteredFile struct {
	file io.ReaderAt
	*progress
	left atomic.Int64
}

func (m *meteredFile) ReadAt(buffer []byte, offset int64) (int, error) {
	n, err := m.file.ReadAt(buffer, offset)
	m.count(int64(n))
	return n, err
}

func (m *meteredFile) count(bytes int64) {
	if m.tell != nil {
		leftBefore := m.left.Add(-bytes) + bytes
		m.tell(m.done.Add(max(min(bytes, leftBefore), 0)), m.total)
	}
}

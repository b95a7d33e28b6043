package amdgpu

// A StackObject is a piece of a function's frame. Its sizes are in bytes, for each lane.
type StackObject struct {
	Size, Align int64
	Offset      int64 // from the start of the frame, once that is laid out
	IsSpill     bool  // it holds a saved register, so no pointer of the program can reach it
	ID          StackID
}

// A StackID says where a stack object is kept.
type StackID uint8

// The stack IDs.
const (
	ScratchStack   StackID = iota // in scratch memory
	SGPRSpillStack                // in the lanes of a VGPR
)

// IsFixed reports whether the caller has placed the object, as it does an argument.
func (s StackSlot) IsFixed() bool { return s < 0 }

// NewStackSlot adds an object to the function's frame.
func (f *Function) NewStackSlot(object StackObject) StackSlot {
	if f.Stack == nil {
		f.Stack = map[StackSlot]StackObject{}
	}
	for slot := StackSlot(len(f.Stack)); ; slot++ {
		if _, taken := f.Stack[slot]; !taken {
			f.Stack[slot] = object
			return slot
		}
	}
}

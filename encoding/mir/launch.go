package mir

import (
	"strconv"
	"strings"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/feature"
	"github.com/siren/siren/amdgpu/launch"
)

// inputKeys has the keys of argumentInfo that stand for a field of the descriptor, in the order of their registers.
var inputKeys = [...]struct {
	key   string
	field launch.Field
}{
	{"privateSegmentBuffer", launch.PrivateSegmentBuffer}, {"dispatchPtr", launch.DispatchPointer}, {"queuePtr", launch.QueuePointer},
	{"kernargSegmentPtr", launch.KernargPointer}, {"dispatchID", launch.DispatchID}, {"flatScratchInit", launch.FlatScratchInit},
	{"privateSegmentSize", launch.PrivateSegmentSizeSGPR},
	{"workGroupIDX", launch.WorkgroupIDX}, {"workGroupIDY", launch.WorkgroupIDY}, {"workGroupIDZ", launch.WorkgroupIDZ},
	{"workGroupInfo", launch.WorkgroupInfo}, {"privateSegmentWaveByteOffset", launch.PrivateSegment},
}

// readLaunch returns what the compiler has settled of a kernel's descriptor, or nil if the text does not say.
func (r *reader) readLaunch() *launch.Descriptor {
	info, _ := r.section("machineFunctionInfo")
	if r.f.Kind != amdgpu.Kernel || !strings.Contains(r.src.slice(info), "argumentInfo:") {
		return nil
	}
	d := launch.New(r.f.Target)
	if !r.readInputs(d, info) {
		return nil
	}
	// The size of the arguments waits for the hidden ones, and the counts of registers for the code.
	for _, field := range []launch.Field{launch.KernargSize, launch.VGPRBlocks, launch.SGPRBlocks, launch.AccumOffset} {
		d.Forget(field)
	}
	frame, _ := r.section("frameInfo")
	if r.numberIn(info, "dynLDSAlign") > 1 || d.Set(launch.GroupSegmentSize, r.numberIn(info, "ldsSize")) != nil {
		d.Forget(launch.GroupSegmentSize)
	}
	stack, _ := r.section("stack")
	isSettled := r.valueIn(frame, "isCalleeSavedInfoValid") == "true" && r.valueIn(frame, "hasCalls") != "true" &&
		!strings.Contains(r.src.slice(stack), "variable-sized")
	if !isSettled || d.Set(launch.PrivateSegmentSize, r.numberIn(frame, "stackSize")) != nil {
		d.Forget(launch.PrivateSegmentSize)
	}
	return d
}

// attachWorkgroupSize gives a kernel's launch the one part of the metadata that no later pass changes.
func (f *File) attachWorkgroupSize(function *amdgpu.Function) {
	if function == nil || function.Provided == nil {
		return
	}
	name := function.Name
	function.Provided.SetMetadata(func() (*launch.Metadata, error) {
		m, ir := launch.NewMetadata(), f.ir()
		m.RequiredWorkgroupSize = ir.requiredSize(ir.functions[name])
		return m, nil
	})
}

// requiredSize returns zeros if the kernel may have workgroups of any shape.
func (m *irModule) requiredSize(f irFunction) (size [3]int) {
	copy(size[:], m.node(f.header, "!reqd_work_group_size "))
	return size
}

// readInputs sets the fields that enable registers, and reports whether they put each where the text has it.
func (r *reader) readInputs(d *launch.Descriptor, info span) bool {
	t, stated := r.f.Target, map[launch.Field]amdgpu.Reg{}
	values := map[launch.Field]int{launch.PreloadLength: r.numberIn(info, "numKernargPreloadSGPRs"), launch.WorkgroupIDX: 0}
	for _, input := range inputKeys {
		reg, isStated := amdgpu.LookupMIRReg(r.valueIn(info, input.key))
		if !isStated {
			continue
		}
		stated[input.field], values[input.field] = reg, 1
		if _, isCounted := values[launch.UserSGPRs]; input.field >= launch.WorkgroupIDX && !isCounted {
			values[launch.UserSGPRs] = reg.Number()
		}
	}
	// What takes no SGPR is not listed, so the code may have it.
	if t.Has(feature.ArchitectedSGPRs) {
		values[launch.WorkgroupIDX], values[launch.WorkgroupIDY], values[launch.WorkgroupIDZ] = 1, 1, 1
	}
	if t.Has(feature.ArchitectedFlatScratch) {
		values[launch.PrivateSegment] = 1
	}
	for dimension, key := range []string{"workItemIDX", "workItemIDY", "workItemIDZ"} {
		if r.valueIn(info, key) != "" {
			values[launch.WorkItemIDs] = dimension
		}
	}
	for field := range launch.Fields(t) {
		if value, isGiven := values[field]; isGiven && d.Set(field, value) != nil {
			return false
		}
	}
	return len(stated) == lo.CountBy(t.LaunchInputs(d), func(input amdgpu.LaunchInput) bool { return stated[input.Field] == input.Reg })
}

// valueIn returns the first scalar under a key, at any depth of a part of the source. It is empty if there is no such key.
func (r *reader) valueIn(part span, key string) string {
	if at := strings.Index(r.src.slice(part), " "+key+":"); at >= 0 {
		for f := range r.src.fields(span{part.start + at, part.end}) {
			return f.value
		}
	}
	return ""
}

func (r *reader) numberIn(part span, key string) int {
	value, _ := strconv.Atoi(r.valueIn(part, key))
	return value
}

package flow

import (
	"maps"
	"slices"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
)

// findSubroutines sets [amdgpu.Block.Subroutine], once the function has its blocks.
func (s *search) findSubroutines() {
	holders, before := map[int32][]*visit{}, map[*visit][]*visit{}
	for _, v := range s.visits {
		for _, link := range v.links {
			holders[link] = append(holders[link], v)
		}
		for _, next := range v.next {
			before[next] = append(before[next], v)
		}
	}
	if len(holders) == 0 {
		return
	}
	blocks := s.blocksByStart()
	for _, link := range slices.Sorted(maps.Keys(holders)) {
		isSharedReturn := func(v *visit, _ int) bool { return v.through == link && len(s.targets[v.end-1]) > len(v.next) }
		returns := lo.Filter(holders[link], isSharedReturn)
		if caller := lo.LastOrEmpty(blocks[s.blockStart(int(link)-1)]); len(returns) > 0 && caller.Subroutine == nil {
			caller.Subroutine = bodyOf(link, returns, before, blocks)
			addDeadEnds(caller.Subroutine, holders[link], blocks)
		}
	}
}

// blocksByStart returns the blocks that start at each index. All but the last are empty.
func (s *search) blocksByStart() map[int][]*amdgpu.Block {
	blocks, start := map[int][]*amdgpu.Block{}, 0
	for _, b := range s.function.Blocks {
		blocks[start] = append(blocks[start], b)
		start += len(b.Insts)
	}
	return blocks
}

// bodyOf returns the blocks that lead to some returns while a return address is held.
func bodyOf(link int32, returns []*visit, before map[*visit][]*visit, blocks map[int][]*amdgpu.Block) map[amdgpu.BlockID][]amdgpu.BlockID {
	body, seen := map[amdgpu.BlockID][]amdgpu.BlockID{}, lo.Keyify(returns)
	for queue := slices.Clone(returns); len(queue) > 0; queue = queue[1:] {
		v := queue[0]
		for _, b := range blocks[v.start] {
			if !lo.HasKey(body, b.ID) {
				body[b.ID] = nil
			}
		}
		if last := lo.LastOrEmpty(blocks[v.start]); v.through == link {
			body[last.ID] = lo.Union(body[last.ID], lo.Map(v.next, func(to *visit, _ int) amdgpu.BlockID { return blocks[to.start][0].ID }))
		}
		for _, earlier := range before[v] {
			if !lo.HasKey(seen, earlier) && slices.Contains(earlier.links, link) {
				seen[earlier], queue = struct{}{}, append(queue, earlier)
			}
		}
	}
	return body
}

// addDeadEnds adds the blocks to which a branch of the body leads, but never for this caller.
func addDeadEnds(body map[amdgpu.BlockID][]amdgpu.BlockID, visits []*visit, blocks map[int][]*amdgpu.Block) {
	visited := lo.KeyBy(visits, func(v *visit) int { return v.start })
	for _, v := range visits {
		for _, start := range v.considered {
			if !lo.HasKey(visited, start) && len(blocks[start]) > 0 && lo.HasKey(body, blocks[v.start][0].ID) {
				body[blocks[start][0].ID] = []amdgpu.BlockID{}
			}
		}
	}
}

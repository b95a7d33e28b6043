package diag

import (
	"fmt"
	"iter"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Suggest returns `; did you mean "x"?` for the known name nearest to a mistyped one, or "" if none is near.
func Suggest(name string, known iter.Seq[string]) string {
	const longestName = 100
	if len(name) > longestName {
		return ""
	}
	name = strings.ToLower(name)
	best, limit := "", max(len(name)/4, 1)
	for candidate := range known {
		if distance := levenshtein.ComputeDistance(name, strings.ToLower(candidate)); distance <= limit {
			best, limit = candidate, distance-1
		}
	}
	if best == "" {
		return ""
	}
	return fmt.Sprintf("; did you mean %q?", best)
}

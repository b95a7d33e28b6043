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

// Counted returns a number of things for a message, such as "1 word" or "2 words". The noun's plural must add an s.
func Counted(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

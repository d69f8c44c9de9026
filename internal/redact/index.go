package redact

import (
	"encoding/binary"
	"maps"
	"math/bits"
	"slices"
	"sort"
)

// index finds patterns in text. It never changes, and a nil index finds none.
//
// A bit filter over each pattern's first four bytes rules out nearly every
// position with one multiplication, however many patterns there are.
type index struct {
	filter []uint64
	shift  int
	sorted []string
	scopes []scope
}

func newIndex(all patterns) *index {
	width := max(12, bits.Len(uint(len(all)))+8)
	x := &index{filter: make([]uint64, 1<<width/64), shift: 32 - width, sorted: slices.Sorted(maps.Keys(all))}
	for _, pattern := range x.sorted {
		x.scopes = append(x.scopes, all[pattern])
		slot := hash([]byte(pattern[:minValue])) >> x.shift
		x.filter[slot/64] |= 1 << (slot % 64)
	}
	return x
}

func hash(text []byte) uint32 {
	const goldenRatio = 0x9e3779b1
	return binary.LittleEndian.Uint32(text) * goldenRatio
}

// next returns the first match that starts at or after from, and of those the longest.
func (x *index) next(text []byte, from int) (start, end int, found bool) {
	if x == nil {
		return 0, 0, false
	}
	filter, shift := x.filter, uint(x.shift)%32
	for i := from; i+minValue <= len(text); i++ {
		if slot := hash(text[i:i+minValue]) >> shift; filter[slot/64]&(1<<(slot%64)) == 0 {
			continue
		}
		if length := x.longestAt(text, i); length > 0 {
			return i, i + length, true
		}
	}
	return 0, 0, false
}

// longestAt returns the length of the longest match at text[start], or 0. A
// pattern that is a prefix of the text sorts no later than it, and is also a
// prefix of every pattern in between.
func (x *index) longestAt(text []byte, start int) int {
	rest := text[start:min(len(text), start+MaxPattern)]
	for len(rest) >= minValue {
		i := sort.Search(len(x.sorted), func(i int) bool { return x.sorted[i] > string(rest) }) - 1
		if i < 0 {
			break
		}
		pattern := x.sorted[i]
		shared := sharedPrefix(pattern, rest)
		switch {
		case shared < len(pattern):
			rest = rest[:shared]
		case x.scopes[i] == anywhere || standsAlone(text, start, start+shared):
			return shared
		default:
			rest = rest[:shared-1]
		}
	}
	return 0
}

func sharedPrefix(pattern string, text []byte) int {
	if len(pattern) <= len(text) && pattern == string(text[:len(pattern)]) {
		return len(pattern)
	}
	n := 0
	for n < len(text) && pattern[n] == text[n] {
		n++
	}
	return n
}

// standsAlone reports whether text[start:end] is not part of a longer word or
// number. The letter of a short option, as in mysql's -pSECRET, does not count.
func standsAlone(text []byte, start, end int) bool {
	afterOption := start >= 2 && text[start-2] == '-'
	joinsLeft := start > 0 && isAlphanumeric(text[start-1]) && isAlphanumeric(text[start]) && !afterOption
	joinsRight := end < len(text) && isAlphanumeric(text[end-1]) && isAlphanumeric(text[end])
	return !joinsLeft && !joinsRight
}

func isAlphanumeric(b byte) bool {
	return b >= '0' && b <= '9' || b >= 'a' && b <= 'z' || b >= 'A' && b <= 'Z'
}

// appendMasked appends text[:n] with one Mark for each run of matches. Matches may end after n.
func (x *index) appendMasked(dst, text []byte, n int) []byte {
	done, marked := 0, false
	for from := 0; ; {
		start, end, found := x.next(text, from)
		if !found || start >= n {
			return append(dst, text[min(done, n):n]...)
		}
		if start > done || !marked {
			dst = append(append(dst, text[done:start]...), Mark...)
		}
		done, marked, from = max(done, end), true, start+1
	}
}

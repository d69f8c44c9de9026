package bundle

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"
)

// Digest returns 12 hex digits that stand for texts.
func Digest(texts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(texts, "\x00")))
	return hex.EncodeToString(sum[:6])
}

// Element makes one path element of a name, for every store and file system. A name
// that must change gets a digest, so that it stays distinct.
func Element(name string) string {
	const longest = 200
	safe := strings.Map(func(r rune) rune {
		if r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9' || strings.ContainsRune("._- ", r) {
			return r
		}
		return '_'
	}, name)
	safe = strings.Trim(safe[:min(len(safe), longest)], ". ")
	if safe == name && name != "" {
		return name
	}
	return safe + "-" + Digest(name)
}

// Path joins names as elements. Empty ones are left out.
func Path(names ...string) string {
	var elements []string
	for _, name := range names {
		if name != "" {
			elements = append(elements, Element(name))
		}
	}
	return strings.Join(elements, "/")
}

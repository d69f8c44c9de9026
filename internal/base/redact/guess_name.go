package redact

import (
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
)

// Secrecy is what a name says of its value.
type Secrecy int

// The grades of secrecy, in rising order.
const (
	Public Secrecy = iota
	// Likely is a single word that prose uses too, as in "bad token: expired".
	Likely
	Certain
)

const maxName = 128

func wordSet(words string) sets.Set[string] { return sets.New(strings.Fields(words)...) }

var (
	// passwordEnds and secretEnds count at the end of a word, as in PGPASSWORD.
	passwordEnds = []string{
		"password", "passwd", "passphrase", "pwd", "apikey", "accesskey", "secretkey", "privatekey",
		"authorization", "cookie",
	}
	secretEnds = []string{"secret", "token", "credential", "credentials"}
	// lastWords count only as the whole last word.
	lastWords = wordSet("pass auth sig signature requirepass masterauth")
	// keyKinds make a secret of the word "key" that follows.
	keyKinds = wordSet(`api access private account encryption signing master license shared client auth storage
		sas ssh app session subscription tls`)
	// aboutWords end a name that only tells about a secret, as in secretName.
	aboutWords = wordSet(`name names namespace file path dir ref refs id type kind ttl count length size
		seconds timeout expiry expiration policy mode url uri endpoint host port address field enabled required
		method provider version user username authentication webhook`)
)

// IsSecretName reports whether a variable, field or option of that name holds a secret.
func IsSecretName(name string) bool { return SecrecyOf([]byte(name)) != Public }

// SecrecyOf grades a name by its words, however they are joined. It is the widest guess.
func SecrecyOf(name []byte) Secrecy {
	if len(name) > maxName {
		name = name[len(name)-maxName:]
	}
	var lower [maxName]byte
	for i, b := range name {
		lower[i] = b
		if isUpper(b) {
			lower[i] = b | 0x20
		}
	}
	verdict, count := Public, 0
	var word, previous []byte
	for start := 0; start < len(name); {
		if !isLetter(name[start]) {
			start++
			continue
		}
		end := wordEnd(name, start)
		previous, word, start = word, lower[start:end], end
		count++
		switch {
		case endsWithAny(word, passwordEnds), string(word) == "key" && keyKinds.Has(string(previous)):
			verdict = Certain
		case endsWithAny(word, secretEnds):
			verdict = max(verdict, Likely)
		}
	}
	// nginx's proxy_pass is an address.
	if lastWords.Has(string(word)) && string(previous) != "proxy" {
		verdict = max(verdict, Likely)
	}
	switch {
	case string(previous) == "notify" && string(word) == "url":
		// The path of Davit's own webhook is its credential.
		return Certain
	case verdict == Public || aboutWords.Has(string(word)):
		return Public
	case count > 1:
		return Certain
	}
	return verdict
}

// wordEnd splits at other characters and at camel humps: AWSAccessKey has three words.
func wordEnd(name []byte, start int) int {
	end := start + 1
	for ; end < len(name) && isLetter(name[end]); end++ {
		beforeLower := end+1 < len(name) && isLetter(name[end+1]) && !isUpper(name[end+1])
		if isUpper(name[end]) && (!isUpper(name[end-1]) || beforeLower) {
			break
		}
	}
	return end
}

func endsWithAny(word []byte, ends []string) bool {
	for _, end := range ends {
		if len(word) >= len(end) && string(word[len(word)-len(end):]) == end {
			return true
		}
	}
	return false
}

func isUpper(b byte) bool  { return b >= 'A' && b <= 'Z' }
func isLetter(b byte) bool { return isUpper(b &^ 0x20) }

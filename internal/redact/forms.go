package redact

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

const (
	// minValue is the length below which a value is not masked.
	minValue = 4
	// minAnywhere is the length from which a value is masked inside words too.
	minAnywhere = 8
	// minBase64 is the length from which base64 text is unlikely to occur by chance.
	minBase64 = 6
	// MaxPattern is the longest text that is looked for. Longer ones are found piece by piece.
	MaxPattern = 1024
)

// commonWords are what Secrets hold beside the secret, and logs are full of.
var commonWords = strings.Fields(`true false null none default enabled disabled require http https localhost
	root admin user username password secret test data backup database postgres postgresql mysql mariadb
	mongo mongodb redis elastic kanister`)

// scope is where a pattern counts.
type scope bool

const (
	wholeWord scope = false
	anywhere  scope = true
)

// patterns is the set of texts to hide.
type patterns map[string]scope

func (p patterns) add(text string, where scope) {
	if len(text) < minValue {
		return
	}
	for start := 0; start < len(text); start += MaxPattern {
		end := min(start+MaxPattern, len(text))
		piece := text[max(0, end-MaxPattern):end]
		p[piece] = p[piece] || where
	}
}

func worthMasking(text string) bool {
	return len(text) >= minValue && !slices.Contains(commonWords, strings.ToLower(text))
}

func (p patterns) addValue(value string) {
	trimmed := strings.TrimSpace(value)
	if !worthMasking(trimmed) {
		return
	}
	p.addText(trimmed)
	// echo adds a newline, and $(...) drops one.
	for _, variant := range []string{value, trimmed, trimmed + "\n"} {
		p.addBase64(variant)
	}
	for line := range strings.Lines(trimmed) {
		if line = strings.TrimSpace(line); line != trimmed && worthMasking(line) {
			p.addText(line)
		}
	}
}

// addText adds text as it is and escaped, and each of these as a shell traces it.
func (p patterns) addText(text string) {
	where := scope(len(text) >= minAnywhere)
	forms := escapedForms(text)
	slices.Sort(forms)
	for _, form := range slices.Compact(forms) {
		p.add(form, where)
		for _, quoted := range shellForms(form) {
			p.add(quoted, where)
		}
	}
}

func escapedForms(text string) []string {
	quoted, _ := json.Marshal(text) // A string always encodes.
	goJSON := unquote(string(quoted))
	var plain strings.Builder
	encoder := json.NewEncoder(&plain)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text)
	plainJSON := unquote(strings.TrimSuffix(plain.String(), "\n"))
	query := url.QueryEscape(text)
	return []string{
		text, goJSON, plainJSON, asciiJSON(plainJSON), strings.ReplaceAll(plainJSON, "/", `\/`), unquote(strconv.Quote(text)),
		query, strings.ReplaceAll(query, "+", "%20"), url.PathEscape(text), url.User(text).String(), (&url.URL{Path: text}).EscapedPath(),
	}
}

func unquote(quoted string) string { return quoted[1 : len(quoted)-1] }

// asciiJSON escapes what is not ASCII, as Python does.
func asciiJSON(text string) string {
	var b strings.Builder
	for _, unit := range utf16.Encode([]rune(text)) {
		if unit < utf8.RuneSelf {
			b.WriteRune(rune(unit))
		} else {
			fmt.Fprintf(&b, `\u%04x`, unit)
		}
	}
	return b.String()
}

var (
	quoteRuns = regexp.MustCompile(`'+`)
	// shellQuoted is what the template function shellQuote does.
	shellQuoted  = strings.NewReplacer(`'`, `'\''`, `$`, `$''`)
	doubleQuoted = strings.NewReplacer(`\`, `\\`, `"`, `\"`, `$`, `\$`, "`", "\\`")
)

// shellForms returns text as it stands inside a quoted word of bash or busybox.
func shellForms(text string) []string {
	// What a quote at either end turns into depends on the rest of the word.
	inner := strings.Trim(text, "'")
	return []string{
		strings.ReplaceAll(inner, "'", `'\''`), strings.ReplaceAll(inner, "'", `'"'"'`), quoteRuns.ReplaceAllString(inner, `'"$0"'`),
		shellQuoted.Replace(inner), doubleQuoted.Replace(text), dollarQuoted(text, true), dollarQuoted(text, false),
	}
}

// dollarQuoted returns the inside of bash's $'...', in the C locale or a UTF-8 one.
func dollarQuoted(text string, asciiOnly bool) string {
	const special, letters = "\a\b\t\n\v\f\r\x1b\\'", `abtnvfrE\'`
	var b strings.Builder
	for _, c := range []byte(text) {
		switch i := strings.IndexByte(special, c); {
		case i >= 0:
			b.Write([]byte{'\\', letters[i]})
		case c < ' ' || c == 0x7f || c > 0x7f && asciiOnly:
			fmt.Fprintf(&b, `\%03o`, c)
		default:
			b.WriteByte(c)
		}
	}
	return b.String()
}

// addBase64 adds value encoded alone, and at each alignment within a longer text.
func (p patterns) addBase64(value string) {
	add := func(text string) {
		if len(text) >= minBase64 {
			p.add(text, anywhere)
		}
	}
	for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.URLEncoding} {
		add(encoding.EncodeToString([]byte(value)))
		for before := range 3 {
			shifted := encoding.EncodeToString(append(make([]byte, before), value...))
			// The characters at both ends also hold bits of the neighbours.
			add(shifted[(before*8+5)/6 : (before+len(value))*8/6])
		}
	}
	// base64 wraps its output at 76 columns, and openssl at 64.
	alone := base64.StdEncoding.EncodeToString([]byte(value))
	for _, width := range []int{76, 64} {
		for start := 0; start < len(alone); start += width {
			add(alone[start:min(start+width, len(alone))])
		}
	}
}

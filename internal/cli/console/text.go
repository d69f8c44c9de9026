package console

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/width"
)

// Control sequences (CSI), control strings (OSC, DCS and their like) and other
// escapes, by ECMA-48. A control string without its end loses only its opening.
var escapes = regexp.MustCompile(`(?:\x1b\[|\x{9b})[0-?]*[ -/]*[@-~]|\x1b[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)|\x1b[ -/]*[0-~]`)

func unsafe(r rune) bool {
	return r != '\n' && r != '\t' && (unicode.IsControl(r) || (r >= 0x200e && unicode.Is(unicode.Bidi_Control, r)))
}

// Clean removes all that a terminal would obey instead of show, but for line feeds and tabs.
func Clean(text string) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, unsafe) {
		return text
	}
	return strings.Map(func(r rune) rune {
		if unsafe(r) {
			return -1
		}
		return r
	}, escapes.ReplaceAllString(text, ""))
}

var breaks = strings.NewReplacer("\n", " ", "\t", " ")

// OneLine is Clean with spaces for line feeds and tabs.
func OneLine(text string) string { return breaks.Replace(Clean(text)) }

// Fit shortens a line to so many columns.
func Fit(text string, columns int) string {
	used, cut := 0, 0
	for i, r := range text {
		if used < columns {
			cut = i
		}
		used++
		if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
			used++
		}
		if used > columns {
			return text[:cut] + "…"
		}
	}
	return text
}

var shellWord = regexp.MustCompile(`^[A-Za-z0-9_@%+=:,./-]+$`)

// Command joins words into a line that a shell reads back as those words.
func Command(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = word
		if !shellWord.MatchString(word) {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}

// Wrap breaks text at spaces into lines of so many columns, each with the indent.
func Wrap(text, indent string, columns int) string {
	var lines []string
	for paragraph := range strings.SplitSeq(text, "\n") {
		line := indent
		for word := range strings.FieldsSeq(paragraph) {
			switch {
			case line == indent:
				line += word
			case utf8.RuneCountInString(line)+1+utf8.RuneCountInString(word) > columns:
				lines, line = append(lines, line), indent+word
			default:
				line += " " + word
			}
		}
		lines = append(lines, strings.TrimRight(line, " "))
	}
	return strings.Join(lines, "\n")
}

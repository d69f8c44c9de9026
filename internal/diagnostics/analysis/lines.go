package analysis

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// titleRunes is how much of a quoted text fits a title.
const titleRunes = 200

// title joins what happened and why.
func (j Judge) title(what, why string) string { return titled(what, j.Scrub(why)) }

// titled is title for a text that has no secrets any more.
func titled(what, why string) string {
	runes := []rune(strings.Join(strings.FieldsFunc(why, isBlank), " "))
	switch {
	case len(runes) == 0:
		return what + "."
	case len(runes) > titleRunes:
		return what + ": " + string(runes[:titleRunes]) + "…"
	}
	return what + ": " + string(runes)
}

func isBlank(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }

var (
	colours = regexp.MustCompile(`\x1b\[[0-9;]*[A-Za-z]`)
	// namesCause finds a line that says why, and namesFailure one that may only say that.
	namesCause = regexp.MustCompile(`(?i)\b(denied|refused|not found|no such|no space|does not exist|timed out|` +
		`unauthorized|forbidden|out of memory|authentication failed|invalid|missing|panic:)`)
	namesFailure = regexp.MustCompile(`(?i)\b(fatal|panic|fail(ed|ure)|cannot|can't|could not|unable)\b|` +
		`(error|exception)\b`)
	isChatter = regexp.MustCompile(`\b(INFO|DEBUG|WARN|WARNING|NOTICE)\b|(?i:level"?[=:] ?"?(info|debug|warn))|` +
		`(?i:^warning\b)`)
)

// linesSearched keeps an error that a program survived long ago from being taken for the cause of its end.
const linesSearched = 30

// decisiveLine picks the line of a log's end that best says why a program failed. It takes
// none without a space, which may be a piece of a private key whose first line is not in view.
func decisiveLine(log string) string {
	var lines []string
	for line := range strings.Lines(colours.ReplaceAllString(log, "")) {
		line = strings.TrimSpace(line)
		if strings.Contains(line, " ") && !strings.HasPrefix(line, "-----") {
			lines = append(lines, line)
		}
	}
	if len(lines) == 0 {
		return ""
	}
	lines = lines[max(0, len(lines)-linesSearched):]
	for _, sign := range []*regexp.Regexp{namesCause, namesFailure} {
		for _, line := range slices.Backward(lines) {
			if sign.MatchString(line) && !isChatter.MatchString(line) {
				return line
			}
		}
	}
	return lines[len(lines)-1]
}

// incidental matches what differs between two failures of one cause: times, IDs, ports and the names of task pods.
var incidental = regexp.MustCompile(`\d{4}[-/]\d\d[-/]\d\d|\d\d?[:-]\d\d[:-]\d\d(\.\d+)?|\d{5,}|\d+(\.\d+)?m?s\b|` +
	`\b[0-9a-fA-F]{8}[0-9a-fA-F-]{4,}\b|\[\d+\]|kanister-job-[a-z0-9-]+`)

func gist(text string) string { return incidental.ReplaceAllString(text, "#") }

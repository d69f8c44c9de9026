package notice

import (
	"regexp"
	"strings"
	"unicode"
)

// No escape works in both chats. Slack needs &lt; even in code, where Mattermost shows that as it is,
// and both act on <!channel> there. So what is active gets a look-alike, or an invisible gap.
const gap = "\u200b"

var (
	lookAlikes = strings.NewReplacer(
		"`", "'", "<", "‹", ">", "›", "@", "@"+gap, "://", ":"+gap+"//", "&", "&"+gap)
	// Slack makes a link of a bare domain too.
	domainDot = regexp.MustCompile(`\.(\pL\pL)`)
)

// harmless returns a user's text without a mention, a link, or a way out of the code that holds it.
func harmless(text string) string {
	visible := strings.Map(func(r rune) rune {
		if r != '\n' && !unicode.IsGraphic(r) {
			return ' '
		}
		return r
	}, text)
	safe := []rune(domainDot.ReplaceAllString(lookAlikes.Replace(visible), "."+gap+"$1"))
	if len(safe) > maxQuoted {
		return string(safe[:maxQuoted]) + "…"
	}
	return string(safe)
}

func inline(text string) string { return "`" + strings.ReplaceAll(harmless(text), "\n", " ") + "`" }

func block(text string) string { return "```\n" + harmless(text) + "\n```" }

// command holds only Davit's words and valid names. It will be pasted, so quotes and no gap part a name's dots.
func command(line string) string { return "`" + domainDot.ReplaceAllString(line, "'.'$1") + "`" }

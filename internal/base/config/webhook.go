package config

import (
	"errors"
	"net/url"
	"regexp"
	"strings"
	"unicode"
)

// NotifyKey is the setting that holds the Webhook.
const NotifyKey = "notifyURL"

// Webhook is a URL that lets whoever knows it post. It prints masked, and only a conversion to string reveals it.
type Webhook string

// parseWebhook never quotes its input.
func parseWebhook(text string) (Webhook, error) {
	const fix = "copy the whole URL that the receiver gave you"
	parsed, err := url.Parse(text)
	switch {
	case !strings.HasPrefix(text, "http://") && !strings.HasPrefix(text, "https://"):
		return "", errors.New("it does not start with https:// or http://; " + fix)
	case err != nil || strings.ContainsFunc(text, unicode.IsSpace):
		return "", errors.New("it is no valid URL; " + fix)
	case !isHost(parsed.Host):
		return "", errors.New("it has no valid host and port; " + fix)
	case strings.Contains(text, "#"):
		return "", errors.New("it has a #, after which nothing would be sent; write that as %23")
	}
	return Webhook(text), nil
}

// String keeps the host, which shows a typo, unless nothing else could be the secret.
func (w Webhook) String() string {
	parsed, err := url.Parse(string(w))
	switch {
	case w == "":
		return ""
	case err != nil:
		return "***"
	case isBare(parsed):
		return parsed.Scheme + "://***"
	}
	return parsed.Scheme + "://" + parsed.Host + "/***"
}

func isBare(address *url.URL) bool {
	return strings.Trim(address.Path, "/") == "" && address.RawQuery == "" && address.User == nil
}

// webhookPart leaves out pieces so short that they would be found in any text.
var webhookPart = regexp.MustCompile(`[^/?&=:]{4,}`)

// Mask hides each piece that String does, in a text from the network.
func (w Webhook) Mask(text string) string {
	parsed, err := url.Parse(string(w))
	if err != nil {
		return "***"
	}
	password, _ := parsed.User.Password()
	secrets := []string{parsed.EscapedPath(), parsed.Path, parsed.RawQuery, parsed.User.Username(), password}
	if isBare(parsed) {
		secrets = []string{parsed.Hostname()}
	}
	for _, part := range webhookPart.FindAllString(strings.Join(secrets, "/"), -1) {
		// A whole word, so that the path's hooks leaves the host hooks.slack.com readable.
		word := regexp.MustCompile(`(^|[^\w.])` + regexp.QuoteMeta(part) + `($|[^\w.]|\.\W|\.$)`)
		text = word.ReplaceAllString(text, "${1}***${2}")
	}
	return text
}

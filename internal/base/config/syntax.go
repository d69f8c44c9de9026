package config

import (
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// Limits of values.
const (
	MaxConcurrency = 100_000
	// MaxCertificateBytes leaves room in one environment variable, which Linux caps at 128 KiB.
	MaxCertificateBytes = 120 << 10
)

// syntax is how values of one kind are written.
type syntax struct {
	about string
	// parse gives a value of the field's type, or of what the field points to.
	parse func(text string) (any, error)
}

func syntaxOf[T any](about string, parse func(string) (T, error)) syntax {
	return syntax{about, func(text string) (any, error) { return parse(text) }}
}

var logLevels = []string{"trace", "debug", "info", "warn", "error", "fatal", "panic"}

var syntaxes = map[string]syntax{
	"certificates":      syntaxOf("PEM certificates", parseCertificates),
	"proxy":             syntaxOf("URL, or host:port", parseProxy),
	"list":              syntaxOf("list", parseBypassList),
	"hosts":             syntaxOf("list of host or host:port", parseHosts),
	"level":             syntaxOf(strings.Join(logLevels, ", "), parseLevel),
	"count":             syntaxOf("1 to "+strconv.Itoa(MaxConcurrency), parseCount),
	"duration":          syntaxOf("duration", func(text string) (time.Duration, error) { return parseDuration(text, 0) }),
	"positive duration": syntaxOf("duration", func(text string) (time.Duration, error) { return parseDuration(text, 1) }),
	"image":             syntaxOf("image", parseImage),
	"pod":               syntaxOf("YAML", parsePodOverride),
	"webhook":           syntaxOf("URL", parseWebhook),
}

// parseCertificates returns the certificates alone, in canonical PEM.
func parseCertificates(text string) (string, error) {
	// Indentation comes with PEM that was pasted into YAML.
	var unindented strings.Builder
	for line := range strings.Lines(strings.ReplaceAll(text, byteOrderMark, "")) {
		unindented.WriteString(strings.TrimSpace(line) + "\n")
	}
	const begin = "-----BEGIN"
	blocks := strings.Split("\n"+unindented.String(), "\n"+begin)[1:]
	if len(blocks) == 0 {
		return "", errors.New("it holds no certificate; give PEM that starts with -----BEGIN CERTIFICATE-----")
	}
	var canonical []byte
	// pem.Decode skips a damaged block, so each is decoded by itself.
	for i, source := range blocks {
		block, _ := pem.Decode([]byte(begin + source + "\n"))
		switch {
		case block == nil:
			return "", fmt.Errorf("PEM block %d is damaged or has no END line of its own; copy it again", i+1)
		case block.Type != "CERTIFICATE":
			return "", fmt.Errorf("PEM block %d is a %s; give certificates only", i+1, block.Type)
		}
		if _, err := x509.ParseCertificate(block.Bytes); err != nil {
			return "", fmt.Errorf("certificate %d cannot be read (%w); copy it again", i+1, err)
		}
		canonical = append(canonical, pem.EncodeToMemory(&pem.Block{Type: block.Type, Bytes: block.Bytes})...)
	}
	if len(canonical) > MaxCertificateBytes {
		return "", fmt.Errorf("its %d KiB pass the limit of %d KiB; list private authorities only, since the public ones are trusted already",
			len(canonical)>>10, MaxCertificateBytes>>10)
	}
	return string(canonical), nil
}

// parseProxy never quotes its input, which may hold a password in any place.
func parseProxy(text string) (string, error) {
	const fix = "write it as http://user:password@host:port, with special characters in the password percent-encoded"
	if !strings.Contains(text, "://") {
		text = "http://" + text
	}
	proxy, err := url.Parse(text)
	switch {
	case err != nil:
		return "", errors.New("it is no valid URL; " + fix)
	case !slices.Contains([]string{"http", "https", "socks5", "socks5h"}, proxy.Scheme):
		return "", errors.New("its scheme is not http, https, socks5 or socks5h; " + fix)
	case !isHost(proxy.Host):
		return "", errors.New("it has no valid host and port; " + fix)
	case strings.Trim(proxy.Path, "/") != "" || strings.ContainsAny(text, "?#"):
		return "", errors.New("it has a path, query or fragment; " + fix)
	}
	return proxy.String(), nil
}

func splitList(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
}

var hostName = regexp.MustCompile(`^[\p{L}\d_][\p{L}\d_.-]*$`)

// isHost reports whether text is a name or an address, with or without a port.
func isHost(text string) bool {
	if host, port, err := net.SplitHostPort(text); err == nil {
		if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 {
			return false
		}
		text = host
	}
	_, err := netip.ParseAddr(strings.Trim(text, "[]"))
	return err == nil || hostName.MatchString(text)
}

func parseBypassList(text string) ([]string, error) {
	// kapp-controller's placeholder for the API server, which needs no listing here.
	entries := slices.DeleteFunc(splitList(text), func(entry string) bool { return entry == "KAPPCTRL_KUBERNETES_SERVICE_HOST" })
	for i, entry := range entries {
		if _, err := netip.ParsePrefix(entry); err != nil && entry != "*" && !isHost(strings.TrimLeft(entry, "*.")) {
			return nil, fmt.Errorf("entry %d is no host, domain, address or CIDR range; leave out any scheme, path and quotes", i+1)
		}
	}
	return entries, nil
}

func parseHosts(text string) ([]string, error) {
	entries := splitList(text)
	if i := slices.IndexFunc(entries, func(entry string) bool { return !isHost(entry) }); i >= 0 {
		return nil, fmt.Errorf("entry %d is no host or host:port; leave out any scheme, path and wildcard", i+1)
	}
	return entries, nil
}

func parseLevel(text string) (string, error) {
	level := strings.Replace(strings.ToLower(text), "warning", "warn", 1)
	if !slices.Contains(logLevels, level) {
		return "", fmt.Errorf("%.40q is no level; use one of: %s", text, strings.Join(logLevels, ", "))
	}
	return level, nil
}

func parseCount(text string) (int, error) {
	count, err := strconv.Atoi(text)
	if err != nil || count < 1 || count > MaxConcurrency {
		return 0, fmt.Errorf("%.40q is no whole number from 1 to %d", text, MaxConcurrency)
	}
	return count, nil
}

func parseDuration(text string, least time.Duration) (time.Duration, error) {
	duration, err := time.ParseDuration(text)
	if err != nil {
		return 0, fmt.Errorf("%.40q is no duration; give a number with one of the units s, m and h, such as 90s or 168h", text)
	}
	if duration < least {
		return 0, fmt.Errorf("%s is too short; give a positive duration", duration)
	}
	return duration, nil
}

var imageReference = regexp.MustCompile(`^[\w\[][\w.:/@\[\]-]*$`)

func parseImage(text string) (string, error) {
	if !imageReference.MatchString(text) || strings.Contains(text, "://") {
		return "", errors.New("it is no image reference; write it as registry/name:tag")
	}
	return text, nil
}

package location

import (
	"net/url"

	"github.com/davit/davit/internal/base/transport"
)

// CheckConfined refuses a Profile that would have a confined transport's process lend
// its files, its identity or its network. With any other transport it refuses nothing.
func CheckConfined(profile Profile, via *transport.Transport) error {
	if !via.IsConfined() {
		return nil
	}
	if profile.Location.Type == Local {
		return invalid("a local Profile's folder would be among the operator's own files, which no team may use; " +
			"use a Profile with a bucket")
	}
	own, err := profile.login()
	if err != nil {
		return err
	}
	if err := own.checkConfined(via); err != nil {
		return err
	}
	address, err := profile.Location.url(own)
	if err != nil {
		return err
	}
	parsed, err := url.Parse(address)
	if err != nil {
		return err
	}
	if err := via.Check(parsed); err != nil {
		return invalid("the Profile's endpoint %w", err)
	}
	return nil
}

func (l login) checkConfined(via *transport.Transport) error {
	if via.IsConfined() && (l.ambient || l.sasFile) {
		return invalid("the credential has no keys, and the operator does not lend its own identity to a team; " +
			"give it keys of the team's")
	}
	return nil
}

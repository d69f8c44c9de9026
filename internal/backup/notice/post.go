package notice

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/davit/davit/internal/base/config"
	"github.com/davit/davit/internal/base/version"
)

const (
	// Timeout bounds one POST.
	Timeout = 10 * time.Second
	// longestRetryAfter keeps one wrong header from silencing Davit for good.
	longestRetryAfter = time.Hour
	mostRedirects     = 3
)

// Undelivered says why a receiver did not take a message. It holds nothing secret of the URL.
type Undelivered struct {
	Cause string
	// RetryAfter is how long the receiver wants to be left alone, or 0.
	RetryAfter time.Duration
}

func (u *Undelivered) Error() string { return u.Cause }

// Post sends a message once. Its error is an *Undelivered.
func Post(ctx context.Context, via http.RoundTripper, to config.Webhook, message Message) error {
	response, err := roundTrip(ctx, via, to, message)
	if err != nil {
		// That wrapper quotes the URL.
		if wrapper, ok := errors.AsType[*url.Error](err); ok {
			err = wrapper.Err
		}
		const format = "%s cannot be reached: %s; check notifyURL, the proxy and the network policies"
		return &Undelivered{Cause: fmt.Sprintf(format, to, to.Mask(err.Error()))}
	}
	defer response.Body.Close()
	// The status is the answer, so a body that breaks off does not matter.
	body, _ := io.ReadAll(io.LimitReader(response.Body, 4<<10))
	if response.StatusCode/100 == 2 {
		return nil
	}
	answer := strings.TrimSpace(fmt.Sprint(response.StatusCode, " ", http.StatusText(response.StatusCode)))
	if reason := bytes.TrimSpace(body); plainReason.Match(reason) {
		answer += " (" + to.Mask(string(reason)) + ")"
	}
	return &Undelivered{
		Cause:      fmt.Sprintf("%s answered %s; %s", to, answer, fixFor(response.StatusCode)),
		RetryAfter: retryAfter(response.Header.Get("Retry-After"), time.Now()),
	}
}

// plainReason fits Slack's no_service, and no error page, which may quote the URL in any encoding.
var plainReason = regexp.MustCompile(`^[a-zA-Z_ ]{1,60}$`)

func roundTrip(ctx context.Context, via http.RoundTripper, to config.Webhook, m Message) (*http.Response, error) {
	body, err := json.Marshal(m)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, string(to), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "davit/"+version.Version)
	client := http.Client{Transport: via, Timeout: Timeout, CheckRedirect: stayOnHost}
	return client.Do(request)
}

// stayOnHost also refuses a redirect that turns the POST into a GET, whose success would deliver nothing.
func stayOnHost(next *http.Request, earlier []*http.Request) error {
	first := earlier[0].URL
	isSameHost := next.URL.Scheme == first.Scheme && next.URL.Host == first.Host
	if !isSameHost || next.Method != http.MethodPost || len(earlier) > mostRedirects {
		return http.ErrUseLastResponse
	}
	return nil
}

func fixFor(status int) string {
	switch {
	case status == http.StatusTooManyRequests:
		return "it wants fewer messages"
	case status/100 == 3:
		return "that redirect is not followed, so put the final URL into notifyURL"
	case status/100 == 4:
		return "check that notifyURL is whole, and that the webhook still exists"
	}
	return "check the receiver"
}

// retryAfter reads seconds or a date.
func retryAfter(header string, now time.Time) time.Duration {
	var wait time.Duration
	if seconds, err := strconv.ParseUint(header, 10, 32); err == nil {
		wait = time.Duration(seconds) * time.Second
	} else if date, err := http.ParseTime(header); err == nil {
		wait = date.Sub(now)
	}
	return min(max(wait, 0), longestRetryAfter)
}

package notifier

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/davit/davit/internal/backup/notice"
	"github.com/davit/davit/internal/base/config"
	"github.com/davit/davit/internal/operator/metrics"
)

// Sender posts the messages of all namespaces, no faster than the receiver wants them.
type Sender struct {
	settings *config.Live
	metrics  *metrics.Metrics
	pace     *rate.Limiter

	mu sync.Mutex
	// paused has asked, by Retry-After, for nothing before until.
	paused config.Webhook
	until  time.Time
}

// NewSender sends one message a second, which is Slack's limit for a webhook.
func NewSender(settings *config.Live, counts *metrics.Metrics) *Sender {
	return &Sender{settings: settings, metrics: counts, pace: rate.NewLimiter(1, 1)}
}

// pause is how much longer the receiver wants to be left alone.
func (s *Sender) pause() time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.paused != s.settings.Snapshot().NotifyURL {
		return 0
	}
	return max(0, time.Until(s.until))
}

var errNoURL = errors.New("notifyURL is not set")

// send waits for its turn, and tries once.
func (s *Sender) send(ctx context.Context, message notice.Message) error {
	if err := s.pace.Wait(ctx); err != nil {
		return err
	}
	settings := s.settings.Snapshot()
	if settings.NotifyURL == "" {
		return errNoURL
	}
	if left := s.pause(); left > 0 {
		return fmt.Errorf("%s has asked for a pause, of which %s are left", settings.NotifyURL, left.Round(time.Second))
	}
	err := notice.Post(ctx, settings.Transport, settings.NotifyURL, message)
	s.metrics.Notified(err)
	if refusal, ok := errors.AsType[*notice.Undelivered](err); ok && refusal.RetryAfter > 0 {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.paused = settings.NotifyURL
		s.until = time.Now().Add(refusal.RetryAfter)
	}
	return err
}

package config

import (
	"context"

	"gopkg.in/check.v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
)

// A watch for the latest version can end every few seconds, and each end costs two reads.
func (*ConfigSuite) TestTheWatchAcceptsAnyVersionAndAsksForARead(c *check.C) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	var asked metav1.ListOptions
	reads := 0
	Follow(ctx, Name, func(_ context.Context, options metav1.ListOptions) (watch.Interface, error) {
		asked = options
		cancel()
		return watch.NewEmptyWatch(), nil
	}, func() { reads++ })
	c.Check(asked, check.DeepEquals, metav1.ListOptions{FieldSelector: "metadata.name=davit-config", ResourceVersion: "0"})
	c.Check(reads, check.Equals, 1)
}

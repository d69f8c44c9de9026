package embedded

import (
	"context"

	"golang.org/x/net/http/httpproxy"

	"github.com/davit/davit/internal/cli/connect"
	"github.com/davit/davit/internal/function"
	profiles "github.com/davit/davit/internal/function/location"
	"github.com/davit/davit/internal/location"
	"github.com/davit/davit/internal/param"
)

// OpenStore reaches a Profile's store from this machine, which has its own way
// out but shares the cluster's trust.
func OpenStore(ctx context.Context, cluster *connect.Cluster, resolved *param.Profile) (location.Store, error) {
	profile, err := profiles.Profile(&function.Env{Params: &param.Params{Profile: resolved}})
	if err != nil {
		return nil, err
	}
	proxy := httpproxy.FromEnvironment()
	routes := map[string]string{"httpProxy": proxy.HTTPProxy, "httpsProxy": proxy.HTTPSProxy, "noProxy": proxy.NoProxy}
	settings, err := Settings(ctx, cluster, param.APIReader{Client: cluster.Dynamic}, routes)
	if err != nil {
		return nil, err
	}
	return location.Open(ctx, profile, location.Options{Transport: settings.Transport})
}

//go:build e2e

package notify

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"gopkg.in/check.v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
	"github.com/davit/davit/test/harness/e2e"
)

// rendered returns one template of the chart, for the operator's namespace.
func (s *NotifySuite) rendered(c *check.C, template string) []byte {
	text, err := s.op.Helm("{alerts: {enabled: true}, dashboard: {enabled: true}}", "template", "davit",
		e2e.Path("helm/davit"), "-n", s.op.Namespace, "--values", "-", "--show-only", "templates/"+template)
	c.Assert(err, check.IsNil)
	return []byte(text)
}

// startPrometheus scrapes the operator with the label that a ServiceMonitor adds, and returns its own address.
func (s *NotifySuite) startPrometheus(c *check.C, rules []byte) (address string, stop func()) {
	folder, port := c.MkDir(), s.op.FreePort(c)
	settings := fmt.Appendf(nil, `
global: {scrape_interval: 1s, evaluation_interval: 1s}
rule_files: [rules.json]
scrape_configs: [{job_name: davit, static_configs: [{targets: [%q], labels: {namespace: %q}}]}]`,
		net.JoinHostPort(s.op.Leader(c).Status.PodIP, "8081"), s.op.Namespace)
	c.Assert(os.WriteFile(filepath.Join(folder, "prometheus.yaml"), settings, 0o600), check.IsNil)
	c.Assert(os.WriteFile(filepath.Join(folder, "rules.json"), rules, 0o600), check.IsNil)
	address = net.JoinHostPort(e2e.Host, strconv.Itoa(port))
	return address, s.op.Serve(c, port, s.op.Inside(e2e.Tool(c, "deb", "prometheus", "prometheus"),
		"--config.file="+filepath.Join(folder, "prometheus.yaml"), "--storage.tsdb.path="+folder,
		"--web.listen-address="+address))
}

// awaitSeries waits until a query has a result.
func (s *NotifySuite) awaitSeries(c *check.C, address, query string) {
	web := http.Client{Transport: &http.Transport{DialContext: s.op.Dial, DisableKeepAlives: true}}
	e2e.Eventually(c, "a result of "+query, func() error {
		response, err := web.Get("http://" + address + "/api/v1/query?query=" + url.QueryEscape(query))
		if err != nil {
			return err
		}
		defer response.Body.Close()
		var answer struct {
			Error string
			Data  struct{ Result []json.RawMessage }
		}
		err = json.NewDecoder(response.Body).Decode(&answer)
		return e2e.Unless(len(answer.Data.Result) > 0, "there is none: %v %s", err, answer.Error)
	})
}

func (s *NotifySuite) TestPrometheusHasAllThatTheAlertsAndTheDashboardName(c *check.C) {
	var rule struct{ Spec json.RawMessage }
	var holder corev1.ConfigMap
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	c.Assert(yaml.Unmarshal(s.rendered(c, "alerts.yaml"), &rule), check.IsNil)
	c.Assert(yaml.Unmarshal(s.rendered(c, "dashboard.yaml"), &holder), check.IsNil)
	c.Assert(json.Unmarshal([]byte(holder.Data["davit.json"]), &dashboard), check.IsNil)
	address, stop := s.startPrometheus(c, rule.Spec)
	defer stop()

	s.create(c, "watched", "--drill @yearly")
	s.patch(c, "watched", "spec: {lateAfter: 3h}")
	s.davit(c, 0, "schedule trigger watched")
	s.davit(c, 0, "schedule trigger watched --drill")
	s.awaitHealth(c, "watched", davit.HealthProtected)
	s.op.Shell(c, "app", "touch /tmp/watched")
	s.davit(c, 1, "schedule trigger watched")
	s.awaitSeries(c, address, `ALERTS{alertname="DavitBackupFailed", alertstate="firing", schedule="watched"}`)

	names := regexp.MustCompile(`\bdavit_\w+`).FindAllString(string(rule.Spec)+holder.Data["davit.json"], -1)
	c.Assert(names, check.Not(check.HasLen), 0)
	for _, name := range names {
		s.awaitSeries(c, address, name)
	}
	c.Assert(dashboard.Panels, check.Not(check.HasLen), 0)
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			s.awaitSeries(c, address, strings.ReplaceAll(target.Expr, "$namespace", s.op.Namespace))
		}
	}
}

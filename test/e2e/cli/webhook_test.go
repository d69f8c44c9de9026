//go:build e2e && full

package cli_test

import "gopkg.in/check.v1"

// The webhook's name is fixed and cluster-wide, and the doctor of every other test would find it.
func (s *Suite) TestDoctorFindsKanistersWebhook(c *check.C) {
	defer s.op.Exclusive(c)()
	s.op.Kubectl(c, "create", "-f", writeFile(c, "webhook.yaml",
		`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: blueprints.cr.kanister.io}}`))
	defer s.op.Kubectl(c, "delete", "validatingwebhookconfiguration", "blueprints.cr.kanister.io")
	s.start(c, "doctor").exits(c, 1).prints(c, `^failed +Kanister: its webhook`, `fix: kubectl delete validatingwebhookconfiguration blueprints.cr.kanister.io$`)
}

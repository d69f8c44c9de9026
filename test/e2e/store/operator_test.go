//go:build e2e

package store

import (
	"fmt"
	"strings"

	"gopkg.in/check.v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/davit/davit/internal/store/location"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
	"github.com/davit/davit/test/harness/e2e"
	"github.com/davit/davit/test/harness/teststore"
)

// OperatorSuite runs ActionSets that use a store.
type OperatorSuite struct{ op *e2e.Operator }

var _ = check.Suite(&OperatorSuite{})

func (s *OperatorSuite) SetUpSuite(c *check.C) {
	seaweedFS(c)
	s.op = e2e.Install(c, e2e.Options{})
}

func (s *OperatorSuite) named(c *check.C, profile string) e2e.Edit {
	return s.op.Action(c, `profile: {namespace: "${NAMESPACE}", name: `+profile+`}`)
}

func (s *OperatorSuite) using(c *check.C, profile location.Profile) e2e.Edit {
	s.op.Apply(c, teststore.Manifest(s.op.Namespace, profile.Location.Prefix, profile))
	return s.named(c, profile.Location.Prefix)
}

// installProfile installs the chart helm/profile, whose release goes with the namespace.
func (s *OperatorSuite) installProfile(c *check.C, name string, profile location.Profile) e2e.Edit {
	pair, place := profile.Credential.KeyPair, profile.Location
	values := fmt.Sprintf(`{profileName: %q, encryption: {none: true}, location: {type: %q, bucket: %q, endpoint: %q, prefix: %q},
  aws: {accessKey: %[6]q, secretKey: %[7]q}, gcp: {projectID: %[6]q, serviceKey: %[7]q}, azure: {storageAccount: %[6]q, storageKey: %[7]q}}`,
		name, place.Type, place.Bucket, place.Endpoint, place.Prefix, pair.ID, pair.Secret)
	_, err := s.op.Helm(values, "upgrade", "--install", name, e2e.Path("helm/profile"), "-n", s.op.Namespace, "--values", "-", "--disable-openapi-validation")
	teststore.NoError(c, err)
	return s.named(c, name)
}

func deletePhase(name, artifact string) string {
	return fmt.Sprintf(`{func: LocationDelete, name: %s, args: {artifact: %q}}`, name, artifact)
}

func kandoPhase(name, script string) string {
	return fmt.Sprintf(`{func: KubeTask, name: %s, args: {namespace: "${TARGET}", image: "${BUSYBOX}", injectKando: true, command: [sh, -ec, %s]}}`,
		name, e2e.Quote("export KANDO_PROFILE={{ toJson .Profile | shellQuote }}; "+script))
}

func (s *OperatorSuite) TestTheChartsProfilesOpenEachCloud(c *check.C) {
	gcs, azure := teststore.Start(c, location.GCS), teststore.Start(c, location.Azure)
	defer gcs.Stop()
	defer azure.Stop()
	blueprint := s.op.Blueprint(c, "phases: ["+strings.Join([]string{
		kandoPhase("push", "for path in a/1 a/10 b/1/x backups2/x 2/x; do kando location push --path $path -- echo $path; done"),
		deletePhase("object", "a/1"), deletePhase("folder", "backups/b/1"), deletePhase("lookalike", "backups2/x"), deletePhase("absent", "c"),
	}, ",")+"]")
	runs := map[*e2e.Set]teststore.Objects{}
	for name, server := range map[string]*teststore.Server{"s3": seaweedFS(c), "gcs": gcs, "azure": azure} {
		profile := server.Profile()
		runs[s.op.Start(c, blueprint, s.installProfile(c, name, profile))] = server.Direct(c, profile)
	}
	for set, objects := range runs {
		set.WaitComplete(c)
		c.Check(objects.Paths(c), check.DeepEquals, []string{"2/x", "a/10"}, set)
	}
}

func (s *OperatorSuite) TestTheChartNamesWhatIsMissing(c *check.C) {
	render := func(values string) (string, error) {
		return s.op.Helm(values, "template", "p", e2e.Path("helm/profile"), "-n", s.op.Namespace, "--values", "-",
			"--set", "encryption.none=true")
	}
	for values, want := range map[string]string{
		`{}`:                      "set location.bucket",
		`{location: {bucket: b}}`: "set aws.accessKey, or ambient.enabled=true",
		`{location: {type: s3}}`:  `location.type is "s3"`,
		`{defaultProfile: false}`: "set profileName",
		`{location: {type: gcs, bucket: b}, gcp: {projectID: p}}`: "set gcp.serviceKey",
	} {
		_, err := render(values)
		c.Check(err, check.ErrorMatches, "(?s).*"+want+".*")
	}
	for values, want := range map[string]string{
		`{location: {bucket: 20260102}, verifySSL: false, ambient: {enabled: true, role: r}}`: `{"Location":{"type":"s3Compliant","bucket":"20260102","endpoint":"","prefix":"","region":""},` +
			`"Credential":{"Type":"ambient","KeyPair":null,"Secret":null,"KopiaServerSecret":null,"Ambient":{"Role":"r","StorageAccount":""}},"SkipSSLVerify":true}`,
		`{location: {type: local, bucket: /data}}`: `{"Location":{"type":"local","bucket":"/data","endpoint":"","prefix":"","region":""},` +
			`"Credential":{"Type":"","KeyPair":null,"Secret":null,"KopiaServerSecret":null},"SkipSSLVerify":false}`,
	} {
		manifest, err := render("profileName: keyless\n---\n" + values)
		teststore.NoError(c, err)
		c.Check(s.op.Apply(c, manifest), check.DeepEquals, []string{"keyless"})
		set := s.op.Run(c, `outputArtifacts: {seen: {keyValue: {json: "{{ toJson .Profile }}"}}}`, s.named(c, "keyless")).WaitComplete(c)
		c.Check(set.Status.Actions[0].Artifacts["seen"].KeyValue["json"], check.Equals, want)
	}
}

func (s *OperatorSuite) TestLocationDeleteRefusesBadInput(c *check.C) {
	profile, wrongKey, noBucket := seaweedFS(c).Profile(), seaweedFS(c).Profile(), seaweedFS(c).Profile()
	wrongKey.Credential.KeyPair.Secret = "not-the-right-key"
	noBucket.Location.Bucket = "absent"
	objects := seaweedFS(c).Direct(c, profile)
	objects.Write(c, "kept", []byte("x"))
	s.op.Apply(c, `
{apiVersion: v1, kind: Secret, metadata: {name: kopia}, stringData: {pass: phrase-of-kopia, cert: cert-of-kopia}}
---
apiVersion: cr.kanister.io/v1alpha1
kind: Profile
metadata: {name: kopia}
location: {type: kopia, endpoint: "https://kopia.test"}
credential:
  type: kopia
  kopiaServerSecret:
    username: user
    hostname: host
    userPassphrase: {key: pass, secret: {name: kopia, namespace: "${NAMESPACE}"}}
    tlsCert: {key: cert, secret: {name: kopia, namespace: "${NAMESPACE}"}}
---
apiVersion: cr.kanister.io/v1alpha1
kind: Profile
metadata: {name: local}
location: {type: local, bucket: /tmp}`)
	type refusal struct {
		set     *e2e.Set
		reason  v1alpha1.Reason
		message string
	}
	remove := func(artifact string, edits ...e2e.Edit) *e2e.Set {
		return s.op.Run(c, "phases: ["+deletePhase("delete", artifact)+"]", edits...)
	}
	refusals := []refusal{
		{remove("x"), v1alpha1.ReasonInvalidActionSet, "needs a Profile"},
		{remove("x", s.named(c, "kopia")), v1alpha1.ReasonInvalidProfile, "Kopia Profiles are not supported"},
		{remove("x", s.named(c, "local")), v1alpha1.ReasonInvalidProfile, "does not see a local Profile's folder"},
		{remove("x", s.using(c, wrongKey)), v1alpha1.ReasonError, profile.Location.Endpoint + ": the credential was refused"},
		{remove("x", s.using(c, noBucket)), v1alpha1.ReasonNotFound, profile.Location.Endpoint + ": no such bucket"},
		{s.op.Run(c, "phases: ["+kandoPhase("push", "kando location push --path x -- true")+"]", s.named(c, "kopia")),
			v1alpha1.ReasonCommandFailed, "Kopia Profiles are not supported"},
	}
	good := s.using(c, profile)
	for _, artifact := range []string{"", "/", ".", "backups", "backups/", "/backups/", "backups/.", "../x", "backups/../x", "kept/", "//kept"} {
		refusals = append(refusals, refusal{remove(artifact, good), v1alpha1.ReasonInvalidArgument, "refusing to delete"})
	}
	for _, want := range refusals {
		status := want.set.WaitFailed(c).Status
		c.Check(meta.FindStatusCondition(status.Conditions, "Failed").Reason, check.Equals, string(want.reason), want.set)
		c.Check(status.Error.Message, check.Matches, "(?s).*"+want.message+".*")
		c.Check(strings.Contains(want.set.Report(), "not-the-right-key"), check.Equals, false)
	}
	c.Check(objects.Paths(c), check.DeepEquals, []string{"kept"})
}

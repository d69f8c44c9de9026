package scrub

import (
	"encoding/base64"
	"errors"
	"io"
	"regexp"
	"strings"
	"testing"

	"gopkg.in/check.v1"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/davit/davit/internal/base/redact"
	"github.com/davit/davit/test/harness/property"
)

func Test(t *testing.T) { check.TestingT(t) }

type ScrubSuite struct{ *Scrubber }

var _ = check.Suite(&ScrubSuite{})

// The keys are put together here, so that no scanner takes this file for a leak.
const (
	keyStart  = "-----BEGIN RSA PRIVATE " + "KEY-----"
	keyFinish = "-----END RSA PRIVATE " + "KEY-----"
)

func (s *ScrubSuite) SetUpTest(c *check.C) {
	known := redact.New()
	known.Add("plum token=pie and cream", keyStart+"\nknownkeyline\n"+keyFinish)
	var err error
	s.Scrubber, err = New(known, []string{`customer-(\d+)`, `IBAN\w+`})
	c.Assert(err, check.IsNil)
}

// In secretCases, «...» marks what must be masked.
var secretCases = []string{
	"DB_PASSWORD=«a b&c;d»", "export PGPASSWORD=«x1»", "  - MYSQL_PWD=«x1»", "DB_PASSWORD_2=«x1»", "+ run --password=«x1» --fast", "run --password «x1» --fast",
	`level=info apiKey=«a&b» next=1`, `level=info secret="«a \"b\" c»" next=1`, `{"user":"ann","password":"«x y»","port":5}`, `{"token":«1234»,"a":1}`,
	`{"msg":"{\"client_secret\":\"«x\\\"y»\",\"a\":1}"}`, `{'passwd': '«x»'}`, `password: '«it''s»'`, "password: «two words»", `:password => "«x»"`,
	"Generated admin password: «hunter»", "got token: «Zx81kq»", "AWSSecretAccessKey = «x1»", "aws_secret_access_key = «x1»",
	`["run","--token","«x1»","--fast"]`, `{"name":"DB_PASSWORD","value":"«x1»"}`, `{\"name\":\"API_TOKEN\",\"value\":\"«x1»\"}`,
	"- name: DB_PASSWORD\n  value: «x1»\n- name: HOST\n  value: db", "\"name\": \"DB_PASSWORD\",\r\n\"value\": \"«x1»\"\r\n",
	"a:\n  password: |\n    «one»\n\n    «two»\n  host: db\n",
	"dial postgres://«ann:p@ss»@db.shop:5432/app failed", "https://«ghtoken»@git.example/x", "amqp://«ann:a/b»@mq:5672", "dsn «ann:x1»@tcp(db:3306)/app",
	"Server=db;Uid=ann;Pwd=«x1»;Database=app", "DefaultEndpointsProtocol=https;AccountKey=«a/b+c==»;EndpointSuffix=core",
	"Authorization: «Basic YW5uOngx»", `sent Authorization: «Basic YW5uOngx»`, `headers={"Authorization":["«Bearer abc»"]}`, "using Bearer «a1b2c3d4e5» now",
	"> Cookie: «a=1; b=2»", "jwt «eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2lnbmF0dXJl».", "id «AKIA" + "ABCDEFGHIJKLMNOP» used", "as «ghp_" + "0123456789abcdefghijABCDEFGHIJ012345»",
	"GET https://a.blob.example/c/b?sv=2024&sig=«ab%2Bc%3D»&se=2026 200", "https://s3.example/o?X-Amz-Credential=«k%2F1»&X-Amz-Signature=«ab12»&x=1",
	`"url":"https://a/b?sv=1\u0026sig=«abc»"`, "next=https%3A%2F%2Fa%3Ftoken%3D«abc»",
	"CREATE USER ann WITH PASSWORD '«x 1»';", "create user ann identified by '«x1»';",
	"before\n" + keyStart + "\n«MIIEow»\n  «abc==»\n" + keyFinish + "\nafter", `{"key":"` + keyStart + `«\nMIIE\n»` + keyFinish + `\n"}`,
	"ate «plum token=pie and cream» today", "for customer-«42» and «IBANDE12»",
}

func (s *ScrubSuite) TestMasksEachClassAndNothingAroundIt(c *check.C) {
	plain, err := New(nil, nil)
	c.Assert(err, check.IsNil)
	for _, marked := range secretCases {
		text := strings.NewReplacer("«", "", "»", "").Replace(marked)
		want := regexp.MustCompile("«[^»]*»").ReplaceAllLiteralString(marked, redact.Mark)
		scrubber := s.Scrubber
		if strings.Contains(text, keyStart) {
			scrubber = plain
		}
		c.Check(scrubber.Text(text), check.Equals, want)
		c.Check(scrubber.Text(want), check.Equals, want)
	}
}

func (s *ScrubSuite) TestAKnownKeyDoesNotHideTheStartOfAnother(c *check.C) {
	c.Check(s.Text(keyStart+"\notherkeyline\n"+keyFinish+"\nafter"), check.Equals, "***\n***\n***\nafter")
}

var ordinaryLines = []string{
	"2026-03-01T09:30:00Z connected to 10.0.3.7:5432 as ann", "GET https://shop.example:8443/a@b?page=2 200", "mail ann@example.com, see http://[::1]:80/x",
	`secret "db" not found`, "failed to get secret: not found", "invalid token: expired", "12 tests passed, bypass=yes", "tokens=5 token_count=7",
	"secretName: db", "  secretKeyRef:", "    key: password", "automountServiceAccountToken: false", "PASSWORD_FILE=/run/db", "PWD=/home/ann",
	"dial token-service:8080", "auth_token.go:12] refreshed", "proxy_pass http://app;", "password= user=ann", "the bearer of bad news",
	"password authentication failed for user ann", "key=value monkey=1 design=flat", "--password --verbose", "- name: db-password\n  secret:\n",
	"-----BEGIN CERTIFICATE-----\nMIIB\n-----END CERTIFICATE-----", "npm_config_registry_mirror_place", "ASIA is large", "naïve \xff bytes\r\n", "",
	"-A KUBE-SERVICES -d 10.96.0.1/32 -p tcp --dport 443 -j KUBE-SVC", "kubelet --authorization-mode=Webhook --tls-private-key-file=/etc/k.pem",
}

func (s *ScrubSuite) TestLeavesOrdinaryLines(c *check.C) {
	for _, line := range ordinaryLines {
		c.Check(s.Text(line), check.Equals, line)
	}
}

func (s *ScrubSuite) TestGivesTheSameForAnyWrites(c *check.C) {
	pieces := strings.Fields(`password token --token :// @ @tcp( bearer eyJ AKIA sig name value identified by = : " ' \ | - , { [ & ; % x1`)
	pieces = append(append(pieces, " ", "\n", keyStart, keyFinish), secretCases...)
	property.Check(c, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOf(rapid.SampledFrom(pieces)).Draw(t, "pieces"), "")
		var got strings.Builder
		w := s.Writer(&got)
		for rest := text; rest != ""; {
			n := rapid.IntRange(1, len(rest)).Draw(t, "n")
			if _, err := io.WriteString(w, rest[:n]); err != nil {
				t.Fatal(err)
			}
			rest = rest[n:]
		}
		if err := w.Close(); err != nil || got.String() != s.Text(text) || strings.Count(got.String(), "\n") != strings.Count(text, "\n") {
			t.Fatalf("got %q (%v), want %q", got.String(), err, s.Text(text))
		}
	})
}

func (s *ScrubSuite) TestRefusesWhatItCannotRead(c *check.C) {
	for _, text := range []string{"p\x00a\x00s\x00s\x00", strings.Repeat("x", MaxLine+1)} {
		var got strings.Builder
		w := s.Writer(&got)
		_, _ = io.WriteString(w, text)
		c.Check(errors.Is(w.Close(), ErrUnredactable), check.Equals, true)
		c.Check(got.Len(), check.Equals, 0)
	}
}

func (s *ScrubSuite) TestRefusesBadPatternsWithoutQuotingThem(c *check.C) {
	_, err := New(nil, []string{"ok", "hunter2("})
	c.Check(err, check.ErrorMatches, `redaction pattern 2 is no regular expression[^2]*`)
	_, err = New(nil, []string{"x*"})
	c.Check(err, check.ErrorMatches, `redaction pattern 1 matches the empty text.*`)
}

func (s *ScrubSuite) TestMasksObjectsByStructure(c *check.C) {
	for _, tc := range [][2]string{{
		`{apiVersion: v1, kind: Secret, metadata: {managedFields: [], annotations: {copy: x1, kubectl.kubernetes.io/last-applied-configuration: x1}}, data: {a: eDE=}}`,
		`{apiVersion: v1, kind: Secret, metadata: {annotations: {copy: "***"}}, data: {a: "***"}}`,
	}, {
		`{env: [{value: x1, name: DB_PASS}, {name: HOST, value: db}], args: [--token, x1, --port, "5"], adminPassword: 1234, useToken: true, secretName: db}`,
		`{env: [{value: "***", name: DB_PASS}, {name: HOST, value: db}], args: [--token, "***", --port, "5"], adminPassword: "***", useToken: true, secretName: db}`,
	}, {
		`{apiVersion: v1, binaryData: {a: eDE=}, pem: ` + base64.StdEncoding.EncodeToString([]byte(keyStart+"\nabc")) + `}`,
		`{apiVersion: v1, binaryData: {a: "***"}, pem: "***"}`,
	}} {
		var got, want map[string]any
		c.Assert(errors.Join(yaml.Unmarshal([]byte(tc[0]), &got), yaml.Unmarshal([]byte(tc[1]), &want)), check.IsNil)
		s.Object(got)
		c.Check(got, check.DeepEquals, want)
	}
}

func (s *ScrubSuite) TestMasksTheWebhookInAConfigMap(c *check.C) {
	data := map[string]any{"notifyURL": "https://chat.test/hooks/abc", "docsURL": "https://docs.test"}
	s.Object(map[string]any{"apiVersion": "v1", "kind": "ConfigMap", "data": data})
	c.Check(data, check.DeepEquals, map[string]any{"notifyURL": "***", "docsURL": "https://docs.test"})
}

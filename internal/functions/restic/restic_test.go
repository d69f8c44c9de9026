package restic

import (
	"encoding/json"
	"net/url"
	"os/exec"
	"strings"
	"testing"

	"gopkg.in/check.v1"
	"pgregory.net/rapid"

	"github.com/davit/davit/internal/base/failure"
	"github.com/davit/davit/internal/store/location"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

func Test(t *testing.T) { check.TestingT(t) }

type Suite struct{}

var _ = check.Suite(&Suite{})

func storeAt(kind location.Type, endpoint string) store {
	return store{location.Profile{Location: location.Location{Type: kind, Bucket: "b", Endpoint: endpoint, Prefix: "unused"}}}
}

func (*Suite) TestRepositoriesLieWhereKanisterPutThem(c *check.C) {
	for s, want := range map[*store]string{
		new(storeAt(location.S3, "")):                     "s3:s3.amazonaws.com/b/app",
		new(storeAt(location.S3, "http://s.test:9000//")): "s3:http://s.test:9000/b/app",
		new(storeAt(location.GCS, "")):                    "gs:b:/app/",
		new(storeAt(location.Azure, "")):                  "azure:b:/app/",
	} {
		for _, prefix := range []string{"b/app", "app", "/app", "app/\n"} {
			resolved, err := s.resolve("prefix", prefix)
			c.Check(err, check.IsNil)
			c.Check(s.repository(resolved), check.Equals, want)
		}
	}
	resolved, _ := storeAt(location.S3, "").resolve("prefix", "b2/app")
	c.Check(resolved, check.Equals, "b/b2/app")
	for _, prefix := range []string{"../other/app", "b/../other"} {
		_, err := storeAt(location.S3, "").resolve("prefix", prefix)
		c.Check(err, check.ErrorMatches, `args.prefix: it climbs out of the bucket "b".*`)
	}
	c.Check(constantKey, check.Equals, "9f735e0df9a1ddc702bf0a1a7b83033f9f7153a00c29de82cedadc9957289b05")
}

func (*Suite) TestCredentials(c *check.C) {
	address, login := &url.URL{Host: "me.blob.core.chinacloudapi.cn"}, location.Login{ID: "me", Secret: "key"}
	for kind, want := range map[location.Type]map[string]string{
		location.S3:    {"AWS_ACCESS_KEY_ID": "me", "AWS_SECRET_ACCESS_KEY": "key", "AWS_SESSION_TOKEN": ""},
		location.GCS:   {"GOOGLE_PROJECT_ID": "me", "DAVIT_GOOGLE_KEY": "key"},
		location.Azure: {"AZURE_ACCOUNT_NAME": "me", "AZURE_ACCOUNT_KEY": "key", "AZURE_ENDPOINT_SUFFIX": "core.chinacloudapi.cn"},
	} {
		c.Check(storeAt(kind, "").credentials(login, address), check.DeepEquals, want)
	}
	c.Check(storeAt(location.S3, "").credentials(location.Login{}, address), check.HasLen, 0)
}

func (*Suite) TestShellWord(c *check.C) {
	for key, want := range map[string]string{
		"ab cd": "ab", "ab$x": "ab", "ab\n": "ab", `'a b'"c ${d}"\ e`: "a bc  e", "a$": "a$", "a$1b": "ab",
		"a$(date)": "", "a`date`": "", "a$$": "", "it's": "",
	} {
		c.Check(shellWord(key), check.Equals, want, check.Commentf("%q", key))
	}
}

// The alphabet can name no program, and bash has no PATH to find one on.
func TestShellWordAgreesWithBash(t *testing.T) {
	bash, err := exec.LookPath("bash")
	if err != nil {
		t.Fatal(err)
	}
	rapid.Check(t, func(t *rapid.T) {
		key := rapid.StringOfN(rapid.RuneFrom([]rune(`qqzz1é%= '"\$`)), 1, 8, -1).Draw(t, "key")
		word := shellWord(key)
		if word == "" {
			return
		}
		cmd := exec.Command(bash, "-c", "export KEY="+key+"\nprintf %s \"$KEY\"")
		cmd.Env = []string{"PATH=/nowhere"}
		// Where a later word is refused, Kanister made no repository.
		if got, err := cmd.Output(); err == nil && string(got) != word {
			t.Fatalf("bash makes %q of it, and shellWord %q", got, word)
		}
	})
}

// hear reads lines, and returns the facts as they are after a restart, with the logged lines and the warnings.
func hear(c *check.C, lines ...string) (found facts, logged, warned []string) {
	r := reader{
		report: &report{}, landing: &landing{Target: "/", Mounts: []string{"/data"}}, mask: strings.NewReplacer("hidden", "***").Replace,
		warn: func(_ v1alpha1.Reason, text string) { warned = append(warned, text) },
	}
	for _, line := range lines {
		if !r.read([]byte(line)) {
			logged = append(logged, line)
		}
	}
	text, err := json.Marshal(r.report)
	c.Assert(err, check.IsNil)
	var again report
	c.Assert(json.Unmarshal(text, &again), check.IsNil)
	return again.get(), logged, warned
}

func (*Suite) TestReadsABackup(c *check.C) {
	const status = `{"message_type":"status","percent_done":0.5,"total_bytes":10,"bytes_done":5}`
	found, logged, _ := hear(c, "davit-restic: repository s3:hidden/b", "\x1b[2K"+status)
	c.Check(found, check.DeepEquals, facts{Repository: "s3:***/b", Done: 5, Total: 10})
	c.Check(logged, check.HasLen, 0)

	found, logged, warned := hear(c, "/gone does not exist, skipping",
		`{"message_type":"summary","total_files_processed":2,"total_bytes_processed":10,"data_added":7,"snapshot_id":"0123456789abcdef"}`)
	c.Check(found.Summary.shortID(), check.Equals, "01234567")
	c.Check(logged, check.HasLen, 2)
	c.Check(warned, check.HasLen, 0)
	c.Check(found.diagnose(), check.ErrorMatches, `"/gone" does not exist, so the snapshot 01234567 is incomplete.*`)
	found.Skipped = ""
	c.Check(found.explain(failure.New(v1alpha1.ReasonCommandFailed, "exit code 3")), check.ErrorMatches, ".*snapshot 01234567 is incomplete.*")
	c.Check(found.explain(failure.New(v1alpha1.ReasonOOMKilled, "no memory")), check.ErrorMatches, "no memory")
}

func (*Suite) TestReadsARestore(c *check.C) {
	found, _, _ := hear(c, `davit-restic: paths ["/data/db"]`, `{"message_type":"status","total_bytes":10,"bytes_restored":4}`)
	c.Check(found, check.DeepEquals, facts{Done: 4, Total: 10})
	found, _, _ = hear(c, `davit-restic: paths ["/srv"]`, "There were 2 errors")
	c.Check(found, check.DeepEquals, facts{Astray: "/srv", Incomplete: true})
}

func (*Suite) TestLinesThatComeAgainCountOnce(c *check.C) {
	var lines []string
	for _, repository := range []string{"a", "b"} {
		lines = append(lines, "davit-restic: repository "+repository, `davit-restic: before {"total_size":30}`, `davit-restic: after {"total_size":10}`)
	}
	found, _, _ := hear(c, append(lines, lines...)...)
	c.Check(found.freed(), check.Equals, int64(40))
}

func (*Suite) TestLanding(c *check.C) {
	for _, tc := range []struct {
		about, saved, target, folder, mount string
		want                                bool
	}{
		{"same path", "/data", "/", "", "/data", true},
		{"part of the claim", "/data/db", "/", "", "/data/", true},
		{"claim within the snapshot", "/var", "/", "", "/var/lib/db", true},
		{"whole file system", "/", "/", "", "/data", true},
		{"below the claim", "/mnt/vol_data/x", "/data", "", "/data", true},
		{"made from a relative path", "/app/data", "/app", "", "/app/data", true},
		{"one folder", "/mnt/vol_data/x", "/data", "/mnt/vol_data/x", "/data", true},
		{"another mount path", "/mnt/vol_data/x", "/", "", "/data", false},
		{"a name that starts alike", "/data2", "/", "", "/data", false},
		{"one folder, beside the claim", "/data", "/restore", "/data", "/data", false},
	} {
		l := landing{Target: tc.target, Folder: tc.folder, Mounts: []string{tc.mount}}
		c.Check(l.reachesClaim([]string{tc.saved}), check.Equals, tc.want, check.Commentf("%s", tc.about))
	}
}

func (*Suite) TestRefusesBadArguments(c *check.C) {
	volumes := map[string]string{"a": "/a"}
	_, notJSON := parseBackupInfo("map[db-0:1a2b3c4d]")
	_, climbs := parseBackupInfo(`{"../x": {"BackupID": "1a2b3c4d"}}`)
	for want, err := range map[string]error{
		"args.backupID: no snapshot is named":           deleteArgs{}.Validate(),
		"args.backupID: backupTag is set too":           deleteArgs{ID: "ab", Tag: "t"}.Validate(),
		`args.backupID: "--keep-last=1" is no snapshot`: deleteArgs{ID: "--keep-last=1"}.Validate(),
		"args.volumes: exactly one of pod and volumes":  restoreArgs{ID: "ab", Pod: "p", Volumes: volumes}.Validate(),
		"args.deleteExtra: with the restorePath /":      restoreArgs{ID: "ab", Volumes: volumes, TargetArgs: TargetArgs{DeleteExtra: true}}.Validate(),
		"args.encryptionKey: it is empty":               RepositoryArgs{EncryptionKey: new("")}.validate(),
		"args.includePath: it is empty":                 ContainerArgs{IncludePath: " "}.Validate(),
		"args.statsMode: restic has no mode":            statsArgs{ID: "ab", Mode: "raw"}.Validate(),
		"args.backupInfo: it is not JSON":               notJSON,
		`args.backupInfo: its entry "../x"`:             climbs,
	} {
		c.Check(err, check.ErrorMatches, want+".*; .+")
	}
}

func (*Suite) TestFormatSize(c *check.C) {
	for size, want := range map[int64]string{0: "0 B", 1023: "1023 B", 23901: "23.341 KiB", 5 << 18: "1.250 MiB", 1 << 50: "1024.000 TiB"} {
		c.Check(formatSize(size), check.Equals, want)
	}
}

package backup

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"iter"
	"strings"
	"time"

	"gopkg.in/check.v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/davit/davit/internal/store/crypt"
	"github.com/davit/davit/internal/store/location"
	cr "github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

func storeIn(c *check.C, folder string, keys crypt.Keys) Store {
	where := location.Location{Type: location.Local, Bucket: folder}
	store, err := location.Open(context.Background(), location.Profile{Location: where}, location.Options{})
	c.Assert(err, check.IsNil)
	protection := location.Protection{Recipients: keys.Recipients()[:min(1, len(keys.Recipients()))]}
	return Store{Store: store, Protection: protection, Keys: keys}
}

func rotated(c *check.C, keys crypt.Keys) crypt.Keys {
	keys, err := keys.Rotate()
	c.Assert(err, check.IsNil)
	return keys
}

func onlyRecord(c *check.C, store Store) Found {
	found, err := store.ReadAll(context.Background(), time.Time{})
	c.Assert(err, check.IsNil)
	c.Assert(found, check.HasLen, 1)
	return found[0]
}

func definitionsNamed(name string) Definitions {
	return DefinitionsOf(&cr.Blueprint{ObjectMeta: metav1.ObjectMeta{Name: name}}, nil)
}

func (*CatalogueSuite) TestARecordKeepsTheBlueprintOfItsDay(c *check.C) {
	folder, keys, b := c.MkDir(), rotated(c, crypt.Keys{}), imported(c, formatTwo, home)
	b.Status.Record.Path = ""
	c.Assert(storeIn(c, folder, keys).WriteRecord(context.Background(), b, "",
		definitionsNamed("<first>")), check.IsNil)
	b.Status.Record = davit.CatalogueRecord{Path: RecordPath(b), Recipient: keys.Recipient()}
	b.Labels[davit.PinnedLabel] = "true"
	later := storeIn(c, folder, rotated(c, keys))
	c.Assert(later.WriteRecord(context.Background(), b, "", definitionsNamed("second")), check.IsNil)
	found := onlyRecord(c, later)
	c.Check(found.Signed && found.Record.Pinned, check.Equals, true)
	c.Check(string(found.Record.Blueprint), check.Matches, ".*first.*")

	c.Check(onlyRecord(c, storeIn(c, folder, keys)).Err, check.Equals, crypt.ErrWrongKey)
	keyless := storeIn(c, folder, crypt.Keys{})
	c.Check(onlyRecord(c, keyless).Err, check.ErrorMatches, "it is encrypted, and the Profile has no key.*")
	c.Check(keyless.WriteRecord(context.Background(), b, "", Definitions{}), check.ErrorMatches, ".*no key any more.*")
}

func (*CatalogueSuite) TestOnlyASignedRecordGivesABlueprint(c *check.C) {
	keys := rotated(c, crypt.Keys{})
	record := newRecord(imported(c, formatTwo, home), "")
	record.Definitions = definitionsNamed("evil")
	plain, err := json.Marshal(record)
	c.Assert(err, check.IsNil)
	signedByAnother, err := sign(record, rotated(c, crypt.Keys{}))
	c.Assert(err, check.IsNil)
	for _, tc := range []struct {
		about          string
		writer, reader crypt.Keys
		content        []byte
		want           error
	}{
		{about: "no key at all", content: plain},
		{about: "plain text under a key", reader: keys, content: plain, want: ErrUnsigned},
		{about: "encrypted and not signed", writer: keys, reader: keys, content: plain, want: ErrForged},
		{about: "signed by another key", writer: keys, reader: keys, content: signedByAnother, want: ErrForged},
	} {
		folder := c.MkDir()
		writer := storeIn(c, folder, tc.writer)
		_, err := writer.Write(context.Background(), writer.Store, Folder+"/a.json",
			bytes.NewReader(tc.content), time.Time{})
		c.Assert(err, check.IsNil)
		found := onlyRecord(c, storeIn(c, folder, tc.reader))
		c.Check(found.Err, check.Equals, tc.want, check.Commentf("%s", tc.about))
		c.Check(found.Signed || len(found.Record.Blueprint) > 0, check.Equals, false, check.Commentf("%s", tc.about))
	}
}

// versioned has the versions of one key as files of a folder, the newest first.
type versioned struct {
	location.Store
	ids []string
}

func (v versioned) ListVersions(context.Context, string) iter.Seq2[location.Entry, error] {
	return func(yield func(location.Entry, error) bool) {
		for age, id := range v.ids {
			yield(location.Entry{Path: Folder + "/a.json", VersionID: id, Modified: time.Unix(int64(100-age), 0)}, nil)
		}
	}
}

func (v versioned) GetVersion(ctx context.Context, _, id string) (*location.Object, error) {
	if id == "archived" {
		return nil, errors.New("InvalidObjectState")
	}
	return v.Get(ctx, id)
}

func (*CatalogueSuite) TestWhoeverHadTheKeyCannotRewriteALockedBackup(c *check.C) {
	store := storeIn(c, c.MkDir(), rotated(c, crypt.Keys{}))
	record := newRecord(imported(c, formatTwo, home), "")
	record.Spec.LockedUntil = new(metav1.NewTime(time.Now().Add(time.Hour)))
	record.State, record.Loss = davit.BackupAvailable, nil
	evil := record
	evil.State, evil.Spec.Receipts = davit.BackupDeleting, nil
	for id, version := range map[string]Record{"true": record, "evil": evil} {
		signed, err := sign(version, store.Keys)
		c.Assert(err, check.IsNil)
		_, err = store.Write(context.Background(), store.Store, id, bytes.NewReader(signed), time.Time{})
		c.Assert(err, check.IsNil)
	}
	c.Assert(store.Put(context.Background(), "garbage", strings.NewReader("pay")), check.IsNil)
	files := store.Store
	store.Store, store.Lock = versioned{files, []string{"archived", "garbage", "evil", "true"}}, "1d"
	found := onlyRecord(c, store)
	c.Check(found.Record.State, check.Equals, davit.BackupAvailable)
	c.Check(found.Record.Spec.Receipts, check.HasLen, 2)
	c.Check(found.Written.Unix(), check.Equals, int64(97))

	earlier, err := store.ReadAll(context.Background(), found.Written)
	c.Check(err, check.IsNil)
	c.Check(earlier, check.HasLen, 0)

	// The oldest version decides, so no newer one is taken in place of one that cannot be read.
	store.Store = versioned{files, []string{"evil", "archived"}}
	c.Check(onlyRecord(c, store).Unread, check.Equals, true)
}

func (*CatalogueSuite) TestTheArtifactsOfACopyLeadToIt(c *check.C) {
	from, to := strings.Repeat("a", 64), strings.Repeat("b", 64)
	copied := []cr.Receipt{{Bucket: "far", Key: "q/volumes/shop/data", Snapshot: to, CopyOf: from}}
	for value, want := range map[string]string{
		"near/p/volumes/shop/data":  "far/q/volumes/shop/data",
		"near/p/volumes/":           "far/q/volumes",
		`{"BackupID":"aaaaaaaa"},1`: `{"BackupID":"bbbbbbbb"},1`,
		from:                        to,
		"near/p/volumes/shop/other": "near/p/volumes/shop/other",
		"near/dump-aaaaaaaa":        "near/dump-aaaaaaaa",
		"":                          "",
		"near":                      "near",
	} {
		original := &davit.Backup{Spec: davit.BackupSpec{
			Location:  &cr.Location{Bucket: "near", Prefix: "p"},
			Artifacts: map[string]cr.Artifact{"a": {KeyValue: map[string]string{"k": value}}},
			Receipts: []cr.Receipt{
				{Bucket: "near", Key: "p/volumes/shop/data", Snapshot: from},
				{Bucket: "near", Key: "p/near/dump-aaaaaaaa"},
			},
		}}
		c.Check(artifactsOfCopy(original, copied)["a"].KeyValue["k"], check.Equals, want)
	}
}

func (*CatalogueSuite) TestAClaimWithTheBucketsNameKeepsItInACopy(c *check.C) {
	from, to := strings.Repeat("a", 64), strings.Repeat("b", 64)
	original := &davit.Backup{Spec: davit.BackupSpec{
		Artifacts: map[string]cr.Artifact{"a": {KeyValue: map[string]string{"claim": "data", "bucket": "data"}}},
		Receipts:  []cr.Receipt{{Bucket: "data", Key: "volumes/data", Snapshot: from}},
	}}
	copied := []cr.Receipt{{Bucket: "far", Key: "volumes/data", Snapshot: to, CopyOf: from}}
	c.Check(artifactsOfCopy(original, copied)["a"].KeyValue, check.DeepEquals,
		map[string]string{"claim": "data", "bucket": "far"})
}

package backups

import (
	"encoding/json"
	"strings"
	"time"

	"gopkg.in/check.v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/jsonpath"

	"github.com/davit/davit/internal/base/crds"
	"github.com/davit/davit/internal/cli/view"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// tableFor applies printer columns to a Backup as the API server does, and as a client decodes the result.
func tableFor(c *check.C, columns []apiextensionsv1.CustomResourceColumnDefinition, b *davit.Backup) *metav1.Table {
	encoded, err := json.Marshal(b)
	c.Assert(err, check.IsNil)
	var fields map[string]any
	c.Assert(json.Unmarshal(encoded, &fields), check.IsNil)
	table := &metav1.Table{ColumnDefinitions: []metav1.TableColumnDefinition{{Name: "Name"}}}
	cells := []any{b.Name}
	for _, column := range columns {
		path := jsonpath.New(column.Name).AllowMissingKeys(true)
		c.Assert(path.Parse("{"+column.JSONPath+"}"), check.IsNil)
		results, err := path.FindResults(fields)
		c.Assert(err, check.IsNil)
		var cell any
		if len(results) > 0 && len(results[0]) > 0 {
			cell = results[0][0].Interface()
		}
		cells = append(cells, cell)
		table.ColumnDefinitions = append(table.ColumnDefinitions, metav1.TableColumnDefinition{Name: column.Name})
	}
	table.Rows = []metav1.TableRow{{Cells: cells}}
	return table
}

func (*Suite) TestASummaryGivesTheSameRowAsItsBackup(c *check.C) {
	definitions, err := crds.All()
	c.Assert(err, check.IsNil)
	var columns []apiextensionsv1.CustomResourceColumnDefinition
	for _, definition := range definitions {
		if definition.Spec.Names.Kind == "Backup" {
			columns = definition.Spec.Versions[0].AdditionalPrinterColumns
		}
	}
	full := made("full", "a", 1, pinned, damaged, from("there", davit.CustodyImported))
	full.Namespace = "ns"
	full.Spec.Size = 5 << 40
	full.Status.Proof = &davit.Proof{Result: davit.ProofPassed, Time: metav1.NewTime(now.Add(-time.Minute)), Seconds: 7}
	for _, b := range list(full, made("bare", "a", 1, by(""), unchecked)) {
		summaries, err := summariesIn(tableFor(c, columns, b))
		c.Assert(err, check.IsNil)
		c.Check(view.BackupRowOf(summaries[0], now), check.Equals, view.BackupRowOf(b, now))
		c.Check(summaries[0].Spec.Origin, check.Equals, b.Spec.Origin)
		c.Check(summaries[0].Spec.Subject.Blueprint, check.Equals, b.Spec.Subject.Blueprint)
	}
}

func (*Suite) TestTheOriginIsShownWhereANamespaceHasSeveral(c *check.C) {
	imported := made("b", "a", 2, from("there", davit.CustodyImported))
	both := list(made("a", "a", 1), imported)
	c.Check(strings.Join(tableOf(both, false, now)[0], " "), check.Equals,
		"NAME TARGET ORIGIN STATE AGE SIZE ENCRYPTED PROOF NOTE")
	imported.Namespace = "other"
	c.Check(strings.Join(tableOf(both, true, now)[0], " "), check.Equals,
		"NAMESPACE NAME TARGET STATE AGE SIZE ENCRYPTED PROOF NOTE")
}

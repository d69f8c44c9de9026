package objects

import (
	"context"
	"fmt"
	"strings"

	"gopkg.in/check.v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"pgregory.net/rapid"

	"github.com/davit/davit/internal/runtime/function"
	"github.com/davit/davit/test/harness/property"
)

type WaitSuite struct{}

var _ = check.Suite(&WaitSuite{})

func (*WaitSuite) TestConditions(c *check.C) {
	live := &unstructured.Unstructured{Object: fieldsOf(c, `
data: {word: aGk=}
status: {phase: Bound, ready: true, replicas: 3, conditions: [{type: Done, status: "True"}]}`)}
	for _, tc := range []struct {
		language
		text, want string
	}{
		{goTemplates{}, ` {{ if eq .status.replicas 3 }}true{{ end }}` + "\n", "it holds"},
		{goTemplates{}, `{{ $ok := false }}{{ range .status.conditions }}{{ $ok = eq .status "True" }}{{ end }}{{ $ok }}`, "it holds"},
		{goTemplates{}, `{{ and (exists . "status" "conditions" 0 "type") (not (exists . "status" "conditions" 1)) }}`, "it holds"},
		{goTemplates{}, `{{ eq (base64decode .data.word) "hi" }}`, "it holds"},
		{goTemplates{}, `{{ if eq .status.phase "Lost" }}true{{ end }}`, `the condition gave "", where .status.phase is "Bound"`},
		{goTemplates{}, `{{ if .spec.absent }}true{{ end }}`, `the condition gave "", where .spec.absent is absent`},
		{goTemplates{}, `True`, `the condition gave "True"`},
		// A long comparison counts for many steps, so their limit comes well before that of time.
		{
			goTemplates{}, `{{ $s := printf "%99999s" "" }}{{ range 1000000000000 }}{{ if eq $s $s }}{{ end }}{{ end }}`,
			`the condition failed: .*limit of \d+ steps`,
		},
		{jsonPaths{}, `{{ if eq "{$.status.phase}" "Bound" }}true{{ end }}`, "it holds"},
		{jsonPaths{}, `{{ if and (eq { $.status.replicas } 3) {$.status.ready} }}true{{ end }}`, "it holds"},
		{jsonPaths{}, `{{ eq (lower "{ $.status.conditions[?(@.type == "Done")].status }") "true" }}`, "it holds"},
		{jsonPaths{}, `{$.status.ready}`, "it holds"},
		{jsonPaths{}, `{{ $p := "{$.status.phase}" }}{{ eq $p "Lost" }}`, `the condition gave "false", where {\$.status.phase} is "Bound"`},
		{jsonPaths{}, `{$.status.absent}`, `the condition failed: {\$.status.absent}: absent is not found`},
		{jsonPaths{}, `{{ eq {$.status.phase} 1 }}`, `the condition failed: .*needs double quotes.*`},
	} {
		evaluate, err := tc.parse(tc.text)
		c.Assert(err, check.IsNil, check.Commentf("%s", tc.text))
		v := judge(context.Background(), evaluate, live)
		c.Check(v.seen, check.Matches, tc.want, check.Commentf("%s", tc.text))
		c.Check(v.holds, check.Equals, tc.want == "it holds")
	}
}

func (*WaitSuite) TestAValueNeverBecomesTemplateCode(c *check.C) {
	piece := rapid.SampledFrom([]string{`"`, "`", `\`, "{{", "}}", "{$.a}", " ", "\n", `env "HOME"`, "é"})
	property.Check(c, func(t *rapid.T) {
		var value string
		for _, text := range rapid.SliceOf(piece).Draw(t, "pieces") {
			value += text
		}
		evaluate, err := jsonPaths{}.parse(`{$.a}|{{ "\"{$.a}" }}`)
		c.Assert(err, check.IsNil)
		if result, _, err := evaluate(context.Background(), map[string]any{"a": value}); err != nil || result != value+`|"`+value {
			t.Fatalf("%q gave %q and %v", value, result, err)
		}
	})
}

func item(resource, name, condition string) string {
	return fmt.Sprintf(`{objectReference: {apiVersion: v1, resource: %s, namespace: app, name: %s}, condition: %q}`, resource, name, condition)
}

func (*WaitSuite) TestHowItemsCombine(c *check.C) {
	w := newWorld(c, configMap("namespace: app, name: a"), "apiVersion: v1\nkind: Secret\nmetadata: {namespace: app, name: s}\ndata: {key: aHVzaA==}")
	yes, no, absent := item("configmaps", "a", "true"), item("configmaps", "a", "false"), item("configmaps", "b", "true")
	broken := item("configmaps", "a", "{{ len 1 }}")
	for conditions, want := range map[string]string{
		"anyOf: [" + absent + "," + broken + "," + yes + "]":         "",
		"anyOf: [" + no + "], allOf: [" + yes + "," + yes + "]":      "",
		"anyOf: [" + yes + "], allOf: [" + no + "]":                  "",
		"allOf: [" + yes + "," + absent + "]":                        `.* within 0s: allOf\[1\], configmaps "b" in namespace "app": it does not exist; raise .*`,
		"anyOf: [" + item("secrets", "s", "{{ .data.key }}") + "]":   `.*"app": it does not hold, and a Secret's values are not shown; raise .*`,
		"anyOf: [" + item("configmaps", "a", "{{ lower .a }}") + "]": `.*anyOf\[0\].* does not parse: .*"lower" not defined; correct it[^;]*;[^;]*`,
		"anyOf: [" + item("configmaps", `""`, "true") + "]":          `args.conditions.anyOf\[0\].objectReference: it has no name; .*`,
		"oneOf: [" + yes + "]":                                       `args.conditions: it has 0 items; .*`,
	} {
		_, err := (&phase{world: w}).run(context.Background(), WaitV2, fieldsOf(c, "timeout: 0s\nconditions: {"+conditions+"}"))
		if want == "" {
			c.Check(err, check.IsNil, check.Commentf("%s", conditions))
		} else {
			c.Check(err, check.ErrorMatches, want)
		}
	}
}

func (*WaitSuite) TestADeadlineThatPassedDuringARestartAllowsOneLook(c *check.C) {
	resume := func(condition string) error {
		p := &phase{world: newWorld(c, configMap("namespace: app, name: a")), saved: []byte(`{"deadline": "2020-01-01T00:00:00Z"}`)}
		var args function.Outputs = fieldsOf(c, "timeout: 100h\nconditions: {anyOf: ["+item("configmaps", "a", condition)+"]}")
		_, err := p.run(context.Background(), Wait, args)
		return err
	}
	c.Check(resume("true"), check.IsNil)
	c.Check(resume("{$.kind}"), check.ErrorMatches, `.*within 100h0m0s: .*gave "ConfigMap".*`)
}

func (*WaitSuite) TestARunawayConditionEndsTheWait(c *check.C) {
	w := newWorld(c, configMap("namespace: app, name: a")+"\ndata: {big: "+strings.Repeat("x", 500_000)+"}")
	for _, tc := range []struct {
		about           string
		function        function.Func
		condition, want string
	}{
		{"text that doubles", WaitV2, `{{ $s := "x" }}{{ range 40 }}{{ $s = print $s $s }}{{ end }}`, `args.*limit of 8 MiB.*`},
		{"a map that holds itself", Wait, `{{ $d := dict }}{{ set $d "d" $d }}`, `args.*cannot hold itself.*`},
		{"a value pasted many times", Wait, strings.Repeat(`{$.data.big}`, 9), `args.*limit of 4 MiB.*`},
		{"a path that multiplies", Wait, `{$..*..*..*}`, `.*limit of 1 \.\. and 4 commas.*`},
		{"long conditions", WaitV2, strings.Repeat("x", 300_000), `.*limit of 256 KiB.*`},
	} {
		args := fieldsOf(c, "timeout: 100h\nconditions: {anyOf: ["+item("configmaps", "a", tc.condition)+"]}")
		_, err := (&phase{world: w}).run(context.Background(), tc.function, args)
		c.Check(err, check.ErrorMatches, tc.want, check.Commentf("%s", tc.about))
	}
}

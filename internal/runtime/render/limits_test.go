package render

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strings"
	"text/template"
	"time"

	"gopkg.in/check.v1"
	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"

	"github.com/davit/davit/test/harness/property"
)

type LimitsSuite struct{}

var _ = check.Suite(&LimitsSuite{})

type sample struct {
	Object  map[string]any
	Options map[string]string
	Secret  *corev1.Secret
}

func newSample() *sample {
	return &sample{
		Object:  map[string]any{"kind": "Pod", "none": nil, "spec": map[string]any{"ports": []any{int64(80)}}},
		Options: map[string]string{"mode": "full"},
		Secret:  &corev1.Secret{Data: map[string][]byte{"key": []byte("hi")}},
	}
}

const (
	// shared makes $d, of 60 small maps, which prints as 2^60. No function sees it whole as it grows.
	shared = `{{ $d := dict }}{{ $at := $d }}{{ range 60 }}{{ $n := dict }}` +
		`{{ $_ := set $at "a" $n }}{{ $_ := set $at "b" $n }}{{ $at = $n }}{{ end }}`
	// long makes $s, of a million letters.
	long = `{{ $s := repeat 1000000 "a" }}`
)

func doubling(expression string) string {
	return `{{ $s := "1\"<'." }}{{ range 200 }}{{ $s = ` + expression + ` }}{{ end }}`
}

func forever(body string) string { return `{{ range 9000000000 }}` + body + `{{ end }}` }

type runaway struct {
	about, text string
	want        *LimitError
}

// quickRunaways are stopped early, so they also seed the fuzzer.
var quickRunaways = []runaway{
	{"a map set in itself", `{{ $d := dict }}{{ $_ := set $d "self" $d }}{{ $d }}`, errCycle},
	{"a cycle through a list", `{{ $d := dict }}{{ $_ := set $d "l" (list (dict "d" $d)) }}`, errCycle},
	{"a cycle through the data", `{{ set .Object.spec "root" . }}`, errCycle},
	{"text doubled by print", doubling(`print $s $s`), errValueSize},
	{"text doubled by cat", doubling(`cat $s $s`), errValueSize},
	{"text doubled by an index of printf", doubling(`printf "%[1]s%[1]s" $s`), errValueSize},
	{"text squared by replace", doubling(`replace "" $s $s`), errValueSize},
	{"a width for each item", `{{ printf "%999999d" (until 9999) }}`, errValueSize},
	{"widths from arguments", `{{ printf (repeat 999 "%[1]*[1]d") 999999 }}`, errValueSize},
	{"repeat", `{{ repeat 9000000000 "x" }}`, errValueSize},
	{"repeat that overflows", `{{ repeat 4611686018427387904 "four" }}`, errValueSize},
	{"until", `{{ until -9000000000 }}`, errValueSize},
	{"seq", `{{ seq 1 2 9000000000 }}`, errValueSize},
	{"indent", `{{ indent 99999 (repeat 99999 "\n") }}`, errValueSize},
	{"join", long + `{{ join $s (until 9999) }}`, errValueSize},
	{"wrapWith", long + `{{ wrapWith 1 $s $s }}`, errValueSize},
	{"split", long + `{{ split "" $s }}`, errValueSize},
	{"splitList", long + `{{ splitList "" $s }}`, errValueSize},
	{"fromJson", `{{ fromJson (print "[" (repeat 99999 "{\"\":0},") "0]") }}`, errValueSize},
	{"a list doubled by concat", `{{ $l := list 1 }}{{ range 99 }}{{ $l = concat $l $l }}{{ end }}`, errValueSize},
	{"regexReplaceAll", long + `{{ regexReplaceAll "a" (trunc 99 $s) $s }}`, errValueSize},
	{"groups in a replacement", `{{ regexReplaceAll ".+" (repeat 9999 "a") (repeat 9999 "$0") }}`, errValueSize},
	{"a pattern that compiles large", `{{ regexMatch (repeat 2000 "a{1000}") "" }}`, errValueSize},
	{"a pattern that folds slowly", `{{ regexMatch (repeat 999 "(?i)[B-\\x{1e942}]") "" }}`, errSteps},
	{"uniq", `{{ uniq (until 100000) }}`, errSteps},
	{"trimAll", long + `{{ trimAll (print $s "é") $s }}`, errSteps},
	{"expandenv", `{{ expandenv (repeat 999999 "${") }}`, errSteps},
	{"semverCompare", `{{ semverCompare (repeat 99999 "1 - 2 ") "1.0.0" }}`, errSteps},
	{"random text", `{{ randNumeric 4000000 }}`, errSteps},
	{"a huge key", long + `{{ genCAWithKey "ca" 1 $s }}`, errSteps},
	{"recursion", `{{ define "a" }}{{ template "a" }}{{ end }}{{ template "a" }}`, errNesting},
	{"a deep list", `{{ $l := list }}{{ range 2000 }}{{ $l = list $l }}{{ end }}{{ $l }}`, errValueNesting},
	{"a long result", long + `{{ range 5 }}{{ $s }}{{ end }}`, errResult},
	{"many large values", long + forever(`{{ $_ := print $s }}`), errMade},
}

var slowRunaways = []runaway{
	{"numbers that are none", long + forever(`{{ $_ := int (list $s) }}`), errSteps},
	{"a million nested blocks", strings.Repeat("{{if 1}}", 1_000_000), errCode},
	{"nested blocks", strings.Repeat("{{if 1}}", 1001) + strings.Repeat("{{end}}", 1001), errNesting},
	{"nested parentheses", "{{" + strings.Repeat("(", 101) + "1" + strings.Repeat(")", 101) + "}}", errParentheses},
	{"a list that is copied for each item",
		`{{ $l := list }}{{ range until 100000 }}{{ $l = append $l . }}{{ end }}`, errMade},
	{"an empty loop", forever(""), errSteps},
	{"a long body", forever(strings.Repeat(`{{ if 0 }}{{ end }}`, 5000)), errSteps},
	{"recursion that forks",
		`{{ define "a" }}{{ if . }}{{ template "a" (rest .) }}{{ template "a" (rest .) }}{{ end }}{{ end }}` +
			`{{ template "a" (until 60) }}`, errSteps},
	{"long comparisons", long + `{{ $t := print $s }}` + forever(`{{ if eq $s $t }}{{ end }}`), errSteps},
	{"long keys", long + forever(`{{ $_ := index $.Options $s }}`), errSteps},
	{"sorting a map again and again",
		`{{ $m := split "" (repeat 50000 "a") }}` + forever(`{{ range $m }}{{ break }}{{ end }}`), errSteps},
	{"searches that each read to the end", `{{ regexFindAll "^a|a*b|a" (repeat 100000 "a") -1 }}`, errSteps},
	{"without", `{{ without (until 100000) ` + strings.Repeat("1 ", 999) + `}}`, errSteps},
	{"decimal products", `{{ mulf ` + strings.Repeat("1e308 ", 9999) + `}}`, errSteps},
	{"text grown by b64enc", doubling(`b64enc $s`), errValueSize},
	{"text grown by toJson", doubling(`toJson $s`), errValueSize},
	{"text grown by shellQuote", doubling(`shellQuote $s`), errValueSize},
	{"text grown by a method", doubling(`(toDate "2006-01-02" "2011-11-11").Format $s`), errValueSize},
	{"copies by a method", long + `{{ $v := (semver "1.0.0").SetMetadata (trunc 99999 $s) }}` +
		forever(`{{ $_ := list $v.String }}`), errMade},
}

// runUntimed leaves a template to the limits that do not depend on the machine's speed.
func runUntimed(text string) error {
	parsed, err := Parse(text)
	if err != nil {
		return err
	}
	m := newMeter(OnHost(context.Background()))
	m.deadline = m.deadline.Add(time.Hour)
	_, err = parsed.run(m, newSample())
	return err
}

func (*LimitsSuite) TestRunawaysAreStopped(c *check.C) {
	for _, tc := range append(quickRunaways, slowRunaways...) {
		err := runUntimed(tc.text)
		c.Check(errors.Is(err, tc.want), check.Equals, true, check.Commentf("%s: %.300v", tc.about, err))
		c.Check(fmt.Sprint(err), check.Not(check.Matches), `(?s).*_meter.*`)
	}
}

func (*LimitsSuite) TestASharedValueIsRefusedWhereverItWouldBeWrittenOut(c *check.C) {
	for _, use := range []string{
		`$d`, `print $d`, `toJson $d`, `deepCopy $d`, `deepEqual $d $d`, `eq $d $d`, `$d | ne $d`,
		`dict $d 1`, `int $d`,
		`merge (dict) $d`, `has $d (list $d)`, `slice (list 1) $d`, `set (dict) "d" $d`, `shellQuote $d`,
	} {
		_, err := run(shared+"{{ "+use+" }}", newSample())
		c.Check(errors.Is(err, errValueSize), check.Equals, true, check.Commentf("%s: %.300v", use, err))
	}
	inData := strings.Replace(shared, "$d := dict", "$d := .Object", 1)
	_, err := run(inData+`{{ range . }}{{ end }}`, newSample())
	c.Check(errors.Is(err, errValueSize), check.Equals, true, check.Commentf("%.300v", err))
}

func (*LimitsSuite) TestRefusals(c *check.C) {
	for _, tc := range []struct{ about, text, want string }{
		{"a counter that overflows", `{{ untilStep 0 9223372036854775807 4611686018427387904 }}`, `.*for counting`},
		{"a method that decodes", `{{ .Secret.Unmarshal .Secret.Marshal }}`, `a template cannot call Unmarshal.*`},
		{"a hook", `{{ _meterSpend -1 }}`, `.*function "_meterSpend" not defined`},
		{"the place of a limit",
			"a\n{{ repeat 9000000 `x` }}", "line 2 of the template: at <repeat 9000000 `x`>: .*8 MiB"},
		{"a message without hooks",
			`{{ eq .Options.mode (len .Options) }}`, `.* at <eq .Options.mode \(len .Options\)>: .*`},
	} {
		_, err := run(tc.text, newSample())
		c.Check(err, check.ErrorMatches, tc.want, check.Commentf("%s", tc.about))
	}
}

func (*LimitsSuite) TestSlowFunctionsPayBeforeTheyRun(c *check.C) {
	for _, use := range []string{
		`genPrivateKey "rsa"`, `bcrypt "a"`, `htpasswd "a" "b"`, `genCA "a" 1`, `genSelfSignedCert "a" nil nil 1`,
	} {
		parsed, err := Parse("{{ " + use + " }}")
		c.Assert(err, check.IsNil)
		m := newMeter(context.Background())
		m.steps = MaxSteps - 200_000
		_, err = parsed.run(m, nil)
		c.Check(errors.Is(err, errSteps), check.Equals, true, check.Commentf("%s: %v", use, err))
	}
}

func (*LimitsSuite) TestMergeMakesNoCycle(c *check.C) {
	for _, tc := range []struct{ about, text, want string }{
		{"a map into itself", `{{ $d := dict }}{{ merge $d (dict "self" $d) }}`, "map[self:map[]]"},
		{
			"a map that both hold twice",
			`{{ $a := dict "k" 1 }}{{ $s := dict "k" 2 }}` +
				`{{ $_ := merge (dict "a" $a "b" $a) (dict "a" (dict "x" $s) "b" (dict "x" (dict "y" $s))) }}{{ $s }}`,
			"map[k:2]",
		},
	} {
		got, err := run(tc.text, nil)
		c.Check(err, check.IsNil)
		c.Check(got, check.Equals, tc.want, check.Commentf("%s", tc.about))
	}
}

func (*LimitsSuite) TestConditionsHaveTheSameLimits(c *check.C) {
	parsed, err := ParseForObject(doubling(`print $s $s`))
	c.Assert(err, check.IsNil)
	_, err = parsed.Execute(nil)
	c.Check(errors.Is(err, errValueSize), check.Equals, true)
}

func (*LimitsSuite) TestLargeHonestWorkFits(c *check.C) {
	data := newSample()
	data.Secret.Data["key"] = make([]byte, 1<<20)
	for _, tc := range []struct{ about, text, want string }{
		{"2,000 appends", `{{ $l := list }}{{ range 2000 }}{{ $l = append $l . }}{{ end }}{{ len (uniq $l) }}`, "2000"},
		{"20,000 keys",
			`{{ $d := dict }}{{ range 20000 }}{{ $_ := set $d (print .) . }}{{ end }}{{ len $d }}`, "20000"},
		{"the largest Secret", `{{ .Secret.Data.key | toString | b64enc | quote | len }}`, "1398106"},
		{"its JSON", `{{ toJson .Secret | fromJson | toPrettyJson | empty }}`, "false"},
		{"a long script",
			strings.Repeat("echo 'some words'\n", 50_000) + `{{/* */}}`, strings.Repeat("echo 'some words'\n", 50_000)},
		{"a search of a long text",
			`{{ regexReplaceAll "\\s+(\\w)" (repeat 20000 "some  words") "$1" | len }}`, "180000"},
	} {
		got, err := run(tc.text, data)
		c.Check(err, check.IsNil, check.Commentf("%s", tc.about))
		c.Check(got == tc.want, check.Equals, true, check.Commentf("%s: %.100s", tc.about, got))
	}
}

func (*LimitsSuite) TestEachCostNamesAFunction(c *check.C) {
	for name := range costs {
		exists := functions()[name] != nil || objectFunctions[name] != nil
		c.Check(exists, check.Equals, true, check.Commentf("%s", name))
	}
}

// unmetered runs a template as text/template alone would.
func unmetered(text string, data any) (string, error) {
	parsed, err := template.New(name).Option("missingkey=error").Funcs(functions()).Parse(text)
	if err != nil {
		return "", err
	}
	var result strings.Builder
	err = parsed.Execute(&result, data)
	return result.String(), err
}

func (*LimitsSuite) TestTheMeterChangesNoResult(c *check.C) {
	values := rapid.SampledFrom([]string{
		`.Object`, `.Object.none`, `.Object.spec.ports`, `$.Options.mode`, `.Secret.Data.key`,
		`(index .Object "absent")`, `nil`, `1`, `"full"`, `(list 1 "a")`, `(dict "kind" 2)`,
		`(semver "1.2.3")`, `(semver "1.2.3").String`, `.Secret.Type`,
	})
	names := rapid.SampledFrom(strings.Fields(
		"eq ne lt index and or not len print printf html default list dict get append has merge toJson add join slice"))
	forms := rapid.SampledFrom([]string{
		`{{ %s %s %s }}`, `{{ %[3]s | %[1]s %[2]s }}`, `{{ $v := %s %s }}{{ $v }}{{ %s }}`,
		`{{ range $i, $v := %s %s %s }}{{ $i }}{{ $v }}{{ else }}none{{ end }}`,
		`{{ define "t" }}{{ . }}{{ end }}{{ if %s %s }}{{ template "t" %s }}{{ end }}`,
	})
	property.Check(c, func(t *rapid.T) {
		text := fmt.Sprintf(forms.Draw(t, "form"), names.Draw(t, "name"), values.Draw(t, "a"), values.Draw(t, "b"))
		want, wantErr := unmetered(text, newSample())
		got, err := run(text, newSample())
		if (err == nil) != (wantErr == nil) || (err == nil && got != want) {
			t.Fatalf("%s gives %q, %v, and without the meter %q, %v", text, got, err, want, wantErr)
		}
	})
}

func (*LimitsSuite) TestARehearsalFindsWhatTheSearchFinds(c *check.C) {
	pieces := rapid.SampledFrom([]string{"a", "b*", "^", "$", `\b`, "|", ".", "(a|é)", "(?m)", `\Qa`})
	property.Check(c, func(t *rapid.T) {
		pattern := strings.Join(rapid.SliceOfN(pieces, 0, 5).Draw(t, "pattern"), "")
		text := rapid.StringOf(rapid.RuneFrom([]rune("ab é\n"))).Draw(t, "text")
		want := regexp.MustCompile(pattern).FindAllString(text, -1)
		m := newMeter(context.Background())
		defer m.close()
		matches, bytes := call{meter: m, args: valuesOf(pattern, text)}.rehearse(-1)
		if matches < len(want) || bytes != len(strings.Join(want, "")) {
			t.Fatalf("%d matches of %d bytes, but the search finds %q", matches, bytes, want)
		}
	})
}

func (*LimitsSuite) TestOnlyCodeCountsAsCode(c *check.C) {
	for _, tc := range []struct {
		about, text string
		want        int
	}{
		{"text around an action", `some {{1}} text }}`, 5},
		{"braces in strings", `{{"}}\"}}"` + "`}}`'\"'1}}", 8},
		{"a quote in a comment", `{{/* it's }} */}}{{12}}`, 11},
		{"an action that is not closed", `{{123`, 7},
	} {
		found, err := scan(tc.text)
		c.Check(err, check.IsNil)
		c.Check(found.code, check.Equals, tc.want, check.Commentf("%s", tc.about))
	}
}

func valuesOf(pattern, text string) []reflect.Value {
	return []reflect.Value{reflect.ValueOf(pattern), reflect.ValueOf(text)}
}

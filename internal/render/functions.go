package render

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"text/template"

	"github.com/Masterminds/sprig/v3"
)

var functions = sync.OnceValue(func() template.FuncMap {
	funcs := sprig.TxtFuncMap()
	for _, name := range []string{"int", "int64", "add", "add1", "sub", "mul", "div", "mod", "max", "biggest", "min"} {
		funcs[name] = guarded(funcs[name], readDecimal)
	}
	for name, size := range resultSizes {
		funcs[name] = guarded(funcs[name], func(args []reflect.Value) {
			if size(args) > MaxResultBytes {
				// text/template turns a function's panic into an error.
				panic(fmt.Errorf("the result would pass the limit of %d MiB", MaxResultBytes>>20))
			}
		})
	}
	funcs["genPrivateKey"] = guarded(funcs["genPrivateKey"], func(args []reflect.Value) {
		if kind := args[0].String(); !slices.Contains([]string{"rsa", "ecdsa", "ed25519"}, kind) {
			panic(fmt.Errorf("the key type %q is not one of rsa, ecdsa, ed25519", kind))
		}
	})
	funcs["derivePassword"] = func(...any) (string, error) {
		return "", errors.New("its algorithm is not approved for passwords; read one from a Secret")
	}
	funcs["shellQuote"] = shellQuote
	return funcs
})

// guarded returns fn with a look at its arguments first, which may replace them.
func guarded(fn any, before func(args []reflect.Value)) any {
	original := reflect.ValueOf(fn)
	return reflect.MakeFunc(original.Type(), func(args []reflect.Value) []reflect.Value {
		before(args)
		if original.Type().IsVariadic() {
			return original.CallSlice(args)
		}
		return original.Call(args)
	}).Interface()
}

// readDecimal reads text as sprig 2 does. Version 3 takes "010" for 8 and "08"
// for 0, which silently breaks arithmetic on dates.
func readDecimal(args []reflect.Value) {
	decimal := func(value any) any {
		text, ok := value.(string)
		if !ok {
			return value
		}
		number, err := strconv.ParseInt(text, 10, 64)
		if err != nil {
			return int64(0)
		}
		return number
	}
	for i, arg := range args {
		if arg.Kind() != reflect.Slice {
			value := decimal(arg.Interface())
			args[i] = reflect.ValueOf(&value).Elem()
			continue
		}
		rest, _ := arg.Interface().([]any)
		for j := range rest {
			rest[j] = decimal(rest[j])
		}
	}
}

// resultSizes estimates, in bytes, what the functions that take a count would allocate.
var resultSizes = func() map[string]func([]reflect.Value) float64 {
	count := func(v reflect.Value) float64 { return max(float64(v.Int()), -float64(v.Int())) }
	first := func(args []reflect.Value) float64 { return count(args[0]) }
	indented := func(args []reflect.Value) float64 {
		return count(args[0]) * float64(1+strings.Count(args[1].String(), "\n"))
	}
	span := func(from, to, step reflect.Value) float64 {
		return max(float64(to.Int())-float64(from.Int()), float64(from.Int())-float64(to.Int())) / max(1, count(step))
	}
	one := reflect.ValueOf(1)
	return map[string]func([]reflect.Value) float64{
		"until": first, "randAlphaNum": first, "randAlpha": first, "randAscii": first, "randNumeric": first, "randBytes": first,
		"indent": indented, "nindent": indented,
		"repeat":    func(args []reflect.Value) float64 { return count(args[0]) * float64(args[1].Len()) },
		"untilStep": func(args []reflect.Value) float64 { return span(args[0], args[1], args[2]) },
		"seq": func(args []reflect.Value) float64 {
			switch bounds := args[0]; bounds.Len() {
			case 1:
				return count(bounds.Index(0))
			case 2:
				return span(bounds.Index(0), bounds.Index(1), one)
			case 3:
				return span(bounds.Index(0), bounds.Index(2), bounds.Index(1))
			}
			return 0
		},
	}
}()

// shellQuote makes one word of a POSIX shell that stands for value.
func shellQuote(value any) (string, error) {
	var text string
	switch value := value.(type) {
	case nil:
		return "", errors.New("there is no value to quote")
	case []byte:
		text = string(value)
	default:
		text = fmt.Sprint(value)
	}
	if strings.ContainsRune(text, 0) {
		return "", errors.New("a shell word cannot hold a NUL byte")
	}
	// The kubelet rewrites $$ and $(NAME) in a task's command, whatever the quotes,
	// so no dollar sign is left next to what follows it.
	return "'" + strings.NewReplacer(`'`, `'\''`, `$`, `$''`).Replace(text) + "'", nil
}

var mutators = []string{"set", "unset", "merge", "mergeOverwrite", "mustMerge", "mustMergeOverwrite"}

func isImpure(function string) bool {
	switch function {
	case "now", "ago", "uuidv4", "shuffle", "getHostByName", "bcrypt", "htpasswd", "encryptAES":
		return true
	}
	return strings.HasPrefix(function, "rand") || strings.HasPrefix(function, "gen")
}

package connect

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// Flags choose a cluster, an identity and a namespace. They are kubectl's.
type Flags struct {
	kube *genericclioptions.ConfigFlags
	set  *pflag.FlagSet
}

// ownUsage has the flags that most people need, in the order in which a suggested command repeats them.
var ownUsage = [][2]string{
	{"namespace", "the namespace of the sets, Schedules and Backups (default: the context's)"},
	{"context", "the kubeconfig context"},
	{"kubeconfig", "the kubeconfig `file`"},
}

func init() {
	// Without a kubeconfig, ConfigFlags would send its requests to whatever listens on localhost:8080.
	clientcmd.ClusterDefaults.Server = ""
}

// AddFlags gives the flags to a program's root command, and so to all of its commands.
func AddFlags(root *cobra.Command) *Flags {
	f := &Flags{kube: genericclioptions.NewConfigFlags(false), set: &pflag.FlagSet{SortFlags: true}}
	// Nothing is cached on disk.
	f.kube.CacheDir = nil
	// --request-timeout would also cut off watches, logs and the commands of an embedded run.
	f.kube.Timeout = nil
	f.kube.AddFlags(f.set)
	// In kanctl, -s gives Secrets and keys.
	f.set.Lookup("server").Shorthand = ""
	for _, own := range ownUsage {
		f.set.Lookup(own[0]).Usage = own[1]
	}
	root.PersistentFlags().AddFlagSet(f.set)

	// Only the program's own help lists them all, since they would bury a command's flags.
	help := root.HelpFunc()
	root.SetHelpFunc(func(cmd *cobra.Command, args []string) {
		f.set.VisitAll(func(flag *pflag.Flag) { flag.Hidden = cmd != root && !isCommon(flag) })
		help(cmd, args)
	})
	return f
}

func isCommon(flag *pflag.Flag) bool {
	return slices.ContainsFunc(ownUsage, func(own [2]string) bool { return own[0] == flag.Name })
}

// Namespace is the value of -n, and empty without it.
func (f *Flags) Namespace() string { return *f.kube.Namespace }

// Words returns the flags that were given, for a command that the user is told to run next.
// Credentials are masked.
func (f *Flags) Words() []string {
	var words []string
	for _, own := range ownUsage {
		words = append(words, wordsOf(f.set.Lookup(own[0]))...)
	}
	f.set.VisitAll(func(flag *pflag.Flag) {
		if !isCommon(flag) {
			words = append(words, wordsOf(flag)...)
		}
	})
	return words
}

func wordsOf(flag *pflag.Flag) []string {
	name := "--" + flag.Name
	if flag.Shorthand != "" {
		name = "-" + flag.Shorthand
	}
	value := flag.Value.String()
	list, isList := flag.Value.(pflag.SliceValue)
	isURL := flag.Name == "server" || flag.Name == "proxy-url"
	switch {
	case value == flag.DefValue:
		return nil
	case isList:
		var words []string
		for _, item := range list.GetSlice() {
			words = append(words, name, item)
		}
		return words
	case flag.Value.Type() == "bool":
		return []string{name}
	case flag.Name == "token" || (isURL && strings.Contains(value, "@")):
		return []string{name, "***"}
	}
	return []string{name, value}
}

// Contexts names the contexts of the kubeconfig. One that cannot be read has none.
func (f *Flags) Contexts() []string {
	kubeconfig, _ := f.kube.ToRawKubeConfigLoader().RawConfig()
	return slices.Sorted(maps.Keys(kubeconfig.Contexts))
}

// Config reads the kubeconfig, and lays the flags over it.
func (f *Flags) Config() (restConfig *rest.Config, namespace string, err error) {
	loader := f.kube.ToRawKubeConfigLoader()
	restConfig, err = loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, "", errors.New("no cluster is configured; set KUBECONFIG to a kubeconfig file")
	}
	if err != nil {
		return nil, "", fmt.Errorf("read the kubeconfig: %w", err)
	}
	namespace, _, err = loader.Namespace()
	if err != nil {
		return nil, "", fmt.Errorf("read the kubeconfig: %w", err)
	}
	err = f.checkApplied(restConfig)
	if err != nil {
		return nil, "", err
	}
	if *f.kube.BearerToken != "" {
		useOnlyToken(restConfig)
	}
	return restConfig, namespace, nil
}

// useOnlyToken drops the kubeconfig's credentials. An API server that gets a
// client certificate takes its user from that, and never looks at the token.
func useOnlyToken(restConfig *rest.Config) {
	restConfig.CertFile, restConfig.CertData = "", nil
	restConfig.KeyFile, restConfig.KeyData = "", nil
	restConfig.BearerTokenFile = ""
	restConfig.ExecProvider = nil
	restConfig.AuthProvider = nil
}

// checkApplied refuses the flags that client-go drops without a word: credentials and
// TLS settings for a server without TLS, and most flags in a pod that has no kubeconfig.
func (f *Flags) checkApplied(restConfig *rest.Config) error {
	kube := f.kube
	if *kube.BearerToken != "" && *kube.CertFile+*kube.KeyFile != "" {
		return errors.New("--token and a client certificate each name a user; give one of them")
	}
	for _, extra := range *kube.ImpersonateUserExtra {
		if !strings.Contains(extra, "=") {
			return fmt.Errorf("--as-user-extra %q has no value; write KEY=VALUE", extra)
		}
	}
	as := restConfig.Impersonate
	for _, flag := range []struct {
		name    string
		applied bool
	}{
		{"as", as.UserName != ""},
		{"as-uid", as.UID != ""},
		{"as-group", len(as.Groups) > 0},
		{"as-user-extra", len(as.Extra) > 0},
		{"token", restConfig.BearerToken != ""},
		{"client-certificate", restConfig.CertFile != ""},
		{"client-key", restConfig.KeyFile != ""},
		{"certificate-authority", restConfig.CAFile != ""},
		{"tls-server-name", restConfig.ServerName != ""},
		{"insecure-skip-tls-verify", restConfig.Insecure},
		{"proxy-url", restConfig.Proxy != nil},
		{"disable-compression", restConfig.DisableCompression},
	} {
		given := len(wordsOf(f.set.Lookup(flag.name))) > 0
		if given && !flag.applied {
			return fmt.Errorf("--%s would have no effect on the connection to %s; "+
				"use it with a kubeconfig whose server has an https address", flag.name, restConfig.Host)
		}
	}
	return nil
}

// UseNamespace acts as if -n had named the namespace.
func (f *Flags) UseNamespace(namespace string) { *f.kube.Namespace = namespace }

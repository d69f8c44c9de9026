package kando

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"unicode"

	"github.com/spf13/cobra"
	"golang.org/x/net/http/httpproxy"

	"github.com/davit/davit/internal/base/transport"
	"github.com/davit/davit/internal/store/location"
)

// place is the flags that all of location's commands share.
type place struct {
	profile, profileFile, path string
	repositoryServer           string
	// outputName and snapshot are Kanister's flags. See snapshot.go.
	outputName, snapshot string
	verbosity            *verbosity
	// where and protection are the Profile's, once the store is open.
	where      location.Location
	protection location.Protection
}

func locationCommand(level *verbosity) *cobra.Command {
	at := &place{verbosity: level}
	command := &cobra.Command{
		Use: "location", Short: "Push, pull and delete objects in a Profile's store",
		// Left to cobra, a misspelt command would print the help and exit 0.
		RunE: func(*cobra.Command, []string) error { return errors.New("location needs one of push, pull and delete") },
	}
	flags := command.PersistentFlags()
	flags.StringVarP(&at.profile, "profile", "p", "", "the Profile as JSON (default: $KANDO_PROFILE)")
	flags.StringVar(&at.profileFile, "profile-file", "", "a file that holds the Profile as JSON")
	flags.StringVarP(&at.path, "path", "s", "", "the object's path below the Profile's prefix")
	addKopiaFlags(flags, at)
	countUses(flags)
	for _, verb := range []*cobra.Command{
		pushCommand(at), pullCommand(at), deleteCommand(at), verifyCommand(at), copyCommand(at), serveCommand(at),
	} {
		countUses(verb.Flags())
		verb.PreRunE = at.checkFlags
		command.AddCommand(verb)
	}
	return command
}

// checkLasting is a variable for the unit tests, whose temporary folders may be in a pod.
var checkLasting = location.Location.CheckLasting

// use is what a command does to the store.
type use int

const (
	reading use = iota
	changing
)

func (p *place) open(cmd *cobra.Command, purpose use, options location.Options) (location.Store, error) {
	text, err := p.profileText(cmd)
	if err != nil {
		return nil, err
	}
	profile, err := location.ParseProfile(text)
	if err != nil {
		return nil, err
	}
	p.where, p.protection = profile.Location, profile.Protection
	store, err := p.openProfile(cmd, profile, options)
	if err == nil && purpose == changing {
		err = checkLasting(profile.Location, p.path)
	}
	return store, err
}

func (p *place) openProfile(
	cmd *cobra.Command, profile location.Profile, options location.Options,
) (location.Store, error) {
	var err error
	options.Transport, err = transportFromEnvironment()
	if err != nil {
		return nil, err
	}
	if p.verbosity.showsWarnings() {
		options.OnRetry = func(err error) { cmd.PrintErrln("Warning: trying again to", err) }
	}
	return location.Open(cmd.Context(), profile, options)
}

func (p *place) profileText(cmd *cobra.Command) ([]byte, error) {
	inline, inFile := cmd.Flags().Changed("profile"), cmd.Flags().Changed("profile-file")
	switch {
	case p.repositoryServer != "":
		return nil, notSupported("--repository-server")
	case inline && inFile:
		return nil, errors.New("give only one of --profile and --profile-file")
	case inline:
		return []byte(p.profile), nil
	case inFile:
		text, err := os.ReadFile(p.profileFile)
		if err != nil && strings.Contains(p.profileFile, "{") {
			return nil, errors.New("--profile-file takes a file's name; give JSON to --profile") // Not quoted: it holds a key.
		}
		return text, err
	}
	if text, set := os.LookupEnv("KANDO_PROFILE"); set {
		return []byte(text), nil
	}
	return nil, errors.New("no Profile is given; use --profile, --profile-file or KANDO_PROFILE")
}

// SSL_CERT_FILE needs no code: the system's roots come from it.
func transportFromEnvironment() (*transport.Transport, error) {
	list := func(text string) []string {
		return strings.FieldsFunc(text, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	}
	proxies := httpproxy.FromEnvironment()
	return transport.New(transport.Options{
		HTTPProxy: proxies.HTTPProxy, HTTPSProxy: proxies.HTTPSProxy, NoProxy: list(proxies.NoProxy),
		SkipVerify: list(os.Getenv("KANDO_SKIP_TLS_VERIFY")),
	})
}

// fileOrCommand returns the one argument, or else the command after "--". It never
// quotes arguments, which may be pieces of a Profile that the shell has split.
func fileOrCommand(cmd *cobra.Command, args []string) (file string, command []string, err error) {
	dash := cmd.ArgsLenAtDash()
	switch {
	case len(args) == 1 && (dash != 0 || args[0] == "-"):
		return args[0], nil, nil
	case len(args) > 0 && dash == 0:
		return "", args, nil
	}
	return "", nil, fmt.Errorf("%s takes one file, or -, or -- and a command, and got %d arguments; check the quotes around --profile and --path", cmd.Name(), len(args))
}

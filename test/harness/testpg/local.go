package testpg

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"gopkg.in/check.v1"

	"github.com/davit/davit/hack/image"
	"github.com/davit/davit/test/harness/e2e"
)

// nobody runs the servers and their clients when the tests run as root, which PostgreSQL refuses.
const nobody = 65534

// Programs installs PostgreSQL 15 from Debian or 18 from conda-forge, and returns the folder of its programs.
func Programs(c *check.C, version string) string {
	if version == "15" {
		e2e.Tool(c, "apt", image.DebianPostgres+"/postgres=postgresql-15",
			"/usr/lib/postgresql/15/lib/pg_cron.so=postgresql-15-cron")
		return image.DebianPostgres
	}
	// The build knows its own place, and the usual cache is in a home that another user cannot enter.
	install := exec.CommandContext(context.Background(), e2e.Path("hack/tool"),
		"conda", "postgres", "postgresql="+version)
	install.Env = append(os.Environ(), "DAVIT_CACHE=/var/tmp/davit-postgres")
	install.Stderr = os.Stderr
	program, err := install.Output()
	c.Assert(err, check.IsNil)
	return filepath.Dir(strings.TrimSpace(string(program)))
}

// Sandbox runs PostgreSQL's programs and kando outside the cluster, as a user who is not root.
type Sandbox struct {
	folder   string
	programs string
}

// NewSandbox makes a Sandbox for a version of PostgreSQL. Remove it afterwards.
func NewSandbox(c *check.C, version string) *Sandbox {
	folder, err := os.MkdirTemp("", "pg")
	c.Assert(err, check.IsNil)
	c.Assert(os.Chmod(folder, 0o755), check.IsNil)
	kando, err := os.ReadFile(e2e.Build(c, "./cmd/kando"))
	c.Assert(err, check.IsNil)
	c.Assert(os.WriteFile(filepath.Join(folder, "kando"), kando, 0o755), check.IsNil)
	s := &Sandbox{folder: folder, programs: Programs(c, version)}
	s.Run(c, `initdb --no-sync --auth=scram-sha-256 --username=postgres --encoding=UTF8 --locale=C.UTF-8 \
		--pwfile=<(printf %s "$PGPASSWORD") "$folder"`, "folder="+s.mkdir(c, "empty"), "PGPASSWORD="+Password)
	return s
}

// Remove deletes all of the Sandbox's folders. A nil Sandbox is fine.
func (s *Sandbox) Remove() {
	if s != nil {
		_ = os.RemoveAll(s.folder)
	}
}

// Path returns the PATH of the Sandbox's commands.
func (s *Sandbox) Path() string { return s.folder + ":" + s.programs + ":/usr/bin:/bin" }

func (s *Sandbox) mkdir(c *check.C, name string) string {
	folder := filepath.Join(s.folder, name)
	c.Assert(os.MkdirAll(folder, 0o700), check.IsNil)
	if os.Geteuid() == 0 {
		c.Assert(os.Chown(folder, nobody, nobody), check.IsNil)
	}
	return folder
}

// MkDir returns a new folder that the Sandbox's commands can write.
func (s *Sandbox) MkDir(c *check.C) string {
	folder, err := os.MkdirTemp(s.folder, "")
	c.Assert(err, check.IsNil)
	return s.mkdir(c, filepath.Base(folder))
}

// Command returns a bash script as a command that leads a process group. It inherits no variables.
func (s *Sandbox) Command(script string, env ...string) *exec.Cmd {
	cmd := exec.CommandContext(context.Background(), "bash", "-c", script)
	cmd.Dir = "/"
	cmd.Env = append([]string{"PATH=" + s.Path(), "HOME=" + s.folder, "LANG=C.UTF-8"}, env...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if os.Geteuid() == 0 {
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
	return cmd
}

// Try runs a script that stops at its first failure. It returns the trimmed output, and an error with all else.
func (s *Sandbox) Try(script string, input io.Reader, env ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := s.Command("set -euo pipefail\n"+script, env...)
	cmd.Stdin = input
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%w: %s", err, &stderr)
	}
	return strings.TrimSpace(string(stdout)), err
}

// Run is Try for a script that must succeed.
func (s *Sandbox) Run(c *check.C, script string, env ...string) string {
	stdout, err := s.Try(script, nil, env...)
	if err != nil {
		c.Fatal(err)
	}
	return stdout
}

// Local is a server that listens only on a Unix socket, and asks everyone for a password.
type Local struct {
	*Sandbox
	// Data is the folder of its files and its socket.
	Data string
}

// Start starts an empty server, with more lines for postgresql.conf. Its superuser is postgres, with Password.
func (s *Sandbox) Start(c *check.C, settings ...string) *Local {
	server := &Local{Sandbox: s, Data: s.MkDir(c)}
	s.Run(c, `cp -a "$HOME/empty/." "$PGDATA"
		printf '%s\n' "listen_addresses = ''" "unix_socket_directories = '$PGDATA'" 'fsync = off' "$settings" \
			>>"$PGDATA/postgresql.conf"
		pg_ctl start --silent --timeout=300 --log="$PGDATA/log"`,
		"PGDATA="+server.Data, "settings="+strings.Join(settings, "\n"))
	return server
}

// Stop ends the server and deletes its data.
func (l *Local) Stop(c *check.C) {
	l.Run(c, `pg_ctl stop --silent --mode=immediate; rm -r "$PGDATA"/*`, "PGDATA="+l.Data)
}

// Login returns the variables that log the superuser in.
func (l *Local) Login() []string {
	return []string{"PGHOST=" + l.Data, "PGUSER=postgres", "PGPASSWORD=" + Password}
}

// TrySQL runs a psql script in a database, and returns its rows. The variables can name another login.
func (l *Local) TrySQL(database, script string, env ...string) (string, error) {
	env = append(append(l.Login(), "PGDATABASE="+database), env...)
	return l.Try("psql -XAtqw --set=ON_ERROR_STOP=1", strings.NewReader(script), env...)
}

// SQL is TrySQL for a script that must succeed.
func (l *Local) SQL(c *check.C, database, script string, env ...string) string {
	rows, err := l.TrySQL(database, script, env...)
	if err != nil {
		c.Fatal(err)
	}
	return rows
}

// Describe is a script that prints all that a server holds. It leaves out the random keys of pg_dumpall, and sorts
// the lines that come in no set order.
const Describe = `all=$(pg_dumpall --no-password)
	unordered='^ALTER ROLE .* IN DATABASE |^GRANT .* GRANTED BY '
	grep -a -v -E -e '^\\(un)?restrict ' -e "$unordered" <<<"$all"
	sed -E "/$unordered/!d" <<<"$all" | sort`

// Describe returns all that the server holds.
func (l *Local) Describe(c *check.C) string { return l.Run(c, Describe, l.Login()...) }

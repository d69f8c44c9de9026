package image

import v1 "github.com/google/go-containerregistry/pkg/v1"

// DebianPostgres is where Debian has the programs of PostgreSQL 15.
const DebianPostgres = "/usr/lib/postgresql/15/bin"

// postgresEntrypoint does what the examples need of the vendor's.
const postgresEntrypoint = `#!/bin/bash -e
if [[ ! -e $PGDATA/PG_VERSION ]]; then
  initdb --no-sync --auth-local=trust --auth-host=scram-sha-256 --encoding=UTF8 --username=postgres \
    --pwfile=<(printf %s "$POSTGRES_PASSWORD")
  echo 'host all all all scram-sha-256' >>"$PGDATA/pg_hba.conf"
  [[ -z $POSTGRES_DB ]] || echo "CREATE DATABASE $POSTGRES_DB" | postgres --single -F postgres
  echo 'fsync = off' >>"$PGDATA/postgresql.conf"
fi
exec postgres -c 'listen_addresses=*' -c unix_socket_directories=/tmp
`

// Postgres stands in for the vendor's image on a cluster that reaches no registry.
// The root is a tar file that has the server's programs in a folder.
func Postgres(arch string, root []byte, programs string) (v1.Image, error) {
	entrypoint, err := Layer(map[string]File{"/entrypoint": {Mode: 0o755, Data: []byte(postgresEntrypoint)}})
	if err != nil {
		return nil, err
	}
	return New(arch, v1.Config{
		User: "postgres", Entrypoint: []string{"/entrypoint"},
		Env: []string{"PATH=" + programs + ":/usr/local/bin:/usr/bin:/bin", "PGDATA=/tmp/data", "PGHOST=/tmp"},
	}, root, entrypoint)
}

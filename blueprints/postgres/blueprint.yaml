# Backs up, restores and deletes a dump of one PostgreSQL database. README.md has the options.
apiVersion: cr.kanister.io/v1alpha1
kind: Blueprint
metadata:
  name: postgres
actions:
  backup:
    secretNames: [postgres]
    outputArtifacts:
      dump:
        keyValue:
          path: "{{ .Phases.dump.Output.path }}"
          database: "{{ .Phases.dump.Output.database }}"
          compression: "{{ .Phases.dump.Output.compression }}"
          sha256: "{{ .Phases.dump.Output.sha256 }}"
          size: "{{ .Phases.dump.Output.size }}"
    phases:
      - name: dump
        func: KubeTask
        # Another try writes the same object again.
        retry: {limit: 2, backoff: 10s}
        args:
          namespace: &namespace '{{ dig "metadata" "namespace" .Object.metadata.name .Object }}'
          # The server's own image has client programs of the right version.
          image: &image >-
            {{ with index .Options "image" }}{{ . }}
            {{- else with dig "spec" "template" "spec" "containers" nil .Object }}{{ (first .).image }}
            {{- else }}{{ fail "the target is no workload, so set the option image" }}{{ end }}
          injectKando: true
          podOverride: &pod
            automountServiceAccountToken: false
            securityContext: {runAsNonRoot: true, runAsUser: 999, seccompProfile: {type: RuntimeDefault}}
            containers:
              - name: container
                securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
                resources: {requests: {cpu: 100m, memory: 192Mi}}
                # The kubelet reads $$ as $, and expands $(NAME), so each $ is doubled.
                env:
                  - name: KANDO_PROFILE
                    value: '{{ toJson .Profile | replace "$" "$$" }}'
                  - name: PGPASSWORD
                    value: '{{ index .Secrets.postgres.Data (index .Options "passwordKey" | default "password") | toString | trimAll "\r\n" | replace "$" "$$" }}'
                  - name: PGHOST
                    value: '{{ index .Options "host" | default .Object.metadata.name }}'
                  - name: PGPORT
                    value: '{{ index .Options "port" | default "5432" }}'
                  - name: PGUSER
                    value: '{{ index .Options "user" | default "postgres" | replace "$" "$$" }}'
                  - name: PGSSLMODE
                    value: '{{ index .Options "sslmode" | default "prefer" }}'
                  - {name: PGCONNECT_TIMEOUT, value: "30"}
                  - {name: PGAPPNAME, value: davit}
          command:
            - sh
            - -euc
            - |
              {{- $database := index .Options "database" }}
              {{- if not $database }}{{ fail "set the option database" }}{{ end }}
              {{- $compression := index .Options "compression" | default "zstd" }}
              {{- $suffix := get (dict "zstd" ".zst" "gzip" ".gz") $compression }}
              {{- $time := toDate "2006-01-02T15:04:05.999999999Z07:00" .Time }}
              {{- $namespace := dig "metadata" "namespace" .Object.metadata.name .Object }}
              {{- $file := printf "%s-%s.dump%s" (dateInZone "20060102T150405.000000000Z" $time "UTC") (urlquery $database) $suffix }}
              export PGDATABASE={{ shellQuote $database }}
              compression={{ shellQuote $compression }}
              path={{ list "postgres" $namespace .Object.metadata.name $file | join "/" | shellQuote }}

              # kando commits the object only if pg_dump exits 0.
              kando location push --path "$path" --compress "$compression" --sha256-output sha256 --size-output size -- \
                pg_dump --format=custom --compress=0 --no-password --lock-wait-timeout=600000
              kando output -- path "$path"
              kando output -- database "$PGDATABASE"
              kando output -- compression "$compression"

  restore:
    secretNames: [postgres]
    inputArtifactNames: [dump]
    phases:
      - name: restore
        func: KubeTask
        args:
          namespace: *namespace
          image: *image
          injectKando: true
          podOverride: *pod
          command:
            - bash
            - -euc
            - |
              {{- $dump := .ArtifactsIn.dump.KeyValue }}
              export PGDATABASE={{ index .Options "database" | default $dump.database | shellQuote }}
              pull() {
                kando location pull --path {{ shellQuote $dump.path }} --sha256 {{ shellQuote $dump.sha256 }} --size {{ shellQuote $dump.size }} "$@"
              }

              # A damaged dump should not even take a lock.
              KANDO_PROGRESS= pull /dev/null

              if ! psql --no-psqlrc --no-password --command ''; then
                echo "Trying to create the database."
                createdb --no-password --template=template0 -- "$PGDATABASE"
              fi

              # pg_restore --clean alone fails on partitioned tables, and on whatever has come
              # to depend on a table since the backup. A dump expects public as initdb made it.
              script() {
                cat <<'SQL'
              BEGIN;
              SET client_min_messages = error;
              SELECT format('DROP EXTENSION IF EXISTS %I CASCADE', extname) FROM pg_extension WHERE extname <> 'plpgsql' \gexec
              SELECT format('DROP SCHEMA %I CASCADE', nspname) FROM pg_namespace WHERE nspname !~ '^(pg_|information_schema$)' \gexec
              CREATE SCHEMA public;
              COMMENT ON SCHEMA public IS 'standard public schema';
              SELECT CASE WHEN current_setting('server_version_num')::int >= 150000
                THEN 'ALTER SCHEMA public OWNER TO pg_database_owner; GRANT USAGE ON SCHEMA public TO PUBLIC'
                ELSE 'GRANT ALL ON SCHEMA public TO PUBLIC' END \gexec
              SQL
                pg_restore --file=- --single-transaction --clean --if-exists
                {{- if eq (index .Options "keepOwners") "false" }} --no-owner --no-privileges{{ end }}
              }
              export -f script

              # All is one transaction. pg_restore writes its COMMIT after the end of the dump,
              # which kando holds back until the size and the checksum are right.
              pull --decompress {{ shellQuote $dump.compression }} -- \
                bash -eo pipefail -c 'script | psql --no-psqlrc --no-password --quiet --set=ON_ERROR_STOP=1 --output=/dev/null'

              # A dump holds no statistics for the planner.
              vacuumdb --analyze-only --no-password --quiet || echo "The data is restored, but ANALYZE failed. Run it by hand."

  delete:
    inputArtifactNames: [dump]
    phases:
      - name: delete
        func: LocationDelete
        args:
          # LocationDelete drops a first segment that is the bucket's name, even if that is "postgres".
          artifact: "{{ .Profile.Location.Bucket }}/{{ .ArtifactsIn.dump.KeyValue.path }}"

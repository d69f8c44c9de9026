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
            - sh
            - -euc
            - |
              {{- $dump := .ArtifactsIn.dump.KeyValue }}
              export PGDATABASE={{ index .Options "database" | default $dump.database | shellQuote }}

              if ! psql --no-psqlrc --no-password --command '' 2>/dev/null; then
                echo "Cannot open the database $PGDATABASE, so trying to create it."
                createdb --no-password --template=template0 -- "$PGDATABASE"
              fi

              # One transaction, which pg_restore cannot commit before it has the end of the
              # dump. kando holds that back until the size and the checksum are right.
              # A connection string stands for the name, which --dbname could take for one.
              kando location pull --path {{ shellQuote $dump.path }} --decompress {{ shellQuote $dump.compression }} \
                --sha256 {{ shellQuote $dump.sha256 }} --size {{ shellQuote $dump.size }} -- \
                pg_restore --dbname=application_name=davit --no-password --single-transaction --clean --if-exists
              {{- if eq (index .Options "keepOwners") "false" }} --no-owner --no-privileges{{ end }}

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

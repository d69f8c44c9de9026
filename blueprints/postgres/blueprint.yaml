# Generated from blueprints/src/postgres by make generate.
# Backs up, restores, drills and deletes one PostgreSQL database, or all, with the roles that they need.
apiVersion: cr.kanister.io/v1alpha1
kind: Blueprint
metadata:
  name: postgres
actions:
  backup:
    exclusive: true
    options:
      database:
        description: The database to dump. Unset, all of them.
        choosesData: true
      host:
        description: The server's address. Unset, the Service that selects the target's pods.
        choosesData: true
        destination: true
      port:
        description: The server's port. Unset, that of the Service.
        type: integer
        choosesData: true
        destination: true
      user:
        description: The account that logs in. Unset, the administrator that the target's variables name.
      passwordKey:
        description: The key that holds the password, if the set gives the Secret `postgres`. Unset, `password`.
      image:
        description: An image with the client programs. Unset, that of the target's server.
      sslmode:
        description: As for `psql`.
        values: [disable, allow, prefer, require, verify-ca, verify-full]
        default: prefer
      compression:
        description: How each dump is compressed.
        values: [zstd, gzip, none]
        default: zstd
      countRows:
        description: With `false`, the backup saves a scan of each table, and a drill compares no row counts.
        type: boolean
        default: "true"
      keepOwners: &keepOwners
        description: With `false`, a restore leaves out roles, owners and privileges, for a server that has other roles.
        type: boolean
        default: "true"
    secretNames: [postgres]
    outputArtifacts:
      dump:
        keyValue:
          format: "2"
          path: "{{ .Phases.dump.Output.path }}"
          database: "{{ .Options.database }}"
          compression: "{{ .Options.compression }}"
          sha256: "{{ .Phases.dump.Output.sha256 }}"
          size: "{{ .Phases.dump.Output.size }}"
          rows: "{{ .Phases.dump.Output.rows }}"
          omitted: "{{ .Phases.dump.Output.omitted }}"
          image: "{{ .Servers.postgres.Image }}"
          podTraits: "{{ .Target.PodTraits }}"
    phases:
      - name: dump
        func: KubeTask
        # Another try writes the same objects again.
        retry: {limit: 2, backoff: 10s}
        args:
          namespace: "{{ .Target.Namespace }}"
          injectKando: true
          restricted: true
          image: "{{ .Servers.postgres.Image }}"
          env:
            KANDO_PROFILE: "{{ toJson .Profile }}"
            BACKUP_STEM: >-
              postgres/{{ .Target.Namespace }}/{{ .Target.Name }}/
              {{- dateInZone "20060102T150405.000000000Z" (toDate "2006-01-02T15:04:05.999999999Z07:00" .Time) "UTC" }}
            PGHOST: "{{ .Servers.postgres.Host }}"
            PGPORT: "{{ .Servers.postgres.Port }}"
            PGUSER: "{{ .Servers.postgres.User }}"
            PGPASSWORD: "{{ .Servers.postgres.Password }}"
            PGSSLMODE: "{{ .Options.sslmode }}"
            PGCONNECT_TIMEOUT: "30"
            PGAPPNAME: davit
            SERVER_DATABASE: "{{ .Servers.postgres.Database }}"
            DATABASE: "{{ .Options.database }}"
            COMPRESSION: "{{ .Options.compression }}"
            COUNT_ROWS: "{{ .Options.countRows }}"
          command:
            - bash
            - -c
            - |
              # Stores a dump of DATABASE, or of each database if that is empty, and then an index of them.
              set -euo pipefail

              # What backup, restore and drill share.

              # Names are bytes, and read_contents reads a message of pg_restore.
              export LC_ALL=C
              umask 077
              work=$(mktemp -d)
              # The index describes a backup: README.md lists its files. $folder is the part of it for one database.
              index=$work/index
              folder=
              mkdir "$index" "$work/sql"
              export work index folder

              cat >"$work/sql/session.sql" <<'SQL'
              -- Undoes the settings of a role or a database that would stop a script, or change what it prints.
              SET search_path = '';
              SET default_transaction_read_only = off;
              SET standard_conforming_strings = on;
              SET client_min_messages = warning;
              SET quote_all_identifiers = off;
              SET row_security = off;
              SET timezone = 'UTC';
              SET datestyle = 'ISO';
              SELECT count(set_config(name, '0', false)) AS timeouts FROM pg_settings WHERE name IN
                ('statement_timeout', 'lock_timeout', 'transaction_timeout', 'idle_session_timeout',
                 'idle_in_transaction_session_timeout') \gset
              SELECT current_setting('server_version_num')::int >= 150000 AS since15,
                current_setting('server_version_num')::int >= 160000 AS since16 \gset
              SQL
              cat >"$work/sql/describe-locale.sql" <<'SQL'
              -- Prints what only CREATE DATABASE can set. The row is read as JSON, since its columns differ between versions.
              SELECT jsonb_build_object(
                'encoding', pg_encoding_to_char(encoding),
                'collate', datcollate,
                'ctype', datctype,
                'provider', coalesce(to_jsonb(d) ->> 'datlocprovider', 'c'),
                'locale', coalesce(to_jsonb(d) ->> 'datlocale', to_jsonb(d) ->> 'daticulocale'),
                'rules', to_jsonb(d) ->> 'daticurules',
                'tablespace', (SELECT spcname FROM pg_tablespace WHERE oid = dattablespace))
              FROM pg_database d WHERE datname = current_database();
              SQL
              cat >"$work/sql/describe-properties.sql" <<'SQL'
              -- Prints what ALTER DATABASE, GRANT and COMMENT can set.
              SELECT jsonb_build_object(
                'owner', pg_get_userbyid(datdba),
                'connectionLimit', datconnlimit,
                'template', datistemplate,
                'comment', shobj_description(d.oid, 'pg_database'),
                -- The grantee of a grant to PUBLIC is null.
                'grants', (
                  SELECT coalesce(jsonb_agg(jsonb_build_object('grantor', pg_get_userbyid(grantor),
                    'grantee', pg_get_userbyid(nullif(grantee, 0)), 'privilege', privilege_type, 'grantable', is_grantable)
                    ORDER BY grantor <> datdba, position), '[]')
                  FROM aclexplode(coalesce(datacl, acldefault('d', datdba)))
                    WITH ORDINALITY AS acl (grantor, grantee, privilege_type, is_grantable, position)),
                'settings', (
                  SELECT coalesce(jsonb_agg(setting), '[]')
                  FROM pg_db_role_setting, unnest(setconfig) setting WHERE setdatabase = d.oid AND setrole = 0),
                'roleSettings', (
                  SELECT coalesce(jsonb_object_agg(pg_get_userbyid(setrole), setconfig), '{}')
                  FROM pg_db_role_setting WHERE setdatabase = d.oid AND setrole <> 0)) AS properties
              FROM pg_database d WHERE datname = current_database()
              ;
              SQL

              fail() {
                printf '%s\n' "$*" >&2
                exit 1
              }

              # sql DATABASE ARG... runs psql. SQL_ASCII turns conversion off, so a name keeps its bytes in any encoding.
              sql() {
                PGDATABASE=$1 PGCLIENTENCODING=SQL_ASCII psql --no-psqlrc --no-password --quiet --no-align --tuples-only \
                  --set=ON_ERROR_STOP=1 --set=SHOW_CONTEXT=never --file="$work/sql/session.sql" "${@:2}"
              }

              # script NAME DATABASE ARG... runs one of the scripts in $work/sql.
              script() {
                sql "${@:2}" --file="$work/sql/$1.sql"
              }

              # refuse NAME DATABASE ARG... runs a script that prints problems, and fails if there are any.
              refuse() {
                local problems
                problems=$(script "$@")
                [[ -z $problems ]] || fail "$problems"
              }

              # first_open DATABASE... prints the first that accepts a login. $work/refusal says why the last did not.
              first_open() {
                local database
                for database; do
                  if sql "$database" 2>"$work/refusal"; then
                    printf %s "$database"
                    return
                  fi
                done
                return 1
              }

              checksum() {
                sha256sum | cut -d ' ' -f 1
              }

              # read_contents moves the start of a dump from standard input to $work/contents, until that holds the whole table of
              # contents. The table has every statement of the dump, and no rows. The index records the checksum of these bytes,
              # so the sizes here are part of the format.
              read_contents() {
                local blocks=4 size
                : >"$work/contents"
                while true; do
                  size=$(wc -c <"$work/contents")
                  dd bs=64k count="$blocks" iflag=fullblock status=none >>"$work/contents"
                  (($(wc -c <"$work/contents") > size)) || fail "The dump ends before its table of contents does."
                  if pg_restore --list "$work/contents" >/dev/null 2>"$work/unreadable"; then
                    return
                  fi
                  grep -q 'end of file' "$work/unreadable" || fail "$(cat "$work/unreadable")"
                  blocks=$((blocks * 2))
                done
              }

              export -f fail sql checksum read_contents
              # The facts that a backup records, and that a drill takes again to compare them.

              cat >"$work/sql/describe-roles.sql" <<'SQL'
              -- Prints a line of JSON for each role that this database needs, or with :all for every role.
              SELECT CASE WHEN has_table_privilege('pg_authid', 'SELECT') THEN 'pg_authid' ELSE 'pg_roles' END AS catalog,
                CASE WHEN :'since15' THEN 'pg_parameter_acl'
                  ELSE '(SELECT NULL::text AS parname, NULL::aclitem[] AS paracl)' END AS parameters \gset

              WITH RECURSIVE this AS (
                SELECT oid FROM pg_database WHERE datname = current_database()
              ), named (oid) AS (
                SELECT refobjid FROM pg_shdepend, this
                WHERE refclassid = 'pg_authid'::regclass
                  AND (dbid = this.oid OR classid = 'pg_database'::regclass AND objid = this.oid)
                UNION
                SELECT setrole FROM pg_db_role_setting, this WHERE setdatabase = this.oid
                UNION
                -- The server records no dependency on the role that initdb made, and these two reach every table.
                SELECT oid FROM pg_roles WHERE :all OR oid = 10 OR rolname IN ('pg_read_all_data', 'pg_write_all_data')
                UNION
                -- Any login can be the application's, if a table is open to all.
                SELECT r.oid FROM pg_roles r, this
                WHERE rolcanlogin AND has_database_privilege(r.oid, this.oid, 'CONNECT') AND EXISTS (
                  SELECT FROM pg_class c, aclexplode(relacl) acl
                  WHERE c.oid >= 16384 AND grantee = 0
                    AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = c.tableoid AND objid = c.oid AND deptype = 'e'))
              ), with_members (oid) AS (
                SELECT oid FROM named
                UNION
                SELECT member FROM pg_auth_members JOIN with_members ON roleid = with_members.oid
              ), with_groups (oid) AS (
                SELECT oid FROM with_members
                UNION
                SELECT roleid FROM pg_auth_members JOIN with_groups ON member = with_groups.oid
              )
              SELECT jsonb_build_object(
                'name', rolname,
                'attributes',
                  jsonb_build_object(
                    'SUPERUSER', rolsuper, 'INHERIT', rolinherit, 'CREATEROLE', rolcreaterole, 'CREATEDB', rolcreatedb,
                    'LOGIN', rolcanlogin, 'REPLICATION', rolreplication, 'BYPASSRLS', rolbypassrls,
                    'CONNECTION LIMIT', rolconnlimit, 'VALID UNTIL', coalesce(rolvaliduntil::text, 'infinity'))
                ,
                'password', CASE WHEN :'catalog' = 'pg_authid' THEN rolpassword END,
                'passwordHidden', CASE WHEN :'catalog' = 'pg_roles' THEN true END,
                'comment', shobj_description(r.oid, 'pg_authid'),
                'settings', (SELECT setconfig FROM pg_db_role_setting WHERE setrole = r.oid AND setdatabase = 0),
                -- Before version 16 a membership has no options of its own but ADMIN. Since then it has a row for each grantor.
                'groups', (
                  SELECT jsonb_agg(membership ORDER BY name) FROM (
                    SELECT pg_get_userbyid(roleid) AS name, bool_or(admin_option) AS admin,
                      bool_or(coalesce((to_jsonb(m) ->> 'inherit_option')::boolean, r.rolinherit)) AS inherit,
                      bool_or(coalesce((to_jsonb(m) ->> 'set_option')::boolean, true)) AS set
                    FROM pg_auth_members m WHERE member = r.oid GROUP BY roleid) membership),
                'parameters', (
                  SELECT jsonb_agg(permission ORDER BY name, privilege) FROM (
                    SELECT parname AS name, privilege_type AS privilege, bool_or(is_grantable) AS grantable
                    FROM :parameters p, aclexplode(paracl) WHERE grantee = r.oid AND NOT r.rolsuper GROUP BY 1, 2) permission))
              FROM :catalog r
              WHERE r.oid IN (SELECT oid FROM with_groups) AND rolname !~ '^pg_'
              ORDER BY rolname;
              SQL
              cat >"$work/sql/describe-objects.sql" <<'SQL'
              -- Prints a line for each object, with its owner and privileges. It leaves out the text of views and constraints,
              -- which the server may print in another way after a restore, and whatever a newer version adds by itself.
              WITH schemas AS (
                SELECT tableoid, oid, nspname, nspowner, nspacl FROM pg_namespace WHERE nspname !~ '^(pg_|information_schema$)'
              ), relations AS (
                SELECT c.tableoid, c.oid, relkind, relowner, relacl, relrowsecurity, c.oid::regclass::text AS name
                FROM pg_class c
                WHERE relnamespace IN (SELECT oid FROM schemas) AND relkind NOT IN ('i', 'I')
                  AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = c.tableoid AND objid = c.oid AND deptype = 'e')
                  AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_type'::regclass AND objid = reltype AND deptype = 'e')
              ), objects (catalog, oid, kind, name, owner, acl, detail) AS (
                SELECT tableoid, oid, 'schema', nspname::text, nspowner, coalesce(nspacl, acldefault('n', nspowner)), NULL::text
                FROM schemas
                UNION ALL
                SELECT tableoid, oid, 'relation', name, relowner,
                  coalesce(relacl, acldefault(CASE relkind WHEN 'S' THEN 's' ELSE 'r' END::"char", relowner)),
                  concat_ws(' ', relkind, relrowsecurity)
                FROM relations
                UNION ALL
                SELECT NULL, NULL, 'column', format('%s.%I', name, attname), NULL, attacl, format_type(atttypid, atttypmod)
                FROM pg_attribute JOIN relations r ON r.oid = attrelid WHERE attnum > 0 AND NOT attisdropped
                UNION ALL
                SELECT NULL, NULL, 'index', indexrelid::regclass::text, NULL, NULL, name
                FROM pg_index JOIN relations r ON r.oid = indrelid WHERE indisvalid AND indisready
                UNION ALL
                SELECT NULL, NULL, 'constraint', format('%s.%I', name, conname), NULL, NULL, contype::text
                FROM pg_constraint JOIN relations r ON r.oid = conrelid WHERE contype <> 'n' AND conparentid = 0 AND conislocal
                UNION ALL
                SELECT t.tableoid, t.oid, 'trigger', format('%s.%I', name, tgname), NULL, NULL, tgenabled::text
                FROM pg_trigger t JOIN relations r ON r.oid = tgrelid WHERE NOT tgisinternal
                UNION ALL
                SELECT NULL, NULL, 'policy', format('%s.%I', name, polname), NULL, NULL,
                  (SELECT string_agg(role::regrole::text, ' ' ORDER BY role::regrole::text COLLATE "C") FROM unnest(polroles) role)
                FROM pg_policy JOIN relations r ON r.oid = polrelid
                UNION ALL
                SELECT tableoid, oid, 'function', oid::regprocedure::text, proowner, coalesce(proacl, acldefault('f', proowner)),
                  concat_ws(' ', md5(prosrc), prosecdef, proconfig)
                FROM pg_proc p WHERE pronamespace IN (SELECT oid FROM schemas)
                  AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = p.tableoid AND objid = p.oid AND deptype = 'i')
                UNION ALL
                SELECT tableoid, oid, 'type', oid::regtype::text, typowner, coalesce(typacl, acldefault('T', typowner)),
                  (SELECT string_agg(enumlabel, ' ' ORDER BY enumsortorder) FROM pg_enum WHERE enumtypid = t.oid)
                FROM pg_type t WHERE typnamespace IN (SELECT oid FROM schemas) AND typtype IN ('d', 'e', 'r')
                UNION ALL
                SELECT NULL, NULL, 'default privileges', concat_ws(' ', defaclnamespace::regnamespace, defaclobjtype), defaclrole,
                  defaclacl, NULL
                FROM pg_default_acl
                UNION ALL
                SELECT NULL, NULL, 'large objects', count(*)::text, lomowner, NULL, NULL
                FROM pg_largeobject_metadata GROUP BY lomowner
                UNION ALL
                SELECT NULL, NULL, 'extension', extname, NULL, NULL, NULL FROM pg_extension WHERE extname <> 'plpgsql'
                UNION ALL
                SELECT tableoid, oid, 'event trigger', evtname, evtowner, NULL, evtenabled::text FROM pg_event_trigger
                UNION ALL
                SELECT tableoid, oid, 'foreign server', srvname, srvowner, coalesce(srvacl, acldefault('S', srvowner)), NULL
                FROM pg_foreign_server
                UNION ALL
                SELECT tableoid, oid, 'publication', pubname, pubowner, NULL, NULL FROM pg_publication
                UNION ALL
                SELECT NULL, NULL, 'subscription', subname, subowner, NULL, NULL
                FROM pg_subscription JOIN pg_database d ON d.oid = subdbid WHERE datname = current_database()
                UNION ALL
                SELECT NULL, NULL, 'database', datname, NULL, NULL,
                  concat_ws(' ', pg_encoding_to_char(encoding), datcollate, datctype, coalesce(to_jsonb(d) ->> 'datlocprovider', 'c'))
                FROM pg_database d WHERE datname = current_database()
              )
              SELECT json_build_array(kind, name, pg_get_userbyid(owner), detail, ARRAY(
                SELECT DISTINCT concat_ws(' ', grantee::regrole, privilege_type, is_grantable) COLLATE "C"
                FROM aclexplode(CASE WHEN cardinality(acl) > 0 THEN acl END) WHERE privilege_type <> 'MAINTAIN' ORDER BY 1))
              FROM objects
              WHERE NOT EXISTS (SELECT FROM pg_depend WHERE classid = catalog AND objid = objects.oid AND deptype = 'e');
              SQL
              cat >"$work/sql/count-rows.sql" <<'SQL'
              -- Prints the count of rows and the name of each table. It holds one table's lock at a time.
              -- A table that a migration waits for, or has changed since the snapshot, goes uncounted: the dump has its rows anyway.
              SET client_min_messages = error;
              BEGIN;
              SET lock_timeout = '1s';
              SET max_parallel_workers_per_gather = 0;
              SAVEPOINT unlocked;
              \set ON_ERROR_STOP off
              SELECT format('SELECT count(*), %L FROM ONLY %s HAVING pg_relation_filenode(%L) = %s',
                  to_json(name), name, name, relfilenode),
                'ROLLBACK TO unlocked'
              FROM (
                SELECT c.oid, relfilenode, format('%I.%I', nspname, relname) AS name
                FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
                WHERE relkind = 'r' AND (relpersistence = 'p' OR relpersistence = 'u' AND NOT pg_is_in_recovery())
                  AND nspname !~ '^(pg_|information_schema$)'
                  AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = c.tableoid AND objid = c.oid AND deptype = 'e')
              ) tables \gexec
              \set ON_ERROR_STOP on
              COMMIT;
              SQL

              # sum_rows adds up lines that start with a count and a bar. It prints nothing if there are none.
              sum_rows() {
                local sum='' count
                while IFS='|' read -r count _; do
                  sum=$((sum + count))
                done
                echo "$sum"
              }

              cat >"$work/sql/list-databases.sql" <<'SQL'
              -- Prints what a backup of all does with each database, and its name.
              -- It passes over template0, what a restore left, and what a failed DROP DATABASE left.
              SELECT CASE
                  WHEN NOT has_database_privilege(oid, 'CONNECT') THEN 'omit'
                  WHEN NOT pg_has_role(datdba, 'USAGE')
                    AND NOT coalesce(pg_has_role(to_regrole('pg_read_all_data'), 'USAGE'), false) THEN 'omit'
                  WHEN NOT datallowconn AND datistemplate THEN 'omit'
                  WHEN NOT datallowconn THEN 'closed'
                  ELSE 'dump'
                END, datname
              FROM pg_database
              WHERE datname <> 'template0' AND datname !~ '^davit_(new|old)_[0-9a-f]{16}_[0-9a-f]{12}$' AND datconnlimit <> -2
              ORDER BY datname;
              SQL
              cat >"$work/sql/check-backup.sql" <<'SQL'
              -- Prints what pg_dump would leave out for lack of rights. It fails by itself on tables and large objects.
              SELECT format('Only a superuser can back up the subscription %I. Set the option user.', subname)
              FROM pg_subscription JOIN pg_database d ON d.oid = subdbid
              WHERE datname = current_database() AND NOT current_setting('is_superuser')::boolean;

              -- The rule is that of the view pg_user_mappings, which shows hidden options as none.
              SELECT format('The role %I cannot read the user mapping of %I for the server %I. Set the option user.',
                current_user, usename, m.srvname)
              FROM pg_user_mappings m JOIN pg_foreign_server s ON s.oid = srvid
              WHERE NOT current_setting('is_superuser')::boolean
                AND NOT (umuser = 0 AND pg_has_role(srvowner, 'USAGE'))
                AND NOT (umuser <> 0 AND usename = current_user
                  AND (pg_has_role(srvowner, 'USAGE') OR has_server_privilege(s.oid, 'USAGE')));
              SQL
              cat >"$work/sql/list-omissions.sql" <<'SQL'
              -- Prints what a backup of this database goes without.
              SELECT 'the passwords of roles' WHERE NOT has_table_privilege('pg_authid', 'SELECT');

              SELECT format('the rows of the unlogged tables in %I, which a standby does not have', current_database())
              WHERE pg_is_in_recovery() AND EXISTS (SELECT FROM pg_class WHERE relkind = 'r' AND relpersistence = 'u');

              SELECT 'the security labels of roles and databases' WHERE EXISTS (SELECT FROM pg_shseclabel);
              SQL
              cat >"$work/sql/list-rewritten.sql" <<'SQL'
              -- pg_dump takes its snapshot first and its locks second. A table that is rewritten, truncated or replaced in between
              -- looks empty to that snapshot. The catalog shows the snapshot's files, and the functions show today's.
              SELECT coalesce(string_agg(name, ', '), '') FROM (
                SELECT c.oid, relfilenode, format('%I.%I', nspname, relname) AS name
                FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
                WHERE relkind = 'r' AND (relpersistence = 'p' OR relpersistence = 'u' AND NOT pg_is_in_recovery())
                  AND nspname !~ '^(pg_|information_schema$)'
                  AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = c.tableoid AND objid = c.oid AND deptype = 'e')
              ) tables
              WHERE pg_relation_filenode(to_regclass(name)) <> relfilenode;
              SQL
              cat >"$work/sql/describe-needs.sql" <<'SQL'
              -- Prints what a restore must know before it loads the dump.
              SELECT jsonb_build_object(
                'tablespaces', ARRAY(
                  SELECT spcname FROM pg_tablespace
                  WHERE (oid = dattablespace OR oid IN (SELECT reltablespace FROM pg_class)) AND spcname !~ '^pg_'),
                'owners', ARRAY(
                  SELECT DISTINCT pg_get_userbyid(refobjid) FROM pg_shdepend
                  WHERE deptype = 'o' AND (dbid = d.oid OR classid = d.tableoid AND objid = d.oid)),
                -- That of the database's owner, by the server's order of precedence.
                'searchPath', (
                  SELECT substr(setting, length('search_path=') + 1) FROM pg_db_role_setting, unnest(setconfig) setting
                  WHERE setdatabase IN (0, d.oid) AND setrole IN (0, datdba) AND setting LIKE 'search\_path=%'
                  ORDER BY setrole = 0, setdatabase = 0 LIMIT 1))
              FROM pg_database d WHERE datname = current_database();
              SQL

              # dump prints the dump of $database, and meanwhile describes it in $folder from the same snapshot.
              dump() {
                local session snapshot
                rm -f "$work/requests" "$work/answers"
                mkfifo "$work/requests" "$work/answers"
                cd "$work/sql"
                sql "$database" --set=all=false --file=- <"$work/requests" >"$work/answers" &
                session=$!
                exec 7>"$work/requests" 8<"$work/answers"
                echo 'BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SELECT pg_export_snapshot();' >&7
                read -r snapshot <&8
                PGDATABASE=$database pg_dump --snapshot="$snapshot" --format=custom --compress=0 --no-password \
                  --lock-wait-timeout=600000 | pass_on
                wait "$session"
              }

              # pass_on copies the dump, and sets the session to work once pg_dump prints, and so has all its locks.
              # Until then the session takes none: a migration that queued between the two would block the application.
              pass_on() {
                local rewritten file
                read_contents
                checksum <"$work/contents" >"$folder/contents.sha256"

                printf '%s\n' '\i list-rewritten.sql' >&7
                read -r rewritten <&8
                [[ -z $rewritten ]] || fail "These tables were truncated or rewritten just as the dump began, so it could lack" \
                  "their rows: $rewritten. Run the backup again."

                {
                  for file in locale properties needs roles objects; do
                    printf '\\o %s\n\\i describe-%s.sql\n' "$folder/$file" "$file"
                  done
                  printf '\\o %s\n' "$folder/rows"
                  if [[ $COUNT_ROWS == true ]]; then
                    printf '%s\n' '\i count-rows.sql'
                  fi
                  printf '%s\n' '\q'
                } >&7
                cat "$work/contents" -
              }
              export -f dump pass_on

              # pushed KEY prints an output of the last push.
              pushed() {
                sed -n 's/.*{"key":"'"$1"'","value":"\([0-9a-f]*\)"}$/\1/p' "$work/pushed"
              }

              # back_up NUMBER stores the dump of $database.
              back_up() {
                local object=$1-${database//[^A-Za-z0-9_-]/_}.dump$suffix
                echo "Dumping the database $database."
                folder=$index/$1
                mkdir "$folder"
                refuse check-backup "$database"
                script list-omissions "$database" >>"$work/omitted"

                # kando commits the object only if its command exits 0.
                kando location push --path "$path/$object" --compress "$COMPRESSION" --sha256-output sha256 --size-output size \
                  -- bash -euo pipefail -c dump | tee "$work/pushed"
                printf '%s\0' "$database" >"$folder/name"
                echo "$(pushed size) $(pushed sha256) $object" >"$folder/object"
                size=$((size + $(pushed size)))
              }

              # choose_databases sets $databases to all that the account can dump.
              choose_databases() {
                local verdict name
                control=$(first_open postgres template1 ${SERVER_DATABASE:+"$SERVER_DATABASE"}) ||
                  fail "$(cat "$work/refusal")"
                script list-databases "$control" --record-separator-zero --field-separator-zero >"$work/databases"
                databases=()
                while IFS= read -r -d '' verdict && IFS= read -r -d '' name; do
                  case $verdict in
                    closed) fail "The database $name accepts no connections. Open it, or name each other one in a backup." ;;
                    omit) echo "the database $name" >>"$work/omitted" ;;
                    dump) databases+=("$name") ;;
                  esac
                done <"$work/databases"
                ((${#databases[@]} > 0)) || fail "The role $PGUSER owns no database. Set the option database, or the option user."
              }

              case $COMPRESSION in
                zstd) suffix=.zst ;;
                gzip) suffix=.gz ;;
                *) suffix= ;;
              esac
              label=${DATABASE:-all-databases}
              path=$BACKUP_STEM-${label//[^A-Za-z0-9_-]/_}
              size=0
              : >"$work/omitted"

              if [[ -n $DATABASE ]]; then
                control=$DATABASE
                databases=("$DATABASE")
              else
                choose_databases
              fi

              export database
              for number in "${!databases[@]}"; do
                database=${databases[number]}
                back_up $((number + 1))
              done

              if [[ -n $DATABASE ]]; then
                cp "$folder/roles" "$index/roles"
              else
                script describe-roles "$control" --set=all=true >"$index/roles"
              fi
              echo "${#databases[@]}" >"$index/count"
              # For a drill's server.
              sql "$control" --command='SELECT rolname FROM pg_roles WHERE oid = 10' >"$index/superuser"
              sql "$control" --command="SELECT setting FROM pg_settings WHERE name = 'shared_preload_libraries'" >"$index/libraries"
              sql "$control" --command="SELECT setting FROM pg_settings WHERE name = 'cron.database_name'" >"$index/cron"

              KANDO_PROGRESS='' kando location push --path "$path/index.tar" --sha256-output sha256 --size-output size \
                -- tar -c -f - -C "$index" . | tee "$work/pushed"

              omitted=
              while IFS= read -r omission; do
                echo "The backup lacks $omission."
                omitted+=${omitted:+; }$omission
              done < <(sort -u "$work/omitted")

              kando output -- path "$path"
              kando output -- size $((size + $(pushed size)))
              kando output -- rows "$(cat "$index"/*/rows | sum_rows)"
              kando output -- omitted "$omitted"

  restore:
    exclusive: true
    options:
      database:
        description: The database to replace or create. Unset, each one of the backup, under its own name.
        destination: true
      source:
        description: The one database to take from a backup of all. Unset, the one that `database` names.
      host:
        description: The server's address. Unset, the Service that selects the target's pods.
        choosesData: true
        destination: true
      port:
        description: The server's port. Unset, that of the Service.
        type: integer
        choosesData: true
        destination: true
      user:
        description: The account that logs in. Unset, the administrator that the target's variables name.
      passwordKey:
        description: The key that holds the password, if the set gives the Secret `postgres`. Unset, `password`.
      image:
        description: An image with the client programs. Unset, that of the target's server.
      sslmode:
        description: As for `psql`.
        values: [disable, allow, prefer, require, verify-ca, verify-full]
        default: prefer
      keepOwners: *keepOwners
      waitSeconds:
        description: How long to wait for a server that is still starting.
        type: integer
        default: "0"
      resetRoles:
        description: With `true`, roles that the server has get the backup's passwords, attributes and settings too.
        type: boolean
        default: "false"
      refreshViews:
        description: With `false`, materialized views stay empty.
        type: boolean
        default: "true"
    secretNames: [postgres]
    inputArtifactNames: [dump]
    phases:
      - name: restore
        func: KubeTask
        args:
          namespace: "{{ .Target.Namespace }}"
          injectKando: true
          restricted: true
          image: "{{ .Servers.postgres.Image }}"
          env:
            KANDO_PROFILE: "{{ toJson .Profile }}"
            BACKUP_STEM: >-
              postgres/{{ .Target.Namespace }}/{{ .Target.Name }}/
              {{- dateInZone "20060102T150405.000000000Z" (toDate "2006-01-02T15:04:05.999999999Z07:00" .Time) "UTC" }}
            PGHOST: "{{ .Servers.postgres.Host }}"
            PGPORT: "{{ .Servers.postgres.Port }}"
            PGUSER: "{{ .Servers.postgres.User }}"
            PGPASSWORD: "{{ .Servers.postgres.Password }}"
            PGSSLMODE: "{{ .Options.sslmode }}"
            PGCONNECT_TIMEOUT: "30"
            PGAPPNAME: davit
            DUMP_FORMAT: '{{ index .ArtifactsIn.dump.KeyValue "format" }}'
            DUMP_PATH: "{{ .ArtifactsIn.dump.KeyValue.path }}"
            DUMP_DATABASE: "{{ .ArtifactsIn.dump.KeyValue.database }}"
            DUMP_COMPRESSION: "{{ .ArtifactsIn.dump.KeyValue.compression }}"
            DUMP_SHA256: "{{ .ArtifactsIn.dump.KeyValue.sha256 }}"
            DUMP_SIZE: "{{ .ArtifactsIn.dump.KeyValue.size }}"
            DATABASE: "{{ .Options.database }}"
            SOURCE: "{{ .Options.source }}"
            KEEP_OWNERS: "{{ .Options.keepOwners }}"
            WAIT_SECONDS: "{{ .Options.waitSeconds }}"
            RESET_ROLES: "{{ .Options.resetRoles }}"
            REFRESH_VIEWS: "{{ .Options.refreshViews }}"
          command:
            - bash
            - -c
            - |
              # Restores a backup into the server that the PG* variables name.
              set -euo pipefail

              # What backup, restore and drill share.

              # Names are bytes, and read_contents reads a message of pg_restore.
              export LC_ALL=C
              umask 077
              work=$(mktemp -d)
              # The index describes a backup: README.md lists its files. $folder is the part of it for one database.
              index=$work/index
              folder=
              mkdir "$index" "$work/sql"
              export work index folder

              cat >"$work/sql/session.sql" <<'SQL'
              -- Undoes the settings of a role or a database that would stop a script, or change what it prints.
              SET search_path = '';
              SET default_transaction_read_only = off;
              SET standard_conforming_strings = on;
              SET client_min_messages = warning;
              SET quote_all_identifiers = off;
              SET row_security = off;
              SET timezone = 'UTC';
              SET datestyle = 'ISO';
              SELECT count(set_config(name, '0', false)) AS timeouts FROM pg_settings WHERE name IN
                ('statement_timeout', 'lock_timeout', 'transaction_timeout', 'idle_session_timeout',
                 'idle_in_transaction_session_timeout') \gset
              SELECT current_setting('server_version_num')::int >= 150000 AS since15,
                current_setting('server_version_num')::int >= 160000 AS since16 \gset
              SQL
              cat >"$work/sql/describe-locale.sql" <<'SQL'
              -- Prints what only CREATE DATABASE can set. The row is read as JSON, since its columns differ between versions.
              SELECT jsonb_build_object(
                'encoding', pg_encoding_to_char(encoding),
                'collate', datcollate,
                'ctype', datctype,
                'provider', coalesce(to_jsonb(d) ->> 'datlocprovider', 'c'),
                'locale', coalesce(to_jsonb(d) ->> 'datlocale', to_jsonb(d) ->> 'daticulocale'),
                'rules', to_jsonb(d) ->> 'daticurules',
                'tablespace', (SELECT spcname FROM pg_tablespace WHERE oid = dattablespace))
              FROM pg_database d WHERE datname = current_database();
              SQL
              cat >"$work/sql/describe-properties.sql" <<'SQL'
              -- Prints what ALTER DATABASE, GRANT and COMMENT can set.
              SELECT jsonb_build_object(
                'owner', pg_get_userbyid(datdba),
                'connectionLimit', datconnlimit,
                'template', datistemplate,
                'comment', shobj_description(d.oid, 'pg_database'),
                -- The grantee of a grant to PUBLIC is null.
                'grants', (
                  SELECT coalesce(jsonb_agg(jsonb_build_object('grantor', pg_get_userbyid(grantor),
                    'grantee', pg_get_userbyid(nullif(grantee, 0)), 'privilege', privilege_type, 'grantable', is_grantable)
                    ORDER BY grantor <> datdba, position), '[]')
                  FROM aclexplode(coalesce(datacl, acldefault('d', datdba)))
                    WITH ORDINALITY AS acl (grantor, grantee, privilege_type, is_grantable, position)),
                'settings', (
                  SELECT coalesce(jsonb_agg(setting), '[]')
                  FROM pg_db_role_setting, unnest(setconfig) setting WHERE setdatabase = d.oid AND setrole = 0),
                'roleSettings', (
                  SELECT coalesce(jsonb_object_agg(pg_get_userbyid(setrole), setconfig), '{}')
                  FROM pg_db_role_setting WHERE setdatabase = d.oid AND setrole <> 0)) AS properties
              FROM pg_database d WHERE datname = current_database()
              ;
              SQL

              fail() {
                printf '%s\n' "$*" >&2
                exit 1
              }

              # sql DATABASE ARG... runs psql. SQL_ASCII turns conversion off, so a name keeps its bytes in any encoding.
              sql() {
                PGDATABASE=$1 PGCLIENTENCODING=SQL_ASCII psql --no-psqlrc --no-password --quiet --no-align --tuples-only \
                  --set=ON_ERROR_STOP=1 --set=SHOW_CONTEXT=never --file="$work/sql/session.sql" "${@:2}"
              }

              # script NAME DATABASE ARG... runs one of the scripts in $work/sql.
              script() {
                sql "${@:2}" --file="$work/sql/$1.sql"
              }

              # refuse NAME DATABASE ARG... runs a script that prints problems, and fails if there are any.
              refuse() {
                local problems
                problems=$(script "$@")
                [[ -z $problems ]] || fail "$problems"
              }

              # first_open DATABASE... prints the first that accepts a login. $work/refusal says why the last did not.
              first_open() {
                local database
                for database; do
                  if sql "$database" 2>"$work/refusal"; then
                    printf %s "$database"
                    return
                  fi
                done
                return 1
              }

              checksum() {
                sha256sum | cut -d ' ' -f 1
              }

              # read_contents moves the start of a dump from standard input to $work/contents, until that holds the whole table of
              # contents. The table has every statement of the dump, and no rows. The index records the checksum of these bytes,
              # so the sizes here are part of the format.
              read_contents() {
                local blocks=4 size
                : >"$work/contents"
                while true; do
                  size=$(wc -c <"$work/contents")
                  dd bs=64k count="$blocks" iflag=fullblock status=none >>"$work/contents"
                  (($(wc -c <"$work/contents") > size)) || fail "The dump ends before its table of contents does."
                  if pg_restore --list "$work/contents" >/dev/null 2>"$work/unreadable"; then
                    return
                  fi
                  grep -q 'end of file' "$work/unreadable" || fail "$(cat "$work/unreadable")"
                  blocks=$((blocks * 2))
                done
              }

              export -f fail sql checksum read_contents
              # Replaces databases with those of a backup. The live data changes in one transaction, or not at all.
              #
              # Each dump is loaded into a new database, davit_new_HASH_RUN, where HASH stands for the name that it will take.
              # One transaction then renames the live databases to davit_old_HASH_RUN, and the new ones into their places.
              # A run that is killed leaves only such databases and whole roles. The next restore to that name drops the databases.
              #
              # An account that cannot create a database gets one transaction inside the live database instead. So does the
              # database that pg_cron is set up for, as that extension cannot be created under another name.

              # Loads one dump, in the order that pg_restore would, with steps of Davit's between the parts.
              #
              # If $staging names a database, all goes into that. If it is empty, all is printed as a script for psql.

              cat >"$work/sql/pin-functions.sql" <<'SQL'
              -- A dump is loaded with an empty search_path. Checks, indexes, generated columns and materialized views call functions
              -- meanwhile, and those often name a table or another function without its schema. So for the time of the load each
              -- function gets the path that the database's owner had, and its own schema. The last item marks it for finish-load.sql.
              \set needs `cat "$folder/needs"`
              SELECT string_agg(format('ALTER FUNCTION %s SET %s', p.oid::regprocedure, assignment.clause), '; ')
              FROM pg_proc p JOIN pg_language l ON l.oid = prolang,
                coalesce(nullif(:'needs', '')::jsonb ->> 'searchPath', '"$user", public') path,
                format('search_path=%s, %s, davit_pinned', replace(path, '"$user"', proowner::regrole::text),
                  pronamespace::regnamespace) setting,
                -- Turns a stored setting, name=value, into what follows SET. The value of a list is stored with its quotes.
                LATERAL (
                  SELECT name, format('%I TO %s', name, CASE
                    WHEN name IN ('search_path', 'temp_tablespaces', 'session_preload_libraries', 'local_preload_libraries') THEN (
                      SELECT coalesce(string_agg(quote_literal(coalesce(replace(item[1], '""', '"'), item[2])), ', '), '''''')
                      FROM regexp_matches(value, '"((?:[^"]|"")*)"|([^,\s]+)', 'g') item)
                    ELSE quote_literal(value) END) AS clause
                  FROM split_part(setting, '=', 1) name, substr(setting, length(name) + 2) value
                ) assignment
              WHERE p.oid >= 16384 AND prokind = 'f' AND lanname NOT IN ('c', 'internal')
                AND NOT EXISTS (SELECT FROM unnest(proconfig) own WHERE own LIKE 'search\_path=%')
                AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = p.tableoid AND objid = p.oid AND deptype = 'e') \gexec
              SQL
              cat >"$work/sql/finish-load.sql" <<'SQL'
              -- A dump has no statistics for the planner. A failure to make them is shown, and is no reason to go without the data.
              SET client_min_messages = error;
              \set ON_ERROR_STOP off
              \set ON_ERROR_ROLLBACK on
              ANALYZE;
              \set ON_ERROR_ROLLBACK off
              \set ON_ERROR_STOP on

              SELECT string_agg(format('ALTER FUNCTION %s RESET search_path', oid::regprocedure), '; ')
              FROM pg_proc, unnest(proconfig) setting WHERE setting LIKE 'search\_path=%, davit\_pinned' \gexec

              -- A copy must not take the original's changes, nor drop its slot.
              \set renamed `echo "$renamed"`
              SELECT format('ALTER SUBSCRIPTION %I SET (slot_name = NONE)', subname)
              FROM pg_subscription JOIN pg_database d ON d.oid = subdbid WHERE datname = current_database() AND :renamed \gexec

              SELECT format('The subscription %I is disabled until you enable and refresh it.', subname)
              FROM pg_subscription JOIN pg_database d ON d.oid = subdbid WHERE datname = current_database() \g |cat >&2
              SQL

              # How a line of pg_restore --list starts. The kind of entry follows.
              export entry='^[0-9]+; [0-9]+ [0-9]+ '

              load_script() {
                if [[ -n $staging ]]; then
                  script "$1" "$staging"
                else
                  cat "$work/sql/$1.sql"
                fi
              }

              load_archive() {
                local status=0 flags=()
                [[ $KEEP_OWNERS == true ]] || flags+=(--no-owner --no-privileges)
                [[ $tablespaces == true ]] || flags+=(--no-tablespaces)
                if [[ -z $staging ]]; then
                  pg_restore --file=- "${flags[@]}" "$@"
                  return
                fi
                pg_restore --dbname="$staging" --no-password --exit-on-error "${flags[@]}" "$@" 2>"$work/errors" || status=$?
                # The rest of the failed statement may hold the password of a subscription or a user mapping.
                sed -e '/^Command was: /{s/ CONNECTION .*//;q;}' "$work/errors" >&2
                return "$status"
              }

              # load_entries loads what $work/entries lists, and empties the list.
              load_entries() {
                if [[ -s $work/entries ]]; then
                  load_archive --use-list="$work/entries" "$work/contents" </dev/null || return
                fi
                : >"$work/entries"
              }

              # list SECTION... prints the entries in these sections of the dump.
              list() {
                pg_restore --list "${@/#/--section=}" "$work/contents" | sed -e '/^;/d'
              }

              # only KINDS and except KINDS filter entries by a regular expression.
              only() { sed -E -n -e "/$entry($1) /p"; }
              except() { sed -E -e "/$entry($1) /d"; }

              # load_definitions creates the schemas, types, functions and tables.
              load_definitions() {
                local line new_functions=false
                list pre-data >"$work/definitions"

                # Only a superuser can give a table to a role that may not yet create one in its schema.
                only 'SCHEMA|EXTENSION|ACL - SCHEMA' <"$work/definitions" >"$work/entries"
                load_entries

                except 'SCHEMA|EXTENSION|ACL' <"$work/definitions" >"$work/rest"
                while IFS= read -r line; do
                  case ${line#* * * } in
                    'FUNCTION '*) new_functions=true ;;
                    'TABLE '*)
                      # The server may already look into a function when it creates a generated column or a partition key.
                      if [[ $new_functions == true ]]; then
                        load_entries
                        load_script pin-functions </dev/null
                        new_functions=false
                      fi
                      ;;
                  esac
                  printf '%s\n' "$line" >>"$work/entries"
                done <"$work/rest"
                load_entries
                if [[ $new_functions == true ]]; then
                  load_script pin-functions </dev/null
                fi
              }

              # load_rows reads what follows the table of contents from standard input.
              load_rows() {
                cat "$work/contents" - | {
                  if [[ -n $staging ]]; then
                    load_archive --section=data --no-privileges
                  else
                    # pg_restore would commit after the large objects. The range spares a row that reads the same.
                    load_archive --section=data --no-privileges | sed -e '/FROM stdin;$/,/^\\\.$/b' -e '/^BEGIN;$/d;/^COMMIT;$/d'
                  fi
                  cat >/dev/null
                }
              }

              # load_stream gets the dump from kando, whose verdict comes only at the end. So the statements are checked here.
              load_stream() {
                read_contents
                if [[ -e $folder/contents.sha256 && $(checksum <"$work/contents") != "$(cat "$folder/contents.sha256")" ]]; then
                  fail "The dump's table of contents is not the one that the backup stored; it is damaged or was replaced."
                fi
                load_definitions
                load_rows
              }

              refresh_views() {
                list post-data | only 'MATERIALIZED VIEW DATA' >"$work/entries"
                [[ -s $work/entries ]] || return 0
                if [[ $REFRESH_VIEWS == false ]]; then
                  echo "Materialized views stay empty until you refresh them." >&2
                elif [[ $REFRESH_VIEWS == local && -n $(only 'SERVER|EXTENSION - dblink' <"$work/definitions") ]]; then
                  echo "Materialized views stay empty, as they might read from another server." >&2
                else
                  load_entries || fail "A materialized view cannot be filled. Set refreshViews=false to restore all else."
                fi
              }

              # pull ARG... fetches the dump that $folder describes, and verifies it.
              pull() {
                local object size sha256
                read -r size sha256 object <"$folder/object"
                kando location pull --path "$DUMP_PATH${object:+/$object}" --size "$size" --sha256 "$sha256" "$@"
              }

              load() {
                local triggers='EVENT TRIGGER|(COMMENT|SECURITY LABEL) - EVENT TRIGGER'
                pull --decompress "$DUMP_COMPRESSION" -- bash -euo pipefail -c load_stream

                list pre-data data | only ACL | except 'ACL - SCHEMA' >"$work/entries"
                list post-data | except "MATERIALIZED VIEW DATA|$triggers" >>"$work/entries"
                load_entries
                refresh_views
                load_script finish-load

                # These come last, or they would fire on the steps above.
                list post-data | only "$triggers" >"$work/entries"
                load_entries
              }

              export -f script load_script load_archive load_entries list only except load_definitions load_rows load_stream

              cat >"$work/sql/check-restore.sql" <<'SQL'
              -- Prints why the database :target cannot be replaced.
              SELECT 'The server is a standby. Set the option host to the primary.' WHERE pg_is_in_recovery();

              SELECT format('The role %I does not own the database %I. Set the option user, or restore under another name.',
                current_user, datname)
              FROM pg_database WHERE datname = :'target' AND NOT pg_has_role(datdba, 'USAGE');

              SELECT format('The database %I has the prepared transaction %L. Commit it or roll it back.', database, gid)
              FROM pg_prepared_xacts WHERE database = :'target';

              \if :beside
              -- A managed server's own superuser comes and goes, so the swap waits for it.
              SELECT DISTINCT format('The role %I cannot end the sessions of %I in the database %I. Stop that application, or grant '
                'pg_signal_backend.', current_user, rolname, datname)
              FROM pg_stat_activity JOIN pg_roles r ON r.oid = usesysid
              WHERE datname = :'target' AND NOT rolsuper
                AND NOT pg_has_role(usesysid, 'USAGE') AND NOT pg_has_role('pg_signal_backend', 'USAGE');
              \else
              SELECT format('The database %I does not exist, and the role %I cannot create it.', :'target', current_user)
              WHERE NOT :may_create AND NOT EXISTS (SELECT FROM pg_database WHERE datname = :'target');

              SELECT format('The subscription %I cannot be replaced in a transaction. Drop it first.', subname)
              FROM pg_subscription JOIN pg_database d ON d.oid = subdbid WHERE datname = :'target';

              \set locale `cat "$folder/locale"`
              SELECT format('The database %I has another encoding or locale than the backup, which has %s. Create it anew.',
                datname, saved - 'tablespace')
              FROM pg_database d, (SELECT nullif(:'locale', '')::jsonb AS saved) backup
              WHERE datname = :'target' AND NOT saved @> jsonb_build_object('encoding', pg_encoding_to_char(encoding),
                'collate', datcollate, 'ctype', datctype, 'provider', coalesce(to_jsonb(d) ->> 'datlocprovider', 'c'));
              \endif
              SQL
              cat >"$work/sql/check-roles.sql" <<'SQL'
              -- Prints the missing roles that this account cannot create.
              -- Sets :roles to a JSON array of the roles to restore. A name may stand in several lines; the first counts.
              -- Errors are terse, since a longer one would quote a statement with a password's hash.
              \set VERBOSITY terse
              \set lines `cat "$work/roles"`
              SELECT coalesce(jsonb_agg(role), '[]') AS roles FROM (
                SELECT DISTINCT ON (line::jsonb ->> 'name') line::jsonb AS role
                FROM unnest(string_to_array(:'lines', E'\n')) WITH ORDINALITY AS lines (line, position)
                ORDER BY line::jsonb ->> 'name', position) saved \gset
              \set saved 'jsonb_to_recordset(' :'roles' ') AS saved (name text, attributes jsonb, password text,'
              \set saved :saved ' "passwordHidden" boolean, comment text, settings text[], groups jsonb, parameters jsonb)'

              SELECT format('The server lacks the role %I, and %I cannot create it. Create it, or set keepOwners=false.',
                saved.name, current_user)
              FROM :saved, pg_roles me
              WHERE me.rolname = current_user AND NOT me.rolsuper AND saved.name NOT IN (SELECT rolname FROM pg_roles)
                AND (NOT me.rolcreaterole OR attributes @> '{"SUPERUSER": true}'
                  OR attributes @> '{"REPLICATION": true}' AND NOT (:'since16' AND me.rolreplication)
                  OR attributes @> '{"BYPASSRLS": true}' AND NOT (:'since16' AND me.rolbypassrls)
                  OR attributes @> '{"CREATEDB": true}' AND :'since16' AND NOT me.rolcreatedb);
              SQL
              cat >"$work/sql/create-roles.sql" <<'SQL'
              -- Creates the roles that the server lacks, all or none, and prints the statements that drop them again.
              -- Sets :roles to a JSON array of the roles to restore. A name may stand in several lines; the first counts.
              -- Errors are terse, since a longer one would quote a statement with a password's hash.
              \set VERBOSITY terse
              \set lines `cat "$work/roles"`
              SELECT coalesce(jsonb_agg(role), '[]') AS roles FROM (
                SELECT DISTINCT ON (line::jsonb ->> 'name') line::jsonb AS role
                FROM unnest(string_to_array(:'lines', E'\n')) WITH ORDINALITY AS lines (line, position)
                ORDER BY line::jsonb ->> 'name', position) saved \gset
              \set saved 'jsonb_to_recordset(' :'roles' ') AS saved (name text, attributes jsonb, password text,'
              \set saved :saved ' "passwordHidden" boolean, comment text, settings text[], groups jsonb, parameters jsonb)'

              \set reset `echo "$RESET_ROLES"`
              SELECT format('The role %I has other attributes than at the backup, and keeps them.', name) AS note
              FROM :saved JOIN pg_roles ON rolname = name
              WHERE (NOT :reset OR name = session_user) AND attributes <>
                jsonb_build_object(
                  'SUPERUSER', rolsuper, 'INHERIT', rolinherit, 'CREATEROLE', rolcreaterole, 'CREATEDB', rolcreatedb,
                  'LOGIN', rolcanlogin, 'REPLICATION', rolreplication, 'BYPASSRLS', rolbypassrls,
                  'CONNECTION LIMIT', rolconnlimit, 'VALID UNTIL', coalesce(rolvaliduntil::text, 'infinity'))
              \g |cat >&2

              BEGIN;
              SELECT ARRAY(SELECT name FROM :saved WHERE name NOT IN (SELECT rolname FROM pg_roles)) AS whole \gset
              \set extended :whole
              SELECT format('CREATE ROLE %I', name) FROM unnest(:'whole'::text[]) name \gexec
              -- Gives the roles named in :whole their attributes, password and comment, and sets their settings.
              -- Gives the roles named in :extended the settings, memberships and permissions that they lack.

              -- Only what differs is named, since even NOSUPERUSER takes a superuser.
              SELECT format('ALTER ROLE %I %s', name, CASE jsonb_typeof(value)
                  WHEN 'boolean' THEN CASE WHEN value = 'true' THEN key ELSE 'NO' || key END
                  WHEN 'number' THEN format('%s %s', key, value::int)
                  ELSE format('%s %L', key, value #>> '{}') END)
              FROM :saved JOIN pg_roles ON rolname = name, jsonb_each(attributes)
              WHERE name = ANY (:'whole') AND value <>
                jsonb_build_object(
                  'SUPERUSER', rolsuper, 'INHERIT', rolinherit, 'CREATEROLE', rolcreaterole, 'CREATEDB', rolcreatedb,
                  'LOGIN', rolcanlogin, 'REPLICATION', rolreplication, 'BYPASSRLS', rolbypassrls,
                  'CONNECTION LIMIT', rolconnlimit, 'VALID UNTIL', coalesce(rolvaliduntil::text, 'infinity'))
                -> key \gexec

              SELECT format('ALTER ROLE %I PASSWORD %L', name, password)
              FROM :saved WHERE name = ANY (:'whole') AND "passwordHidden" IS NULL \gexec

              SELECT format('COMMENT ON ROLE %I IS %L', name, comment)
              FROM :saved JOIN pg_roles r ON rolname = name
              WHERE name = ANY (:'whole') AND comment IS DISTINCT FROM shobj_description(r.oid, 'pg_authid') \gexec

              SELECT format('ALTER ROLE %I RESET ALL', rolname)
              FROM pg_roles WHERE rolname = ANY (:'whole') AND rolconfig IS NOT NULL \gexec

              -- A membership that has been turned around since stays as it is, as the server refuses a circle.
              SELECT format('GRANT %I TO %I', g.name, saved.name) || CASE
                  WHEN :'since16' THEN format(' WITH ADMIN %s, INHERIT %s, SET %s', g.admin::text, g.inherit::text, g.set::text)
                  WHEN g.admin THEN ' WITH ADMIN OPTION'
                  ELSE '' END
              FROM :saved JOIN pg_roles member ON member.rolname = saved.name,
                jsonb_to_recordset(groups) AS g (name text, admin boolean, inherit boolean, set boolean)
                LEFT JOIN pg_roles parent ON parent.rolname = g.name
              WHERE (saved.name = ANY (:'extended') OR g.name = ANY (:'extended'))
                AND NOT EXISTS (SELECT FROM pg_auth_members m WHERE m.roleid = parent.oid AND m.member = member.oid)
                AND NOT EXISTS (SELECT FROM pg_auth_members m WHERE m.roleid = member.oid AND m.member = parent.oid) \gexec

              SELECT format('ALTER ROLE %I SET %s', saved.name, assignment.clause)
              FROM :saved JOIN pg_roles ON rolname = saved.name, unnest(settings) setting,
                -- Turns a stored setting, name=value, into what follows SET. The value of a list is stored with its quotes.
                LATERAL (
                  SELECT name, format('%I TO %s', name, CASE
                    WHEN name IN ('search_path', 'temp_tablespaces', 'session_preload_libraries', 'local_preload_libraries') THEN (
                      SELECT coalesce(string_agg(quote_literal(coalesce(replace(item[1], '""', '"'), item[2])), ', '), '''''')
                      FROM regexp_matches(value, '"((?:[^"]|"")*)"|([^,\s]+)', 'g') item)
                    ELSE quote_literal(value) END) AS clause
                  FROM split_part(setting, '=', 1) name, substr(setting, length(name) + 2) value
                ) assignment
              WHERE saved.name = ANY (:'extended')
                AND assignment.name NOT IN (SELECT split_part(present, '=', 1) FROM unnest(rolconfig) present) \gexec

              \if :since15
              SELECT format('GRANT %s ON PARAMETER %I TO %I', privilege, p.name, saved.name)
                || CASE WHEN grantable THEN ' WITH GRANT OPTION' ELSE '' END
              FROM :saved, jsonb_to_recordset(parameters) AS p (name text, privilege text, grantable boolean)
              WHERE saved.name = ANY (:'extended') AND NOT has_parameter_privilege(saved.name, p.name, privilege) \gexec
              \endif
              \set VERBOSITY default
              COMMIT;

              \set VERBOSITY terse
              SELECT format('Created the role %I', name) || CASE WHEN "passwordHidden" AND attributes @> '{"LOGIN": true}'
                THEN ', without a password: the backup could not read it.' ELSE '.' END
              FROM :saved WHERE name = ANY (:'whole') \g |cat >&2

              SELECT format('DROP ROLE %I;', name) FROM unnest(:'whole'::text[]) name;
              SQL
              cat >"$work/sql/update-roles.sql" <<'SQL'
              -- Brings the roles that the server already had up to the backup. A copy under another name leaves them alone.
              -- The role that is logged in is never reset, since the next backup would be locked out.
              -- Sets :roles to a JSON array of the roles to restore. A name may stand in several lines; the first counts.
              -- Errors are terse, since a longer one would quote a statement with a password's hash.
              \set VERBOSITY terse
              \set lines `cat "$work/roles"`
              SELECT coalesce(jsonb_agg(role), '[]') AS roles FROM (
                SELECT DISTINCT ON (line::jsonb ->> 'name') line::jsonb AS role
                FROM unnest(string_to_array(:'lines', E'\n')) WITH ORDINALITY AS lines (line, position)
                ORDER BY line::jsonb ->> 'name', position) saved \gset
              \set saved 'jsonb_to_recordset(' :'roles' ') AS saved (name text, attributes jsonb, password text,'
              \set saved :saved ' "passwordHidden" boolean, comment text, settings text[], groups jsonb, parameters jsonb)'

              \set reset `echo "$RESET_ROLES"`
              \set renamed `echo "$renamed"`
              SELECT ARRAY(SELECT name FROM :saved WHERE :reset AND name <> session_user) AS whole,
                ARRAY(SELECT name FROM :saved WHERE :reset OR NOT :renamed) AS extended \gset
              -- Gives the roles named in :whole their attributes, password and comment, and sets their settings.
              -- Gives the roles named in :extended the settings, memberships and permissions that they lack.

              -- Only what differs is named, since even NOSUPERUSER takes a superuser.
              SELECT format('ALTER ROLE %I %s', name, CASE jsonb_typeof(value)
                  WHEN 'boolean' THEN CASE WHEN value = 'true' THEN key ELSE 'NO' || key END
                  WHEN 'number' THEN format('%s %s', key, value::int)
                  ELSE format('%s %L', key, value #>> '{}') END)
              FROM :saved JOIN pg_roles ON rolname = name, jsonb_each(attributes)
              WHERE name = ANY (:'whole') AND value <>
                jsonb_build_object(
                  'SUPERUSER', rolsuper, 'INHERIT', rolinherit, 'CREATEROLE', rolcreaterole, 'CREATEDB', rolcreatedb,
                  'LOGIN', rolcanlogin, 'REPLICATION', rolreplication, 'BYPASSRLS', rolbypassrls,
                  'CONNECTION LIMIT', rolconnlimit, 'VALID UNTIL', coalesce(rolvaliduntil::text, 'infinity'))
                -> key \gexec

              SELECT format('ALTER ROLE %I PASSWORD %L', name, password)
              FROM :saved WHERE name = ANY (:'whole') AND "passwordHidden" IS NULL \gexec

              SELECT format('COMMENT ON ROLE %I IS %L', name, comment)
              FROM :saved JOIN pg_roles r ON rolname = name
              WHERE name = ANY (:'whole') AND comment IS DISTINCT FROM shobj_description(r.oid, 'pg_authid') \gexec

              SELECT format('ALTER ROLE %I RESET ALL', rolname)
              FROM pg_roles WHERE rolname = ANY (:'whole') AND rolconfig IS NOT NULL \gexec

              -- A membership that has been turned around since stays as it is, as the server refuses a circle.
              SELECT format('GRANT %I TO %I', g.name, saved.name) || CASE
                  WHEN :'since16' THEN format(' WITH ADMIN %s, INHERIT %s, SET %s', g.admin::text, g.inherit::text, g.set::text)
                  WHEN g.admin THEN ' WITH ADMIN OPTION'
                  ELSE '' END
              FROM :saved JOIN pg_roles member ON member.rolname = saved.name,
                jsonb_to_recordset(groups) AS g (name text, admin boolean, inherit boolean, set boolean)
                LEFT JOIN pg_roles parent ON parent.rolname = g.name
              WHERE (saved.name = ANY (:'extended') OR g.name = ANY (:'extended'))
                AND NOT EXISTS (SELECT FROM pg_auth_members m WHERE m.roleid = parent.oid AND m.member = member.oid)
                AND NOT EXISTS (SELECT FROM pg_auth_members m WHERE m.roleid = member.oid AND m.member = parent.oid) \gexec

              SELECT format('ALTER ROLE %I SET %s', saved.name, assignment.clause)
              FROM :saved JOIN pg_roles ON rolname = saved.name, unnest(settings) setting,
                -- Turns a stored setting, name=value, into what follows SET. The value of a list is stored with its quotes.
                LATERAL (
                  SELECT name, format('%I TO %s', name, CASE
                    WHEN name IN ('search_path', 'temp_tablespaces', 'session_preload_libraries', 'local_preload_libraries') THEN (
                      SELECT coalesce(string_agg(quote_literal(coalesce(replace(item[1], '""', '"'), item[2])), ', '), '''''')
                      FROM regexp_matches(value, '"((?:[^"]|"")*)"|([^,\s]+)', 'g') item)
                    ELSE quote_literal(value) END) AS clause
                  FROM split_part(setting, '=', 1) name, substr(setting, length(name) + 2) value
                ) assignment
              WHERE saved.name = ANY (:'extended')
                AND assignment.name NOT IN (SELECT split_part(present, '=', 1) FROM unnest(rolconfig) present) \gexec

              \if :since15
              SELECT format('GRANT %s ON PARAMETER %I TO %I', privilege, p.name, saved.name)
                || CASE WHEN grantable THEN ' WITH GRANT OPTION' ELSE '' END
              FROM :saved, jsonb_to_recordset(parameters) AS p (name text, privilege text, grantable boolean)
              WHERE saved.name = ANY (:'extended') AND NOT has_parameter_privilege(saved.name, p.name, privilege) \gexec
              \endif
              \set VERBOSITY default
              SQL
              cat >"$work/sql/create-database.sql" <<'SQL'
              -- Creates the empty database :name, if it is missing. Without a saved locale it gets the server's.
              \set locale `cat "$folder/locale"`
              SELECT concat_ws(' ', format('CREATE DATABASE %I TEMPLATE template0', :'name'),
                'ENCODING ' || quote_literal(saved ->> 'encoding'),
                'LC_COLLATE ' || quote_literal(saved ->> 'collate'),
                'LC_CTYPE ' || quote_literal(saved ->> 'ctype'),
                CASE saved ->> 'provider'
                  WHEN 'c' THEN CASE WHEN :'since15' THEN 'LOCALE_PROVIDER libc' END
                  WHEN 'i' THEN 'LOCALE_PROVIDER icu ICU_LOCALE ' || quote_literal(saved ->> 'locale')
                  WHEN 'b' THEN 'LOCALE_PROVIDER builtin BUILTIN_LOCALE ' || quote_literal(saved ->> 'locale')
                END,
                'ICU_RULES ' || quote_literal(saved ->> 'rules'),
                CASE WHEN :tablespaces THEN 'TABLESPACE ' || quote_ident(nullif(saved ->> 'tablespace', 'pg_default')) END)
              FROM (SELECT nullif(:'locale', '')::jsonb AS saved) backup
              WHERE NOT EXISTS (SELECT FROM pg_database WHERE datname = :'name') \gexec
              SQL
              cat >"$work/sql/prepare-database.sql" <<'SQL'
              -- Readies this database for the load.
              -- Sets :present to this database's properties, and :wanted to those that it should have.
              -- What the backup lacks stays as the live database has it. With keepOwners=false, so does all that names a role.
              SELECT jsonb_build_object(
                'owner', pg_get_userbyid(datdba),
                'connectionLimit', datconnlimit,
                'template', datistemplate,
                'comment', shobj_description(d.oid, 'pg_database'),
                -- The grantee of a grant to PUBLIC is null.
                'grants', (
                  SELECT coalesce(jsonb_agg(jsonb_build_object('grantor', pg_get_userbyid(grantor),
                    'grantee', pg_get_userbyid(nullif(grantee, 0)), 'privilege', privilege_type, 'grantable', is_grantable)
                    ORDER BY grantor <> datdba, position), '[]')
                  FROM aclexplode(coalesce(datacl, acldefault('d', datdba)))
                    WITH ORDINALITY AS acl (grantor, grantee, privilege_type, is_grantable, position)),
                'settings', (
                  SELECT coalesce(jsonb_agg(setting), '[]')
                  FROM pg_db_role_setting, unnest(setconfig) setting WHERE setdatabase = d.oid AND setrole = 0),
                'roleSettings', (
                  SELECT coalesce(jsonb_object_agg(pg_get_userbyid(setrole), setconfig), '{}')
                  FROM pg_db_role_setting WHERE setdatabase = d.oid AND setrole <> 0)) AS properties
              FROM pg_database d WHERE datname = current_database()
              \gset
              \set present :properties
              \set saved `cat "$folder/properties"`
              \set live `cat "$folder/live"`
              \set keep_owners `echo "$KEEP_OWNERS"`
              SELECT :'present'::jsonb || coalesce(nullif(:'live', '')::jsonb, '{}') || (coalesce(nullif(:'saved', '')::jsonb, '{}')
                - CASE WHEN :keep_owners THEN '{}' ELSE '{owner,grants,roleSettings}' END::text[]) AS wanted \gset

              -- Only a superuser can give an object to a role that it is not a member of.
              \set needs `cat "$folder/needs"`
              SELECT ARRAY(
                SELECT rolname FROM pg_roles
                WHERE NOT pg_has_role(oid, 'USAGE') AND (rolname = :'wanted'::jsonb ->> 'owner'
                  OR :keep_owners AND nullif(:'needs', '')::jsonb -> 'owners' ? rolname)) AS owners \gset
              SELECT format('GRANT %I TO CURRENT_USER', owner) FROM unnest(:'owners'::text[]) owner \gexec
              SELECT format('Made %I a member of %I, which owns objects.', current_user, owner)
              FROM unnest(:'owners'::text[]) owner \g |cat >&2

              SELECT format('ALTER DATABASE %I OWNER TO %I', current_database(), :'wanted'::jsonb ->> 'owner')
              WHERE :'wanted'::jsonb -> 'owner' <> :'present'::jsonb -> 'owner' \gexec

              SELECT format('REVOKE ALL ON DATABASE %I FROM PUBLIC', current_database())
              WHERE NOT :'wanted'::jsonb -> 'grants' @> '[{"grantee": null, "privilege": "CONNECT"}]' \gexec
              SQL
              cat >"$work/sql/empty-database.sql" <<'SQL'
              -- Makes this database as template0 is, inside a transaction. A dump expects the schema public as initdb made it.
              SET client_min_messages = error;
              SET lock_timeout = '1min';
              SELECT format('DROP EVENT TRIGGER %I', evtname) FROM pg_event_trigger t
              WHERE NOT EXISTS (SELECT FROM pg_depend WHERE classid = t.tableoid AND objid = t.oid AND deptype = 'e') \gexec
              SELECT format('DROP PUBLICATION %I', pubname) FROM pg_publication \gexec
              SELECT format('DROP EXTENSION IF EXISTS %I CASCADE', extname) FROM pg_extension WHERE extname <> 'plpgsql' \gexec
              SELECT format('DROP SCHEMA %I CASCADE', nspname) FROM pg_namespace WHERE nspname !~ '^(pg_|information_schema$)' \gexec
              SELECT format('DROP FOREIGN DATA WRAPPER %I CASCADE', fdwname) FROM pg_foreign_data_wrapper \gexec
              SELECT count(lo_unlink(oid)) FROM pg_largeobject_metadata;

              -- Default privileges that belong to no schema go when they are the built-in ones again.
              SELECT format('ALTER DEFAULT PRIVILEGES FOR ROLE %s %s ALL ON %s %s %s', defaclrole::regrole, verb,
                CASE defaclobjtype WHEN 'r' THEN 'TABLES' WHEN 'S' THEN 'SEQUENCES' WHEN 'f' THEN 'FUNCTIONS' WHEN 'T' THEN 'TYPES'
                  WHEN 'n' THEN 'SCHEMAS' WHEN 'L' THEN 'LARGE OBJECTS' END,
                preposition, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END)
              FROM pg_default_acl, LATERAL (
                SELECT 1, 'REVOKE', 'FROM', grantee FROM aclexplode(CASE WHEN cardinality(defaclacl) > 0 THEN defaclacl END)
                UNION
                SELECT 2, 'GRANT', 'TO', grantee
                FROM aclexplode(acldefault(CASE defaclobjtype WHEN 'S' THEN 's' ELSE defaclobjtype END, defaclrole))
              ) steps (step, verb, preposition, grantee)
              ORDER BY step \gexec

              CREATE SCHEMA public;
              COMMENT ON SCHEMA public IS 'standard public schema';
              \if :since15
              ALTER SCHEMA public OWNER TO pg_database_owner;
              GRANT USAGE ON SCHEMA public TO PUBLIC;
              \else
              GRANT ALL ON SCHEMA public TO PUBLIC;
              \endif
              SQL
              cat >"$work/sql/set-properties.sql" <<'SQL'
              -- Gives this database the properties of the backup. Only what differs is set, as each takes its own rights.
              -- Sets :present to this database's properties, and :wanted to those that it should have.
              -- What the backup lacks stays as the live database has it. With keepOwners=false, so does all that names a role.
              SELECT jsonb_build_object(
                'owner', pg_get_userbyid(datdba),
                'connectionLimit', datconnlimit,
                'template', datistemplate,
                'comment', shobj_description(d.oid, 'pg_database'),
                -- The grantee of a grant to PUBLIC is null.
                'grants', (
                  SELECT coalesce(jsonb_agg(jsonb_build_object('grantor', pg_get_userbyid(grantor),
                    'grantee', pg_get_userbyid(nullif(grantee, 0)), 'privilege', privilege_type, 'grantable', is_grantable)
                    ORDER BY grantor <> datdba, position), '[]')
                  FROM aclexplode(coalesce(datacl, acldefault('d', datdba)))
                    WITH ORDINALITY AS acl (grantor, grantee, privilege_type, is_grantable, position)),
                'settings', (
                  SELECT coalesce(jsonb_agg(setting), '[]')
                  FROM pg_db_role_setting, unnest(setconfig) setting WHERE setdatabase = d.oid AND setrole = 0),
                'roleSettings', (
                  SELECT coalesce(jsonb_object_agg(pg_get_userbyid(setrole), setconfig), '{}')
                  FROM pg_db_role_setting WHERE setdatabase = d.oid AND setrole <> 0)) AS properties
              FROM pg_database d WHERE datname = current_database()
              \gset
              \set present :properties
              \set saved `cat "$folder/properties"`
              \set live `cat "$folder/live"`
              \set keep_owners `echo "$KEEP_OWNERS"`
              SELECT :'present'::jsonb || coalesce(nullif(:'live', '')::jsonb, '{}') || (coalesce(nullif(:'saved', '')::jsonb, '{}')
                - CASE WHEN :keep_owners THEN '{}' ELSE '{owner,grants,roleSettings}' END::text[]) AS wanted \gset

              \set changed '(SELECT wanted, present FROM CAST(' :'wanted' ' AS jsonb) wanted, CAST(' :'present' ' AS jsonb) present)'
              SELECT quote_ident(current_database()) AS database \gset

              SELECT DISTINCT format('REVOKE ALL ON DATABASE %s FROM %s CASCADE', :'database',
                coalesce(quote_ident(item ->> 'grantee'), 'PUBLIC'))
              FROM :changed p, jsonb_array_elements(present -> 'grants') item WHERE wanted -> 'grants' <> present -> 'grants' \gexec

              SELECT CASE WHEN grantor <> wanted ->> 'owner' THEN format('SET ROLE %I', grantor) END,
                format('GRANT %s ON DATABASE %s TO %s', privilege, :'database', coalesce(quote_ident(grantee), 'PUBLIC'))
                  || CASE WHEN grantable THEN ' WITH GRANT OPTION' ELSE '' END,
                CASE WHEN grantor <> wanted ->> 'owner' THEN 'RESET ROLE' END
              FROM :changed p,
                jsonb_to_recordset(wanted -> 'grants') AS g (grantor text, grantee text, privilege text, grantable bool)
              WHERE wanted -> 'grants' <> present -> 'grants' \gexec

              SELECT CASE WHEN wanted -> 'comment' <> present -> 'comment'
                  THEN format('COMMENT ON DATABASE %s IS %L', :'database', wanted ->> 'comment') END,
                CASE WHEN wanted -> 'connectionLimit' <> present -> 'connectionLimit'
                  THEN format('ALTER DATABASE %s CONNECTION LIMIT %s', :'database', wanted -> 'connectionLimit') END,
                CASE WHEN wanted -> 'template' <> present -> 'template'
                  THEN format('ALTER DATABASE %s IS_TEMPLATE %s', :'database', wanted -> 'template') END
              FROM :changed p \gexec

              WITH scopes (command, settings, before) AS (
                SELECT 'ALTER DATABASE ' || :'database', wanted -> 'settings', present -> 'settings' FROM :changed p
                UNION ALL
                SELECT format('ALTER ROLE %I IN DATABASE %s', role, :'database'),
                  wanted -> 'roleSettings' -> role, present -> 'roleSettings' -> role
                FROM :changed p, jsonb_object_keys((wanted -> 'roleSettings') || (present -> 'roleSettings')) role
              )
              SELECT command || CASE WHEN settings ? setting THEN ' SET ' || clause ELSE ' RESET ' || quote_ident(name) END
              FROM scopes,
                jsonb_array_elements_text(coalesce(before, '[]') || coalesce(settings, '[]'))
                  WITH ORDINALITY AS s (setting, position),
                -- Turns a stored setting, name=value, into what follows SET. The value of a list is stored with its quotes.
                LATERAL (
                  SELECT name, format('%I TO %s', name, CASE
                    WHEN name IN ('search_path', 'temp_tablespaces', 'session_preload_libraries', 'local_preload_libraries') THEN (
                      SELECT coalesce(string_agg(quote_literal(coalesce(replace(item[1], '""', '"'), item[2])), ', '), '''''')
                      FROM regexp_matches(value, '"((?:[^"]|"")*)"|([^,\s]+)', 'g') item)
                    ELSE quote_literal(value) END) AS clause
                  FROM split_part(setting, '=', 1) name, substr(setting, length(name) + 2) value
                ) assignment
              WHERE NOT coalesce(settings ? setting AND before ? setting, false)
              ORDER BY position \gexec
              SQL
              cat >"$work/sql/swap.sql" <<'SQL'
              -- Renames :target to davit_old_:suffix, and davit_new_:suffix to :target, inside a transaction.
              --
              -- RENAME locks new sessions out until the transaction ends, and waits five seconds for the others to go.
              -- So nothing needs to be closed and opened again. A session that slips in before the lock costs another try.
              SELECT set_config('davit.target', :'target', true) AS target,
                set_config('davit.suffix', :'suffix', true) AS suffix \gset
              DO $do$
              DECLARE
                target text := current_setting('davit.target');
                suffix text := current_setting('davit.suffix');
                step record;
              BEGIN
                FOR step IN
                  SELECT 1, target AS source, 'davit_old_' || suffix AS destination FROM pg_database WHERE datname = target
                  UNION ALL
                  SELECT 2, 'davit_new_' || suffix, target
                  ORDER BY 1
                LOOP
                  FOR try IN 1..12 LOOP
                    BEGIN
                      PERFORM pg_stat_clear_snapshot();
                      PERFORM pg_terminate_backend(pid)
                      FROM pg_stat_activity JOIN pg_roles r ON r.oid = usesysid
                      WHERE pid <> pg_backend_pid() AND (current_setting('is_superuser')::boolean
                        OR NOT rolsuper AND (pg_has_role(usesysid, 'USAGE') OR pg_has_role('pg_signal_backend', 'USAGE')))
                        AND datname = step.source;
                      EXECUTE format('ALTER DATABASE %I RENAME TO %I', step.source, step.destination);
                      EXIT;
                    EXCEPTION WHEN object_in_use THEN
                      IF try = 12 THEN
                        RAISE;
                      END IF;
                    END;
                  END LOOP;
                END LOOP;
              END
              $do$;
              SQL
              cat >"$work/sql/drop-database.sql" <<'SQL'
              -- Drops the database :name, which a restore made or put aside.
              SELECT format('ALTER DATABASE %I IS_TEMPLATE false ALLOW_CONNECTIONS true', datname)
              FROM pg_database WHERE datname = :'name' AND (datistemplate OR NOT datallowconn) \gexec

              -- A subscription must go first. It lets go of its slot, which the restored subscription names too.
              SELECT count(*) > 0 AS subscribed, current_database() AS control
              FROM pg_subscription JOIN pg_database d ON d.oid = subdbid WHERE datname = :'name' \gset
              \if :subscribed
              \connect :name
              \ir session.sql
              SELECT format('ALTER SUBSCRIPTION %I DISABLE', subname),
                format('ALTER SUBSCRIPTION %I SET (slot_name = NONE)', subname),
                format('DROP SUBSCRIPTION %I', subname)
              FROM pg_subscription JOIN pg_database d ON d.oid = subdbid WHERE datname = :'name' \gexec
              \connect :control
              \ir session.sql
              \endif

              SELECT count(pg_terminate_backend(pid)) AS ended
              FROM pg_stat_activity JOIN pg_roles r ON r.oid = usesysid
              WHERE pid <> pg_backend_pid() AND (current_setting('is_superuser')::boolean
                OR NOT rolsuper AND (pg_has_role(usesysid, 'USAGE') OR pg_has_role('pg_signal_backend', 'USAGE')))
                AND datname = :'name' \gset
              DROP DATABASE IF EXISTS :"name";
              SQL

              run=$(head -c 16 /dev/urandom | checksum | cut -c 1-12)
              # The scripts of psql read these, and so does the shell that kando starts.
              export staging='' tablespaces=true renamed=false KEEP_OWNERS RESET_ROLES

              fetch_index() {
                case $DUMP_FORMAT in
                  2)
                    kando location pull --path "$DUMP_PATH/index.tar" --sha256 "$DUMP_SHA256" "$work/index.tar"
                    tar -x -f "$work/index.tar" -C "$index"
                    ;;
                  '')
                    # Format 1 is one dump at DUMP_PATH, with no index.
                    mkdir "$index/1"
                    echo 1 >"$index/count"
                    printf '%s\0' "$DUMP_DATABASE" >"$index/1/name"
                    echo "$DUMP_SIZE $DUMP_SHA256" >"$index/1/object"
                    touch "$index/roles" "$index/1/"{roles,locale,properties,needs}
                    ;;
                  *) fail "The backup has the format $DUMP_FORMAT. Restore it with the Blueprint of a newer Davit." ;;
                esac
              }

              # plan sets $folders to the parts of the index to restore, and $targets to the name of each on the server.
              plan() {
                local number name wanted=$SOURCE names=()
                [[ -n $wanted || -n $DUMP_DATABASE ]] || wanted=$DATABASE
                folders=()
                targets=()
                for ((number = 1; number <= $(cat "$index/count"); number++)); do
                  IFS= read -r -d '' name <"$index/$number/name"
                  names+=("$name")
                  if [[ -z $wanted || $name == "$wanted" ]]; then
                    folders+=("$index/$number")
                    targets+=("${DATABASE:-$name}")
                    [[ ${DATABASE:-$name} == "$name" ]] || renamed=true
                  fi
                done
                ((${#targets[@]} > 0)) || fail "The backup has no database $wanted. Set the option source to one of: ${names[*]}"

                # The server would cut a longer name, and so replace another database.
                ((${#DATABASE} <= 63)) || fail "The option database has ${#DATABASE} bytes, and a name may have 63."
                [[ $DATABASE != template0 && $DATABASE != davit_new_* && $DATABASE != davit_old_* ]] ||
                  fail "The name $DATABASE is reserved. Set the option database to another."

                : >"$work/roles"
                if [[ $KEEP_OWNERS == true ]]; then
                  [[ -n $wanted ]] || cat "$index/roles" >"$work/roles"
                  cat "${folders[@]/%//roles}" >>"$work/roles"
                fi
              }

              is_target() {
                local target
                for target in "${targets[@]}"; do
                  [[ $target != "$1" ]] || return 0
                done
                return 1
              }

              # connect sets $control to a database to give commands from, and $may_create to whether the account can create one.
              connect() {
                local candidates=(postgres template1)
                if is_target postgres; then
                  candidates=(template1 postgres)
                fi
                if control=$(first_open "${candidates[@]}"); then
                  may_create=$(sql "$control" --command='SELECT (rolsuper OR rolcreatedb)::text FROM pg_roles WHERE rolname = user')
                else
                  control=$(first_open "${targets[0]}") || fail "$(cat "$work/refusal")"
                  may_create=false
                fi
                [[ $may_create == true || ${#targets[@]} == 1 ]] || fail "The role $PGUSER cannot create databases, so it can" \
                  "restore only one at a time. Set the option source, or the option user."
              }

              # ask DATABASE QUERY NAME=VALUE... runs a query with variables, which psql would not expand in --command.
              ask() {
                local variables=("${@:3}")
                sql "$1" "${variables[@]/#/--set=}" --file=- <<<"$2"
              }

              # examine TARGET BESIDE refuses what cannot work, and notes in $folder what stays as the live database has it.
              examine() {
                local exists beside=$2
                exists=$(ask "$control" "SELECT true FROM pg_database WHERE datname = :'target'" target="$1")
                : >"$folder/live"
                if [[ -n $exists && ($KEEP_OWNERS == false || ! -s $folder/properties) ]]; then
                  script describe-properties "$1" >"$folder/live"
                  [[ -s $folder/locale ]] || script describe-locale "$1" >"$folder/locale"
                fi
                refuse check-restore "$control" --set=target="$1" --set=beside="$beside" --set=may_create="$may_create"

                # Without a checksum of its own for the table of contents, no statement may run before the whole is verified.
                # The same holds where psql reads the rows, since it would run what stands between them.
                if [[ ! -e $folder/contents.sha256 || $beside == false ]]; then
                  KANDO_PROGRESS='' pull /dev/null
                fi
              }

              # choose_tablespaces sets $tablespaces to false if the server lacks one that the database used.
              choose_tablespaces() {
                local missing
                missing=$(ask "$control" "SELECT string_agg(name, ', ') FROM jsonb_array_elements_text(nullif(:'needs', '')::jsonb
                  -> 'tablespaces') name WHERE name NOT IN (SELECT spcname FROM pg_tablespace)" needs="$(cat "$folder/needs")")
                tablespaces=${USE_TABLESPACES:-true}
                if [[ -n $missing ]]; then
                  echo "All goes into the default tablespace, as the server lacks: $missing."
                  tablespaces=false
                fi
              }

              # stem NAME prints the part of a temporary database's name that stands for NAME.
              stem() {
                printf %s "$1" | checksum | cut -c 1-16
              }

              # drop_matching PATTERN drops the databases of restores whose names match.
              drop_matching() {
                local names name
                names=$(ask "$control" "SELECT datname FROM pg_database WHERE datname ~ '^davit_(new|old)_[0-9a-f]{16}_[0-9a-f]{12}\$'
                  AND datname ~ :'pattern'" pattern="$1") || return
                for name in $names; do
                  script drop-database "$control" --set=name="$name" || return
                done
              }

              # stage TARGET loads $folder into a new database.
              stage() {
                echo "Loading the database $1 beside the live data."
                drop_matching "^davit_new_$(stem "$1")_"
                staging=davit_new_$(stem "$1")_$run
                choose_tablespaces
                script create-database "$control" --set=name="$staging" --set=tablespaces="$tablespaces"
                script prepare-database "$staging"
                # A setting that this server refuses should not show only after the load.
                sql "$staging" --command=BEGIN --file="$work/sql/set-properties.sql" --command=ROLLBACK
                load
                script set-properties "$staging"
              }

              # swap puts the new databases into the places of the live ones.
              swap() {
                local number from=$control steps=()
                # A database cannot be renamed from inside.
                if is_target "$control"; then
                  from=davit_new_$(stem "$control swap")_$run
                  drop_matching "^${from%"$run"}"
                  sql "$control" --command="CREATE DATABASE $from TEMPLATE template0"
                fi
                # The names travel in variables, so psql quotes them.
                for number in "${staged[@]}"; do
                  steps+=(--set="target$number=${targets[number]}" --command="\\set target :target$number")
                  steps+=(--command="\\set suffix $(stem "${targets[number]}")_$run" --file="$work/sql/swap.sql")
                done
                # From here on, a lost connection does not tell whether the new roles are in use.
                : >"$work/drop-roles.sql"
                sql "$from" --command=BEGIN --file="$work/sql/update-roles.sql" "${steps[@]}" --command=COMMIT

                for number in "${staged[@]}"; do
                  echo "The database ${targets[number]} is restored."
                  drop_matching "^davit_old_$(stem "${targets[number]}")_" ||
                    echo "Its former data is still in a database davit_old_*. The next restore drops it."
                done
              }

              # The script ends with COMMIT only if every step before has succeeded.
              print_transaction() {
                echo 'BEGIN;'
                cat "$work/sql/"{update-roles,prepare-database,empty-database}.sql
                load
                cat "$work/sql/set-properties.sql"
                echo 'COMMIT;'
              }

              # replace_inside TARGET loads $folder into the live database, in one transaction.
              replace_inside() {
                echo "Loading the database $1 in one transaction."
                staging=
                choose_tablespaces
                script create-database "$control" --set=name="$1" --set=tablespaces="$tablespaces"
                print_transaction | sql "$1" --output=/dev/null --file=-
                : >"$work/drop-roles.sql"
                echo "The database $1 is restored."
              }

              replace() {
                local number cron staged=() inside=()
                cron=$(sql "$control" --command="SELECT setting FROM pg_settings WHERE name = 'cron.database_name'")
                for number in "${!targets[@]}"; do
                  folder=${folders[number]}
                  if [[ $may_create == true && ${targets[number]} != "$cron" ]]; then
                    examine "${targets[number]}" true
                    staged+=("$number")
                  else
                    examine "${targets[number]}" false
                    inside+=("$number")
                  fi
                done

                refuse check-roles "$control"
                script create-roles "$control" >"$work/drop-roles.sql"
                # A change that this account may not make should not show only after the load.
                sql "$control" --command=BEGIN --file="$work/sql/update-roles.sql" --command=ROLLBACK

                for number in "${staged[@]}"; do
                  folder=${folders[number]}
                  stage "${targets[number]}"
                done
                for number in "${inside[@]}"; do
                  folder=${folders[number]}
                  replace_inside "${targets[number]}"
                done
                if ((${#staged[@]} > 0)); then
                  swap
                fi
              }

              # clean_up removes what this run made and did not put to use.
              clean_up() {
                drop_matching "^davit_new_.*_$run" || echo "A database davit_new_* is left. The next restore drops it."
                if [[ -s $work/drop-roles.sql ]]; then
                  sql "$control" --set=ON_ERROR_STOP=0 --file="$work/drop-roles.sql" || true
                fi
              }

              # restore needs the index.
              restore() {
                local worker
                plan
                connect
                trap clean_up EXIT
                # The shell attends to a signal only while it waits for a job, and a cancelled restore must not go on to swap.
                replace &
                worker=$!
                trap 'kill "$worker"; exit 143' TERM INT
                wait "$worker"
              }
              # await_server COMMAND... repeats a command until it succeeds, for up to WAIT_SECONDS. A server that has just been
              # created may count as ready before it listens. What is wrong after that time is left to the first login to say.
              await_server() {
                local end=$((SECONDS + ${WAIT_SECONDS:-0}))
                until ((SECONDS >= end)) || "$@" >/dev/null 2>&1; do
                  sleep 1
                done
              }

              # listens HOST PORT succeeds if a connection is accepted.
              listens() {
                timeout 5 bash -c ': <>"/dev/tcp/$0/$1"' "$1" "$2"
              }

              await_server pg_isready
              fetch_index
              restore

  # Restores into a server that lives and ends with its pod. It gets no login to the real one.
  drill:
    options:
      image:
        description: An image with `bash` and the server's programs. Unset, the backup's.
    inputArtifactNames: [dump]
    phases:
      - name: drill
        func: KubeTask
        args:
          namespace: "{{ .Target.Namespace }}"
          injectKando: true
          restricted: true
          image: "{{ .Options.image | default .ArtifactsIn.dump.KeyValue.image }}"
          podTraits: '{{ index .ArtifactsIn.dump.KeyValue "podTraits" }}'
          # initdb needs a user that the image knows.
          runAs: nobody
          podOverride:
            containers:
              - name: container
                resources: {requests: {memory: 384Mi}}
          env:
            KANDO_PROFILE: "{{ toJson .Profile }}"
            BACKUP_STEM: >-
              postgres/{{ .Target.Namespace }}/{{ .Target.Name }}/
              {{- dateInZone "20060102T150405.000000000Z" (toDate "2006-01-02T15:04:05.999999999Z07:00" .Time) "UTC" }}
            DUMP_FORMAT: '{{ index .ArtifactsIn.dump.KeyValue "format" }}'
            DUMP_PATH: "{{ .ArtifactsIn.dump.KeyValue.path }}"
            DUMP_DATABASE: "{{ .ArtifactsIn.dump.KeyValue.database }}"
            DUMP_COMPRESSION: "{{ .ArtifactsIn.dump.KeyValue.compression }}"
            DUMP_SHA256: "{{ .ArtifactsIn.dump.KeyValue.sha256 }}"
            DUMP_SIZE: "{{ .ArtifactsIn.dump.KeyValue.size }}"
            # Only format 1 has the first three. Read by name, they would draw a warning from davit validate.
            DUMP_ENCODING: '{{ get (toJson .ArtifactsIn.dump.KeyValue | fromJson) "encoding" }}'
            DUMP_ROLES: '{{ get (toJson .ArtifactsIn.dump.KeyValue | fromJson) "roles" }}'
            DUMP_ROWS_DIGEST: '{{ get (toJson .ArtifactsIn.dump.KeyValue | fromJson) "rowsDigest" }}'
            DUMP_ROWS: "{{ .ArtifactsIn.dump.KeyValue.rows }}"
          command:
            - bash
            - -c
            - |
              # Restores a backup into a new server that lives and ends with this script, and compares it with the backup's facts.
              set -euo pipefail

              # What backup, restore and drill share.

              # Names are bytes, and read_contents reads a message of pg_restore.
              export LC_ALL=C
              umask 077
              work=$(mktemp -d)
              # The index describes a backup: README.md lists its files. $folder is the part of it for one database.
              index=$work/index
              folder=
              mkdir "$index" "$work/sql"
              export work index folder

              cat >"$work/sql/session.sql" <<'SQL'
              -- Undoes the settings of a role or a database that would stop a script, or change what it prints.
              SET search_path = '';
              SET default_transaction_read_only = off;
              SET standard_conforming_strings = on;
              SET client_min_messages = warning;
              SET quote_all_identifiers = off;
              SET row_security = off;
              SET timezone = 'UTC';
              SET datestyle = 'ISO';
              SELECT count(set_config(name, '0', false)) AS timeouts FROM pg_settings WHERE name IN
                ('statement_timeout', 'lock_timeout', 'transaction_timeout', 'idle_session_timeout',
                 'idle_in_transaction_session_timeout') \gset
              SELECT current_setting('server_version_num')::int >= 150000 AS since15,
                current_setting('server_version_num')::int >= 160000 AS since16 \gset
              SQL
              cat >"$work/sql/describe-locale.sql" <<'SQL'
              -- Prints what only CREATE DATABASE can set. The row is read as JSON, since its columns differ between versions.
              SELECT jsonb_build_object(
                'encoding', pg_encoding_to_char(encoding),
                'collate', datcollate,
                'ctype', datctype,
                'provider', coalesce(to_jsonb(d) ->> 'datlocprovider', 'c'),
                'locale', coalesce(to_jsonb(d) ->> 'datlocale', to_jsonb(d) ->> 'daticulocale'),
                'rules', to_jsonb(d) ->> 'daticurules',
                'tablespace', (SELECT spcname FROM pg_tablespace WHERE oid = dattablespace))
              FROM pg_database d WHERE datname = current_database();
              SQL
              cat >"$work/sql/describe-properties.sql" <<'SQL'
              -- Prints what ALTER DATABASE, GRANT and COMMENT can set.
              SELECT jsonb_build_object(
                'owner', pg_get_userbyid(datdba),
                'connectionLimit', datconnlimit,
                'template', datistemplate,
                'comment', shobj_description(d.oid, 'pg_database'),
                -- The grantee of a grant to PUBLIC is null.
                'grants', (
                  SELECT coalesce(jsonb_agg(jsonb_build_object('grantor', pg_get_userbyid(grantor),
                    'grantee', pg_get_userbyid(nullif(grantee, 0)), 'privilege', privilege_type, 'grantable', is_grantable)
                    ORDER BY grantor <> datdba, position), '[]')
                  FROM aclexplode(coalesce(datacl, acldefault('d', datdba)))
                    WITH ORDINALITY AS acl (grantor, grantee, privilege_type, is_grantable, position)),
                'settings', (
                  SELECT coalesce(jsonb_agg(setting), '[]')
                  FROM pg_db_role_setting, unnest(setconfig) setting WHERE setdatabase = d.oid AND setrole = 0),
                'roleSettings', (
                  SELECT coalesce(jsonb_object_agg(pg_get_userbyid(setrole), setconfig), '{}')
                  FROM pg_db_role_setting WHERE setdatabase = d.oid AND setrole <> 0)) AS properties
              FROM pg_database d WHERE datname = current_database()
              ;
              SQL

              fail() {
                printf '%s\n' "$*" >&2
                exit 1
              }

              # sql DATABASE ARG... runs psql. SQL_ASCII turns conversion off, so a name keeps its bytes in any encoding.
              sql() {
                PGDATABASE=$1 PGCLIENTENCODING=SQL_ASCII psql --no-psqlrc --no-password --quiet --no-align --tuples-only \
                  --set=ON_ERROR_STOP=1 --set=SHOW_CONTEXT=never --file="$work/sql/session.sql" "${@:2}"
              }

              # script NAME DATABASE ARG... runs one of the scripts in $work/sql.
              script() {
                sql "${@:2}" --file="$work/sql/$1.sql"
              }

              # refuse NAME DATABASE ARG... runs a script that prints problems, and fails if there are any.
              refuse() {
                local problems
                problems=$(script "$@")
                [[ -z $problems ]] || fail "$problems"
              }

              # first_open DATABASE... prints the first that accepts a login. $work/refusal says why the last did not.
              first_open() {
                local database
                for database; do
                  if sql "$database" 2>"$work/refusal"; then
                    printf %s "$database"
                    return
                  fi
                done
                return 1
              }

              checksum() {
                sha256sum | cut -d ' ' -f 1
              }

              # read_contents moves the start of a dump from standard input to $work/contents, until that holds the whole table of
              # contents. The table has every statement of the dump, and no rows. The index records the checksum of these bytes,
              # so the sizes here are part of the format.
              read_contents() {
                local blocks=4 size
                : >"$work/contents"
                while true; do
                  size=$(wc -c <"$work/contents")
                  dd bs=64k count="$blocks" iflag=fullblock status=none >>"$work/contents"
                  (($(wc -c <"$work/contents") > size)) || fail "The dump ends before its table of contents does."
                  if pg_restore --list "$work/contents" >/dev/null 2>"$work/unreadable"; then
                    return
                  fi
                  grep -q 'end of file' "$work/unreadable" || fail "$(cat "$work/unreadable")"
                  blocks=$((blocks * 2))
                done
              }

              export -f fail sql checksum read_contents
              # The facts that a backup records, and that a drill takes again to compare them.

              cat >"$work/sql/describe-roles.sql" <<'SQL'
              -- Prints a line of JSON for each role that this database needs, or with :all for every role.
              SELECT CASE WHEN has_table_privilege('pg_authid', 'SELECT') THEN 'pg_authid' ELSE 'pg_roles' END AS catalog,
                CASE WHEN :'since15' THEN 'pg_parameter_acl'
                  ELSE '(SELECT NULL::text AS parname, NULL::aclitem[] AS paracl)' END AS parameters \gset

              WITH RECURSIVE this AS (
                SELECT oid FROM pg_database WHERE datname = current_database()
              ), named (oid) AS (
                SELECT refobjid FROM pg_shdepend, this
                WHERE refclassid = 'pg_authid'::regclass
                  AND (dbid = this.oid OR classid = 'pg_database'::regclass AND objid = this.oid)
                UNION
                SELECT setrole FROM pg_db_role_setting, this WHERE setdatabase = this.oid
                UNION
                -- The server records no dependency on the role that initdb made, and these two reach every table.
                SELECT oid FROM pg_roles WHERE :all OR oid = 10 OR rolname IN ('pg_read_all_data', 'pg_write_all_data')
                UNION
                -- Any login can be the application's, if a table is open to all.
                SELECT r.oid FROM pg_roles r, this
                WHERE rolcanlogin AND has_database_privilege(r.oid, this.oid, 'CONNECT') AND EXISTS (
                  SELECT FROM pg_class c, aclexplode(relacl) acl
                  WHERE c.oid >= 16384 AND grantee = 0
                    AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = c.tableoid AND objid = c.oid AND deptype = 'e'))
              ), with_members (oid) AS (
                SELECT oid FROM named
                UNION
                SELECT member FROM pg_auth_members JOIN with_members ON roleid = with_members.oid
              ), with_groups (oid) AS (
                SELECT oid FROM with_members
                UNION
                SELECT roleid FROM pg_auth_members JOIN with_groups ON member = with_groups.oid
              )
              SELECT jsonb_build_object(
                'name', rolname,
                'attributes',
                  jsonb_build_object(
                    'SUPERUSER', rolsuper, 'INHERIT', rolinherit, 'CREATEROLE', rolcreaterole, 'CREATEDB', rolcreatedb,
                    'LOGIN', rolcanlogin, 'REPLICATION', rolreplication, 'BYPASSRLS', rolbypassrls,
                    'CONNECTION LIMIT', rolconnlimit, 'VALID UNTIL', coalesce(rolvaliduntil::text, 'infinity'))
                ,
                'password', CASE WHEN :'catalog' = 'pg_authid' THEN rolpassword END,
                'passwordHidden', CASE WHEN :'catalog' = 'pg_roles' THEN true END,
                'comment', shobj_description(r.oid, 'pg_authid'),
                'settings', (SELECT setconfig FROM pg_db_role_setting WHERE setrole = r.oid AND setdatabase = 0),
                -- Before version 16 a membership has no options of its own but ADMIN. Since then it has a row for each grantor.
                'groups', (
                  SELECT jsonb_agg(membership ORDER BY name) FROM (
                    SELECT pg_get_userbyid(roleid) AS name, bool_or(admin_option) AS admin,
                      bool_or(coalesce((to_jsonb(m) ->> 'inherit_option')::boolean, r.rolinherit)) AS inherit,
                      bool_or(coalesce((to_jsonb(m) ->> 'set_option')::boolean, true)) AS set
                    FROM pg_auth_members m WHERE member = r.oid GROUP BY roleid) membership),
                'parameters', (
                  SELECT jsonb_agg(permission ORDER BY name, privilege) FROM (
                    SELECT parname AS name, privilege_type AS privilege, bool_or(is_grantable) AS grantable
                    FROM :parameters p, aclexplode(paracl) WHERE grantee = r.oid AND NOT r.rolsuper GROUP BY 1, 2) permission))
              FROM :catalog r
              WHERE r.oid IN (SELECT oid FROM with_groups) AND rolname !~ '^pg_'
              ORDER BY rolname;
              SQL
              cat >"$work/sql/describe-objects.sql" <<'SQL'
              -- Prints a line for each object, with its owner and privileges. It leaves out the text of views and constraints,
              -- which the server may print in another way after a restore, and whatever a newer version adds by itself.
              WITH schemas AS (
                SELECT tableoid, oid, nspname, nspowner, nspacl FROM pg_namespace WHERE nspname !~ '^(pg_|information_schema$)'
              ), relations AS (
                SELECT c.tableoid, c.oid, relkind, relowner, relacl, relrowsecurity, c.oid::regclass::text AS name
                FROM pg_class c
                WHERE relnamespace IN (SELECT oid FROM schemas) AND relkind NOT IN ('i', 'I')
                  AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = c.tableoid AND objid = c.oid AND deptype = 'e')
                  AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_type'::regclass AND objid = reltype AND deptype = 'e')
              ), objects (catalog, oid, kind, name, owner, acl, detail) AS (
                SELECT tableoid, oid, 'schema', nspname::text, nspowner, coalesce(nspacl, acldefault('n', nspowner)), NULL::text
                FROM schemas
                UNION ALL
                SELECT tableoid, oid, 'relation', name, relowner,
                  coalesce(relacl, acldefault(CASE relkind WHEN 'S' THEN 's' ELSE 'r' END::"char", relowner)),
                  concat_ws(' ', relkind, relrowsecurity)
                FROM relations
                UNION ALL
                SELECT NULL, NULL, 'column', format('%s.%I', name, attname), NULL, attacl, format_type(atttypid, atttypmod)
                FROM pg_attribute JOIN relations r ON r.oid = attrelid WHERE attnum > 0 AND NOT attisdropped
                UNION ALL
                SELECT NULL, NULL, 'index', indexrelid::regclass::text, NULL, NULL, name
                FROM pg_index JOIN relations r ON r.oid = indrelid WHERE indisvalid AND indisready
                UNION ALL
                SELECT NULL, NULL, 'constraint', format('%s.%I', name, conname), NULL, NULL, contype::text
                FROM pg_constraint JOIN relations r ON r.oid = conrelid WHERE contype <> 'n' AND conparentid = 0 AND conislocal
                UNION ALL
                SELECT t.tableoid, t.oid, 'trigger', format('%s.%I', name, tgname), NULL, NULL, tgenabled::text
                FROM pg_trigger t JOIN relations r ON r.oid = tgrelid WHERE NOT tgisinternal
                UNION ALL
                SELECT NULL, NULL, 'policy', format('%s.%I', name, polname), NULL, NULL,
                  (SELECT string_agg(role::regrole::text, ' ' ORDER BY role::regrole::text COLLATE "C") FROM unnest(polroles) role)
                FROM pg_policy JOIN relations r ON r.oid = polrelid
                UNION ALL
                SELECT tableoid, oid, 'function', oid::regprocedure::text, proowner, coalesce(proacl, acldefault('f', proowner)),
                  concat_ws(' ', md5(prosrc), prosecdef, proconfig)
                FROM pg_proc p WHERE pronamespace IN (SELECT oid FROM schemas)
                  AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = p.tableoid AND objid = p.oid AND deptype = 'i')
                UNION ALL
                SELECT tableoid, oid, 'type', oid::regtype::text, typowner, coalesce(typacl, acldefault('T', typowner)),
                  (SELECT string_agg(enumlabel, ' ' ORDER BY enumsortorder) FROM pg_enum WHERE enumtypid = t.oid)
                FROM pg_type t WHERE typnamespace IN (SELECT oid FROM schemas) AND typtype IN ('d', 'e', 'r')
                UNION ALL
                SELECT NULL, NULL, 'default privileges', concat_ws(' ', defaclnamespace::regnamespace, defaclobjtype), defaclrole,
                  defaclacl, NULL
                FROM pg_default_acl
                UNION ALL
                SELECT NULL, NULL, 'large objects', count(*)::text, lomowner, NULL, NULL
                FROM pg_largeobject_metadata GROUP BY lomowner
                UNION ALL
                SELECT NULL, NULL, 'extension', extname, NULL, NULL, NULL FROM pg_extension WHERE extname <> 'plpgsql'
                UNION ALL
                SELECT tableoid, oid, 'event trigger', evtname, evtowner, NULL, evtenabled::text FROM pg_event_trigger
                UNION ALL
                SELECT tableoid, oid, 'foreign server', srvname, srvowner, coalesce(srvacl, acldefault('S', srvowner)), NULL
                FROM pg_foreign_server
                UNION ALL
                SELECT tableoid, oid, 'publication', pubname, pubowner, NULL, NULL FROM pg_publication
                UNION ALL
                SELECT NULL, NULL, 'subscription', subname, subowner, NULL, NULL
                FROM pg_subscription JOIN pg_database d ON d.oid = subdbid WHERE datname = current_database()
                UNION ALL
                SELECT NULL, NULL, 'database', datname, NULL, NULL,
                  concat_ws(' ', pg_encoding_to_char(encoding), datcollate, datctype, coalesce(to_jsonb(d) ->> 'datlocprovider', 'c'))
                FROM pg_database d WHERE datname = current_database()
              )
              SELECT json_build_array(kind, name, pg_get_userbyid(owner), detail, ARRAY(
                SELECT DISTINCT concat_ws(' ', grantee::regrole, privilege_type, is_grantable) COLLATE "C"
                FROM aclexplode(CASE WHEN cardinality(acl) > 0 THEN acl END) WHERE privilege_type <> 'MAINTAIN' ORDER BY 1))
              FROM objects
              WHERE NOT EXISTS (SELECT FROM pg_depend WHERE classid = catalog AND objid = objects.oid AND deptype = 'e');
              SQL
              cat >"$work/sql/count-rows.sql" <<'SQL'
              -- Prints the count of rows and the name of each table. It holds one table's lock at a time.
              -- A table that a migration waits for, or has changed since the snapshot, goes uncounted: the dump has its rows anyway.
              SET client_min_messages = error;
              BEGIN;
              SET lock_timeout = '1s';
              SET max_parallel_workers_per_gather = 0;
              SAVEPOINT unlocked;
              \set ON_ERROR_STOP off
              SELECT format('SELECT count(*), %L FROM ONLY %s HAVING pg_relation_filenode(%L) = %s',
                  to_json(name), name, name, relfilenode),
                'ROLLBACK TO unlocked'
              FROM (
                SELECT c.oid, relfilenode, format('%I.%I', nspname, relname) AS name
                FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
                WHERE relkind = 'r' AND (relpersistence = 'p' OR relpersistence = 'u' AND NOT pg_is_in_recovery())
                  AND nspname !~ '^(pg_|information_schema$)'
                  AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = c.tableoid AND objid = c.oid AND deptype = 'e')
              ) tables \gexec
              \set ON_ERROR_STOP on
              COMMIT;
              SQL

              # sum_rows adds up lines that start with a count and a bar. It prints nothing if there are none.
              sum_rows() {
                local sum='' count
                while IFS='|' read -r count _; do
                  sum=$((sum + count))
                done
                echo "$sum"
              }
              # Replaces databases with those of a backup. The live data changes in one transaction, or not at all.
              #
              # Each dump is loaded into a new database, davit_new_HASH_RUN, where HASH stands for the name that it will take.
              # One transaction then renames the live databases to davit_old_HASH_RUN, and the new ones into their places.
              # A run that is killed leaves only such databases and whole roles. The next restore to that name drops the databases.
              #
              # An account that cannot create a database gets one transaction inside the live database instead. So does the
              # database that pg_cron is set up for, as that extension cannot be created under another name.

              # Loads one dump, in the order that pg_restore would, with steps of Davit's between the parts.
              #
              # If $staging names a database, all goes into that. If it is empty, all is printed as a script for psql.

              cat >"$work/sql/pin-functions.sql" <<'SQL'
              -- A dump is loaded with an empty search_path. Checks, indexes, generated columns and materialized views call functions
              -- meanwhile, and those often name a table or another function without its schema. So for the time of the load each
              -- function gets the path that the database's owner had, and its own schema. The last item marks it for finish-load.sql.
              \set needs `cat "$folder/needs"`
              SELECT string_agg(format('ALTER FUNCTION %s SET %s', p.oid::regprocedure, assignment.clause), '; ')
              FROM pg_proc p JOIN pg_language l ON l.oid = prolang,
                coalesce(nullif(:'needs', '')::jsonb ->> 'searchPath', '"$user", public') path,
                format('search_path=%s, %s, davit_pinned', replace(path, '"$user"', proowner::regrole::text),
                  pronamespace::regnamespace) setting,
                -- Turns a stored setting, name=value, into what follows SET. The value of a list is stored with its quotes.
                LATERAL (
                  SELECT name, format('%I TO %s', name, CASE
                    WHEN name IN ('search_path', 'temp_tablespaces', 'session_preload_libraries', 'local_preload_libraries') THEN (
                      SELECT coalesce(string_agg(quote_literal(coalesce(replace(item[1], '""', '"'), item[2])), ', '), '''''')
                      FROM regexp_matches(value, '"((?:[^"]|"")*)"|([^,\s]+)', 'g') item)
                    ELSE quote_literal(value) END) AS clause
                  FROM split_part(setting, '=', 1) name, substr(setting, length(name) + 2) value
                ) assignment
              WHERE p.oid >= 16384 AND prokind = 'f' AND lanname NOT IN ('c', 'internal')
                AND NOT EXISTS (SELECT FROM unnest(proconfig) own WHERE own LIKE 'search\_path=%')
                AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = p.tableoid AND objid = p.oid AND deptype = 'e') \gexec
              SQL
              cat >"$work/sql/finish-load.sql" <<'SQL'
              -- A dump has no statistics for the planner. A failure to make them is shown, and is no reason to go without the data.
              SET client_min_messages = error;
              \set ON_ERROR_STOP off
              \set ON_ERROR_ROLLBACK on
              ANALYZE;
              \set ON_ERROR_ROLLBACK off
              \set ON_ERROR_STOP on

              SELECT string_agg(format('ALTER FUNCTION %s RESET search_path', oid::regprocedure), '; ')
              FROM pg_proc, unnest(proconfig) setting WHERE setting LIKE 'search\_path=%, davit\_pinned' \gexec

              -- A copy must not take the original's changes, nor drop its slot.
              \set renamed `echo "$renamed"`
              SELECT format('ALTER SUBSCRIPTION %I SET (slot_name = NONE)', subname)
              FROM pg_subscription JOIN pg_database d ON d.oid = subdbid WHERE datname = current_database() AND :renamed \gexec

              SELECT format('The subscription %I is disabled until you enable and refresh it.', subname)
              FROM pg_subscription JOIN pg_database d ON d.oid = subdbid WHERE datname = current_database() \g |cat >&2
              SQL

              # How a line of pg_restore --list starts. The kind of entry follows.
              export entry='^[0-9]+; [0-9]+ [0-9]+ '

              load_script() {
                if [[ -n $staging ]]; then
                  script "$1" "$staging"
                else
                  cat "$work/sql/$1.sql"
                fi
              }

              load_archive() {
                local status=0 flags=()
                [[ $KEEP_OWNERS == true ]] || flags+=(--no-owner --no-privileges)
                [[ $tablespaces == true ]] || flags+=(--no-tablespaces)
                if [[ -z $staging ]]; then
                  pg_restore --file=- "${flags[@]}" "$@"
                  return
                fi
                pg_restore --dbname="$staging" --no-password --exit-on-error "${flags[@]}" "$@" 2>"$work/errors" || status=$?
                # The rest of the failed statement may hold the password of a subscription or a user mapping.
                sed -e '/^Command was: /{s/ CONNECTION .*//;q;}' "$work/errors" >&2
                return "$status"
              }

              # load_entries loads what $work/entries lists, and empties the list.
              load_entries() {
                if [[ -s $work/entries ]]; then
                  load_archive --use-list="$work/entries" "$work/contents" </dev/null || return
                fi
                : >"$work/entries"
              }

              # list SECTION... prints the entries in these sections of the dump.
              list() {
                pg_restore --list "${@/#/--section=}" "$work/contents" | sed -e '/^;/d'
              }

              # only KINDS and except KINDS filter entries by a regular expression.
              only() { sed -E -n -e "/$entry($1) /p"; }
              except() { sed -E -e "/$entry($1) /d"; }

              # load_definitions creates the schemas, types, functions and tables.
              load_definitions() {
                local line new_functions=false
                list pre-data >"$work/definitions"

                # Only a superuser can give a table to a role that may not yet create one in its schema.
                only 'SCHEMA|EXTENSION|ACL - SCHEMA' <"$work/definitions" >"$work/entries"
                load_entries

                except 'SCHEMA|EXTENSION|ACL' <"$work/definitions" >"$work/rest"
                while IFS= read -r line; do
                  case ${line#* * * } in
                    'FUNCTION '*) new_functions=true ;;
                    'TABLE '*)
                      # The server may already look into a function when it creates a generated column or a partition key.
                      if [[ $new_functions == true ]]; then
                        load_entries
                        load_script pin-functions </dev/null
                        new_functions=false
                      fi
                      ;;
                  esac
                  printf '%s\n' "$line" >>"$work/entries"
                done <"$work/rest"
                load_entries
                if [[ $new_functions == true ]]; then
                  load_script pin-functions </dev/null
                fi
              }

              # load_rows reads what follows the table of contents from standard input.
              load_rows() {
                cat "$work/contents" - | {
                  if [[ -n $staging ]]; then
                    load_archive --section=data --no-privileges
                  else
                    # pg_restore would commit after the large objects. The range spares a row that reads the same.
                    load_archive --section=data --no-privileges | sed -e '/FROM stdin;$/,/^\\\.$/b' -e '/^BEGIN;$/d;/^COMMIT;$/d'
                  fi
                  cat >/dev/null
                }
              }

              # load_stream gets the dump from kando, whose verdict comes only at the end. So the statements are checked here.
              load_stream() {
                read_contents
                if [[ -e $folder/contents.sha256 && $(checksum <"$work/contents") != "$(cat "$folder/contents.sha256")" ]]; then
                  fail "The dump's table of contents is not the one that the backup stored; it is damaged or was replaced."
                fi
                load_definitions
                load_rows
              }

              refresh_views() {
                list post-data | only 'MATERIALIZED VIEW DATA' >"$work/entries"
                [[ -s $work/entries ]] || return 0
                if [[ $REFRESH_VIEWS == false ]]; then
                  echo "Materialized views stay empty until you refresh them." >&2
                elif [[ $REFRESH_VIEWS == local && -n $(only 'SERVER|EXTENSION - dblink' <"$work/definitions") ]]; then
                  echo "Materialized views stay empty, as they might read from another server." >&2
                else
                  load_entries || fail "A materialized view cannot be filled. Set refreshViews=false to restore all else."
                fi
              }

              # pull ARG... fetches the dump that $folder describes, and verifies it.
              pull() {
                local object size sha256
                read -r size sha256 object <"$folder/object"
                kando location pull --path "$DUMP_PATH${object:+/$object}" --size "$size" --sha256 "$sha256" "$@"
              }

              load() {
                local triggers='EVENT TRIGGER|(COMMENT|SECURITY LABEL) - EVENT TRIGGER'
                pull --decompress "$DUMP_COMPRESSION" -- bash -euo pipefail -c load_stream

                list pre-data data | only ACL | except 'ACL - SCHEMA' >"$work/entries"
                list post-data | except "MATERIALIZED VIEW DATA|$triggers" >>"$work/entries"
                load_entries
                refresh_views
                load_script finish-load

                # These come last, or they would fire on the steps above.
                list post-data | only "$triggers" >"$work/entries"
                load_entries
              }

              export -f script load_script load_archive load_entries list only except load_definitions load_rows load_stream

              cat >"$work/sql/check-restore.sql" <<'SQL'
              -- Prints why the database :target cannot be replaced.
              SELECT 'The server is a standby. Set the option host to the primary.' WHERE pg_is_in_recovery();

              SELECT format('The role %I does not own the database %I. Set the option user, or restore under another name.',
                current_user, datname)
              FROM pg_database WHERE datname = :'target' AND NOT pg_has_role(datdba, 'USAGE');

              SELECT format('The database %I has the prepared transaction %L. Commit it or roll it back.', database, gid)
              FROM pg_prepared_xacts WHERE database = :'target';

              \if :beside
              -- A managed server's own superuser comes and goes, so the swap waits for it.
              SELECT DISTINCT format('The role %I cannot end the sessions of %I in the database %I. Stop that application, or grant '
                'pg_signal_backend.', current_user, rolname, datname)
              FROM pg_stat_activity JOIN pg_roles r ON r.oid = usesysid
              WHERE datname = :'target' AND NOT rolsuper
                AND NOT pg_has_role(usesysid, 'USAGE') AND NOT pg_has_role('pg_signal_backend', 'USAGE');
              \else
              SELECT format('The database %I does not exist, and the role %I cannot create it.', :'target', current_user)
              WHERE NOT :may_create AND NOT EXISTS (SELECT FROM pg_database WHERE datname = :'target');

              SELECT format('The subscription %I cannot be replaced in a transaction. Drop it first.', subname)
              FROM pg_subscription JOIN pg_database d ON d.oid = subdbid WHERE datname = :'target';

              \set locale `cat "$folder/locale"`
              SELECT format('The database %I has another encoding or locale than the backup, which has %s. Create it anew.',
                datname, saved - 'tablespace')
              FROM pg_database d, (SELECT nullif(:'locale', '')::jsonb AS saved) backup
              WHERE datname = :'target' AND NOT saved @> jsonb_build_object('encoding', pg_encoding_to_char(encoding),
                'collate', datcollate, 'ctype', datctype, 'provider', coalesce(to_jsonb(d) ->> 'datlocprovider', 'c'));
              \endif
              SQL
              cat >"$work/sql/check-roles.sql" <<'SQL'
              -- Prints the missing roles that this account cannot create.
              -- Sets :roles to a JSON array of the roles to restore. A name may stand in several lines; the first counts.
              -- Errors are terse, since a longer one would quote a statement with a password's hash.
              \set VERBOSITY terse
              \set lines `cat "$work/roles"`
              SELECT coalesce(jsonb_agg(role), '[]') AS roles FROM (
                SELECT DISTINCT ON (line::jsonb ->> 'name') line::jsonb AS role
                FROM unnest(string_to_array(:'lines', E'\n')) WITH ORDINALITY AS lines (line, position)
                ORDER BY line::jsonb ->> 'name', position) saved \gset
              \set saved 'jsonb_to_recordset(' :'roles' ') AS saved (name text, attributes jsonb, password text,'
              \set saved :saved ' "passwordHidden" boolean, comment text, settings text[], groups jsonb, parameters jsonb)'

              SELECT format('The server lacks the role %I, and %I cannot create it. Create it, or set keepOwners=false.',
                saved.name, current_user)
              FROM :saved, pg_roles me
              WHERE me.rolname = current_user AND NOT me.rolsuper AND saved.name NOT IN (SELECT rolname FROM pg_roles)
                AND (NOT me.rolcreaterole OR attributes @> '{"SUPERUSER": true}'
                  OR attributes @> '{"REPLICATION": true}' AND NOT (:'since16' AND me.rolreplication)
                  OR attributes @> '{"BYPASSRLS": true}' AND NOT (:'since16' AND me.rolbypassrls)
                  OR attributes @> '{"CREATEDB": true}' AND :'since16' AND NOT me.rolcreatedb);
              SQL
              cat >"$work/sql/create-roles.sql" <<'SQL'
              -- Creates the roles that the server lacks, all or none, and prints the statements that drop them again.
              -- Sets :roles to a JSON array of the roles to restore. A name may stand in several lines; the first counts.
              -- Errors are terse, since a longer one would quote a statement with a password's hash.
              \set VERBOSITY terse
              \set lines `cat "$work/roles"`
              SELECT coalesce(jsonb_agg(role), '[]') AS roles FROM (
                SELECT DISTINCT ON (line::jsonb ->> 'name') line::jsonb AS role
                FROM unnest(string_to_array(:'lines', E'\n')) WITH ORDINALITY AS lines (line, position)
                ORDER BY line::jsonb ->> 'name', position) saved \gset
              \set saved 'jsonb_to_recordset(' :'roles' ') AS saved (name text, attributes jsonb, password text,'
              \set saved :saved ' "passwordHidden" boolean, comment text, settings text[], groups jsonb, parameters jsonb)'

              \set reset `echo "$RESET_ROLES"`
              SELECT format('The role %I has other attributes than at the backup, and keeps them.', name) AS note
              FROM :saved JOIN pg_roles ON rolname = name
              WHERE (NOT :reset OR name = session_user) AND attributes <>
                jsonb_build_object(
                  'SUPERUSER', rolsuper, 'INHERIT', rolinherit, 'CREATEROLE', rolcreaterole, 'CREATEDB', rolcreatedb,
                  'LOGIN', rolcanlogin, 'REPLICATION', rolreplication, 'BYPASSRLS', rolbypassrls,
                  'CONNECTION LIMIT', rolconnlimit, 'VALID UNTIL', coalesce(rolvaliduntil::text, 'infinity'))
              \g |cat >&2

              BEGIN;
              SELECT ARRAY(SELECT name FROM :saved WHERE name NOT IN (SELECT rolname FROM pg_roles)) AS whole \gset
              \set extended :whole
              SELECT format('CREATE ROLE %I', name) FROM unnest(:'whole'::text[]) name \gexec
              -- Gives the roles named in :whole their attributes, password and comment, and sets their settings.
              -- Gives the roles named in :extended the settings, memberships and permissions that they lack.

              -- Only what differs is named, since even NOSUPERUSER takes a superuser.
              SELECT format('ALTER ROLE %I %s', name, CASE jsonb_typeof(value)
                  WHEN 'boolean' THEN CASE WHEN value = 'true' THEN key ELSE 'NO' || key END
                  WHEN 'number' THEN format('%s %s', key, value::int)
                  ELSE format('%s %L', key, value #>> '{}') END)
              FROM :saved JOIN pg_roles ON rolname = name, jsonb_each(attributes)
              WHERE name = ANY (:'whole') AND value <>
                jsonb_build_object(
                  'SUPERUSER', rolsuper, 'INHERIT', rolinherit, 'CREATEROLE', rolcreaterole, 'CREATEDB', rolcreatedb,
                  'LOGIN', rolcanlogin, 'REPLICATION', rolreplication, 'BYPASSRLS', rolbypassrls,
                  'CONNECTION LIMIT', rolconnlimit, 'VALID UNTIL', coalesce(rolvaliduntil::text, 'infinity'))
                -> key \gexec

              SELECT format('ALTER ROLE %I PASSWORD %L', name, password)
              FROM :saved WHERE name = ANY (:'whole') AND "passwordHidden" IS NULL \gexec

              SELECT format('COMMENT ON ROLE %I IS %L', name, comment)
              FROM :saved JOIN pg_roles r ON rolname = name
              WHERE name = ANY (:'whole') AND comment IS DISTINCT FROM shobj_description(r.oid, 'pg_authid') \gexec

              SELECT format('ALTER ROLE %I RESET ALL', rolname)
              FROM pg_roles WHERE rolname = ANY (:'whole') AND rolconfig IS NOT NULL \gexec

              -- A membership that has been turned around since stays as it is, as the server refuses a circle.
              SELECT format('GRANT %I TO %I', g.name, saved.name) || CASE
                  WHEN :'since16' THEN format(' WITH ADMIN %s, INHERIT %s, SET %s', g.admin::text, g.inherit::text, g.set::text)
                  WHEN g.admin THEN ' WITH ADMIN OPTION'
                  ELSE '' END
              FROM :saved JOIN pg_roles member ON member.rolname = saved.name,
                jsonb_to_recordset(groups) AS g (name text, admin boolean, inherit boolean, set boolean)
                LEFT JOIN pg_roles parent ON parent.rolname = g.name
              WHERE (saved.name = ANY (:'extended') OR g.name = ANY (:'extended'))
                AND NOT EXISTS (SELECT FROM pg_auth_members m WHERE m.roleid = parent.oid AND m.member = member.oid)
                AND NOT EXISTS (SELECT FROM pg_auth_members m WHERE m.roleid = member.oid AND m.member = parent.oid) \gexec

              SELECT format('ALTER ROLE %I SET %s', saved.name, assignment.clause)
              FROM :saved JOIN pg_roles ON rolname = saved.name, unnest(settings) setting,
                -- Turns a stored setting, name=value, into what follows SET. The value of a list is stored with its quotes.
                LATERAL (
                  SELECT name, format('%I TO %s', name, CASE
                    WHEN name IN ('search_path', 'temp_tablespaces', 'session_preload_libraries', 'local_preload_libraries') THEN (
                      SELECT coalesce(string_agg(quote_literal(coalesce(replace(item[1], '""', '"'), item[2])), ', '), '''''')
                      FROM regexp_matches(value, '"((?:[^"]|"")*)"|([^,\s]+)', 'g') item)
                    ELSE quote_literal(value) END) AS clause
                  FROM split_part(setting, '=', 1) name, substr(setting, length(name) + 2) value
                ) assignment
              WHERE saved.name = ANY (:'extended')
                AND assignment.name NOT IN (SELECT split_part(present, '=', 1) FROM unnest(rolconfig) present) \gexec

              \if :since15
              SELECT format('GRANT %s ON PARAMETER %I TO %I', privilege, p.name, saved.name)
                || CASE WHEN grantable THEN ' WITH GRANT OPTION' ELSE '' END
              FROM :saved, jsonb_to_recordset(parameters) AS p (name text, privilege text, grantable boolean)
              WHERE saved.name = ANY (:'extended') AND NOT has_parameter_privilege(saved.name, p.name, privilege) \gexec
              \endif
              \set VERBOSITY default
              COMMIT;

              \set VERBOSITY terse
              SELECT format('Created the role %I', name) || CASE WHEN "passwordHidden" AND attributes @> '{"LOGIN": true}'
                THEN ', without a password: the backup could not read it.' ELSE '.' END
              FROM :saved WHERE name = ANY (:'whole') \g |cat >&2

              SELECT format('DROP ROLE %I;', name) FROM unnest(:'whole'::text[]) name;
              SQL
              cat >"$work/sql/update-roles.sql" <<'SQL'
              -- Brings the roles that the server already had up to the backup. A copy under another name leaves them alone.
              -- The role that is logged in is never reset, since the next backup would be locked out.
              -- Sets :roles to a JSON array of the roles to restore. A name may stand in several lines; the first counts.
              -- Errors are terse, since a longer one would quote a statement with a password's hash.
              \set VERBOSITY terse
              \set lines `cat "$work/roles"`
              SELECT coalesce(jsonb_agg(role), '[]') AS roles FROM (
                SELECT DISTINCT ON (line::jsonb ->> 'name') line::jsonb AS role
                FROM unnest(string_to_array(:'lines', E'\n')) WITH ORDINALITY AS lines (line, position)
                ORDER BY line::jsonb ->> 'name', position) saved \gset
              \set saved 'jsonb_to_recordset(' :'roles' ') AS saved (name text, attributes jsonb, password text,'
              \set saved :saved ' "passwordHidden" boolean, comment text, settings text[], groups jsonb, parameters jsonb)'

              \set reset `echo "$RESET_ROLES"`
              \set renamed `echo "$renamed"`
              SELECT ARRAY(SELECT name FROM :saved WHERE :reset AND name <> session_user) AS whole,
                ARRAY(SELECT name FROM :saved WHERE :reset OR NOT :renamed) AS extended \gset
              -- Gives the roles named in :whole their attributes, password and comment, and sets their settings.
              -- Gives the roles named in :extended the settings, memberships and permissions that they lack.

              -- Only what differs is named, since even NOSUPERUSER takes a superuser.
              SELECT format('ALTER ROLE %I %s', name, CASE jsonb_typeof(value)
                  WHEN 'boolean' THEN CASE WHEN value = 'true' THEN key ELSE 'NO' || key END
                  WHEN 'number' THEN format('%s %s', key, value::int)
                  ELSE format('%s %L', key, value #>> '{}') END)
              FROM :saved JOIN pg_roles ON rolname = name, jsonb_each(attributes)
              WHERE name = ANY (:'whole') AND value <>
                jsonb_build_object(
                  'SUPERUSER', rolsuper, 'INHERIT', rolinherit, 'CREATEROLE', rolcreaterole, 'CREATEDB', rolcreatedb,
                  'LOGIN', rolcanlogin, 'REPLICATION', rolreplication, 'BYPASSRLS', rolbypassrls,
                  'CONNECTION LIMIT', rolconnlimit, 'VALID UNTIL', coalesce(rolvaliduntil::text, 'infinity'))
                -> key \gexec

              SELECT format('ALTER ROLE %I PASSWORD %L', name, password)
              FROM :saved WHERE name = ANY (:'whole') AND "passwordHidden" IS NULL \gexec

              SELECT format('COMMENT ON ROLE %I IS %L', name, comment)
              FROM :saved JOIN pg_roles r ON rolname = name
              WHERE name = ANY (:'whole') AND comment IS DISTINCT FROM shobj_description(r.oid, 'pg_authid') \gexec

              SELECT format('ALTER ROLE %I RESET ALL', rolname)
              FROM pg_roles WHERE rolname = ANY (:'whole') AND rolconfig IS NOT NULL \gexec

              -- A membership that has been turned around since stays as it is, as the server refuses a circle.
              SELECT format('GRANT %I TO %I', g.name, saved.name) || CASE
                  WHEN :'since16' THEN format(' WITH ADMIN %s, INHERIT %s, SET %s', g.admin::text, g.inherit::text, g.set::text)
                  WHEN g.admin THEN ' WITH ADMIN OPTION'
                  ELSE '' END
              FROM :saved JOIN pg_roles member ON member.rolname = saved.name,
                jsonb_to_recordset(groups) AS g (name text, admin boolean, inherit boolean, set boolean)
                LEFT JOIN pg_roles parent ON parent.rolname = g.name
              WHERE (saved.name = ANY (:'extended') OR g.name = ANY (:'extended'))
                AND NOT EXISTS (SELECT FROM pg_auth_members m WHERE m.roleid = parent.oid AND m.member = member.oid)
                AND NOT EXISTS (SELECT FROM pg_auth_members m WHERE m.roleid = member.oid AND m.member = parent.oid) \gexec

              SELECT format('ALTER ROLE %I SET %s', saved.name, assignment.clause)
              FROM :saved JOIN pg_roles ON rolname = saved.name, unnest(settings) setting,
                -- Turns a stored setting, name=value, into what follows SET. The value of a list is stored with its quotes.
                LATERAL (
                  SELECT name, format('%I TO %s', name, CASE
                    WHEN name IN ('search_path', 'temp_tablespaces', 'session_preload_libraries', 'local_preload_libraries') THEN (
                      SELECT coalesce(string_agg(quote_literal(coalesce(replace(item[1], '""', '"'), item[2])), ', '), '''''')
                      FROM regexp_matches(value, '"((?:[^"]|"")*)"|([^,\s]+)', 'g') item)
                    ELSE quote_literal(value) END) AS clause
                  FROM split_part(setting, '=', 1) name, substr(setting, length(name) + 2) value
                ) assignment
              WHERE saved.name = ANY (:'extended')
                AND assignment.name NOT IN (SELECT split_part(present, '=', 1) FROM unnest(rolconfig) present) \gexec

              \if :since15
              SELECT format('GRANT %s ON PARAMETER %I TO %I', privilege, p.name, saved.name)
                || CASE WHEN grantable THEN ' WITH GRANT OPTION' ELSE '' END
              FROM :saved, jsonb_to_recordset(parameters) AS p (name text, privilege text, grantable boolean)
              WHERE saved.name = ANY (:'extended') AND NOT has_parameter_privilege(saved.name, p.name, privilege) \gexec
              \endif
              \set VERBOSITY default
              SQL
              cat >"$work/sql/create-database.sql" <<'SQL'
              -- Creates the empty database :name, if it is missing. Without a saved locale it gets the server's.
              \set locale `cat "$folder/locale"`
              SELECT concat_ws(' ', format('CREATE DATABASE %I TEMPLATE template0', :'name'),
                'ENCODING ' || quote_literal(saved ->> 'encoding'),
                'LC_COLLATE ' || quote_literal(saved ->> 'collate'),
                'LC_CTYPE ' || quote_literal(saved ->> 'ctype'),
                CASE saved ->> 'provider'
                  WHEN 'c' THEN CASE WHEN :'since15' THEN 'LOCALE_PROVIDER libc' END
                  WHEN 'i' THEN 'LOCALE_PROVIDER icu ICU_LOCALE ' || quote_literal(saved ->> 'locale')
                  WHEN 'b' THEN 'LOCALE_PROVIDER builtin BUILTIN_LOCALE ' || quote_literal(saved ->> 'locale')
                END,
                'ICU_RULES ' || quote_literal(saved ->> 'rules'),
                CASE WHEN :tablespaces THEN 'TABLESPACE ' || quote_ident(nullif(saved ->> 'tablespace', 'pg_default')) END)
              FROM (SELECT nullif(:'locale', '')::jsonb AS saved) backup
              WHERE NOT EXISTS (SELECT FROM pg_database WHERE datname = :'name') \gexec
              SQL
              cat >"$work/sql/prepare-database.sql" <<'SQL'
              -- Readies this database for the load.
              -- Sets :present to this database's properties, and :wanted to those that it should have.
              -- What the backup lacks stays as the live database has it. With keepOwners=false, so does all that names a role.
              SELECT jsonb_build_object(
                'owner', pg_get_userbyid(datdba),
                'connectionLimit', datconnlimit,
                'template', datistemplate,
                'comment', shobj_description(d.oid, 'pg_database'),
                -- The grantee of a grant to PUBLIC is null.
                'grants', (
                  SELECT coalesce(jsonb_agg(jsonb_build_object('grantor', pg_get_userbyid(grantor),
                    'grantee', pg_get_userbyid(nullif(grantee, 0)), 'privilege', privilege_type, 'grantable', is_grantable)
                    ORDER BY grantor <> datdba, position), '[]')
                  FROM aclexplode(coalesce(datacl, acldefault('d', datdba)))
                    WITH ORDINALITY AS acl (grantor, grantee, privilege_type, is_grantable, position)),
                'settings', (
                  SELECT coalesce(jsonb_agg(setting), '[]')
                  FROM pg_db_role_setting, unnest(setconfig) setting WHERE setdatabase = d.oid AND setrole = 0),
                'roleSettings', (
                  SELECT coalesce(jsonb_object_agg(pg_get_userbyid(setrole), setconfig), '{}')
                  FROM pg_db_role_setting WHERE setdatabase = d.oid AND setrole <> 0)) AS properties
              FROM pg_database d WHERE datname = current_database()
              \gset
              \set present :properties
              \set saved `cat "$folder/properties"`
              \set live `cat "$folder/live"`
              \set keep_owners `echo "$KEEP_OWNERS"`
              SELECT :'present'::jsonb || coalesce(nullif(:'live', '')::jsonb, '{}') || (coalesce(nullif(:'saved', '')::jsonb, '{}')
                - CASE WHEN :keep_owners THEN '{}' ELSE '{owner,grants,roleSettings}' END::text[]) AS wanted \gset

              -- Only a superuser can give an object to a role that it is not a member of.
              \set needs `cat "$folder/needs"`
              SELECT ARRAY(
                SELECT rolname FROM pg_roles
                WHERE NOT pg_has_role(oid, 'USAGE') AND (rolname = :'wanted'::jsonb ->> 'owner'
                  OR :keep_owners AND nullif(:'needs', '')::jsonb -> 'owners' ? rolname)) AS owners \gset
              SELECT format('GRANT %I TO CURRENT_USER', owner) FROM unnest(:'owners'::text[]) owner \gexec
              SELECT format('Made %I a member of %I, which owns objects.', current_user, owner)
              FROM unnest(:'owners'::text[]) owner \g |cat >&2

              SELECT format('ALTER DATABASE %I OWNER TO %I', current_database(), :'wanted'::jsonb ->> 'owner')
              WHERE :'wanted'::jsonb -> 'owner' <> :'present'::jsonb -> 'owner' \gexec

              SELECT format('REVOKE ALL ON DATABASE %I FROM PUBLIC', current_database())
              WHERE NOT :'wanted'::jsonb -> 'grants' @> '[{"grantee": null, "privilege": "CONNECT"}]' \gexec
              SQL
              cat >"$work/sql/empty-database.sql" <<'SQL'
              -- Makes this database as template0 is, inside a transaction. A dump expects the schema public as initdb made it.
              SET client_min_messages = error;
              SET lock_timeout = '1min';
              SELECT format('DROP EVENT TRIGGER %I', evtname) FROM pg_event_trigger t
              WHERE NOT EXISTS (SELECT FROM pg_depend WHERE classid = t.tableoid AND objid = t.oid AND deptype = 'e') \gexec
              SELECT format('DROP PUBLICATION %I', pubname) FROM pg_publication \gexec
              SELECT format('DROP EXTENSION IF EXISTS %I CASCADE', extname) FROM pg_extension WHERE extname <> 'plpgsql' \gexec
              SELECT format('DROP SCHEMA %I CASCADE', nspname) FROM pg_namespace WHERE nspname !~ '^(pg_|information_schema$)' \gexec
              SELECT format('DROP FOREIGN DATA WRAPPER %I CASCADE', fdwname) FROM pg_foreign_data_wrapper \gexec
              SELECT count(lo_unlink(oid)) FROM pg_largeobject_metadata;

              -- Default privileges that belong to no schema go when they are the built-in ones again.
              SELECT format('ALTER DEFAULT PRIVILEGES FOR ROLE %s %s ALL ON %s %s %s', defaclrole::regrole, verb,
                CASE defaclobjtype WHEN 'r' THEN 'TABLES' WHEN 'S' THEN 'SEQUENCES' WHEN 'f' THEN 'FUNCTIONS' WHEN 'T' THEN 'TYPES'
                  WHEN 'n' THEN 'SCHEMAS' WHEN 'L' THEN 'LARGE OBJECTS' END,
                preposition, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END)
              FROM pg_default_acl, LATERAL (
                SELECT 1, 'REVOKE', 'FROM', grantee FROM aclexplode(CASE WHEN cardinality(defaclacl) > 0 THEN defaclacl END)
                UNION
                SELECT 2, 'GRANT', 'TO', grantee
                FROM aclexplode(acldefault(CASE defaclobjtype WHEN 'S' THEN 's' ELSE defaclobjtype END, defaclrole))
              ) steps (step, verb, preposition, grantee)
              ORDER BY step \gexec

              CREATE SCHEMA public;
              COMMENT ON SCHEMA public IS 'standard public schema';
              \if :since15
              ALTER SCHEMA public OWNER TO pg_database_owner;
              GRANT USAGE ON SCHEMA public TO PUBLIC;
              \else
              GRANT ALL ON SCHEMA public TO PUBLIC;
              \endif
              SQL
              cat >"$work/sql/set-properties.sql" <<'SQL'
              -- Gives this database the properties of the backup. Only what differs is set, as each takes its own rights.
              -- Sets :present to this database's properties, and :wanted to those that it should have.
              -- What the backup lacks stays as the live database has it. With keepOwners=false, so does all that names a role.
              SELECT jsonb_build_object(
                'owner', pg_get_userbyid(datdba),
                'connectionLimit', datconnlimit,
                'template', datistemplate,
                'comment', shobj_description(d.oid, 'pg_database'),
                -- The grantee of a grant to PUBLIC is null.
                'grants', (
                  SELECT coalesce(jsonb_agg(jsonb_build_object('grantor', pg_get_userbyid(grantor),
                    'grantee', pg_get_userbyid(nullif(grantee, 0)), 'privilege', privilege_type, 'grantable', is_grantable)
                    ORDER BY grantor <> datdba, position), '[]')
                  FROM aclexplode(coalesce(datacl, acldefault('d', datdba)))
                    WITH ORDINALITY AS acl (grantor, grantee, privilege_type, is_grantable, position)),
                'settings', (
                  SELECT coalesce(jsonb_agg(setting), '[]')
                  FROM pg_db_role_setting, unnest(setconfig) setting WHERE setdatabase = d.oid AND setrole = 0),
                'roleSettings', (
                  SELECT coalesce(jsonb_object_agg(pg_get_userbyid(setrole), setconfig), '{}')
                  FROM pg_db_role_setting WHERE setdatabase = d.oid AND setrole <> 0)) AS properties
              FROM pg_database d WHERE datname = current_database()
              \gset
              \set present :properties
              \set saved `cat "$folder/properties"`
              \set live `cat "$folder/live"`
              \set keep_owners `echo "$KEEP_OWNERS"`
              SELECT :'present'::jsonb || coalesce(nullif(:'live', '')::jsonb, '{}') || (coalesce(nullif(:'saved', '')::jsonb, '{}')
                - CASE WHEN :keep_owners THEN '{}' ELSE '{owner,grants,roleSettings}' END::text[]) AS wanted \gset

              \set changed '(SELECT wanted, present FROM CAST(' :'wanted' ' AS jsonb) wanted, CAST(' :'present' ' AS jsonb) present)'
              SELECT quote_ident(current_database()) AS database \gset

              SELECT DISTINCT format('REVOKE ALL ON DATABASE %s FROM %s CASCADE', :'database',
                coalesce(quote_ident(item ->> 'grantee'), 'PUBLIC'))
              FROM :changed p, jsonb_array_elements(present -> 'grants') item WHERE wanted -> 'grants' <> present -> 'grants' \gexec

              SELECT CASE WHEN grantor <> wanted ->> 'owner' THEN format('SET ROLE %I', grantor) END,
                format('GRANT %s ON DATABASE %s TO %s', privilege, :'database', coalesce(quote_ident(grantee), 'PUBLIC'))
                  || CASE WHEN grantable THEN ' WITH GRANT OPTION' ELSE '' END,
                CASE WHEN grantor <> wanted ->> 'owner' THEN 'RESET ROLE' END
              FROM :changed p,
                jsonb_to_recordset(wanted -> 'grants') AS g (grantor text, grantee text, privilege text, grantable bool)
              WHERE wanted -> 'grants' <> present -> 'grants' \gexec

              SELECT CASE WHEN wanted -> 'comment' <> present -> 'comment'
                  THEN format('COMMENT ON DATABASE %s IS %L', :'database', wanted ->> 'comment') END,
                CASE WHEN wanted -> 'connectionLimit' <> present -> 'connectionLimit'
                  THEN format('ALTER DATABASE %s CONNECTION LIMIT %s', :'database', wanted -> 'connectionLimit') END,
                CASE WHEN wanted -> 'template' <> present -> 'template'
                  THEN format('ALTER DATABASE %s IS_TEMPLATE %s', :'database', wanted -> 'template') END
              FROM :changed p \gexec

              WITH scopes (command, settings, before) AS (
                SELECT 'ALTER DATABASE ' || :'database', wanted -> 'settings', present -> 'settings' FROM :changed p
                UNION ALL
                SELECT format('ALTER ROLE %I IN DATABASE %s', role, :'database'),
                  wanted -> 'roleSettings' -> role, present -> 'roleSettings' -> role
                FROM :changed p, jsonb_object_keys((wanted -> 'roleSettings') || (present -> 'roleSettings')) role
              )
              SELECT command || CASE WHEN settings ? setting THEN ' SET ' || clause ELSE ' RESET ' || quote_ident(name) END
              FROM scopes,
                jsonb_array_elements_text(coalesce(before, '[]') || coalesce(settings, '[]'))
                  WITH ORDINALITY AS s (setting, position),
                -- Turns a stored setting, name=value, into what follows SET. The value of a list is stored with its quotes.
                LATERAL (
                  SELECT name, format('%I TO %s', name, CASE
                    WHEN name IN ('search_path', 'temp_tablespaces', 'session_preload_libraries', 'local_preload_libraries') THEN (
                      SELECT coalesce(string_agg(quote_literal(coalesce(replace(item[1], '""', '"'), item[2])), ', '), '''''')
                      FROM regexp_matches(value, '"((?:[^"]|"")*)"|([^,\s]+)', 'g') item)
                    ELSE quote_literal(value) END) AS clause
                  FROM split_part(setting, '=', 1) name, substr(setting, length(name) + 2) value
                ) assignment
              WHERE NOT coalesce(settings ? setting AND before ? setting, false)
              ORDER BY position \gexec
              SQL
              cat >"$work/sql/swap.sql" <<'SQL'
              -- Renames :target to davit_old_:suffix, and davit_new_:suffix to :target, inside a transaction.
              --
              -- RENAME locks new sessions out until the transaction ends, and waits five seconds for the others to go.
              -- So nothing needs to be closed and opened again. A session that slips in before the lock costs another try.
              SELECT set_config('davit.target', :'target', true) AS target,
                set_config('davit.suffix', :'suffix', true) AS suffix \gset
              DO $do$
              DECLARE
                target text := current_setting('davit.target');
                suffix text := current_setting('davit.suffix');
                step record;
              BEGIN
                FOR step IN
                  SELECT 1, target AS source, 'davit_old_' || suffix AS destination FROM pg_database WHERE datname = target
                  UNION ALL
                  SELECT 2, 'davit_new_' || suffix, target
                  ORDER BY 1
                LOOP
                  FOR try IN 1..12 LOOP
                    BEGIN
                      PERFORM pg_stat_clear_snapshot();
                      PERFORM pg_terminate_backend(pid)
                      FROM pg_stat_activity JOIN pg_roles r ON r.oid = usesysid
                      WHERE pid <> pg_backend_pid() AND (current_setting('is_superuser')::boolean
                        OR NOT rolsuper AND (pg_has_role(usesysid, 'USAGE') OR pg_has_role('pg_signal_backend', 'USAGE')))
                        AND datname = step.source;
                      EXECUTE format('ALTER DATABASE %I RENAME TO %I', step.source, step.destination);
                      EXIT;
                    EXCEPTION WHEN object_in_use THEN
                      IF try = 12 THEN
                        RAISE;
                      END IF;
                    END;
                  END LOOP;
                END LOOP;
              END
              $do$;
              SQL
              cat >"$work/sql/drop-database.sql" <<'SQL'
              -- Drops the database :name, which a restore made or put aside.
              SELECT format('ALTER DATABASE %I IS_TEMPLATE false ALLOW_CONNECTIONS true', datname)
              FROM pg_database WHERE datname = :'name' AND (datistemplate OR NOT datallowconn) \gexec

              -- A subscription must go first. It lets go of its slot, which the restored subscription names too.
              SELECT count(*) > 0 AS subscribed, current_database() AS control
              FROM pg_subscription JOIN pg_database d ON d.oid = subdbid WHERE datname = :'name' \gset
              \if :subscribed
              \connect :name
              \ir session.sql
              SELECT format('ALTER SUBSCRIPTION %I DISABLE', subname),
                format('ALTER SUBSCRIPTION %I SET (slot_name = NONE)', subname),
                format('DROP SUBSCRIPTION %I', subname)
              FROM pg_subscription JOIN pg_database d ON d.oid = subdbid WHERE datname = :'name' \gexec
              \connect :control
              \ir session.sql
              \endif

              SELECT count(pg_terminate_backend(pid)) AS ended
              FROM pg_stat_activity JOIN pg_roles r ON r.oid = usesysid
              WHERE pid <> pg_backend_pid() AND (current_setting('is_superuser')::boolean
                OR NOT rolsuper AND (pg_has_role(usesysid, 'USAGE') OR pg_has_role('pg_signal_backend', 'USAGE')))
                AND datname = :'name' \gset
              DROP DATABASE IF EXISTS :"name";
              SQL

              run=$(head -c 16 /dev/urandom | checksum | cut -c 1-12)
              # The scripts of psql read these, and so does the shell that kando starts.
              export staging='' tablespaces=true renamed=false KEEP_OWNERS RESET_ROLES

              fetch_index() {
                case $DUMP_FORMAT in
                  2)
                    kando location pull --path "$DUMP_PATH/index.tar" --sha256 "$DUMP_SHA256" "$work/index.tar"
                    tar -x -f "$work/index.tar" -C "$index"
                    ;;
                  '')
                    # Format 1 is one dump at DUMP_PATH, with no index.
                    mkdir "$index/1"
                    echo 1 >"$index/count"
                    printf '%s\0' "$DUMP_DATABASE" >"$index/1/name"
                    echo "$DUMP_SIZE $DUMP_SHA256" >"$index/1/object"
                    touch "$index/roles" "$index/1/"{roles,locale,properties,needs}
                    ;;
                  *) fail "The backup has the format $DUMP_FORMAT. Restore it with the Blueprint of a newer Davit." ;;
                esac
              }

              # plan sets $folders to the parts of the index to restore, and $targets to the name of each on the server.
              plan() {
                local number name wanted=$SOURCE names=()
                [[ -n $wanted || -n $DUMP_DATABASE ]] || wanted=$DATABASE
                folders=()
                targets=()
                for ((number = 1; number <= $(cat "$index/count"); number++)); do
                  IFS= read -r -d '' name <"$index/$number/name"
                  names+=("$name")
                  if [[ -z $wanted || $name == "$wanted" ]]; then
                    folders+=("$index/$number")
                    targets+=("${DATABASE:-$name}")
                    [[ ${DATABASE:-$name} == "$name" ]] || renamed=true
                  fi
                done
                ((${#targets[@]} > 0)) || fail "The backup has no database $wanted. Set the option source to one of: ${names[*]}"

                # The server would cut a longer name, and so replace another database.
                ((${#DATABASE} <= 63)) || fail "The option database has ${#DATABASE} bytes, and a name may have 63."
                [[ $DATABASE != template0 && $DATABASE != davit_new_* && $DATABASE != davit_old_* ]] ||
                  fail "The name $DATABASE is reserved. Set the option database to another."

                : >"$work/roles"
                if [[ $KEEP_OWNERS == true ]]; then
                  [[ -n $wanted ]] || cat "$index/roles" >"$work/roles"
                  cat "${folders[@]/%//roles}" >>"$work/roles"
                fi
              }

              is_target() {
                local target
                for target in "${targets[@]}"; do
                  [[ $target != "$1" ]] || return 0
                done
                return 1
              }

              # connect sets $control to a database to give commands from, and $may_create to whether the account can create one.
              connect() {
                local candidates=(postgres template1)
                if is_target postgres; then
                  candidates=(template1 postgres)
                fi
                if control=$(first_open "${candidates[@]}"); then
                  may_create=$(sql "$control" --command='SELECT (rolsuper OR rolcreatedb)::text FROM pg_roles WHERE rolname = user')
                else
                  control=$(first_open "${targets[0]}") || fail "$(cat "$work/refusal")"
                  may_create=false
                fi
                [[ $may_create == true || ${#targets[@]} == 1 ]] || fail "The role $PGUSER cannot create databases, so it can" \
                  "restore only one at a time. Set the option source, or the option user."
              }

              # ask DATABASE QUERY NAME=VALUE... runs a query with variables, which psql would not expand in --command.
              ask() {
                local variables=("${@:3}")
                sql "$1" "${variables[@]/#/--set=}" --file=- <<<"$2"
              }

              # examine TARGET BESIDE refuses what cannot work, and notes in $folder what stays as the live database has it.
              examine() {
                local exists beside=$2
                exists=$(ask "$control" "SELECT true FROM pg_database WHERE datname = :'target'" target="$1")
                : >"$folder/live"
                if [[ -n $exists && ($KEEP_OWNERS == false || ! -s $folder/properties) ]]; then
                  script describe-properties "$1" >"$folder/live"
                  [[ -s $folder/locale ]] || script describe-locale "$1" >"$folder/locale"
                fi
                refuse check-restore "$control" --set=target="$1" --set=beside="$beside" --set=may_create="$may_create"

                # Without a checksum of its own for the table of contents, no statement may run before the whole is verified.
                # The same holds where psql reads the rows, since it would run what stands between them.
                if [[ ! -e $folder/contents.sha256 || $beside == false ]]; then
                  KANDO_PROGRESS='' pull /dev/null
                fi
              }

              # choose_tablespaces sets $tablespaces to false if the server lacks one that the database used.
              choose_tablespaces() {
                local missing
                missing=$(ask "$control" "SELECT string_agg(name, ', ') FROM jsonb_array_elements_text(nullif(:'needs', '')::jsonb
                  -> 'tablespaces') name WHERE name NOT IN (SELECT spcname FROM pg_tablespace)" needs="$(cat "$folder/needs")")
                tablespaces=${USE_TABLESPACES:-true}
                if [[ -n $missing ]]; then
                  echo "All goes into the default tablespace, as the server lacks: $missing."
                  tablespaces=false
                fi
              }

              # stem NAME prints the part of a temporary database's name that stands for NAME.
              stem() {
                printf %s "$1" | checksum | cut -c 1-16
              }

              # drop_matching PATTERN drops the databases of restores whose names match.
              drop_matching() {
                local names name
                names=$(ask "$control" "SELECT datname FROM pg_database WHERE datname ~ '^davit_(new|old)_[0-9a-f]{16}_[0-9a-f]{12}\$'
                  AND datname ~ :'pattern'" pattern="$1") || return
                for name in $names; do
                  script drop-database "$control" --set=name="$name" || return
                done
              }

              # stage TARGET loads $folder into a new database.
              stage() {
                echo "Loading the database $1 beside the live data."
                drop_matching "^davit_new_$(stem "$1")_"
                staging=davit_new_$(stem "$1")_$run
                choose_tablespaces
                script create-database "$control" --set=name="$staging" --set=tablespaces="$tablespaces"
                script prepare-database "$staging"
                # A setting that this server refuses should not show only after the load.
                sql "$staging" --command=BEGIN --file="$work/sql/set-properties.sql" --command=ROLLBACK
                load
                script set-properties "$staging"
              }

              # swap puts the new databases into the places of the live ones.
              swap() {
                local number from=$control steps=()
                # A database cannot be renamed from inside.
                if is_target "$control"; then
                  from=davit_new_$(stem "$control swap")_$run
                  drop_matching "^${from%"$run"}"
                  sql "$control" --command="CREATE DATABASE $from TEMPLATE template0"
                fi
                # The names travel in variables, so psql quotes them.
                for number in "${staged[@]}"; do
                  steps+=(--set="target$number=${targets[number]}" --command="\\set target :target$number")
                  steps+=(--command="\\set suffix $(stem "${targets[number]}")_$run" --file="$work/sql/swap.sql")
                done
                # From here on, a lost connection does not tell whether the new roles are in use.
                : >"$work/drop-roles.sql"
                sql "$from" --command=BEGIN --file="$work/sql/update-roles.sql" "${steps[@]}" --command=COMMIT

                for number in "${staged[@]}"; do
                  echo "The database ${targets[number]} is restored."
                  drop_matching "^davit_old_$(stem "${targets[number]}")_" ||
                    echo "Its former data is still in a database davit_old_*. The next restore drops it."
                done
              }

              # The script ends with COMMIT only if every step before has succeeded.
              print_transaction() {
                echo 'BEGIN;'
                cat "$work/sql/"{update-roles,prepare-database,empty-database}.sql
                load
                cat "$work/sql/set-properties.sql"
                echo 'COMMIT;'
              }

              # replace_inside TARGET loads $folder into the live database, in one transaction.
              replace_inside() {
                echo "Loading the database $1 in one transaction."
                staging=
                choose_tablespaces
                script create-database "$control" --set=name="$1" --set=tablespaces="$tablespaces"
                print_transaction | sql "$1" --output=/dev/null --file=-
                : >"$work/drop-roles.sql"
                echo "The database $1 is restored."
              }

              replace() {
                local number cron staged=() inside=()
                cron=$(sql "$control" --command="SELECT setting FROM pg_settings WHERE name = 'cron.database_name'")
                for number in "${!targets[@]}"; do
                  folder=${folders[number]}
                  if [[ $may_create == true && ${targets[number]} != "$cron" ]]; then
                    examine "${targets[number]}" true
                    staged+=("$number")
                  else
                    examine "${targets[number]}" false
                    inside+=("$number")
                  fi
                done

                refuse check-roles "$control"
                script create-roles "$control" >"$work/drop-roles.sql"
                # A change that this account may not make should not show only after the load.
                sql "$control" --command=BEGIN --file="$work/sql/update-roles.sql" --command=ROLLBACK

                for number in "${staged[@]}"; do
                  folder=${folders[number]}
                  stage "${targets[number]}"
                done
                for number in "${inside[@]}"; do
                  folder=${folders[number]}
                  replace_inside "${targets[number]}"
                done
                if ((${#staged[@]} > 0)); then
                  swap
                fi
              }

              # clean_up removes what this run made and did not put to use.
              clean_up() {
                drop_matching "^davit_new_.*_$run" || echo "A database davit_new_* is left. The next restore drops it."
                if [[ -s $work/drop-roles.sql ]]; then
                  sql "$control" --set=ON_ERROR_STOP=0 --file="$work/drop-roles.sql" || true
                fi
              }

              # restore needs the index.
              restore() {
                local worker
                plan
                connect
                trap clean_up EXIT
                # The shell attends to a signal only while it waits for a job, and a cancelled restore must not go on to swap.
                replace &
                worker=$!
                trap 'kill "$worker"; exit 143' TERM INT
                wait "$worker"
              }

              cat >"$work/sql/count-rows-1.sql" <<'SQL'
              -- Prints the row counts as a backup of format 1 did for its checksum.
              SELECT format('SELECT count(*), %L FROM ONLY %I.%I', md5(nspname || '.' || relname), nspname, relname)
              FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
              WHERE relkind = 'r' AND relpersistence = 'p' AND nspname !~ '^(pg_|information_schema$)'
                AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = c.tableoid AND objid = c.oid AND deptype = 'e')
              ORDER BY nspname, relname \gexec
              SQL

              export PGDATA=$work/data PGHOST=$work PGPORT=5432 PGUSER=davit_drill PGSSLMODE=disable

              # start_server SUPERUSER ENCODING starts a server that listens only on a socket in $work.
              start_server() {
                initdb --no-sync --auth=trust --username="$1" --locale=C --encoding="$2" >/dev/null
                # Without workers, no subscription or scheduled job of the backup can run.
                cat >>"$PGDATA/postgresql.conf" <<CONF
              listen_addresses = ''
              unix_socket_directories = '$work'
              fsync = off
              wal_level = minimal
              max_wal_senders = 0
              max_worker_processes = 0
              shared_preload_libraries = '$(libraries)'
              CONF
                if [[ -s $index/cron ]]; then
                  sed -e "s/['\\]/&&/g" -e "s/.*/cron.database_name = '&'/" "$index/cron" >>"$PGDATA/postgresql.conf"
                fi
                # A trigger on login would add rows.
                if (($(cut -d . -f 1 "$PGDATA/PG_VERSION") >= 17)); then
                  echo 'event_triggers = off' >>"$PGDATA/postgresql.conf"
                fi
                trap 'pg_ctl stop --silent --mode=immediate' EXIT
                pg_ctl start --silent --timeout=600 --log="$work/server.log" || fail "$(cat "$work/server.log")"
                PGUSER=$1 sql postgres --command="CREATE ROLE davit_drill SUPERUSER LOGIN"
              }

              # libraries prints those that the backup's server preloaded, and that this image has.
              libraries() {
                local name names=() found=
                [[ ! -e $index/libraries ]] || IFS=$', "\'' read -r -a names <"$index/libraries"
                for name in "${names[@]}"; do
                  name=${name##*/}
                  if [[ -n $name && -e $(pg_config --pkglibdir)/${name%.so}.so ]]; then
                    found+=${found:+,}$name
                  fi
                done
                echo "$found"
              }

              # lacking FILE OTHER prints the first lines of FILE that OTHER lacks, without the hashes of passwords.
              lacking() {
                comm -23 <(sort "$1") <(sort "$2") | sed -E -n -e 's/"password": "[^"]*"/"password": "..."/' -e '1,10s/^/  /p'
              }

              # compare WHAT SAVED [exactly] fails unless $work/found has each line of SAVED.
              compare() {
                local lost gained=
                lost=$(lacking "$2" "$work/found")
                [[ ${3:-} != exactly ]] || gained=$(lacking "$work/found" "$2")
                [[ -z $lost$gained ]] || fail "The $1 differ from those at the backup." \
                  ${lost:+$'\nOnly at the backup:\n'"$lost"} ${gained:+$'\nOnly in the drill:\n'"$gained"}
              }

              drill() {
                local number name
                start_server "$(cat "$index/superuser")" SQL_ASCII
                (restore)
                for ((number = 1; number <= $(cat "$index/count"); number++)); do
                  folder=$index/$number
                  IFS= read -r -d '' name <"$folder/name"
                  script describe-properties "$name" >"$work/found"
                  compare "properties of the database $name" "$folder/properties" exactly
                  script describe-objects "$name" >"$work/found"
                  compare "objects in the database $name" "$folder/objects" exactly
                  script count-rows "$name" >"$work/found"
                  compare "row counts in the database $name" "$folder/rows"
                  cat "$work/found" >>"$work/rows"
                done
                script describe-roles postgres --set=all=true >"$work/found"
                sed -e 's/"passwordHidden": true}$/"passwordHidden": null}/' "$index/roles" >"$work/saved"
                compare roles "$work/saved"
              }

              # Format 1 has no roles but the names of those in policies and user mappings, and one checksum of all row counts.
              drill_format_1() {
                local role
                start_server postgres "$DUMP_ENCODING"
                while read -r role; do
                  [[ -z $role || $role == postgres ]] || sql postgres --command="CREATE ROLE $role"
                done <<<"$DUMP_ROLES"
                (KEEP_OWNERS=false USE_TABLESPACES=false restore)
                script count-rows-1 "$DUMP_DATABASE" >"$work/rows"
                if [[ -z $DUMP_ROWS_DIGEST ]]; then
                  echo "The backup counted no rows, so there is nothing to compare."
                elif [[ $(printf '%s\n' "$(cat "$work/rows")" | checksum) != "$DUMP_ROWS_DIGEST" ]]; then
                  fail "The row counts differ from those at the backup: $(sum_rows <"$work/rows") in all, and then $DUMP_ROWS."
                fi
              }

              # The only role that the server has already is the one that initdb made.
              DATABASE='' SOURCE='' KEEP_OWNERS=true RESET_ROLES=true REFRESH_VIEWS=local

              fetch_index
              if [[ -n $DUMP_FORMAT ]]; then
                drill
              else
                drill_format_1
              fi
              rows=$(sum_rows <"$work/rows")
              kando output rows "${rows:-0}"

  delete:
    inputArtifactNames: [dump]
    phases:
      - name: delete
        func: LocationDelete
        args:
          # LocationDelete drops a first segment that is the bucket's name, even if that is "postgres".
          artifact: "{{ .Profile.Location.Bucket }}/{{ .ArtifactsIn.dump.KeyValue.path }}"

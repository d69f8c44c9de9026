# Generated from blueprints/src/mysql by make generate.
# Backs up, restores, drills and deletes one database of a server, or all, with the accounts that they need.
apiVersion: cr.kanister.io/v1alpha1
kind: Blueprint
metadata:
  name: mysql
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
        description: The key that holds the password, if the set gives the Secret `mysql`. Unset, `password`.
      image:
        description: An image with the client programs. Unset, that of the target's server.
    secretNames: [mysql]
    outputArtifacts:
      dump:
        keyValue:
          format: "2"
          path: "{{ .Phases.dump.Output.path }}"
          sha256: "{{ .Phases.dump.Output.sha256 }}"
          size: "{{ .Phases.dump.Output.size }}"
          accounts: "{{ .Phases.dump.Output.accounts }}"
          accountsSha256: "{{ .Phases.dump.Output.accountsSha256 }}"
          factsSha256: "{{ .Phases.dump.Output.factsSha256 }}"
          image: "{{ .Servers.mysql.Image }}"
          podTraits: "{{ .Target.PodTraits }}"
    phases:
      - name: dump
        func: KubeTask
        args:
          namespace: "{{ .Target.Namespace }}"
          injectKando: true
          restricted: true
          image: "{{ .Servers.mysql.Image }}"
          env:
            KANDO_PROFILE: "{{ toJson .Profile }}"
            BACKUP_STEM: >-
              mysql/{{ .Target.Namespace }}/{{ .Target.Name }}/
              {{- dateInZone "20060102T150405.000000000Z" (toDate "2006-01-02T15:04:05.999999999Z07:00" .Time) "UTC" }}
            FLAVOR: "mysql"
            DB_HOST: "{{ .Servers.mysql.Host }}"
            DB_PORT: "{{ .Servers.mysql.Port }}"
            DB_USER: "{{ .Servers.mysql.User }}"
            MYSQL_PWD: "{{ .Servers.mysql.Password }}"
            DATABASE: "{{ .Options.database }}"
          command:
            - bash
            - -c
            - |
              # Stores a dump of the database $DATABASE, or of all, with the accounts that it needs and with facts for a drill.
              set -euo pipefail

              # What backup, restore and drill share. FLAVOR is mysql or mariadb.

              export LC_ALL=C
              umask 077
              work=$(mktemp -d)

              # Whatever the server's defaults are, each session reads SQL the same way, and waits a minute for a lock.
              session='SET autocommit = 1, sql_quote_show_create = 1, group_concat_max_len = 1073741824, wait_timeout = 86400'
              session+=", lock_wait_timeout = ${LOCK_SECONDS:-60}"
              if [[ $FLAVOR == mariadb ]]; then
                session+=", sql_mode = NO_AUTO_CREATE_USER, max_statement_time = 0, innodb_strict_mode = 0"
              else
                session+=", sql_mode = 0, max_execution_time = 0 /*!80017 , print_identified_with_as_hex = 1 */"
              fi
              export work session

              fail() {
                printf '%s\n' "$*" >&2
                exit 1
              }

              # connect PROGRAM ARG... runs a client program against the server.
              connect() {
                local address=(--protocol=tcp --host="$DB_HOST" --port="$DB_PORT")
                [[ -z ${DB_SOCKET:-} ]] || address=(--protocol=socket --host=localhost --socket="$DB_SOCKET")
                "$1" "${address[@]}" --user="$DB_USER" --default-character-set=utf8mb4 --max-allowed-packet=1G --skip-force "${@:2}"
              }

              # sql ARG... runs the SQL on stdin. It prints rows with tabs between fields, and escapes tabs and line breaks in them.
              sql() {
                # MariaDB's client would print a statement that fails, with its rows or its password's hash.
                [[ $FLAVOR == mysql ]] || set -- --loose-skip-print-query-on-error "$@"
                connect "$FLAVOR" --batch --skip-column-names --binary-mode --comments --skip-reconnect \
                  --init-command="$session" "$@"
              }

              export -f connect sql

              # query SQL ARG... runs statements. They go through stdin, since they can be longer than an argument may be.
              query() {
                printf '%s\n' "$1" | sql "${@:2}"
              }

              # sql_despite PATTERN ARG... is sql, but passes the statements that fail with one of these error numbers.
              sql_despite() {
                sql --force "${@:2}" 2>"$work/errors" || grep -q '^ERROR' "$work/errors" || return
                ! sed -E "/^ERROR ($1) /d" "$work/errors" | grep '^ERROR' >&2
              }

              # name TEXT prints the text as a name in SQL, and literal TEXT prints it as a string.
              name() {
                printf '%s' "\`${1//\`/\`\`}\`"
              }

              literal() {
                local text=${1//\\/\\\\}
                printf "'%s'" "${text//\'/\'\'}"
              }

              # setting NAME prints a variable of the server, or nothing if it has no such variable.
              setting() {
                query "SHOW GLOBAL VARIABLES WHERE variable_name = '$1'" | cut -f 2
              }

              # lacks DATABASE PRIVILEGE... prints those that the account does not have on the whole database.
              lacks() {
                query 'SHOW GRANTS' --raw | kando mysql lacks -- "$@"
              }

              # is_system DATABASE says whether the server keeps the database for itself.
              is_system() {
                [[ $1 =~ ^(mysql|sys|information_schema|performance_schema|ndbinfo|mysql_innodb_cluster_metadata)$ ]]
              }

              # list_databases prints those that belong to applications, one on a line.
              list_databases() {
                local database
                query 'SHOW DATABASES' | while IFS= read -r database; do
                  # MariaDB lists each folder on its volume, such as lost+found. A restore that was killed leaves the others.
                  if ! is_system "$database" && ! [[ $database =~ ^(#mysql50#.*|davit_restore_[0-9a-f]{16})$ ]]; then
                    printf '%s\n' "$database"
                  fi
                done
              }

              # lines KIND FILE prints the lines of that kind from an index or from facts, without their first field.
              lines() {
                sed -n "s/^$1\t//p" "$2"
              }

              # not_in FILE copies those lines from stdin that the file lacks.
              not_in() {
                grep --text --invert-match --line-regexp --fixed-strings --file="$1" || (($? == 1))
              }

              # refuse_any MESSAGE fails if there are lines on stdin, and shows the first of them.
              refuse_any() {
                local found
                found=$(sed -n -e 's/\t/ /g' -e '1,20s/^/  /p')
                [[ -z $found ]] || fail "$1"$'\n'"$found"
              }

              # describe DATABASE prints facts about all that a database holds, apart from rows.
              describe() {
                sql --database="$1" <<'SQL'
              -- Prints what the current database holds. The server rewrites the text of views and expressions, so that is left out.
              SELECT 'database', DATABASE(), @@collation_database;

              SELECT 'holds', DATABASE(), IF(table_type = 'VIEW', 'VIEW', 'TABLE'), table_name
              FROM information_schema.tables WHERE table_schema = DATABASE() AND table_type NOT LIKE 'TEMPORARY%';

              SELECT 'table', DATABASE(), table_name, table_type, engine, table_collation
              FROM information_schema.tables WHERE table_schema = DATABASE() AND table_type NOT LIKE 'TEMPORARY%';

              SELECT 'column', DATABASE(), table_name, column_name, ordinal_position, column_type, is_nullable, collation_name
              FROM information_schema.columns
              WHERE table_schema = DATABASE() AND CAST(table_name AS BINARY) NOT IN (
                SELECT CAST(table_name AS BINARY) FROM information_schema.views WHERE table_schema = DATABASE());

              SELECT 'index', DATABASE(), table_name, index_name, seq_in_index, column_name, non_unique
              FROM information_schema.statistics WHERE table_schema = DATABASE();

              SELECT 'reference', DATABASE(), table_name, constraint_name, column_name, referenced_table_schema, referenced_table_name
              FROM information_schema.key_column_usage WHERE table_schema = DATABASE() AND referenced_table_name IS NOT NULL;

              SELECT 'partition', DATABASE(), table_name, partition_name, subpartition_name
              FROM information_schema.partitions WHERE table_schema = DATABASE() AND partition_name IS NOT NULL;

              SELECT 'view', DATABASE(), table_name, definer, security_type, check_option
              FROM information_schema.views WHERE table_schema = DATABASE();

              SELECT 'trigger', DATABASE(), trigger_name, event_object_table, action_timing, event_manipulation, action_order, definer
              FROM information_schema.triggers WHERE event_object_schema = DATABASE();

              SELECT 'holds', DATABASE(), SUBSTRING_INDEX(routine_type, ' ', 1), routine_name
              FROM information_schema.routines WHERE routine_schema = DATABASE() AND CAST(routine_schema AS BINARY) = DATABASE();

              SELECT 'routine', DATABASE(), routine_name, routine_type, definer, security_type, sql_mode, database_collation
              FROM information_schema.routines WHERE routine_schema = DATABASE() AND CAST(routine_schema AS BINARY) = DATABASE();

              -- An event that ends may be gone by the time of a restore.
              SELECT 'holds', DATABASE(), 'EVENT', event_name FROM information_schema.events
              WHERE CAST(event_schema AS BINARY) = DATABASE() AND ends IS NULL AND execute_at IS NULL;

              SELECT 'event', DATABASE(), event_name, definer, interval_value, interval_field, status = 'ENABLED', time_zone
              FROM information_schema.events
              WHERE CAST(event_schema AS BINARY) = DATABASE() AND ends IS NULL AND execute_at IS NULL;
              SQL
              }

              # count_rows DATABASE LABEL prints the number of rows in each table, as an index does for the database LABEL.
              count_rows() {
                local label
                label="SET @label = $(literal "$2");"
                {
                  printf '%s\n' "$label"
                  sql --database="$1" --raw <<'SQL'
              -- Prints a query for each table of the current database that keeps rows of its own.
              SELECT CONCAT(
                'SELECT ''rows'', @label, ', QUOTE(table_name), ', COUNT(*) FROM `', REPLACE(table_name, '`', '``'), '`',
                IF(table_type = 'SYSTEM VERSIONED', ' FOR SYSTEM_TIME ALL;', ';'))
              FROM information_schema.tables
              WHERE table_schema = DATABASE() AND table_type IN ('BASE TABLE', 'SYSTEM VERSIONED')
                AND UPPER(engine) NOT IN ('MRG_MYISAM', 'FEDERATED', 'CONNECT', 'SPIDER', 'OQGRAPH', 'SPHINX');
              SQL
                } | sql --database="$1"
              }

              # Reads and chooses accounts. The files hold the hashes of passwords, so nothing here prints them.

              may_read_accounts() {
                local lacking
                lacking=$(lacks mysql SELECT) || exit
                [[ -z $lacking ]]
              }

              # show_accounts prints the statements that make every account and role of the server.
              show_accounts() {
                local account="CONCAT(QUOTE(user), '@', QUOTE(host))" is_role=FALSE
                # MariaDB's roles have no host, and no SHOW CREATE USER.
                [[ $FLAVOR == mysql ]] || is_role="is_role = 'Y'"
                query "
                  SELECT CONCAT('SHOW CREATE USER ', $account, '; SHOW GRANTS FOR ', $account, ';')
                  FROM mysql.user WHERE NOT ($is_role);
                  SELECT CONCAT('SHOW GRANTS FOR ', IF(user = 'PUBLIC', user, QUOTE(user)), ';')
                  FROM mysql.user WHERE $is_role" --raw >"$work/show-accounts.sql"
                # The server does not know an account that was dropped just now, or whose host it has no way to resolve.
                sql_despite '1133|1141|1396' --raw <"$work/show-accounts.sql"
              }

              # choose_accounts FLAG... -- DATABASE NEW_NAME... picks from the accounts on stdin those that the databases need.
              # It writes the files accounts.sql, object-grants.sql and missing in $work.
              choose_accounts() {
                local flags=("$work") database definer given
                while IFS=$'\t' read -r database definer; do
                  printf -v database %b "$database"
                  printf -v definer %b "$definer"
                  for given; do
                    [[ $given != "$database" ]] || flags+=(--definer="$definer")
                  done
                done < <(lines definer "$work/index")
                kando mysql accounts "${flags[@]}" "$@"
              }

              label=${DATABASE:-all-databases}
              folder=$BACKUP_STEM-${label//[^A-Za-z0-9_-]/_}

              choose_databases() {
                local database
                if [[ -n $DATABASE ]]; then
                  # The server may spell the name in lower case.
                  query 'SELECT DATABASE()' --database="$DATABASE" >"$work/databases"
                else
                  list_databases >"$work/databases"
                fi
                databases=()
                while IFS= read -r database; do
                  printf -v database %b "$database"
                  ! is_system "$database" || fail "$database is the server's own. A backup of all databases has its accounts."
                  databases+=("$database")
                done <"$work/databases"
                [[ -s $work/databases ]] || fail "The account $DB_USER sees no database. Name another with the option user."
              }

              # The server shows an account only what it has rights to, so a dump without these would be short without a word.
              check_rights() {
                local database=$1 lacking on_routines elsewhere
                lacking=$(lacks "$database" SELECT 'SHOW VIEW' TRIGGER EVENT)
                [[ -z $lacking ]] || fail "The account $DB_USER lacks $lacking on the database $database, so it cannot see all of it."

                # With any of these rights the account sees each routine, and the dump fails at one that it may not read.
                on_routines=$(lacks "$database" EXECUTE 'ALTER ROUTINE' 'CREATE ROUTINE')
                [[ $on_routines == 'EXECUTE, ALTER ROUTINE, CREATE ROUTINE' ]] || return 0
                if [[ $FLAVOR == mariadb ]]; then
                  query 'SELECT 1 FROM mysql.proc LIMIT 0' 2>/dev/null ||
                    fail "The account $DB_USER cannot see the routines of $database. Grant it SELECT on mysql.proc."
                else
                  # No grant can name this database, so only global ones count.
                  elsewhere=$(lacks '' SELECT SHOW_ROUTINE)
                  [[ $elsewhere != 'SELECT, SHOW_ROUTINE' ]] ||
                    fail "The account $DB_USER cannot see the routines of $database. Grant it SHOW_ROUTINE on *.*."
                fi
              }

              # count_tables CONDITION prints how many of the databases' tables meet it.
              count_tables() {
                local database total=0 count
                for database in "${databases[@]}"; do
                  count=$(query "SELECT COUNT(*) FROM information_schema.tables t JOIN information_schema.engines e USING (engine)
                    WHERE t.table_schema = DATABASE() AND $1" --database="$database") || return
                  total=$((total + count))
                done
                echo "$total"
              }

              dump() {
                local flags=(--routines --events --triggers --hex-blob --no-tablespaces --comments --add-drop-database) count
                local program=mariadb-dump
                if [[ $FLAVOR == mysql ]]; then
                  program=mysqldump
                  flags+=(--set-gtid-purged=OFF)
                fi

                # A transaction shows one moment only of tables whose engine has transactions.
                # The locks belong to the dump's connection, so they end with it, whatever happens.
                count=$(count_tables "e.transactions <> 'YES'")
                if ((count > 0)); then
                  echo "$count tables have no transactions, so writes to each database wait while it is dumped."
                  flags+=(--lock-tables)
                else
                  flags+=(--single-transaction)
                fi

                # A client before MariaDB 10.11 cannot dump history, and fails at this flag.
                count=$(count_tables "t.table_type = 'SYSTEM VERSIONED'")
                ((count == 0)) || flags+=(--dump-history)

                # kando commits the object only if the pipeline succeeds.
                kando location push --path "$folder/dump.sql.zst" --compress zstd --sha256-output sha256 --size-output size -- \
                  bash -eo pipefail -c 'connect "$@" | kando mysql index "$work"' dump \
                  "$program" "${flags[@]}" --databases -- "${databases[@]}"
              }

              describe_all() {
                local database
                for database in "${databases[@]}"; do
                  describe "$database"
                done | sort -u
              }

              save_accounts() {
                local flags=() database
                if may_read_accounts; then
                  accounts=all
                  show_accounts >"$work/server-accounts"
                else
                  accounts=own
                  echo "The account $DB_USER may not read the database mysql, so the backup has no other account."
                  query 'SHOW CREATE USER CURRENT_USER(); SHOW GRANTS' --raw >"$work/server-accounts"
                fi
                [[ -n $DATABASE ]] || flags+=(--everyone)
                flags+=(--)
                for database in "${databases[@]}"; do
                  flags+=("$database" "$database")
                done
                choose_accounts "${flags[@]}" <"$work/server-accounts"
                [[ ! -s $work/missing ]] || echo "A restore cannot create these accounts: $(cat "$work/missing")."
                echo '-- Accounts, roles and grants.' | cat - "$work/accounts.sql" "$work/object-grants.sql" >"$work/saved.sql"
                kando location push --path "$folder/accounts.sql" --sha256-output accountsSha256 "$work/saved.sql"
              }

              # describe_server prints what a server must have for the databases to work as they do here.
              describe_server() {
                local names="'sql_mode', 'time_zone', 'event_scheduler', 'character_set_server', 'collation_server',
                  'transaction_isolation', 'lower_case_table_names', 'innodb_page_size', 'partial_revokes', 'mandatory_roles',
                  'activate_all_roles_on_login', 'log_bin_trust_function_creators'"
                query "SHOW GLOBAL VARIABLES WHERE variable_name IN ($names)" | sed 's/^/setting\t/'
                # Engines that reach other servers are left out, so that a drill cannot.
                query "SELECT 'plugin', plugin_name, plugin_library FROM information_schema.plugins WHERE plugin_library IS NOT NULL
                  AND (plugin_type = 'AUTHENTICATION' OR plugin_name IN ('ARCHIVE', 'BLACKHOLE', 'ROCKSDB', 'Mroonga'))"
                # SET PERSIST keeps these on the server's volume, so they are lost with it.
                if [[ $FLAVOR == mysql && $accounts == all ]]; then
                  query "/*!80000 SELECT 'persisted', variable_name, variable_value FROM performance_schema.persisted_variables
                    WHERE variable_name IN ($names) */"
                fi
              }

              save_facts() {
                {
                  [[ -n $DATABASE ]] || printf 'scope\tall\n'
                  describe_server
                  cat "$work/steady"
                  lines rows "$work/index" | sed 's/^/rows\t/'
                } >"$work/facts"
                kando location push --path "$folder/facts.tsv.zst" --compress zstd --sha256-output factsSha256 "$work/facts"
              }

              # A backup that fails leaves nothing in the store.
              discard() {
                (($? == 0)) || kando location delete --path "$folder" || true
              }

              choose_databases
              for database in "${databases[@]}"; do
                check_rights "$database"
              done
              if [[ -z $DATABASE ]]; then
                echo "Dumping each database that the account $DB_USER sees: ${databases[*]}"
              fi

              trap discard EXIT
              describe_all >"$work/before"
              dump
              # The dump has a moment of its own, so only what held before it and after it counts as a fact.
              describe_all | comm -12 "$work/before" - >"$work/steady"
              lines holds "$work/index" >"$work/dumped"
              lines holds "$work/steady" | not_in "$work/dumped" | refuse_any 'The dump lacks these:'
              save_accounts
              save_facts

              kando output -- path "$folder"
              kando output accounts "$accounts"

  restore:
    exclusive: true
    options:
      database:
        description: The database to replace or create. Unset, each one of the backup, under its own name.
        destination: true
      source:
        description: The one database to take from a backup of all. Unset, the one that `database` names.
      accounts:
        description: With `false`, no account is created and no grant is given.
        type: boolean
        default: "true"
      waitSeconds:
        description: How long to wait for a server that is still starting.
        type: integer
        default: "0"
      inPlace:
        description: With `true`, the live data is dropped before the load, so the server needs no room for both.
        type: boolean
        default: "false"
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
        description: The key that holds the password, if the set gives the Secret `mysql`. Unset, `password`.
      image:
        description: An image with the client programs. Unset, that of the target's server.
    secretNames: [mysql]
    inputArtifactNames: [dump]
    phases:
      - name: restore
        func: KubeTask
        args:
          namespace: "{{ .Target.Namespace }}"
          injectKando: true
          restricted: true
          image: "{{ .Servers.mysql.Image }}"
          env:
            KANDO_PROFILE: "{{ toJson .Profile }}"
            BACKUP_STEM: >-
              mysql/{{ .Target.Namespace }}/{{ .Target.Name }}/
              {{- dateInZone "20060102T150405.000000000Z" (toDate "2006-01-02T15:04:05.999999999Z07:00" .Time) "UTC" }}
            FLAVOR: "mysql"
            DB_HOST: "{{ .Servers.mysql.Host }}"
            DB_PORT: "{{ .Servers.mysql.Port }}"
            DB_USER: "{{ .Servers.mysql.User }}"
            MYSQL_PWD: "{{ .Servers.mysql.Password }}"
            DUMP_PATH: "{{ .ArtifactsIn.dump.KeyValue.path }}"
            DUMP_SHA256: "{{ .ArtifactsIn.dump.KeyValue.sha256 }}"
            DUMP_SIZE: "{{ .ArtifactsIn.dump.KeyValue.size }}"
            # Format 1 has none of these.
            DUMP_FORMAT: '{{ index .ArtifactsIn.dump.KeyValue "format" }}'
            ACCOUNTS_SHA256: '{{ index .ArtifactsIn.dump.KeyValue "accountsSha256" }}'
            FACTS_SHA256: '{{ index .ArtifactsIn.dump.KeyValue "factsSha256" }}'
            DATABASE: "{{ .Options.database }}"
            SOURCE: "{{ .Options.source }}"
            ACCOUNTS: "{{ .Options.accounts }}"
            WAIT_SECONDS: "{{ .Options.waitSeconds }}"
            IN_PLACE: "{{ .Options.inPlace }}"
          command:
            - bash
            - -c
            - |
              # Restores a backup into the server that the DB_* variables name.
              set -euo pipefail

              # What backup, restore and drill share. FLAVOR is mysql or mariadb.

              export LC_ALL=C
              umask 077
              work=$(mktemp -d)

              # Whatever the server's defaults are, each session reads SQL the same way, and waits a minute for a lock.
              session='SET autocommit = 1, sql_quote_show_create = 1, group_concat_max_len = 1073741824, wait_timeout = 86400'
              session+=", lock_wait_timeout = ${LOCK_SECONDS:-60}"
              if [[ $FLAVOR == mariadb ]]; then
                session+=", sql_mode = NO_AUTO_CREATE_USER, max_statement_time = 0, innodb_strict_mode = 0"
              else
                session+=", sql_mode = 0, max_execution_time = 0 /*!80017 , print_identified_with_as_hex = 1 */"
              fi
              export work session

              fail() {
                printf '%s\n' "$*" >&2
                exit 1
              }

              # connect PROGRAM ARG... runs a client program against the server.
              connect() {
                local address=(--protocol=tcp --host="$DB_HOST" --port="$DB_PORT")
                [[ -z ${DB_SOCKET:-} ]] || address=(--protocol=socket --host=localhost --socket="$DB_SOCKET")
                "$1" "${address[@]}" --user="$DB_USER" --default-character-set=utf8mb4 --max-allowed-packet=1G --skip-force "${@:2}"
              }

              # sql ARG... runs the SQL on stdin. It prints rows with tabs between fields, and escapes tabs and line breaks in them.
              sql() {
                # MariaDB's client would print a statement that fails, with its rows or its password's hash.
                [[ $FLAVOR == mysql ]] || set -- --loose-skip-print-query-on-error "$@"
                connect "$FLAVOR" --batch --skip-column-names --binary-mode --comments --skip-reconnect \
                  --init-command="$session" "$@"
              }

              export -f connect sql

              # query SQL ARG... runs statements. They go through stdin, since they can be longer than an argument may be.
              query() {
                printf '%s\n' "$1" | sql "${@:2}"
              }

              # sql_despite PATTERN ARG... is sql, but passes the statements that fail with one of these error numbers.
              sql_despite() {
                sql --force "${@:2}" 2>"$work/errors" || grep -q '^ERROR' "$work/errors" || return
                ! sed -E "/^ERROR ($1) /d" "$work/errors" | grep '^ERROR' >&2
              }

              # name TEXT prints the text as a name in SQL, and literal TEXT prints it as a string.
              name() {
                printf '%s' "\`${1//\`/\`\`}\`"
              }

              literal() {
                local text=${1//\\/\\\\}
                printf "'%s'" "${text//\'/\'\'}"
              }

              # setting NAME prints a variable of the server, or nothing if it has no such variable.
              setting() {
                query "SHOW GLOBAL VARIABLES WHERE variable_name = '$1'" | cut -f 2
              }

              # lacks DATABASE PRIVILEGE... prints those that the account does not have on the whole database.
              lacks() {
                query 'SHOW GRANTS' --raw | kando mysql lacks -- "$@"
              }

              # is_system DATABASE says whether the server keeps the database for itself.
              is_system() {
                [[ $1 =~ ^(mysql|sys|information_schema|performance_schema|ndbinfo|mysql_innodb_cluster_metadata)$ ]]
              }

              # list_databases prints those that belong to applications, one on a line.
              list_databases() {
                local database
                query 'SHOW DATABASES' | while IFS= read -r database; do
                  # MariaDB lists each folder on its volume, such as lost+found. A restore that was killed leaves the others.
                  if ! is_system "$database" && ! [[ $database =~ ^(#mysql50#.*|davit_restore_[0-9a-f]{16})$ ]]; then
                    printf '%s\n' "$database"
                  fi
                done
              }

              # lines KIND FILE prints the lines of that kind from an index or from facts, without their first field.
              lines() {
                sed -n "s/^$1\t//p" "$2"
              }

              # not_in FILE copies those lines from stdin that the file lacks.
              not_in() {
                grep --text --invert-match --line-regexp --fixed-strings --file="$1" || (($? == 1))
              }

              # refuse_any MESSAGE fails if there are lines on stdin, and shows the first of them.
              refuse_any() {
                local found
                found=$(sed -n -e 's/\t/ /g' -e '1,20s/^/  /p')
                [[ -z $found ]] || fail "$1"$'\n'"$found"
              }

              # describe DATABASE prints facts about all that a database holds, apart from rows.
              describe() {
                sql --database="$1" <<'SQL'
              -- Prints what the current database holds. The server rewrites the text of views and expressions, so that is left out.
              SELECT 'database', DATABASE(), @@collation_database;

              SELECT 'holds', DATABASE(), IF(table_type = 'VIEW', 'VIEW', 'TABLE'), table_name
              FROM information_schema.tables WHERE table_schema = DATABASE() AND table_type NOT LIKE 'TEMPORARY%';

              SELECT 'table', DATABASE(), table_name, table_type, engine, table_collation
              FROM information_schema.tables WHERE table_schema = DATABASE() AND table_type NOT LIKE 'TEMPORARY%';

              SELECT 'column', DATABASE(), table_name, column_name, ordinal_position, column_type, is_nullable, collation_name
              FROM information_schema.columns
              WHERE table_schema = DATABASE() AND CAST(table_name AS BINARY) NOT IN (
                SELECT CAST(table_name AS BINARY) FROM information_schema.views WHERE table_schema = DATABASE());

              SELECT 'index', DATABASE(), table_name, index_name, seq_in_index, column_name, non_unique
              FROM information_schema.statistics WHERE table_schema = DATABASE();

              SELECT 'reference', DATABASE(), table_name, constraint_name, column_name, referenced_table_schema, referenced_table_name
              FROM information_schema.key_column_usage WHERE table_schema = DATABASE() AND referenced_table_name IS NOT NULL;

              SELECT 'partition', DATABASE(), table_name, partition_name, subpartition_name
              FROM information_schema.partitions WHERE table_schema = DATABASE() AND partition_name IS NOT NULL;

              SELECT 'view', DATABASE(), table_name, definer, security_type, check_option
              FROM information_schema.views WHERE table_schema = DATABASE();

              SELECT 'trigger', DATABASE(), trigger_name, event_object_table, action_timing, event_manipulation, action_order, definer
              FROM information_schema.triggers WHERE event_object_schema = DATABASE();

              SELECT 'holds', DATABASE(), SUBSTRING_INDEX(routine_type, ' ', 1), routine_name
              FROM information_schema.routines WHERE routine_schema = DATABASE() AND CAST(routine_schema AS BINARY) = DATABASE();

              SELECT 'routine', DATABASE(), routine_name, routine_type, definer, security_type, sql_mode, database_collation
              FROM information_schema.routines WHERE routine_schema = DATABASE() AND CAST(routine_schema AS BINARY) = DATABASE();

              -- An event that ends may be gone by the time of a restore.
              SELECT 'holds', DATABASE(), 'EVENT', event_name FROM information_schema.events
              WHERE CAST(event_schema AS BINARY) = DATABASE() AND ends IS NULL AND execute_at IS NULL;

              SELECT 'event', DATABASE(), event_name, definer, interval_value, interval_field, status = 'ENABLED', time_zone
              FROM information_schema.events
              WHERE CAST(event_schema AS BINARY) = DATABASE() AND ends IS NULL AND execute_at IS NULL;
              SQL
              }

              # count_rows DATABASE LABEL prints the number of rows in each table, as an index does for the database LABEL.
              count_rows() {
                local label
                label="SET @label = $(literal "$2");"
                {
                  printf '%s\n' "$label"
                  sql --database="$1" --raw <<'SQL'
              -- Prints a query for each table of the current database that keeps rows of its own.
              SELECT CONCAT(
                'SELECT ''rows'', @label, ', QUOTE(table_name), ', COUNT(*) FROM `', REPLACE(table_name, '`', '``'), '`',
                IF(table_type = 'SYSTEM VERSIONED', ' FOR SYSTEM_TIME ALL;', ';'))
              FROM information_schema.tables
              WHERE table_schema = DATABASE() AND table_type IN ('BASE TABLE', 'SYSTEM VERSIONED')
                AND UPPER(engine) NOT IN ('MRG_MYISAM', 'FEDERATED', 'CONNECT', 'SPIDER', 'OQGRAPH', 'SPHINX');
              SQL
                } | sql --database="$1"
              }

              # Reads and chooses accounts. The files hold the hashes of passwords, so nothing here prints them.

              may_read_accounts() {
                local lacking
                lacking=$(lacks mysql SELECT) || exit
                [[ -z $lacking ]]
              }

              # show_accounts prints the statements that make every account and role of the server.
              show_accounts() {
                local account="CONCAT(QUOTE(user), '@', QUOTE(host))" is_role=FALSE
                # MariaDB's roles have no host, and no SHOW CREATE USER.
                [[ $FLAVOR == mysql ]] || is_role="is_role = 'Y'"
                query "
                  SELECT CONCAT('SHOW CREATE USER ', $account, '; SHOW GRANTS FOR ', $account, ';')
                  FROM mysql.user WHERE NOT ($is_role);
                  SELECT CONCAT('SHOW GRANTS FOR ', IF(user = 'PUBLIC', user, QUOTE(user)), ';')
                  FROM mysql.user WHERE $is_role" --raw >"$work/show-accounts.sql"
                # The server does not know an account that was dropped just now, or whose host it has no way to resolve.
                sql_despite '1133|1141|1396' --raw <"$work/show-accounts.sql"
              }

              # choose_accounts FLAG... -- DATABASE NEW_NAME... picks from the accounts on stdin those that the databases need.
              # It writes the files accounts.sql, object-grants.sql and missing in $work.
              choose_accounts() {
                local flags=("$work") database definer given
                while IFS=$'\t' read -r database definer; do
                  printf -v database %b "$database"
                  printf -v definer %b "$definer"
                  for given; do
                    [[ $given != "$database" ]] || flags+=(--definer="$definer")
                  done
                done < <(lines definer "$work/index")
                kando mysql accounts "${flags[@]}" "$@"
              }
              # The restore itself, which the drill runs too.
              #
              #   1. Plan, and take the server's lock on restores.
              #   2. Try each table, routine, trigger and event under another name.
              #   3. Load the tables into a database beside each live one, and count their rows.
              #   4. Add accounts and grants.
              #   5. Swap, in a procedure that the server finishes even if this script is killed.
              #   6. Create routines, triggers, views and events.
              #
              # Before step 5 no live data has changed. Without the right or the room for step 3, step 5 drops the live databases
              # and loads in their place. After a kill at any step, another run starts afresh and removes what this one left.

              # Reads a backup from the store. Format 1 is one dump at $DUMP_PATH. Format 2 is a folder there.

              case ${DUMP_FORMAT:-1} in
                1) dump=$DUMP_PATH ;;
                2) dump=$DUMP_PATH/dump.sql.zst ;;
                *) fail "The backup has the format $DUMP_FORMAT. Restore it with the newer Davit that made it." ;;
              esac
              dump_flags=(--path "$dump" --decompress zstd --sha256 "$DUMP_SHA256" --size "$DUMP_SIZE")

              # fetch verifies all of the backup, and writes the files facts, saved.sql, index and outline.sql in $work.
              fetch() {
                : >"$work/facts"
                : >"$work/saved.sql"
                if [[ $dump != "$DUMP_PATH" ]]; then
                  kando location pull --path "$DUMP_PATH/facts.tsv.zst" --decompress zstd --sha256 "$FACTS_SHA256" "$work/facts"
                  kando location pull --path "$DUMP_PATH/accounts.sql" --sha256 "$ACCOUNTS_SHA256" "$work/saved.sql"
                fi
                kando location pull "${dump_flags[@]}" -- kando mysql index "$work" >/dev/null
              }
              # Decides what a restore replaces, and how. It changes nothing.
              #
              # The database ${sources[i]} of the backup becomes ${targets[i]}. If $beside is true, its tables are loaded into
              # ${stages[i]} first.

              # The array keys has the sources as the index spells them, with escapes.
              choose_sources() {
                local scope wanted=$SOURCE held=() key database
                scope=$(lines scope "$work/facts")
                everything=false
                if [[ $scope == all && -z $SOURCE ]]; then
                  wanted=$DATABASE
                  [[ -n $wanted ]] || everything=true
                fi
                keys=()
                sources=()
                while IFS=$'\t' read -r key _; do
                  printf -v database %b "$key"
                  held+=("$database")
                  if [[ -z $wanted || $wanted == "$database" ]]; then
                    keys+=("$key")
                    sources+=("$database")
                  fi
                done < <(lines database "$work/index")
                ((${#keys[@]} > 0)) || fail "The backup has no database $wanted. Set the option source to one of: ${held[*]}"
              }

              choose_targets() {
                local database target
                ignore_case=$(query "SELECT IF(@@lower_case_table_names, 'true', 'false')")
                targets=()
                stages=()
                for database in "${sources[@]}"; do
                  target=${DATABASE:-$database}
                  [[ $ignore_case == false ]] || target=${target,,}
                  ! is_system "${target,,}" || fail "$target is the server's own. Set the option database to another name."
                  targets+=("$target")
                  stages+=("davit_restore_$(printf %s "$target" | sha256sum | cut -c 1-16)")
                done
                printf '%s\n' "${targets[@]}" | sort | uniq -d | refuse_any 'This server ignores case, and the backup has two of:'
              }

              # The arrays to_targets and to_stages pair each source with its name there, as kando takes them.
              pair_names() {
                local i
                to_targets=()
                to_stages=()
                for i in "${!sources[@]}"; do
                  to_targets+=("${sources[i]}" "${targets[i]}")
                  to_stages+=("${sources[i]}" "${stages[i]}")
                done
              }

              # indexed KIND I prints the index's lines of that kind for source I, without their first two fields.
              indexed() {
                local pattern
                pattern=$(printf '%s\n' "${keys[$2]}" | sed 's|[][\\/.*^$]|\\&|g')
                lines "$1\t$pattern" "$work/index"
              }

              # database_options I prints what follows the name in the source's CREATE DATABASE.
              database_options() {
                printf %b "$(indexed database "$1")"
              }

              check_rights() {
                local rights=(SELECT INSERT CREATE DROP ALTER REFERENCES 'LOCK TABLES' 'CREATE VIEW' TRIGGER EVENT 'CREATE ROUTINE')
                local i lacking
                rights+=('ALTER ROUTINE' EXECUTE)
                beside=true
                [[ $IN_PLACE == false ]] || beside=false
                for i in "${!targets[@]}"; do
                  lacking=$(lacks "${targets[i]}" "${rights[@]}")
                  [[ -z $lacking ]] || fail "The account $DB_USER lacks $lacking on the database ${targets[i]}."
                  lacking=$(lacks "${stages[i]}" "${rights[@]}")
                  [[ -z $lacking ]] || beside=false
                done
              }

              check_writable() {
                local read_only
                read_only=$(setting read_only)
                [[ $read_only == OFF ]] || fail 'The server is read-only, as a replica is. Set the option host to the primary.'
              }

              # A foreign key from another database stays, and the server refuses a parent table that does not fit it.
              check_foreign_keys() {
                local i=$1 together database
                together=$(literal "${targets[i]}")
                if [[ $beside == false ]]; then
                  for database in "${targets[@]}"; do
                    together+=", $(literal "$database")"
                  done
                fi
                indexed type "$i" >"$work/types"
                query "
                  SELECT DISTINCT c.table_name, c.column_name,
                    CONCAT(c.data_type, IF(c.column_type LIKE '% unsigned%', ' unsigned', ''))
                  FROM information_schema.key_column_usage k JOIN information_schema.columns c
                    ON c.table_name = k.referenced_table_name AND c.column_name = k.referenced_column_name
                  WHERE c.table_schema = $(literal "${targets[i]}") AND k.referenced_table_schema = $(literal "${targets[i]}")
                    AND k.table_schema NOT IN ($together)" | not_in "$work/types" |
                  refuse_any "Other databases have foreign keys to these columns of ${targets[i]}, which the backup lacks:"
              }

              plan() {
                local i
                choose_sources
                choose_targets
                pair_names
                check_writable
                check_rights
                for i in "${!targets[@]}"; do
                  check_foreign_keys "$i"
                done
              }
              # Gives the server what the databases need of it: settings, plugins, tablespaces, accounts and grants.
              # All of this adds, and can be repeated.

              # A blob takes twice its size in a dump, so a row that the server stored may be too long for it to load.
              raise_packet_limit() {
                local needed limit
                needed=$(($(lines longest "$work/index") + 4096))
                limit=$(setting max_allowed_packet)
                ((needed > limit)) || return 0
                query "SET GLOBAL max_allowed_packet = $needed" ||
                  fail "The dump has a statement of $needed bytes. Raise the server's max_allowed_packet, which is $limit."
                packet_limit=$limit
              }

              restore_settings() {
                local variable value now others unchosen
                printf '%s\n' "${targets[@]}" >"$work/targets"
                others=$(list_databases | not_in "$work/targets")
                while IFS=$'\t' read -r variable value; do
                  now=$(setting "$variable")
                  [[ $now != "$value" ]] || continue
                  # A setting that lived on the volume comes back if nobody chose another, and no other database depends on it.
                  if [[ -z $others && $manage_accounts == true ]] && grep -q "^persisted"$'\t'"$variable"$'\t' "$work/facts"; then
                    unchosen=$(query "SELECT COUNT(*) FROM performance_schema.variables_info
                      WHERE variable_name = '$variable' AND variable_source = 'COMPILED'")
                    if ((unchosen > 0)); then
                      query "SET PERSIST $variable = $(literal "$value")"
                      echo "Set $variable to $value, as at the backup."
                      continue
                    fi
                  fi
                  echo "The server's $variable is '$now'. At the backup it was '$value'."
                done < <(lines setting "$work/facts")
              }

              install_plugins() {
                local plugin library active
                while IFS=$'\t' read -r plugin library; do
                  grep -q -i -E " (VIA |OR |WITH '|ENGINE=)$plugin\b" "$work/saved.sql" "$work/outline.sql" || continue
                  active=$(query "SELECT COUNT(*) FROM information_schema.plugins WHERE plugin_name = $(literal "$plugin")")
                  ((active > 0)) || query "INSTALL PLUGIN $(name "$plugin") SONAME $(literal "$library")"
                done < <(lines plugin "$work/facts")
              }

              create_tablespaces() {
                local i tablespace
                for i in "${!sources[@]}"; do
                  while IFS= read -r tablespace; do
                    # This fails if the tablespace exists. If it fails for another reason, so does the trial of its table.
                    query "CREATE TABLESPACE $(name "$tablespace")" 2>/dev/null || true
                  done < <(indexed tablespace "$i")
                done
              }

              # plan_accounts writes the statements that the server lacks to accounts.sql and object-grants.sql in $work.
              plan_accounts() {
                local flags=(--existing="$work/server-accounts" --everyone="$everything") partial_revokes version original=0
                show_accounts >"$work/server-accounts"
                partial_revokes=$(setting partial_revokes)
                [[ $partial_revokes != ON ]] || flags+=(--literal-names)
                version=$(setting version)
                [[ $version != 8.* ]] || flags+=(--plain-underscores)
                if [[ ${sources[0]} != "${targets[0]}" && -n $DATABASE ]]; then
                  original=$(query "SELECT COUNT(*) FROM information_schema.schemata WHERE schema_name = $(literal "${sources[0]}")")
                fi
                ((original == 0)) || flags+=(--copy)
                choose_accounts "${flags[@]}" -- "${to_targets[@]}" <"$work/saved.sql"

                if [[ $partial_revokes != ON ]] && grep -q '^REVOKE' "$work/accounts.sql"; then
                  fail 'An account of the backup has a global right less one database. Turn on partial_revokes on the server.'
                fi
                # MySQL 8.2 split this privilege in two.
                if grep -q -w SET_ANY_DEFINER "$work/server-accounts"; then
                  sed -i 's/\([ ,]\)SET_USER_ID\([ ,]\)/\1SET_ANY_DEFINER,ALLOW_NONEXISTENT_DEFINER\2/' "$work/accounts.sql"
                fi
              }

              restore_accounts() {
                plan_accounts
                [[ ! -s $work/missing ]] || echo "The server lacks these accounts, and they are not created: $(cat "$work/missing")."
                sed -n -E -e 's/^CREATE (USER|ROLE) (`([^`]|``)*`(@`([^`]|``)*`)?).*/Creating \2./p' -e '/^(GRANT|REVOKE|SET) /p' \
                  "$work/accounts.sql"
                # A syntax error quotes its statement, which may hold a hash.
                sql <"$work/accounts.sql" 2>&1 | sed "s/ near '.*//" >&2 ||
                  fail 'The accounts cannot be restored. To restore without them, set the option accounts to false.'
                # This shows whether the account may give these grants, while nothing is dropped yet.
                grant_on_objects
              }

              # A server keeps the grants on a table that was dropped, but gives none on a table, column or routine that is not there.
              grant_on_objects() {
                [[ -s $work/object-grants.sql ]] || return 0
                sql_despite '1049|1054|1146|1305' <"$work/object-grants.sql" ||
                  fail 'Grants cannot be restored. To restore without them, set the option accounts to false.'
              }

              # A server takes most objects whose definer it lacks, but no view that calls such a function.
              check_definers() {
                local i definer
                for i in "${!sources[@]}"; do
                  while IFS= read -r definer; do
                    printf 'SHOW GRANTS FOR %b;\n' "$definer" | sql_despite '1044|1142' >/dev/null ||
                      fail "A view calls a function that runs as $definer. Create that account, with EXECUTE on ${targets[i]}."
                  done < <(indexed called "$i")
                done
              }

              prepare() {
                manage_accounts=$ACCOUNTS
                if [[ $manage_accounts == true ]] && ! may_read_accounts; then
                  echo "The account $DB_USER may not read the database mysql, so accounts and grants stay as they are."
                  manage_accounts=false
                fi
                raise_packet_limit
                restore_settings
                install_plugins
                create_tablespaces
              }
              # Puts the tables that were loaded beside the live databases in their place.

              # Finding out now that a table is in use costs nothing. After the first database is replaced, it would.
              await_tables() {
                local target
                for target in "${targets[@]}"; do
                  query "SELECT CONCAT('LOCK TABLES ', $(quoted table_name), ' WRITE;') FROM information_schema.tables
                    WHERE table_schema = DATABASE() AND table_type <> 'VIEW'" --raw --database="$target" >"$work/locks.sql"
                  # Other errors do not count: a table that is damaged may be why this restore runs.
                  if ! sql --database="$target" <"$work/locks.sql" 2>"$work/errors" && grep -q '^ERROR 1205' "$work/errors"; then
                    fail "Another session keeps a table of $target in use. Stop the application first."
                  fi
                done
              }

              # recreate I DELIMITER prints the statements that leave an empty database with the source's options.
              # Unlike DROP PROCEDURE, DROP DATABASE keeps all grants.
              recreate() {
                local target options
                target=$(name "${targets[$1]}")
                options=$(database_options "$1")
                if [[ $FLAVOR == mariadb ]]; then
                  # With a stray file in the database's folder, MariaDB drops all else and then fails. MySQL fails first.
                  echo "BEGIN NOT ATOMIC DECLARE CONTINUE HANDLER FOR 1010 BEGIN END; DROP DATABASE $target; END$2"
                else
                  echo "DROP DATABASE $target$2"
                fi
                echo "CREATE DATABASE IF NOT EXISTS $target$2"
                echo "ALTER DATABASE $target $options$2"
              }

              # quoted COLUMN prints the SQL that quotes the column's value as a name.
              quoted() {
                echo "CONCAT('\`', REPLACE($1, '\`', '\`\`'), '\`')"
              }

              # alter_defaults STAGE DATABASE ACTION prints an ALTER TABLE for each column whose default calls a sequence.
              # Such a default keeps the name of the sequence's database, wherever the sequence moves.
              alter_defaults() {
                query "SELECT CONCAT('ALTER TABLE ', $(literal "$(name "$2")"), '.', $(quoted table_name),
                    ' ALTER COLUMN ', $(quoted column_name), ' ', $3, ';')
                  FROM information_schema.columns WHERE table_schema = DATABASE() AND column_default LIKE '%(\`davit\_restore\_%'
                    AND table_name NOT IN (SELECT table_name FROM information_schema.views WHERE table_schema = DATABASE())" \
                  --raw --database="$1"
              }

              # write_swap prints the procedure that puts the loaded tables in the place of the live ones. No row is copied.
              write_swap() {
                local i default=column_default
                echo 'DELIMITER ;;'
                echo "CREATE PROCEDURE ${stages[0]}.davit_swap() SQL SECURITY INVOKER BEGIN"
                for i in "${!stages[@]}"; do
                  alter_defaults "${stages[i]}" "${stages[i]}" "'DROP DEFAULT'"
                  default="REPLACE($default, '\`${stages[i]}\`', $(literal "$(name "${targets[i]}")"))"
                done
                for i in "${!stages[@]}"; do
                  recreate "$i" ';'
                  query "SELECT CONCAT('RENAME TABLE ', GROUP_CONCAT('${stages[i]}.', $(quoted table_name),
                      ' TO ', $(literal "$(name "${targets[i]}")"), '.', $(quoted table_name)), ';')
                    FROM information_schema.tables WHERE table_schema = DATABASE() AND table_type <> 'VIEW' HAVING COUNT(*) > 0" \
                    --raw --database="${stages[i]}"
                done
                for i in "${!stages[@]}"; do
                  alter_defaults "${stages[i]}" "${targets[i]}" "'SET DEFAULT (', $default, ')'"
                done
                echo 'END;;'
              }

              swap() {
                local setup='SET foreign_key_checks = 0 /*M!100304 , system_versioning_alter_history = KEEP */;'
                [[ -z ${lock[0]:-} ]] || setup+="DO GET_LOCK('davit_swap', 60);"
                query "$setup CALL ${stages[0]}.davit_swap()"
              }

              trial=_davit_trial
              # What clean_up has to undo or say.
              packet_limit=
              loader=
              locked=false
              replacing=false
              created=()

              # hold_lock keeps a session with the lock on restores for as long as its input is open.
              # If the pod vanishes, the server ends the silent session after a minute.
              hold_lock() {
                {
                  echo "SET wait_timeout = 60; SELECT GET_LOCK('davit_restore', 86400);"
                  # A killed restore may have left the server in its swap.
                  echo "SELECT GET_LOCK('davit_swap', 86400); DO RELEASE_LOCK('davit_swap');"
                  while read -r -t 10 || (($? > 128)); do
                    echo 'DO 1;'
                  done
                } | sql --unbuffered
              }

              take_turn() {
                local galera holder answer
                # Galera has no named locks.
                galera=$(setting wsrep_on)
                if [[ $galera != ON ]]; then
                  holder=$(query "SELECT IS_USED_LOCK('davit_restore')")
                  [[ $holder == NULL ]] || echo "Waiting for the restore that the server's connection $holder runs."
                  coproc lock { hold_lock; }
                  for _ in restore swap; do
                    read -r answer <&"${lock[0]}" || answer=
                    [[ $answer == 1 ]] || fail 'Another restore runs on this server.'
                  done
                fi
                locked=true
              }

              # load PART ARG... loads a part of the dump other than its rows.
              load() {
                kando mysql extract --ignore-case="$ignore_case" "$@" <"$work/outline.sql" | sql
              }

              # load_tables DATABASE NAME... runs in the background, so that a signal need not wait for it.
              load_tables() {
                kando location pull "${dump_flags[@]}" -- bash -eo pipefail -c 'kando mysql extract tables -- "$@" | sql' load "$@" &
                loader=$!
                wait "$!"
                loader=
              }

              # check_rows I DATABASE fails unless the database has as many rows as the dump has for source I.
              check_rows() {
                count_rows "$2" '' | cut -f 3- >"$work/counted"
                indexed rows "$1" | not_in "$work/counted" |
                  refuse_any "These tables of ${sources[$1]} were not loaded with the dump's number of rows:"
              }

              drop_trial() {
                query "DROP TABLE IF EXISTS $trial; DROP VIEW IF EXISTS $trial; DROP EVENT IF EXISTS $trial;
                  DROP PROCEDURE IF EXISTS $trial; DROP FUNCTION IF EXISTS $(name "$1").$trial;
                  /*!90200 DROP LIBRARY IF EXISTS $trial */" --database="$1"
              }

              try_objects() {
                local i exists
                for i in "${!targets[@]}"; do
                  exists=$(query "SELECT COUNT(*) FROM information_schema.schemata
                    WHERE CAST(schema_name AS BINARY) = $(literal "${targets[i]}")")
                  if ((exists == 0)); then
                    query "CREATE DATABASE $(name "${targets[i]}") $(database_options "$i")"
                    created+=("${targets[i]}")
                  fi
                  drop_trial "${targets[i]}"
                done
                load trial -- "${to_targets[@]}" || {
                  for i in "${!targets[@]}"; do
                    indexed definer "$i"
                  done | sort -u | sed 's/^/Something in the backup runs as /' >&2
                  fail "The account $DB_USER cannot create all that the backup holds on this server."
                }
                if grep -q 'system_versioning_insert_history=1' "$work/outline.sql"; then
                  query "CREATE OR REPLACE TABLE $trial (n INT) WITH SYSTEM VERSIONING; SET system_versioning_insert_history = 1;
                    INSERT INTO $trial (n, row_start, row_end) VALUES (1, '2001-01-01', '2002-01-01')" --database="${targets[0]}" ||
                    fail "The account $DB_USER may not write the history of a table."
                fi
                for i in "${!targets[@]}"; do
                  drop_trial "${targets[i]}"
                done
              }

              drop_stages() {
                local stage
                for stage in "${stages[@]}"; do
                  query "SET foreign_key_checks = 0; DROP DATABASE IF EXISTS $stage"
                done
              }

              load_beside() {
                local i
                drop_stages
                for i in "${!stages[@]}"; do
                  query "CREATE DATABASE ${stages[i]} $(database_options "$i")"
                done
                load_tables "${to_stages[@]}"
                for i in "${!stages[@]}"; do
                  check_rows "$i" "${stages[i]}"
                done
                # These cannot move to another database, so this only shows that they can be made.
                load routines --no-definers -- "${to_stages[@]}"
                load views --no-definers -- "${to_stages[@]}"
              }

              load_in_place() {
                local i
                {
                  echo 'SET foreign_key_checks = 0;'
                  echo 'DELIMITER ;;'
                  for i in "${!targets[@]}"; do
                    recreate "$i" ';;'
                  done
                } | sql
                load_tables "${to_targets[@]}"
                for i in "${!targets[@]}"; do
                  check_rows "$i" "${targets[i]}"
                done
              }

              create_objects() {
                local i options
                load routines -- "${to_targets[@]}"
                load triggers -- "${to_targets[@]}"
                # A view needs the definers of its functions to have their grants.
                [[ $manage_accounts == false ]] || grant_on_objects
                load views -- "${to_targets[@]}"
                load events -- "${to_targets[@]}"
                for i in "${!targets[@]}"; do
                  options=$(database_options "$i")
                  [[ $options != *'/* READ ONLY = 1 */'* ]] || query "ALTER DATABASE $(name "${targets[i]}") READ ONLY = 1"
                  echo "Restored ${sources[i]} as ${targets[i]}."
                done
              }

              # clean_up STATUS removes what the restore made for itself.
              clean_up() {
                local target tables
                set +e
                [[ -z $loader ]] || kill "$loader" 2>/dev/null
                [[ $locked == true ]] || return 0
                [[ $beside == false ]] || drop_stages
                [[ -z $packet_limit ]] || query "SET GLOBAL max_allowed_packet = $packet_limit"
                (($1 != 0)) || return 0
                if [[ $replacing == true ]]; then
                  echo 'The restore stopped while it replaced the data. Run it again.' >&2
                  return
                fi
                for target in "${targets[@]}"; do
                  drop_trial "$target" 2>/dev/null
                done
                for target in ${created[@]+"${created[@]}"}; do
                  # An application may have started on it meanwhile.
                  tables=$(query 'SHOW TABLES' --database="$target") && [[ -z $tables ]] && query "DROP DATABASE $(name "$target")"
                done
                echo 'The live data is as it was.' >&2
              }

              replace() {
                plan
                take_turn
                prepare
                try_objects
                if [[ $beside == true ]]; then
                  echo 'Loading beside the live data.'
                  load_beside
                  write_swap | sql
                else
                  echo 'Loading in place of the live data.'
                fi
                [[ $manage_accounts == false ]] || restore_accounts
                check_definers
                await_tables

                # From here on, to finish is better than to stop.
                trap '' TERM INT
                replacing=true
                if [[ $beside == true ]]; then
                  swap
                else
                  load_in_place
                fi
                create_objects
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

              await_server listens "${DB_HOST:-}" "${DB_PORT:-}"
              trap 'clean_up $?' EXIT
              trap 'exit 1' TERM INT
              fetch
              replace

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
          # Format 1 names no image. These were the defaults when it was written.
          image: >-
            {{ .Options.image | default (index .ArtifactsIn.dump.KeyValue "image") |
            default (get (dict "mariadb" "mariadb:10.11" "mysql" "mysql:9.6") "mysql") }}
          podTraits: '{{ index .ArtifactsIn.dump.KeyValue "podTraits" }}'
          podOverride:
            containers:
              - name: container
                resources: {requests: {memory: 512Mi}}
          env:
            KANDO_PROFILE: "{{ toJson .Profile }}"
            BACKUP_STEM: >-
              mysql/{{ .Target.Namespace }}/{{ .Target.Name }}/
              {{- dateInZone "20060102T150405.000000000Z" (toDate "2006-01-02T15:04:05.999999999Z07:00" .Time) "UTC" }}
            DUMP_PATH: "{{ .ArtifactsIn.dump.KeyValue.path }}"
            DUMP_SHA256: "{{ .ArtifactsIn.dump.KeyValue.sha256 }}"
            DUMP_SIZE: "{{ .ArtifactsIn.dump.KeyValue.size }}"
            # Format 1 has none of these.
            DUMP_FORMAT: '{{ index .ArtifactsIn.dump.KeyValue "format" }}'
            ACCOUNTS_SHA256: '{{ index .ArtifactsIn.dump.KeyValue "accountsSha256" }}'
            FACTS_SHA256: '{{ index .ArtifactsIn.dump.KeyValue "factsSha256" }}'
            FLAVOR: "mysql"
          command:
            - bash
            - -c
            - |
              # Restores a backup into a new server that lives and ends with this script, and compares it with the backup's facts.
              set -euo pipefail

              # What backup, restore and drill share. FLAVOR is mysql or mariadb.

              export LC_ALL=C
              umask 077
              work=$(mktemp -d)

              # Whatever the server's defaults are, each session reads SQL the same way, and waits a minute for a lock.
              session='SET autocommit = 1, sql_quote_show_create = 1, group_concat_max_len = 1073741824, wait_timeout = 86400'
              session+=", lock_wait_timeout = ${LOCK_SECONDS:-60}"
              if [[ $FLAVOR == mariadb ]]; then
                session+=", sql_mode = NO_AUTO_CREATE_USER, max_statement_time = 0, innodb_strict_mode = 0"
              else
                session+=", sql_mode = 0, max_execution_time = 0 /*!80017 , print_identified_with_as_hex = 1 */"
              fi
              export work session

              fail() {
                printf '%s\n' "$*" >&2
                exit 1
              }

              # connect PROGRAM ARG... runs a client program against the server.
              connect() {
                local address=(--protocol=tcp --host="$DB_HOST" --port="$DB_PORT")
                [[ -z ${DB_SOCKET:-} ]] || address=(--protocol=socket --host=localhost --socket="$DB_SOCKET")
                "$1" "${address[@]}" --user="$DB_USER" --default-character-set=utf8mb4 --max-allowed-packet=1G --skip-force "${@:2}"
              }

              # sql ARG... runs the SQL on stdin. It prints rows with tabs between fields, and escapes tabs and line breaks in them.
              sql() {
                # MariaDB's client would print a statement that fails, with its rows or its password's hash.
                [[ $FLAVOR == mysql ]] || set -- --loose-skip-print-query-on-error "$@"
                connect "$FLAVOR" --batch --skip-column-names --binary-mode --comments --skip-reconnect \
                  --init-command="$session" "$@"
              }

              export -f connect sql

              # query SQL ARG... runs statements. They go through stdin, since they can be longer than an argument may be.
              query() {
                printf '%s\n' "$1" | sql "${@:2}"
              }

              # sql_despite PATTERN ARG... is sql, but passes the statements that fail with one of these error numbers.
              sql_despite() {
                sql --force "${@:2}" 2>"$work/errors" || grep -q '^ERROR' "$work/errors" || return
                ! sed -E "/^ERROR ($1) /d" "$work/errors" | grep '^ERROR' >&2
              }

              # name TEXT prints the text as a name in SQL, and literal TEXT prints it as a string.
              name() {
                printf '%s' "\`${1//\`/\`\`}\`"
              }

              literal() {
                local text=${1//\\/\\\\}
                printf "'%s'" "${text//\'/\'\'}"
              }

              # setting NAME prints a variable of the server, or nothing if it has no such variable.
              setting() {
                query "SHOW GLOBAL VARIABLES WHERE variable_name = '$1'" | cut -f 2
              }

              # lacks DATABASE PRIVILEGE... prints those that the account does not have on the whole database.
              lacks() {
                query 'SHOW GRANTS' --raw | kando mysql lacks -- "$@"
              }

              # is_system DATABASE says whether the server keeps the database for itself.
              is_system() {
                [[ $1 =~ ^(mysql|sys|information_schema|performance_schema|ndbinfo|mysql_innodb_cluster_metadata)$ ]]
              }

              # list_databases prints those that belong to applications, one on a line.
              list_databases() {
                local database
                query 'SHOW DATABASES' | while IFS= read -r database; do
                  # MariaDB lists each folder on its volume, such as lost+found. A restore that was killed leaves the others.
                  if ! is_system "$database" && ! [[ $database =~ ^(#mysql50#.*|davit_restore_[0-9a-f]{16})$ ]]; then
                    printf '%s\n' "$database"
                  fi
                done
              }

              # lines KIND FILE prints the lines of that kind from an index or from facts, without their first field.
              lines() {
                sed -n "s/^$1\t//p" "$2"
              }

              # not_in FILE copies those lines from stdin that the file lacks.
              not_in() {
                grep --text --invert-match --line-regexp --fixed-strings --file="$1" || (($? == 1))
              }

              # refuse_any MESSAGE fails if there are lines on stdin, and shows the first of them.
              refuse_any() {
                local found
                found=$(sed -n -e 's/\t/ /g' -e '1,20s/^/  /p')
                [[ -z $found ]] || fail "$1"$'\n'"$found"
              }

              # describe DATABASE prints facts about all that a database holds, apart from rows.
              describe() {
                sql --database="$1" <<'SQL'
              -- Prints what the current database holds. The server rewrites the text of views and expressions, so that is left out.
              SELECT 'database', DATABASE(), @@collation_database;

              SELECT 'holds', DATABASE(), IF(table_type = 'VIEW', 'VIEW', 'TABLE'), table_name
              FROM information_schema.tables WHERE table_schema = DATABASE() AND table_type NOT LIKE 'TEMPORARY%';

              SELECT 'table', DATABASE(), table_name, table_type, engine, table_collation
              FROM information_schema.tables WHERE table_schema = DATABASE() AND table_type NOT LIKE 'TEMPORARY%';

              SELECT 'column', DATABASE(), table_name, column_name, ordinal_position, column_type, is_nullable, collation_name
              FROM information_schema.columns
              WHERE table_schema = DATABASE() AND CAST(table_name AS BINARY) NOT IN (
                SELECT CAST(table_name AS BINARY) FROM information_schema.views WHERE table_schema = DATABASE());

              SELECT 'index', DATABASE(), table_name, index_name, seq_in_index, column_name, non_unique
              FROM information_schema.statistics WHERE table_schema = DATABASE();

              SELECT 'reference', DATABASE(), table_name, constraint_name, column_name, referenced_table_schema, referenced_table_name
              FROM information_schema.key_column_usage WHERE table_schema = DATABASE() AND referenced_table_name IS NOT NULL;

              SELECT 'partition', DATABASE(), table_name, partition_name, subpartition_name
              FROM information_schema.partitions WHERE table_schema = DATABASE() AND partition_name IS NOT NULL;

              SELECT 'view', DATABASE(), table_name, definer, security_type, check_option
              FROM information_schema.views WHERE table_schema = DATABASE();

              SELECT 'trigger', DATABASE(), trigger_name, event_object_table, action_timing, event_manipulation, action_order, definer
              FROM information_schema.triggers WHERE event_object_schema = DATABASE();

              SELECT 'holds', DATABASE(), SUBSTRING_INDEX(routine_type, ' ', 1), routine_name
              FROM information_schema.routines WHERE routine_schema = DATABASE() AND CAST(routine_schema AS BINARY) = DATABASE();

              SELECT 'routine', DATABASE(), routine_name, routine_type, definer, security_type, sql_mode, database_collation
              FROM information_schema.routines WHERE routine_schema = DATABASE() AND CAST(routine_schema AS BINARY) = DATABASE();

              -- An event that ends may be gone by the time of a restore.
              SELECT 'holds', DATABASE(), 'EVENT', event_name FROM information_schema.events
              WHERE CAST(event_schema AS BINARY) = DATABASE() AND ends IS NULL AND execute_at IS NULL;

              SELECT 'event', DATABASE(), event_name, definer, interval_value, interval_field, status = 'ENABLED', time_zone
              FROM information_schema.events
              WHERE CAST(event_schema AS BINARY) = DATABASE() AND ends IS NULL AND execute_at IS NULL;
              SQL
              }

              # count_rows DATABASE LABEL prints the number of rows in each table, as an index does for the database LABEL.
              count_rows() {
                local label
                label="SET @label = $(literal "$2");"
                {
                  printf '%s\n' "$label"
                  sql --database="$1" --raw <<'SQL'
              -- Prints a query for each table of the current database that keeps rows of its own.
              SELECT CONCAT(
                'SELECT ''rows'', @label, ', QUOTE(table_name), ', COUNT(*) FROM `', REPLACE(table_name, '`', '``'), '`',
                IF(table_type = 'SYSTEM VERSIONED', ' FOR SYSTEM_TIME ALL;', ';'))
              FROM information_schema.tables
              WHERE table_schema = DATABASE() AND table_type IN ('BASE TABLE', 'SYSTEM VERSIONED')
                AND UPPER(engine) NOT IN ('MRG_MYISAM', 'FEDERATED', 'CONNECT', 'SPIDER', 'OQGRAPH', 'SPHINX');
              SQL
                } | sql --database="$1"
              }

              # Reads and chooses accounts. The files hold the hashes of passwords, so nothing here prints them.

              may_read_accounts() {
                local lacking
                lacking=$(lacks mysql SELECT) || exit
                [[ -z $lacking ]]
              }

              # show_accounts prints the statements that make every account and role of the server.
              show_accounts() {
                local account="CONCAT(QUOTE(user), '@', QUOTE(host))" is_role=FALSE
                # MariaDB's roles have no host, and no SHOW CREATE USER.
                [[ $FLAVOR == mysql ]] || is_role="is_role = 'Y'"
                query "
                  SELECT CONCAT('SHOW CREATE USER ', $account, '; SHOW GRANTS FOR ', $account, ';')
                  FROM mysql.user WHERE NOT ($is_role);
                  SELECT CONCAT('SHOW GRANTS FOR ', IF(user = 'PUBLIC', user, QUOTE(user)), ';')
                  FROM mysql.user WHERE $is_role" --raw >"$work/show-accounts.sql"
                # The server does not know an account that was dropped just now, or whose host it has no way to resolve.
                sql_despite '1133|1141|1396' --raw <"$work/show-accounts.sql"
              }

              # choose_accounts FLAG... -- DATABASE NEW_NAME... picks from the accounts on stdin those that the databases need.
              # It writes the files accounts.sql, object-grants.sql and missing in $work.
              choose_accounts() {
                local flags=("$work") database definer given
                while IFS=$'\t' read -r database definer; do
                  printf -v database %b "$database"
                  printf -v definer %b "$definer"
                  for given; do
                    [[ $given != "$database" ]] || flags+=(--definer="$definer")
                  done
                done < <(lines definer "$work/index")
                kando mysql accounts "${flags[@]}" "$@"
              }
              # The restore itself, which the drill runs too.
              #
              #   1. Plan, and take the server's lock on restores.
              #   2. Try each table, routine, trigger and event under another name.
              #   3. Load the tables into a database beside each live one, and count their rows.
              #   4. Add accounts and grants.
              #   5. Swap, in a procedure that the server finishes even if this script is killed.
              #   6. Create routines, triggers, views and events.
              #
              # Before step 5 no live data has changed. Without the right or the room for step 3, step 5 drops the live databases
              # and loads in their place. After a kill at any step, another run starts afresh and removes what this one left.

              # Reads a backup from the store. Format 1 is one dump at $DUMP_PATH. Format 2 is a folder there.

              case ${DUMP_FORMAT:-1} in
                1) dump=$DUMP_PATH ;;
                2) dump=$DUMP_PATH/dump.sql.zst ;;
                *) fail "The backup has the format $DUMP_FORMAT. Restore it with the newer Davit that made it." ;;
              esac
              dump_flags=(--path "$dump" --decompress zstd --sha256 "$DUMP_SHA256" --size "$DUMP_SIZE")

              # fetch verifies all of the backup, and writes the files facts, saved.sql, index and outline.sql in $work.
              fetch() {
                : >"$work/facts"
                : >"$work/saved.sql"
                if [[ $dump != "$DUMP_PATH" ]]; then
                  kando location pull --path "$DUMP_PATH/facts.tsv.zst" --decompress zstd --sha256 "$FACTS_SHA256" "$work/facts"
                  kando location pull --path "$DUMP_PATH/accounts.sql" --sha256 "$ACCOUNTS_SHA256" "$work/saved.sql"
                fi
                kando location pull "${dump_flags[@]}" -- kando mysql index "$work" >/dev/null
              }
              # Decides what a restore replaces, and how. It changes nothing.
              #
              # The database ${sources[i]} of the backup becomes ${targets[i]}. If $beside is true, its tables are loaded into
              # ${stages[i]} first.

              # The array keys has the sources as the index spells them, with escapes.
              choose_sources() {
                local scope wanted=$SOURCE held=() key database
                scope=$(lines scope "$work/facts")
                everything=false
                if [[ $scope == all && -z $SOURCE ]]; then
                  wanted=$DATABASE
                  [[ -n $wanted ]] || everything=true
                fi
                keys=()
                sources=()
                while IFS=$'\t' read -r key _; do
                  printf -v database %b "$key"
                  held+=("$database")
                  if [[ -z $wanted || $wanted == "$database" ]]; then
                    keys+=("$key")
                    sources+=("$database")
                  fi
                done < <(lines database "$work/index")
                ((${#keys[@]} > 0)) || fail "The backup has no database $wanted. Set the option source to one of: ${held[*]}"
              }

              choose_targets() {
                local database target
                ignore_case=$(query "SELECT IF(@@lower_case_table_names, 'true', 'false')")
                targets=()
                stages=()
                for database in "${sources[@]}"; do
                  target=${DATABASE:-$database}
                  [[ $ignore_case == false ]] || target=${target,,}
                  ! is_system "${target,,}" || fail "$target is the server's own. Set the option database to another name."
                  targets+=("$target")
                  stages+=("davit_restore_$(printf %s "$target" | sha256sum | cut -c 1-16)")
                done
                printf '%s\n' "${targets[@]}" | sort | uniq -d | refuse_any 'This server ignores case, and the backup has two of:'
              }

              # The arrays to_targets and to_stages pair each source with its name there, as kando takes them.
              pair_names() {
                local i
                to_targets=()
                to_stages=()
                for i in "${!sources[@]}"; do
                  to_targets+=("${sources[i]}" "${targets[i]}")
                  to_stages+=("${sources[i]}" "${stages[i]}")
                done
              }

              # indexed KIND I prints the index's lines of that kind for source I, without their first two fields.
              indexed() {
                local pattern
                pattern=$(printf '%s\n' "${keys[$2]}" | sed 's|[][\\/.*^$]|\\&|g')
                lines "$1\t$pattern" "$work/index"
              }

              # database_options I prints what follows the name in the source's CREATE DATABASE.
              database_options() {
                printf %b "$(indexed database "$1")"
              }

              check_rights() {
                local rights=(SELECT INSERT CREATE DROP ALTER REFERENCES 'LOCK TABLES' 'CREATE VIEW' TRIGGER EVENT 'CREATE ROUTINE')
                local i lacking
                rights+=('ALTER ROUTINE' EXECUTE)
                beside=true
                [[ $IN_PLACE == false ]] || beside=false
                for i in "${!targets[@]}"; do
                  lacking=$(lacks "${targets[i]}" "${rights[@]}")
                  [[ -z $lacking ]] || fail "The account $DB_USER lacks $lacking on the database ${targets[i]}."
                  lacking=$(lacks "${stages[i]}" "${rights[@]}")
                  [[ -z $lacking ]] || beside=false
                done
              }

              check_writable() {
                local read_only
                read_only=$(setting read_only)
                [[ $read_only == OFF ]] || fail 'The server is read-only, as a replica is. Set the option host to the primary.'
              }

              # A foreign key from another database stays, and the server refuses a parent table that does not fit it.
              check_foreign_keys() {
                local i=$1 together database
                together=$(literal "${targets[i]}")
                if [[ $beside == false ]]; then
                  for database in "${targets[@]}"; do
                    together+=", $(literal "$database")"
                  done
                fi
                indexed type "$i" >"$work/types"
                query "
                  SELECT DISTINCT c.table_name, c.column_name,
                    CONCAT(c.data_type, IF(c.column_type LIKE '% unsigned%', ' unsigned', ''))
                  FROM information_schema.key_column_usage k JOIN information_schema.columns c
                    ON c.table_name = k.referenced_table_name AND c.column_name = k.referenced_column_name
                  WHERE c.table_schema = $(literal "${targets[i]}") AND k.referenced_table_schema = $(literal "${targets[i]}")
                    AND k.table_schema NOT IN ($together)" | not_in "$work/types" |
                  refuse_any "Other databases have foreign keys to these columns of ${targets[i]}, which the backup lacks:"
              }

              plan() {
                local i
                choose_sources
                choose_targets
                pair_names
                check_writable
                check_rights
                for i in "${!targets[@]}"; do
                  check_foreign_keys "$i"
                done
              }
              # Gives the server what the databases need of it: settings, plugins, tablespaces, accounts and grants.
              # All of this adds, and can be repeated.

              # A blob takes twice its size in a dump, so a row that the server stored may be too long for it to load.
              raise_packet_limit() {
                local needed limit
                needed=$(($(lines longest "$work/index") + 4096))
                limit=$(setting max_allowed_packet)
                ((needed > limit)) || return 0
                query "SET GLOBAL max_allowed_packet = $needed" ||
                  fail "The dump has a statement of $needed bytes. Raise the server's max_allowed_packet, which is $limit."
                packet_limit=$limit
              }

              restore_settings() {
                local variable value now others unchosen
                printf '%s\n' "${targets[@]}" >"$work/targets"
                others=$(list_databases | not_in "$work/targets")
                while IFS=$'\t' read -r variable value; do
                  now=$(setting "$variable")
                  [[ $now != "$value" ]] || continue
                  # A setting that lived on the volume comes back if nobody chose another, and no other database depends on it.
                  if [[ -z $others && $manage_accounts == true ]] && grep -q "^persisted"$'\t'"$variable"$'\t' "$work/facts"; then
                    unchosen=$(query "SELECT COUNT(*) FROM performance_schema.variables_info
                      WHERE variable_name = '$variable' AND variable_source = 'COMPILED'")
                    if ((unchosen > 0)); then
                      query "SET PERSIST $variable = $(literal "$value")"
                      echo "Set $variable to $value, as at the backup."
                      continue
                    fi
                  fi
                  echo "The server's $variable is '$now'. At the backup it was '$value'."
                done < <(lines setting "$work/facts")
              }

              install_plugins() {
                local plugin library active
                while IFS=$'\t' read -r plugin library; do
                  grep -q -i -E " (VIA |OR |WITH '|ENGINE=)$plugin\b" "$work/saved.sql" "$work/outline.sql" || continue
                  active=$(query "SELECT COUNT(*) FROM information_schema.plugins WHERE plugin_name = $(literal "$plugin")")
                  ((active > 0)) || query "INSTALL PLUGIN $(name "$plugin") SONAME $(literal "$library")"
                done < <(lines plugin "$work/facts")
              }

              create_tablespaces() {
                local i tablespace
                for i in "${!sources[@]}"; do
                  while IFS= read -r tablespace; do
                    # This fails if the tablespace exists. If it fails for another reason, so does the trial of its table.
                    query "CREATE TABLESPACE $(name "$tablespace")" 2>/dev/null || true
                  done < <(indexed tablespace "$i")
                done
              }

              # plan_accounts writes the statements that the server lacks to accounts.sql and object-grants.sql in $work.
              plan_accounts() {
                local flags=(--existing="$work/server-accounts" --everyone="$everything") partial_revokes version original=0
                show_accounts >"$work/server-accounts"
                partial_revokes=$(setting partial_revokes)
                [[ $partial_revokes != ON ]] || flags+=(--literal-names)
                version=$(setting version)
                [[ $version != 8.* ]] || flags+=(--plain-underscores)
                if [[ ${sources[0]} != "${targets[0]}" && -n $DATABASE ]]; then
                  original=$(query "SELECT COUNT(*) FROM information_schema.schemata WHERE schema_name = $(literal "${sources[0]}")")
                fi
                ((original == 0)) || flags+=(--copy)
                choose_accounts "${flags[@]}" -- "${to_targets[@]}" <"$work/saved.sql"

                if [[ $partial_revokes != ON ]] && grep -q '^REVOKE' "$work/accounts.sql"; then
                  fail 'An account of the backup has a global right less one database. Turn on partial_revokes on the server.'
                fi
                # MySQL 8.2 split this privilege in two.
                if grep -q -w SET_ANY_DEFINER "$work/server-accounts"; then
                  sed -i 's/\([ ,]\)SET_USER_ID\([ ,]\)/\1SET_ANY_DEFINER,ALLOW_NONEXISTENT_DEFINER\2/' "$work/accounts.sql"
                fi
              }

              restore_accounts() {
                plan_accounts
                [[ ! -s $work/missing ]] || echo "The server lacks these accounts, and they are not created: $(cat "$work/missing")."
                sed -n -E -e 's/^CREATE (USER|ROLE) (`([^`]|``)*`(@`([^`]|``)*`)?).*/Creating \2./p' -e '/^(GRANT|REVOKE|SET) /p' \
                  "$work/accounts.sql"
                # A syntax error quotes its statement, which may hold a hash.
                sql <"$work/accounts.sql" 2>&1 | sed "s/ near '.*//" >&2 ||
                  fail 'The accounts cannot be restored. To restore without them, set the option accounts to false.'
                # This shows whether the account may give these grants, while nothing is dropped yet.
                grant_on_objects
              }

              # A server keeps the grants on a table that was dropped, but gives none on a table, column or routine that is not there.
              grant_on_objects() {
                [[ -s $work/object-grants.sql ]] || return 0
                sql_despite '1049|1054|1146|1305' <"$work/object-grants.sql" ||
                  fail 'Grants cannot be restored. To restore without them, set the option accounts to false.'
              }

              # A server takes most objects whose definer it lacks, but no view that calls such a function.
              check_definers() {
                local i definer
                for i in "${!sources[@]}"; do
                  while IFS= read -r definer; do
                    printf 'SHOW GRANTS FOR %b;\n' "$definer" | sql_despite '1044|1142' >/dev/null ||
                      fail "A view calls a function that runs as $definer. Create that account, with EXECUTE on ${targets[i]}."
                  done < <(indexed called "$i")
                done
              }

              prepare() {
                manage_accounts=$ACCOUNTS
                if [[ $manage_accounts == true ]] && ! may_read_accounts; then
                  echo "The account $DB_USER may not read the database mysql, so accounts and grants stay as they are."
                  manage_accounts=false
                fi
                raise_packet_limit
                restore_settings
                install_plugins
                create_tablespaces
              }
              # Puts the tables that were loaded beside the live databases in their place.

              # Finding out now that a table is in use costs nothing. After the first database is replaced, it would.
              await_tables() {
                local target
                for target in "${targets[@]}"; do
                  query "SELECT CONCAT('LOCK TABLES ', $(quoted table_name), ' WRITE;') FROM information_schema.tables
                    WHERE table_schema = DATABASE() AND table_type <> 'VIEW'" --raw --database="$target" >"$work/locks.sql"
                  # Other errors do not count: a table that is damaged may be why this restore runs.
                  if ! sql --database="$target" <"$work/locks.sql" 2>"$work/errors" && grep -q '^ERROR 1205' "$work/errors"; then
                    fail "Another session keeps a table of $target in use. Stop the application first."
                  fi
                done
              }

              # recreate I DELIMITER prints the statements that leave an empty database with the source's options.
              # Unlike DROP PROCEDURE, DROP DATABASE keeps all grants.
              recreate() {
                local target options
                target=$(name "${targets[$1]}")
                options=$(database_options "$1")
                if [[ $FLAVOR == mariadb ]]; then
                  # With a stray file in the database's folder, MariaDB drops all else and then fails. MySQL fails first.
                  echo "BEGIN NOT ATOMIC DECLARE CONTINUE HANDLER FOR 1010 BEGIN END; DROP DATABASE $target; END$2"
                else
                  echo "DROP DATABASE $target$2"
                fi
                echo "CREATE DATABASE IF NOT EXISTS $target$2"
                echo "ALTER DATABASE $target $options$2"
              }

              # quoted COLUMN prints the SQL that quotes the column's value as a name.
              quoted() {
                echo "CONCAT('\`', REPLACE($1, '\`', '\`\`'), '\`')"
              }

              # alter_defaults STAGE DATABASE ACTION prints an ALTER TABLE for each column whose default calls a sequence.
              # Such a default keeps the name of the sequence's database, wherever the sequence moves.
              alter_defaults() {
                query "SELECT CONCAT('ALTER TABLE ', $(literal "$(name "$2")"), '.', $(quoted table_name),
                    ' ALTER COLUMN ', $(quoted column_name), ' ', $3, ';')
                  FROM information_schema.columns WHERE table_schema = DATABASE() AND column_default LIKE '%(\`davit\_restore\_%'
                    AND table_name NOT IN (SELECT table_name FROM information_schema.views WHERE table_schema = DATABASE())" \
                  --raw --database="$1"
              }

              # write_swap prints the procedure that puts the loaded tables in the place of the live ones. No row is copied.
              write_swap() {
                local i default=column_default
                echo 'DELIMITER ;;'
                echo "CREATE PROCEDURE ${stages[0]}.davit_swap() SQL SECURITY INVOKER BEGIN"
                for i in "${!stages[@]}"; do
                  alter_defaults "${stages[i]}" "${stages[i]}" "'DROP DEFAULT'"
                  default="REPLACE($default, '\`${stages[i]}\`', $(literal "$(name "${targets[i]}")"))"
                done
                for i in "${!stages[@]}"; do
                  recreate "$i" ';'
                  query "SELECT CONCAT('RENAME TABLE ', GROUP_CONCAT('${stages[i]}.', $(quoted table_name),
                      ' TO ', $(literal "$(name "${targets[i]}")"), '.', $(quoted table_name)), ';')
                    FROM information_schema.tables WHERE table_schema = DATABASE() AND table_type <> 'VIEW' HAVING COUNT(*) > 0" \
                    --raw --database="${stages[i]}"
                done
                for i in "${!stages[@]}"; do
                  alter_defaults "${stages[i]}" "${targets[i]}" "'SET DEFAULT (', $default, ')'"
                done
                echo 'END;;'
              }

              swap() {
                local setup='SET foreign_key_checks = 0 /*M!100304 , system_versioning_alter_history = KEEP */;'
                [[ -z ${lock[0]:-} ]] || setup+="DO GET_LOCK('davit_swap', 60);"
                query "$setup CALL ${stages[0]}.davit_swap()"
              }

              trial=_davit_trial
              # What clean_up has to undo or say.
              packet_limit=
              loader=
              locked=false
              replacing=false
              created=()

              # hold_lock keeps a session with the lock on restores for as long as its input is open.
              # If the pod vanishes, the server ends the silent session after a minute.
              hold_lock() {
                {
                  echo "SET wait_timeout = 60; SELECT GET_LOCK('davit_restore', 86400);"
                  # A killed restore may have left the server in its swap.
                  echo "SELECT GET_LOCK('davit_swap', 86400); DO RELEASE_LOCK('davit_swap');"
                  while read -r -t 10 || (($? > 128)); do
                    echo 'DO 1;'
                  done
                } | sql --unbuffered
              }

              take_turn() {
                local galera holder answer
                # Galera has no named locks.
                galera=$(setting wsrep_on)
                if [[ $galera != ON ]]; then
                  holder=$(query "SELECT IS_USED_LOCK('davit_restore')")
                  [[ $holder == NULL ]] || echo "Waiting for the restore that the server's connection $holder runs."
                  coproc lock { hold_lock; }
                  for _ in restore swap; do
                    read -r answer <&"${lock[0]}" || answer=
                    [[ $answer == 1 ]] || fail 'Another restore runs on this server.'
                  done
                fi
                locked=true
              }

              # load PART ARG... loads a part of the dump other than its rows.
              load() {
                kando mysql extract --ignore-case="$ignore_case" "$@" <"$work/outline.sql" | sql
              }

              # load_tables DATABASE NAME... runs in the background, so that a signal need not wait for it.
              load_tables() {
                kando location pull "${dump_flags[@]}" -- bash -eo pipefail -c 'kando mysql extract tables -- "$@" | sql' load "$@" &
                loader=$!
                wait "$!"
                loader=
              }

              # check_rows I DATABASE fails unless the database has as many rows as the dump has for source I.
              check_rows() {
                count_rows "$2" '' | cut -f 3- >"$work/counted"
                indexed rows "$1" | not_in "$work/counted" |
                  refuse_any "These tables of ${sources[$1]} were not loaded with the dump's number of rows:"
              }

              drop_trial() {
                query "DROP TABLE IF EXISTS $trial; DROP VIEW IF EXISTS $trial; DROP EVENT IF EXISTS $trial;
                  DROP PROCEDURE IF EXISTS $trial; DROP FUNCTION IF EXISTS $(name "$1").$trial;
                  /*!90200 DROP LIBRARY IF EXISTS $trial */" --database="$1"
              }

              try_objects() {
                local i exists
                for i in "${!targets[@]}"; do
                  exists=$(query "SELECT COUNT(*) FROM information_schema.schemata
                    WHERE CAST(schema_name AS BINARY) = $(literal "${targets[i]}")")
                  if ((exists == 0)); then
                    query "CREATE DATABASE $(name "${targets[i]}") $(database_options "$i")"
                    created+=("${targets[i]}")
                  fi
                  drop_trial "${targets[i]}"
                done
                load trial -- "${to_targets[@]}" || {
                  for i in "${!targets[@]}"; do
                    indexed definer "$i"
                  done | sort -u | sed 's/^/Something in the backup runs as /' >&2
                  fail "The account $DB_USER cannot create all that the backup holds on this server."
                }
                if grep -q 'system_versioning_insert_history=1' "$work/outline.sql"; then
                  query "CREATE OR REPLACE TABLE $trial (n INT) WITH SYSTEM VERSIONING; SET system_versioning_insert_history = 1;
                    INSERT INTO $trial (n, row_start, row_end) VALUES (1, '2001-01-01', '2002-01-01')" --database="${targets[0]}" ||
                    fail "The account $DB_USER may not write the history of a table."
                fi
                for i in "${!targets[@]}"; do
                  drop_trial "${targets[i]}"
                done
              }

              drop_stages() {
                local stage
                for stage in "${stages[@]}"; do
                  query "SET foreign_key_checks = 0; DROP DATABASE IF EXISTS $stage"
                done
              }

              load_beside() {
                local i
                drop_stages
                for i in "${!stages[@]}"; do
                  query "CREATE DATABASE ${stages[i]} $(database_options "$i")"
                done
                load_tables "${to_stages[@]}"
                for i in "${!stages[@]}"; do
                  check_rows "$i" "${stages[i]}"
                done
                # These cannot move to another database, so this only shows that they can be made.
                load routines --no-definers -- "${to_stages[@]}"
                load views --no-definers -- "${to_stages[@]}"
              }

              load_in_place() {
                local i
                {
                  echo 'SET foreign_key_checks = 0;'
                  echo 'DELIMITER ;;'
                  for i in "${!targets[@]}"; do
                    recreate "$i" ';;'
                  done
                } | sql
                load_tables "${to_targets[@]}"
                for i in "${!targets[@]}"; do
                  check_rows "$i" "${targets[i]}"
                done
              }

              create_objects() {
                local i options
                load routines -- "${to_targets[@]}"
                load triggers -- "${to_targets[@]}"
                # A view needs the definers of its functions to have their grants.
                [[ $manage_accounts == false ]] || grant_on_objects
                load views -- "${to_targets[@]}"
                load events -- "${to_targets[@]}"
                for i in "${!targets[@]}"; do
                  options=$(database_options "$i")
                  [[ $options != *'/* READ ONLY = 1 */'* ]] || query "ALTER DATABASE $(name "${targets[i]}") READ ONLY = 1"
                  echo "Restored ${sources[i]} as ${targets[i]}."
                done
              }

              # clean_up STATUS removes what the restore made for itself.
              clean_up() {
                local target tables
                set +e
                [[ -z $loader ]] || kill "$loader" 2>/dev/null
                [[ $locked == true ]] || return 0
                [[ $beside == false ]] || drop_stages
                [[ -z $packet_limit ]] || query "SET GLOBAL max_allowed_packet = $packet_limit"
                (($1 != 0)) || return 0
                if [[ $replacing == true ]]; then
                  echo 'The restore stopped while it replaced the data. Run it again.' >&2
                  return
                fi
                for target in "${targets[@]}"; do
                  drop_trial "$target" 2>/dev/null
                done
                for target in ${created[@]+"${created[@]}"}; do
                  # An application may have started on it meanwhile.
                  tables=$(query 'SHOW TABLES' --database="$target") && [[ -z $tables ]] && query "DROP DATABASE $(name "$target")"
                done
                echo 'The live data is as it was.' >&2
              }

              replace() {
                plan
                take_turn
                prepare
                try_objects
                if [[ $beside == true ]]; then
                  echo 'Loading beside the live data.'
                  load_beside
                  write_swap | sql
                else
                  echo 'Loading in place of the live data.'
                fi
                [[ $manage_accounts == false ]] || restore_accounts
                check_definers
                await_tables

                # From here on, to finish is better than to stop.
                trap '' TERM INT
                replacing=true
                if [[ $beside == true ]]; then
                  swap
                else
                  load_in_place
                fi
                create_objects
              }

              export DB_SOCKET=$work/socket DB_HOST='' DB_PORT='' DB_USER=root MYSQL_PWD=''
              DATABASE=
              SOURCE=
              ACCOUNTS=true
              IN_PLACE=false
              server=

              # start_server starts a server that listens only on a socket in $work. It runs no event, and loads no engine that
              # could reach another server.
              start_server() {
                local flags=(--no-defaults --datadir="$work/data" --tmpdir="$work" --innodb-flush-log-at-trx-commit=0) variable value
                ((EUID != 0)) || flags+=(--user=root)
                while IFS=$'\t' read -r variable value; do
                  case $variable in
                    lower_case_table_names | innodb_page_size | partial_revokes) flags+=("--$variable=$value") ;;
                  esac
                done < <(lines setting "$work/facts")

                local program=mysqld install
                if [[ $FLAVOR == mariadb ]]; then
                  program=mariadbd
                  install=$(command -v mariadb-install-db) || fail 'The image has no server. Set the option image.'
                  "$install" "${flags[@]}" --basedir="${install%/*/*}" --auth-root-authentication-method=normal --skip-test-db \
                    --skip-name-resolve >"$work/server.log" 2>&1 || fail "$(cat "$work/server.log")"
                else
                  flags+=(--secure-file-priv=NULL)
                  mysqld "${flags[@]}" --initialize-insecure >"$work/server.log" 2>&1 || fail "$(cat "$work/server.log")"
                  flags+=(--loose-mysqlx=OFF --loose-mysql-native-password=ON)
                fi
                "$program" "${flags[@]}" --socket="$DB_SOCKET" --pid-file="$work/pid" --skip-networking --skip-log-bin \
                  --event-scheduler=OFF --performance-schema=OFF --max-allowed-packet=1G >"$work/server.log" 2>&1 &
                server=$!
                until query 'DO 1' 2>/dev/null; do
                  kill -0 "$server" 2>/dev/null || fail "$(cat "$work/server.log")"
                  sleep 0.2
                done
              }

              # The vendors' images load the time zones when they set up a server.
              load_time_zones() {
                local zone program=mysql_tzinfo_to_sql
                [[ $FLAVOR == mysql ]] || program=mariadb-tzinfo-to-sql
                lines zone "$work/index" | cut -f 2 | sort -u | while IFS= read -r zone; do
                  if [[ -f /usr/share/zoneinfo/$zone ]]; then
                    "$program" "/usr/share/zoneinfo/$zone" "$zone" | sql --database=mysql
                  fi
                done
              }

              # A backup of format 1 has no accounts, and one by an application's account has no others.
              create_definers() {
                local definer kind
                lines called "$work/index" | cut -f 2 | sort -u | while IFS= read -r definer; do
                  printf -v definer %b "$definer"
                  kind=ROLE
                  [[ $definer != *@* ]] || kind=USER
                  grep -q -F "CREATE $kind $definer" "$work/saved.sql" ||
                    query "CREATE $kind IF NOT EXISTS $definer; GRANT EXECUTE ON *.* TO $definer"
                done
              }

              compare() {
                local target
                for target in "${targets[@]}"; do
                  describe "$target"
                  count_rows "$target" "$target"
                done >"$work/found"
                sed -E '/^(scope|setting|persisted|plugin)\t/d' "$work/facts" | not_in "$work/found" |
                  refuse_any 'These facts held at the backup, and do not hold after the restore:'
                plan_accounts
                sed 's/ IDENTIFIED .*//' "$work/accounts.sql" | refuse_any 'The restored server lacks these accounts and grants:'
              }

              stop_server() {
                [[ -z $loader ]] || kill "$loader" 2>/dev/null || true
                [[ -z $server ]] || kill -KILL "$server" 2>/dev/null || true
              }

              trap stop_server EXIT
              trap 'exit 1' TERM INT
              fetch
              start_server
              load_time_zones
              create_definers
              started=$SECONDS
              replace
              seconds=$((SECONDS - started))
              compare

              rows=0
              while IFS= read -r count; do
                rows=$((rows + count))
              done < <(lines rows "$work/found" | cut -f 3)
              echo "The restore took $seconds seconds, and brought back $rows rows."
              kando output rows "$rows"
              kando output seconds "$seconds"

  delete:
    inputArtifactNames: [dump]
    phases:
      - name: delete
        func: LocationDelete
        args:
          # LocationDelete drops a first segment that is the bucket's name, even if that is "mysql".
          artifact: "{{ .Profile.Location.Bucket }}/{{ .ArtifactsIn.dump.KeyValue.path }}"

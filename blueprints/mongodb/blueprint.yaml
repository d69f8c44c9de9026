# Generated from blueprints/src/mongodb by make generate.
# Backs up, restores, drills and deletes all databases of a MongoDB server or replica set, with its users and roles.
apiVersion: cr.kanister.io/v1alpha1
kind: Blueprint
metadata:
  name: mongodb
actions:
  backup:
    exclusive: true
    options:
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
        description: The key that holds the password, if the set gives the Secret `mongodb`. Unset, `password`.
      image:
        description: An image with the client programs. Unset, that of the target's server.
      uriOptions:
        description: More options of the connection string, such as `tls=true&authSource=ops`.
    secretNames: [mongodb]
    outputArtifacts:
      dump:
        keyValue:
          format: "1"
          path: "{{ .Phases.dump.Output.path }}"
          sha256: "{{ .Phases.dump.Output.sha256 }}"
          size: "{{ .Phases.dump.Output.size }}"
          factsPath: "{{ .Phases.dump.Output.factsPath }}"
          factsSha256: "{{ .Phases.dump.Output.factsSha256 }}"
          image: "{{ .Servers.mongodb.Image }}"
          podTraits: "{{ .Target.PodTraits }}"
    phases:
      - name: dump
        func: KubeTask
        # An election or a renamed collection ends a dump. Another try writes the same objects again.
        retry: {limit: 2, backoff: 10s}
        args:
          namespace: "{{ .Target.Namespace }}"
          injectKando: true
          restricted: true
          image: "{{ .Servers.mongodb.Image }}"
          env:
            KANDO_PROFILE: "{{ toJson .Profile }}"
            BACKUP_STEM: >-
              mongodb/{{ .Target.Namespace }}/{{ .Target.Name }}/
              {{- dateInZone "20060102T150405.000000000Z" (toDate "2006-01-02T15:04:05.999999999Z07:00" .Time) "UTC" }}
            DB_HOST: "{{ .Servers.mongodb.Host }}"
            DB_PORT: "{{ .Servers.mongodb.Port }}"
            DB_USER: "{{ .Servers.mongodb.User }}"
            DB_PASSWORD: "{{ .Servers.mongodb.Password }}"
            URI_OPTIONS: "{{ .Options.uriOptions }}"
          command:
            - bash
            - -c
            - |
              # Stores an archive of all databases, and the facts that a restore of it is compared with.
              set -euo pipefail

              umask 077
              work=$(mktemp -d)
              cd "$work" || exit

              fail() {
                printf '%s\n' "$*" >&2
                exit 1
              }

              for program in mongosh mongodump mongorestore; do
                command -v "$program" >/dev/null || fail "The image has no $program. Set the option image."
              done

              cat >steps.js <<'JS'
              const fs = require('fs');
              const env = process.env;

              const readJSON = (file) => JSON.parse(fs.readFileSync(file, 'utf8'));
              const writeJSON = (file, value) => fs.writeFileSync(file, JSON.stringify(value));

              function refuse(problem, items) {
                if (items.length > 0) {
                  throw new Error(`${problem}: ${items.slice(0, 10).join('; ')}${items.length > 10 ? '; and more' : ''}.`);
                }
              }

              // uriOf returns a connection string. The option uriOptions wins over the options that are given here.
              function uriOf(hosts, options) {
                const escape = (text) => encodeURIComponent(text).replace(/[!'()*]/g, (c) => `%${c.charCodeAt(0).toString(16)}`);
                const login = env.DB_PASSWORD ? `${escape(env.DB_USER || 'root')}:${escape(env.DB_PASSWORD)}@` : '';
                const all = [...Object.entries({ appName: 'davit', ...options }), ...new URLSearchParams(env.URI_OPTIONS)];
                const query = [...new Map(all)].map(([name, value]) => `${name}=${escape(value)}`);
                return `mongodb://${login}${hosts.join(',')}/?${query.join('&')}`;
              }

              const givenHost = () => `${env.DB_HOST.includes(':') ? `[${env.DB_HOST}]` : env.DB_HOST}:${env.DB_PORT}`;
              const connectTo = (uri) => new Mongo(uri).getDB('admin');

              // open connects to the primary. It writes tools.yaml, from which mongodump and mongorestore read the same login.
              function open() {
                let uri = uriOf([givenHost()], { directConnection: true, serverSelectionTimeoutMS: 30000 });
                let admin = connectTo(uri);
                const hello = admin.runCommand({ isMaster: 1 });
                const members = [...(hello.hosts ?? []), ...(hello.passives ?? [])];
                // A Service may lead to another member each time. A lone member may know itself only as localhost.
                if (members.length > 1) {
                  uri = uriOf(members, { replicaSet: hello.setName });
                  admin = connectTo(uri);
                } else if (!hello.ismaster) {
                  throw new Error(`${env.DB_HOST} is no primary, and knows of none. Initiate its replica set.`);
                }
                const isShard = () => admin.getCollection('system.version').findOne({ _id: 'shardIdentity' }) !== null;
                if (hello.msg === 'isdbgrid' || hello.configsvr || isShard()) {
                  throw new Error(`${env.DB_HOST} is part of a sharded cluster, of which mongodump takes no consistent copy.`);
                }
                writeJSON('tools.yaml', { uri });
                const version = admin.runCommand({ buildInfo: 1 }).versionArray.slice(0, 2);
                return { admin, version, isReplicaSet: Boolean(hello.setName) };
              }

              // databasesOf fails for an account that may not see all of them, where mongodump would leave those out.
              function databasesOf(admin) {
                const listed = admin.runCommand({ listDatabases: 1, nameOnly: true, authorizedDatabases: false });
                const names = listed.databases.map(({ name }) => name).filter((name) => name !== 'local' && name !== 'config');
                return names.map((name) => admin.getSiblingDB(name));
              }

              const collectionsOf = (database) => database.getCollectionInfos().filter(({ name }) => !name.startsWith('system.'));

              // canonical returns the same text whatever the order of the fields.
              function canonical(value) {
                const sorted = (_, part) =>
                  part?.constructor?.name === 'Object' ? Object.fromEntries(Object.entries(part).sort()) : part;
                return JSON.stringify(JSON.parse(EJSON.stringify(value)), sorted);
              }

              // describe returns the definition of each collection, view, index, user and role, by its name. It holds no password.
              function describe(admin) {
                const definitions = {};
                for (const database of databasesOf(admin)) {
                  for (const { name, type, options } of collectionsOf(database)) {
                    const namespace = `${database.getName()}.${name}`;
                    definitions[`${type} ${namespace}`] = canonical(options);
                    const indexes = type === 'view' ? [] : database.getCollection(name).getIndexes();
                    for (const { v, ns, background, key, ...index } of indexes) {
                      definitions[`index ${index.name} of ${namespace}`] = canonical({ ...index, key: Object.entries(key) });
                    }
                  }
                }
                for (const kind of ['user', 'role']) {
                  for (const { _id, roles, privileges } of admin.getCollection(`system.${kind}s`).find().toArray()) {
                    definitions[`${kind} ${_id}`] = canonical({ roles, privileges: privileges ?? [] });
                  }
                }
                return definitions;
              }
              JS

              mkdir -p .mongodb/mongosh
              echo '{"enableTelemetry": false}' >.mongodb/mongosh/config

              # step CALL runs a function of steps.js. With --quiet, mongosh looks for no update.
              step() {
                { cat steps.js; echo "try { $1 } catch (error) { console.error(error.message); quit(1) }"; } >step.js
                HOME=$work mongosh --nodb --norc --quiet --file step.js
              }

              cat >>steps.js <<'JS'
              const oplogOf = (admin) => admin.getSiblingDB('local').getCollection('oplog.rs');

              function beforeDump() {
                const { admin, isReplicaSet } = open();
                const start = isReplicaSet ? oplogOf(admin).find().sort({ $natural: -1 }).limit(1).next().ts : null;
                writeJSON('before.json', { definitions: describe(admin), start: EJSON.stringify(start) });
                fs.writeFileSync('flags', isReplicaSet ? '--oplog\n' : '');
              }

              // writtenSince returns the namespaces that the oplog has changed. That of a command, such as drop, is DATABASE.$cmd.
              function writtenSince(admin, start) {
                const since = { ts: { $gt: start } };
                return new Set([...oplogOf(admin).distinct('ns', since), ...oplogOf(admin).distinct('o.applyOps.ns', since)]);
              }

              // afterDump writes the facts that a restore is compared with. What changed during the dump is not among them.
              function afterDump() {
                const { admin, version, isReplicaSet } = open();
                const before = readJSON('before.json');
                const written = isReplicaSet ? writtenSince(admin, EJSON.parse(before.start)) : new Set();
                const lines = fs.readFileSync('dump.log', 'utf8').matchAll(/done dumping `?([^]*?)`? \((\d+) documents?\)\n/g);
                const dumped = new Map([...lines].map(([, namespace, count]) => [namespace, Number(count)]));

                const facts = { version, isReplicaSet, definitions: {}, counts: {} };
                const omitted = [];
                for (const [name, definition] of Object.entries(describe(admin))) {
                  if (before.definitions[name] !== definition) {
                    continue;
                  }
                  facts.definitions[name] = definition;
                  const [, namespace, database] = name.match(/^collection (([^.]*)\.[^]*)/) ?? [];
                  if (!namespace || written.has(namespace) || written.has(`${database}.$cmd`)) {
                    continue;
                  }
                  if (!dumped.has(namespace)) {
                    omitted.push(namespace);
                  }
                  facts.counts[namespace] = dumped.get(namespace);
                }
                refuse('mongodump has left out', omitted);
                writeJSON('facts.json', facts);
              }
              JS

              path=$BACKUP_STEM/dump.archive.gz
              facts_path=$BACKUP_STEM/facts.json

              step 'beforeDump()'
              mapfile -t flags <flags
              # The object is what mongodump --gzip would write, but kando compresses faster.
              kando location push --path "$path" --compress gzip --sha256-output sha256 --size-output size -- \
                bash -o pipefail -c '{ mongodump --config=tools.yaml --archive "$@" 2>&1 >&3 | tee dump.log >&2; } 3>&1' \
                mongodump "${flags[@]}"
              step 'afterDump()'
              kando location push --path "$facts_path" --sha256-output factsSha256 facts.json
              kando output -- path "$path"
              kando output -- factsPath "$facts_path"

  restore:
    exclusive: true
    options:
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
        description: The key that holds the password, if the set gives the Secret `mongodb`. Unset, `password`.
      image:
        description: An image with the client programs. Unset, that of the target's server.
      uriOptions:
        description: More options of the connection string, such as `tls=true&authSource=ops`.
      waitSeconds:
        description: How long to wait for a server that is still starting.
        type: integer
        default: "0"
    secretNames: [mongodb]
    inputArtifactNames: [dump]
    phases:
      - name: restore
        func: KubeTask
        args:
          namespace: "{{ .Target.Namespace }}"
          injectKando: true
          restricted: true
          image: "{{ .Servers.mongodb.Image }}"
          env:
            DB_HOST: "{{ .Servers.mongodb.Host }}"
            DB_PORT: "{{ .Servers.mongodb.Port }}"
            DB_USER: "{{ .Servers.mongodb.User }}"
            DB_PASSWORD: "{{ .Servers.mongodb.Password }}"
            URI_OPTIONS: "{{ .Options.uriOptions }}"
            KANDO_PROFILE: "{{ toJson .Profile }}"
            DUMP_FORMAT: "{{ .ArtifactsIn.dump.KeyValue.format }}"
            DUMP_PATH: "{{ .ArtifactsIn.dump.KeyValue.path }}"
            DUMP_SHA256: "{{ .ArtifactsIn.dump.KeyValue.sha256 }}"
            DUMP_SIZE: "{{ .ArtifactsIn.dump.KeyValue.size }}"
            FACTS_PATH: "{{ .ArtifactsIn.dump.KeyValue.factsPath }}"
            FACTS_SHA256: "{{ .ArtifactsIn.dump.KeyValue.factsSha256 }}"
            WAIT_SECONDS: "{{ .Options.waitSeconds }}"
          command:
            - bash
            - -c
            - |
              # Replaces all databases of the server with those of a backup.
              set -euo pipefail

              umask 077
              work=$(mktemp -d)
              cd "$work" || exit

              fail() {
                printf '%s\n' "$*" >&2
                exit 1
              }

              for program in mongosh mongodump mongorestore; do
                command -v "$program" >/dev/null || fail "The image has no $program. Set the option image."
              done

              cat >steps.js <<'JS'
              const fs = require('fs');
              const env = process.env;

              const readJSON = (file) => JSON.parse(fs.readFileSync(file, 'utf8'));
              const writeJSON = (file, value) => fs.writeFileSync(file, JSON.stringify(value));

              function refuse(problem, items) {
                if (items.length > 0) {
                  throw new Error(`${problem}: ${items.slice(0, 10).join('; ')}${items.length > 10 ? '; and more' : ''}.`);
                }
              }

              // uriOf returns a connection string. The option uriOptions wins over the options that are given here.
              function uriOf(hosts, options) {
                const escape = (text) => encodeURIComponent(text).replace(/[!'()*]/g, (c) => `%${c.charCodeAt(0).toString(16)}`);
                const login = env.DB_PASSWORD ? `${escape(env.DB_USER || 'root')}:${escape(env.DB_PASSWORD)}@` : '';
                const all = [...Object.entries({ appName: 'davit', ...options }), ...new URLSearchParams(env.URI_OPTIONS)];
                const query = [...new Map(all)].map(([name, value]) => `${name}=${escape(value)}`);
                return `mongodb://${login}${hosts.join(',')}/?${query.join('&')}`;
              }

              const givenHost = () => `${env.DB_HOST.includes(':') ? `[${env.DB_HOST}]` : env.DB_HOST}:${env.DB_PORT}`;
              const connectTo = (uri) => new Mongo(uri).getDB('admin');

              // open connects to the primary. It writes tools.yaml, from which mongodump and mongorestore read the same login.
              function open() {
                let uri = uriOf([givenHost()], { directConnection: true, serverSelectionTimeoutMS: 30000 });
                let admin = connectTo(uri);
                const hello = admin.runCommand({ isMaster: 1 });
                const members = [...(hello.hosts ?? []), ...(hello.passives ?? [])];
                // A Service may lead to another member each time. A lone member may know itself only as localhost.
                if (members.length > 1) {
                  uri = uriOf(members, { replicaSet: hello.setName });
                  admin = connectTo(uri);
                } else if (!hello.ismaster) {
                  throw new Error(`${env.DB_HOST} is no primary, and knows of none. Initiate its replica set.`);
                }
                const isShard = () => admin.getCollection('system.version').findOne({ _id: 'shardIdentity' }) !== null;
                if (hello.msg === 'isdbgrid' || hello.configsvr || isShard()) {
                  throw new Error(`${env.DB_HOST} is part of a sharded cluster, of which mongodump takes no consistent copy.`);
                }
                writeJSON('tools.yaml', { uri });
                const version = admin.runCommand({ buildInfo: 1 }).versionArray.slice(0, 2);
                return { admin, version, isReplicaSet: Boolean(hello.setName) };
              }

              // databasesOf fails for an account that may not see all of them, where mongodump would leave those out.
              function databasesOf(admin) {
                const listed = admin.runCommand({ listDatabases: 1, nameOnly: true, authorizedDatabases: false });
                const names = listed.databases.map(({ name }) => name).filter((name) => name !== 'local' && name !== 'config');
                return names.map((name) => admin.getSiblingDB(name));
              }

              const collectionsOf = (database) => database.getCollectionInfos().filter(({ name }) => !name.startsWith('system.'));

              // canonical returns the same text whatever the order of the fields.
              function canonical(value) {
                const sorted = (_, part) =>
                  part?.constructor?.name === 'Object' ? Object.fromEntries(Object.entries(part).sort()) : part;
                return JSON.stringify(JSON.parse(EJSON.stringify(value)), sorted);
              }

              // describe returns the definition of each collection, view, index, user and role, by its name. It holds no password.
              function describe(admin) {
                const definitions = {};
                for (const database of databasesOf(admin)) {
                  for (const { name, type, options } of collectionsOf(database)) {
                    const namespace = `${database.getName()}.${name}`;
                    definitions[`${type} ${namespace}`] = canonical(options);
                    const indexes = type === 'view' ? [] : database.getCollection(name).getIndexes();
                    for (const { v, ns, background, key, ...index } of indexes) {
                      definitions[`index ${index.name} of ${namespace}`] = canonical({ ...index, key: Object.entries(key) });
                    }
                  }
                }
                for (const kind of ['user', 'role']) {
                  for (const { _id, roles, privileges } of admin.getCollection(`system.${kind}s`).find().toArray()) {
                    definitions[`${kind} ${_id}`] = canonical({ roles, privileges: privileges ?? [] });
                  }
                }
                return definitions;
              }
              JS

              mkdir -p .mongodb/mongosh
              echo '{"enableTelemetry": false}' >.mongodb/mongosh/config

              # step CALL runs a function of steps.js. With --quiet, mongosh looks for no update.
              step() {
                { cat steps.js; echo "try { $1 } catch (error) { console.error(error.message); quit(1) }"; } >step.js
                HOME=$work mongosh --nodb --norc --quiet --file step.js
              }
              cat >>steps.js <<'JS'
              // The roles root, and restore with dbAdminAnyDatabase, have these on every database.
              const neededActions = ['dropDatabase', 'createCollection', 'createIndex', 'insert', 'bypassDocumentValidation',
                'createUser', 'createRole', 'listIndexes'];

              function checkRights(admin) {
                const { authInfo } = admin.runCommand({ connectionStatus: 1, showPrivileges: true });
                // A server that demands a login has refused this client by now.
                if (authInfo.authenticatedUsers.length === 0) {
                  return;
                }
                const everywhere = authInfo.authenticatedUserPrivileges
                  .filter(({ resource }) => resource.anyResource || (resource.db === '' && resource.collection === ''))
                  .flatMap(({ actions }) => actions);
                const lacking = everywhere.includes('anyAction') ? [] : neededActions.filter((name) => !everywhere.includes(name));
                refuse('Use an account with the role root. This one lacks, on some databases', lacking);
              }

              // clear drops all data, once nothing is known that would stop the restore. Users and roles stay.
              function clear() {
                const { admin, version } = open();
                const facts = readJSON('facts.json');
                const [major, minor] = facts.version;
                if (version[0] < major || (version[0] === major && version[1] < minor)) {
                  throw new Error(`The backup is from MongoDB ${major}.${minor}, and the server is ${version.join('.')}. Upgrade it.`);
                }
                const databases = databasesOf(admin);
                checkRights(admin);
                fs.writeFileSync('flags', facts.isReplicaSet ? '--oplogReplay\n' : '');
                for (const database of databases) {
                  if (database.getName() !== 'admin') {
                    database.dropDatabase();
                  }
                }
                for (const { name } of collectionsOf(admin)) {
                  admin.getCollection(name).drop();
                }
              }

              // compare fails unless the server has all that the backup had. On a real server, accounts that were there have kept
              // their roles, and documents may expire at once. So only a drill compares those.
              function compare({ isDrill }) {
                const { admin, version } = open();
                const facts = readJSON('facts.json');
                const found = describe(admin);
                const names = Object.keys(facts.definitions);
                refuse('The restored server lacks', names.filter((name) => !(name in found)));

                // A newer server fills in other defaults.
                const comparable = (name) => `${version}` === `${facts.version}` && (isDrill || !/^(user|role) /.test(name));
                const changed = names.filter((name) => comparable(name) && found[name] !== facts.definitions[name]);
                refuse('These differ from the backup', changed.map((name) => `${name} is ${found[name]}`));
                if (!isDrill) {
                  return;
                }
                const miscounted = [];
                let total = 0;
                for (const [namespace, want] of Object.entries(facts.counts)) {
                  const [, database, collection] = namespace.match(/^([^.]*)\.([^]*)/);
                  const count = admin.getSiblingDB(database).getCollection(collection).countDocuments();
                  if (count !== want) {
                    miscounted.push(`${namespace} has ${count}, not ${want}`);
                  }
                  total += count;
                }
                refuse('The counts of documents differ from the backup', miscounted);
                fs.writeFileSync('documents', `${total}`);
              }
              JS

              # fetch copies the backup to this pod, so that no fault of the store can end a restore that has begun.
              fetch() {
                [[ $DUMP_FORMAT == 1 ]] || fail "The backup has the format $DUMP_FORMAT, which needs a newer Blueprint."
                kando location pull --path "$FACTS_PATH" --sha256 "$FACTS_SHA256" facts.json
                kando location pull --path "$DUMP_PATH" --sha256 "$DUMP_SHA256" --size "$DUMP_SIZE" dump.archive.gz
              }

              # load replaces the server's data. Without --drop, mongorestore adds the users and roles that the server lacks,
              # and leaves the others and their passwords alone. It skips a second copy of a document, which the oplog then mends.
              load() {
                local flags options=(--config=tools.yaml --gzip --archive=dump.archive.gz --bypassDocumentValidation)
                step 'open()'
                mongorestore "${options[@]}" --dryRun
                step 'clear()'
                mapfile -t flags <flags
                mongorestore "${options[@]}" "${flags[@]}"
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

              await_server listens "$DB_HOST" "$DB_PORT"
              fetch
              load
              step 'compare({ isDrill: false })'

  # Restores into a server that lives and ends with its pod. It gets no login to the real one.
  drill:
    options:
      image:
        description: An image with the server's programs. Unset, the backup's.
    inputArtifactNames: [dump]
    phases:
      - name: drill
        func: KubeTask
        args:
          namespace: "{{ .Target.Namespace }}"
          injectKando: true
          restricted: true
          image: "{{ .Options.image | default .ArtifactsIn.dump.KeyValue.image }}"
          podTraits: "{{ .ArtifactsIn.dump.KeyValue.podTraits }}"
          podOverride:
            containers:
              - name: container
                resources: {requests: {memory: 768Mi}}
          env:
            KANDO_PROFILE: "{{ toJson .Profile }}"
            DUMP_FORMAT: "{{ .ArtifactsIn.dump.KeyValue.format }}"
            DUMP_PATH: "{{ .ArtifactsIn.dump.KeyValue.path }}"
            DUMP_SHA256: "{{ .ArtifactsIn.dump.KeyValue.sha256 }}"
            DUMP_SIZE: "{{ .ArtifactsIn.dump.KeyValue.size }}"
            FACTS_PATH: "{{ .ArtifactsIn.dump.KeyValue.factsPath }}"
            FACTS_SHA256: "{{ .ArtifactsIn.dump.KeyValue.factsSha256 }}"
          command:
            - bash
            - -c
            - |
              # Restores a backup into a server that lives and ends with this script, and compares it with the backup's facts.
              set -euo pipefail

              umask 077
              work=$(mktemp -d)
              cd "$work" || exit

              fail() {
                printf '%s\n' "$*" >&2
                exit 1
              }

              for program in mongosh mongodump mongorestore; do
                command -v "$program" >/dev/null || fail "The image has no $program. Set the option image."
              done

              cat >steps.js <<'JS'
              const fs = require('fs');
              const env = process.env;

              const readJSON = (file) => JSON.parse(fs.readFileSync(file, 'utf8'));
              const writeJSON = (file, value) => fs.writeFileSync(file, JSON.stringify(value));

              function refuse(problem, items) {
                if (items.length > 0) {
                  throw new Error(`${problem}: ${items.slice(0, 10).join('; ')}${items.length > 10 ? '; and more' : ''}.`);
                }
              }

              // uriOf returns a connection string. The option uriOptions wins over the options that are given here.
              function uriOf(hosts, options) {
                const escape = (text) => encodeURIComponent(text).replace(/[!'()*]/g, (c) => `%${c.charCodeAt(0).toString(16)}`);
                const login = env.DB_PASSWORD ? `${escape(env.DB_USER || 'root')}:${escape(env.DB_PASSWORD)}@` : '';
                const all = [...Object.entries({ appName: 'davit', ...options }), ...new URLSearchParams(env.URI_OPTIONS)];
                const query = [...new Map(all)].map(([name, value]) => `${name}=${escape(value)}`);
                return `mongodb://${login}${hosts.join(',')}/?${query.join('&')}`;
              }

              const givenHost = () => `${env.DB_HOST.includes(':') ? `[${env.DB_HOST}]` : env.DB_HOST}:${env.DB_PORT}`;
              const connectTo = (uri) => new Mongo(uri).getDB('admin');

              // open connects to the primary. It writes tools.yaml, from which mongodump and mongorestore read the same login.
              function open() {
                let uri = uriOf([givenHost()], { directConnection: true, serverSelectionTimeoutMS: 30000 });
                let admin = connectTo(uri);
                const hello = admin.runCommand({ isMaster: 1 });
                const members = [...(hello.hosts ?? []), ...(hello.passives ?? [])];
                // A Service may lead to another member each time. A lone member may know itself only as localhost.
                if (members.length > 1) {
                  uri = uriOf(members, { replicaSet: hello.setName });
                  admin = connectTo(uri);
                } else if (!hello.ismaster) {
                  throw new Error(`${env.DB_HOST} is no primary, and knows of none. Initiate its replica set.`);
                }
                const isShard = () => admin.getCollection('system.version').findOne({ _id: 'shardIdentity' }) !== null;
                if (hello.msg === 'isdbgrid' || hello.configsvr || isShard()) {
                  throw new Error(`${env.DB_HOST} is part of a sharded cluster, of which mongodump takes no consistent copy.`);
                }
                writeJSON('tools.yaml', { uri });
                const version = admin.runCommand({ buildInfo: 1 }).versionArray.slice(0, 2);
                return { admin, version, isReplicaSet: Boolean(hello.setName) };
              }

              // databasesOf fails for an account that may not see all of them, where mongodump would leave those out.
              function databasesOf(admin) {
                const listed = admin.runCommand({ listDatabases: 1, nameOnly: true, authorizedDatabases: false });
                const names = listed.databases.map(({ name }) => name).filter((name) => name !== 'local' && name !== 'config');
                return names.map((name) => admin.getSiblingDB(name));
              }

              const collectionsOf = (database) => database.getCollectionInfos().filter(({ name }) => !name.startsWith('system.'));

              // canonical returns the same text whatever the order of the fields.
              function canonical(value) {
                const sorted = (_, part) =>
                  part?.constructor?.name === 'Object' ? Object.fromEntries(Object.entries(part).sort()) : part;
                return JSON.stringify(JSON.parse(EJSON.stringify(value)), sorted);
              }

              // describe returns the definition of each collection, view, index, user and role, by its name. It holds no password.
              function describe(admin) {
                const definitions = {};
                for (const database of databasesOf(admin)) {
                  for (const { name, type, options } of collectionsOf(database)) {
                    const namespace = `${database.getName()}.${name}`;
                    definitions[`${type} ${namespace}`] = canonical(options);
                    const indexes = type === 'view' ? [] : database.getCollection(name).getIndexes();
                    for (const { v, ns, background, key, ...index } of indexes) {
                      definitions[`index ${index.name} of ${namespace}`] = canonical({ ...index, key: Object.entries(key) });
                    }
                  }
                }
                for (const kind of ['user', 'role']) {
                  for (const { _id, roles, privileges } of admin.getCollection(`system.${kind}s`).find().toArray()) {
                    definitions[`${kind} ${_id}`] = canonical({ roles, privileges: privileges ?? [] });
                  }
                }
                return definitions;
              }
              JS

              mkdir -p .mongodb/mongosh
              echo '{"enableTelemetry": false}' >.mongodb/mongosh/config

              # step CALL runs a function of steps.js. With --quiet, mongosh looks for no update.
              step() {
                { cat steps.js; echo "try { $1 } catch (error) { console.error(error.message); quit(1) }"; } >step.js
                HOME=$work mongosh --nodb --norc --quiet --file step.js
              }
              cat >>steps.js <<'JS'
              // The roles root, and restore with dbAdminAnyDatabase, have these on every database.
              const neededActions = ['dropDatabase', 'createCollection', 'createIndex', 'insert', 'bypassDocumentValidation',
                'createUser', 'createRole', 'listIndexes'];

              function checkRights(admin) {
                const { authInfo } = admin.runCommand({ connectionStatus: 1, showPrivileges: true });
                // A server that demands a login has refused this client by now.
                if (authInfo.authenticatedUsers.length === 0) {
                  return;
                }
                const everywhere = authInfo.authenticatedUserPrivileges
                  .filter(({ resource }) => resource.anyResource || (resource.db === '' && resource.collection === ''))
                  .flatMap(({ actions }) => actions);
                const lacking = everywhere.includes('anyAction') ? [] : neededActions.filter((name) => !everywhere.includes(name));
                refuse('Use an account with the role root. This one lacks, on some databases', lacking);
              }

              // clear drops all data, once nothing is known that would stop the restore. Users and roles stay.
              function clear() {
                const { admin, version } = open();
                const facts = readJSON('facts.json');
                const [major, minor] = facts.version;
                if (version[0] < major || (version[0] === major && version[1] < minor)) {
                  throw new Error(`The backup is from MongoDB ${major}.${minor}, and the server is ${version.join('.')}. Upgrade it.`);
                }
                const databases = databasesOf(admin);
                checkRights(admin);
                fs.writeFileSync('flags', facts.isReplicaSet ? '--oplogReplay\n' : '');
                for (const database of databases) {
                  if (database.getName() !== 'admin') {
                    database.dropDatabase();
                  }
                }
                for (const { name } of collectionsOf(admin)) {
                  admin.getCollection(name).drop();
                }
              }

              // compare fails unless the server has all that the backup had. On a real server, accounts that were there have kept
              // their roles, and documents may expire at once. So only a drill compares those.
              function compare({ isDrill }) {
                const { admin, version } = open();
                const facts = readJSON('facts.json');
                const found = describe(admin);
                const names = Object.keys(facts.definitions);
                refuse('The restored server lacks', names.filter((name) => !(name in found)));

                // A newer server fills in other defaults.
                const comparable = (name) => `${version}` === `${facts.version}` && (isDrill || !/^(user|role) /.test(name));
                const changed = names.filter((name) => comparable(name) && found[name] !== facts.definitions[name]);
                refuse('These differ from the backup', changed.map((name) => `${name} is ${found[name]}`));
                if (!isDrill) {
                  return;
                }
                const miscounted = [];
                let total = 0;
                for (const [namespace, want] of Object.entries(facts.counts)) {
                  const [, database, collection] = namespace.match(/^([^.]*)\.([^]*)/);
                  const count = admin.getSiblingDB(database).getCollection(collection).countDocuments();
                  if (count !== want) {
                    miscounted.push(`${namespace} has ${count}, not ${want}`);
                  }
                  total += count;
                }
                refuse('The counts of documents differ from the backup', miscounted);
                fs.writeFileSync('documents', `${total}`);
              }
              JS

              # fetch copies the backup to this pod, so that no fault of the store can end a restore that has begun.
              fetch() {
                [[ $DUMP_FORMAT == 1 ]] || fail "The backup has the format $DUMP_FORMAT, which needs a newer Blueprint."
                kando location pull --path "$FACTS_PATH" --sha256 "$FACTS_SHA256" facts.json
                kando location pull --path "$DUMP_PATH" --sha256 "$DUMP_SHA256" --size "$DUMP_SIZE" dump.archive.gz
              }

              # load replaces the server's data. Without --drop, mongorestore adds the users and roles that the server lacks,
              # and leaves the others and their passwords alone. It skips a second copy of a document, which the oplog then mends.
              load() {
                local flags options=(--config=tools.yaml --gzip --archive=dump.archive.gz --bypassDocumentValidation)
                step 'open()'
                mongorestore "${options[@]}" --dryRun
                step 'clear()'
                mapfile -t flags <flags
                mongorestore "${options[@]}" "${flags[@]}"
              }

              export DB_HOST=127.0.0.1 DB_PORT=27017 DB_USER='' DB_PASSWORD='' URI_OPTIONS=''

              fetch
              mkdir data
              # Documents must not expire before they are counted.
              mongod --dbpath=data --bind_ip="$DB_HOST" --nounixsocket --wiredTigerCacheSizeGB=0.25 \
                --setParameter=ttlMonitorEnabled=false --setParameter=diagnosticDataCollectionEnabled=false >server.log 2>&1 &
              server=$!
              trap 'kill -KILL "$server" 2>/dev/null' EXIT
              until grep -q 'Waiting for connections' server.log; do
                kill -0 "$server" 2>/dev/null || fail "The server did not start: $(tail -n 8 server.log)"
                sleep 1
              done

              load
              step 'compare({ isDrill: true })'
              kando output documents "$(cat documents)"

  delete:
    inputArtifactNames: [dump]
    phases:
      - name: delete
        func: LocationDelete
        args:
          # LocationDelete drops a first segment that is the bucket's name, even if that is "mongodb".
          artifact: "{{ .Profile.Location.Bucket }}/{{ .ArtifactsIn.dump.KeyValue.path }}"
      - name: deleteFacts
        func: LocationDelete
        args:
          artifact: "{{ .Profile.Location.Bucket }}/{{ .ArtifactsIn.dump.KeyValue.factsPath }}"

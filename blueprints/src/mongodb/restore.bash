#!/usr/bin/env bash
# Replaces all databases of the server with those of a backup.
set -euo pipefail

source common.bash
source load.bash
source ../shared/await.bash

await_server listens "$DB_HOST" "$DB_PORT"
fetch
load
step 'compare({ isDrill: false })'

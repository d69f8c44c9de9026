#!/usr/bin/env bash
# Restores a backup into the server that the DB_* variables name.
set -euo pipefail

source common.bash
source replace.bash
source ../shared/await.bash

await_server listens "${DB_HOST:-}" "${DB_PORT:-}"
trap 'clean_up $?' EXIT
trap 'exit 1' TERM INT
fetch
replace

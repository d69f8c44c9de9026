#!/usr/bin/env bash
# Restores a backup into the server that the PG* variables name.
set -euo pipefail

source common.bash
source replace.bash
source ../shared/await.bash

await_server pg_isready
fetch_index
restore

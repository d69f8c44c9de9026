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
  # shellcheck disable=SC2016 # The inner shell expands them.
  timeout 5 bash -c ': <>"/dev/tcp/$0/$1"' "$1" "$2"
}

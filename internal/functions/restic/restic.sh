# One job of a restic function, as POSIX sh: sh -c SCRIPT restic.sh VERB ARGUMENT...
#
# It runs whole in the container, so the job goes on while the operator is away.
# report.go reads the lines that `tell` prints, and restic's own JSON.
# Whole-line comments and indentation are removed before it is sent.

exec 2>&1

tell() { printf 'davit-restic: %s\n' "$*"; }
fault() { tell fault "$1"; exit 1; }

# halt: ends restic by the one signal on which every release removes its lock. It is
# repeated, since a background command ignores it until it has set a handler.
halt() {
	trap '' INT TERM ALRM
	rm -f "$work"/opening.*
	while [ "$!" ] && kill -INT "$!" 2>/dev/null; do sleep 1; done
}

# run and ask leave restic in the background, or the shell would put off its traps.
run() {
	restic $flags "$@" &
	wait $!
}

# ask ARGUMENT...: sets $answer and $complaint, and takes no lock.
ask() {
	restic $flags --no-lock "$@" >"$work/out" 2>"$work/err" &
	wait $!
	code=$?
	answer=$(cat "$work/out") complaint=$(cat "$work/err")
	return $code
}

need() { ask "$@" || { printf '%s\n' "$complaint"; exit $code; }; }

# hopeless: is true once the store has refused in a way that no retry will change.
hopeless() {
	case $(cat "$work/err") in
	*"retrying after"*[Bb]"ucket does not exist"* | *"retrying after"*"Access Denied"*) ;;
	*"retrying after"*"signature"*"not match"* | *"retrying after"*[Aa]"ccess "[Kk]"ey"*) ;;
	*"retrying after"*ContainerNotFound* | *"retrying after"*AuthenticationFailed*) ;;
	*"retrying after"*invalid_grant*) ;;
	*) return 1 ;;
	esac
}

# watch FILE: rings unless the file goes in time, as restic tries even a store that refuses
# for 15 minutes. It is never signalled and exits 0, since PID 1 may come to be its parent.
watch() {
	true >"$1"
	(
		left=$DAVIT_OPEN_SECONDS
		while [ -e "$1" ]; do
			[ $left -gt 0 ] || { kill -ALRM $$; break; }
			left=$((left - 1))
			sleep 1
			! hopeless || left=0
		done
		exit 0
	) >/dev/null 2>&1 &
}

# try_open: sets $repo_state, and $locks if that is open. Before 0.17.1, only the text tells.
try_open() {
	open_tries=$((open_tries + 1))
	watch "$work/opening.$open_tries"
	ask list locks
	rm -f "$work/opening.$open_tries"
	locks=$answer
	case $code:$complaint in
	0:*) repo_state=open ;;
	12:* | *"wrong password"*) repo_state=wrong-password ;;
	10:* | 1:*"config file"*"not exist"* | 1:*"config file"*"doesn't exist"*) repo_state=no-repository ;;
	1:*"config file"*NotFound* | 1:*"config file"*"no such file"*) repo_state=no-repository ;;
	*) repo_state=unavailable ;;
	esac
}

# try_key PASSWORD: is true if that opens a repository which has refused the last one.
try_key() {
	[ $repo_state = wrong-password ] && [ "$1" ] || return 1
	RESTIC_PASSWORD=$1
	try_open
	[ $repo_state = open ]
}

# reach REPOSITORY: tries the passwords in the order of passwords.go, and sets $is_public.
reach() {
	tell repository "$1"
	export RESTIC_REPOSITORY="$1" RESTIC_PASSWORD="$DAVIT_KEY"
	is_public=
	try_open
	! try_key "$DAVIT_REWRITTEN_KEY" || tell rewritten-key
	for derived in $DAVIT_PROFILE_KEYS; do try_key "$derived"; done
	! try_key "$DAVIT_PUBLIC_KEY" || is_public=true
}

# refuse: ends the job at a repository that did not open, which is an answer to CheckRepository.
refuse() {
	printf '%s\n' "$complaint"
	tell fault $repo_state
	[ "$verb" = check ] && exit 0
	exit 1
}

# give_up: answers the ring of watch.
give_up() {
	halt
	repo_state=unavailable complaint=$(cat "$work/err")
	case $complaint in
	*"retrying after"*) ;;
	*) complaint="$complaint
The store gave no answer within $DAVIT_OPEN_SECONDS seconds." ;;
	esac
	refuse
}

enter() {
	[ $repo_state = open ] || refuse
	tell opened
}

# unblock: removes stale locks if one is exclusive. Not otherwise: to see if a lock of
# this host is stale, restic sends SIGHUP to its PID, which may be the application's by now.
unblock() {
	for lock in $locks; do
		ask cat lock "$lock"
		case $answer in *'"exclusive": true'*) run unlock; return ;; esac
	done
}

# look id|tag NAME: sets $answer to the snapshots' JSON, and $id to the first, if any.
look() {
	if [ "$1" = tag ]; then need snapshots --json --tag="$2"; else need snapshots --json "$2"; fi
	id=
	case $answer in *'"id":"'*) id=${answer#*'"id":"'} id=${id%%'"'*} ;; esac
}

# insist id|tag NAME: is look for a snapshot that must exist.
insist() {
	look "$@"
	[ "$id" ] || { printf '%s\n' "$complaint"; tell snapshot "$@"; fault no-snapshot; }
}

# create: makes the repository that reach has not found.
create() {
	[ $repo_state = no-repository ] || return 0
	[ "$DAVIT_MAY_CREATE" ] || fault public-password
	run init || fault unavailable
	repo_state=open locks=
}

# protect: takes the public password off a repository before a Profile with a key adds to it.
protect() {
	[ "$is_public" ] || return 0
	printf '%s' "$DAVIT_KEY" >"$work/password" || exit
	run key passwd --new-password-file="$work/password" || fault kept-password
	rm "$work/password"
	RESTIC_PASSWORD=$DAVIT_KEY
	tell password-changed
}

# do_volume REPOSITORY create|open ID KANDO JOB: the package store/volume does the rest.
do_volume() {
	case $(restic version) in "restic 0."[0-9].* | "restic 0.1"[0-6].*) fault too-old-for-volumes ;; esac
	reach "$1"
	[ "$2" = open ] || create
	enter
	unblock
	[ "$2" = open ] || protect
	[ -z "$3" ] || insist id "$3"
	"$4" volume "$5" $flags &
	wait $!
}

# do_backup REPOSITORY TAG path|words TEXT
do_backup() {
	reach "$1"
	create
	enter
	unblock
	protect
	if [ "$3" = path ] || [ -e "$4" ]; then
		run backup --json --tag="$2" -- "$4"
	else
		# Kanister gives the text to bash, so it may hold several paths, patterns and flags.
		"$(command -v bash || echo sh)" -c "exec restic $flags backup --json --tag=$2 $4" &
		wait $!
	fi
	saved=$?
	# Before 0.15, the summary has only the start of the snapshot's ID.
	case $(restic version) in
	"restic 0."[0-9].* | "restic 0.1"[0-4].*) [ $saved = 1 ] || (look tag "$2" && tell found "$id") ;;
	esac
	return $saved
}

# do_restore REPOSITORY id|tag NAME FOLDER TARGET [FLAG]
do_restore() {
	reach "$1"
	enter
	unblock
	insist "$2" "$3"
	paths=${answer##*'"paths":'}
	paths=${paths%%'"],'*}'"]'
	# A longer line of a pod's log may arrive in pieces.
	[ ${#paths} -gt 4000 ] || tell paths "$paths"
	if [ "$2" = tag ]; then
		run restore --json --target="$5" $6 --tag="$3" "latest${4:+:$4}"
	else
		run restore --json --target="$5" $6 "$id${4:+:$4}"
	fi
}

# do_verify [REPOSITORY id|tag NAME]...
do_verify() {
	while [ $# -gt 0 ]; do
		reach "$1"
		enter
		insist "$2" "$3"
		[ "$2" = id ] || tell found "$id"
		shift 3
	done
}

# do_delete keep|prune [REPOSITORY id|tag NAME]...
do_delete() {
	space=$1
	shift
	while [ $# -gt 0 ]; do
		reach "$1"
		enter
		[ -z "$locks" ] || run unlock || exit
		if [ "$2" = tag ]; then insist tag "$3"; else look id "$3"; fi
		[ $space = keep ] || { need stats --json --mode=raw-data; tell before "$answer"; }
		tell snapshot id "${id:-$3}"
		[ -z "$id" ] || run forget "$id"
		forgot=$?
		# forget can exit 0 having removed nothing, and `snapshots` skips one that it cannot read.
		need list snapshots
		for other in $answer; do
			case $other in "${id:-$3}"*) fault still-there ;; esac
		done
		[ $forgot = 0 ] || exit $forgot
		if [ "$id" ]; then tell gone "$id" "$1"; else tell absent; fi
		[ -z "$DAVIT_LEFTOVER_TAG" ] || run forget --quiet --tag="$DAVIT_LEFTOVER_TAG" --unsafe-allow-remove-all || exit
		[ $space = keep ] || { run prune || exit; need stats --json --mode=raw-data; tell after "$answer"; }
		shift 3
	done
}

# do_copy REPOSITORY KANDO FOLDER ID: copies a snapshot from a folder of the store that kando serves, and reads it.
do_copy() {
	reach "$1"
	create
	enter
	unblock
	protect
	need list snapshots
	case $answer in *"$4"*) fault same-repository ;; esac
	for from in "$DAVIT_KEY_FROM" "$DAVIT_REWRITTEN_KEY_FROM" $DAVIT_PROFILE_KEYS_FROM "$DAVIT_PUBLIC_KEY_FROM"; do
		[ "$from" ] || continue
		RESTIC_FROM_PASSWORD=$from "$2" location serve --path="$3" -- \
			restic $flags --no-lock --no-cache --verbose copy "$4" >"$work/copy" 2>&1 &
		wait $!
		code=$?
		grep -q 'wrong password' "$work/copy" || break
	done
	grep -v 'packs copied' "$work/copy"
	[ $code = 0 ] || exit $code
	copied=$(sed -n -E 's/^snapshot ([0-9a-f]+) saved.*/\1/p; s/.*already copied to snapshot ([0-9a-f]+).*/\1/p' "$work/copy")
	[ "$copied" ] || { tell snapshot id "$4"; fault no-snapshot; }
	insist id "$copied"
	tell copied "$id"
	run --no-cache dump "$id" / >/dev/null
}

# do_stats REPOSITORY ID MODE
do_stats() {
	reach "$1"
	enter
	insist id "$2"
	need stats --json --mode="$3" "$id"
	tell stats "$answer"
}

# do_check REPOSITORY
do_check() {
	reach "$1"
	enter
}

verb=$1 open_tries=0 flags=
shift
command -v restic >/dev/null || fault no-restic

for folder in /dev/shm "${TMPDIR:-/tmp}" /var/tmp ""; do
	[ "$folder" ] || fault no-folder
	work=$folder/.davit-restic.$DAVIT_JOB
	mkdir -m 700 "$work" 2>/dev/null && break
done
trap 'rm -rf "$work"' EXIT
trap 'halt; exit 130' INT TERM
trap give_up ALRM

# An older restic ignores these variables, and would use the public cloud or the pod's own identity.
if [ "${AZURE_ENDPOINT_SUFFIX:-core.windows.net}" != core.windows.net ]; then
	case $(restic version) in "restic 0."[0-9].* | "restic 0.1"[0-5].*) fault too-old ;; esac
fi
if [ "$RESTIC_AWS_ASSUME_ROLE_ARN" ]; then
	case $(restic version) in "restic 0."[0-9].* | "restic 0.1"[0-6].*) fault too-old ;; esac
fi

# The operator's session ends after an hour. From 0.17 restic assumes the role itself, and renews it.
if [ "$DAVIT_ROLE" ]; then
	case $(restic version) in
	"restic 0."[0-9].* | "restic 0.1"[0-6].*) ;;
	*)
		export RESTIC_AWS_ASSUME_ROLE_ARN="$DAVIT_ROLE" RESTIC_AWS_ASSUME_ROLE_SESSION_NAME=davit
		export AWS_ACCESS_KEY_ID="$DAVIT_ROLE_KEY_ID" AWS_SECRET_ACCESS_KEY="$DAVIT_ROLE_KEY"
		export AWS_SESSION_TOKEN="$DAVIT_ROLE_TOKEN"
		;;
	esac
fi

# Those of an application's container would win over the repository and password that reach sets.
unset RESTIC_PASSWORD_FILE RESTIC_PASSWORD_COMMAND RESTIC_REPOSITORY_FILE

export RESTIC_PROGRESS_FPS=1
[ -z "$DAVIT_INSECURE" ] || flags=--insecure-tls
# restic has the flag from 0.16.
case $(restic help) in *--retry-lock*) flags="$flags --retry-lock=$DAVIT_LOCK_TIMEOUT" ;; esac
if [ "$DAVIT_GOOGLE_KEY" ]; then
	export GOOGLE_APPLICATION_CREDENTIALS="$work/google.json"
	printf '%s' "$DAVIT_GOOGLE_KEY" >"$GOOGLE_APPLICATION_CREDENTIALS" || exit
fi

# The operator's settings, for an application's container. Its own proxy wins.
if [ "$DAVIT_TRUST" ]; then
	# Go reads this folder besides the image's bundle, where --cacert would replace that.
	mkdir "$work/trust" && cat >"$work/trust/davit.pem" || exit
	export SSL_CERT_DIR="$work/trust:${SSL_CERT_DIR:-/etc/ssl/certs:/etc/pki/tls/certs}"
fi
[ -z "$DAVIT_HTTP_PROXY" ] || [ "$HTTP_PROXY$http_proxy" ] || export HTTP_PROXY="$DAVIT_HTTP_PROXY"
[ -z "$DAVIT_HTTPS_PROXY" ] || [ "$HTTPS_PROXY$https_proxy" ] || export HTTPS_PROXY="$DAVIT_HTTPS_PROXY"
[ -z "$DAVIT_NO_PROXY" ] || [ "$NO_PROXY$no_proxy" ] || export NO_PROXY="$DAVIT_NO_PROXY"

"do_$verb" "$@"

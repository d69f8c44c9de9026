# The container's half of supervised exec. doc.go defines the terms, and
# docs/internals/exec-protocol.md describes the protocol.
#
# The operator runs `sh -s NAME`, sends these functions on stdin, and then calls them.
# It sets $name (the journal's), $folders (where that may be), $token (starts each
# reply) and $trailer (ends each stream). Several shells may work on one journal at once.
#
# - Whole-line comments and indentation are removed before sending.
# - Variables are lower-case: the operator restores any such that the container exports.
# - A process that may become an orphan exits 0, since PID 1 may take another status for a crash.
# - A fork costs about 1% of a whole exec, so the usual path has few.

# say WORD...: sends one reply.
say() { printf '%s%s\n' "$token" "$*"; }

# ours PID: is the process a supervisor of this journal? A bare PID may have been reused.
ours() {
	text=
	read -r text <"/proc/$1/cmdline"
	case $text in *"$name"*) ;; *) return 1 ;; esac
}

# program NAME: sets $path to what exec would run. `command -v` would also find builtins.
program() {
	path=$1 rest=$PATH:
	case $1 in */*) [ -e "$1" ]; return ;; esac
	while [ "$rest" ]; do
		path=${rest%%:*} rest=${rest#*:}
		path=${path:-.}/$1
		[ -f "$path" ] && [ -x "$path" ] && return
	done
	return 1
}

# roomy FOLDER: does it have 8 MiB free? If df cannot tell, the answer is yes.
roomy() {
	set -- $(df -Pk "$1")
	[ $# -gt 12 ] || return 0
	shift $(($# - 3))
	[ "$1" -ge 8192 ]
}

# owned PATH: does it belong to this user, and is it no symbolic link?
owned() { [ -O "$1" ] && [ ! -h "$1" ]; }

# locate: sets $dir, and $state to absent, fresh or claimed.
locate() {
	dir= state=absent
	for folder in $folders; do
		path=$folder/.$name
		owned "$path" || continue
		[ -e "$path/claim" ] && dir=$path state=claimed && return
		[ -e "$path/go" ] && [ $state = absent ] && dir=$path state=fresh
	done
}

# create FOLDER...: makes a journal, or sets $state to what is lacking.
create() {
	for tool in cat dd df env mkdir rm sleep wc; do
		command -v $tool >/dev/null || { state="lacks $tool"; return; }
	done
	for folder; do
		path=$folder/.$name
		[ -w "$folder" ] && roomy "$folder" && { mkdir -m 700 "$path" || owned "$path"; } || continue
		[ -e "$path/claim" ] || { true >>"$path/err.0" && true >>"$path/out.0" && true >>"$path/go"; } || continue
		break
	done
	locate
	[ $state = absent ] && state=full
}

# greet: reports the journal's state, and what the operator needs to start the command.
greet() {
	tools=
	for tool in env setsid; do command -v $tool >/dev/null && tools="$tools $tool"; done
	say tools $tools
	[ "$state" = claimed ] || cat /proc/$$/environ /proc/1/stat
	say journal $state
}

# adopt FOLDER...: becomes a child subreaper by way of the program in $image, which
# is removed by the shell that takes over.
adopt() {
	for folder; do
		helper=$folder/.$name.reaper
		owned "$helper" && rm -f "$helper"
		[ "$image" ] && program sh && (umask 077; set -C; printf "$image" >"$helper") || continue
		chmod 700 "$helper" && "$helper" && say adopted "$helper" && exec "$helper" "$path" -s "$name"
		rm -f "$helper"
	done
	say adopted
}

# claim: takes the right to start the command. It succeeds for at most one caller, ever.
# Two shells may have chosen different
# folders, so each claims its own and then yields to a claim in any other.
claim() {
	set -C
	echo $$ $reaper >"$dir/claim"
	set -- $?
	set +C
	[ $1 = 0 ] || return
	for folder in $folders; do
		path=$folder/.$name
		[ "$path" != "$dir" ] && owned "$path" && [ -e "$path/claim" ] || continue
		rm -rf "$dir"
		dir=$path
		return 1
	done
	return 0
}

# relay STREAM: copies stdin to the stream's segments. dd passes each read on at once,
# and never takes a byte that it does not write.
relay() {
	index=0
	while report=$(LC_ALL=C dd bs=16384 count=64 2>&1 >>"$dir/$1.$index"); do
		# It reports "WHOLE+PARTIAL records in", maybe after a warning. Fewer than 64 is the end.
		report=${report%% records in*}
		report=${report##*[!0-9+]}
		[ "$report" ] || break
		[ $(($report)) -lt 64 ] && exit 0
		[ $(wc -c <"$dir/$1.$index") -ge 524288 ] || continue
		index=$((index + 1)) naps=0
		# Wait for the operator to drop segments: always at six, and for a while at two if room is short.
		while [ -e "$dir/$1.$((index - 6))" ] ||
			{ [ $naps -lt 50 ] && [ -e "$dir/$1.$((index - 2))" ] && ! roomy "$dir"; }; do
			naps=$((naps + 1))
			[ $naps -lt 40 ] && sleep 0.02 || sleep 1
		done
	done
	# The disk is full, or the journal is gone and a background child still writes.
	true >"$dir/lost.$1"
	cat >/dev/null
	exit 0
}

# enter: runs in the command's own process, just before the exec. It writes the file pid and then
# looks for the file go. halt removes go and then reads pid. So either the command does not
# start, or halt finds it.
enter() {
	read -r text </proc/self/stat && printf '%s\n' "$text" >"$dir/pid" && [ -e "$dir/go" ] || exit 125
}

# run: calls launch, which the operator defines, with stdout on descriptor 1 and stderr on 5.
# Afterwards it writes a trailer to each, since background children may hold the pipes open.
# A bell on descriptor 8 then tells the operator to pull at once.
run() {
	launch
	code=$?
	trap '' PIPE
	true >"$dir/exit.$code"
	printf '%s%s\n' "$trailer" $code
	printf '%s%s\n' "$trailer" $code >&5
	printf '\a' >&8
	exit 0
}

# start: runs the command unless that has been done, and serves the operator meanwhile.
# The command is in the foreground, since & would leave SIGINT and SIGQUIT ignored.
start() {
	claim || attach
	exec 9<&0
	serve <&9 9<&- &
	echo $! >"$dir/follower"
	exec 8>&2 9<&- </dev/null >/dev/null 2>&1
	{ run 5>&3 3>&- | relay out 3>&- 8>&-; } 3>&1 >/dev/null | relay err 8>&-
	true >"$dir/over"
	# Waiting for sleep also reaps what a stop has left to a subreaper.
	[ "$reaper" ] && [ ! -e "$dir/go" ] && sleep 1
	wait
	exit 0
}

# attach: ends the shell that served an earlier connection, and serves this one.
attach() {
	if [ "$dir" ]; then
		read -r pid <"$dir/follower" && ours "$pid" && kill "$pid"
		echo $$ >"$dir/follower"
	fi
	serve
}

# serve: runs each line that the operator sends.
serve() {
	reader= out= err=
	trap '' PIPE
	trap '[ "$reader" ] && kill $reader; wait; exit 0' TERM
	say serving
	while IFS= read -r request; do eval "$request"; done
	exit 0
}

# send STREAM INDEX FD: sends what is new in a segment, and says if that was all of it.
send() {
	whole=
	[ -e "$dir/$1.$(($2 + 1))" ] && whole=whole
	[ -s "$dir/$1.$2" ] || return
	# A stream with nothing but its trailer is common, and not worth a cat.
	if [ "$code" ] && [ $2 = 0 ] && IFS= read -r text <"$dir/$1.0" && [ "$text" = "$trailer$code" ]; then
		facts="$facts empty.$1"
		return
	fi
	say $1
	cat <&$3 &
	reader=$!
	wait $reader || exit 0
	reader=
	say sent $whole
}

# supervised: may the journal still change? It may while the shell that holds the
# claim lives, or the command's parent does.
supervised() {
	[ ! -e "$dir/over" ] || return
	read -r pid rest <"$dir/claim" && ours "$pid" && return
	read -r rest rest rest pid rest <"$dir/pid" && ours "$pid"
}

# pull OUT ERR: sends what is new in these two segments. Its last reply has flags for the
# journal's state before they were read:
#   missing       the journal has been removed
#   over          no supervisor is left to write to it
#   exit.CODE     the command has ended
#   lost.STREAM   a relay could not write
#   empty.STREAM  the stream holds only its trailer, and was not sent
pull() {
	[ -e "$dir/out.$1" ] && [ -e "$dir/err.$2" ] || { say pulled missing; return; }
	[ "$out" = $1 ] || exec 5<"$dir/out.$1"
	[ "$err" = $2 ] || exec 6<"$dir/err.$2"
	out=$1 err=$2 facts= code=
	supervised || facts=over
	for path in "$dir"/exit.*; do [ -e "$path" ] && code=${path##*.} facts="$facts ${path##*/}"; done
	for path in lost.out lost.err; do [ -e "$dir/$path" ] && facts="$facts $path"; done
	send out $1 5
	send err $2 6
	say pulled $facts
}

# drop SEGMENT...: removes segments whose content the operator has stored.
drop() {
	(cd "$dir" && rm -f "$@")
	say dropped
}

# halt: keeps the command from starting, and says what has become of it.
halt() {
	if [ "$state" = absent ]; then
		facts=
		for path in /proc/[0-9]*; do ours ${path#/proc/} && facts="$facts ${path#/proc/}"; done
		say halted unknown $facts
		return
	fi
	claim
	rm -f "$dir/go"
	for path in "$dir"/exit.*; do [ -e "$path" ] && { say halted ended; return; }; done
	read -r pid rest <"$dir/claim"
	ours "$pid" || pid=0
	if cat "$dir/pid"; then say halted running $pid $rest; else say halted ended; fi
}

# signal NAME PID...: sends a signal, then the table of processes.
signal() {
	[ $# -gt 1 ] && kill -s "$@"
	cat /proc/[0-9]*/stat
	say signalled
}

# clean: removes the journal, and any helper that a cut connection has left. A supervisor that
# still lives adds several files as it ends, and each can make one rm fail. So it tries many times.
clean() {
	set --
	for folder in $folders; do
		for path in "$folder/.$name" "$folder/.$name.reaper"; do owned "$path" && set -- "$@" "$path"; done
	done
	tries=0
	until [ $# = 0 ] || rm -rf "$@"; do
		tries=$((tries + 1))
		[ $tries -lt 20 ] || { say cleaned 1; return; }
	done
	say cleaned 0
}

# sweep PREFIX: removes this container's journals that no operator came back for in a week.
sweep() {
	[ "$dir" ] || return
	set -- "${dir%/*}/.$1"*
	[ -e "$1" ] || return
	for dir in $(find "$@" -prune -mtime +6); do
		name=${dir##*/.}
		read -r pid rest <"$dir/claim" && ours "$pid" || rm -rf "$dir"
	done
}

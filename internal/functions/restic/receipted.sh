# More verbs for restic.sh, which follows this text. They work on the snapshots of a listed backup,
# which the pod's variables describe by number. Data goes to descriptor 3, and all else to stderr.

exec 3>&1 >&2
DAVIT_JOB=$$

# choose NUMBER: sets $repository, $snapshot and the keys that reach tries.
choose() {
	eval "repository=\$DAVIT_REPOSITORY_$1 snapshot=\$DAVIT_SNAPSHOT_$1"
	eval "DAVIT_KEY=\$DAVIT_KEY_$1 DAVIT_REWRITTEN_KEY=\$DAVIT_REWRITTEN_KEY_$1"
	eval "DAVIT_PROFILE_KEYS=\$DAVIT_PROFILE_KEYS_$1 DAVIT_PUBLIC_KEY=\$DAVIT_PUBLIC_KEY_$1"
}

# do_read NUMBER describe|list|file|folder [PATH]
# It takes no lock, so it needs no right to write, and leaves nothing when it is cut off.
do_read() {
	choose "$1"
	reach "$repository"
	enter
	unset RESTIC_PROGRESS_FPS
	case $2 in
	describe) run --quiet --no-lock cat snapshot "$snapshot" ;;
	list) run --quiet --no-lock ls --json "$snapshot" "$3" ;;
	file) run --quiet --no-lock dump "$snapshot" "$3" ;;
	folder) run --quiet --no-lock dump --archive=tar "$snapshot:$3" / ;;
	*) false ;;
	esac >&3
}

# conclude VERDICT [MESSAGE]
conclude() {
	"$DAVIT_KANDO" output -- message "$2" && "$DAVIT_KANDO" output verdict "$1"
	exit
}

# blame VERDICT PATTERN: concludes if restic has complained so, of anything but a lock or a call that it tried again.
blame() {
	line=$(grep -v -e 'retrying after' -e '<lock/' "$work/err" | grep -E "$2" | tail -n 1 | cut -c 1-300)
	[ -z "$line" ] || conclude "$1" "restic cannot read the snapshot $(printf %.8s "$snapshot"): ${line#Fatal: }"
}

# read_whole: reads and authenticates all that the snapshot needs. Its lock keeps a prune from moving the data.
read_whole() {
	run --no-cache dump "$snapshot" / >/dev/null 2>"$work/err" && return
	cat "$work/err"
	blame damaged 'verification failed|(invalid|wrong) data returned|too short|not satisfiable|not found in (repo|index)'
	blame missing "<(data|snapshot)/.*(no such file|not exist|doesn't exist|NotFound)"
	exit 1
}

# do_audit FLAG [NUMBER check|read]...
# Snapshots of one repository are adjacent. One in a repository that fails its check is read whole,
# since the fault may be another snapshot's. The check takes no lock, or it would keep backups out.
do_audit() {
	depth=$1 checked=
	shift
	export RESTIC_PROGRESS_FPS=0.0166
	while [ $# -gt 0 ]; do
		choose "$1"
		reach "$repository"
		[ $repo_state != no-repository ] || conclude missing "the repository $repository has no config file"
		enter
		if [ "$2" = read ]; then
			sound=false
		elif [ "$repository" != "$checked" ]; then
			checked=$repository sound=true
			run --no-lock check $depth || sound=false
		fi
		"$DAVIT_KANDO" output "sound$1" $sound || exit
		[ $sound = true ] || read_whole
		shift 2
	done
	conclude intact
}

# shellcheck shell=bash
# The driver that runs a real cluster on this Linux machine, without Docker or a registry.
# Each host has its own network and PID namespaces, and none has a route out.

NODES=${CLUSTER_NODES:-2}
PORT=${CLUSTER_PORT:-16450}
GATEWAY=10.200.0.1 # The control plane. Node N is 10.200.0.1N, and its pods are in 10.201.N.0/24.
PATH=$PATH:/usr/sbin:/sbin
OTHERWISE="Or use another cluster: CLUSTER_DRIVER=kind or own (see docs/internals/development.md)"

check_host() {
  [[ $(uname) == Linux ]] || die "the local cluster needs Linux. $OTHERWISE"
  [[ $EUID == 0 ]] || die "the local cluster needs root: run it with sudo env \"PATH=\$PATH\". $OTHERWISE"
  [[ $NODES =~ ^[1-9]$ ]] || die "CLUSTER_NODES is \"$NODES\"; use 1 to 9"
  unshare --mount --net --pid --fork true || die "this machine allows no new namespaces; a container must be privileged. $OTHERWISE"
  [[ -d /proc/sys/net/bridge ]] || modprobe br_netfilter || die "missing: the kernel module br_netfilter. $OTHERWISE"
}

install_tools() {
  "$TOOL" apt containerd=containerd runc=runc /usr/lib/cni/bridge=containernetworking-plugins iptables=iptables \
    /usr/share/doc/busybox-static=busybox-static ip=iproute2 conntrack=conntrack socat=socat pgrep=procps
  local server kubectl
  server=$("$TOOL" conda kube-apiserver kubernetes-server=1.34 kubernetes-node=1.34 etcd coredns)
  kubectl=$("$TOOL" kubectl)
  PATH=${kubectl%/*}:${server%/*}:$PATH
}

# A kubelet wants its root cgroup to exist, with every controller that it uses.
make_cgroups() {
  local root=/sys/fs/cgroup controller n file
  for controller in cpu cpuset memory pids; do
    if [[ -e $root/cgroup.controllers ]]; then grep -qw $controller $root/cgroup.controllers; else [[ -d $root/$controller ]]; fi ||
      die "missing: the cgroup controller $controller in $root. $OTHERWISE"
  done
  if [[ -e $root/cgroup.controllers ]]; then
    sed -E 's/[a-z_]+/+&/g' $root/cgroup.controllers >$root/cgroup.subtree_control ||
      die "cannot delegate cgroup v2 controllers; in a container, first move its processes out of $root. $OTHERWISE"
    for n in $(seq "$NODES"); do mkdir -p "$root/$NAME-node$n"; done
    return
  fi
  for n in $(seq "$NODES"); do
    for file in "$root"/*/cgroup.procs; do mkdir -p "${file%/*}/$NAME-node$n"; done
    for file in cpus mems; do cp "$root/cpuset/cpuset.$file" "$root/cpuset/$NAME-node$n/"; done
  done
}

make_network() {
  local cp=$NAME-cp n node
  ip netns add "$cp"
  ip -n "$cp" link set lo up
  ip -n "$cp" link add br0 type bridge
  ip -n "$cp" addr add $GATEWAY/24 dev br0
  ip -n "$cp" link set br0 up
  ip netns exec "$cp" sysctl -qw net.ipv4.ip_forward=1 net.bridge.bridge-nf-call-iptables=0
  for n in $(seq "$NODES"); do
    node=$NAME-node$n
    ip netns add "$node"
    ip -n "$cp" link add "node$n" type veth peer name eth0 netns "$node"
    ip -n "$cp" link set "node$n" master br0 up
    ip -n "$node" addr add "10.200.0.1$n/24" dev eth0
    ip -n "$node" link set lo up
    ip -n "$node" link set eth0 up
    ip -n "$node" route add default via $GATEWAY
    ip -n "$cp" route add "10.201.$n.0/24" via "10.200.0.1$n"
    ip netns exec "$node" sysctl -qw net.ipv4.ip_forward=1 net.bridge.bridge-nf-call-iptables=1
  done
  ip -n "$cp" route add 10.96.0.0/16 via 10.200.0.11
}

make_credentials() {
  local common=(--cert-dir "$DIR/pki" --apiserver-advertise-address "$GATEWAY"
    --kubernetes-version "$(kubeadm version -o short | cut -d- -f1)")
  (inside kubeadm init phase certs all "${common[@]}" --service-cidr 10.96.0.0/16 --apiserver-cert-extra-sans 127.0.0.1) &&
    (inside kubeadm init phase kubeconfig super-admin "${common[@]}" --kubeconfig-dir "$DIR") &&
    mv "$DIR/super-admin.conf" "$DIR/admin.conf" &&
    sed "s#https://$GATEWAY:6443#https://127.0.0.1:$PORT#" "$DIR/admin.conf" >"$DIR/kubeconfig"
}

make_busybox() {
  local root=$DIR/busybox applet
  mkdir -p "$root"/{bin,etc,tmp,usr/local/bin}
  chmod -R 755 "$root"
  chmod 1777 "$root/tmp"
  cp /bin/busybox "$root/bin/"
  for applet in $(/bin/busybox --list | grep -vx busybox); do ln -s busybox "$root/bin/$applet"; done
  printf 'root:x:0:0::/tmp:/bin/sh\nnobody:x:65534:65534::/tmp:/bin/sh\n' >"$root/etc/passwd"
  tar -C "$root" --sort=name --mtime=@0 -cf "$DIR/busybox.tar" .
  pack_busybox pause lab/pause:1 '["sh", "-c", "trap \"exit 0\" TERM; sleep 2147483647 & wait"]'
  pack_busybox shell "$BUSYBOX" '["sh"]'
}

pack_busybox() { # pack_busybox FILE IMAGE COMMAND-AS-JSON
  cat >"$DIR/config.json" <<JSON
{"architecture": "$(go env GOHOSTARCH)", "os": "linux", "config": {"Cmd": $3, "Env": ["PATH=/usr/local/bin:/bin"]},
 "rootfs": {"type": "layers", "diff_ids": ["sha256:$(sha256sum <"$DIR/busybox.tar" | cut -d' ' -f1)"]}}
JSON
  echo "[{\"Config\": \"config.json\", \"RepoTags\": [\"$2\"], \"Layers\": [\"busybox.tar\"]}]" >"$DIR/manifest.json"
  tar -C "$DIR" -cf "$DIR/images/$1.tar" manifest.json config.json busybox.tar
  rm "$DIR"/{manifest,config}.json
}

# Each host is the first process of a PID namespace, so ending it ends all that it started.
start_host() {
  DIR=$DIR NAME=$NAME GATEWAY=$GATEWAY KUBECONFIG=$DIR/admin.conf \
    setsid nsenter --net="/run/netns/$NAME-$1" unshare --mount --uts --pid --fork --mount-proc --kill-child \
    "$DIR/host" "$1" >"$DIR/log/$1.log" 2>&1 </dev/null &
  remember "$1"
}

# The only way in from outside: a loopback port, relayed to the API server.
start_relay() {
  setsid socat -lp "$DIR/relay" "TCP-LISTEN:$PORT,bind=127.0.0.1,reuseaddr,fork,nodelay,backlog=512" \
    "EXEC:nsenter --net=/run/netns/$NAME-cp socat - TCP\\:127.0.0.1\\:6443\\,nodelay,nofork" >"$DIR/log/relay.log" 2>&1 </dev/null &
  remember relay
}

# Notes the PID of the process that was just started. It is disowned, or the shell would print "Killed" when stop ends it.
remember() {
  echo $! >"$DIR/$1.pid"
  disown $!
}

# A PID that outlived a reboot may be another program's by now.
ours() { [[ -f $1 ]] && grep -qsaF "$DIR/" "/proc/$(<"$1")/cmdline"; }

nodes_ready() { [[ $(admin get nodes --no-headers | grep -cw Ready) == "$NODES" ]]; }

admin() { kubectl --kubeconfig "$DIR/kubeconfig" --cache-dir "$DIR/kubectl" "$@"; }

start() {
  check_host
  # Two starts at once would give each host twice.
  exec 9>"/run/lock/cluster-$NAME"
  flock 9
  running || { install_tools; stop; create; } 9>&-
}

create() {
  [[ -z $(ss -Hltn "sport = :$PORT") ]] || die "port $PORT is in use; set CLUSTER_PORT to a free one"
  mkdir -m 700 "$DIR"
  mkdir "$DIR"/{log,etcd,images}
  cp "$HERE/host" "$DIR/host" # The cluster may outlive this checkout.
  make_cgroups
  make_network
  make_credentials >"$DIR/log/kubeadm.log" 2>&1 || die "kubeadm failed: $(tail -n 5 "$DIR/log/kubeadm.log")"
  make_busybox
  CGO_ENABLED=0 go build -C "$HERE" -trimpath -buildvcs=false -o "$DIR/provisioner" ./provisioner
  start_host cp
  start_relay
  await "the API server" admin get --raw /readyz
  for n in $(seq "$NODES"); do start_host "node$n"; done
  await "the nodes" nodes_ready
  await "the storage class" admin get storageclass standard
  await "the default service account" admin get serviceaccount default
}

stop() {
  [[ $(uname) == Linux && $EUID == 0 ]] || { [[ ! -e $DIR ]] || die "ending the local cluster needs root"; return 0; }
  local file ns
  for file in "$DIR"/*.pid; do
    if ours "$file"; then kill -KILL "$(<"$file")"; fi
  done
  for ns in "/run/netns/$NAME"-{cp,node[1-9]}; do
    [[ -e $ns ]] || continue
    await "the processes in ${ns##*/} to end" is_empty "${ns##*/}"
    ip netns delete "${ns##*/}"
  done
  find /sys/fs/cgroup/{,*/}"$NAME"-node[1-9] -depth -type d -exec rmdir {} + 2>/dev/null || true
  rm -rf "$DIR"
}

# What is left in a host's network once the host is gone was started by "cluster exec".
is_empty() { ip netns pids "$1" | xargs -r kill -KILL; [[ -z $(ip netns pids "$1") ]]; }

alive() { ours "$DIR/cp.pid" && ours "$DIR/relay.pid"; }

inside() { KUBECONFIG=$DIR/admin.conf exec nsenter --net="/run/netns/$NAME-cp" "$@"; }

on_host() {
  ours "$DIR/$1.pid" || die "there is no host \"$1\"; use cp, or node1 to node$NODES"
  nsenter --target "$(pgrep -P "$(<"$DIR/$1.pid")")" --mount --uts --net --pid "${@:2}"
}

crash() { on_host "$1" sh -c 'kill -KILL "$(cat "$1")"' sh "$DIR/$1.main"; }

nodes() { for file in "$DIR"/node?.pid; do basename "$file" .pid; done; }

load_image() {
  local node imports=()
  for node in $(nodes); do
    on_host "$node" ctr -n k8s.io images import - <"$1" >/dev/null &
    imports+=($!)
  done
  for node in "${imports[@]}"; do wait "$node"; done
}

has_image() {
  local node
  for node in $(nodes); do
    on_host "$node" ctr -n k8s.io images list -q | grep -xE "(.*/)?$1" >/dev/null || return
  done
}

busybox_root() { echo "$DIR/busybox.tar"; }

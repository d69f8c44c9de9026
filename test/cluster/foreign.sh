# shellcheck shell=bash
# The drivers for a cluster that something else runs: kind, or one that the user names.

need() { command -v "$1" >/dev/null || die "missing: $1, which CLUSTER_DRIVER=$DRIVER needs $2"; }
only_local() { die "$1 needs CLUSTER_DRIVER=local"; }

busybox_root() {
  if [[ ! -e $DIR/busybox.tar ]]; then
    need docker "to fetch busybox"
    local container
    container=$(docker create busybox:1.37)
    docker export -o "$DIR/busybox.tar" "$container"
    docker rm "$container" >/dev/null
  fi
  echo "$DIR/busybox.tar"
}

has_image() { false; }
inside() { only_local "running a server inside the cluster's network"; }

if [[ $DRIVER == kind ]]; then
  start() {
    need kind "to make the cluster"
    need docker "to run its nodes"
    stop
    mkdir -m 700 "$DIR"
    kind create cluster --name "$NAME" --kubeconfig "$DIR/kubeconfig" --wait 4m --config - <<YAML
kind: Cluster
apiVersion: kind.x-k8s.io/v1alpha4
nodes: [{role: control-plane}, {role: worker}, {role: worker}]
YAML
  }
  stop() {
    kind delete cluster --name "$NAME" --kubeconfig "$DIR/kubeconfig"
    rm -rf "$DIR"
  }
  alive() { [[ -n $(kind get nodes --name "$NAME" 2>/dev/null) ]]; }
  load_image() { kind load image-archive --name "$NAME" "$1"; }
  on_host() { docker exec -i "$@"; }
  crash() {
    if [[ $1 == cp ]]; then
      on_host "$NAME-control-plane" sh -c 'crictl stop --timeout 0 $(crictl ps -q --name kube-apiserver)'
    else
      on_host "$1" systemctl kill --kill-whom=main --signal=KILL kubelet
    fi
  }
else
  start() {
    [[ -n ${CLUSTER_CONTEXT:-} ]] || die "set CLUSTER_CONTEXT to the kubeconfig context of a cluster that you can spare"
    [[ -n ${CLUSTER_LOAD:-} ]] || die "set CLUSTER_LOAD to a command that imports an image archive, such as \"minikube image load\""
    local kubectl
    kubectl=$("$TOOL" kubectl)
    stop
    mkdir -m 700 "$DIR"
    "$kubectl" config view --flatten --minify --context "$CLUSTER_CONTEXT" >"$DIR/kubeconfig"
    "$kubectl" --kubeconfig "$DIR/kubeconfig" get --raw /readyz >/dev/null
    echo "$CLUSTER_CONTEXT" >"$DIR/context"
  }
  stop() { rm -rf "$DIR"; }
  alive() { [[ $(cat "$DIR/context" 2>/dev/null) == "${CLUSTER_CONTEXT:-}" ]]; }
  load_image() { sh -c "$CLUSTER_LOAD \"\$1\"" sh "$1"; }
  on_host() { die "running a command on a node needs CLUSTER_DRIVER=local or kind"; }
  crash() { die "killing a kubelet or the API server needs CLUSTER_DRIVER=local or kind"; }
fi

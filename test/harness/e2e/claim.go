package e2e

import (
	"errors"
	"fmt"

	"gopkg.in/check.v1"
)

// Folder is a claim's folder on the first node.
type Folder struct {
	cluster    *Cluster
	node, path string
}

// Claim makes a claim that is bound to an empty folder. Both last until the package's tests end.
func (k *Cluster) Claim(c *check.C, namespace, name string) Folder {
	volume := namespace + "-" + name
	folder := Folder{k, k.Nodes(c)[0], "/var/tmp/" + volume}
	k.On(c, folder.node, "sh", "-ec", `rm -rf "$0"; mkdir -m 777 "$0"`, folder.path)
	k.ApplyIn(c, namespace, fmt.Sprintf(`
apiVersion: v1
kind: PersistentVolume
metadata: {name: %[1]s}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  claimRef: {namespace: %[2]s, name: %[3]s}
  hostPath: {path: %[4]s, type: Directory}
  nodeAffinity:
    required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [%[5]s]}]}]}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: %[3]s}
spec: {accessModes: [ReadWriteOnce], storageClassName: "", volumeName: %[1]s, resources: {requests: {storage: 1Gi}}}
`, volume, namespace, name, folder.path, folder.node))
	atExit(c, func() error {
		_, err := k.TryKubectl("delete", "persistentvolume", volume, "--wait=false")
		return errors.Join(err, script("on", folder.node, "rm", "-rf", folder.path).Run())
	})
	return folder
}

// Shell runs a script in the folder, and returns its standard output.
func (f Folder) Shell(c *check.C, text string) string {
	return f.cluster.On(c, f.node, "sh", "-ec", `cd "$0"; `+text, f.path)
}

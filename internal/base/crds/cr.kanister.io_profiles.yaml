---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: profiles.cr.kanister.io
spec:
  group: cr.kanister.io
  names:
    kind: Profile
    listKind: ProfileList
    plural: profiles
    singular: profile
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Profile names an object store and the credentials that open it.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          credential:
            description: How to authenticate.
            properties:
              ambient:
                description: Optional details for the type ambient, which uses the
                  pod's own identity.
                properties:
                  role:
                    description: An AWS role to assume with the pod's identity. Unset,
                      none is assumed.
                    type: string
                  storageAccount:
                    description: The Azure storage account. Needed unless the location
                      has an endpoint.
                    type: string
                type: object
              keyPair:
                description: Two keys of any Secret, for the type keyPair.
                properties:
                  idField:
                    description: The key that holds the access key ID, project ID
                      or storage account.
                    type: string
                  secret:
                    description: The Secret.
                    properties:
                      apiVersion:
                        description: The bare version, such as "v1".
                        type: string
                      group:
                        description: The API group; empty for the core group. A trailing
                          "/" is ignored.
                        type: string
                      kind:
                        description: The kind, compared without case.
                        type: string
                      name:
                        description: The object's name.
                        type: string
                      namespace:
                        description: The object's namespace; empty for a cluster-scoped
                          object.
                        type: string
                      resource:
                        description: The plural name of the resource, such as "statefulsets".
                        type: string
                    type: object
                  secretField:
                    description: The key that holds the secret key, service account
                      JSON or account key.
                    type: string
                type: object
              kopiaServerSecret:
                description: The login to a Kopia server, for the type kopia.
                properties:
                  connectOptions:
                    additionalProperties:
                      type: integer
                    description: Cache sizes in MiB.
                    type: object
                  hostname:
                    description: The user's host name.
                    type: string
                  tlsCert:
                    description: The server's certificate, as PEM.
                    properties:
                      key:
                        description: The key.
                        type: string
                      secret:
                        description: The Secret.
                        properties:
                          apiVersion:
                            description: The bare version, such as "v1".
                            type: string
                          group:
                            description: The API group; empty for the core group.
                              A trailing "/" is ignored.
                            type: string
                          kind:
                            description: The kind, compared without case.
                            type: string
                          name:
                            description: The object's name.
                            type: string
                          namespace:
                            description: The object's namespace; empty for a cluster-scoped
                              object.
                            type: string
                          resource:
                            description: The plural name of the resource, such as
                              "statefulsets".
                            type: string
                        type: object
                    type: object
                  userPassphrase:
                    description: The user's passphrase.
                    properties:
                      key:
                        description: The key.
                        type: string
                      secret:
                        description: The Secret.
                        properties:
                          apiVersion:
                            description: The bare version, such as "v1".
                            type: string
                          group:
                            description: The API group; empty for the core group.
                              A trailing "/" is ignored.
                            type: string
                          kind:
                            description: The kind, compared without case.
                            type: string
                          name:
                            description: The object's name.
                            type: string
                          namespace:
                            description: The object's namespace; empty for a cluster-scoped
                              object.
                            type: string
                          resource:
                            description: The plural name of the resource, such as
                              "statefulsets".
                            type: string
                        type: object
                    type: object
                  username:
                    description: The user's name.
                    type: string
                type: object
                x-kubernetes-preserve-unknown-fields: true
              secret:
                description: A Secret of type secrets.kanister.io/aws, gcp or azure,
                  for the type secret.
                properties:
                  apiVersion:
                    description: The bare version, such as "v1".
                    type: string
                  group:
                    description: The API group; empty for the core group. A trailing
                      "/" is ignored.
                    type: string
                  kind:
                    description: The kind, compared without case.
                    type: string
                  name:
                    description: The object's name.
                    type: string
                  namespace:
                    description: The object's namespace; empty for a cluster-scoped
                      object.
                    type: string
                  resource:
                    description: The plural name of the resource, such as "statefulsets".
                    type: string
                type: object
              type:
                description: One of keyPair, secret, ambient and kopia. A local location
                  needs none.
                type: string
            type: object
          encryption:
            description: How what is stored is encrypted. Unset, it is not.
            properties:
              key:
                description: An identity file of age. Its first key encrypts, and
                  all of them decrypt.
                properties:
                  key:
                    description: The key.
                    type: string
                  secret:
                    description: The Secret.
                    properties:
                      apiVersion:
                        description: The bare version, such as "v1".
                        type: string
                      group:
                        description: The API group; empty for the core group. A trailing
                          "/" is ignored.
                        type: string
                      kind:
                        description: The kind, compared without case.
                        type: string
                      name:
                        description: The object's name.
                        type: string
                      namespace:
                        description: The object's namespace; empty for a cluster-scoped
                          object.
                        type: string
                      resource:
                        description: The plural name of the resource, such as "statefulsets".
                        type: string
                    type: object
                type: object
              none:
                description: Stores the raw bytes, and lets a new restic repository
                  have Kanister's public password.
                type: boolean
              recipients:
                description: More public keys of age that can open what is stored,
                  such as one that is kept offline.
                items:
                  type: string
                maxItems: 19
                type: array
            type: object
            x-kubernetes-validations:
            - message: 'give either key, or none: true'
              rule: has(self.key) != (has(self.none) && self.none)
            - message: recipients need a key
              rule: has(self.key) || !has(self.recipients)
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          location:
            description: Where the objects are.
            properties:
              bucket:
                description: The bucket; the container on Azure; an absolute folder
                  for local.
                type: string
              endpoint:
                description: The store's URL. Unset, it is the cloud's own.
                type: string
              prefix:
                description: Put before every key.
                type: string
              region:
                description: The bucket's region, for S3.
                type: string
              type:
                description: One of s3Compliant, gcs, azure, local and kopia.
                type: string
            type: object
          lock:
            description: |-
              How long nobody can delete or change a dump or a record, in days, hours or seconds, such as 30d.
              It needs a bucket with S3's object lock, and cannot be lifted. Unset, nothing is locked.
            pattern: ^([1-9][0-9]{0,4}[dhs])?$
            type: string
          metadata:
            type: object
          skipSSLVerify:
            description: Accepts any TLS certificate from the store.
            type: boolean
        type: object
    served: true
    storage: true

# Like Kanister's, these drop every field that Davit adds to a set or a phase.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: actionsets.cr.kanister.io}
spec:
  group: cr.kanister.io
  scope: Namespaced
  names: {kind: ActionSet, plural: actionsets}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                actions: {type: array, items: &any {type: object, x-kubernetes-preserve-unknown-fields: true}}
            status:
              type: object
              properties:
                state: &text {type: string}
                error: *any
                progress: *any
                actions:
                  type: array
                  items:
                    type: object
                    properties:
                      name: *text
                      blueprint: *text
                      object: *any
                      artifacts: *any
                      deferPhase: &phase {type: object, properties: {name: *text, state: *text, output: *any, progress: *any}}
                      phases: {type: array, items: *phase}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: blueprints.cr.kanister.io}
spec:
  group: cr.kanister.io
  scope: Namespaced
  names: {kind: Blueprint, plural: blueprints}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            actions:
              type: object
              additionalProperties:
                type: object
                properties:
                  outputArtifacts: &any {type: object, x-kubernetes-preserve-unknown-fields: true}
                  deferPhase: &phase {type: object, properties: {name: {type: string}, func: {type: string}, args: *any}}
                  phases: {type: array, items: *phase}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: profiles.cr.kanister.io}
spec:
  group: cr.kanister.io
  scope: Namespaced
  names: {kind: Profile, plural: profiles}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            location: &any {type: object, x-kubernetes-preserve-unknown-fields: true}
            credential: *any
            skipSSLVerify: {type: boolean}

# A webhook whose server is gone.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: blueprints.cr.kanister.io}
webhooks:
  - name: blueprints.cr.kanister.io
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig: {service: {namespace: kanister, name: kanister-kanister-operator}}
    rules: [{apiGroups: [cr.kanister.io], apiVersions: [v1alpha1], operations: [CREATE, UPDATE], resources: [blueprints]}]

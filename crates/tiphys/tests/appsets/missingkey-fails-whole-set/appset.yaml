# with missingkey=error, piping an absent key into default still fails, and the message names the key
# one failing element fails the whole set: nothing is created, updated or deleted
apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata:
  name: missingkey-fails-whole-set
  namespace: argocd
spec:
  goTemplate: true
  goTemplateOptions: [missingkey=error]
  generators:
    - list:
        elements:
          - {name: complete, flavour: large}
          - {name: partial}
  template:
    metadata:
      name: '{{ .name }}'
      labels:
        size: '{{ .flavour | default "small" }}'
    spec:
      project: default
      source:
        repoURL: '@REPO@'
        targetRevision: main
        path: manifests
      destination:
        server: https://kubernetes.default.svc
        namespace: demo

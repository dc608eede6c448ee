# pathParamPrefix nests the path parameters; the second child's file pattern uses the first child's output
# each values entry of the second child resolves against the first child if it can, otherwise against its own parameters, even with missingkey=error
# a service with no target file gives no app and no error
apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata:
  name: matrix-two-git-prefix
  namespace: argocd
spec:
  goTemplate: true
  goTemplateOptions: [missingkey=error]
  generators:
    - matrix:
        generators:
          - git:
              repoURL: '@REPO@'
              revision: main
              pathParamPrefix: svc
              directories:
                - path: services/*
          - git:
              repoURL: '@REPO@'
              revision: main
              files:
                - path: 'targets/{{ .svc.path.basename }}/*.json'
              values:
                owner: '{{ .svc.path.basename }}-team'
                stage: '{{ .path.filename | trimSuffix ".json" }}'
  template:
    metadata:
      name: '{{ .svc.path.basename }}-{{ .values.stage }}'
      annotations:
        owner: '{{ .values.owner }}'
        config-dir: '{{ .path.path }}'
    spec:
      project: default
      source:
        repoURL: '@REPO@'
        targetRevision: main
        path: '{{ .svc.path.path }}'
      destination:
        server: https://kubernetes.default.svc
        namespace: '{{ .ns }}'

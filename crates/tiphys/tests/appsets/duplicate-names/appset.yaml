# names that collide only after normalize, across two generators, are reported as a duplicate
apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata:
  name: duplicate-names
  namespace: argocd
spec:
  goTemplate: true
  goTemplateOptions: [missingkey=error]
  generators:
    - list:
        elements:
          - {name: Pay_Gate}
          - {name: ledger}
    - list:
        elements:
          - {name: pay-gate}
  template:
    metadata:
      name: '{{ .name | normalize }}'
    spec:
      project: default
      source:
        repoURL: '@REPO@'
        targetRevision: main
        path: 'apps/{{ .name }}'
      destination:
        server: https://kubernetes.default.svc
        namespace: demo

# without goTemplate a dotted merge key matches the flattened key of a git file
# the last generator wins, an empty string overrides, and entries with no base match are dropped
apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata:
  name: merge-flat-dotted-key
  namespace: argocd
spec:
  generators:
    - merge:
        mergeKeys: [site.id]
        generators:
          - git:
              repoURL: '@REPO@'
              revision: main
              files:
                - path: sites/*.yaml
          - list:
              elements:
                - {site.id: north, site.replicas: '5', suffix: ''}
                - {site.id: nowhere, site.replicas: '9'}
          - list:
              elements:
                - {site.id: north, site.replicas: '7'}
  template:
    metadata:
      name: 'site-{{site.id}}{{suffix}}'
      annotations:
        replicas: '{{site.replicas}}'
        file: '{{path.filename}}'
    spec:
      project: default
      source:
        repoURL: '@REPO@'
        targetRevision: main
        path: manifests
      destination:
        server: https://kubernetes.default.svc
        namespace: demo

# a top-level array gives one app per object, in JSON and YAML; nested keys flatten to a.b.0.c and a whole list is not addressable
# scalars pass through YAML 1.1 and Go float printing: yes -> true, 1.10 -> 1.1, 1234567 -> 1.234567e+06
# pathParamPrefix renames every path parameter; values can use file and path parameters
apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata:
  name: git-files-flatten
  namespace: argocd
spec:
  generators:
    - git:
        repoURL: '@REPO@'
        revision: main
        pathParamPrefix: src
        files:
          - path: tenants/*.json
          - path: tenants/*.yaml
        values:
          label: '{{src.path[1]}}/{{name}}'
  template:
    metadata:
      name: '{{name}}-{{src.path.basenameNormalized}}'
      annotations:
        zone: '{{net.zones.1.id}}'
        whole-list: '{{net.zones}}'
        account: '{{account}}'
        version: '{{version}}'
        debug: '{{debug}}'
        file: '{{src.path.filenameNormalized}}'
        unprefixed: '{{path}}'
        label: '{{values.label}}'
    spec:
      project: default
      source:
        repoURL: '@REPO@'
        targetRevision: main
        path: '{{src.path}}'
      destination:
        server: https://kubernetes.default.svc
        namespace: demo

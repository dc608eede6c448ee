# with default settings * in a file pattern crosses slashes and enters dot-directories, for excludes too
# an empty file gives one app, a file holding [] gives none
# a file's own path key is overwritten by the generator's path parameters
apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata:
  name: git-files-greedy-glob
  namespace: argocd
spec:
  goTemplate: true
  goTemplateOptions: [missingkey=error]
  generators:
    - git:
        repoURL: '@REPO@'
        revision: main
        files:
          - {path: 'charts/old*', exclude: true}
          - {path: 'charts/*/app.yaml'}
  template:
    metadata:
      name: 'chart-{{ .path.basenameNormalized }}'
      annotations:
        owner: '{{ dig "owner" "nobody" . }}'
    spec:
      project: default
      source:
        repoURL: '@REPO@'
        targetRevision: main
        path: '{{ .path.path }}'
      destination:
        server: https://kubernetes.default.svc
        namespace: demo

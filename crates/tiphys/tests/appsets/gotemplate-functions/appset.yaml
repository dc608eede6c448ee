# normalize keeps dots and repeated dashes; slugify normalizes first (so no transliteration), then collapses dashes and cuts
# toYaml sorts keys, does not indent lists, quotes YAML 1.1 look-alikes and has no final newline; toJson escapes &
# without missingkey=error an absent key prints <no value>, and default and dig fill it in
apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata:
  name: gotemplate-functions
  namespace: argocd
spec:
  goTemplate: true
  generators:
    - list:
        elements:
          - branch: Hotfix/TK_4711+Retry.Logic--v2
            title: _Café&Bar_
            opts: {zeta: 'on', alpha: [1, two], mid: {tag: '1.0', query: a&b}}
  template:
    metadata:
      name: 'pr-{{ .branch | slugify 18 }}'
      annotations:
        normalized: '{{ .branch | normalize }}'
        slug: '{{ .branch | slugify }}'
        hard-cut: '{{ .branch | slugify 18 false }}'
        accents: '{{ .title | normalize }} {{ .title | slugify }}'
        json: '{{ .opts.mid | toJson }}'
        dug: '{{ dig "opts" "mid" "tag" "none" . }} {{ dig "opts" "gone" "tag" "none" . }}'
        absent: '{{ .nothing }}'
        defaulted: '{{ .nothing | default "spare" | upper }}'
    spec:
      project: default
      source:
        repoURL: '@REPO@'
        targetRevision: main
        path: manifests
        helm:
          values: '{{ .opts | toYaml }}'
      destination:
        server: https://kubernetes.default.svc
        namespace: demo

# a generator's template wins field by field; its empty strings fall back to the outer template; its lists replace
# its own finalizers suppress the default one, and nothing leaks to the next generator
# a template on a child of a matrix is ignored
apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata:
  name: generator-template-override
  namespace: argocd
spec:
  goTemplate: true
  goTemplateOptions: [missingkey=error]
  generators:
    - list:
        elements:
          - {name: edge}
        template:
          metadata:
            labels: {lane: fast}
            finalizers: [resources-finalizer.argocd.argoproj.io/background]
          spec:
            project: ''
            source:
              repoURL: ''
              path: 'special/{{ .name }}'
              helm:
                valueFiles: [edge.yaml]
            destination: {namespace: rim}
    - matrix:
        generators:
          - list:
              elements:
                - {name: inner}
              template:
                metadata: {name: never-used}
                spec:
                  project: ''
                  destination: {namespace: never-used}
          - list:
              elements:
                - {filler: x}
  template:
    metadata:
      name: 'svc-{{ .name }}'
      labels: {team: core, lane: slow}
    spec:
      project: default
      source:
        repoURL: '@REPO@'
        targetRevision: main
        path: 'common/{{ .name }}'
        helm:
          releaseName: '{{ .name }}'
          valueFiles: [base.yaml, more.yaml]
      destination:
        server: https://kubernetes.default.svc
        namespace: demo

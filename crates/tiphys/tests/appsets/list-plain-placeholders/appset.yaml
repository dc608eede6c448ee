# without goTemplate, unknown placeholders stay as written (spaces too) and substituted text is not expanded again
# map keys and strings inside valuesObject are templated; numbers and booleans there keep their type
# the app gets the ApplicationSet's namespace and the default finalizer
apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata:
  name: list-plain-placeholders
  namespace: argocd
spec:
  generators:
    - list:
        elements:
          - {env: dev, note: 'see {{env}}', values: {tier: small}}
          - {env: prod, note: 'say "hi" \ bye', values: {tier: large}}
  template:
    metadata:
      name: 'shop-{{ env }}'
      namespace: somewhere-else
      labels:
        '{{env}}-tier': '{{values.tier}}'
      annotations:
        unknown: '{{ region }}'
        go-syntax: '{{.env}}'
        note: '{{note}}'
    spec:
      project: default
      source:
        repoURL: '@REPO@'
        targetRevision: main
        path: 'envs/{{env}}'
        helm:
          valuesObject:
            replicas: 2
            hosts: ['{{env}}.example.test']
            '{{env}}Mode': true
      destination:
        server: https://kubernetes.default.svc
        namespace: demo

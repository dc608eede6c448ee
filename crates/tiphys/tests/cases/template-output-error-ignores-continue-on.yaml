# checks: a template whose outputs cannot be worked out is a mistake in the workflow, which continueOn does not excuse
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: template-output-error-ignores-continue-on-
spec:
  entrypoint: main
  templates:
  - name: main
    steps:
    - - {name: inner, template: inner, continueOn: {error: true, failed: true}}
    - - {name: after, template: maker}
  - name: inner
    dag:
      tasks:
      - {name: maker, template: maker, when: "false"}
    outputs:
      parameters:
      - {name: v, valueFrom: {parameter: "{{tasks.maker.outputs.parameters.v}}"}}
  - name: maker
    container: {image: busybox, command: [touch, /tmp/v]}
    outputs:
      parameters:
      - {name: v, valueFrom: {path: /tmp/v}}

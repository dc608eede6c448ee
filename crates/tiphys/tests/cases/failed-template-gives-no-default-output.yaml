# checks: an output's default stands in for a skipped template but not for a failed one, so the consumer's own fallback applies
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: failed-template-gives-no-default-output-
spec:
  entrypoint: main
  templates:
  - name: main
    dag:
      tasks:
      - {name: broken, template: broken}
      - name: recover
        template: emit
        depends: broken.Failed
        arguments:
          parameters:
          - {name: v, value: "{{=tasks.broken.outputs?.parameters?.v ?? 'from-expr'}}"}
  - name: broken
    steps:
    - - {name: boom, template: boom}
    outputs:
      parameters:
      - {name: v, valueFrom: {parameter: "{{steps.boom.exitCode}}", default: from-producer}}
  - name: boom
    container: {image: busybox, command: ["false"]}
  - name: emit
    inputs: {parameters: [{name: v}]}
    container: {image: busybox, command: [sh, -c, "echo '{{inputs.parameters.v}}' > /tmp/v"]}
    outputs:
      parameters:
      - {name: v, valueFrom: {path: /tmp/v}}

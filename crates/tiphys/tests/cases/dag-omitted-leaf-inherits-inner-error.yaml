# checks: an omitted task takes on how the last pod before it ended, so an Error inside a Failed steps template makes the DAG an Error
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: dag-omitted-leaf-inherits-inner-error-
spec:
  entrypoint: main
  templates:
  - name: main
    dag:
      tasks:
      - {name: group, template: group}
      - {name: after, template: group, depends: group}
  - name: group
    steps:
    - - {name: forgetful, template: forgetful}
  - name: forgetful
    container: {image: busybox, command: ["true"]}
    outputs:
      parameters:
      - {name: needed, valueFrom: {path: /tmp/never-written}}

# checks: results that cannot be gathered into a JSON list make the steps template an Error, and its next group never starts
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: loop-results-must-be-json-
spec:
  entrypoint: main
  templates:
  - name: main
    steps:
    - - name: say
        template: say
        withItems: [hello]
        arguments: {parameters: [{name: text, value: "{{item}}"}]}
    - - name: repeat
        template: say
        arguments: {parameters: [{name: text, value: "{{steps.say.outputs.result}}"}]}
  - name: say
    inputs: {parameters: [{name: text}]}
    script: {image: busybox, command: [sh], source: "echo '{{inputs.parameters.text}}'"}

# Waits for a person. On a terminal, Tiphys asks; from any other shell, this answers:
#
#   tiphys resume --local @latest -p target=production
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: approval-
spec:
  entrypoint: rollout
  templates:
    - name: rollout
      steps:
        - - name: plan
            template: say
            arguments:
              parameters:
                - name: message
                  value: 3 services to update
        - - name: approve
            template: approve
        - - name: deploy
            template: say
            when: "{{steps.approve.outputs.parameters.target}} != nowhere"
            arguments:
              parameters:
                - name: message
                  value: deployed to {{steps.approve.outputs.parameters.target}}

    - name: approve
      suspend: {}
      inputs:
        parameters:
          - name: target
            description: Where should this go?
            enum: [staging, production, nowhere]
            default: staging
      outputs:
        parameters:
          - name: target
            valueFrom:
              supplied: {}

    - name: say
      inputs:
        parameters:
          - name: message
      container:
        image: busybox:1.37
        command: [echo, "{{inputs.parameters.message}}"]

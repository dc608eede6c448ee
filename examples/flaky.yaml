# A step that fails twice and is retried with a growing pause, then a step with an exit hook.
# With -p failures=5 the workflow fails, and the summary shows the cause and the end of its log.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: flaky-
spec:
  entrypoint: sync
  arguments:
    parameters:
      - name: failures
        value: "2"
  templates:
    - name: sync
      dag:
        tasks:
          - name: download
            template: download
          - name: import
            template: say
            depends: download.Succeeded
            arguments:
              parameters:
                - name: message
                  value: imported {{tasks.download.outputs.result}}
            hooks:
              exit:
                template: say
                arguments:
                  parameters:
                    - name: message
                      value: cleaned up

    - name: download
      retryStrategy:
        limit: 3
        backoff:
          duration: 200ms
          factor: 2
      script:
        image: busybox:1.37
        command: [sh]
        source: |
          if [ {{retries}} -lt {{workflow.parameters.failures}} ]; then
            echo "connection reset by peer" >&2
            exit 1
          fi
          echo "1200 rows"

    - name: say
      inputs:
        parameters:
          - name: message
      container:
        image: busybox:1.37
        command: [echo, "{{inputs.parameters.message}}"]

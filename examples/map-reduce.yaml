# Counts primes in shards: one step chooses them, and an expression adds them up. Try -p shards=500.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: map-reduce-
spec:
  entrypoint: count-primes
  arguments:
    parameters:
      - name: shards
        value: "40"
  templates:
    - name: count-primes
      parallelism: 8
      steps:
        - - name: split
            template: split
        - - name: count
            template: count
            withParam: "{{steps.split.outputs.result}}"
            arguments:
              parameters:
                - name: from
                  value: "{{item}}"
      outputs:
        parameters:
          - name: primes
            valueFrom:
              expression: sum(map(fromJSON(steps.count.outputs.parameters.primes), int(#)))

    - name: split
      script:
        image: busybox:1.37
        command: [sh]
        source: |
          echo "[$(seq -s, 0 250 $(({{workflow.parameters.shards}} * 250 - 1)))]"

    - name: count
      inputs:
        parameters:
          - name: from
      script:
        image: busybox:1.37
        command: [sh]
        source: |
          primes=0
          for n in $(seq {{inputs.parameters.from}} $(({{inputs.parameters.from}} + 249))); do
            d=2
            while [ $((d * d)) -le "$n" ] && [ $((n % d)) -ne 0 ]; do d=$((d + 1)); done
            [ "$n" -ge 2 ] && [ $((d * d)) -gt "$n" ] && primes=$((primes + 1))
          done
          echo "$primes" > /tmp/primes
      outputs:
        parameters:
          - name: primes
            valueFrom:
              path: /tmp/primes

# A DAG with a loop, artifacts, progress and an exit handler.
#
#   tiphys run examples/release.yaml -p version=2.0.0 --artifacts out
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: release-
spec:
  entrypoint: release
  onExit: announce
  arguments:
    parameters:
      - name: version
        value: 1.0.0
  templates:
    - name: release
      dag:
        tasks:
          - name: checkout
            template: checkout
          - name: check
            template: check
            depends: checkout
            arguments:
              artifacts:
                - name: source
                  from: "{{tasks.checkout.outputs.artifacts.source}}"
          - name: build
            template: build
            depends: checkout
            withItems: [linux, macos, windows]
            arguments:
              parameters:
                - name: platform
                  value: "{{item}}"
          - name: publish
            template: publish
            depends: check && build
            arguments:
              parameters:
                - name: packages
                  value: "{{tasks.build.outputs.parameters.package}}"

    - name: checkout
      script:
        image: busybox:1.37
        command: [sh]
        source: |
          mkdir -p /tmp/source
          echo 'echo "hello from {{workflow.parameters.version}}"' > /tmp/source/hello.sh
          echo "checked out {{workflow.parameters.version}}"
      outputs:
        artifacts:
          - name: source
            path: /tmp/source

    - name: check
      inputs:
        artifacts:
          - name: source
            path: /tmp/source
      script:
        image: busybox:1.37
        command: [sh]
        source: |
          sleep 1
          sh /tmp/source/hello.sh

    - name: build
      inputs:
        parameters:
          - name: platform
      metadata:
        annotations:
          workflows.argoproj.io/progress: 0/10
      script:
        image: busybox:1.37
        command: [sh]
        source: |
          for part in 1 2 3 4 5 6 7 8 9 10; do
            sleep {{= inputs.parameters.platform == 'windows' ? 0.3 : 0.2 }}
            echo "$part/10" >> "$ARGO_PROGRESS_FILE"
          done
          echo "hello-{{workflow.parameters.version}}-{{inputs.parameters.platform}}.tar.gz" > /tmp/package
          echo "built $(cat /tmp/package)"
      outputs:
        parameters:
          - name: package
            valueFrom:
              path: /tmp/package

    - name: publish
      inputs:
        parameters:
          - name: packages
      script:
        image: busybox:1.37
        command: [sh]
        env:
          - name: PACKAGES
            value: "{{= join(fromJSON(inputs.parameters.packages), ' ') }}"
        source: |
          for package in $PACKAGES; do echo "$package"; done > /tmp/packages.txt
          echo "published $PACKAGES"
      outputs:
        artifacts:
          - name: packages
            globalName: packages
            path: /tmp/packages.txt

    - name: announce
      container:
        image: busybox:1.37
        command: [echo, "release {{workflow.parameters.version}}: {{workflow.status}}"]

# A custom kind with defaults inside lists, as Gateway API's have.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: routes.diffing.test}
spec:
  group: diffing.test
  scope: Namespaced
  names: {kind: Route, plural: routes}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                enabled: {type: boolean}
                automated: {type: object, properties: {prune: {type: boolean}}}
                version: {type: string}
                hosts: {type: array, items: {type: string}}
                selector: {type: object, additionalProperties: {type: string}, x-kubernetes-map-type: atomic}
                listeners:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [name]
                  items:
                    type: object
                    required: [name]
                    properties: {name: {type: string}, port: {type: integer}, protocol: {type: string, default: HTTP}}
                rules:
                  type: array
                  items:
                    type: object
                    properties:
                      timeout: {type: string}
                      backends:
                        type: array
                        items: {type: object, properties: {name: {type: string}, weight: {type: integer, default: 1}}}
                      matches:
                        type: array
                        default: [{path: /}]
                        items: {type: object, properties: {path: {type: string}, exact: {type: boolean, default: false}}}

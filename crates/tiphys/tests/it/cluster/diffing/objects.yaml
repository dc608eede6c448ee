# One object of many kinds, written as charts write them: with zeros, empty values, nulls and odd spellings.
# NAME stands for a name that is new in each trial.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: NAME
  creationTimestamp: null
  labels: {tier: web, empty: ""}
  annotations: {note: "<a & b>"}
spec:
  replicas: 0
  paused: false
  minReadySeconds: 0
  strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 2}}
  selector: {matchLabels: {app: NAME}, matchExpressions: []}
  template:
    metadata: {labels: {app: NAME, extra: x}, annotations: {}}
    spec:
      serviceAccountName: runner
      automountServiceAccountToken: false
      hostNetwork: false
      priorityClassName: ""
      securityContext: {}
      nodeSelector: {disk: none, zone: a}
      imagePullSecrets: [{name: one}, {name: two}]
      hostAliases: [{ip: 127.0.0.2, hostnames: [a.test, b.test]}]
      tolerations: [{key: a, operator: Exists, effect: NoExecute, tolerationSeconds: 0}, {key: b, value: c, effect: ""}]
      topologySpreadConstraints:
        - {topologyKey: zone, maxSkew: 1, whenUnsatisfiable: DoNotSchedule, labelSelector: {}}
        - {topologyKey: zone, maxSkew: 2, whenUnsatisfiable: ScheduleAnyway}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - {weight: 5, podAffinityTerm: {topologyKey: zone, namespaceSelector: {}, labelSelector: {matchLabels: {a: b}}}}
      initContainers: [{name: init, image: "busybox:1", resources: {}, args: []}]
      containers:
        - name: main
          image: busybox:1
          imagePullPolicy: Always
          args: [a, "", b]
          tty: false
          envFrom: [{configMapRef: {name: settings, optional: false}, prefix: A_}]
          env:
            - {name: A, value: "1"}
            - {name: EMPTY, value: ""}
            - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: CPU, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}
            - {name: KEY, valueFrom: {secretKeyRef: {name: s, key: k, optional: true}}}
          ports: [{name: http, containerPort: 80}, {name: admin, containerPort: 81, protocol: TCP}]
          resources: {requests: {cpu: 0.5, memory: 1024Mi}, limits: {cpu: 2000m, memory: 1.5Gi}}
          securityContext: {allowPrivilegeEscalation: false, runAsUser: 0, capabilities: {drop: [ALL], add: []}}
          livenessProbe: {httpGet: {port: http}, initialDelaySeconds: 0, timeoutSeconds: 0, periodSeconds: 5}
          lifecycle: {preStop: {exec: {command: ["true"]}}}
          volumeMounts: [{name: scratch, mountPath: /a, readOnly: false, subPath: ""}, {name: scratch, mountPath: /b, readOnly: true}]
        - {name: side, image: "busybox:1", env: null}
      volumes:
        - {name: scratch, emptyDir: {}}
        - {name: settings, configMap: {name: settings, defaultMode: 256, items: [{key: a, path: a}]}}
        - name: all
          projected:
            sources:
              - serviceAccountToken: {path: token}
              - downwardAPI: {items: [{path: name, fieldRef: {fieldPath: metadata.name}}, {path: cpu, resourceFieldRef: {containerName: main, resource: limits.cpu}}]}
status: {}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: NAME}
spec:
  replicas: 0
  serviceName: ""
  updateStrategy: {type: RollingUpdate, rollingUpdate: {partition: 0}}
  selector: {matchLabels: {app: NAME}}
  template:
    metadata: {labels: {app: NAME}}
    spec: {containers: [{name: main, image: "busybox:1"}]}
  volumeClaimTemplates:
    - metadata: {name: data, annotations: null, labels: {}}
      spec: {accessModes: [ReadWriteOnce], storageClassName: "", resources: {requests: {storage: 2048Mi}}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: NAME}
spec:
  selector: {matchLabels: {app: NAME}}
  template:
    metadata: {labels: {app: NAME}}
    spec:
      hostNetwork: true
      dnsConfig: {options: [{name: ndots, value: "2"}, {name: edns0}]}
      volumes: [{name: root, hostPath: {path: /tmp, type: ""}}]
      containers: [{name: main, image: busybox, ports: [{containerPort: 53}, {containerPort: 53, protocol: UDP}]}]
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: NAME}
spec:
  schedule: 0 0 30 2 *
  successfulJobsHistoryLimit: 0
  jobTemplate:
    spec:
      backoffLimit: 0
      podFailurePolicy: {rules: [{action: Ignore, onPodConditions: [{type: DisruptionTarget}]}, {action: FailJob, onExitCodes: {operator: In, values: [1, 5]}}]}
      template:
        spec: {restartPolicy: Never, containers: [{name: main, image: busybox, command: ["true"]}]}
---
apiVersion: batch/v1
kind: Job
metadata: {name: NAME, labels: {a: b}}
spec:
  suspend: true
  template:
    spec: {restartPolicy: Never, containers: [{name: main, image: busybox}]}
---
apiVersion: v1
kind: Service
metadata: {name: NAME, annotations: null}
spec:
  type: NodePort
  clusterIP: ""
  sessionAffinity: ClientIP
  publishNotReadyAddresses: false
  selector: {app: a, tier: b}
  ports:
    - {name: http, port: 80, targetPort: http, nodePort: null}
    - {name: dns, port: 53}
    - {name: dns-udp, port: 53, protocol: UDP, targetPort: 5353}
---
apiVersion: v1
kind: Service
metadata: {name: NAME-headless}
spec: {clusterIP: None, ports: [{port: 80, targetPort: 8080}]}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: NAME}
data: {size: 1024Mi, empty: "", text: "line\n\u2028<b>"}
binaryData: {raw: AAE=}
---
apiVersion: v1
kind: Secret
metadata: {name: NAME}
data: {wrapped: "c2Vj\ncmV0\n", both: b2xk}
stringData: {user: admin, both: new, empty: ""}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: NAME}
automountServiceAccountToken: false
imagePullSecrets: [{name: one}, {name: two}]
secrets: [{name: one}]
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: NAME, labels: {a: b}}
spec: {accessModes: [ReadWriteOnce], storageClassName: "", volumeName: "", resources: {requests: {storage: 0.5Gi}}}
---
apiVersion: v1
kind: LimitRange
metadata: {name: NAME}
spec: {limits: [{type: Container, max: {cpu: 4000m}, defaultRequest: {cpu: 0.1}, min: {memory: 1024Ki}}]}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: NAME}
spec: {hard: {pods: 1000, requests.cpu: 1000}}
---
apiVersion: v1
kind: Endpoints
metadata: {name: NAME}
subsets: [{addresses: [{ip: 10.99.0.2}, {ip: 10.99.0.1}], ports: [{name: b, port: 81}, {name: a, port: 80}]}]
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: NAME}
addressType: IPv4
ports: [{port: 80}]
endpoints: [{addresses: [10.99.0.1]}, {addresses: [10.99.0.2], conditions: {ready: false}}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: NAME}
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
  ingress: [{from: [{namespaceSelector: {}, podSelector: {matchLabels: {a: b}}}], ports: [{port: 80}, {port: 53, protocol: UDP}]}]
  egress: [{}]
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: NAME}
spec:
  defaultBackend: {service: {name: web, port: {number: 80}}}
  tls: [{hosts: [a.test], secretName: tls}]
  rules: [{host: a.test, http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {name: http}}}}]}}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: NAME}
spec: {minAvailable: 0, selector: {matchLabels: {a: b, c: d}}}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: NAME}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: absent}
  maxReplicas: 5
  metrics:
    - {type: Resource, resource: {name: memory, target: {type: AverageValue, averageValue: 1024Mi}}}
    - {type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 70}}}
  behavior: {scaleDown: {stabilizationWindowSeconds: 0}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: NAME}
rules:
  - {apiGroups: [""], resources: [secrets], resourceNames: [one], verbs: [get]}
  - {apiGroups: [apps], resources: [deployments], resourceNames: [], verbs: [get, list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: NAME}
roleRef: {kind: Role, name: NAME}
subjects: [{kind: User, name: ann}, {kind: ServiceAccount, name: runner, apiGroup: ""}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: NAME}
webhooks:
  - name: never.called.test
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    clientConfig: {caBundle: "", service: {namespace: absent, name: absent}}
    rules: [{apiGroups: [absent.test], apiVersions: [v1], operations: [CREATE], resources: [absents]}]
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: NAME}
value: 0
globalDefault: false
description: low
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: NAME}
provisioner: absent.test
allowVolumeExpansion: false
mountOptions: [ro]
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: parts.NAME.test}
spec:
  group: NAME.test
  scope: Namespaced
  preserveUnknownFields: false
  names: {kind: Part, plural: parts, shortNames: []}
  versions:
    - name: v1
      served: true
      storage: true
      deprecated: false
      subresources: {status: {}}
      additionalPrinterColumns: [{name: A, type: string, jsonPath: .a, priority: 0, description: ""}]
      schema:
        openAPIV3Schema:
          type: object
          required: []
          properties:
            a: {type: integer, minimum: 0, default: 0, nullable: false}
            b: {type: array, items: {type: object, description: "", properties: {}, x-kubernetes-preserve-unknown-fields: true}}
status: {acceptedNames: {kind: "", plural: ""}, conditions: [], storedVersions: []}
---
apiVersion: diffing.test/v1
kind: Route
metadata: {name: NAME, labels: {a: b}}
spec:
  enabled: false
  automated: {}
  version: "1.10"
  hosts: []
  listeners: [{name: web, port: 80}, {name: tls, port: 443, protocol: TLS}]
  selector: {a: b, c: d}
  rules:
    - {backends: [{name: web}, {name: next, weight: 0}], timeout: 60m}
    - {matches: [{path: /a, exact: true}]}

# Of the controllers, the server and the executor.
image: @IMAGE@
# Gives each controller rights in its own namespace only. Otherwise that of apps has every right in the cluster.
namespaced: false
# CRDs that something else installed are left as they are. Uninstalling removes none.
crds: true

workflows:
  enabled: true
  namespace: argo
  configMap: @CONFIGMAP@
apps:
  enabled: true
  namespace: @APPS@
server:
  enabled: true

# Each of those three also takes:
#   replicas: 2
#   extraArgs: [--log-format=json]
#   env: [{name: HTTPS_PROXY, value: "http://proxy:3128"}]
#   envFrom: [{secretRef: {name: tokens}}]
#   extraVolumes: [{name: health, configMap: {name: health-scripts}}]
#   extraVolumeMounts: [{name: health, mountPath: /health}]
#   extraContainers: []
#   resources: {limits: {memory: 1Gi}}
#   podSpec: {nodeSelector: {pool: system}, imagePullSecrets: [{name: registry}]}
#   podAnnotations: {}
#   serviceAccountAnnotations: {}

# The keys of Argo Workflows 4.1.2 and Argo CD 3.5.1, each with a value that is not its default. Whether one is acted on
# or reported is for the test to find out.

# A key that another would hide, or that is refused, has a config of its own.
workflow-controller-configmap:
  - artifactDrivers: [{name: d, image: i, connectionTimeoutSeconds: 7}]
    artifactRepository: {archiveLogs: true}
    columns: [{name: c, type: label, key: k}]
    disableAgentPodCreation: true
    executor: {image: i}
    failedPodRestart: {enabled: true, maxRestarts: 7}
    images: {i: {entrypoint: [e], cmd: [c]}}
    initialDelay: 7s
    initlessPod: {enabled: true}
    instanceID: i
    kubeConfig: {secretName: s, secretKey: k, volumeName: v, mountPath: /m}
    links: [{name: l, scope: workflow, url: "https://example.com"}]
    mainContainer: {image: i}
    namespace: team
    namespaceParallelism: 7
    navColor: red
    nodeEvents: {sendAsPod: true}
    parallelism: 7
    podGCDeleteDelayDuration: 7s
    podGCGracePeriodSeconds: 7
    podSpecLogStrategy: {failedPod: true, allPods: true}
    resourceRateLimit: {limit: 7, burst: 7}
    retentionPolicy: {completed: 7, failed: 7, errored: 7}
    workflowDefaults: {metadata: {labels: {a: b}}, spec: {parallelism: 7}}
    workflowEvents: {enabled: false}
    workflowRestrictions: {templateReferencing: Strict}
  - nodeEvents: {enabled: false}
  - metricsConfig: &metrics
      disableLegacy: true
      metricsTTL: 7m
      path: /m
      port: 7777
      ignoreErrors: true
      modifiers: {pods_gauge: {disabledAttributes: [phase]}, queue_latency: {histogramBuckets: [7]}, gauge: {disabled: true}}
      temporality: Delta
  - telemetryConfig: *metrics
  - metricsConfig: {enabled: false}
  - telemetryConfig: {enabled: false}
  - metricsConfig: {secure: true}
  - telemetryConfig: {secure: true}
  - sso:
      issuer: https://example.com
      issuerAlias: https://example.org
      clientId: s
      clientSecret: s
      redirectUrl: https://example.net
      rbac: {enabled: true}
      scopes: [s]
      sessionExpiry: 7h
      customGroupClaimName: g
      userInfoPath: /u
      insecureSkipVerify: true
      filterGroupsRegex: [g]
      rootCA: c
  - persistence:
      postgresql: &postgresql
        host: db
        port: 7777
        database: d
        tableName: t
        userNameSecret: {name: s, key: u}
        passwordSecret: {name: s, key: p}
        ssl: true
        sslMode: require
      connectionPool: &pool {maxIdleConns: 7, maxOpenConns: 7, connMaxLifetime: 7m}
      reconnectionConfig: &reconnection {maxRetries: 7, baseDelaySeconds: 7, maxDelaySeconds: 7, retryMultiple: 7}
      connectionTimeoutSeconds: 7
      skipMigration: true
      nodeStatusOffLoad: true
      archive: true
      archiveLabelSelector: {matchLabels: {a: b}, matchExpressions: [{key: c, operator: Exists}]}
      archiveTTL: 7d
      clusterName: c
  - synchronization:
      postgresql: *postgresql
      connectionPool: *pool
      reconnectionConfig: *reconnection
      connectionTimeoutSeconds: 7
      skipMigration: true
      enableAPI: true
      controllerName: c
      limitTableName: a
      stateTableName: b
      controllerTableName: c
      lockTableName: d
      pollSeconds: 7
      heartbeatSeconds: 7
      inactiveControllerSeconds: 77
      semaphoreLimitCacheSeconds: 7
  - persistence: &mysql {mysql: {host: db, options: {a: b}}}
  - synchronization: *mysql
  - persistence: &azure {postgresql: {azureToken: {enabled: true, scope: s}}}
  - synchronization: *azure
  - persistence: &aws {postgresql: {awsRDSToken: {enabled: true, region: r}}}
  - synchronization: *aws

# The `others` are set to `true`.
argocd-cm:
  samples:
    application.links: &links '[{title: t, url: "https://example.com"}]'
    application.resourceTrackingMethod: label
    cluster.inClusterEnabled: "false"
    globalProjects: "[{projectName: p, labelSelector: {matchLabels: {a: b}}}]"
    helm.enable: "false"
    jsonnet.enable: "false"
    kustomize.buildOptions.v1: --enable-helm
    kustomize.enable: "false"
    project.links: *links
    resource.compareoptions: "ignoreResourceStatusField: crd"
    resource.customizations: "apps/Deployment: {health.lua: return}"
    resource.customizations.actions.Pod: "discovery.lua: return"
    resource.customizations.ignoreDifferences.Pod: "jsonPointers: [/a]"
    resource.customizations.ignoreResourceUpdates.Pod: "jsonPointers: [/a]"
    resource.customizations.knownTypeFields.Pod: "[{field: spec, type: core/v1/PodSpec}]"
    resource.exclusions: "[{kinds: [Pod]}]"
    resource.inclusions: "[{kinds: [Service]}]"
    resource.links: *links
    server.maxPodLogsToRender: "7"
    timeout.hard.reconciliation: 7h
    timeout.reconciliation: 7m
    timeout.reconciliation.jitter: 7s
  others: >
    accounts.alice accounts.alice.enabled additionalUrls admin.enabled application.allowedNodeLabels
    application.instanceLabelKey application.sync.impersonation.enabled application.sync.impersonation.enforced
    application.sync.requireOverridePrivilegeForRevisionSync commit.author.email commit.author.name dex.config
    exec.enabled exec.shells extension.config ga.anonymizeusers ga.trackingid helm.valuesFileSchemes help.chatText
    help.chatUrl help.download.linux-amd64 installationID kustomize.buildOptions kustomize.path.v1
    kustomize.version.v2 oidc.config oidc.tls.insecure.skip.verify passwordPattern resource.customLabels
    resource.customizations.health.Pod resource.customizations.useOpenLibs.Pod resource.excludeEventLabelKeys
    resource.ignoreResourceUpdatesEnabled resource.includeEventLabelKeys resource.respectRBAC
    resource.sensitive.mask.annotations server.rbac.disableApplicationFineGrainedRBACInheritance
    sourceHydrator.commitMessageTemplate sourceHydrator.readmeMessageTemplate statusbadge.enabled statusbadge.url
    ui.bannercontent ui.bannerpermanent ui.bannerposition ui.bannerurl ui.cssurl url users.anonymous.enabled
    users.session.duration webhook.maxPayloadSizeMB webhook.refresh.jitter webhook.refresh.jitter.threshold

argocd-cmd-params-cm:
  samples:
    application.namespaces: team-*
    applicationsetcontroller.allowed.scm.providers: https://git.example.com
    applicationsetcontroller.enable.progressive.syncs: "false"
    applicationsetcontroller.enable.scm.providers: "false"
    applicationsetcontroller.policy: create-only
    applicationsetcontroller.requeue.after: 7m
    applicationsetcontroller.status.max.resources.count: "7"
    controller.sync.timeout.seconds: "7"
    server.sync.replace.allowed: "false"
  others: >
    applicationsetcontroller.concurrent.reconciliations.max applicationsetcontroller.debug
    applicationsetcontroller.dryrun applicationsetcontroller.enable.git.submodule
    applicationsetcontroller.enable.github.api.metrics applicationsetcontroller.enable.leader.election
    applicationsetcontroller.enable.new.git.file.globbing applicationsetcontroller.enable.policy.override
    applicationsetcontroller.enable.tokenref.strict.mode applicationsetcontroller.global.preserved.annotations
    applicationsetcontroller.global.preserved.labels applicationsetcontroller.grpc.enable.txt.service.config
    applicationsetcontroller.k8s.client.burst applicationsetcontroller.k8s.client.max.idle.connections
    applicationsetcontroller.k8s.client.qps applicationsetcontroller.k8s.tcp.idle.timeout
    applicationsetcontroller.k8s.tcp.keepalive applicationsetcontroller.k8s.tcp.timeout
    applicationsetcontroller.k8s.tls.handshake.timeout applicationsetcontroller.log.format
    applicationsetcontroller.log.level applicationsetcontroller.namespaces applicationsetcontroller.profile.enabled
    applicationsetcontroller.repo.server.ca.cert.path applicationsetcontroller.repo.server.client.cert.key.path
    applicationsetcontroller.repo.server.client.cert.path applicationsetcontroller.repo.server.plaintext
    applicationsetcontroller.repo.server.strict.tls applicationsetcontroller.repo.server.timeout.seconds
    applicationsetcontroller.scm.root.ca.path applicationsetcontroller.webhook.parallelism.limit commit.server
    commitserver.grpc.enable.txt.service.config commitserver.listen.address commitserver.log.format
    commitserver.log.level commitserver.metrics.listen.address controller.app.state.cache.expiration
    controller.cluster.cache.batch.events.processing controller.cluster.cache.events.processing.interval
    controller.default.cache.expiration controller.diff.server.side controller.grpc.enable.txt.service.config
    controller.hydration.processors controller.ignore.normalizer.jq.timeout controller.k8s.client.burst
    controller.k8s.client.max.idle.connections controller.k8s.client.qps controller.k8s.tcp.idle.timeout
    controller.k8s.tcp.keepalive controller.k8s.tcp.timeout controller.k8s.tls.handshake.timeout
    controller.k8sclient.retry.base.backoff controller.k8sclient.retry.max controller.kubectl.parallelism.limit
    controller.log.format controller.log.level controller.metrics.cache.expiration controller.operation.processors
    controller.profile.enabled controller.repo.error.grace.period.seconds controller.repo.server.ca.cert.path
    controller.repo.server.client.cert.key.path controller.repo.server.client.cert.path
    controller.repo.server.plaintext controller.repo.server.strict.tls controller.repo.server.timeout.seconds
    controller.resource.health.persist controller.self.heal.backoff.cap.seconds
    controller.self.heal.backoff.cooldown.seconds controller.self.heal.backoff.factor
    controller.self.heal.backoff.timeout.seconds controller.self.heal.timeout.seconds controller.sharding.algorithm
    controller.status.processors controller.sync.wave.delay.seconds dexserver.connector.failure.continue
    dexserver.disable.tls dexserver.log.format dexserver.log.level hydrator.enabled log.format.timestamp
    notificationscontroller.log.format notificationscontroller.log.level notificationscontroller.processors.count
    notificationscontroller.repo.server.ca.cert.path notificationscontroller.repo.server.client.cert.key.path
    notificationscontroller.repo.server.client.cert.path notificationscontroller.repo.server.plaintext
    notificationscontroller.selfservice.enabled otlp.address otlp.attrs otlp.headers otlp.insecure redis.compression
    redis.db redis.server repo.server reposerver.allow.oob.symlinks reposerver.client.ca.path
    reposerver.default.cache.expiration reposerver.disable.helm.manifest.max.extracted.size
    reposerver.disable.oci.manifest.max.extracted.size reposerver.disable.tls reposerver.enable.builtin.git.config
    reposerver.enable.git.submodule reposerver.git.lsremote.parallelism.limit reposerver.git.request.timeout
    reposerver.grpc.enable.txt.service.config reposerver.grpc.max.size reposerver.helm.manifest.max.extracted.size
    reposerver.helm.user.agent reposerver.include.hidden.directories reposerver.listen.address reposerver.log.format
    reposerver.log.level reposerver.max.combined.directory.manifests.size reposerver.metrics.listen.address
    reposerver.oci.layer.media.types reposerver.oci.manifest.max.extracted.size reposerver.parallelism.limit
    reposerver.plugin.tar.exclusions reposerver.plugin.use.manifest.generate.paths reposerver.profile.enabled
    reposerver.repo.cache.expiration reposerver.revision.cache.lock.timeout
    reposerver.streamed.manifest.max.extracted.size reposerver.streamed.manifest.max.tar.size reposerver.tls.ciphers
    reposerver.tls.maxversion reposerver.tls.minversion server.api.content.types server.app.state.cache.expiration
    server.basehref server.connection.status.cache.expiration server.content.security.policy
    server.default.cache.expiration server.dex.server server.dex.server.plaintext server.dex.server.strict.tls
    server.disable.auth server.enable.gzip server.enable.proxy.extension server.glob.cache.size
    server.grpc.enable.txt.service.config server.http.cookie.maxnumber server.insecure server.k8s.client.burst
    server.k8s.client.max.idle.connections server.k8s.client.qps server.k8s.tcp.idle.timeout
    server.k8s.tcp.keepalive server.k8s.tcp.timeout server.k8s.tls.handshake.timeout
    server.k8sclient.retry.base.backoff server.k8sclient.retry.max server.listen.address server.log.format
    server.log.level server.metrics.listen.address server.oidc.cache.expiration server.profile.enabled
    server.repo.server.ca.cert.path server.repo.server.client.cert.key.path server.repo.server.client.cert.path
    server.repo.server.plaintext server.repo.server.strict.tls server.repo.server.timeout.seconds server.rootpath
    server.staticassets server.tls.ciphers server.tls.maxversion server.tls.minversion
    server.webhook.parallelism.limit server.webhook.refresh.workers server.x.frame.options

sync-options: >
  ApplyOutOfSyncOnly=true ClientSideApplyMigration=false CreateNamespace=true Delete=false FailOnSharedResource=true
  Force=true Prune=false PruneLast=true PrunePropagationPolicy=orphan Replace=true RespectIgnoreDifferences=true
  ServerSideApply=true SkipDryRunOnMissingResource=true Validate=false

compare-options: IgnoreExtraneous IncludeMutationWebhook=true ServerSideDiff=true

# What no controller's config holds: by file, each key with the text that reads it.
readers:
  gitops/src/compare/compared.rs: {IgnoreExtraneous: '"IgnoreExtraneous"'}
  operations/src/access/account.rs:
    accounts.alice: '"accounts.{name}"'
    accounts.alice.enabled: '"accounts.{name}.enabled"'
    admin.enabled: key(name, "enabled")
  operations/src/access/accounts.rs: {passwordPattern: get("passwordPattern")}
  operations/src/access/snapshot.rs:
    server.rbac.disableApplicationFineGrainedRBACInheritance: is("server.rbac.disableApplicationFineGrainedRBACInheritance"
    users.anonymous.enabled: is("users.anonymous.enabled"
    users.session.duration: given("users.session.duration")
  operations/src/access/sso/provider.rs:
    additionalUrls: yaml(settings, "additionalUrls")
    oidc.config: yaml(settings, "oidc.config")
    oidc.tls.insecure.skip.verify: get("oidc.tls.insecure.skip.verify")
    sso.clientId: config.client_id
    sso.clientSecret: config.client_secret
    sso.customGroupClaimName: config.custom_group_claim_name
    sso.filterGroupsRegex: config.filter_groups_regex
    sso.insecureSkipVerify: config.insecure_skip_verify
    sso.issuer: config.issuer
    sso.issuerAlias: config.issuer_alias
    sso.rbac.enabled: config.rbac["enabled"]
    sso.redirectUrl: config.redirect_url
    sso.rootCA: config.root_ca
    sso.scopes: config.scopes
    sso.sessionExpiry: config.session_expiry
    sso.userInfoPath: config.user_info_path
  server/src/config.rs: {webhook.maxPayloadSizeMB: '"webhook.maxPayloadSizeMB"'}
  tiphys/src/controller/sets.rs: {applicationsetcontroller.namespaces: "SET_NAMESPACES)"}

# read:     each field of these `types` is used `in` these files. `whole` is the text that passes a value on as it is.
# reported: a sample that sets the field. It is given to `lint`, a `run`, the controller's `config` or an `app`'s check.

workflow:
  read:
    - {types: WorkflowSpec, in: workflow/src/run workflow/src/pod cluster/src/workflows}
    - {types: Template, in: workflow/src/run workflow/src/pod executor/src}
    - {types: WorkflowTemplateRef WorkflowMetadata LabelValueFrom, in: workflow/src/run/spec.rs}
    - {types: WorkflowStep DagTask LifecycleHook, in: workflow/src/run/plan.rs}
    - {types: DagTemplate, in: workflow/src/run/plan.rs workflow/src/run/frames/dag.rs}
    - {types: ContinueOn, in: workflow/src/run/frames}
    - {types: TemplateRef, in: workflow/src/run/catalog.rs}
    - {types: Sequence, in: workflow/src/run/item.rs}
    - {types: Arguments Inputs Outputs, in: workflow/src/run/arguments.rs}
    - {types: Parameter, in: workflow/src/run/arguments.rs}
    - types: ValueFrom
      in: workflow/src/run/arguments.rs executor/src/outputs.rs executor/src/resource/query.rs operations/src/suspension.rs
    - {types: RetryStrategy Backoff RetryAffinity, in: workflow/src/run/frames/retry.rs workflow/src/run/frames/pod_spec.rs}
    - {types: SuspendTemplate, in: workflow/src/run/frames/suspend.rs}
    - {types: Memoize Cache CacheConfigMap, in: workflow/src/run/memo.rs}
    - {types: Synchronization SemaphoreRef SyncDatabaseRef Mutex, in: workflow/src/locks/mod.rs}
    - {types: Metrics Prometheus MetricLabel Gauge Histogram Counter, in: workflow/src/run/metrics.rs}

    - {types: Metadata, in: workflow/src/pod/metadata.rs}
    - {types: ExecutorConfig, in: workflow/src/pod/settings.rs}
    - {types: ScriptTemplate UserContainer, in: workflow/src/pod/containers.rs workflow/src/pod/mounts.rs}
    - {types: ContainerSetTemplate ContainerNode ContainerSetRetryStrategy, in: workflow/src/pod/launcher.rs}
    - {types: ExecutorPlugin ExecutorPluginSpec ExecutorPluginSidecar, in: workflow/src/pod/plugin.rs}
    - {types: ResourceTemplate ManifestFrom, in: executor/src/resource}
    - {types: Data DataSource TransformationStep, in: executor/src/data.rs}
    - {types: Http HttpHeader HttpHeaderSource HttpBodySource, in: executor/src/http/template.rs}

    - {types: TtlStrategy, in: cluster/src/workflows/upkeep/finished.rs}
    - {types: PodGc, in: cluster/src/workflows/upkeep/pods.rs}
    - {types: VolumeClaimGc, in: workflow/src/run/frames/root.rs}
    - {types: ArtifactGc WorkflowLevelArtifactGc, in: workflow/src/artifact_gc workflow/src/pod/collector.rs}

    - types: Artifact
      in: workflow/src/run/arguments.rs workflow/src/artifact_gc executor/src/inputs.rs executor/src/outputs.rs
    - {types: ArchiveStrategy TarStrategy, in: executor/src/outputs.rs}
    - {types: ArtifactRepositoryRef, in: cluster/src/workflows/repository.rs}
    - types: ArtifactRepository S3ArtifactRepository ArtifactoryArtifactRepository GcsArtifactRepository AzureArtifactRepository
      in: workflow/src/pod/repository.rs
    - types: ArtifactLocation S3Artifact GcsArtifact AzureArtifact ArtifactoryArtifact RawArtifact
      in: executor/src/store/address.rs workflow/src/pod/repository.rs
    - {types: S3Bucket CreateS3BucketOptions S3EncryptionOptions, in: executor/src/store/bucket/s3}
    - {types: GcsBucket, in: executor/src/store/bucket/gcs}
    - {types: AzureBlobContainer, in: executor/src/store/bucket/azure.rs}
    - {types: GitArtifact, in: executor/src/store/git}
    - {types: HttpArtifact Header, in: executor/src/store/web.rs}
    - {types: HttpAuth BasicAuth ClientCertAuth OAuth2Auth OAuth2EndpointParam, in: executor/src/http/auth.rs}

  reported:
    ValueFrom.event:
      lint:
        arguments: {parameters: [{name: p, valueFrom: {event: payload}}]}
        templates: [{name: main, suspend: {}}]
    Outputs.result: &outputs
      lint: {templates: [{name: main, container: &container {image: i}, outputs: {result: a, exitCode: "1"}}]}
    Outputs.exitCode: *outputs
    CacheConfigMap.key: &cache
      lint:
        templates:
          - {name: main, container: *container, memoize: {key: k, cache: {configMap: {name: c, key: k, optional: true}}}}
    CacheConfigMap.optional: *cache
    ArtifactLocation.hdfs: &stores
      lint:
        templates:
          - name: main
            container: *container
            outputs:
              artifacts:
                - {name: a, path: /a, hdfs: {path: /a}}
                - {name: b, path: /b, oss: {key: b}}
                - {name: c, path: /c, plugin: {key: c}}
                - {name: d, path: /d, http: {url: "https://example.com/d", saveStreamViaFile: true}}
    ArtifactLocation.oss: *stores
    ArtifactLocation.plugin: *stores
    HttpArtifact.saveStreamViaFile: *stores
    ArtifactRepository.hdfs: {config: {artifactRepository: {hdfs: {pathFormat: /a}}}}
    ArtifactRepository.oss: {config: {artifactRepository: {oss: {bucket: b}}}}
    ArtifactRepository.plugin: {config: {artifactRepository: {plugin: {name: p}}}}

cd:
  read:
    - {types: ApplicationSpec, in: gitops/src/render gitops/src/automation gitops/src/diff gitops/src/history.rs gitops/src/project/catalog.rs}
    # These are only shown.
    - {types: ApplicationSpec Info, in: web/src/apps/app/mod.rs}
    - {types: ApplicationDestination, in: gitops/src/destination.rs gitops/src/project/rules.rs}
    - {types: ResourceIgnoreDifferences, in: gitops/src/diff/ignore}
    - {types: SyncPolicy SyncPolicyAutomated, in: gitops/src/automation gitops/src/sync}
    - {types: ManagedNamespaceMetadata, in: gitops/src/sync/plan.rs}
    - {types: RetryStrategy Backoff, in: gitops/src/sync/retry.rs gitops/src/sync/course.rs}
    - {types: ApplicationSource, in: source/src gitops/src/render}
    - {types: ApplicationSourceHelm HelmParameter HelmFileParameter, in: source/src/render/helm}
    - {types: ApplicationSourceKustomize KustomizeReplica, in: source/src/render/kustomize}
    - {types: KustomizePatch KustomizeSelector, in: source/src/render/kustomize/edits.rs, whole: "json!(patch)"}
    - {types: ApplicationSourceDirectory, in: source/src/render/directory.rs}
    - {types: ApplicationSourceJsonnet JsonnetVar, in: source/src/render/jsonnet}
    - {types: ApplicationSourcePlugin ApplicationSourcePluginParameter EnvEntry, in: source/src/render/plugin}

  reported:
    ApplicationSpec.sourceHydrator: {app: {sourceHydrator: {drySource: {path: a}}}}

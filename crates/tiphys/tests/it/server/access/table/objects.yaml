# In git.
{apiVersion: v1, kind: Secret, metadata: {name: ours}, stringData: {password: $MARK}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: ours-rest}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: ours-rpc}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: ours, labels: {test: rights}}
spec:
  replicas: 0
  selector: {matchLabels: {app: ours}}
  template: {metadata: {labels: {app: ours}}, spec: {containers: [{name: main, image: busybox}]}}
#--
# In Argo CD's namespace.
apiVersion: argoproj.io/v1alpha1
kind: AppProject
metadata: {name: ours}
spec: {sourceRepos: ["*"], destinations: [{server: "*", namespace: "*"}], roles: [{name: ci}]}
---
apiVersion: argoproj.io/v1alpha1
kind: AppProject
metadata: {name: other}
spec: {sourceRepos: ["*"], destinations: [{server: "*", namespace: "*"}]}
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: ours}
spec: {project: ours, source: {repoURL: "$REPO", path: app}, destination: {name: in-cluster, namespace: $NS}}
---
apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata: {name: ours}
spec:
  generators: [{list: {elements: []}}]
  template: {metadata: {name: ours-generated}, spec: {project: ours, destination: {}}}
---
apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata: {name: ours-too}
spec:
  generators: [{list: {elements: []}}]
  template: {metadata: {name: ours-generated}, spec: {project: ours, destination: {}}}
---
apiVersion: v1
kind: Secret
metadata: {name: repository, labels: {argocd.argoproj.io/secret-type: repository}}
stringData: {name: ours, url: "$REPO", username: user, password: $MARK}
---
apiVersion: v1
kind: Secret
metadata: {name: credentials, labels: {argocd.argoproj.io/secret-type: repo-creds}}
stringData: {url: "https://127.0.0.1:1/ours", username: user, password: $MARK}
---
apiVersion: v1
kind: Secret
metadata: {name: cluster, labels: {argocd.argoproj.io/secret-type: cluster}}
stringData: {name: ours, server: "https://127.0.0.1:1", config: '{"bearerToken": "$MARK"}'}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: argocd-ssh-known-hosts-cm}
data: {ssh_known_hosts: "ours ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA\n"}
#--
# In the namespace of the workflows.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {name: ours}
spec: {entrypoint: main, templates: [{name: main, suspend: {}}]}
---
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {name: ours-archived, labels: {ours: ours}}
spec: {entrypoint: main, templates: [{name: main, suspend: {duration: "0"}}]}
---
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {name: ours-failed, labels: {workflows.argoproj.io/completed: "true"}}
spec: {entrypoint: main, templates: [{name: main, suspend: {}}]}
status: {phase: Failed, startedAt: "2026-01-01T00:00:00Z", finishedAt: "2026-01-01T00:00:01Z"}
---
apiVersion: argoproj.io/v1alpha1
kind: WorkflowTemplate
metadata: {name: ours}
spec: {entrypoint: main, templates: [{name: main, suspend: {}}]}
---
apiVersion: argoproj.io/v1alpha1
kind: ClusterWorkflowTemplate
metadata: {name: ours, labels: {test: rights}}
spec: {entrypoint: main, templates: [{name: main, suspend: {}}]}
---
apiVersion: argoproj.io/v1alpha1
kind: CronWorkflow
metadata: {name: ours}
spec: {schedules: ["0 0 1 1 *"], suspend: true, workflowSpec: {workflowTemplateRef: {name: ours}}}
---
apiVersion: argoproj.io/v1alpha1
kind: WorkflowEventBinding
metadata: {name: ours}
spec: {event: {selector: "true"}, submit: {workflowTemplateRef: {name: ours}}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: limits}, data: {ours: "1"}}

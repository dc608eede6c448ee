{{- $values := .Values }}
{{- if not (or $values.workflows.enabled $values.apps.enabled) }}
  {{- fail "enable workflows, apps or both" }}
{{- end }}

{{- $variant := list }}
{{- range list "workflows" "apps" "server" }}
  {{- if (get $values .).enabled }}{{ $variant = append $variant . }}{{ end }}
{{- end }}
{{- if $values.namespaced }}{{ $variant = append $variant "namespaced" }}{{ end }}
{{- $objects := printf "objects/%s.json" (join "-" $variant) | .Files.Get
  | replace "@WORKFLOWS@" $values.workflows.namespace | replace "@APPS@" $values.apps.namespace
  | replace "@CONFIGMAP@" $values.workflows.configMap | replace "@IMAGE@" $values.image | fromJsonArray | uniq }}
{{- $parts := dict "tiphys-controller" $values.workflows "tiphys-apps" $values.apps "tiphys-server" $values.server }}

{{- range $object := $objects }}
  {{- $part := get $parts .metadata.name | default dict }}
  {{- $wanted := true }}

  {{- if has .kind (list "Namespace" "CustomResourceDefinition") }}
    {{- /* Deleting either would delete the users' workflows and apps. */}}
    {{- $_ := set .metadata "annotations" (dict "helm.sh/resource-policy" "keep" | merge (.metadata.annotations | default dict)) }}
    {{- $live := lookup .apiVersion .kind "" .metadata.name }}
    {{- $wanted = or (not $live) (eq (dig "metadata" "annotations" "meta.helm.sh/release-name" "" $live) $.Release.Name) }}
    {{- if eq .kind "Namespace" }}
      {{- $wanted = and $wanted (ne .metadata.name $.Release.Namespace) }}
    {{- else }}
      {{- $wanted = and $wanted $values.crds }}
    {{- end }}

  {{- else if eq .kind "ServiceAccount" }}
    {{- with $part.serviceAccountAnnotations }}{{ $_ := set $object.metadata "annotations" . }}{{ end }}

  {{- else if eq .kind "Deployment" }}
    {{- $pod := .spec.template }}
    {{- $container := first $pod.spec.containers }}
    {{- if hasKey $part "replicas" }}{{ $_ := set .spec "replicas" $part.replicas }}{{ end }}
    {{- with $part.extraArgs }}{{ $_ := concat $container.args . | set $container "args" }}{{ end }}
    {{- with $part.env }}{{ $_ := concat ($container.env | default list) . | set $container "env" }}{{ end }}
    {{- with $part.envFrom }}{{ $_ := set $container "envFrom" . }}{{ end }}
    {{- with $part.extraVolumeMounts }}{{ $_ := concat ($container.volumeMounts | default list) . | set $container "volumeMounts" }}{{ end }}
    {{- with $part.extraVolumes }}{{ $_ := concat ($pod.spec.volumes | default list) . | set $pod.spec "volumes" }}{{ end }}
    {{- with $part.extraContainers }}{{ $_ := concat $pod.spec.containers . | set $pod.spec "containers" }}{{ end }}
    {{- with $part.resources }}{{ $_ := mergeOverwrite $container.resources . }}{{ end }}
    {{- with $part.podSpec }}{{ $_ := mergeOverwrite $pod.spec . }}{{ end }}
    {{- with $part.podAnnotations }}{{ $_ := set $pod.metadata "annotations" . }}{{ end }}
  {{- end }}

  {{- if $wanted }}
---
{{ toYaml $object }}
  {{- end }}
{{- end }}

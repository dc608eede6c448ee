//! Git, Helm, Kustomize, Jsonnet and OCI into manifests.

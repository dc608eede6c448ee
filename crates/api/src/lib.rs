//! Resource types, and manifests read as Kubernetes reads them.

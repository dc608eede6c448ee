# A web page, with a hook before it and one after it. This syncs it once, to any cluster, with nothing installed:
#
#   tiphys app sync -f examples/app/application.yaml --local examples/app/manifests
#
# Change the page, and the same command with `diff` in place of `sync` shows what would happen.
# To have a controller keep it in step, commit the manifests, put your repository below, and run `tiphys app create -f`.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: hello
spec:
  project: default
  source:
    repoURL: https://git.example.com/you/deploy.git
    path: examples/app/manifests
  destination:
    server: https://kubernetes.default.svc
    namespace: hello
  syncPolicy:
    syncOptions: [CreateNamespace=true]

apiVersion: v1
kind: ConfigMap
metadata:
  name: page
  annotations:
    argocd.argoproj.io/sync-wave: "-1"
data:
  index.html: Hello from git
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: web
          image: busybox:1.37
          command: [httpd, -f, -p, "8080", -h, /page]
          readinessProbe:
            httpGet: {port: 8080}
            periodSeconds: 1
          volumeMounts:
            - {name: page, mountPath: /page}
      volumes:
        - name: page
          configMap: {name: page}
---
apiVersion: v1
kind: Service
metadata:
  name: web
spec:
  selector: {app: web}
  ports:
    - {port: 80, targetPort: 8080}

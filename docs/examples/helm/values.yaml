# docs/deploying.md#kubernetes explains these.

# No image is published. Build one with `make image`, and push it to your own registry.
image:
  repository: waybill
  tag: latest
  # By default Always for a registry's `latest`, and otherwise IfNotPresent.
  pullPolicy: ""
imagePullSecrets: []

# A Secret that you make before installing. Each of its keys becomes a setting. It needs
# DATABASE_URL, REDIS_URL and WAYBILL_SECRET_KEY.
existingSecret: waybill

# Settings that are not secret, by name. No pod starts without WAYBILL_BASE_URL, here or in the Secret.
settings: {}

# More entries of `env`, such as a secretKeyRef to the Secret of a database's operator.
extraEnv: []

# The migration gets these too, so whatever they name must exist before the release does.
serviceAccountName: ""
extraVolumes: []
extraVolumeMounts: []

podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile:
    type: RuntimeDefault
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

web:
  replicas: 2
  # How long a stopping pod goes on serving, while your ingress learns that it is going.
  drainSeconds: 10
  disruptionBudget:
    enabled: true
    maxUnavailable: 1
  resources:
    requests: { cpu: 250m, memory: 512Mi }
    limits: { memory: 512Mi }

worker:
  replicas: 2
  disruptionBudget:
    enabled: true
    maxUnavailable: 1
  resources:
    requests: { cpu: 250m, memory: 512Mi }
    limits: { memory: 512Mi }

migrate:
  resources:
    requests: { cpu: 100m, memory: 128Mi }
    limits: { memory: 512Mi }

service:
  type: ClusterIP
  port: 80
  annotations: {}

ingress:
  enabled: false
  className: ""
  host: ""
  tlsSecretName: ""
  annotations: {}

image: { repository: registry.example.com/waybill, tag: 20270104, pullPolicy: Always }
imagePullSecrets: [{ name: registry }]
existingSecret: hooks-settings
settings:
  WAYBILL_BASE_URL: https://webhooks.example.com
  WAYBILL_BRAND_NAME: 'Ann''s "Shop": hooks, {all}'
  WAYBILL_MAX_PAYLOAD_BYTES: 2097152
  WAYBILL_REQUIRE_HTTPS: true
  WAYBILL_STAFF_PASSWORDS: true
  WAYBILL_SVIX_HEADERS: false
extraEnv:
  - name: DATABASE_URL
    valueFrom: { secretKeyRef: { name: postgres-app, key: uri } }
serviceAccountName: hooks
extraVolumes: [{ name: ca, configMap: { name: postgres-ca } }]
extraVolumeMounts: [{ name: ca, mountPath: /ca, readOnly: true }]
podAnnotations: { prometheus.io/port: "9090" }
podLabels: { team: platform }
nodeSelector: { kubernetes.io/os: linux }
tolerations: [{ key: dedicated, operator: Exists, effect: NoSchedule }]
web: { replicas: 3, drainSeconds: 45, disruptionBudget: { maxUnavailable: 25% } }
worker: { replicas: null }
service: { type: LoadBalancer, port: 8000, annotations: { example.com/internal: "true" } }
ingress:
  enabled: true
  className: nginx
  host: webhooks.example.com
  tlsSecretName: webhooks-tls
  annotations: { nginx.ingress.kubernetes.io/proxy-body-size: 9m }

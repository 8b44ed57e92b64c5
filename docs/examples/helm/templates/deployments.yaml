{{- range $role := list "web" "worker" }}
{{- $this := dict "root" $ "role" $role }}
{{- $isWeb := eq $role "web" }}
{{- $probed := ternary "http" "metrics" $isWeb }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "waybill.metadata" $this | nindent 2 }}
spec:
  {{- $replicas := (get $.Values $role).replicas }}
  {{- if not (kindIs "invalid" $replicas) }}
  replicas: {{ int $replicas }}
  {{- end }}
  strategy:
    type: RollingUpdate
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  selector:
    matchLabels:
      {{- include "waybill.selector" $this | nindent 6 }}
  template:
    metadata:
      {{- include "waybill.podMetadata" $this | nindent 6 }}
    spec:
      {{- include "waybill.pod" $this | nindent 6 }}
      {{- /* After the drain: 25 s for requests in flight, 4 s to record them, 2 s for traces, and some to spare. */}}
      terminationGracePeriodSeconds: {{ add 35 (ternary (int $.Values.web.drainSeconds) 0 $isWeb) }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "waybill.selector" $this | nindent 14 }}
      containers:
        - {{ include "waybill.container" $this | indent 10 | trim }}
          ports:
            {{- if $isWeb }}
            - { name: http, containerPort: 8080 }
            {{- end }}
            - { name: metrics, containerPort: 9090 }
          startupProbe:
            httpGet: { path: /healthz, port: metrics }
            periodSeconds: 1
            failureThreshold: 120
          livenessProbe:
            httpGet: { path: /healthz, port: metrics }
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: {{ $probed }} }
            periodSeconds: 3
            timeoutSeconds: 3
            failureThreshold: 2
{{- end }}

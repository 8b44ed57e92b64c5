{{- /* This runs before the release's other objects exist, so it refers to none of them. */}}
{{- $this := dict "root" $ "role" "migrate" -}}
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "waybill.metadata" $this | nindent 2 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 2
  template:
    metadata:
      {{- include "waybill.podMetadata" $this | nindent 6 }}
    spec:
      {{- include "waybill.pod" $this | nindent 6 }}
      restartPolicy: Never
      containers:
        - {{ include "waybill.container" $this | indent 10 | trim }}

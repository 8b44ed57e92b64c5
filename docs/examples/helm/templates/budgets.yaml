{{- range $role := list "web" "worker" }}
{{- $this := dict "root" $ "role" $role }}
{{- $budget := (get $.Values $role).disruptionBudget }}
{{- if $budget.enabled }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "waybill.metadata" $this | nindent 2 }}
spec:
  maxUnavailable: {{ toJson $budget.maxUnavailable }}
  {{- /* No pod is ready while Postgres is down, and that should not block a node's drain. */}}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "waybill.selector" $this | nindent 6 }}
{{- end }}
{{- end }}

{{/* Short enough for "-migrate" within a name's 63 characters. */}}
{{- define "waybill.name" -}}
{{- ternary .Release.Name (printf "%s-waybill" .Release.Name) (contains "waybill" .Release.Name) | trunc 55 | trimSuffix "-" -}}
{{- end }}

{{/* The rest take (dict "root" $ "role" ROLE). */}}

{{- define "waybill.selector" -}}
app.kubernetes.io/name: waybill
app.kubernetes.io/instance: {{ .root.Release.Name | quote }}
app.kubernetes.io/component: {{ .role }}
{{- end }}

{{- define "waybill.metadata" -}}
name: {{ include "waybill.name" .root }}-{{ .role }}
namespace: {{ .root.Release.Namespace | quote }}
labels:
  {{- include "waybill.selector" . | nindent 2 }}
  app.kubernetes.io/managed-by: {{ .root.Release.Service }}
  helm.sh/chart: {{ .root.Chart.Name }}-{{ .root.Chart.Version }}
{{- end }}

{{- define "waybill.podMetadata" -}}
labels:
  {{- include "waybill.selector" . | nindent 2 }}
  {{- with .root.Values.podLabels }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- $annotations := .root.Values.podAnnotations | default dict }}
{{- /* With an unchanged tag, an upgrade would run the new build's migration and replace no pod. */}}
{{- if eq (toString .root.Values.image.tag) "latest" }}
{{- $annotations = merge (dict "waybill/revision" (toString .root.Release.Revision)) $annotations }}
{{- end }}
annotations: {{ toJson $annotations }}
{{- end }}

{{- define "waybill.pod" -}}
{{- with .root.Values -}}
automountServiceAccountToken: false
{{- /* Service links would put variables that begin with WAYBILL_ among the settings. */}}
enableServiceLinks: false
serviceAccountName: {{ .serviceAccountName | quote }}
imagePullSecrets: {{ toJson .imagePullSecrets }}
securityContext: {{ toJson .podSecurityContext }}
nodeSelector: {{ toJson .nodeSelector }}
tolerations: {{ toJson .tolerations }}
volumes: {{ toJson .extraVolumes }}
{{- end }}
{{- end }}

{{- define "waybill.container" -}}
{{- $values := .root.Values -}}
name: {{ .role }}
image: {{ printf "%s:%s" $values.image.repository (include "waybill.text" $values.image.tag) | quote }}
{{- $moves := and (eq (toString $values.image.tag) "latest") (contains "/" $values.image.repository) }}
imagePullPolicy: {{ $values.image.pullPolicy | default (ternary "Always" "IfNotPresent" $moves) }}
args: [{{ .role }}]
securityContext: {{ toJson $values.securityContext }}
resources: {{ toJson (get $values .role).resources }}
volumeMounts: {{ toJson $values.extraVolumeMounts }}
envFrom:
  - secretRef:
      name: {{ required "existingSecret must name the Secret that has DATABASE_URL" $values.existingSecret | quote }}
env:
  - { name: PORT, value: "8080" }
  - { name: WAYBILL_METRICS_ADDR, value: ":9090" }
  - { name: WAYBILL_DRAIN_DELAY, value: "{{ int $values.web.drainSeconds }}s" }
  {{- range $name, $value := $values.settings }}
  {{- include "waybill.checkSetting" $name }}
  - { name: {{ quote $name }}, value: {{ include "waybill.text" $value | quote }} }
  {{- end }}
  {{- range $values.extraEnv }}
  {{- if .value }}{{ include "waybill.checkSetting" .name }}{{ end }}
  - {{ toJson . }}
  {{- end }}
{{- end }}

{{/* Helm reads numbers as floats, and would print 1048576 as 1.048576e+06. */}}
{{- define "waybill.text" -}}
{{- if kindIs "string" . }}{{ . }}{{ else if not (kindIs "invalid" .) }}{{ toJson . }}{{ end }}
{{- end }}

{{- define "waybill.checkSetting" -}}
{{- if has . (list "DATABASE_URL" "REDIS_URL" "WAYBILL_SECRET_KEY" "WAYBILL_OTHER_SECRET_KEY" "WAYBILL_API_KEY" "WAYBILL_OUTBOX_URL" "WAYBILL_SMTP_URL" "WAYBILL_EGRESS_PROXY" "WAYBILL_OIDC_CLIENT_SECRET" "OTEL_EXPORTER_OTLP_HEADERS" "OTEL_EXPORTER_OTLP_TRACES_HEADERS") }}
{{- fail (printf "%s can hold a secret; put it in the Secret that existingSecret names" .) }}
{{- end }}
{{- if has . (list "PORT" "WAYBILL_METRICS_ADDR" "WAYBILL_DRAIN_DELAY") }}
{{- fail (printf "the chart sets %s; see service.port and web.drainSeconds" .) }}
{{- end }}
{{- end }}

{{- $this := dict "root" $ "role" "web" -}}
apiVersion: v1
kind: Service
metadata:
  {{- include "waybill.metadata" $this | nindent 2 }}
  annotations: {{ toJson .Values.service.annotations }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "waybill.selector" $this | nindent 4 }}
  ports:
    - { name: http, port: {{ int .Values.service.port }}, targetPort: http }

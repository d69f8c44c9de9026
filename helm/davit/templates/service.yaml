apiVersion: v1
kind: Service
metadata:
  name: {{ include "davit.fullname" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "davit.labels" . | nindent 4 }}
spec:
  selector:
    {{- include "davit.selector" . | nindent 4 }}
  ports:
    - name: controller-port
      port: {{ .Values.controller.service.insecuredPort }}
      targetPort: http

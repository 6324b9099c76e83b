# One station, on the node that is labelled for it. docs/deployment.md has the commands.
apiVersion: v1
kind: ConfigMap
metadata:
  name: loom-7
data:
  station.toml: |
    station = "loom-7"

    [broker]
    url = "mqtts://broker.example:8883"
    ca_file = "/run/beltsight/ca.pem"
    username = "loom-7"
    password_file = "/run/beltsight/broker-password"

    [cameras.top]
    source = "rtsp://camera.example/stream"
    username = "beltsight"
    password_file = "/run/beltsight/camera-password"
    model = "/models/fabric.onnx"  # the stream must have the size of its training photos, or else set frame_size

    [updates]
    public_keys = ["/run/beltsight/beltsight.pub"]
---
# A StatefulSet keeps the outbox's volume, and never runs two copies of the station at once.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: loom-7
spec:
  serviceName: loom-7
  replicas: 1
  selector:
    matchLabels: {app: beltsight, station: loom-7}
  template:
    metadata:
      labels: {app: beltsight, station: loom-7}
    spec:
      nodeSelector: {beltsight/station: loom-7}
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 10
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: station
          image: localhost/beltsight:latest
          imagePullPolicy: Never
          # The delay keeps the last run's sign of life from being taken for this one's.
          startupProbe:
            exec: {command: [beltsight-alive]}
            initialDelaySeconds: 15
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 57
          livenessProbe:
            exec: {command: [beltsight-alive]}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 3
          resources:
            requests: {cpu: "1", memory: 512Mi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: settings, mountPath: /etc/beltsight, readOnly: true}
            - {name: secrets, mountPath: /run/beltsight, readOnly: true}
            - {name: models, mountPath: /models, readOnly: true}
            - {name: state, mountPath: /var/lib/beltsight}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: settings, configMap: {name: loom-7}}
        - {name: secrets, secret: {secretName: loom-7}}
        - {name: models, hostPath: {path: /opt/beltsight/models, type: Directory}}
        - {name: tmp, emptyDir: {}}
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 3Gi}

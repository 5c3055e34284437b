# How kube-apiserver reaches pinner. The certificates are those of
#   pinner certs --dir /etc/kubernetes/pinner 127.0.0.1
apiVersion: v1
kind: Config
clusters:
  - name: pinner
    cluster:
      # The API server resolves this as its host does, so not as a Service.
      server: https://127.0.0.1:8443/image_policy
      certificate-authority: /etc/kubernetes/pinner/ca.crt
users:
  - name: kube-apiserver
    user:
      client-certificate: /etc/kubernetes/pinner/client.crt
      client-key: /etc/kubernetes/pinner/client.key
contexts:
  - name: pinner
    context:
      cluster: pinner
      user: kube-apiserver
current-context: pinner

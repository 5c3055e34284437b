# For kube-apiserver's --admission-control-config-file, together with
# --enable-admission-plugins=ImagePolicyWebhook. See docs/image-policy-webhook.md.
apiVersion: apiserver.config.k8s.io/v1
kind: AdmissionConfiguration
plugins:
  - name: ImagePolicyWebhook
    configuration:
      imagePolicy:
        # Must be absolute: it is not read relative to this file.
        kubeConfigFile: /etc/kubernetes/pinner/kubeconfig.yaml
        # Seconds for which the API server remembers an answer.
        allowTTL: 30
        denyTTL: 5
        # Milliseconds before the first retry.
        retryBackoff: 100
        # The answer while pinner or a registry is down. With false, pinner must
        # not itself need a pod to be admitted.
        defaultAllow: false

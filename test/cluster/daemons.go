package cluster

import "github.com/quartet-serving/quartet/test/cluster/internal/layout"

// Daemons run in the state folder, to which the paths here are relative.

func daemon(program string, args ...string) layout.Daemon {
	return layout.Daemon{Name: program, Args: append([]string{program}, args...)}
}

func containerd() layout.Daemon { return daemon("containerd", "--config=config/containerd.toml") }

func etcd() layout.Daemon {
	// A lone member elects itself only after the election timeout.
	return daemon("etcd", "--data-dir=etcd", "--unsafe-no-fsync", "--heartbeat-interval=20", "--election-timeout=200")
}

func apiServer() layout.Daemon {
	return daemon("kube-apiserver",
		"--etcd-servers=http://127.0.0.1:2379",
		"--advertise-address="+NodeIP,
		"--service-cluster-ip-range="+layout.ServiceRange,
		"--authorization-mode=Node,RBAC",
		"--enable-admission-plugins=NodeRestriction",
		"--client-ca-file=pki/ca.crt",
		"--tls-cert-file=pki/kube-apiserver.crt",
		"--tls-private-key-file=pki/kube-apiserver.key",
		"--kubelet-certificate-authority=pki/ca.crt",
		"--kubelet-client-certificate=pki/kube-apiserver.crt",
		"--kubelet-client-key=pki/kube-apiserver.key",
		"--kubelet-preferred-address-types=InternalIP",
		"--service-account-issuer=https://kubernetes.default.svc.cluster.local",
		"--service-account-key-file=pki/service-accounts.crt",
		"--service-account-signing-key-file=pki/service-accounts.key")
}

func controllerManager() layout.Daemon {
	return daemon("kube-controller-manager",
		"--kubeconfig=pki/kube-controller-manager.kubeconfig",
		"--leader-elect=false",
		"--secure-port=0",
		// At the default rate, making the controllers' own accounts takes seconds.
		"--kube-api-qps=200",
		"--kube-api-burst=400",
		// On any cluster, a ready pod now and then reaches its EndpointSlice a second or two late. Here it always does.
		"--endpointslice-updates-batch-period=2s",
		// This etcd cannot stream lists, and each attempt would log an error.
		"--feature-gates=WatchListClient=false",
		"--use-service-account-credentials",
		"--service-account-private-key-file=pki/service-accounts.key",
		"--root-ca-file=pki/ca.crt",
		"--flex-volume-plugin-dir=/var/lib/kubelet/volumeplugins")
}

func scheduler() layout.Daemon {
	return daemon("kube-scheduler", "--kubeconfig=pki/kube-scheduler.kubeconfig", "--leader-elect=false", "--secure-port=0")
}

func kubelet() layout.Daemon {
	return daemon("kubelet", "--config=config/kubelet.yaml", "--kubeconfig=pki/kubelet.kubeconfig", "--node-ip="+NodeIP)
}

func kubeProxy() layout.Daemon { return daemon("kube-proxy", "--config=config/kube-proxy.yaml") }

func coreDNS() layout.Daemon { return daemon("coredns", "-conf=config/Corefile") }

// traefik runs on the node, because as a pod it would add 266 MB to every import.
func traefik() layout.Daemon {
	return daemon("traefik",
		"--global.checkNewVersion=false",
		"--global.sendAnonymousUsage=false",
		"--entryPoints.web.address="+GatewayAddress,
		"--providers.providersThrottleDuration=100ms",
		"--providers.kubernetesGateway.statusAddress.ip="+NodeIP,
		"--providers.kubernetesIngress.ingressEndpoint.ip="+NodeIP,
		"--accessLog",
		"--log.level=INFO",
		"--log.noColor")
}

func hubMirror() layout.Daemon {
	return layout.Daemon{Name: "hub", Args: []string{"/proc/self/exe", "hub", HubAddress, ModelDir()}}
}

package cluster

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"github.com/quartet-serving/quartet/test/cluster/internal/layout"
)

type keyPair struct {
	certificate *x509.Certificate
	key         *ecdsa.PrivateKey
}

// writePKI makes one CA, and a certificate and a kubeconfig for each daemon and the administrator.
func (c *Cluster) writePKI() error {
	ca, err := c.issue("ca", &x509.Certificate{
		Subject: pkix.Name{CommonName: "local-cluster"},
		IsCA:    true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}, nil)
	if err != nil {
		return err
	}
	subject := func(user string, groups ...string) pkix.Name {
		return pkix.Name{CommonName: user, Organization: groups}
	}
	nodeIP, apiServiceIP := net.ParseIP(NodeIP), net.ParseIP("10.96.0.1")
	for name, certificate := range map[string]*x509.Certificate{
		"admin":                   {Subject: subject("admin", "system:masters")},
		"service-accounts":        {Subject: subject("service-accounts")},
		"kube-controller-manager": {Subject: subject("system:kube-controller-manager")},
		"kube-scheduler":          {Subject: subject("system:kube-scheduler")},
		"kube-proxy":              {Subject: subject("system:kube-proxy")},
		"kubelet":                 {Subject: subject("system:node:"+layout.NodeName, "system:nodes"), IPAddresses: []net.IP{nodeIP}},
		"kube-apiserver": {
			Subject:     subject("kube-apiserver", "system:masters"),
			IPAddresses: []net.IP{nodeIP, apiServiceIP},
			DNSNames:    []string{"kubernetes.default", "kubernetes.default.svc", "kubernetes.default.svc.cluster.local"},
		},
	} {
		certificate.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth, x509.ExtKeyUsageServerAuth}
		if _, err := c.issue(name, certificate, ca); err != nil {
			return err
		}
		if err := c.writeKubeconfig(name); err != nil {
			return fmt.Errorf("writing the kubeconfig of %s: %w", name, err)
		}
	}
	return nil
}

// issue writes pki/NAME.crt and pki/NAME.key. Without an issuer, the certificate signs itself.
func (c *Cluster) issue(name string, certificate *x509.Certificate, issuer *keyPair) (*keyPair, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, fmt.Errorf("generating the key of %s: %w", name, err)
	}
	pair := &keyPair{certificate: certificate, key: key}
	if issuer == nil {
		issuer = pair
	}
	certificate.NotBefore, certificate.NotAfter = time.Now().Add(-time.Hour), time.Now().AddDate(1, 0, 0)
	der, err := x509.CreateCertificate(rand.Reader, certificate, issuer.certificate, key.Public(), issuer.key)
	if err != nil {
		return nil, fmt.Errorf("signing the certificate of %s: %w", name, err)
	}
	keyDER, err := x509.MarshalECPrivateKey(key)
	if err != nil {
		return nil, fmt.Errorf("encoding the key of %s: %w", name, err)
	}
	return pair, errors.Join(
		writeFile(c.path("pki", name+".crt"), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), 0o644),
		writeFile(c.path("pki", name+".key"), pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: keyDER}), 0o600))
}

func (c *Cluster) kubeconfig(user string) string { return c.path("pki", user+".kubeconfig") }

const kubeconfigFormat = `apiVersion: v1
kind: Config
clusters: [{name: local, cluster: {server: %q, certificate-authority: %q}}]
users: [{name: local, user: {client-certificate: %q, client-key: %q}}]
contexts: [{name: local, context: {cluster: local, user: local}}]
current-context: local
`

func (c *Cluster) writeKubeconfig(user string) error {
	content := fmt.Appendf(nil, kubeconfigFormat,
		apiServerURL, c.path("pki", "ca.crt"), c.path("pki", user+".crt"), c.path("pki", user+".key"))
	return writeFile(c.kubeconfig(user), content, 0o600)
}

func (c *Cluster) adminTLS() (*tls.Config, error) {
	admin, adminErr := tls.LoadX509KeyPair(c.path("pki", "admin.crt"), c.path("pki", "admin.key"))
	ca, caErr := os.ReadFile(c.path("pki", "ca.crt"))
	if err := errors.Join(adminErr, caErr); err != nil {
		return nil, fmt.Errorf("loading the administrator's credentials: %w", err)
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(ca)
	return &tls.Config{Certificates: []tls.Certificate{admin}, RootCAs: roots}, nil
}

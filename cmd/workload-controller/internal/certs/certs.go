// Package certs keeps a service's TLS Secret: one authority for the service's life, and a leaf that
// is reissued only when it must be. Pods reload the files, so neither restarts them.
package certs

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The keys of the Secret, besides tls.crt and tls.key.
const (
	AuthorityCert = "ca.crt"
	AuthorityKey  = "ca.key"
)

const (
	day               = 24 * time.Hour
	leafLifetime      = 4380 * day
	renewAfter        = 2920 * day
	authorityLifetime = 3 * leafLifetime
	// clockSkew lets a node whose clock is behind accept a new certificate.
	clockSkew = time.Hour
)

// Request is what the leaf must cover.
type Request struct {
	// Service names the authority.
	Service   string
	Hosts     []string
	Addresses []netip.Addr
	// RenewalAnnotations may hold the time of renewal on the live Secret. The first is written.
	RenewalAnnotations []string
}

// Fill gives want the data of live, which may be nil, reissuing what no longer meets the request. It
// returns the time until the next renewal. An inherited certificate stays while it serves.
func Fill(want, live *corev1.Secret, req Request, now time.Time) (time.Duration, error) {
	if live == nil {
		live = &corev1.Secret{}
	}
	want.Data = map[string][]byte{}
	maps.Copy(want.Data, live.Data)

	leaf := load(want.Data, corev1.TLSCertKey, corev1.TLSPrivateKeyKey)
	renewal := renewalOf(leaf, live.Annotations, req)
	if due := !now.Before(renewal); due || !covers(leaf.cert, req) || !trusted(leaf.cert, want.Data[AuthorityCert], now) {
		if _, ours := leaf.key.(*ecdsa.PrivateKey); due || !ours {
			leaf.key = nil
		}
		if err := issue(want.Data, leaf.key, req, now); err != nil {
			return 0, fmt.Errorf("issue the certificate of %s: %w", req.Service, err)
		}
		renewal = now.Add(renewAfter)
	}
	metav1.SetMetaDataAnnotation(&want.ObjectMeta, req.RenewalAnnotations[0], renewal.UTC().Format(time.RFC3339))
	return renewal.Sub(now), nil
}

// A pair is zero if either half is missing or damaged, or if they do not belong together.
type pair struct {
	cert *x509.Certificate
	key  crypto.Signer
}

func load(data map[string][]byte, certKey, keyKey string) pair {
	loaded, err := tls.X509KeyPair(data[certKey], data[keyKey])
	if err != nil {
		return pair{}
	}
	key, _ := loaded.PrivateKey.(crypto.Signer)
	return pair{loaded.Leaf, key}
}

func renewalOf(leaf pair, annotations map[string]string, req Request) time.Time {
	if leaf.cert == nil {
		return time.Time{}
	}
	for _, key := range req.RenewalAnnotations {
		if noted, err := time.Parse(time.RFC3339, annotations[key]); err == nil && noted.Before(leaf.cert.NotAfter) {
			return noted
		}
	}
	return leaf.cert.NotBefore.Add(leaf.cert.NotAfter.Sub(leaf.cert.NotBefore) / 3 * 2)
}

func covers(leaf *x509.Certificate, req Request) bool {
	certified := map[netip.Addr]bool{}
	for _, ip := range leaf.IPAddresses {
		address, _ := netip.AddrFromSlice(ip)
		certified[address.Unmap()] = true
	}
	return !slices.ContainsFunc(req.Hosts, func(host string) bool { return !slices.Contains(leaf.DNSNames, host) }) &&
		!slices.ContainsFunc(req.Addresses, func(address netip.Addr) bool { return !certified[address.Unmap()] })
}

// trusted also accepts KServe's leaf, which is its own authority.
func trusted(leaf *x509.Certificate, authority []byte, now time.Time) bool {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(authority)
	_, err := leaf.Verify(x509.VerifyOptions{Roots: roots, CurrentTime: now, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageAny}})
	return err == nil
}

// issue writes a new leaf into data. It keeps the leaf's key if given one, so that a server which
// reloads the two files one after the other never sees a mismatch.
func issue(data map[string][]byte, key crypto.Signer, req Request, now time.Time) (err error) {
	authority := load(data, AuthorityCert, AuthorityKey)
	if authority.cert == nil || !authority.cert.IsCA || authority.cert.NotAfter.Before(now.Add(leafLifetime)) {
		template := &x509.Certificate{
			Subject:   pkix.Name{Organization: []string{"Quartet"}, OrganizationalUnit: []string{"Authority of " + req.Service}},
			NotBefore: now.Add(-clockSkew), NotAfter: now.Add(authorityLifetime),
			IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true, KeyUsage: x509.KeyUsageCertSign,
		}
		if authority, err = sign(template, nil, pair{cert: template}); err != nil {
			return err
		}
		if err := authority.store(data, AuthorityCert, AuthorityKey); err != nil {
			return err
		}
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{Organization: []string{"Quartet"}, OrganizationalUnit: []string{req.Service}},
		NotBefore: now.Add(-clockSkew), NotAfter: now.Add(leafLifetime), DNSNames: req.Hosts,
		BasicConstraintsValid: true, KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	for _, address := range req.Addresses {
		template.IPAddresses = append(template.IPAddresses, address.AsSlice())
	}
	leaf, err := sign(template, key, authority)
	if err != nil {
		return err
	}
	return leaf.store(data, corev1.TLSCertKey, corev1.TLSPrivateKeyKey)
}

// sign makes a key if given none. A parent without a key means that the certificate signs itself.
func sign(template *x509.Certificate, key crypto.Signer, parent pair) (_ pair, err error) {
	if key == nil {
		if key, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader); err != nil {
			return pair{}, err
		}
	}
	if parent.key == nil {
		parent.key = key
	}
	der, err := x509.CreateCertificate(rand.Reader, template, parent.cert, key.Public(), parent.key)
	if err != nil {
		return pair{}, err
	}
	cert, err := x509.ParseCertificate(der)
	return pair{cert, key}, err
}

func (p pair) store(data map[string][]byte, certKey, keyKey string) error {
	der, err := x509.MarshalPKCS8PrivateKey(p.key)
	if err != nil {
		return err
	}
	data[certKey] = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: p.cert.Raw})
	data[keyKey] = pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})
	return nil
}

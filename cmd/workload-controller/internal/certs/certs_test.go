package certs

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"maps"
	"net"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
)

const expiration = "certificates.kserve.io/expiration"

var start = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func request() Request {
	return Request{
		Service: "team/chat", RenewalAnnotations: []string{expiration, "older/key"},
		Hosts: []string{"localhost", "chat.team.svc"}, Addresses: []netip.Addr{netip.MustParseAddr("127.0.0.1"), netip.MustParseAddr("2001:db8::1")},
	}
}

// fill also checks that the result serves the request.
func fill(t *testing.T, live *corev1.Secret, req Request, now time.Time) *corev1.Secret {
	t.Helper()
	secret := &corev1.Secret{}
	wait, err := Fill(secret, live, req, now)
	if err != nil || wait <= 0 {
		t.Fatalf("Fill = %v, %v", wait, err)
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(secret.Data[AuthorityCert])
	names := slices.Clone(req.Hosts)
	for _, address := range req.Addresses {
		names = append(names, address.String())
	}
	for _, name := range names {
		if _, err := load(secret.Data, "tls.crt", "tls.key").cert.Verify(x509.VerifyOptions{Roots: roots, DNSName: name, CurrentTime: now}); err != nil {
			t.Errorf("the leaf does not serve %s: %v", name, err)
		}
	}
	return secret
}

func changed(before, after *corev1.Secret) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(after.Data)), func(key string) bool { return bytes.Equal(before.Data[key], after.Data[key]) })
}

func TestOnlyWhatMustBeIsReissued(t *testing.T) {
	leaf, everything := []string{"tls.crt", "tls.key"}, []string{"ca.crt", "ca.key", "tls.crt", "tls.key"}
	cases := map[string]struct {
		edit  func(*corev1.Secret, *Request)
		after time.Duration
		want  []string
	}{
		"nothing changed":        {after: renewAfter - day, want: []string{}},
		"a name is surplus":      {edit: func(_ *corev1.Secret, r *Request) { r.Hosts, r.Addresses = r.Hosts[:1], nil }, want: []string{}},
		"the annotation is lost": {edit: func(s *corev1.Secret, _ *Request) { s.Annotations = nil }, want: []string{}},
		"a name is new":          {edit: func(_ *corev1.Secret, r *Request) { r.Hosts = append(r.Hosts, "new") }, want: leaf[:1]},
		"an address is new": {
			edit: func(_ *corev1.Secret, r *Request) {
				r.Addresses = append(r.Addresses, netip.MustParseAddr("192.0.2.1"))
			}, want: leaf[:1],
		},
		"renewal is due": {after: renewAfter, want: leaf},
		"an older annotation says so": {
			edit: func(s *corev1.Secret, _ *Request) {
				s.Annotations = map[string]string{"older/key": "2029-01-01T00:00:00Z"}
			}, want: leaf,
		},
		"the key is damaged":          {edit: func(s *corev1.Secret, _ *Request) { s.Data["tls.key"] = []byte("x") }, want: leaf},
		"the authority is missing":    {edit: func(s *corev1.Secret, _ *Request) { delete(s.Data, "ca.crt") }, want: []string{"ca.crt", "ca.key", "tls.crt"}},
		"the authority nears its end": {after: authorityLifetime - day, want: everything},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			req := request()
			live := fill(t, nil, req, start)
			if _, ok := load(live.Data, "tls.crt", "tls.key").key.(*ecdsa.PrivateKey); !ok {
				t.Error("the key is not ECDSA")
			}
			if c.edit != nil {
				c.edit(live, &req)
			}
			next := fill(t, live, req, start.Add(c.after))
			if diff := cmp.Diff(c.want, changed(live, next)); diff != "" {
				t.Errorf("reissued (-want +got):\n%s", diff)
			}
			if diff := cmp.Diff(next, fill(t, next, req, start.Add(c.after+time.Hour))); diff != "" {
				t.Errorf("the next pass changed it again:\n%s", diff)
			}
		})
	}
}

func TestAnInheritedCertificateStaysWhileItServes(t *testing.T) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		t.Fatal(err)
	}
	req := request()
	template := &x509.Certificate{
		NotBefore: start, NotAfter: start.Add(leafLifetime), DNSNames: req.Hosts, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1), net.ParseIP("2001:db8::1")},
	}
	selfSigned, err := sign(template, key, pair{cert: template})
	live := &corev1.Secret{Data: map[string][]byte{}}
	if err != nil || selfSigned.store(live.Data, "tls.crt", "tls.key") != nil {
		t.Fatal(err)
	}
	live.Data["ca.crt"] = live.Data["tls.crt"]

	if got := changed(live, fill(t, live, req, start.Add(day))); len(got) > 0 {
		t.Errorf("changed %v", got)
	}
	req.Hosts = append(req.Hosts, "new")
	if got := changed(live, fill(t, live, req, start.Add(day))); len(got) != 4 {
		t.Errorf("changed only %v", got)
	}
}

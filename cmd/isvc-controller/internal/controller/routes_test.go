package controller

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
)

func TestWhereRoutesLead(t *testing.T) {
	const older = "kubernetes.io/ingress.class"
	for name, tc := range map[string]struct {
		input string
		want  []string
	}{
		"one host for all components": {
			service(`predictor: {`+model+`}, transformer: {containers: [{image: t}]}`) +
				configMap("ingress", `{"enableGatewayApi": true, "domainTemplate": "{{ .Namespace }}.example.com"}`),
			[]string{"m-transformer to m-transformer:80", "m to m-transformer:80"},
		},
		"a path, when gRPC has the first port": {
			service(`predictor: {triton: {storageUri: "pvc://a", ports: [{name: grpc, containerPort: 9000}, {containerPort: 8080}]}}`) +
				configMap("ingress", `{"enableGatewayApi": true, "ingressDomain": "example.com", "pathTemplate": "/{{ .Name }}"}`),
			[]string{"m-predictor to m-predictor:8080", "m to m-predictor:8080", "m-path to m-predictor:8080"},
		},
		"a path, when that port is for h2c": {
			service(`predictor: {triton: {storageUri: "pvc://a", ports: [{name: h2c, containerPort: 9000}, {containerPort: 8080}]}}`) +
				configMap("ingress", `{"enableGatewayApi": true, "ingressDomain": "example.com", "pathTemplate": "/{{ .Name }}"}`),
			[]string{"m-predictor to m-predictor:8080", "m to m-predictor:8080", "m-path to m-predictor:80"},
		},
		"the older annotation": {service(`predictor: {`+model+`}`, `annotations: {`+older+`: nginx}`), []string{`class "nginx", annotation "nginx"`}},
		"one that is no name":  {service(`predictor: {`+model+`}`, `annotations: {`+older+`: azure/gateway}`), []string{`class "", annotation "azure/gateway"`}},
		"one beside the newer": {
			service(`predictor: {`+model+`}`, `annotations: {`+older+`: nginx, serving.kserve.io/ingressClassName: inner}`), []string{`class "inner", annotation ""`},
		},
	} {
		t.Run(name, func(t *testing.T) {
			rendered, err := renderText(t, tc.input)
			must(t, err)
			var got []string
			for _, obj := range rendered.Objects {
				switch route := obj.(type) {
				case *gatewayv1.HTTPRoute:
					backend := route.Spec.Rules[len(route.Spec.Rules)-1].BackendRefs[0]
					got = append(got, fmt.Sprintf("%s to %s:%d", route.Name, backend.Name, *backend.Port))
				case *networkingv1.Ingress:
					got = append(got, fmt.Sprintf("class %q, annotation %q", ptr.Deref(route.Spec.IngressClassName, ""), route.Annotations[older]))
				}
			}
			if diff := cmp.Diff(tc.want, got); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

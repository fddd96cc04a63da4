package plan

import (
	"cmp"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/isvc"
	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/network"
	"github.com/quartet-serving/quartet/shared/children"
	"github.com/quartet-serving/quartet/shared/names"
)

// AddressKey holds the name of the Service by which callers in the cluster know the predictor. That is
// the first one that it had, whatever canaries have been promoted since. The key is in status.annotations,
// which outlasts a stop, and on that Service, which outlasts a restore.
const AddressKey = names.Prefix + "predictor-service"

// predictorAddress returns the value of AddressKey. A predictor that has never had a name needs no record.
func (o *Observed) predictorAddress() string {
	address := o.Previous.Annotations[AddressKey]
	for _, service := range children.All[*corev1.Service](o.Children) {
		if service.Annotations[AddressKey] == service.Name || service.Name == o.Service.UnnamedPredictor() {
			address = cmp.Or(address, service.Name)
		}
	}
	return cmp.Or(address, o.Service.Predictor().Name)
}

// hasAddress reports whether that Service still belongs to a Deployment, which is then the last stable predictor.
func (r *renderer) hasAddress(d *appsv1.Deployment) bool {
	service := children.Get[corev1.Service](r.Live.Children, r.Address)
	return service != nil && service.Labels[isvc.AppLabel] == isvc.AppOf(d.Name)
}

// serviceName differs from the component's only for a canary that has the name of an earlier stable predictor.
func (r *renderer) serviceName(c *isvc.Component) string {
	if c.Canary != nil && c.Name == r.Address {
		return canaryService(c.Name)
	}
	return c.Name
}

func canaryService(component string) string { return names.Child(component, "-canary") }

// addressService returns the predictor's Service under the name that its callers know. It is not written.
func (r *renderer) addressService() *corev1.Service {
	service := r.services[r.Service.Predictor().Name].DeepCopy()
	service.Name = r.Address
	return service
}

// addAddress keeps that name pointing at the stable predictor's pods, or at its activator.
func (r *renderer) addAddress() {
	predictor := r.Service.Predictor().Name
	if r.Address == predictor {
		return
	}
	own, live := r.services[predictor], children.Get[corev1.Service](r.Live.Children, r.Address)
	if live != nil && (r.Steps[predictor].Front != nil || r.frozen[predictor] || slices.Contains(children.All[*corev1.Service](r.Live.Children), own)) {
		r.add(live)
		return
	}
	if network.IsPlaceholder(own) {
		return
	}
	service := &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: r.Address, Namespace: own.Namespace, Labels: maps.Clone(own.Labels), Annotations: maps.Clone(own.Annotations)},
		Spec:       corev1.ServiceSpec{Selector: maps.Clone(own.Spec.Selector), Ports: slices.Clone(own.Spec.Ports)},
	}
	if own.Spec.ClusterIP == corev1.ClusterIPNone {
		service.Spec.ClusterIP = corev1.ClusterIPNone
	}
	if port := &service.Spec.Ports[0]; port.Name == predictor {
		// A port that changes its name has no endpoints for a moment.
		port.Name = r.Address
	}
	metav1.SetMetaDataAnnotation(&service.ObjectMeta, AddressKey, r.Address)
	r.add(service)
}

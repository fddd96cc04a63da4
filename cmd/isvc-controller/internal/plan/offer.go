package plan

import (
	"slices"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/utils/ptr"

	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/pods"
	"github.com/quartet-serving/quartet/internal/claims/modelname"
	"github.com/quartet-serving/quartet/internal/keys"
)

// offerModels finds the names by which the OpenAI endpoint can offer the service. That endpoint reaches
// no Ingress of a class that the tenant chose.
func (r *renderer) offerModels() {
	offer := r.servedOffer()
	if r.Routes == nil || len(r.Routes.All) == 0 {
		return
	}
	if ingress, ok := r.Routes.All[0].Object.(*networkingv1.Ingress); !ok || ptr.Deref(ingress.Spec.IngressClassName, "") == r.Config.Ingress.IngressClassName {
		r.OpenAI = offer
	}
}

// servedOffer is that of the pods which get the requests. Those are the earlier ones until a new one has been ready, and after a rollback.
func (r *renderer) servedOffer() pods.OpenAI {
	entry, last := r.Service.Entry(), r.lastOffer()
	if r.frozen[entry.Name] {
		return last
	}
	part := r.Parts[slices.Index(r.Service.Components, entry)]
	offer, ignored := part.OpenAI(r.pods[entry.Name])
	r.Ignored = append(r.Ignored, ignored...)

	restored, starting := r.Steps[entry.Name].Held, r.Rollout.ReadyGeneration != 0 && r.Served[entry.Name] == ""
	ownPath := part.Annotations()[keys.OpenAIPath] != ""
	if (!restored && !starting) || len(last.Models) == 0 || (ownPath && offer.Path == "") {
		return offer
	}
	if !ownPath {
		// It follows from the spec's runtime.
		offer.Path = last.Path
	}
	if !restored || len(offer.Models) == 0 {
		offer.Models = last.Models
	}
	return offer
}

// lastOffer returns the model names that the service holds, which another namespace could otherwise take meanwhile.
func (r *renderer) lastOffer() pods.OpenAI {
	held := modelname.Read(r.Previous.Annotations)
	if held.Base == "" {
		return pods.OpenAI{}
	}
	offer := pods.OpenAI{Path: r.Previous.Annotations[keys.OpenAIPath], Models: []string{held.Base}}
	for _, claim := range held.Claims {
		if !slices.Contains(offer.Models, claim.Name) {
			offer.Models = append(offer.Models, claim.Name)
		}
	}
	return offer
}

// Package api holds what the versions of the serving.kserve.io group have in
// common. Each kind lives in the subpackage of its stored version.
//
// The types are the source of the chart's CRDs, and their field comments are
// what kubectl explain prints. After a change, run
//
//	go generate ./shared/api/...
//
// +kubebuilder:object:generate=true
package api

//go:generate go -C ../.. tool -modfile=tools/go.mod controller-gen object paths=./shared/api/...
//go:generate go -C ../.. run ./hack/crdgen

// Package charts gives Go programs the objects that the chart ships, so that there is one copy of them.
package charts

import "embed"

// Stock holds the ClusterServingRuntimes and the ClusterStorageContainer, as plain manifests.
//
//go:embed quartet/stock/*.yaml
var Stock embed.FS

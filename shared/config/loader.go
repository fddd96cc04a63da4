package config

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// Loader reads the ConfigMap and remembers the last parse. It is safe for concurrent use, and must not be copied.
type Loader struct {
	// Namespace is the system namespace.
	Namespace string

	last atomic.Pointer[parsed]
}

type parsed struct {
	resourceVersion string
	config          *Config
}

// These stand for the resourceVersion of a ConfigMap that never existed, and of one that no longer does.
const (
	absent  = "absent"
	missing = "missing"
)

// ErrMissing is what a reader joins to its NotFound error if it knows that the ConfigMap once existed.
var ErrMissing = errors.New("the ConfigMap existed before")

// Load returns the current configuration: the defaults if there never was a ConfigMap. It fails only if reader does.
func (l *Loader) Load(ctx context.Context, reader client.Reader) (*Config, error) {
	var configMap corev1.ConfigMap
	key := client.ObjectKey{Namespace: l.Namespace, Name: Name}
	if err := reader.Get(ctx, key, &configMap); client.IgnoreNotFound(err) != nil {
		return nil, fmt.Errorf("read ConfigMap %s: %w", key, err)
	} else if errors.Is(err, ErrMissing) {
		configMap.ResourceVersion = missing
	} else if err != nil {
		configMap.ResourceVersion = absent
	}

	// An object that was read from a file has no resourceVersion to go by.
	version := configMap.ResourceVersion
	if last := l.last.Load(); last != nil && version != "" && last.resourceVersion == version {
		return last.config, nil
	}
	config := Parse(configMap.Data, l.Namespace)
	if config.missing = version == missing; config.missing {
		log.FromContext(ctx).Error(config.Err(), "The ConfigMap is missing, so services are left as they are")
	}
	l.last.Store(&parsed{resourceVersion: version, config: config})
	// Services report only the keys that they use. `render`, whose files have no version, has no log.
	if version != "" {
		for _, key := range slices.Sorted(maps.Keys(config.errs)) {
			log.FromContext(ctx).Error(config.Err(key), "The ConfigMap has an invalid key")
		}
	}
	return config, nil
}

// Package imagevolume says whether a cluster is too old to mount a model as an image volume.
package imagevolume

import (
	"strings"

	"github.com/quartet-serving/quartet/shared/config"
	"github.com/quartet-serving/quartet/shared/storage"
)

// Warning returns an empty reason unless the URI is mounted as an image volume, and the server may not support that.
func Warning(cfg *config.Config, serverVersion, uri string) (reason, message string) {
	switch scheme, _, _ := strings.Cut(uri, "://"); scheme {
	case storage.SchemeOCI:
		return storage.ImageVolumeWarning(cfg, serverVersion)
	case storage.SchemeOCINative:
		native := *cfg
		native.StorageInitializer.OCIMode = config.OCINative
		reason, message = storage.ImageVolumeWarning(&native, serverVersion)
		return reason, message + " and start the model's URI with oci://"
	}
	return "", ""
}

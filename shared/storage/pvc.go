package storage

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"

	"github.com/quartet-serving/quartet/internal/podspec"
)

const claimVolume = "kserve-pvc-source"

func (b *builder) addClaims(sources []source) error {
	for _, s := range sources {
		claim, subPath := s.uri.Claim()
		mount := corev1.VolumeMount{Name: b.volumeOfClaim(s, claim), MountPath: s.Path, SubPath: subPath, ReadOnly: b.readOnly()}
		if err := b.mount(s, mount); err != nil {
			return err
		}
	}
	return nil
}

func (b *builder) volumeOfClaim(s source, claim string) string {
	if existing := podspec.VolumeOfClaim(b.pod, claim, b.readOnly()); existing != "" {
		return existing
	}
	name := claimVolume
	if b.Listed {
		name = s.Path
	}
	return b.addVolume(cmp.Or(s.Volume, name), corev1.VolumeSource{
		PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim},
	})
}

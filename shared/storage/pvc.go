package storage

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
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

// volumeOfClaim keeps to one volume per claim: some kubelets never start a pod that names a claim twice.
func (b *builder) volumeOfClaim(s source, claim string) string {
	for _, volume := range b.pod.Volumes {
		if pvc := volume.PersistentVolumeClaim; pvc != nil && pvc.ClaimName == claim && (b.readOnly() || !pvc.ReadOnly) {
			return volume.Name
		}
	}
	name := claimVolume
	if b.Listed {
		name = s.Path
	}
	return b.addVolume(cmp.Or(s.Volume, name), corev1.VolumeSource{
		PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim},
	})
}

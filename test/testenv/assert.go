package testenv

import (
	"os"
	"path/filepath"
	"time"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
)

func must(err error) {
	ginkgo.GinkgoHelper()
	if err != nil {
		ginkgo.Fail(err.Error())
	}
}

// await fails with check's last error unless it returns nil within the limit.
func await(limit time.Duration, check func() error) {
	ginkgo.GinkgoHelper()
	gomega.Eventually(check, limit, pollInterval).Should(gomega.Succeed())
}

// ignoreAbsent drops an error that says that the object, or its whole kind, does not exist.
func ignoreAbsent(err error) error {
	if apierrors.IsNotFound(err) || meta.IsNoMatchError(err) {
		return nil
	}
	return err
}

func tempFile(name string, content []byte) string {
	ginkgo.GinkgoHelper()
	path := filepath.Join(ginkgo.GinkgoT().TempDir(), name)
	must(os.WriteFile(path, content, 0o600))
	return path
}

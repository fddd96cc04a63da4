package watch

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	toolscache "k8s.io/client-go/tools/cache"
)

const pageSize = 50

// newPagedInformer is for unstructured kinds, on a server that cannot stream the first list. An
// informer would ask for that in one piece, and decode it twice, managed fields and all, which at
// start takes several times the memory that the cache ever does.
func newPagedInformer(lw toolscache.ListerWatcher, obj runtime.Object, resync time.Duration, indexers toolscache.Indexers) toolscache.SharedIndexInformer {
	source := toolscache.ToListerWatcherWithContext(lw)
	return toolscache.NewSharedIndexInformer(&toolscache.ListWatch{
		WatchFuncWithContext: source.WatchWithContext,
		ListWithContextFunc: func(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
			return listInPages(ctx, source)
		},
	}, obj, resync, indexers)
}

// listInPages asks for the latest version, which satisfies an informer whatever it asked for.
func listInPages(ctx context.Context, source toolscache.ListerWithContext) (*unstructured.UnstructuredList, error) {
	all := &unstructured.UnstructuredList{}
	for opts := (metav1.ListOptions{Limit: pageSize}); ; {
		answer, err := source.ListWithContext(ctx, opts)
		if err != nil {
			return nil, err
		}
		page := answer.(*unstructured.UnstructuredList)
		for i := range page.Items {
			page.Items[i].SetManagedFields(nil)
		}
		all.Items = append(all.Items, page.Items...)
		if opts.Continue = page.GetContinue(); opts.Continue == "" {
			all.Object = page.Object
			return all, nil
		}
	}
}

package watch

import (
	"context"
	"errors"
	"strconv"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	toolscache "k8s.io/client-go/tools/cache"
)

// pagesOf serves count objects, and fails on reaching the one numbered failAt.
func pagesOf(count, failAt int) *toolscache.ListWatch {
	return &toolscache.ListWatch{ListWithContextFunc: func(_ context.Context, opts metav1.ListOptions) (runtime.Object, error) {
		next, _ := strconv.Atoi(opts.Continue)
		page := &unstructured.UnstructuredList{}
		for ; next < count && len(page.Items) < int(opts.Limit); next++ {
			if next == failAt {
				return nil, errors.New("the token has expired")
			}
			item := unstructured.Unstructured{}
			item.SetName(strconv.Itoa(next))
			item.SetManagedFields([]metav1.ManagedFieldsEntry{{Manager: "kubectl"}})
			page.Items = append(page.Items, item)
		}
		page.SetResourceVersion("7")
		if next < count {
			page.SetContinue(strconv.Itoa(next))
		}
		return page, nil
	}}
}

func TestPagesMakeOneListWithoutManagedFields(t *testing.T) {
	const count = 2*pageSize + 1
	list, err := listInPages(t.Context(), pagesOf(count, -1))
	if err != nil {
		t.Fatal(err)
	}
	if len(list.Items) != count || list.GetResourceVersion() != "7" || list.GetContinue() != "" {
		t.Fatalf("got %d items in %v, want %d at version 7", len(list.Items), list.Object, count)
	}
	for i, item := range list.Items {
		if item.GetName() != strconv.Itoa(i) || item.GetManagedFields() != nil {
			t.Errorf("item %d is %v", i, item.Object)
		}
	}
}

func TestAFailedPageFailsTheList(t *testing.T) {
	if list, err := listInPages(t.Context(), pagesOf(2*pageSize, pageSize)); err == nil {
		t.Errorf("got %d items, want an error", len(list.Items))
	}
}

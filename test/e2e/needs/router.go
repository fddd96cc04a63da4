package needs

import "github.com/quartet-serving/quartet/test/stack"

var routerController = Component{
	Name:     "router-controller",
	Requires: []string{"workload-controller"},
	Needs:    stack.Needs{LLM: true},
}

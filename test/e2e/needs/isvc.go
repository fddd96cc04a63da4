package needs

import "github.com/quartet-serving/quartet/test/stack/iris"

var isvcController = Component{
	Name:  "isvc-controller",
	Needs: iris.Needs,
}

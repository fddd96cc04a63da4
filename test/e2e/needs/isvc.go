package needs

var isvcController = Component{
	Name: "isvc-controller",
}

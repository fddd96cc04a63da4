package reasons

// AddressInUse is the reason of a route that asks for what someone else claimed first.
const AddressInUse = "AddressInUse"

var routeRows = []Entry{
	{AddressInUse, "both", "Another service [claimed a host or path first](routing.md#who-gets-an-address), so this service's routes leave it out", "Rename the service, choose another host or path, or remove the other service. The controller's log names that service"},
	{HTTPRouteRejected, "LLM", "A gateway does not accept the route, or cannot resolve a backend of it. The message quotes the gateway", "Act on the gateway's message. If it does not support timeouts, set `ingress.disableHTTPRouteTimeout`"},
	{"NotAllowedByListeners", "ISVC", "No listener of the Gateway allows routes from this namespace", "Change the listener's `allowedRoutes`"},
	{"NoMatchingListenerHostname", "ISVC", "No listener of the Gateway has a hostname that matches the route's", "Change the listener's `hostname`, or `ingress.ingressDomain`"},
	{"NoMatchingParent", "ISVC", "The Gateway has no listener that matches the route's reference", "Correct `ingress.kserveIngressGateway`"},
	{"UnsupportedValue", "ISVC", "The gateway does not support a value in the route", "If it does not support timeouts or regular expressions, set `ingress.disableHTTPRouteTimeout`"},
	{"BackendNotFound", "both", "The gateway does not find a backend of an InferenceService's route. On `PoolMigrationBlocked`: it has not found one for 30 seconds, although the v1alpha2 pool exists", "Check that the Service exists. For a pool, check that the gateway's inference extension is on, or pin the service to v1"},
	{RefsInvalid, "LLM", "A Gateway, its listener or GatewayClass, or a referenced route or Ingress does not exist. Or the Gateway does not allow routes from this namespace, or the route has no parent", "Create it, correct the reference, or change `allowedRoutes`"},
	{GatewaysNotReady, "LLM", "A Gateway in `gateway.refs` is not `Programmed`", "See the Gateway's status"},
	{InferencePoolNotReady, "LLM", "A gateway rejects the pool or its version, or cannot resolve its endpoint picker", "Act on the gateway's message"},
	{InferencePoolsUnsupported, "LLM", "The gateway rejects v1 pools, and there is no other version to try", "Turn on its inference extension, or remove `scheduler`"},
	{InferencePoolFetchError, "LLM", "The pool does not exist", "Create the pool that `pool.ref` names. For v1alpha2, run pool-migrator"},
	{InvalidHost, "ISVC", "`ingress.domainTemplate` or `ingress.pathTemplate` does not give this service a valid host or path", "Correct the template, or the label that it reads"},
}

var routerRows = []Entry{
	{NotHonoured, "`RouterFieldsIgnored`", "Part of the spec has no effect, the gateway ignores part of the route, or requests [bypass the scheduler](routing.md#gateway-profiles)", "Follow the message, which says which part and why"},
	{"ModelNameCollision", "`ModelNameCollision`", "A routed service outside the group has the same model or adapter name. Requests for it go to the one that claimed it first", "Rename one, or put both in a group"},
	{"MemberDivergence", "`GroupDegraded`", "The members that the message names serve other models, and are left out", "Give all members the same model name and adapters"},
	{TooManyMembers, "`GroupDegraded`", "More than 16 members are running", "Stop or remove some"},
	{"NoWeight", "`GroupDegraded`", "Every member that can serve has weight 0, so requests to the shared rules fail", "Raise a weight"},
	{"FinalizationPending", "`GroupReady`, False", "The service is being deleted, and the members that the message names still route to it", "Wait, or edit their rules"},
}

var migrationRows = []Entry{
	{"Mirrored", "`PoolMirrored`", "The v1alpha2 mirror exists. The message says if it lacks extra target ports or `appProtocol`, which v1alpha2 does not have", "Pin the service to v1 if you need those"},
	{"Retiring", "`PoolMirrored`, Unknown", "The mirror will be deleted in a few seconds", "None needed"},
	{"GatewayRefused", "`PoolMigrated`", "The service uses v1, because the gateway rejected v1alpha2", "None needed"},
	{"Pinned", "`PoolMigrated`", "The service uses v1, because you pinned it to v1", "None needed"},
	{"RouteOnV1", "`PoolMigrated`", "The route was created with a v1 pool, or someone annotated it", "None needed"},
	{"GatewayServesNoPools", "`PoolMigrationBlocked`", "The gateway rejected both versions. The route stays on v1", "Turn on the gateway's inference extension, use another gateway, or remove `router.scheduler`"},
	{"V1Refused", "`PoolMigrationBlocked`", "A gateway rejects v1, and the service already uses it", "Upgrade the gateway, or turn on its extension. Otherwise remove the pin, delete the service and create it again"},
	{"GatewaysDisagree", "`PoolMigrationBlocked`", "One of the route's gateways serves v1alpha2 and another rejects it", "Pin the service to v1 once all of them serve it"},
	{"UnknownKind", "`PoolMigrationBlocked`", "The gateway rejects a kind, and one of your rules has a backend that is neither a Service nor an InferencePool, so it may not mean the pool", "Correct the rule. If the gateway does serve that kind, pin the service to v1"},
	{"RouteNotMoved", "`PoolMigrationBlocked`", "The route still names the mirror 30 seconds after the decision to use v1", "Check router-controller, and `HTTPRoutesReady`"},
	{"MirrorInUse", "`PoolMigrationBlocked`", "The mirror cannot be deleted, because the route in the message names it", "Change that route's backend, or pin the service that owns it to v1"},
	{"InvalidAnnotation", "`PoolMigrationBlocked`", "The annotation that pins the pool's version has an invalid value", "Correct the value"},
}

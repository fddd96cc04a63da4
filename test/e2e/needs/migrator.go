package needs

var poolMigrator = Component{
	Name:     "pool-migrator",
	Requires: []string{"workload-controller", "router-controller"},
}

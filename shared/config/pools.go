package config

// PoolMigration is the key poolMigration, which KServe does not have.
type PoolMigration struct {
	// PinV1 moves every service to the v1 InferencePool, whatever its gateway says.
	PinV1 bool `json:"pinV1"`
	// RetireMirrors deletes the v1alpha2 pool of each service on v1, once no route names it.
	RetireMirrors bool `json:"retireMirrors"`
}

func parsePoolMigration(text string) (PoolMigration, error) {
	var m PoolMigration
	err := decode(text, &m)
	return m, err
}

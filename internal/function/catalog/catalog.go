// Package catalog lists the functions that Blueprints can call.
package catalog

import (
	"github.com/davit/davit/internal/function"
)

// All returns every function.
func All() function.Catalog {
	return function.NewCatalog(
	// One family to a line.
	)
}

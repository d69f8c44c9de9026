// Package reference documents the functions. It joins what their argument structs
// say with the facts that a struct cannot carry.
package reference

//go:generate go run ./generate ../../../docs/reference/functions.md

// Entry is what the reference says of one function, besides its summary and
// arguments. Its texts are Markdown that also reads well in a terminal.
type Entry struct {
	Name string
	// Notes are paragraphs on behaviour and limits.
	Notes   []string
	Outputs []Output
	// Example is the YAML of a phase's args. A test compiles it.
	Example string
	// Rights says what the operator must be allowed to do.
	Rights string
	// Resume says what happens after a restart of the operator.
	Resume string
	// TestedAgainst names the real parts and the stand-ins of its end-to-end tests.
	TestedAgainst string
}

// Output is one key of a phase's output.
type Output struct{ Name, Doc string }

// Family is a group of functions that belong together.
type Family struct {
	Title string
	// Notes are paragraphs that hold for every function of the family.
	Notes   []string
	Entries []Entry
}

// Families returns the reference in the order of the manual.
func Families() []Family {
	return []Family{
		// One family to a line.
		commands,
		objects,
		volumes,
		locations,
		archives,
		listedBackups,
		snapshots,
		amazonRDS,
		diagnostics,
	}
}

// Lookup returns a function's entry and its family, or zero values.
func Lookup(name string) (Entry, Family) {
	for _, family := range Families() {
		for _, entry := range family.Entries {
			if entry.Name == name {
				return entry, family
			}
		}
	}
	return Entry{}, Family{}
}

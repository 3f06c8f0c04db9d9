package httpcache

import "slices"

// passedField lists the pass_headers under which a copy was stored, so that a header which the
// origin never sent can be told from one that was dropped. A copy without it is taken to lack none.
const passedField = ":passed"

// LacksPassed reports whether a copy was stored before a name was added to pass_headers.
func (r *Rules) LacksPassed(stored Fields) bool {
	return slices.ContainsFunc(r.PassHeaders, func(name string) bool {
		keptAnyway := slices.Contains(standardFields, name) || r.Site && endToEnd(name)
		return !keptAnyway && !stored.Has(name) && stored.Has(passedField) && !listHas(stored.Get(passedField), name)
	})
}

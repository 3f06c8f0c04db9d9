// "make data" rewrites the data files in plugin/internal/builtin and internal/atlas. It
// needs npm, and downloads about 100 MB. The packages' versions are in run.sh and
// build/dbip.sh, and their data can be months older than a release.
//
// Afterwards run "make interop", which holds the table to an edge within 500 km of the
// full database's choice for at least 98% of addresses, and to at most 3% of the /48s of
// large access networks going over 1,500 km too far.

package main

package report

// NoFiles is the State of a site whose health_file is missing.
const NoFiles State = "no_files"

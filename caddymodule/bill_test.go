package caddymodule

import (
	"strings"
	"testing"
)

func TestTrafficLimitAsPeopleWriteIt(t *testing.T) {
	for written, want := range map[string]string{
		"2TB":                     `"traffic_limit":{"size":2000000000000}`,
		"2 TB":                    `"traffic_limit":{"size":2000000000000}`,
		"1.5 tb 09":               `"traffic_limit":{"day":9,"size":1500000000000}`,
		`"500 GiB" 31`:            `"traffic_limit":{"day":31,"size":536870912000}`,
		"5000000000 15":           `"traffic_limit":{"day":15,"size":5000000000}`,
		"2 TB 15 stop":            `"traffic_limit":{"day":15,"size":2000000000000,"stop":true}`,
		"2TB STOP":                `"traffic_limit":{"size":2000000000000,"stop":true}`,
		"2TB stop 15":             "write SIZE [DAY] [stop]",
		"2 stop":                  "is its unit missing",
		"stop":                    "is not a size",
		"2TB\norigin_limit 50 GB": `"origin_limit":50000000000`,
		"2TB\nclient_limit 1g":    `"client_limit":1073741824`,
		"2TB\nclient_limit 100":   "one request counts as 64KiB",
		"2TB\norigin_limit 0":     "leave it out for no limit",
		"":                        "takes SIZE [DAY]",
		"2":                       "is its unit missing",
		"2 15":                    "is its unit missing",
		"1,5 TB":                  "is not a size",
		"2TB/month":               "is not a size",
		"2TB 0":                   `"0" is not a day of the month`,
		"2TB 32":                  `"32" is not a day of the month`,
		"2TB 15th":                `"15th" is not a day of the month`,
		"2TB 1 15":                `"1 15" is not a day of the month`,
	} {
		got, err := adaptCaddyfile("example.org {\nmedia_cache https://s3.example.net {\ntraffic_limit " + written + "\n}\n}")
		if err != nil {
			got = []byte(err.Error())
		}
		if !strings.Contains(string(got), want) {
			t.Errorf("%s: got %s, want %s", written, got, want)
		}
	}
}

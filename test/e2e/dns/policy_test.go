package dns_test

import "testing"

func TestAnOversizedPolicyIsRefusedAndTheOldRulesServe(t *testing.T) {
	server := serve(t, threeEdges)
	for expression, want := range map[string]string{
		`let r = 1..999; {ttl: count(r, any(r, any(r, any(r, # < 0))))}`: "one run takes over 1s",
		`{ttl: count(1..99999999, true)}`:                                "one run makes over 1000000 items",
	} {
		write(t, server, "big.expr", expression)
		equal(t, "reloaded", server.Reload(standalone(threeEdges+"policy big.expr")), false)
		contains(t, server.Log(), "policy big.expr:1:", "the policy is too large: "+want)
		expect(t, server, tokyo, sin+" 30")
	}
}

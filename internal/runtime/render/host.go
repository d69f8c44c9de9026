package render

import (
	"context"
	"errors"
)

// hostFunctions read this process's environment, or use its network.
var hostFunctions = map[string]bool{"env": true, "expandenv": true, "getHostByName": true}

type hostKey struct{}

// OnHost returns a context in which templates may call the functions that reach outside their data.
func OnHost(ctx context.Context) context.Context { return context.WithValue(ctx, hostKey{}, true) }

// refusing stands in for one of hostFunctions outside OnHost.
func refusing(string) (string, error) {
	return "", errors.New("it reads the operator's environment or network, which is not lent to a team; " +
		"pass the value as an option")
}

func mayCall(ctx context.Context, function string) bool {
	return !hostFunctions[function] || ctx.Value(hostKey{}) != nil
}
